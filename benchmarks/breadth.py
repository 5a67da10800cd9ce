"""Every method of `whyso explain`, in Python and as a command, on a model that no other suite uses."""

import os
import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import whyso
from benchmarks.clock import beside, chosen, fresh, heading, once, other_python, row, timed
from benchmarks.commands import WHYSO
from benchmarks.table_peers import CATEGORIES, PEERS, THRESHOLD

# The small and the large number of rows. The methods that start from one row take a background.
SIZES = {
    "shap": (1, 20_000),
    "shap_interactions": (1, 2000),
    "lime": (1, 200),
    "sis": (1, 2000),
    "anchors": (1, 50),
    "counterfactuals": (1, 200),
    "ale": (200, 20_000),
    "pdp": (200, 20_000),
    "ace": (200, 20_000),
    "permutation_importance": (200, 20_000),
    "trepan": (200, 20_000),
    "beta": (200, 20_000),
}
# Of a large input, a peer that would take long gets this many rows.
SAMPLES = {"lime": 40, "sis": 12, "anchors": 5, "counterfactuals": 20, "ace": 2000}
# woodelf needs seconds for its set-up, and the other two need minutes for the large input.
HOPELESS = {("shap", "woodelf", "small"), ("shap", "shap", "large"), ("shap", "shapiq", "large")}
ELSEWHERE = {"anchors": "WHYSO_ANCHOR_PEERS", "counterfactuals": "WHYSO_DICE"}


def breadth() -> None:
    numbers, y = make_classification(20_000, 16, n_informative=10, random_state=7)
    X = pd.DataFrame(numbers.round(3)).add_prefix("x")
    for name in X.columns[CATEGORIES]:
        X[name] = np.array(list("abcdef"))[pd.qcut(X[name], 6, labels=False)]
    encode = make_column_transformer((OrdinalEncoder(), list(X.columns[CATEGORIES])), remainder="passthrough")
    model = make_pipeline(encode, ExtraTreesClassifier(60, max_depth=9, random_state=0)).fit(X, y)
    heading("method", "rows", "Python", "peer", "ratio", "command", "peer's script", "ratio")
    for method in chosen(SIZES):
        with tempfile.TemporaryDirectory() as folder:
            _method(method, model, X, y, Path(folder))
    print(
        "\n† Extrapolated from a sample of the rows. A cold command first compiles its kernels.",
        "Trepan and BETA have no maintained peer.",
    )
    if absent := [variable for variable in ELSEWHERE.values() if not other_python(variable)]:
        print(f"Some peers are left out, for want of {' and '.join(absent)}: see the Makefile.")


def _method(method: str, model: Any, X: pd.DataFrame, y: Any, folder: Path) -> None:
    # A pickle, since importing skops would cost a script more than it costs the command.
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    explain = partial(getattr(whyso, "sufficient_subsets" if method == "sis" else method), model)
    command = [WHYSO, "explain", "model.pkl", "rows.csv", "--method", method, "--target", "y"]
    command += ["--allow-pickle", "--out", "ours.parquet", "--overwrite"]
    if SIZES[method][0] == 1:
        X[-200:].to_csv(folder / "background.csv", index=False)
        explain = partial(explain, background=X[-200:])
        command += ["--background", "background.csv"]
    if method == "sis":
        explain = partial(explain, threshold=THRESHOLD)
        command += ["--threshold", str(THRESHOLD)]
    run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)

    for size, rows in zip(("small", "large"), SIZES[method], strict=True):
        X[:rows].assign(y=y[:rows]).to_csv(folder / "rows.csv", index=False)
        call = partial(explain, X[:rows], *[y[:rows]] * (method == "permutation_importance"))
        call()  # compiles
        in_python, as_command = timed(call, 1)[0], once(run)[0]
        calls, scripts = _peers(method, size, rows, folder)
        row(f"`{method}`", f"{rows:,}", *beside(in_python, calls), *beside(as_command, scripts))
        if size == "small":
            cold = once(partial(run, env=os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}))[0]
            row("", f"{rows:,}, cold", "", "", "", *beside(cold, scripts))


def _peers(method: str, size: str, rows: int, folder: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Each peer's time for a warm call, and for its whole script."""
    python = other_python(ELSEWHERE[method]) if method in ELSEWHERE else sys.executable
    count = min(rows, SAMPLES.get(method, rows))
    calls, scripts = {}, {}
    for peer in PEERS.get(method, ()):
        if python and (method, peer, size) not in HOPELESS:
            script, (call, rest) = fresh(
                python, "benchmarks.table_peers", method, peer, str(folder), str(count)
            )
            name = peer + "†" * (count < rows)
            calls[name], scripts[name] = call + rest, script + rest
            _check(method, count, folder)
    return calls, scripts


def _check(method: str, count: int, folder: Path) -> None:
    """Where both are exact, the script has written what the command has."""
    if method in ("shap", "shap_interactions", "sis"):
        ours, theirs = (pd.read_parquet(folder / f"{whose}.parquet") for whose in ("ours", "theirs"))
        if method == "sis":
            ours, theirs = (
                found.query(f"row < {count}")[["row", "output", "size"]] for found in (ours, theirs)
            )
        else:
            ours = ours.filter(regex=r"^x\d")
        np.testing.assert_allclose(ours, theirs, atol=1e-6)
