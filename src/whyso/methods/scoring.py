"""Scoring a model on rows with some columns swapped: by a fast score, or by any scikit-learn scorer."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metaestimators import available_if

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError, ModelError, WhysoError, listing, unknown
from whyso.core.table import Table
from whyso.engine.choice import Engine, bind
from whyso.engine.columns import model_order, named
from whyso.engine.mixing import mixed_rows
from whyso.engine.model import LABEL, adapt, offers, unbind
from whyso.methods.scores import SCORES


class Scoring:
    """A model, its rows, their true answers and a score."""

    def __init__(self, model: Any, table: Table, y: Any, weights: Any, scoring: Any) -> None:
        self.source = unbind(model)[0]
        self.classes, self.scales = offers(self.source)
        self.table, self.rows = named(self.source, table), np.arange(len(table))
        self.y, self.sample_weight = _targets(y, len(table)), weights
        self.weights = _weights(weights, len(table))
        self._engines: dict[str, Engine] = {}
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise InputError(f"scoring must be one scorer or its name, got {type(scoring).__name__}.")
        if isinstance(scoring, str) and scoring not in get_scorer_names():
            raise unknown("scoring", scoring, get_scorer_names())
        self._guessed = self.classes is None and self._function_classifies(scoring)
        self.truth = self._truth()
        scoring = scoring or ("r2" if self.classes is None else "accuracy")
        self.name = scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "score")
        self._scorer = get_scorer(scoring)
        self._fast = SCORES.get(scoring) if isinstance(scoring, str) else None
        if self.name in ("precision", "recall", "f1") and self.classes != [0, 1]:
            self._fast = None  # scikit-learn knows which class these mean, or says why not
        if self.name == "roc_auc" and len(self.classes or ()) != 2:
            self._fast = None
        if self.name == "roc_auc" and self._fast and "margin" in self.scales:
            self._fast = replace(self._fast, needs="margin")
        if self._fast and self._fast.needs not in self.scales + [LABEL] * bool(self.classes):
            kind = "a regressor" if self.classes is None else "this classifier"
            raise InputError(f"scoring={self.name!r} does not suit {kind}.")

    @property
    def engine(self) -> Engine:
        """The first one that the score has used."""
        return next(iter(self._engines.values()), None) or self._engine(self.scales[0])

    @property
    def concurrent(self) -> bool:
        return self._fast is not None and self.engine.backend.concurrent

    def __call__(self, columns: Ints, donors: Ints) -> tuple[Floats, Floats | None]:
        """Scores (sets,) or (sets, rows), and for a classifier the classes (sets, rows) that it chose."""
        found: dict[str, Floats] = {}

        def answers(scale: str) -> Floats:
            if scale not in found:
                found[scale] = self.answers(scale, columns, donors)
                if scale in ("probability", "margin"):
                    found[scale] = _rounded(found[scale])
            return found[scale]

        if self._fast:
            scores = self._fast.measure(self.truth, answers(self._fast.needs), self.weights)
        else:
            scores = np.array([self._score(answers, i, columns, one) for i, one in enumerate(donors)])
        if self.classes is None:
            return scores, None
        if LABEL in found or not found:
            return scores, answers(LABEL)[..., 0]
        return scores, next(iter(found.values())).argmax(axis=2)

    def _engine(self, scale: str) -> Engine:
        if scale not in self._engines:
            self._engines[scale] = bind(adapt(self.source, scale), self.table)
        return self._engines[scale]

    def answers(self, scale: str, columns: Ints, donors: Ints) -> Floats:
        """(sets, rows, outputs): the model's answers on a scale, with ``columns`` from ``donors``."""
        if self._guessed:
            answers = self._engine("prediction").backend.swap(self.rows, columns, donors)
            cut_at_half = scale == LABEL and answers.shape[2] == 1
            if (scale == "probability" or cut_at_half) and (np.abs(answers - 0.5) > 0.5001).any():
                raise ModelError(
                    f"scoring={self.name!r} needs probabilities, and the model gives other numbers."
                )
            answers = np.concatenate([1 - answers, answers], axis=2) if answers.shape[2] == 1 else answers
            return answers.argmax(axis=2)[..., None] if scale == LABEL else answers
        if scale == LABEL and LABEL not in self.scales:  # a raw booster has no decision of its own
            return self.answers(self.scales[0], columns, donors).argmax(axis=2)[..., None]
        return self._engine(scale).backend.swap(self.rows, columns, donors)

    def _score(self, answers: Any, turn: int, columns: Ints, donors: Ints) -> float:
        estimator: Any = _Replay(lambda scale: answers(scale)[turn], self.classes, self.scales)
        rows = None
        if not type(self._scorer).__module__.startswith("sklearn.metrics"):  # it may look at the rows itself
            keep = ~np.isin(np.arange(len(self.table.columns)), columns)[None]
            values = mixed_rows(self.table.values, self.rows, donors, keep, np.zeros_like(donors))
            table, order = replace(self.table, values=values), model_order(self.source, self.table)
            table = table if order is None else table.select(order)
            estimator, rows = self.source, table.build(table.values)
        extra = {} if self.sample_weight is None else {"sample_weight": np.asarray(self.sample_weight)}
        try:
            score = float(self._scorer(estimator, rows, self.y, **extra))
        except WhysoError:
            raise
        except Exception as error:
            raise InputError(f"scoring={self.name!r} failed: {type(error).__name__}: {error}") from error
        if not np.isfinite(score):
            raise InputError(f"scoring={self.name!r} gave {score} on these rows.")
        return score

    def _function_classifies(self, scoring: Any) -> bool:
        """Whether a model without classes is scored as a classifier. If so, its classes are y's, sorted."""
        if hasattr(self.source, "fit") or self.y.ndim > 1:
            return False
        outputs = self._engine("prediction").backend.outputs
        metric = getattr(get_scorer(scoring), "_score_func", None)
        of_classes = getattr(metric, "__module__", "").endswith(("._classification", "._ranking"))
        if outputs == 1 and self.y.dtype.kind in "biuf" and not of_classes:
            return False
        count, labels = max(2, outputs), np.unique(self.y).tolist()
        self.classes = list(range(count)) if set(labels) < set(range(count)) else labels
        if len(self.classes) != count:
            raise InputError(f"y has {len(labels):,} different values, but the model scores {count} classes.")
        self.scales = ["probability", "margin", LABEL]
        return True

    def _truth(self) -> Any:
        if self.classes is not None:
            truth = pd.Index(self.classes, dtype=object).get_indexer(pd.Index(self.y.ravel(), dtype=object))
            if self.y.ndim > 1 or (truth < 0).any():
                strange = listing(pd.unique(self.y.ravel()[truth < 0])) or "several columns"
                raise InputError(f"y has {strange}, but the model's classes are {listing(self.classes)}.")
            return truth
        try:
            truth = self.y.astype(np.float64).reshape(len(self.y), -1)
        except (TypeError, ValueError):
            raise InputError(
                f"y must hold numbers for a regressor, got {listing(self.y.flat[:3])}."
            ) from None
        if np.isinf(truth).any():
            raise InputError("y holds an infinite number.")
        outputs = self._engine("prediction").backend.outputs
        if truth.shape[1] != outputs:
            raise InputError(f"y has {truth.shape[1]} columns, but the model has {outputs} outputs.")
        return truth


def _rounded(answers: Floats) -> Floats:
    """Without the last 16 bits: equal rows must tie in a ranking, though their sums round differently."""
    return ((answers.view(np.int64) + 2**15) >> 16 << 16).view(np.float64)


def _targets(y: Any, count: int) -> Any:
    y = np.asarray(y)
    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    if y.ndim not in (1, 2) or len(y) != count:
        raise InputError(f"X has {count:,} rows, but y has shape {y.shape}.")
    if gaps := int(pd.isna(y).sum()):
        raise InputError(f"y has {gaps:,} missing values. Leave those rows out of X and y.")
    return y


def _weights(weights: Any, count: int) -> Floats:
    weights = np.ones(count) if weights is None else np.asarray(weights)
    if (
        weights.shape != (count,)
        or weights.dtype.kind not in "biuf"
        or not (np.isfinite(weights).all() and weights.min() >= 0 < weights.max())
    ):
        raise InputError(f"sample_weight must be {count:,} numbers, none negative and not all zero.")
    return weights / weights.sum()


class _Replay(BaseEstimator):  # type: ignore[misc]
    """Hands a scikit-learn scorer the engine's answers, as if it were the model."""

    def __init__(self, answers: Any, classes: list[Any] | None, scales: list[str]) -> None:
        self.answers, self.classes, self.scales = answers, classes, scales
        self.classes_ = np.array(classes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags

    def predict(self, rows: None) -> Any:
        if self.classes is not None:
            return self.classes_[self.answers(LABEL)[:, 0].astype(np.intp)]
        answers = self.answers("prediction")
        return answers[:, 0] if answers.shape[1] == 1 else answers

    @available_if(lambda self: "probability" in self.scales)  # type: ignore[untyped-decorator]
    def predict_proba(self, rows: None) -> Floats:
        return self.answers("probability")

    @available_if(lambda self: self.classes and "margin" in self.scales)  # type: ignore[untyped-decorator]
    def decision_function(self, rows: None) -> Floats:
        answers = self.answers("margin")
        return answers[:, 1] if answers.shape[1] == 2 else answers
