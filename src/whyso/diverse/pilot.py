"""Short ordinary trainings that settle which columns count, the weight decay, and how good a fit can be."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, stats

from whyso.core.arrays import Bools, Floats, Ints
from whyso.diverse.columns import Columns
from whyso.diverse.shuffling import each_shuffled, scrambled
from whyso.diverse.training import Plan, Rows, scores_of, train

LEAST_ROWS = 40
"""With fewer, none can be spared to check on."""
DECAYS = (0.03, 0.3, 3.0, 30.0)
"""Over the number of rows."""
_BINS, _MOST_CHECKED = 8, 2000


@dataclass(frozen=True, eq=False)
class Pilot:
    plan: Plan
    relevant: Bools
    """(columns,): those in which members can differ."""
    fit: float
    """Of an ordinary network, on the checking rows."""


def divide(rows: Rows, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """Rows to fit, and a fifth to check on, spread evenly over the target. Copies stay with their row."""
    copies = np.unique(np.hstack([rows.X, rows.Y]), axis=0, return_inverse=True)[1].ravel()
    if copies.max() < len(rows) / 4:  # few discrete columns, in which equal rows are no copies
        copies = np.arange(len(rows))
    first = rng.permutation(np.unique(copies, return_index=True)[1])
    level = rows.Y[:, 0] if rows.Y.shape[1] == 1 else rows.Y.argmax(axis=1)
    ordered = first[np.argsort(level[first], kind="stable")]
    held = np.isin(copies, copies[ordered[2 :: max(5, len(rows) // _MOST_CHECKED)]])
    return rows.take(~held), rows.take(held)


def _by_itself(rows: Rows) -> Floats:
    """(columns,): the p-value of the target's mean being the same along a column, in two or eight bins."""
    Y = rows.Y if rows.classifies else stats.rankdata(rows.Y, axis=0)
    white = np.linalg.svd(Y - Y.mean(axis=0), full_matrices=False)[0][:, : max(1, Y.shape[1] - 1)]
    found = np.ones(rows.X.shape[1])
    for j, column in enumerate(rows.X.T):
        ranks = stats.rankdata(column) - (len(column) + 1) / 2
        if not ranks.any():
            continue
        bins = np.unique(ranks * _BINS // len(column), return_inverse=True)[1]
        sums = sparse.csr_array((np.ones(len(bins)), (bins, np.arange(len(bins))))) @ white
        shares = [np.square(ranks @ white).sum() / (ranks @ ranks), (sums.T**2 / np.bincount(bins)).sum()]
        freedom = white.shape[1] * np.array([1, bins.max()])
        found[j] = 2 * stats.chi2.sf((len(column) - 1) * np.array(shares), freedom).min()
    return found.clip(max=1)


def _with_others(
    plan: Plan, fitting: Rows, checking: Rows, owners: Ints, features: Ints, rng: np.random.Generator
) -> Floats:
    """(features,): the p-value of a network doing no worse with the feature shuffled.

    It learns from rows with some cells scrambled, so that no shortcut hides the features behind it.
    """

    def blurred(rows: Rows, count: int) -> Rows:
        return replace(rows.take(np.arange(count) % len(rows)), X=scrambled(rows.X, owners, count, rng, 0.2))

    stack = train(plan, blurred(fitting, max(len(fitting), 8000)), 1, rng)
    rows = blurred(checking, len(checking))
    before = rows.errors(scores_of(stack, rows.X))[0]
    harm = np.array(
        [rows.errors(it)[0] - before for it in each_shuffled(stack, rows.X, owners, features, rng)]
    )
    return stats.norm.sf(harm.mean(axis=1) * len(rows) ** 0.5 / (harm.std(axis=1) + 1e-12))


def _relevant(
    plan: Plan, rows: Rows, parts: tuple[Rows, Rows], owners: Ints, rng: np.random.Generator
) -> Bools:
    """(columns,): whether their feature tells something of the target, by either of two tests at 1%."""
    chances, widths = np.ones(owners.max() + 1), np.bincount(owners)
    np.minimum.at(
        chances, owners, _by_itself(rows.take(rng.permutation(len(rows))[:20_000])) * widths[owners]
    )
    found = stats.false_discovery_control(chances) < 0.01
    if len(rest := np.flatnonzero(~found & (widths > 0))):
        found[rest] = _with_others(plan, *parts, owners, rest, rng) < 0.01 / len(rest)
    return found[owners]


def pilot(
    plan: Plan,
    rows: Rows,
    parts: tuple[Rows, Rows],
    columns: Columns,
    screens: bool,
    rng: np.random.Generator,
) -> Pilot:
    """``plan.decay`` is None if it is to be chosen. Unless it ``screens``, every varied column counts."""
    fitting, checking = parts
    decays = np.array(DECAYS) / len(rows) if plan.decay is None else np.array([plan.decay])
    short = replace(plan, steps=min(plan.steps, 600), penalty=0.0, decay=decays[len(decays) // 2])
    relevant = columns.varied & (_relevant(short, rows, parts, columns.owners, rng) if screens else True)
    choices = [relevant] if (relevant == columns.varied).all() else [relevant, columns.varied]
    trial = replace(short, decay=np.tile(decays, len(choices)), used=np.repeat(choices, len(decays), axis=0))
    errors = checking.errors(scores_of(train(trial, fitting, len(trial.decay), rng), checking.X))
    errors = errors.reshape(len(choices), len(decays), -1)
    best = errors.mean(axis=2).argmin(axis=1)
    # Many features that each tell too little to be found may still help together. Then they stay.
    gain = errors[0, best[0]] - errors[-1, best[-1]]
    choice = int(gain.mean() > 2 * gain.std() / len(gain) ** 0.5)
    chosen = replace(plan, decay=float(decays[best[choice]]), used=choices[choice])
    return Pilot(chosen, relevant, 1 - errors[choice, best[choice]].mean())
