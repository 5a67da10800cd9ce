"""A local search for two-level decision sets, which makes each candidate rule when it needs one.

Beside given rules, the worth of one more is a sum over the rows that it matches. So a histogram scores every
way to extend a rule, and no list of frequent item sets is needed.
"""

from collections.abc import Iterator

import numpy as np

from whyso.core.arrays import Floats
from whyso.core.progress import advance
from whyso.methods.rules.objective import Draft, Objective

_EPSILON = 1e-6


class SetSearch:
    def __init__(
        self, goal: Objective, most_rules: int, most_conditions: int, rng: np.random.Generator
    ) -> None:
        self.goal, self.most_rules, self.most_conditions, self.rng = goal, most_rules, most_conditions, rng

    def run(self, rounds: int) -> list[Draft]:
        """Fill the set; then in each round take a few rules out, fill it anew, and keep the better."""
        best = self._polished(self._filled([]))
        value = self.goal.value(best)
        for _ in range(rounds):
            other = self._filled(self._nudged(self._thinned(best), best), self.rng.choice([0.3, 1.5]))
            fresh = [draft for draft in other if draft not in best]
            if fresh or len(other) < len(best):
                other = self._polished(other, fresh)
            if (found := self.goal.value(other)) > value + _EPSILON:
                best, value = other, found
            advance(1)
        while (other := self._polished(best)) != best:
            best = other
        return best

    def _thinned(self, drafts: list[Draft]) -> list[Draft]:
        """Without one rule and a few that are like it."""
        if not drafts:
            return drafts
        column, chosen = self.goal.literals.column, drafts[self.rng.integers(len(drafts))][1]
        columns = {column[one] for one in chosen}
        likeness = [len(columns & {column[one] for one in rule}) / len(columns) for _, rule in drafts]
        order = np.argsort(likeness + self.rng.random(len(drafts)))
        return [drafts[i] for i in np.sort(order[: -self.rng.integers(1, 5)])]

    def _nudged(self, drafts: list[Draft], best: list[Draft]) -> list[Draft]:
        """At times with a rule that begins as chance has it, which no greedy step would have chosen."""
        familiar = sorted({one ^ side for _, rule in best for one in rule for side in (0, 1)})
        if not familiar or self.rng.random() < 0.5:
            return drafts
        start = frozenset([int(self.rng.choice(familiar))])
        stakes = self.goal.stakes(drafts)
        label = int(self.rng.choice(np.append(self.goal.said[self.goal.matched(start)], self.goal.default)))
        more = [*drafts, (label, self._improved(self._sketched(start, stakes[label]), stakes[label], start))]
        return more if self.goal.value(more) > self.goal.value(drafts) else drafts

    def _filled(self, drafts: list[Draft], whim: float = 0.0) -> list[Draft]:
        """With ``whim``, the gains are blurred: the largest rule often belongs to no good set."""
        value, failures = self.goal.value(drafts), 0
        while len(drafts) < self.most_rules and failures < 2:
            options = {draft: self.goal.value([*drafts, draft]) for draft in self._candidates(drafts)}
            # A rule for the default class comes last, since it gains only cover and would block others.
            better = [draft for draft, found in options.items() if found > value + _EPSILON]
            if not better:
                failures += 1
                continue
            gains = {draft: (options[draft] - value) * self.rng.lognormal(0, whim) for draft in better}
            best = max(better, key=lambda draft: (draft[0] != self.goal.default, gains[draft]))
            drafts, value = [*drafts, best], options[best]
        return drafts

    def _candidates(self, drafts: list[Draft]) -> Iterator[Draft]:
        goal, stakes = self.goal, self.goal.stakes(drafts)
        known = sorted(set(goal.subspaces(drafts) or []), key=sorted)
        starts = [known[k] for k in self.rng.permutation(len(known))[:2]]
        if len(known) < goal.most_subspaces or goal.outer is None:
            starts.append(frozenset())
        promise = {label: own.clip(0).sum() * self.rng.uniform(0.5, 1) for label, own in stakes.items()}
        for label in sorted(promise, key=lambda label: -promise[label])[:3]:
            if promise[label] <= goal.price / 2:
                continue
            for start in starts:
                if rule := self._improved(self._sketched(start, stakes[label]), stakes[label], start):
                    yield label, rule

    def _sketched(self, rule: frozenset[int], stakes: Floats) -> frozenset[int]:
        """The first literals are chosen as if bad rows cost less: later ones will shed many of them."""
        fixed, rows = rule, np.flatnonzero(self.goal.matched(rule))
        gains, losses = stakes[rows].clip(0).sum(), -stakes[rows].clip(max=0).sum()
        lenience = min(1.0, gains / (losses + _EPSILON) * self.rng.uniform(0.5, 2))
        while len(rule) < self.most_conditions and (lenience < 0.7 or not rule):
            lenient = np.where(stakes < 0, lenience * stakes, stakes)
            literal, gain = self._next(rule, lenient, fixed)
            if gain > self.goal.price or (not rule and gain > -np.inf):
                rule |= {literal}
            lenience = max(2.5 * lenience, 0.01)
            if not rule:
                break
        return rule

    def _next(self, rule: frozenset[int], stakes: Floats, fixed: frozenset[int]) -> tuple[int, float]:
        """The best literal to add, and its gain. Named features describe subspaces, and nothing else does."""
        goal, rows = self.goal, np.flatnonzero(self.goal.matched(rule))
        own = stakes[rows]
        worths = goal.literals.weigh(goal.codes.take(rows, axis=0), own).round(6)
        if goal.outer is not None and (fixed or not goal.outer[list(rule)].any()):
            worths[goal.outer == bool(fixed)] = -np.inf
        return int(worths.argmax()), float(worths.max() - own.sum())

    def _improved(self, rule: frozenset[int], stakes: Floats, fixed: frozenset[int]) -> frozenset[int]:
        """Literals are added while that pays, and then each is dropped or replaced if that pays."""
        price = self.goal.price
        while len(rule) < self.most_conditions and (step := self._next(rule, stakes, fixed))[1] > price:
            rule |= {step[0]}
        for literal in sorted(rule - fixed):
            rest = rule - {literal}
            other, gain = self._next(rest, stakes, fixed)
            needed = not rest or (self.goal.outer is not None and not self.goal.outer[list(rest)].any())
            rule = rest | {other} if gain > price or needed else rest
        return rule

    def _polished(self, drafts: list[Draft], some: list[Draft] | None = None) -> list[Draft]:
        """Each rule in turn goes, or is improved beside the others; or only those that touch ``some``."""
        goal, value = self.goal, self.goal.value(drafts)
        if some is not None:
            touched = np.bitwise_or.reduce([goal.bits(rule) for _, rule in some] or [0 * goal.bits(())])
            some = [draft for draft in drafts if (goal.bits(draft[1]) & touched).any()]
        for draft in list(drafts) if some is None else some:
            rest, (label, rule) = [other for other in drafts if other != draft], draft
            stakes, subspace = goal.stakes(rest)[label], (goal.subspaces(drafts) or [])[drafts.index(draft)]
            options = [rest, [*rest, (label, self._improved(rule, stakes, frozenset()))]]
            if goal.subspaces(options[-1]) is None:
                options[-1] = [*rest, (label, self._improved(rule, stakes, subspace))]
            for option in options:
                if (found := goal.value(option)) > value + _EPSILON:
                    drafts, value = option, found
        return drafts
