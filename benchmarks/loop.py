"""A study of 4,000 rows and 135 items: its rounds, their explanations, and the review page."""

import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from typing import Any

import numpy as np
import pandas as pd
import shap
from sklearn import inspection

import whyso
from benchmarks.clock import once, timed
from benchmarks.common import line, spi
from benchmarks.table_peers import effector_ale, lime_explainer
from whyso.refine.examine import explain

_PEER_ROWS = 6  # shap and lime take the same time for every row


def loop() -> None:
    table = spi().iloc[:, 10:]
    table = pd.concat([table, pd.cut(spi()["health"].fillna(3), [-9, 2, 3, 9], labels=False)], axis=1)
    expect = np.sign(table.corr()["health"].drop("health")).astype(int).to_dict()
    for kind in ("mlp", "boosting", "forest", "linear"):
        with tempfile.TemporaryDirectory() as folder:
            study = whyso.Study.create(folder, table, "health", expect=expect, model=kind)
            print(f"a round of {kind}: {once(study.retrain)[0]:.1f} s", flush=True)
            if kind == "mlp":
                _explanations(study)
                _page(folder)
                study.decide(list(expect)[:20], "constrain")
                study.configure(oversample=True)
                print(f"the same, constrained and oversampled: {once(study.retrain)[0]:.1f} s")


def _explanations(study: Any) -> None:
    """The peers get the bare network and encoded rows, which is their fastest way."""
    data, model, audit = study.records.data, study.model, study.audit
    network, X, y = model[-1], model[0].transform(data.X), data.target.values
    fifths, rows = np.array_split(np.arange(len(X)), 5), len(audit.shap)

    def ours() -> None:
        explain(model, data, audit.importance, "probability", 0)
        for some in fifths:
            whyso.permutation_importance(network, X[some], y[some], scoring="neg_log_loss", repeats=5)

    kernel = shap.KernelExplainer(network.predict_proba, X[:128])
    surrogate = lime_explainer(X, [])
    peers = {
        "shap": lambda: kernel.shap_values(X[-_PEER_ROWS:], nsamples=1024, l1_reg=False, silent=True),
        "lime": lambda: [
            surrogate.explain_instance(row, network.predict_proba, (0, 1, 2), num_features=X.shape[1])
            for row in X[:_PEER_ROWS]
        ],
        "effector": lambda: [
            effector_ale(X, lambda batch, k=k: network.predict_proba(batch)[:, k]) for k in range(3)
        ],
        "scikit-learn": lambda: inspection.permutation_importance(network, X, y, scoring="neg_log_loss"),
    }
    theirs = {
        name: timed(work)[0] * (rows / _PEER_ROWS if name in ("shap", "lime") else 1)
        for name, work in peers.items()
    }
    parts = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in theirs.items())
    line("its four explanations", timed(ours, 8)[0], "the four peers", sum(theirs.values()), parts)


def _page(folder: str) -> None:
    command = [sys.executable, "-m", "whyso", "review", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = next(text.strip() for text in server.stdout or () if "http://" in text)
        times: dict[str, list[float]] = {}

        def ask(path: str, body: Any = None) -> Any:
            origin = {"Origin": address.rsplit("/", 2)[0]}
            request = urllib.request.Request(
                f"{address}api/{path}", body and json.dumps(body).encode(), origin
            )
            start = time.perf_counter()
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                answer = json.load(response)
            times.setdefault(path, []).append(time.perf_counter() - start)
            return answer

        try:
            for j in range(20):
                ask("state")
                ask("pictures/1")
                ask("decide", {"features": [j], "decision": "remove", "note": ""})
                made = ask("expect", {"features": [j], "direction": 0, "note": ""})["history"]["decisions"]
                ask("undo", {"numbers": [one["number"] for one in made]})
        finally:
            server.terminate()
    for path, seconds in times.items():
        print(f"page, {path}: median {1e3 * np.median(seconds):.0f} ms, longest {1e3 * max(seconds):.0f} ms")
