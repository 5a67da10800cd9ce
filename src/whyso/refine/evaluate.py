"""A model's scores beside those of a trivial guess, and the columns that give the target away."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from whyso.core.arrays import Floats, Ints
from whyso.core.seeds import generator
from whyso.engine.model import LABEL
from whyso.methods.scores import SCORES
from whyso.methods.scoring import Scoring
from whyso.refine.target import Target

_RESAMPLES = 300
_LEAK = 0.9
_ERROR = "mean absolute error"  # the one measure of which less is better


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model said of some rows, beside the truth in the form that `SCORES` take."""

    classes: list[Any] | None
    truth: Any
    values: Floats
    """(rows, outputs)"""
    labels: Floats
    """(rows, 1): the position of the class that it chose."""

    @classmethod
    def of(cls, judge: Scoring) -> "Answers":
        def said(scale: str) -> Floats:
            return judge.answers(scale, np.zeros(1, np.intp), judge.rows[None])[0]

        values = said(judge.scales[0])
        return cls(judge.classes, judge.truth, values, values if judge.classes is None else said(LABEL))

    @classmethod
    def given(cls, target: Target, values: Floats) -> "Answers":
        """``values`` are the predictions, or the probabilities of the sorted classes."""
        if target.classes is None:
            return cls(None, target.values[:, None], values, values)
        classes = sorted(target.classes)
        labels = values.argmax(axis=1)[:, None].astype(np.float64)
        return cls(classes, pd.Index(classes).get_indexer(target.values), values, labels)

    def trivial(self, trained_on: Any) -> "Answers":
        """Always the commonest class, or the mean, of the targets ``trained_on``."""
        usual = (
            trained_on.mean() if self.classes is None else self.classes.index(pd.Series(trained_on).mode()[0])
        )
        return replace(self, values=np.zeros_like(self.values), labels=np.full(self.labels.shape, usual))

    def confusion(self, order: list[Any] | None) -> pd.DataFrame | None:
        """Counts by true and predicted class: those of ``order``, after any that only the model knows."""
        if self.classes is None or order is None:
            return None
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, (self.truth, self.labels[:, 0].astype(np.intp)), 1)
        order = [*(label for label in self.classes if label not in order), *order]
        at = [self.classes.index(label) for label in order]
        return pd.DataFrame(
            counts[np.ix_(at, at)], pd.Index(order, name="true"), pd.Index(order, name="predicted")
        )


def scores(
    answers: Answers, trained_on: Any, sets: Ints, seed: int, first: Answers | None = None, widen: float = 1.0
) -> pd.DataFrame:
    """By measure: the ``model``, the trivial ``baseline`` and the ``gain`` over it; with an earlier model's
    answers for the same rows, also that ``first`` one and the ``change`` since.

    Intervals come from a Bayesian bootstrap over ``sets`` of duplicates, paired for the differences, and are
    stretched by the factor ``widen``.
    """
    rivals = {"model": answers, "baseline": answers.trivial(trained_on)} | ({"first": first} if first else {})
    rng = generator(seed, "bootstrap")
    resampled = _resampled(answers, list(rivals.values()), sets, rng)
    # A bootstrap knows only the rows that it is given: to it, one row won and none lost is a sure gain.
    # So each side of a difference is granted one more row.
    either_way = np.r_[0, rng.laplace(size=_RESAMPLES)]
    rows: dict[str, dict[str, float]] = {}
    for name, by_rival in resampled.items():
        drawn, sign = dict(zip(rivals, by_rival, strict=True)), -1 if name == _ERROR else 1
        parts = {part: sign * draws for part, draws in drawn.items()}
        for part, rival in (("gain", "baseline"), ("change", "first")):
            if rival in drawn:
                same = np.allclose(drawn["model"], drawn[rival], rtol=1e-12, atol=0)
                doubt = _one_row(name, answers.truth) * either_way
                parts[part] = np.zeros(len(doubt)) if same else drawn["model"] - drawn[rival] + doubt
        rows[name] = {}
        for part, draws in parts.items():
            ends = np.quantile(draws[1:], [0.025, 0.975])
            ends += (widen - 1) * (ends - draws[0])
            if part in rivals:  # a widened interval must not pass what the measure can reach
                ends = ends.clip(-np.inf if name == "R²" else 0, np.inf if name == _ERROR else 1)
            rows[name] |= {part: draws[0], f"{part}_lower": ends[0], f"{part}_upper": ends[1]}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("measure")


def _resampled(
    answers: Answers, rivals: list[Answers], sets: Ints, rng: np.random.Generator
) -> dict[str, Floats]:
    """By measure, (rivals, 1 + resamples), where more is better. The first column weighs all rows alike."""
    truth, labels = answers.truth, np.array([one.labels for one in rivals])
    if answers.classes is None:
        measures = {"R²": ("r2", labels), _ERROR: ("neg_mean_absolute_error", labels)}
    else:
        measures = {"accuracy": ("accuracy", labels), "balanced accuracy": ("balanced_accuracy", labels)}
        if len(np.unique(truth)) == len(answers.classes):
            measures["ROC AUC"] = ("roc_auc", np.array([one.values for one in rivals]))

    member = np.unique(sets, return_inverse=True)[1]
    found = {name: np.empty((len(rivals), 1 + _RESAMPLES)) for name in measures}
    for turn in range(1 + _RESAMPLES):
        weights = rng.exponential(size=member.max() + 1)[member] if turn else np.ones(len(truth))
        weights /= weights.sum()
        for name, (score, said) in measures.items():
            measured = SCORES[score].measure(truth, said, weights)
            found[name][:, turn] = measured @ weights if measured.ndim == 2 else measured
    return found


def _one_row(measure: str, truth: Any) -> float:
    """How far one more case won or lost moves a measure that counts them."""
    if measure in ("balanced accuracy", "ROC AUC"):
        sizes = np.unique(truth, return_counts=True)[1]
        return 1 / (len(sizes) * sizes.min())
    return (measure == "accuracy") / len(truth)


def leaks(columns: dict[Any, Floats], target: Target, fitting: Ints, checking: Ints) -> dict[Any, float]:
    """The columns from which alone a small tree explains nine tenths of the target on unseen rows.

    Being missing counts as a value. Categories come as their codes.
    """
    y = target.codes[:, None] if target.classes is None else np.eye(len(target.classes))[target.codes]
    # Directions refer to the last class, so giving that one away counts as much as giving away all.
    totals = np.sum((y[checking] - y[fitting].mean(axis=0)) ** 2, axis=0) + 1e-300
    last_counts = target.classes is not None and y[checking, -1].sum() >= 5
    found = {}
    for name, values in columns.items():
        ranks = np.unique(values, return_inverse=True)[1][:, None]
        tree = DecisionTreeRegressor(max_leaf_nodes=128, min_samples_leaf=3, random_state=0)
        guess = tree.fit(ranks[fitting], y[fitting]).predict(ranks[checking]).reshape(len(checking), -1)
        errors = np.sum((y[checking] - guess) ** 2, axis=0) + 1e-300
        share = 1 - min(errors.sum() / totals.sum(), errors[-1] / totals[-1] if last_counts else 1)
        if share >= _LEAK:
            found[name] = float(share)
    return found
