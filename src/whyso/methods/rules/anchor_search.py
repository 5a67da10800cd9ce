"""The search for one input's anchor: grow a rule, loosen it, and test it on fresh draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints
from whyso.methods.rules.certificate import draws_needed, passes
from whyso.methods.rules.neighbours import Neighbours
from whyso.methods.rules.trials import AIM, Asking, Spent, Trial, Trials, worse

_SHORTLIST = 3
_WORDINESS = 0.3  # a condition weighs as much as losing this share of the coverage
_WORTHWHILE = 1.1  # the gain in coverage for which a condition is replaced
_TELLING = 32  # misses, and hits, that a choice should rest on


@dataclass(frozen=True, eq=False)
class Found:
    rule: tuple[int, ...]
    certified: bool
    missed: Bools
    """On fresh draws."""
    evaluations: int


def sample_size(limit: float, budget: int) -> int:
    """The most draws that a rule is tried on."""
    return min(max(budget // 30, round(4 / limit)), max(budget // 4, 1))


class Search:
    """For a rule of up to ``most`` literals whose error is below ``limit``, at the given ``risk``."""

    def __init__(self, near: Neighbours, limit: float, risk: float, budget: int, most: float) -> None:
        self.near, self.literals, self.most = near, near.literals, most
        self.limit, self.aim, self.risk, self.size = limit, AIM * limit, risk, sample_size(limit, budget)
        self.trials = Trials(near, budget - self.size // 2 - 1)
        self.true = self.literals.weigh(self.literals.codes[[near.own]], np.ones(1)) > 0

    def run(self) -> Asking[Found]:
        trials, attempt, best = self.trials, 0, (np.inf, tuple[int, ...]())
        try:
            trial = yield from self._sharpened(trials.first(()))
            while True:
                best = min(best, (trial.error, trial.rule))
                if trial.error <= self.aim:
                    trial, attempt = (yield from self._loosened(trial)), attempt + 1
                    trials.draws = self.near.draws(attempt)
                    # The attempts' risks add up to less than the one that was asked for.
                    passed, trial = yield from self._tested(trial.rule, self.risk / (attempt * (attempt + 1)))
                    if passed:
                        return Found(trial.rule, True, trial.missed, trials.used)
                    best = trial.error, trial.rule
                trial = yield from self._sharpened((yield from self._grown(trial)))
        except Spent:
            missed = yield self.near.under(best[1], self.near.draws(attempt + 1), slice(self.size // 2 + 1))
            return Found(best[1], False, missed, trials.used + len(missed))

    def _sharpened(self, trial: Trial) -> Asking[Trial]:
        """With as many draws as its error calls for: a large one shows on few."""
        trial = yield from self.trials.extended(trial, min(self.size, 4 * _TELLING))
        while len(trial.missed) < self.size and trial.missed.sum() < _TELLING:
            trial = yield from self.trials.extended(trial, min(self.size, len(trial.missed) * 3 // 2))
        return trial

    def _guesses(self, donors: Ints, missed: Bools) -> tuple[Floats, Bools]:
        """For each literal: the error among the draws that meet it anyway, and whether it is of any use."""
        hits, misses = self.literals.count(self.literals.cells(donors), missed, 2)
        return (misses + 3 * missed.mean()) / (hits + misses + 3), self.true & (hits + misses < len(missed))

    def _merit(self, before: float, after: Any, narrowing: Any) -> Any:
        """The gain in the log-odds of being right, for the coverage that it costs."""
        gain = np.log((1.05 - after) / (after + self.aim) * (before + self.aim) / (1.05 - before))
        return gain / (_WORDINESS + np.log(np.maximum(narrowing, 1)))

    def _with(self, rule: tuple[int, ...], literal: int) -> tuple[int, ...]:
        """Without the literals that the new one makes idle."""
        column, new = self.literals.column, self.literals.bins_of(literal)
        idle = {
            one for one in rule if column[one] == column[literal] and self.literals.bins_of(one)[new].all()
        }
        return (*(one for one in rule if one not in idle), literal)

    def _grown(self, trial: Trial) -> Asking[Trial]:
        census = self.near.censuses(trial.rule)
        narrowing = trial.census.coverage / census.coverage
        errors, useful = self._guesses(trial.donors, trial.missed)
        useful |= self.true & (census.rows < trial.census.rows)
        if len(trial.rule) >= self.most or not useful.any():
            raise Spent
        merits, tried = self._merit(trial.error, worse(errors, census), narrowing), []
        if (~trial.missed).sum() >= min(10, len(trial.missed) / 8):
            tried = yield from self._shortlisted(trial, np.where(useful, merits, -np.inf))
        if not any(one.error < 0.95 * trial.error for one in tried):
            # Draws that share much with the input show what matters where plain ones hardly ever agree.
            donors = self.near.leaning(trial.rule, self.trials.draws, min(self.size, 12 * _TELLING))
            missed = yield from self.trials.ask(donors)
            merits = self._merit(missed.mean(), self._guesses(donors, missed)[0], narrowing)
            tried += yield from self._shortlisted(trial, np.where(useful, merits, -np.inf))
        coverage = trial.census.coverage
        best = max(tried, key=lambda one: self._merit(trial.error, one.error, coverage / one.census.coverage))
        return (yield from self.trials.tried([best.rule], best))[0]

    def _shortlisted(self, trial: Trial, merits: Floats) -> Asking[list[Trial]]:
        """The best literals of different columns, tried on the misses: a guess may be owed to a correlate."""
        rules: list[tuple[int, ...]] = []
        while len(rules) < _SHORTLIST and merits.max() > -np.inf:
            literal = int(merits.argmax())
            rules.append(self._with(trial.rule, literal))
            merits[self.literals.column == self.literals.column[literal]] = -np.inf
        return (yield from self.trials.tried(rules, trial, trial.missed))

    def _loosened(self, trial: Trial) -> Asking[Trial]:
        """Each literal in turn goes, or gives way to one that covers more, if the aim is still met."""
        trials = self.trials
        for literal in trial.rule[:-1]:
            if trials.budget - trials.used < 4 * len(trial.missed) or literal not in trial.rule:
                continue
            (without,) = yield from trials.tried([tuple(one for one in trial.rule if one != literal)], trial)
            if without.error <= self.aim:
                trial = without
                continue
            census = self.near.censuses(without.rule)
            errors, useful = self._guesses(without.donors, without.missed)
            useful &= worse(errors, census) <= self.aim
            useful &= census.coverage > _WORTHWHILE * trial.census.coverage
            if useful.any():
                wider = self._with(without.rule, int(np.argmax(census.coverage * useful)))
                (other,) = yield from trials.tried([wider], without)
                trial = other if other.error <= self.aim else trial
        return trial

    def _tested(self, rule: tuple[int, ...], risk: float) -> Asking[tuple[bool, Trial]]:
        """Whether draws that no choice rests on certify the rule. If not, the search goes on with them."""
        trials, trial = self.trials, self.trials.first(rule)
        step = max(int(draws_needed(0, self.limit, risk)) + 1, self.size // 2)
        room = min(trials.budget - trials.used, 8 * step)
        while True:
            trial = yield from trials.extended(trial, len(trial.missed) + step)
            draws, misses = len(trial.missed), int(trial.missed.sum())
            if passes(misses, draws, self.limit, risk):
                return True, trial
            if draws + step > room or draws_needed((misses - misses**0.5) / draws, self.limit, risk) > room:
                kept = slice(2 * self.size)
                return False, Trial(rule, trial.donors[kept], trial.missed[kept], trial.census)
