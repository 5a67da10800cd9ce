"""One row's search: add changes until the goal is passed, then take back all that is not needed."""

from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.seeds import generator
from whyso.methods.changes.choices import Choices
from whyso.methods.changes.goals import Verdicts
from whyso.methods.rules.trials import Spent

Outcome = TypeVar("Outcome")
Asking: TypeAlias = Generator[Ints, Floats, Outcome]
"""Yields candidates, and is sent the model's answers."""
_GROWING = 0.6  # of the budget; the rest is kept for taking changes back
_ROUNDS = 60  # a round asks about so small a part of the budget
_CONSIDERED = 20  # and chooses that from so many times more


@dataclass(frozen=True, eq=False)
class Job:
    answers: int
    changes: int
    budget: int
    seed: int


class Search:
    """``judge`` reads the model's answers. ``usual`` holds those for the menu's lenders."""

    def __init__(self, job: Job, near: Choices, judge: Callable[[Floats], Verdicts], usual: Floats) -> None:
        self.job, self.near, self.judge, self.usual, self.used = job, near, judge, usual, 0
        self.rng = generator(job.seed, "changes")
        self.salt = self.rng.integers(2**64, size=len(near.bins), dtype=np.uint64)
        self.found: dict[frozenset[int], tuple[float, Ints]] = {}

    def run(self) -> Asking[list[Ints]]:
        with suppress(Spent):
            yield from self._grow()
            if len(self._best()) < self.job.answers:
                yield from self._borrow()
        return [self.found[features][1] for features in self._best()]

    def _best(self) -> list[frozenset[int]]:
        """The fewest changes first, then the nearest. None changes all the features of another."""
        best: list[frozenset[int]] = []
        for features in sorted(self.found, key=lambda one: (len(one), self.found[one][0])):
            if len(best) < self.job.answers and not any(other <= features for other in best):
                best.append(features)
        return best

    def _enough(self, changes: float) -> bool:
        best = self._best()
        return len(best) == self.job.answers and len(best[-1]) <= changes

    def _ask(self, candidates: Ints) -> Asking[Verdicts]:
        if self.used + len(candidates) > self.job.budget:
            raise Spent
        self.used += len(candidates)
        return self.judge((yield candidates))

    def _grow(self) -> Asking[None]:
        moves = self.near.moves(self.job.budget // 3)
        tried = moves = moves[(moves >= 0).sum(axis=1) <= self.job.changes]
        said = first = yield from self._ask(moves)
        for depth in range(1, self.job.changes + 1):
            yield from self._settle(tried[said.passed], said.valid[said.passed])
            room = max(16, self.job.budget // (_ROUNDS * depth))
            if self._enough(depth) or depth == self.job.changes or self.used > _GROWING * self.job.budget:
                return
            tried = self._children(tried[~said.passed], said.gain[~said.passed], moves, first.gain, room)
            if not len(tried):
                return
            said = yield from self._ask(tried)

    def _children(self, parents: Ints, gains: Floats, moves: Ints, added: Floats, room: int) -> Ints:
        """Parents with one more move. Gains are taken to add up, and many sets of features get a turn."""
        if not len(parents):
            return parents
        chosen = self._in_turn(self._sorted(-gains), self._sets(parents), 3)[
            : max(4, _CONSIDERED * room // len(moves))
        ]
        parents, gains = parents[chosen], gains[chosen]
        ours, theirs = (parents >= 0).astype(np.float32), (moves >= 0).astype(np.float32)
        sizes = np.add.outer(ours.sum(axis=1), theirs.sum(axis=1))
        open_ = (ours @ theirs.T == 0) & (sizes <= self.job.changes)
        for features in map(list, self._best()):
            open_ &= np.add.outer(ours[:, features].sum(axis=1), theirs[:, features].sum(axis=1)) < len(
                features
            )
        p, m = np.nonzero(open_)
        sets, hoped = self._sets(parents)[p] + self._sets(moves)[m], gains[p] + added[m]
        likely = np.flatnonzero(hoped >= 1)
        far = self.near.distance(parents)[p[likely]] + self.near.distance(moves)[m[likely]]
        nearest = self._in_turn(likely[np.lexsort((far, sizes[p[likely], m[likely]]))], sets, 4)
        order = np.append(nearest[:room], self._in_turn(self._sorted(-hoped), sets, 2)[: 2 * room])
        keys = self._keys(parents)[p[order]] + self._keys(moves)[m[order]]
        order = order[np.sort(np.unique(keys, return_index=True)[1])][: 3 * room // 2]
        children = np.maximum(parents[p[order]], moves[m[order]])
        return children[self.near.plausible(children)]

    def _borrow(self) -> Asking[None]:
        """Real rows that pass show the way where no small change moves the model at all."""
        near = self.near
        lenders = near.lenders[self.judge(self.usual).passed[near.lenders]][: self.job.budget // 40 + 1]
        candidates = near.allowed(near.menu.lent[lenders])
        for _ in range(2):  # what the limits leave of a real row may not go together
            candidates[near.clashes(candidates)] = -1
        candidates = candidates[near.plausible(candidates) & (candidates >= 0).any(axis=1)]
        said = yield from self._ask(candidates)
        some = np.flatnonzero(said.passed)[: 2 * self.job.answers + 2]
        yield from self._shrink(candidates[some], said.valid[some])

    def _settle(self, candidates: Ints, valid: Bools) -> Asking[None]:
        """Shrink the nearest candidate of each set of features, a few sets at a time."""
        sizes = (candidates >= 0).sum(axis=1)
        order = np.lexsort((self.near.distance(candidates), ~valid, sizes))
        left = order[np.sort(np.unique(self._sets(candidates)[order], return_index=True)[1])]
        left = left[np.lexsort((self.near.distance(candidates[left]), sizes[left]))]
        for turn in range(3):
            for features in map(list, self._best()):
                changes_all = (candidates[left][:, features] >= 0).all(axis=1)
                left = left[~changes_all | (sizes[left] == len(features))]
            if not len(left) or self._enough(sizes[left[0]] - (turn == 0)):
                return
            some, left = left[: self.job.answers + 1], left[self.job.answers + 1 :]
            yield from self._shrink(candidates[some], valid[some])

    def _shrink(self, candidates: Ints, valid: Bools) -> Asking[None]:
        """Beyond a wanted range a candidate has passed, and shrinking may bring it inside."""
        near, active = self.near, np.arange(len(candidates))
        waiting = (candidates >= 0).sum(axis=1) > 2  # many changes are first made fewer, and then smaller
        loose = np.repeat(~waiting[:, None], candidates.shape[1], axis=1)
        try:
            while len(active):
                variants, owners, moved = near.nearer(candidates[active], loose[active])
                fine = near.plausible(variants)
                variants, owners, moved = variants[fine], active[owners[fine]], moved[fine]
                said = yield from self._ask(variants)
                good = np.flatnonzero(np.where(valid[owners], said.valid, said.passed))
                costs = near.distance(variants[good]), (variants[good] >= 0).sum(axis=1)
                ranked = good[np.lexsort(costs)]
                better, first = np.unique(owners[ranked], return_index=True)
                candidates[better], valid[better] = variants[ranked[first]], said.valid[ranked[first]]
                stepped, ready = good[moved[good] >= 0], waiting.copy()
                ready[better] = False
                loose[:], waiting = ready[:, None], waiting & ~ready
                loose[owners[stepped], moved[stepped]] = True
                active = np.union1d(better, np.flatnonzero(ready))
        finally:
            self._keep(candidates[valid])

    def _keep(self, candidates: Ints) -> None:
        for candidate, far in zip(candidates, self.near.distance(candidates).tolist(), strict=True):
            features = frozenset(np.flatnonzero(candidate >= 0).tolist())
            if len(features) <= self.job.changes and far < self.found.get(features, [np.inf])[0]:
                self.found[features] = far, candidate

    def _sets(self, candidates: Ints) -> Any:
        """A hash of the changed features. Like `_keys`, it adds up over changes."""
        return (candidates >= 0).astype(np.uint64) @ self.salt

    def _keys(self, candidates: Ints) -> Any:
        return (candidates + 1).astype(np.uint64) @ self.salt

    def _sorted(self, values: Floats) -> Ints:
        """Ties fall at random. Gains have seven decimals."""
        return np.argsort(values + 1e-8 * self.rng.random(len(values)))

    @staticmethod
    def _in_turn(order: Ints, sets: Any, each: int) -> Ints:
        """``order``, but every set has ``each`` turns before any has more."""
        places = np.arange(len(order), dtype=np.uint64)
        keys = np.sort(sets[order] >> np.uint64(24) << np.uint64(24) | places)
        starts = np.append(True, np.diff(keys >> np.uint64(24)) > 0)[: len(order)]
        turns = (places - np.maximum.accumulate(places * starts)) // np.uint64(each)
        low = np.uint64(2**24 - 1)
        return order[(np.sort(turns << np.uint64(24) | keys & low) & low).astype(np.intp)]
