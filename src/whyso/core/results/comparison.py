"""How well each of several attribution methods holds on one model's inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from whyso.core.arrays import Floats
from whyso.core.errors import unknown
from whyso.core.results.base import Appendix, Explanation
from whyso.core.results.view import View
from whyso.core.words import number

SHARES = np.linspace(0, 1, 11)
"""Of the parts that are deleted or inserted, at the points of a curve."""
LOWER_IS_BETTER = ("infidelity", "randomisation")
"""Of these, the mean that is nearest to 0 is best."""


def averaged(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Over the last axis and without NaN: the mean, its standard error, and half its 95% interval."""
    count = (~np.isnan(values)).sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(values, axis=-1) / count
        stderr = np.sqrt(np.nansum((values - mean[..., None]) ** 2, axis=-1) / (count - 1) / count)
    return mean, stderr, stderr * stdtrit(count - 1, 0.975)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Explanation):
    """Methods are in the order of their area, the best first. NaN marks what does not apply."""

    methods: list[str]
    algorithms: list[str]
    measures: dict[str, Floats]
    """By name, (methods, inputs)."""
    seconds: Floats
    """(methods,): for one input."""
    curves: Floats
    """(methods, inputs, 2, 11): the output as tenths of the parts are deleted, and as they are inserted."""
    chance: Floats
    """(inputs, 2, 11): the same in random orders."""
    values: Floats
    """(methods, inputs, parts): what the parts were ordered by."""
    agreements: Floats
    """(methods, methods, inputs): the rank correlation of those."""
    explained: list[Any]
    """Each input's class or output."""
    features: list[Any]
    """A table's. For other inputs the parts are in ``views``."""
    data: pd.DataFrame
    views: list[View] | None = None

    def ranking(self, by: str = "area") -> pd.DataFrame:
        """One measure's mean, and how far that is behind the best, each with its standard error.

        A rank is one more than the number of methods that are better in a paired t-test at 5%, and never
        better than that of a method with a better mean.
        """
        if by not in self.measures:
            raise unknown("measure", by, self.measures)
        values = self.measures[by]
        mean, stderr, _ = averaged(values)
        merit = values * np.where(mean < 0, 1, -1)[:, None] if by in LOWER_IS_BETTER else values
        lead, error, reach = averaged(merit - merit[:, None])
        clear = lead > reach + 1e-6 * np.abs(np.nan_to_num(mean)).max()
        order = np.argsort(-averaged(merit)[0], kind="stable")
        ranks = np.maximum.accumulate(1 + clear.sum(axis=1)[order])[order.argsort()]
        columns = {
            "rank": pd.array(np.where(np.isnan(mean), np.nan, ranks), "Int64"),
            by: mean,
            "stderr": stderr,
            "behind": lead[:, order[0]],
            "behind stderr": error[:, order[0]],
        }
        return pd.DataFrame(columns, self._index).iloc[order]

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.methods, name="method")

    @property
    def agreement(self) -> pd.DataFrame:
        """Methods by methods: the mean rank correlation of their values."""
        return pd.DataFrame(averaged(self.agreements)[0], self._index, self.methods)

    @property
    def consensus(self) -> Floats:
        """(inputs,): the mean agreement of all pairs of methods."""
        return averaged(self.agreements[np.triu_indices(len(self.methods), 1)].T)[0]

    def names(self, i: int) -> list[Any]:
        """Of input i's parts."""
        return self.views[i].names if self.views else self.features

    def disagreements(self) -> pd.DataFrame:
        """A row for each input, the most disputed first, with the part that each method puts on top."""

        def top(i: int, values: Floats) -> Any:
            return None if np.isnan(values).all() else self.names(i)[np.nanargmax(values)]

        rows = [
            [agreement, *(top(i, values) for values in self.values[:, i])]
            for i, agreement in enumerate(self.consensus)
        ]
        frame = pd.DataFrame(rows, self.data.index.to_flat_index(), ["agreement", *self.methods])
        return frame.iloc[np.argsort(self.consensus, kind="stable")]

    def to_frame(self) -> pd.DataFrame:
        """A row for each method: its rank by area, each measure with its standard error, and its time."""
        columns = {"rank": self.ranking()["rank"].loc[self.methods].array}
        for name, values in self.measures.items():
            columns[name], columns[f"{name} stderr"], _ = averaged(values)
        return pd.DataFrame(columns | {"seconds": self.seconds}, self._index)

    def appendices(self) -> list[Appendix]:
        caption = "The most disputed inputs, with the part that each method puts on top."
        disputed = self.disagreements()[:20].rename_axis("input")
        return [Appendix("Where the methods disagree", caption, disputed)]

    def lines(self) -> list[str]:
        frame = self.to_frame()
        table = frame[["rank"]].rename_axis(None)
        for name in self.measures:
            if frame[name].notna().any():
                table[name] = _in_words(frame[name].to_numpy(), frame[f"{name} stderr"].to_numpy())
        table["seconds"] = ["" if np.isnan(one) else number(one, 2) for one in self.seconds]
        return table.to_string().split("\n")


def _in_words(means: Floats, errors: Floats) -> list[str]:
    """With as many decimals as give the largest three digits."""
    decimals = int(np.clip(2 - np.floor(np.log10(max(np.nanmax(np.abs(means)), 1e-3) * 0.999)), 0, 5))
    return [
        "" if np.isnan(mean) else f"{mean:z.{decimals}f}" + f" ±{error:.{decimals}f}" * (not np.isnan(error))
        for mean, error in zip(means, errors, strict=True)
    ]
