"""Permutation importance: how far the score drops when a feature is shuffled among the rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from whyso.core.arrays import Floats, Ints, slices
from whyso.core.errors import InputError, whole
from whyso.core.progress import progress
from whyso.core.results import Importance
from whyso.core.seeds import generator
from whyso.core.settings import settings
from whyso.core.table import Table, players
from whyso.core.work import checkpoint, run
from whyso.methods.scoring import Scoring


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    repeats: int = 10,
    groups: Any = None,
    sample_weight: Any = None,
    within: Any = None,
    seed: int = 0,
) -> Importance:
    """The mean drop in score (features,) when each feature is shuffled (Breiman, 2001). Use held-out rows.

    Args:
        scoring: A scikit-learn scorer or its name. By default accuracy for a classifier, else R².
        groups: Columns that are shuffled together and count as one feature.
        sample_weight: A weight for each row. It stays with the row's ``y``.
        within: A label for each row. Values are then shuffled only among rows with the same label.

    >>> import numpy as np, whyso
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> whyso.permutation_importance(lambda X: X[:, 0], X, X[:, 0]).values.round()
    array([2., 0.])
    """
    table = Table.of(X)
    if len(table) < 2:
        raise InputError("X has one row, and shuffling needs more.")
    shuffles = _shuffles(len(table), whole("repeats", repeats, 1), within, seed)
    judge = Scoring(model, table, y, sample_weight, scoring)
    features, owners = players(judge.table, groups)
    weights, count = judge.weights, len(table)
    before, chosen_before = judge(np.zeros(1, np.intp), judge.rows[None])
    by_row = before.ndim == 2
    sizes = np.bincount(judge.truth, weights, len(judge.classes)) if judge.classes else np.empty(0)

    def work(feature: int) -> tuple[Floats, float, Floats]:
        drops, own, given, hits = np.empty(repeats), np.zeros(count), np.zeros(count), np.zeros(count)
        for some in slices(repeats, settings().cells / (count * max(len(sizes), 4))):
            checkpoint()
            after, chosen = judge(np.flatnonzero(owners == feature), shuffles[some])
            loss = before - after
            drops[some] = loss @ weights if by_row else loss
            if by_row:
                own += loss.sum(axis=0)
                given += np.bincount(shuffles[some].ravel(), (loss * weights).ravel(), count)
            if chosen is not None:
                hits += len(chosen) * (chosen_before == judge.truth)[0] - (chosen == judge.truth).sum(axis=0)
        if by_row:  # a row moves the result both through its own score and through the values that it lends
            influence = weights * (own / repeats - drops.mean()) + (given / repeats - drops.mean() / count)
            stderr = np.sqrt(influence @ influence * count / (count - 1))
        else:
            stderr = drops.std(ddof=1) / np.sqrt(repeats) if repeats > 1 else np.nan
        recall = np.bincount(judge.truth, hits * weights, len(sizes)) if len(sizes) else sizes
        return drops, stderr, recall / repeats / np.where(sizes > 0, sizes, np.nan)

    with progress("Permutation importance", len(features) * repeats * count):
        found = run(work, range(len(features)), parallel=judge.concurrent)
    drops, stderr, by_class = (np.array(part) for part in zip(*found, strict=True))
    values, reach = drops.mean(axis=1), stdtrit((count if by_row else repeats) - 1, 0.975) * stderr
    return Importance(
        method="Permutation importance",
        algorithm=f"{repeats} shuffles of {count:,} rows",
        exact=False,
        features=list(features),
        values=values,
        stderr=stderr,
        lower=values - reach,
        upper=values + reach,
        interval="rows and shuffles" if by_row else "shuffles",
        repeats=drops,
        score=float(before[0] @ weights if by_row else before[0]),
        classes=judge.classes,
        by_class=by_class if judge.classes else None,
        scale=judge.name,
        unit=_unit(judge.name),
        backend=judge.engine.backend.name,
        notes=judge.engine.notes,
    )


def _unit(score: str) -> str:
    words = score.removeprefix("neg_").replace("_", " ").replace("r2", "R²").replace("roc auc", "ROC AUC")
    return f"{'rise' if score.startswith('neg_') else 'drop'} in {words}"


def _shuffles(count: int, repeats: int, within: Any, seed: int) -> Ints:
    """(repeats, rows): whose values each row gets. Every feature is shuffled in the same ways."""
    shuffles = np.array([generator(seed, "shuffle", i).permutation(count) for i in range(repeats)])
    if within is None:
        return shuffles
    if np.shape(within) != (count,):
        raise InputError(
            f"within must have a label for each of the {count:,} rows, got shape {np.shape(within)}."
        )
    strata = pd.factorize(np.asarray(within))[0]
    for shuffle in shuffles:
        shuffle[np.argsort(strata, kind="stable")] = shuffle[np.argsort(strata[shuffle], kind="stable")]
    return shuffles
