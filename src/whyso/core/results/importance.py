"""How much the model's score depends on each feature."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from whyso.core.arrays import Floats
from whyso.core.results.base import Explanation


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Importance(Explanation):
    features: list[Any]
    values: Floats
    """(features,): the mean drop in score."""
    stderr: Floats
    lower: Floats
    """(features,): the 95% interval, over what ``interval`` names."""
    upper: Floats
    interval: str
    """``"rows and shuffles"`` for a score that is a mean over rows, else ``"shuffles"``."""
    repeats: Floats
    """(features, repeats): the drop in each shuffle."""
    score: float
    """The score with nothing shuffled."""
    classes: list[Any] | None = None
    by_class: Floats | None = None
    """(features, classes): the drop in each class's recall; NaN for a class without rows."""

    def to_frame(self) -> pd.DataFrame:
        columns = {"importance": self.values, "lower": self.lower, "upper": self.upper}
        if self.classes is not None and self.by_class is not None:
            columns |= {f"recall of {c}": drop for c, drop in zip(self.classes, self.by_class.T, strict=True)}
        return pd.DataFrame(columns, index=pd.Index(self.features, name="feature", tupleize_cols=False))
