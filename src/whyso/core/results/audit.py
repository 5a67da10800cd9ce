"""Everything that an audit found."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from whyso.core.results.attribution import Attribution
from whyso.core.results.base import Result
from whyso.core.results.diversity import Alternatives
from whyso.core.results.effects import Curve, Effects
from whyso.core.results.importance import Importance
from whyso.core.results.subsets import Subsets
from whyso.core.results.surrogates import DecisionSets


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Result):
    ALARMS: ClassVar = ("inconsistent", "confounded", "model-only")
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
    evidence: pd.DataFrame | None = None
    """By feature: what the data and the model say, before any expectation is applied."""
    profiles: list[Curve] = field(default_factory=list)
    """For each feature the mean outcome along its values, in the data alone."""
    confusion: pd.DataFrame | None = None
    """The scored rows by true class (down) and predicted class (across)."""
    exploratory: bool = False
    """Whether the scores are cross-validated on rows that also steer a study's decisions."""
    subsets: Subsets | None = None
    """Sufficient subsets of the rows with the highest answers."""
    rules: DecisionSets | None = None
    """The model in a few rules."""
    alternatives: Alternatives | None = None
    """Other rules that fit the data, if they were asked for."""
    model: Any = field(default=None, metadata={"stored": False})
    """The audited model. `whyso.save` leaves it out: store it with skops."""

    @property
    def output(self) -> Any:
        """The label of the output that directions refer to."""
        return self.classes[-1] if self.classes else 0

    @property
    def unexpected(self) -> pd.Series:
        """By feature: whether it has an expectation that it does not follow."""
        verdict = self.findings["verdict"]
        return verdict.isin([*self.ALARMS, "non-monotone"]) & (self.findings["expected"] != 0)

    @property
    def anomalous(self) -> pd.Series:
        """By feature: whether it is `unexpected`, or gives the target away."""
        return self.unexpected | self.findings.index.isin(list(self.leaks))

    @property
    def by_urgency(self) -> pd.DataFrame:
        """The findings: leaks, then the inconsistent, then other unexpected ones; each by influence."""
        found = self.findings
        rank = (
            4 * found.index.isin(list(self.leaks))
            + 2 * self.unexpected
            + (found["verdict"] == "inconsistent")
        )
        return found.iloc[(-rank).to_numpy().argsort(kind="stable")]

    @property
    def by_class(self) -> pd.DataFrame | None:
        """Precision, recall, F1 and the number of scored rows; NaN where there is nothing to divide by."""
        if self.confusion is None:
            return None
        counts = self.confusion.to_numpy()
        hits = pd.Series(counts.diagonal(), self.confusion.index.rename("class"))
        rows, called = counts.sum(axis=1), counts.sum(axis=0)
        return pd.DataFrame(
            {
                "precision": hits / called,
                "recall": hits / rows,
                "F1": 2 * hits / (rows + called),
                "rows": rows,
            }
        )

    def to_frame(self) -> pd.DataFrame:
        return self.findings.copy()

    def summary(self) -> str:
        return " ".join([f"Audit of {self.model_name} for {self.target}.", *self.advice])
