"""Training: one scikit-learn Pipeline that predicts from raw rows, and its like on each fold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from whyso.core.arrays import Bools, Ints
from whyso.core.errors import InputError, unknown, whole
from whyso.engine.pipeline import owners_after
from whyso.refine.dataset import Dataset
from whyso.refine.encoding import encoder
from whyso.refine.families.base import Family, Options, Rows
from whyso.refine.families.linear import Linear
from whyso.refine.families.network import Network
from whyso.refine.families.trees import Boosting, Forest
from whyso.refine.oversample import balanced
from whyso.refine.split import hold_out
from whyso.refine.target import Target
from whyso.tables.roles import Role, positions

KINDS = {
    "mlp": "a neural network",
    "boosting": "boosted trees",
    "forest": "a random forest",
    "linear": "a linear model",
}
_FAMILIES: dict[str, Callable[..., Family]] = {
    "mlp": Network,
    "boosting": Boosting,
    "forest": Forest,
    "linear": Linear,
}
_MOST_ANSWERS = 10  # a column with more different values is a measurement


@dataclass(frozen=True)
class Recipe:
    model: str = "mlp"
    oversample: bool = False
    search: bool = False
    seed: int = 0
    constraints: dict[Any, int] = field(default_factory=dict)
    """The features along which the answer may only rise (+1) or fall (-1)."""

    def check(self, target: Target) -> None:
        whole("seed", self.seed, 0)
        if not isinstance(self.model, str) or self.model not in KINDS:
            raise unknown("kind of model", self.model, KINDS)
        if self.oversample and target.classes is None:
            raise InputError(f"Oversampling evens out classes, and {target.name!r} is a quantity.")
        if self.constraints and not can_constrain(self.model, target):
            raise InputError(
                f"With more than two classes, {KINDS[self.model]} cannot be held to a direction. "
                "A neural network or a linear model can."
            )


def can_constrain(kind: str, target: Target) -> bool:
    return kind in ("mlp", "linear") or len(target.classes or []) <= 2


class Trainer:
    """Encodes the rows once. The encoder never sees the target, so all folds can share it."""

    def __init__(self, data: Dataset, recipe: Recipe) -> None:
        self.data, self.recipe, self.y = data, recipe, data.target.values
        seed, classes = recipe.seed % 2**32, data.target.classes
        self.encoder = encoder(data.X, data.roles, seed)
        self.X = np.ascontiguousarray(self.encoder.fit_transform(data.X), np.float64)
        self.owners = owners_after(self.encoder, np.arange(data.X.shape[1]))
        # A feature's first column is its value, and any other a flag.
        first = np.unique(self.owners, return_index=True)[1]
        signs, self.smooth = np.zeros(len(self.owners), np.intp), np.zeros(len(self.owners), bool)
        for j, (name, column) in zip(first, data.X.items(), strict=True):
            signs[j] = recipe.constraints.get(name, 0)
            self.smooth[j] = data.roles[name].kind in ("number", "date") and column.nunique() > _MOST_ANSWERS
        last = None if classes is None else sorted(classes).index(classes[-1])
        self.family = _FAMILIES[recipe.model](last, signs, len(self.X), seed)
        self.candidates = self.family.candidates(recipe.search)

    def _fitting(self, rows: Bools | Ints) -> Rows:
        """Only rows that a model is fitted to are oversampled, and only from each other."""
        X, y = self.X[rows], self.y[rows]
        if self.recipe.oversample:
            X, y = balanced(X, y, self.owners, self.smooth, self.recipe.seed)
        return Rows(X, y)

    def tune(self, step: Callable[[], None]) -> Options:
        """The settings that do best on a fifth of the rows. ``step`` is called before each trial."""
        if self.recipe.model == "forest" and not self.recipe.search:  # it has nothing to choose
            step()
            return self.candidates[0]
        held = hold_out(self.data.sets, self.data.target, np.arange(len(self.X)), 0.2, self.recipe.seed)
        _, label, sizes = np.unique(self.y[held], return_inverse=True, return_counts=True)
        checking = Rows(self.X[held], self.y[held], 1 / sizes[label] if self.recipe.oversample else None)
        fitting, trials = self._fitting(~held), []
        for options in self.candidates:
            step()
            trials.append(self.family.trial(options, fitting, checking))
        return min(trials, key=lambda trial: trial[0])[1]

    def fit(self, options: Options, rows: Bools | Ints) -> Any:
        """An estimator of encoded rows."""
        return self.family.fit(options, self._fitting(rows))

    def pipeline(self, options: Options) -> Pipeline:
        return Pipeline([("encode", self.encoder), ("model", self.fit(options, np.arange(len(self.X))))])


# A model that was stored from an audit of version 0.1 names these two functions, and must go on loading.
def _as_numbers(frame: Any, role: Role) -> Any:
    return positions(frame.iloc[:, 0], role)[:, None]


def _as_text(frame: Any) -> Any:
    return frame.astype(object).where(frame.notna(), "(missing)").to_numpy().astype(str)
