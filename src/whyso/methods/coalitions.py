"""Shapley values of any model, from its answers on coalitions."""

from dataclasses import dataclass

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints, dense, slices
from whyso.core.errors import InputError
from whyso.core.progress import progress
from whyso.core.settings import settings
from whyso.core.work import run, single_blas
from whyso.engine.backend import Backend
from whyso.engine.choice import Engine
from whyso.games import design, shapley
from whyso.methods.background import StandIn

MOST_FEATURES = 3000
MOST_MASK_CELLS = 2**26
ENUMERATED = "exact, over all coalitions"


def over_part(algorithm: str, used: StandIn) -> str:
    """An exact algorithm's name, without that claim if it saw only part of the background."""
    return algorithm.replace("exact,", "for part of the background,") if used.left_out else algorithm


def evaluate(backend: Backend, rows: Ints, used: StandIn, masks: Bools, seats: Ints) -> Floats:
    """(rows, coalitions, parts, outputs). ``seats`` (rows or 1, columns) places each column in the masks."""
    shared = (seats == seats[0]).all()
    room = 8 * settings().cells / seats.shape[1]  # masks over all columns, at a byte a cell
    worth = np.empty((len(rows), len(masks), len(used.rows), backend.outputs))
    for k in slices(len(masks), room):
        for r in slices(len(rows), len(rows) if shared else room / (k.stop - k.start)):
            wide = np.stack([masks[k].take(own, axis=1) for own in (seats[:1] if shared else seats[r])])
            worth[r, k] = backend.average(rows[r], used.rows, used.weights, wide)
    return worth


@dataclass(frozen=True, eq=False)
class Games:
    """One game for each explained row. Rows with equally many players share one set of coalitions."""

    engine: Engine
    rows: Ints
    background: StandIn
    owners: Ints
    base: Floats

    def solve(self, features: int, budget: int, seed: int) -> tuple[Floats, Floats, str]:
        playing = self._playing(features)
        counts = playing.sum(axis=1)
        check_size(int(counts.max()), budget)
        backend, (parts, _) = self.engine.backend, self.background.rows.shape
        values, variance, between = (np.zeros((len(self.rows), features, backend.outputs)) for _ in range(3))
        empty = backend.predict(self.background.rows.ravel()).reshape(parts, -1, backend.outputs)
        empty = np.einsum("pbo,pb->po", empty, self.background.weights)
        refitted = 0
        coalitions = np.minimum(2.0 ** counts.clip(1, 62) - 2, budget).sum()
        with progress("SHAP", coalitions * self.background.rows.size):
            for count in np.unique(counts[counts > 0]).tolist():
                with single_blas():
                    sample = None if design.covers(count, budget) else design.sample(count, budget, seed)
                masks = sample.masks if sample else design.all_coalitions(count)
                alike = np.flatnonzero(counts == count)
                for some in slices(len(alike), settings().cells / ((len(masks) + 2) * empty.size)):
                    at = alike[some]
                    seats = np.maximum(playing[at].cumsum(axis=1) - 1, 0)[:, self.owners]
                    worth = evaluate(backend, self.rows[at], self.background, masks, seats)
                    full = backend.predict(self.rows[at])
                    *found, sparse = estimates(sample, worth, empty, full, self.background)
                    row, feature = np.nonzero(playing[at])
                    for whole, part in zip((values, variance, between), found, strict=True):
                        whole[at[row], feature] = part.reshape(len(row), -1)
                    refitted += sparse
        variance += self.background.settle(values, between, self.base - empty.mean(axis=0))
        if design.covers(int(counts.max()), budget):
            return values, np.sqrt(variance), ENUMERATED
        algorithm = f"paired sampling of {budget - budget % 2:,} coalitions"
        if refitted:
            algorithm += f", with a sparse odd-interaction refit in {refitted:,} of {len(self.rows):,} rows"
        return values, np.sqrt(variance), algorithm

    def _playing(self, features: int) -> Bools:
        """(rows, features): whether the row differs there from any background row. If not, its value is 0."""
        values, others = self.engine.table.values, self.background.rows.ravel()
        first = dense(values[others[:1]]).view(np.uint64)
        step = settings().cells / values.shape[1]
        varies = np.zeros(values.shape[1], bool)
        for some in slices(len(others), step):
            varies |= (dense(values[others[some]]).view(np.uint64) != first).any(axis=0)
        playing = np.zeros((len(self.rows), features), bool)
        for some in slices(len(self.rows), step):
            row, column = np.nonzero(varies | (dense(values[self.rows[some]]).view(np.uint64) != first))
            playing[some.start + row, self.owners[column]] = True
        return playing


def estimates(
    sample: design.Design | None, worth: Floats, empty: Floats, full: Floats, background: StandIn
) -> tuple[Floats, Floats, Floats, int]:
    """Values, their variances from the coalitions and from the background, and the rows with a refit."""
    games, coalitions, parts, outputs = worth.shape
    flat = worth.reshape(games, coalitions, parts * outputs)  # each part is a game of its own
    if sample is None:
        by_part = shapley.exact(flat, np.tile(empty.ravel(), (games, 1)), np.tile(full, parts))
        by_part = by_part.reshape(games, -1, parts, outputs)
        values = by_part.mean(axis=2)
        variance, sparse = np.zeros_like(values), 0
    else:
        totals = full[:, None] - empty
        with single_blas():
            fits = run(lambda g: shapley.estimate(sample, worth[g].mean(1), totals[g].mean(0)), range(games))
        values, variance, paid = (np.array(part) for part in zip(*fits, strict=True))
        sparse = int(paid.sum())
        if parts > 1:
            plain = [shapley.regression(sample, flat[g], totals[g].ravel())[0] for g in range(games)]
            by_part = np.reshape(plain, (games, -1, parts, outputs))
    between = background.variance(by_part) if parts > 1 else np.zeros_like(values)
    return values, variance, between, sparse


def check_size(count: int, budget: int) -> None:
    if count > MOST_FEATURES:
        raise InputError(
            f"A row differs from the background in {count:,} features, and SHAP by sampling takes at most "
            f"{MOST_FEATURES:,}. Join columns with groups=, or pass a smaller background."
        )
    if budget < design.least_budget(count):
        raise InputError(
            f"budget={budget} is too small to tell {count} features apart. "
            f"It must be at least {design.least_budget(count)}."
        )
    if min(budget, 2**count) * count > MOST_MASK_CELLS:
        raise InputError(f"With {count} features budget can be at most {MOST_MASK_CELLS // count:,}.")
