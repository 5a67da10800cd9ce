"""Boosted trees and random forests."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.model_selection import ParameterGrid

from whyso.core.settings import settings
from whyso.refine.families.base import Family, Options, Rows


class _Trees(Family):
    @property
    def common(self) -> Options:
        constraints = self.second_class_signs.tolist() if self.signs.any() else None
        return {"monotonic_cst": constraints, "random_state": self.seed}


class Boosting(_Trees):
    def candidates(self, search: bool) -> list[Options]:
        wide = {"max_leaf_nodes": [3, 7, 15, 31], "learning_rate": [0.05, 0.1]}
        return list(ParameterGrid(wide)) if search else [{"max_leaf_nodes": 15}]

    def _model(self, options: Options) -> Any:
        classify = self.last is not None
        kind = ensemble.HistGradientBoostingClassifier if classify else ensemble.HistGradientBoostingRegressor
        leaf = int(np.clip(self.rows // 20, 2, 20))
        return kind(
            min_samples_leaf=leaf, l2_regularization=1.0, early_stopping=False, **self.common, **options
        )

    def fit(self, options: Options, rows: Rows) -> Any:
        return self._model(options).fit(rows.X, rows.y)

    def trial(self, options: Options, fitting: Rows, checking: Rows) -> tuple[float, Options]:
        model, best = self._model(options | {"warm_start": True}), (np.inf, 25)
        for rounds in (25, 50, 100, 200, 400):
            model.set_params(max_iter=rounds).fit(fitting.X, fitting.y)
            best = min(best, (checking.loss(model), rounds))
            if best[1] < rounds:
                break
        return best[0], options | {"max_iter": best[1]}


class Forest(_Trees):
    def candidates(self, search: bool) -> list[Options]:
        share = "sqrt" if self.last is not None else 1 / 3 if len(self.signs) > 15 else 1.0
        wide = {"min_samples_leaf": [1, 3, 10], "max_features": list(dict.fromkeys([share, "sqrt", 0.5]))}
        return list(ParameterGrid(wide)) if search else [{"min_samples_leaf": 3, "max_features": share}]

    def fit(self, options: Options, rows: Rows) -> Any:
        kind = ensemble.RandomForestRegressor if self.last is None else ensemble.RandomForestClassifier
        model = kind(n_jobs=settings().threads, **self.common, **options)
        return model.fit(rows.X, rows.y).set_params(n_jobs=None)
