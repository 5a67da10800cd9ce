"""A model's scores beside those of a trivial guess, and the columns that give the target away."""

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


def scores(judge: Scoring, trained_on: Any, sets: Ints, seed: int) -> pd.DataFrame:
    """The trivial guess is the commonest class, or the mean, of the targets ``trained_on``.

    Intervals come from a Bayesian bootstrap over sets of duplicates, paired for the gain.
    """
    truth, count = judge.truth, len(judge.rows)

    def both(scale: str, guess: Any) -> Floats:
        answers = judge.answers(scale, np.zeros(1, np.intp), judge.rows[None])
        return np.concatenate([answers, np.full_like(answers, guess)])

    if judge.classes is None:
        answers = both("prediction", trained_on.mean())
        measures = {"R²": ("r2", answers), "mean absolute error": ("neg_mean_absolute_error", answers)}
    else:
        labels = both(LABEL, judge.classes.index(pd.Series(trained_on).mode()[0]))
        measures = {"accuracy": ("accuracy", labels), "balanced accuracy": ("balanced_accuracy", labels)}
        if len(np.unique(truth)) == len(judge.classes):
            measures["ROC AUC"] = ("roc_auc", both(judge.scales[0], 0.0))

    rng, member = generator(seed, "bootstrap"), np.unique(sets, return_inverse=True)[1]
    found: dict[str, list[Floats]] = {name: [] for name in measures}
    for turn in range(_RESAMPLES + 1):
        weights = rng.exponential(size=member.max() + 1)[member] if turn else np.ones(count)
        weights /= weights.sum()
        for name, (score, answers) in measures.items():
            measured = SCORES[score].measure(truth, answers, weights)
            found[name].append(measured @ weights if measured.ndim == 2 else measured)
    rows = {}
    for name, pairs in found.items():
        model, guess = np.transpose(pairs)
        sign = -1 if measures[name][0].startswith("neg_") else 1
        parts = {"model": sign * model, "baseline": sign * guess, "gain": model - guess}
        rows[name] = {
            part + end: value
            for part, draws in parts.items()
            for end, value in zip(
                ("", "_lower", "_upper"), [draws[0], *np.quantile(draws[1:], [0.025, 0.975])], strict=True
            )
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("measure")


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
        if (
            share := 1 - min(errors.sum() / totals.sum(), errors[-1] / totals[-1] if last_counts else 1)
        ) >= _LEAK:
            found[name] = float(share)
    return found
