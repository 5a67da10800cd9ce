"""scikit-learn's common scores, for many sets of answers at once.

Its own functions check their input on every call, which takes longer than the engine takes to predict.
``truth`` is (rows,) class positions or (rows, outputs) numbers, ``answers`` is (sets, rows, outputs), and
``weights`` (rows,) sums to one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError
from whyso.engine.model import LABEL


@dataclass(frozen=True)
class Score:
    needs: str
    """The scale of the answers."""
    measure: Callable[[Any, Floats, Floats], Floats]
    """Gives (sets, rows) if the score is a weighted mean over rows, and else (sets,)."""


def _correct(truth: Ints, answers: Floats, weights: Floats) -> Floats:
    return (answers[..., 0] == truth).astype(np.float64)


def _balanced(truth: Ints, answers: Floats, weights: Floats) -> Floats:
    size = np.bincount(truth, weights)
    return _correct(truth, answers, weights) * _ratio(1 / np.count_nonzero(size), size)[truth]


def _log_likelihood(truth: Ints, answers: Floats, weights: Floats) -> Floats:
    tiny = np.finfo(np.float64).eps
    return np.log(answers[:, np.arange(len(truth)), truth].clip(tiny, 1 - tiny))


def _brier(truth: Ints, answers: Floats, weights: Floats) -> Floats:
    classes = answers.shape[2]
    return -((answers - np.eye(classes)[truth]) ** 2).sum(axis=2) / (2 if classes == 2 else 1)


def _r2(truth: Floats, answers: Floats, weights: Floats) -> Floats:
    variance = weights @ (truth - weights @ truth) ** 2
    if (np.ptp(truth, axis=0) == 0).any():
        raise InputError("y has one value only, so R² is not defined. Choose another scoring.")
    return 1 - ((answers - truth) ** 2 / variance).mean(axis=2)


def _ratio(top: Any, bottom: Any) -> Any:
    return top / np.where(bottom > 0, bottom, np.inf)


def _from_counts(kind: str, average: str, truth: Ints, answers: Floats, weights: Floats) -> Floats:
    """Precision, recall or F1."""
    said = answers[..., 0].astype(np.intp)
    classes = max(2, truth.max() + 1, said.max() + 1)
    actual = np.bincount(truth, weights, classes)
    called = np.array([np.bincount(one, weights, classes) for one in said])
    hits = np.array([np.bincount(truth, weights * (one == truth), classes) for one in said])
    each = _ratio(hits, {"precision": called, "recall": actual, "f1": (called + actual) / 2}[kind])
    if average == "_macro":
        return each.sum(axis=1) / np.count_nonzero(called + actual, axis=1)
    return each @ actual if average else each[:, 1]


def _auc(truth: Ints, answers: Floats, weights: Floats) -> Floats:
    """The area under the ROC curve; with more than two classes, the mean of each against the rest."""
    classes = answers.shape[2]
    if np.count_nonzero(np.bincount(truth, weights)) < classes:
        raise InputError(
            "y lacks one of the model's classes, so ROC AUC is not defined. Choose another scoring."
        )

    def area(scores: Floats, positive: Any) -> float:
        _, rank = np.unique(scores, return_inverse=True)
        ours, others = np.bincount(rank, weights * positive), np.bincount(rank, weights * ~positive)
        return ours @ (others.cumsum() - others / 2) / (ours.sum() * others.sum())

    scored = [1] if classes == 2 else range(classes)
    return np.array([np.mean([area(one[:, c], truth == c) for c in scored]) for one in answers])


SCORES = {
    "accuracy": Score(LABEL, _correct),
    "balanced_accuracy": Score(LABEL, _balanced),
    "neg_log_loss": Score("probability", _log_likelihood),
    "neg_brier_score": Score("probability", _brier),
    "roc_auc": Score("probability", _auc),
    "roc_auc_ovr": Score("probability", _auc),
    "r2": Score("prediction", _r2),
    "neg_mean_squared_error": Score("prediction", lambda y, said, w: -((said - y) ** 2).mean(axis=2)),
    "neg_mean_absolute_error": Score("prediction", lambda y, said, w: -np.abs(said - y).mean(axis=2)),
    "neg_root_mean_squared_error": Score(
        "prediction", lambda y, said, w: -np.sqrt(w @ (said - y) ** 2).mean(1)
    ),
} | {
    kind + average: Score(LABEL, partial(_from_counts, kind, average))
    for kind in ("precision", "recall", "f1")
    for average in ("", "_macro", "_weighted")
}
