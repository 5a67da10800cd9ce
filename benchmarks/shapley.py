"""SHAP by sampling. Times are for a row; errors are against far larger budgets, or exact values."""

from typing import Any

import numpy as np
import shap
import xgboost
from shapiq.approximator import LeverageSHAP, OddSHAP
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

import whyso
from benchmarks.clock import timed
from benchmarks.common import adult, as_numbers, codes, error, items, line, network, pipeline


def networks() -> None:
    _network("100-50-3 MLP", network(), items(100)[0])
    _network("adult pipeline, MLP (64, 32)", pipeline(), adult()[0])
    _network("40-128-64-3 MLP", network(40, (128, 64)), items(40)[0])


def _network(name: str, model: Any, X: Any) -> None:
    matrix, predict = as_numbers(X, model.predict_proba)
    budget, few, background = 2048 + 2 * X.shape[1], 10, slice(1000, 1100)
    truth = whyso.shap(model, X[:few], background=X[background], budget=60_000, seed=1).values
    peers = {
        "shap permutation": lambda rows: (
            shap.PermutationExplainer(predict, matrix[background], seed=0)(
                rows, max_evals=budget, silent=True
            ).values
        ),
        "shap kernel": lambda rows: shap.KernelExplainer(predict, matrix[background]).shap_values(
            rows, nsamples=budget, l1_reg=False, silent=True
        ),
    }
    for explain in peers.values():
        explain(matrix[:1])
    theirs = {peer: timed(lambda e=explain: e(matrix[:few])) for peer, explain in peers.items()}
    fastest = min(theirs, key=lambda peer: theirs[peer][0])
    least = min(error(values, truth) for _, values in theirs.values())

    def compare(label: str, rows: int, ours: int, seconds: float) -> None:
        spent, result = timed(lambda: whyso.shap(model, X[:rows], background=X[background], budget=ours))
        found = error(result.values[:few], truth[:rows])
        line(
            f"{name}, {label}", spent / rows, fastest, seconds, f"error {found:.1e}, peers' least {least:.1e}"
        )

    compare("100 rows", 100, budget, theirs[fastest][0] / few)
    compare("1 row", 1, budget, timed(lambda: peers[fastest](matrix[:1]))[0])
    enough = next(
        size
        for size in (*range(256, budget, 128), budget)
        if size == budget
        or error(whyso.shap(model, X[:few], background=X[background], budget=size).values, truth) <= least
    )
    compare(f"budget {enough}", 100, enough, theirs[fastest][0] / few)


def opaque() -> None:
    frame, y = adult()
    X = StandardScaler().fit_transform(codes(frame))
    mlp = MLPClassifier(hidden_layer_sizes=(64, 32), max_iter=20, random_state=0).fit(X, y)
    rows, reference = X[1:21], X[:1]

    def probability(batch: Any) -> Any:
        return mlp.predict_proba(batch)[:, 1]

    _opaque(
        "adult MLP", probability, rows, reference, shap.ExactExplainer(probability, reference)(rows).values
    )
    X, y = items(60)
    X = X.astype(np.float32)
    trees = xgboost.XGBRegressor(n_estimators=200, max_depth=5, learning_rate=0.1).fit(X, y)
    truth = whyso.shap(lambda batch: trees.predict(batch), X[1:21], background=X[:1], budget=200_000, seed=1)
    _opaque("spi XGBoost", lambda batch: trees.predict(batch), X[1:21], X[:1], truth.values[..., 0])


def _opaque(name: str, predict: Any, rows: Any, reference: Any, truth: Any) -> None:
    """One reference row. The peer is the one with the least error at the budget."""

    def by(kind: Any, budget: int) -> Any:
        found = [
            kind(len(row), random_state=0).approximate(
                budget, lambda masks, row=row: predict(np.where(masks, row, reference))
            )
            for row in rows
        ]
        return np.array([[one[(j,)] for j in range(rows.shape[1])] for one in found])

    for budget in (256, 2048):
        theirs = {
            f"shapiq {kind.__name__}": timed(lambda k=kind, b=budget: by(k, b))
            for kind in (OddSHAP, LeverageSHAP)
        }
        kernel = shap.KernelExplainer(predict, reference)
        theirs["shap kernel"] = timed(
            lambda b=budget, k=kernel: k.shap_values(rows, nsamples=b, l1_reg=False, silent=True)
        )
        spent, result = timed(lambda b=budget: whyso.shap(predict, rows, background=reference, budget=b))
        for peer, (seconds, values) in sorted(theirs.items(), key=lambda item: error(item[1][1], truth)):
            errors = f"error {error(result.values[..., 0], truth):.1e}, theirs {error(values, truth):.1e}"
            line(
                f"{name} as a function, budget {budget}", spent / len(rows), peer, seconds / len(rows), errors
            )
