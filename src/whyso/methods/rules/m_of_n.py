"""The search for a test of the form "at least m of these n literals"."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from whyso.core.arrays import Bools, Floats, Ints
from whyso.methods.rules.literals import Literals

_BEAM = 3
_CHANCE = 8.0  # log-likelihood that the best of a thousand useless literals gains
_WORDINESS = 0.06  # the share of the gain that each further literal must add


@dataclass(frozen=True)
class Split:
    literals: tuple[int, ...]
    least: int
    gain: float
    """In log-likelihood."""

    @property
    def merit(self) -> float:
        return self.gain / (1 + _WORDINESS) ** len(self.literals) - _CHANCE * len(self.literals)

    def opposite(self) -> "Split":
        return Split(tuple(one ^ 1 for one in self.literals), len(self.literals) - self.least + 1, self.gain)


class Splitter:
    """For one node's rows. ``said`` holds positions among so many ``classes``, or with 0 of them numbers."""

    def __init__(self, literals: Literals, codes: Any, said: Any, classes: int) -> None:
        self.literals, self.codes, self.by_column = literals, codes, np.asfortranarray(codes)
        if classes:
            present, said = np.unique(said, return_inverse=True)
            classes = len(present)
        else:
            said = (said - said.mean()) / (said.std() or 1.0)
        self.said, self.classes = said, classes
        counts = np.arange(len(said) + 1)
        self._entropies = xlogy(counts, counts)
        self.total = self._sums(np.ones(len(said), bool))

    def best(self, most: int) -> Split | None:
        """Tests grow to (m, n + 1) or (m + 1, n + 1), on to the end: a step may pay only after the next."""
        if not len(self.literals):
            return None
        beam = [self._completed((), 1)]
        found = list(beam)
        for _ in range(most - 1):
            longer = [self._completed(one.literals, one.least + more) for one in beam for more in (0, 1)]
            distinct = {(frozenset(one.literals), one.least): one for one in longer}
            beam = sorted(distinct.values(), key=lambda one: -one.gain)[:_BEAM]
            beam[0] = self._tuned(beam[0])
            found.append(beam[0])
        best = max(found, key=lambda one: one.merit)
        while len(best.literals) > 1 and (shorter := self._shortened(best)).merit >= best.merit:
            best = shorter
        return best if best.merit > 0 else None

    def _completed(self, others: tuple[int, ...], least: int) -> Split:
        """With the best last literal. That decides only the rows that are one short."""
        met = self.literals.met(others, self.by_column)
        open_ = np.flatnonzero(met == least - 1)
        codes, said = self.codes.take(open_, axis=0), self.said[open_]
        if self.classes:
            sums = self.literals.count(codes, said, self.classes)
        else:
            sums = np.stack([self.literals.weigh(codes, weights) for weights in (np.ones(len(said)), said)])
        gains = self._gains(sums + self._sums(met >= least)).round(6)
        gains[[one ^ side for one in others for side in (0, 1)]] = -1
        return Split((*others, int(gains.argmax())), least, float(gains.max()))

    def _tuned(self, split: Split) -> Split:
        """Each literal in turn gives way to the best one beside the others."""
        for _ in split.literals:
            split = max(self._completed(split.literals[1:], split.least), split, key=lambda one: one.gain)
        return split

    def _shortened(self, split: Split) -> Split:
        shorter = []
        for k in range(len(split.literals)):
            rest = split.literals[:k] + split.literals[k + 1 :]
            met: Ints = self.literals.met(rest, self.by_column)
            for least in (split.least - 1, split.least):
                shorter.append(Split(rest, least, float(self._gains(self._sums(met >= least))[0])))
        return max(shorter, key=lambda one: one.gain)

    def _sums(self, rows: Bools) -> Floats:
        """(classes, 1): their rows; or (2, 1): the number of rows and their sum."""
        said = self.said[rows]
        sums = (
            np.bincount(said, minlength=self.classes) if self.classes else np.array([len(said), said.sum()])
        )
        return sums[:, None].astype(np.float64)

    def _gains(self, passing: Floats) -> Floats:
        """Information gain; for numbers its counterpart, the variance that is explained."""

        def fit(sums: Floats) -> Floats:
            if self.classes:
                counts = sums.astype(np.intp)
                return self._entropies[counts].sum(axis=0) - self._entropies[counts.sum(axis=0)]
            return sums[1] ** 2 / np.maximum(sums[0], 1) / 2

        return fit(passing) + fit(self.total - passing) - fit(self.total)
