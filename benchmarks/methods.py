"""LIME, ALE, partial dependence and permutation importance."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import inspection

import whyso
from benchmarks.clock import timed
from benchmarks.common import adult, as_numbers, items, line, network, pipeline
from benchmarks.table_peers import effector_ale, lime_explainer, lime_weights


def lime() -> None:
    """Times are for a row. Steadiness is the correlation between the weights under two seeds."""
    frame = adult()[0]
    categories = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    _lime("100-50-3 MLP", network(), items(100)[0], [])
    _lime("adult pipeline", pipeline(), frame, categories)


def _lime(name: str, model: Any, X: Any, categories: list[int]) -> None:
    matrix, predict = as_numbers(X, model.predict_proba)
    peer = partial(lime_explainer, matrix, categories)

    def theirs(explainer: Any, rows: int) -> Any:
        return lime_weights(explainer, predict, matrix[:rows])

    ready = peer(0)
    seconds, first = timed(lambda: theirs(ready, 10))
    spent, result = timed(lambda: whyso.lime(model, X[:100], background=X))
    pairs = (
        (result.values[:10, :, 1], whyso.lime(model, X[:10], background=X, seed=1).values[..., 1]),
        (first, theirs(peer(1), 10)),
    )
    ours, peers = (np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs)
    line(f"{name}, 100 rows", spent / 100, "lime", seconds / 10, f"steadiness {ours:.3f}, theirs {peers:.3f}")
    alone = timed(lambda: whyso.lime(model, X[:1], background=X))[0]
    line(f"{name}, 1 row with set-up", alone, "lime", timed(lambda: theirs(peer(0), 1))[0])


def _sizes() -> list[tuple[str, Any, Any, Any]]:
    X, y = items(100)
    return [
        ("100-50-3 MLP, 4,000 rows", network(), X, y),
        ("100-50-3 MLP, 200 rows", network(), X[:200], y[:200]),
        ("100-50-3 MLP, 40,000 rows", network(), np.tile(X, (10, 1)), np.tile(y, 10)),
        ("adult pipeline, 8,000 rows", pipeline(), adult()[0][:8000], adult()[1][:8000]),
    ]


def compare_ale(name: str, model: Any, X: Any, **options: Any) -> None:
    matrix, predict = as_numbers(X, model.predict_proba)
    ours = timed(lambda: whyso.ale(model, X, **options))[0]
    theirs = timed(lambda: effector_ale(matrix, lambda batch: predict(batch)[:, 1]))[0]
    line(f"ALE, {name}", ours, "effector", theirs)


def effects() -> None:
    for name, model, X, _ in _sizes():
        compare_ale(name, model, X)
    model, X = network(), items(100)[0]
    seconds = timed(lambda: [inspection.partial_dependence(model, X, [j], kind="both") for j in range(100)])[
        0
    ]
    line(
        "PDP and ICE, 100-50-3 MLP, 4,000 rows",
        timed(lambda: whyso.pdp(model, X))[0],
        "scikit-learn",
        seconds,
    )


def compare_importance(name: str, model: Any, X: Any, y: Any, scoring: str | None = None) -> None:
    ours = timed(lambda: whyso.permutation_importance(model, X, y, scoring=scoring))[0]
    peer = partial(inspection.permutation_importance, model, X, y, scoring=scoring, n_repeats=10)
    theirs, jobs = min((timed(partial(peer, n_jobs=jobs), 6)[0], jobs) for jobs in (1, -1))
    line(f"{name}, {scoring or 'accuracy'}", ours, f"scikit-learn, n_jobs={jobs}", theirs)


def importance() -> None:
    for case in _sizes():
        compare_importance(*case)
    for scoring in ("neg_log_loss", "roc_auc_ovr", "matthews_corrcoef"):
        compare_importance(*_sizes()[0], scoring)
