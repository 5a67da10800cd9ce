"""What makes two-level decision sets good: fidelity, unambiguity and interpretability in one number.

A draft rule is a class and a set of literals. Its subspace follows from the rules beside it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from whyso.core.arrays import Bools, Floats, Ints
from whyso.core.errors import InputError, unknown
from whyso.methods.rules.literals import Literals

Draft: TypeAlias = tuple[int, frozenset[int]]
_DEFAULTED = 0.8  # a wrong default counts less than a wrong rule, or rules for its class would spread freely


@dataclass(frozen=True)
class Weights:
    """In rows on which a rule disagrees with the model."""

    cover: float = 0.05
    """For a row that some rule matches."""
    overlap: float = 0.03
    """For a row and a pair of rules that both match it."""
    conditions: float = 0.00015
    """For a condition, or a feature on both levels of a rule; as a share of the rows."""

    @classmethod
    def of(cls, given: Any) -> "Weights":
        names = [field.name for field in fields(cls)]
        if not isinstance(given, Mapping | None):
            raise InputError(f"weights must be a mapping such as {{'overlap': 1}}, got {given!r}.")
        for name, value in (given or {}).items():
            if name not in names:
                raise unknown("weight", name, names)
            if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
                raise InputError(f"The weight of {name} must be a number of at least 0, got {value!r}.")
        return replace(cls(), **(given or {}))


class Objective:
    """``outer`` marks the literals on the features that the user named for subspaces, if any."""

    def __init__(
        self,
        literals: Literals,
        codes: Any,
        said: Ints,
        weights: Weights,
        subspaces: int,
        outer: Bools | None,
    ) -> None:
        self.literals, self.codes, self.said = literals, codes, said
        self.weights, self.most_subspaces, self.outer = weights, subspaces, outer
        self.default = int(np.bincount(said).argmax())
        self.price = weights.conditions * len(said)
        self._by_column, self._bits = np.asfortranarray(self.codes), dict[int, Any]()
        self._wrong = {int(label): self._packed(said != label) for label in np.unique(said)}
        self._all = self._packed(np.ones(len(said), bool))

    def bits(self, literals: Iterable[int]) -> Any:
        """The rows that meet them all, as a bit set."""
        bits = self._all
        for one in literals:
            if one not in self._bits:
                self._bits[one] = self._packed(self.literals.holds(one, self._by_column))
            bits = bits & self._bits[one]
        return bits

    def matched(self, literals: Iterable[int]) -> Bools:
        return np.unpackbits(self.bits(literals).view(np.uint8), count=len(self.said)).view(bool)

    def value(self, drafts: list[Draft]) -> float:
        """Minus infinity if there are too many subspaces."""
        if (subspaces := self.subspaces(drafts)) is None:
            return -np.inf
        column = self.literals.column
        sets = np.array([self.bits(rule) for _, rule in drafts], np.uint64).reshape(-1, len(self._all))
        covered = np.bitwise_or.reduce(sets, axis=0)
        wrong = sum(_size(bits & self._wrong[label]) for bits, (label, _) in zip(sets, drafts, strict=True))
        unexplained = _DEFAULTED * _size(~covered & self._wrong[self.default])
        overlap = sum(_size(sets[:k] & bits) for k, bits in enumerate(sets))
        words = len(set(subspaces)) + sum(
            len(rule) + len({column[one] for one in outer} & {column[one] for one in rule - outer})
            for (_, rule), outer in zip(drafts, subspaces, strict=True)
        )
        return (
            self.weights.cover * _size(covered)
            - self.weights.overlap * overlap
            - wrong
            - unexplained
            - self.price * words
        )

    def stakes(self, drafts: list[Draft]) -> dict[int, Floats]:
        """By class: what `value` gains from each row that a further rule of that class matches."""
        times = sum((self.matched(rule) for _, rule in drafts), np.zeros(len(self.said), np.int16))
        uncovered = self.weights.cover + _DEFAULTED * (self.said != self.default)
        shared = (times == 0) * uncovered - self.weights.overlap * times
        return {label: shared - (self.said != label) for label in self._wrong}

    def subspaces(self, drafts: list[Draft]) -> list[frozenset[int]] | None:
        """Each rule's outer literals: those on the named features, or else those that its group shares."""
        rules = [rule for _, rule in drafts]
        if self.outer is not None:
            found = [frozenset(one for one in rule if self.outer[one]) for rule in rules]
            return found if all(found) and len(set(found)) <= self.most_subspaces else None
        found, left = list(rules), set(range(len(rules)))
        everywhere = {one for rule in rules for one in rule}
        for _ in range(self.most_subspaces):
            if counts := Counter(one for i in left for one in rules[i]):
                head = max(counts, key=lambda one: (counts[one], one ^ 1 in everywhere, -one))
                group = {i for i in left if head in rules[i]}
                shared = frozenset.intersection(*(rules[i] for i in group))
                for i in group:
                    found[i] = shared if len(group) > 1 else self._of_column(shared, head)
                left -= group
        return None if left else found

    def _of_column(self, literals: frozenset[int], like: int) -> frozenset[int]:
        return frozenset(one for one in literals if self.literals.column[one] == self.literals.column[like])

    @staticmethod
    def _packed(rows: Bools) -> Any:
        return np.packbits(np.pad(rows, (0, -len(rows) % 64))).view(np.uint64)


def _size(bits: Any) -> int:
    return int(np.bitwise_count(bits).sum())
