"""How the members of a diverse ensemble differ, and the other rules that fit an audit's data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats
from whyso.core.results.base import Appendix, Result
from whyso.core.results.surrogates import RuleTree
from whyso.core.words import series

_LEADING = 0.8


def leading(shares: pd.Series) -> list[Any]:
    """The fewest features that hold four fifths of a member's reliance, the largest first."""
    ranked = shares[shares > 0].sort_values(ascending=False, kind="stable")
    return ranked.index[ranked.cumsum() - ranked < _LEADING].tolist()


@dataclass(frozen=True, eq=False, kw_only=True)
class Plane:
    """A member's mean answer over a grid of two features."""

    features: tuple[Any, Any]
    grids: tuple[Floats, Floats]
    values: Floats
    """(first grid, second grid, outputs)"""
    points: Floats
    """(rows, 2): where some of the real rows lie."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diversity(Result):
    """Matrices are (members, members), in the order of ``members_``."""

    method: str = "Diverse ensemble"
    classes: list[Any] | None
    reliance: pd.DataFrame
    """Features by members: each feature's share of how far the answers move when it is shuffled."""
    overlap: Floats
    """The mean squared cosine of the input gradients: 0 is independent, 1 is parallel."""
    information: Floats
    """The mean mutual information, in bits, of two members' scores under a tiny Gaussian perturbation."""
    agreement: Floats
    """On the given rows: the share with the same class or, for numbers, the correlation."""
    agreement_elsewhere: Floats
    """The same on the rows that ``elsewhere`` names."""
    elsewhere: str
    gradients: Floats
    """(members, some rows, features), of length 1. A category has a size and no sign."""
    planes: list[Plane]
    """One for each member; none unless two features are numbers."""
    disputed: pd.DataFrame | None = None
    """The unlabelled rows that best tell the members apart, with each one's answer."""
    scores: Floats | None = None
    """(members,): accuracy, or R²."""

    def to_frame(self) -> pd.DataFrame:
        """A row for each member. Its overlap and agreement are the highest with any other."""
        frame = pd.DataFrame({"relies on": [series(leading(its)) for _, its in self.reliance.items()]})
        if self.scores is not None:
            frame["accuracy" if self.classes else "R²"] = self.scores
        for name in ("overlap", "agreement", "agreement_elsewhere"):
            frame[name.replace("_", " ")] = (
                pd.DataFrame(getattr(self, name)).mask(np.eye(len(frame)) > 0).max()
            )
        return frame.rename_axis("member")

    def appendices(self) -> list[Appendix]:
        if self.disputed is None:
            return []
        caption = (
            "The members disagree most on these unlabelled rows, so their labels best show which member is "
            "right."
        )
        rows = self.disputed.index.to_flat_index().rename("row")
        return [Appendix("Rows to label", caption, self.disputed.set_axis(rows))]

    def summary(self) -> str:
        if len(self.overlap) == 1:
            return "An ensemble of one member."
        pairs = np.triu_indices(len(self.overlap), 1)
        return (
            f"{len(self.overlap)} members, with a mean gradient overlap of {self.overlap[pairs].mean():.3f}. "
            f"Their mean {'agreement' if self.classes else 'correlation'} is "
            f"{self.agreement[pairs].mean():z.2f} on these rows, and "
            f"{self.agreement_elsewhere[pairs].mean():z.2f} on {self.elsewhere}."
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Alternatives(Result):
    """Rules are numbered from 1, the best fitting first. No two share a feature."""

    method: str = "Other rules"
    measure: str
    scores: pd.DataFrame
    """By rule, on held-out rows: its ``score`` from ``lower`` to ``upper``; the share that it has ``kept`` of
    an ordinary network's fit; and whether it ``fits`` about as well."""
    ordinary: float
    """The score of a network that may use every feature."""
    baseline: float
    """The score of a trivial guess."""
    rows: int
    """How many were held out."""
    reliance: pd.DataFrame
    """Features by rules: each feature's share of the rule's permutation importance."""
    surrogates: list[RuleTree]

    def features(self, rule: int) -> list[Any]:
        """Those that the rule mainly relies on."""
        return leading(self.reliance[rule])

    def to_frame(self) -> pd.DataFrame:
        return self.scores.assign(features=[series(self.features(rule)) for rule in self.scores.index])

    def summary(self) -> str:
        if not len(self.scores):
            return "An ordinary network hardly beats a trivial guess here, so there are no rules to compare."
        if (count := self.scores["fits"].sum()) < 2:
            return (
                "The search found no two rules that rely on different features and both fit these data well."
            )
        return (
            f"At least {count} rules fit these data about as well, each relying on features of its own. "
            "The data alone cannot tell which will hold for new cases."
        )
