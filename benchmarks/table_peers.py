"""A peer for each method of `whyso explain`, and a script that does the command's job with one of them.

python -m benchmarks.table_peers METHOD PEER FOLDER ROWS

Each peer gets the bare forest and encoded rows, which is its fastest way, and imports only what it needs.
Those that explain one class at a time are asked for the second alone: the first is its mirror image.
"""

import pickle
import sys
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.clock import report, timed

CATEGORIES = [0, 1, 2, 3]
THRESHOLD = 0.6
_MANY = 10_000  # rows in a call, from which it pays to use every core


@dataclass(frozen=True)
class Job:
    forest: Any
    X: Any
    y: Any
    background: Any

    def predict_proba(self, rows: Any) -> Any:
        self.forest.n_jobs = -1 if len(rows) >= _MANY else 1
        return self.forest.predict_proba(rows)

    def second(self, rows: Any) -> Any:
        return self.predict_proba(rows)[:, 1]


def _both_classes(second: Any) -> pd.DataFrame:
    return pd.DataFrame(np.stack([-second, second], axis=1).reshape(2 * len(second), -1))


def _by_shap(job: Job) -> pd.DataFrame:
    import shap

    whole = shap.maskers.Independent(job.background, len(job.background))  # by default it keeps 100 rows
    values = shap.TreeExplainer(job.forest, whole).shap_values(job.X, check_additivity=False)
    return _both_classes(values[..., 1])


def shapiq_trees(model: Any, background: Any, **options: Any) -> Any:
    import shapiq

    mode = "pathdependent" if background is None else "interventional"
    return shapiq.TreeExplainer(model, mode=mode, reference_dataset=background, class_index=1, **options)


def _by_shapiq(job: Job, **options: Any) -> pd.DataFrame:
    """Shapley values and then any pairs, which are taken out of those values, as in whyso's table."""
    found = shapiq_trees(job.forest, job.background, **options).explain_X(job.X).values
    features, nothing = range(job.X.shape[1]), np.zeros(len(job.X))
    pairs = {pair: found.get(pair, nothing) for pair in combinations(features, 2) if options}
    alone = [found.get((j,), nothing) - sum(pairs[p] for p in pairs if j in p) / 2 for j in features]
    return _both_classes(np.column_stack([*alone, *pairs.values()]))


def _by_woodelf(job: Job) -> pd.DataFrame:
    from woodelf import WoodelfExplainer

    explainer = WoodelfExplainer(job.forest, pd.DataFrame(job.background))
    first = explainer.shap_values(pd.DataFrame(job.X), verbose=False)
    return _both_classes(-np.asarray(first))


def lime_explainer(background: Any, categories: list[int], seed: int = 0) -> Any:
    from lime.lime_tabular import LimeTabularExplainer

    return LimeTabularExplainer(
        background, categorical_features=categories, feature_selection="none", random_state=seed
    )


def lime_weights(explainer: Any, predict: Any, rows: Any) -> Any:
    """(rows, features), for the second class."""
    found = [explainer.explain_instance(row, predict, num_features=len(row)) for row in rows]
    return np.array([[weight for _, weight in sorted(one.as_map()[1])] for one in found])


def _by_lime(job: Job) -> pd.DataFrame:
    return _both_classes(lime_weights(lime_explainer(job.background, CATEGORIES), job.predict_proba, job.X))


def _plain_subsets(job: Job) -> pd.DataFrame:
    from tests.support import plain_subsets

    mask = job.background.mean(axis=0)
    mask[CATEGORIES] = [np.bincount(job.background[:, j].astype(int)).argmax() for j in CATEGORIES]
    found = [
        (i, k, len(subset), str(subset))
        for i, row in enumerate(job.X)
        for k in (0, 1)
        for subset, *_ in plain_subsets(lambda rows, k=k: job.predict_proba(rows)[:, k], THRESHOLD, row, mask)
    ]
    return pd.DataFrame(found, columns=["row", "output", "size", "features"])


def _anchors(peer: str, job: Job) -> pd.DataFrame:
    from benchmarks.anchor_peers import anchoring

    explain = anchoring(peer, job.forest, job.background, job.X, CATEGORIES)
    return pd.DataFrame({"if": [" and ".join(explain(row)) for row in job.X]})


def _by_dice(job: Job) -> pd.DataFrame:
    from benchmarks.counterfactual_peer import dice

    def frame(matrix: Any) -> pd.DataFrame:
        return pd.DataFrame(matrix).astype(dict.fromkeys(CATEGORIES, int)).add_prefix("x")

    train, rows = frame(job.background).assign(y=job.forest.predict(job.background)), frame(job.X)
    answer = dice(job.forest, train, list(rows.select_dtypes(float)), "random")
    return pd.concat([answer(rows[i : i + 1]) for i in range(len(rows))])


def effector_ale(X: Any, predict: Any) -> Any:
    import effector

    ale = effector.ALE(X, predict, nof_instances="all")
    ale.fit("all")
    return ale


def _curves(job: Job, points: Any, curve: Any) -> pd.DataFrame:
    """``points`` gives a numeric column's grid, and ``curve`` a feature's effect on its grid."""
    grids = [np.unique(column) if j in CATEGORIES else points(column) for j, column in enumerate(job.X.T)]
    return pd.concat(
        pd.DataFrame({"feature": j, "value": grid, "effect": curve(j, grid)}) for j, grid in enumerate(grids)
    )


def _quantiles(column: Any) -> Any:
    return np.quantile(column, np.linspace(0, 1, 21))


def _by_effector(job: Job) -> pd.DataFrame:
    return _curves(job, _quantiles, effector_ale(job.X, job.second).eval)


def _partial_dependence(job: Job) -> pd.DataFrame:
    from sklearn.inspection import partial_dependence

    def curve(j: int, grid: Any) -> Any:
        rows = job.X[:5000]  # as many as whyso takes
        return partial_dependence(job.forest, rows, [j], custom_values={j: grid}, kind="both")["average"][0]

    return _curves(job, _quantiles, curve)


def _plain_ace(job: Job) -> pd.DataFrame:
    """One call of the model for all points of a feature."""

    def curve(j: int, grid: Any) -> Any:
        rows = np.tile(job.X, (len(grid), 1))
        rows[:, j] = grid.repeat(len(job.X))
        means = job.second(rows).reshape(len(grid), -1).mean(axis=1)
        return means - means.mean()

    return _curves(job, lambda column: np.linspace(column.min(), column.max(), 41), curve)


def _importance(job: Job) -> pd.DataFrame:
    from sklearn.inspection import permutation_importance

    jobs = -1 if len(job.X) >= _MANY else 1
    found = permutation_importance(job.forest, job.X, job.y, n_repeats=10, n_jobs=jobs, random_state=0)
    return pd.DataFrame({"importance": found.importances_mean, "spread": found.importances_std})


PEERS = {
    "shap": {"shap": _by_shap, "shapiq": _by_shapiq, "woodelf": _by_woodelf},
    "shap_interactions": {"shapiq": partial(_by_shapiq, max_order=2, index="SII")},
    "lime": {"lime": _by_lime},
    "sis": {"plain NumPy": _plain_subsets},
    "anchors": {peer: partial(_anchors, peer) for peer in ("alibi", "anchor-exp")},
    "counterfactuals": {"DiCE": _by_dice},
    "ale": {"effector": _by_effector},
    "pdp": {"scikit-learn": _partial_dependence},
    "ace": {"plain NumPy": _plain_ace},
    "permutation_importance": {"scikit-learn": _importance},
}


def main(method: str, peer: str, folder: Path, count: int) -> None:
    """Explain the first ``count`` rows. Then report a warm call's time, and how much all rows would add."""
    model, explain = pickle.loads((folder / "model.pkl").read_bytes()), PEERS[method][peer]
    rows, background = pd.read_csv(folder / "rows.csv"), folder / "background.csv"
    job = Job(
        model[-1],
        model[0].transform(rows[:count]),
        rows["y"].to_numpy()[:count],
        model[0].transform(pd.read_csv(background)) if background.exists() else None,
    )
    found = explain(job).rename(columns=str)
    if find_spec("pyarrow"):
        found.to_parquet(folder / "theirs.parquet")
    else:  # the environments of DiCE and the anchors
        found.to_csv(folder / "theirs.csv")

    def warm() -> tuple[float, float]:
        seconds = timed(partial(explain, job), 0.5)[0]
        if count == len(rows):
            return seconds, 0.0
        set_up = timed(partial(explain, replace(job, X=job.X[:1])), 0.5)[0]
        return seconds, (seconds - set_up) / (count - 1) * (len(rows) - count)

    report(warm)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]))
