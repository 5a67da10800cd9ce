"""Whole processes: start-up, compilation, the audit, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import skops.io

from benchmarks.clock import once, timed
from benchmarks.common import adult, items, line, network, spi

WHYSO = str(Path(sys.executable).with_name("whyso"))
EVERY_KERNEL = """
import numpy as np, whyso
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor
X = np.random.default_rng(0).normal(size=(50, 4))
tree = DecisionTreeRegressor().fit(X, X[:, 0])
for model in (MLPRegressor().partial_fit(X, X[:, 0]), tree):
    whyso.shap_interactions(model, X, background=X); whyso.ale(model, X)
    whyso.sufficient_subsets(model, X, background=X, percentile=90)
whyso.shap(tree, X, background="cover"); whyso.shap(tree, X[0], background="cover")
"""
PEER_SCRIPT = """
import pandas as pd, shap, skops.io
model = skops.io.load("model.skops", trusted=skops.io.get_untrusted_types(file="model.skops"))
rows, background = (pd.read_csv(name).to_numpy() for name in ("rows.csv", "background.csv"))
values = shap.PermutationExplainer(model.predict_proba, background)(rows, max_evals=2248, silent=True).values
pd.DataFrame(values.swapaxes(1, 2).reshape(-1, 100)).to_csv("theirs.csv")
"""
# A child of this large process would inherit its peak memory, so a small one starts and measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def commands() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*command: str, **env: str) -> str:
            return subprocess.check_output(
                command, cwd=folder, env=os.environ | env, stderr=subprocess.DEVNULL, text=True
            )

        print(f"import whyso: {timed(lambda: run(sys.executable, '-c', 'import whyso'))[0]:.2f} s")
        print(f"whyso --help: {timed(lambda: run(WHYSO, '--help'))[0]:.2f} s")
        cold, warm = (
            once(lambda: run(sys.executable, "-c", EVERY_KERNEL, NUMBA_CACHE_DIR=name))[0] for _ in range(2)
        )
        print(f"compiling every kernel: {cold - warm:.1f} s")

        spi().to_csv(folder / "spi.csv", index=False)
        adult()[0].assign(rich=adult()[1]).to_csv(folder / "adult.csv", index=False)
        for data, target, kind in [
            ("spi", "health", kind) for kind in ("mlp", "boosting", "forest", "linear")
        ] + [("adult", "rich", "mlp")]:
            audit = f"audit {data}.csv --target {target} --model {kind} --out {data}-{kind}".split()
            seconds, peak = once(lambda a=audit: run(sys.executable, "-c", MEASURE, WHYSO, *a))
            print(f"whyso audit {data}.csv --model {kind}: {seconds:.1f} s, {float(peak):.0f} MB", flush=True)

        X = pd.DataFrame(items(100)[0])
        skops.io.dump(network(), folder / "model.skops")
        X[1000:1100].to_csv(folder / "background.csv", index=False)
        explain = [
            WHYSO,
            "explain",
            "model.skops",
            "rows.csv",
            "--method",
            "shap",
            "--background",
            "background.csv",
        ]
        explain += ["--out", "ours.csv", "--overwrite"]
        for rows in (1, 200):
            X[:rows].to_csv(folder / "rows.csv", index=False)
            theirs = timed(lambda: run(sys.executable, "-c", PEER_SCRIPT))[0]
            line(
                f"whyso explain --method shap, {rows} rows",
                timed(lambda: run(*explain))[0],
                "a script with shap",
                theirs,
            )

        X.to_csv(folder / "rows.csv", index=False)
        with subprocess.Popen(explain, cwd=folder, stderr=subprocess.PIPE) as child:
            assert child.stderr is not None
            child.stderr.readline()
            start = time.perf_counter()
            child.send_signal(signal.SIGINT)
            child.communicate()
        print(f"from Ctrl-C to exit: {time.perf_counter() - start:.2f} s")
