"""Counterfactuals beside DiCE."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import whyso
from benchmarks import counterfactual_peer as peer
from benchmarks.clock import other_python, timed
from benchmarks.common import DATA, line

_TABLES = {
    "adult": ("income", []),
    "german_credit": ("class", ["age", "personal_status", "foreign_worker"]),
    "california_housing": ("MedHouseVal", []),
    "heart_cleveland": ("num", ["age", "sex"]),
}


def adult() -> None:
    for kind in ("forest", "logistic"):
        _beside("adult", kind, 100, ["random"])


def others() -> None:
    _beside("german_credit", "MLP", 30, list(peer.VARIANTS))
    _beside("heart_cleveland", "forest", 30, ["random"])
    _beside("california_housing", "boosting", 30, ["random"], (3.0, 3.5))


def _beside(name: str, kind: str, count: int, variants: list[str], wanted: Any = None) -> None:
    """Held-out rows. whyso's time includes its preparation and DiCE's does not."""
    if not DATA.exists():
        return print("This needs the public data sets.")
    target, frozen = _TABLES[name]
    frame = (
        pd.read_csv(DATA / f"tabular/{name}.csv").sample(frac=1, random_state=0).rename(columns={target: "y"})
    )
    frame = frame.fillna(dict.fromkeys(frame.select_dtypes(exclude="number"), "unknown")).dropna()
    frame["y"] = frame["y"] if wanted else (pd.factorize(frame["y"], sort=True)[0] > 0).astype(int)
    train, rows = frame[2 * count :], frame[: 2 * count].drop(columns="y")
    model, X = peer.fitted(kind, train), train.drop(columns="y")
    rows = rows[~pd.Series(model.predict(rows), rows.index).between(*wanted)] if wanted else rows
    rows = rows[:count].reset_index(drop=True)
    said = model.predict(rows)

    def judged(changed: pd.DataFrame) -> str:
        """Valid answers are distinct, and their share is of all that were asked for."""
        changed = changed[~changed.reset_index().duplicated().to_numpy()]
        after = model.predict(changed) if len(changed) else np.zeros(0)
        changed = changed[
            (after >= wanted[0]) & (after <= wanted[1]) if wanted else after != said[changed.index]
        ]
        own, numbers = rows.loc[changed.index], list(X.select_dtypes("number"))
        differs = changed != own
        differs[numbers] = ~np.isclose(changed[numbers].astype(float), own[numbers], rtol=1e-9, atol=0)
        sizes = differs.sum(axis=1)
        far = ((changed[numbers] - own[numbers]).abs() / X[numbers].std()).sum(axis=1)
        far += differs.drop(columns=numbers).sum(axis=1)
        return (
            f"valid {len(changed) / peer.ANSWERS / len(rows):.2f}, rows answered "
            f"{changed.index.nunique() / len(rows):.2f}, changes {sizes.mean():.2f} (a row's fewest "
            f"{sizes.groupby(level=0).min().mean():.2f}), distance {far.mean():.2f}"
        )

    explain = partial(
        whyso.counterfactuals, model, background=X, wanted=wanted, frozen=frozen, max_answers=peer.ANSWERS
    )
    explain(rows[:1])
    seconds, found = timed(partial(explain, rows), 2)
    print(f"{name}, {kind}: {seconds / len(rows) * 1e3:.1f} ms a row; {judged(found.changed)}")
    print(f"  with plausible=False: {judged(explain(rows, plausible=False).changed)}")
    alone = timed(partial(explain, rows[:1]), 2)[0]
    print(f"  one row in a call of its own: {alone * 1e3:.0f} ms", flush=True)
    if not (python := other_python("WHYSO_DICE")):
        return print("  DiCE is left out: the Makefile says how to get it.")
    with tempfile.TemporaryDirectory() as made:
        folder = Path(made)
        train.to_csv(folder / "train.csv", index=False)
        rows.to_csv(folder / "rows.csv", index=False)
        job = {"kind": kind, "wanted": wanted, "frozen": frozen, "variants": variants}
        (folder / "job.json").write_text(json.dumps(job))
        subprocess.run([python, peer.__file__, made], check=True, capture_output=True)
        theirs = json.loads((folder / "found.json").read_text())
        if not np.allclose(theirs.pop("said"), said):
            return print(
                "  DiCE's scikit-learn fitted another model. Give both environments the same version."
            )
        for variant, (set_up, each) in theirs.items():
            changed = peer.read(folder / f"{variant}.csv").set_index("row")
            line(
                f"  {name}, {kind}, a row",
                seconds / len(rows),
                f"DiCE, {variant}",
                each,
                judged(changed),
            )
            line("  one row, with set-up", alone, f"DiCE, {variant}", set_up + each)
