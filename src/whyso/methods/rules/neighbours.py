"""The inputs that an anchor is judged on: others that meet its conditions and are free in all else."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.seeds import generator
from whyso.methods.rules.literals import Literals

_PRIOR_ROWS, _BLOCK = 10, 512


@dataclass(frozen=True, eq=False)
class Census:
    """What real rows say about a rule, or about it with each literal added."""

    coverage: Any
    """Smoothed, so that it still orders rules that no row meets."""
    rows: Any
    misses: Any


class Draws:
    """An endless list of draws under no condition, with a chance from 0 to 1 for each cell.

    A draw is a row of donors: for each column, the row of ``literals.codes`` that gives its cell. It is one
    of ``rows`` throughout or, unless ``whole``, any of them in each column.
    """

    def __init__(self, rows: Ints, width: int, whole: bool, rng: np.random.Generator) -> None:
        self._rows, self._whole, self._rng = rows.astype(np.int32), whole, rng
        self.free: Ints = np.zeros((0, width), np.int32)
        self.chances = np.zeros((0, width))

    def __getitem__(self, some: slice) -> tuple[Ints, Floats]:
        shape = _BLOCK, self.free.shape[1]
        while len(self.free) < some.stop:
            free = self._rng.choice(self._rows, (_BLOCK, 1) if self._whole else shape)
            self.free = np.concatenate([self.free, np.broadcast_to(free, shape)])
            self.chances = np.concatenate([self.chances, self._rng.random(shape)])
        return self.free[some], self.chances[some]


class Neighbours(ABC):
    literals: Literals
    own: int
    """The row of the explained input."""

    @abstractmethod
    def draws(self, turn: int) -> Draws:
        """Those of each turn are independent."""

    @abstractmethod
    def pool(self, literals: tuple[int, ...]) -> Ints:
        """The donors for a cell that breaks these literals of its column."""

    @abstractmethod
    def census(self, rule: tuple[int, ...]) -> Census: ...

    @abstractmethod
    def censuses(self, rule: tuple[int, ...]) -> Census:
        """Arrays over the literals."""

    def under(self, rule: tuple[int, ...], draws: Draws, some: slice) -> Ints:
        """Some draws, in which every cell that breaks the rule is drawn again from those that do not."""
        free, chances = draws[some]
        donors, literals = free.copy(), self.literals
        for j, own in literals.by_column(rule).items():
            bins = literals.codes[:, j][free[:, j]] - literals.offsets[j]
            broken = (~literals.bins_of(*own))[bins].nonzero()[0]
            pool = self.pool(own)
            donors[broken, j] = pool[(chances[broken, j] * len(pool)).astype(np.intp)]
        return donors

    def leaning(self, rule: tuple[int, ...], draws: Draws, count: int) -> Ints:
        """Draws under the rule in which from a third to all of the cells are the input's own."""
        alike = draws[count : 2 * count][1] < np.linspace(0.33, 0.98, count)[:, None]
        return np.where(alike, self.own, self.under(rule, draws, slice(count)))


class Background:
    """What the anchors of all rows share. Draws come from ``rows``, and censuses from those ``judged``.

    All rows get the same random numbers, so that rows which try the same rule ask the same questions.
    """

    def __init__(self, literals: Literals, rows: Ints, judged: Ints, seed: int) -> None:
        self.literals, self.rows, self.seed, self.codes = literals, rows, seed, literals.codes[judged]
        self.by_column, codes = np.asfortranarray(self.codes), literals.codes[rows]
        self.shares = np.maximum(literals.weigh(codes, np.ones(len(rows))), 0.1) / len(rows)
        self._sorted = rows[np.argsort(codes.T, axis=1, kind="stable")]
        self._sizes = np.bincount(codes.ravel(), minlength=literals.bins)
        self._draws: dict[int, Draws] = {}
        self.pool, self.meeting = lru_cache(128)(self._pool), lru_cache(1024)(self._meeting)

    def draws(self, turn: int) -> Draws:
        rng = generator(self.seed, "anchors", turn)
        return self._draws.setdefault(turn, Draws(self.rows, self.codes.shape[1], True, rng))

    def _pool(self, literals: tuple[int, ...]) -> Ints:
        j = self.literals.column[literals[0]]
        sizes = self._sizes[slice(*self.literals.offsets[j : j + 2])]
        return self._sorted[j][self.literals.bins_of(*literals).repeat(sizes)]

    def _meeting(self, rule: tuple[int, ...]) -> Bools:
        if not rule:
            return np.ones(len(self.codes), bool)
        return self.meeting(rule[:-1]) & self.literals.holds(rule[-1], self.by_column)


class RowNeighbours(Neighbours):
    """Rows of the background. ``missed`` marks the judged ones about which the model decides otherwise."""

    def __init__(self, background: Background, own: int, missed: Bools) -> None:
        self.background, self.literals, self.own, self.missed = background, background.literals, own, missed

    def draws(self, turn: int) -> Draws:
        return self.background.draws(turn)

    def pool(self, literals: tuple[int, ...]) -> Ints:
        pool = self.background.pool(literals)
        return pool if len(pool) else np.array([self.own])

    def census(self, rule: tuple[int, ...]) -> Census:
        inside = self.background.meeting(rule)
        rows = np.count_nonzero(inside)
        return Census(self._smoothed(rule, rows, 1.0), rows, np.count_nonzero(inside & self.missed))

    def censuses(self, rule: tuple[int, ...]) -> Census:
        inside = np.flatnonzero(self.background.meeting(rule))
        hits, misses = self.literals.count(self.background.codes.take(inside, axis=0), self.missed[inside], 2)
        return Census(self._smoothed(rule, hits + misses, self.background.shares), hits + misses, misses)

    def _smoothed(self, rule: tuple[int, ...], rows: Any, share: Any) -> Any:
        independent = max(self.background.shares[list(rule)].prod(), 1e-250) * share
        return (rows + _PRIOR_ROWS * independent) / (len(self.missed) + _PRIOR_ROWS)


class PartNeighbours(Neighbours):
    """The input with each free part hidden at the toss of a coin. Row 0 is hidden, and row 1 kept."""

    own = 1

    def __init__(self, parts: int, seed: int) -> None:
        ranges = np.column_stack([np.arange(parts), np.full(parts, 1), np.full(parts, 2)])
        self.literals = Literals(np.repeat([[0], [1]], parts, axis=1), np.full(parts, 2), ranges)
        self.parts, self.seed = parts, seed

    def draws(self, turn: int) -> Draws:
        return Draws(np.arange(2), self.parts, False, generator(self.seed, "anchors", turn))

    def pool(self, literals: tuple[int, ...]) -> Ints:
        return np.array([self.own])

    def census(self, rule: tuple[int, ...]) -> Census:
        return Census(0.5 ** min(len(rule), 1000), 0, 0)

    def censuses(self, rule: tuple[int, ...]) -> Census:
        return Census(np.full(len(self.literals), self.census(rule).coverage / 2), 0, 0)
