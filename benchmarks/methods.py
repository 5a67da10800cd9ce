"""LIME, ALE, partial dependence and permutation importance."""

from typing import Any

import effector
import numpy as np
from lime.lime_tabular import LimeTabularExplainer
from sklearn import inspection

import whyso
from benchmarks.common import adult, as_numbers, items, line, network, pipeline, timed


def lime() -> None:
    """Times are for a row. Steadiness is the correlation between the weights under two seeds."""
    frame = adult()[0]
    categories = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    _lime("100-50-3 MLP", network(), items(100)[0], items(100)[0], network().predict_proba, [])
    _lime("adult pipeline", pipeline(), frame, *as_numbers(frame, pipeline().predict_proba), categories)


def _lime(name: str, model: Any, X: Any, matrix: Any, predict: Any, categories: list[int]) -> None:
    def theirs(explainer: Any, rows: int) -> Any:
        found = [explainer.explain_instance(row, predict, num_features=X.shape[1]) for row in matrix[:rows]]
        return np.array([[weight for _, weight in sorted(one.as_map()[1])] for one in found])

    def peer(seed: int) -> Any:
        return LimeTabularExplainer(
            matrix, categorical_features=categories, feature_selection="none", random_state=seed
        )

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


def effects() -> None:
    for name, model, X, _ in _sizes():
        matrix, predict = (
            (X, model.predict_proba) if isinstance(X, np.ndarray) else as_numbers(X, model.predict_proba)
        )

        def theirs(matrix: Any = matrix, predict: Any = predict) -> None:
            effector.ALE(matrix, lambda batch: predict(batch)[:, 1], nof_instances="all").fit("all")

        line(f"ALE, {name}", timed(lambda m=model, X=X: whyso.ale(m, X))[0], "effector", timed(theirs)[0])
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


def importance() -> None:
    cases = [(*case, None) for case in _sizes()] + [
        (*_sizes()[0], name) for name in ("neg_log_loss", "roc_auc_ovr", "matthews_corrcoef")
    ]
    for name, *arguments, scoring in cases:
        spent = timed(lambda a=arguments, s=scoring: whyso.permutation_importance(*a, scoring=s))[0]
        theirs = {
            jobs: timed(
                lambda a=arguments, s=scoring, j=jobs: inspection.permutation_importance(
                    *a, scoring=s, n_repeats=10, n_jobs=j
                ),
                6,
            )[0]
            for jobs in (1, -1)
        }
        jobs = min(theirs, key=theirs.__getitem__)
        line(f"{name}, {scoring or 'accuracy'}", spent, f"scikit-learn, n_jobs={jobs}", theirs[jobs])
