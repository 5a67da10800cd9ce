"""Everything that an audit found."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from whyso.core.results.attribution import Attribution
from whyso.core.results.base import Result
from whyso.core.results.effects import Effects
from whyso.core.results.importance import Importance


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Result):
    ALARMS: ClassVar = ("inconsistent", "model-only")
    """The verdicts that go against an expectation."""
    QUIET: ClassVar = ("irrelevant", "undecided")

    target: Any
    classes: list[Any] | None
    """In order, the last being the one that directions refer to; None for a numeric target."""
    outcome: str
    """What directions refer to, in words."""
    model_name: str
    rows: dict[str, int]
    """How many were read, had no target, were duplicates, trained the model and scored it."""
    held_out: bool
    """Whether the scores come from rows that the model was not trained on."""
    advice: list[str]
    """What the reader should do, most urgent first."""
    findings: pd.DataFrame
    """By feature, with a ``verdict`` and its evidence."""
    scores: pd.DataFrame
    """By measure: the model, the trivial baseline and the gain over it, with 95% intervals."""
    columns: pd.DataFrame
    """By column: how it was read, or why it was set aside."""
    leaks: dict[Any, float]
    """The columns that give the target away, with the share of it that each explains alone."""
    shap: Attribution
    lime: Attribution
    ale: Effects
    importance: Importance
    model: Any = field(default=None, metadata={"stored": False})
    """The audited model. `whyso.save` leaves it out: store it with skops."""

    @property
    def unexpected(self) -> pd.Series:
        """By feature: whether it has an expectation that it does not follow."""
        verdict = self.findings["verdict"]
        return verdict.isin([*self.ALARMS, "non-monotone"]) & (self.findings["expected"] != 0)

    def to_frame(self) -> pd.DataFrame:
        return self.findings.copy()

    def summary(self) -> str:
        return " ".join([f"Audit of {self.model_name} for {self.target}.", *self.advice])
