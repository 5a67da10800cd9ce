"""Growing a tree best first on the model's answers to made-up rows, and pruning it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import bdtr

from whyso.core.arrays import Bools, Ints
from whyso.core.progress import advance
from whyso.methods.rules.decisions import Oracle, blends
from whyso.methods.rules.m_of_n import Split, Splitter
from whyso.methods.rules.vocabulary import Vocabulary

# A leaf is closed if its error is below the first, but for a chance of the second.
_PURE, _DOUBT = 0.005, 0.01
_USEFUL = 3e-4  # the share of the rows, or of the variance, that a split must gain for each of its literals


@dataclass(eq=False)
class Branch:
    path: list[tuple[Split, bool]]
    reach: float
    donors: Ints
    """(rows, columns). Only a leaf that may still be split keeps them."""
    said: Any
    split: Split | None = None
    below: list["Branch"] = field(default_factory=list)
    """Yes, then no."""


class Grower:
    def __init__(self, oracle: Oracle, words: Vocabulary, samples: int, rng: np.random.Generator) -> None:
        self.oracle, self.words, self.samples, self.rng = oracle, words, samples, rng
        self.classes, self.queries = len(oracle.decisions.classes or ()), 0

    def grow(self, rows: Ints, splits: int, most_conditions: int) -> Branch:
        width = len(self.oracle.table.columns)
        root = self._filled(Branch([], 1.0, np.repeat(rows[:, None], width, axis=1), self.oracle.said[rows]))
        waiting, left = [root], splits + splits // 2  # some splits prove their worth only by those below them
        while left and (waiting := [leaf for leaf in waiting if self._is_open(leaf)]):
            leaf = max(waiting, key=self._loss)
            waiting.remove(leaf)
            codes = self._codes(leaf.donors)
            if split := Splitter(self.words, codes, leaf.said, self.classes).best(most_conditions):
                leaf.split, left = self._oriented(split, codes, leaf.said), left - 1
                passing = self.passes(leaf.split, codes)
                for side in (True, False):
                    own, path = passing == side, [*leaf.path, (leaf.split, side)]
                    child = Branch(path, leaf.reach * own.mean(), leaf.donors[own], leaf.said[own])
                    leaf.below.append(self._filled(child))
                waiting += leaf.below
            leaf.donors = leaf.donors[:0].copy()
        advance(2 * left * self.samples)
        self._prune(root, splits)
        return root

    def output(self, branch: Branch) -> Any:
        return int(np.bincount(branch.said).argmax()) if self.classes else float(branch.said.mean())

    def error(self, said: Any, output: Any) -> float:
        return float(np.mean(said != output if self.classes else (said - output) ** 2))

    def _loss(self, leaf: Branch) -> float:
        return leaf.reach * self.error(leaf.said, self.output(leaf))

    def _is_open(self, leaf: Branch) -> bool:
        if not self.classes:
            return bool(np.ptp(leaf.said) > 1e-9 * abs(leaf.said).max())
        misses = len(leaf.said) - np.bincount(leaf.said).max()
        return bool(misses and bdtr(misses, len(leaf.said), _PURE) > _DOUBT)

    def _codes(self, donors: Ints) -> Any:
        return self.words.cells(donors.take(self.words.columns, axis=1))

    def passes(self, split: Split, codes: Any) -> Bools:
        return self.words.met(split.literals, codes) >= split.least

    def _oriented(self, split: Split, codes: Any, said: Any) -> Split:
        """Of the two ways to put a test, that with fewer negations, or else with "yes" for higher outputs."""

        def clarity(one: Split) -> tuple[int, float]:
            negations = sum(self.words.conditions([k])[0].relation == "not in" for k in one.literals)
            return -negations, said[self.passes(one, codes)].mean()

        return max(split, split.opposite(), key=clarity)

    def _filled(self, branch: Branch) -> Branch:
        """Topped up with blends of the node's own rows.

        Those that break the path are thrown away, which gives the exact conditional distribution.
        """
        wanted, known, new = self.samples - len(branch.donors), branch.donors, list[Ints]()
        for _ in range(20):
            if (short := wanted - sum(map(len, new))) <= 0:
                break
            donors = blends(known, max(256, short * 3 // 2), self.rng)
            codes, fits = self._codes(donors), np.ones(len(donors), bool)
            for split, side in branch.path:
                fits &= self.passes(split, codes) == side
            new.append(donors[fits][:short])
        if new:
            donors = np.concatenate(new)
            branch.donors = np.concatenate([known, donors])
            branch.said = np.concatenate([branch.said, self.oracle.ask(donors)])
            self.queries += len(donors)
        advance(self.samples - sum(map(len, new)))
        return branch

    def _prune(self, root: Branch, splits: int) -> None:
        """Cut the subtree that gains least for its splits, while they are too many or gain too little."""
        useful = _USEFUL * (1 if self.classes else self._loss(root))
        while root.split:
            by_split, by_literal = {}, {}
            for branch in filter(lambda one: one.split, walk(root)):
                output, below = self.output(branch), walk(branch)
                leaves = [one for one in below if not one.split]
                tests = [one.split for one in below if one.split]
                gain = sum(leaf.reach * self.error(leaf.said, output) - self._loss(leaf) for leaf in leaves)
                by_split[branch] = gain / len(tests)
                by_literal[branch] = gain / sum(len(test.literals) for test in tests)
            weakest = min(by_literal, key=by_literal.__getitem__)
            if by_literal[weakest] >= useful:
                if len(by_split) <= splits:
                    return
                weakest = min(by_split, key=by_split.__getitem__)
            weakest.split, weakest.below = None, []


def walk(branch: Branch) -> list[Branch]:
    """The branch and all below it, each before its own."""
    return [branch, *(one for child in branch.below for one in walk(child))]
