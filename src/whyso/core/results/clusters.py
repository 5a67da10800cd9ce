"""The patterns among many inputs' subsets, for one model or several."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from whyso.core.results.base import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clusters(Result):
    method: str
    distance: str
    unit: str
    """The scale of ``scores``, in words."""
    table: pd.DataFrame
    """A row for each cluster, the largest first. Cluster 0 holds the subsets that fit nowhere."""
    members: pd.DataFrame
    """A row for each subset, with its cluster."""
    radius: dict[Any, float]
    """By output."""
    models: list[Any]
    """The names of the contrasted models. ``table`` has each one's share."""
    pictures: Any = None
    """(clusters, height, width): for images, the share of a cluster's subsets that hold each pixel."""
    scores: pd.DataFrame | None = None
    """In a contrast: each model's answer on each subset, with its own mask."""

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()

    def transfer(self) -> pd.DataFrame:
        """The share of one model's subsets (down) that suffice for another (across)."""
        scores = (
            self.scores
            if self.scores is not None
            else pd.DataFrame(columns=["found by", "scored by", "suffices"])
        )
        return scores.pivot_table("suffices", "found by", "scored by", "mean", sort=False)

    def summary(self) -> str:
        count = int((self.table["cluster"] > 0).sum())
        return f"{count:,} clusters among {len(self.members):,} subsets, by {self.distance.title()} distance."


def typical_members(typical: str) -> list[tuple[str, str]]:
    """The words and the count of each member in a cell of ``table["typical"]``.

    >>> typical_members("job = Other (say); none (12); age high (3)")
    [('job = Other (say); none', '12'), ('age high', '3')]
    """
    return re.findall(r"(.*?) \((\d+)\)(?:; |$)", typical, re.DOTALL)
