"""Conditions as ranges of bins, so that one histogram of some rows scores them all."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints


class Literals:
    """Literal 2k holds in a range of one column's bins, and 2k + 1 outside it.

    ``codes`` is (rows, columns), each column's counted from 0; ``ranges`` has (column, first bin, bin after).
    """

    def __init__(self, codes: Any, sizes: Ints, ranges: Ints) -> None:
        self.offsets = np.concatenate([[0], np.cumsum(sizes)])
        self.bins = int(self.offsets[-1])
        self.codes = (codes + self.offsets[:-1]).astype(np.int32, order="C")
        self.column = np.repeat(ranges[:, 0], 2)
        self._first, self._after = (ranges[:, k] + self.offsets[ranges[:, 0]] for k in (1, 2))

    def __len__(self) -> int:
        return len(self.column)

    def holds(self, literal: int, codes: Any) -> Bools:
        """(rows,)"""
        cells, k = codes[:, self.column[literal]], literal // 2
        inside = (cells >= int(self._first[k])) & (cells < int(self._after[k]))
        return ~inside if literal % 2 else inside

    def met(self, literals: Iterable[int], codes: Any) -> Ints:
        """(rows,): how many of ``literals`` each row meets."""
        met = np.zeros(len(codes), np.intp)
        for one in literals:
            met += self.holds(one, codes)
        return met

    def cells(self, donors: Ints) -> Any:
        """The codes of rows that take column j from row ``donors[:, j]``."""
        return self.codes.ravel().take(donors * np.intp(self.codes.shape[1]) + np.arange(self.codes.shape[1]))

    def by_column(self, literals: Iterable[int]) -> dict[int, tuple[int, ...]]:
        groups: dict[int, tuple[int, ...]] = {}
        for one in literals:
            j = int(self.column[one])
            groups[j] = (*groups.get(j, ()), one)
        return groups

    def bins_of(self, *literals: int) -> Bools:
        """The bins of their one column in which all of them hold."""
        start, stop = self.offsets[self.column[literals[0]] :][:2]
        allowed = np.ones(stop - start, bool)
        for one in literals:
            first, after = self._first[one // 2] - start, self._after[one // 2] - start
            if one % 2:
                allowed[first:after] = False
            else:
                allowed[:first] = allowed[after:] = False
        return allowed

    def count(self, codes: Any, labels: Any, classes: int) -> Floats:
        """(classes, literals): the rows of each class that meet each literal."""
        cells = codes + (labels.astype(np.intp) * self.bins)[:, None]
        histogram = np.bincount(cells.ravel(), minlength=classes * self.bins)
        return self._by_literal(histogram.reshape(classes, -1))

    def weigh(self, codes: Any, weights: Floats) -> Floats:
        """(literals,): the weight of the rows that meet each."""
        histogram = np.bincount(codes.ravel(), weights.repeat(codes.shape[1]), self.bins)
        return self._by_literal(histogram[None])[0]

    def _by_literal(self, histogram: Any) -> Floats:
        running = np.zeros((len(histogram), self.bins + 1))
        np.cumsum(histogram, axis=1, out=running[:, 1:])
        out = np.empty((len(histogram), len(self)))
        out[:, ::2] = running.take(self._after, axis=1) - running.take(self._first, axis=1)
        out[:, 1::2] = running[:, self.offsets[1], None] - out[:, ::2]
        return out
