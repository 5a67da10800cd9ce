"""How much each feature adds to each prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats
from whyso.core.errors import InputError, locate
from whyso.core.results.base import Explanation

_BY_ROW = ("values", "stderr", "base", "prediction", "fidelity")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Attribution(Explanation):
    """``result[i]`` is row i's attribution, whose arrays have no row axis."""

    values: Floats
    """(rows, features, outputs)"""
    stderr: Floats
    """Like ``values``; zero where they are exact."""
    base: Floats
    """(rows, outputs): the background's mean output for SHAP, the surrogate's intercept for LIME."""
    prediction: Floats
    """(rows, outputs): the model's output for the row."""
    features: list[Any]
    outputs: list[Any]
    data: pd.DataFrame
    """The explained rows."""
    fidelity: Floats | None = None
    """(rows, outputs): the R² of LIME's surrogate on samples that it was not fitted to."""

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator["Attribution"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, rows: Any) -> "Attribution":
        batch = self.batched()
        if isinstance(rows, str):
            raise InputError(f"A result is indexed by row. For a feature, use result.to_frame()[{rows!r}].")
        chosen = np.arange(len(self))[rows]
        return batch._indexed(chosen, self.data.iloc[np.atleast_1d(chosen)])

    def batched(self) -> "Attribution":
        """This result with its row axis, also if it is one row's."""
        return self if self.base.ndim == 2 else self._indexed(np.newaxis, self.data)

    def _indexed(self, index: Any, data: pd.DataFrame) -> "Attribution":
        arrays: dict[str, Any] = {
            name: v[index] for name in _BY_ROW if (v := getattr(self, name)) is not None
        }
        return replace(self, data=data, **arrays)

    def to_frame(self, output: Any = None) -> pd.DataFrame:
        """A column per feature, and a row per explained row; with several outputs, per row and output."""
        values = self.batched().values
        columns = pd.Index(self.features, tupleize_cols=False)
        if output is not None or len(self.outputs) == 1:
            chosen = 0 if output is None else locate("output", output, self.outputs)
            return pd.DataFrame(values[:, :, chosen], index=self.data.index, columns=columns)
        index = pd.MultiIndex.from_product(
            [self.data.index.to_flat_index(), self.outputs], names=["row", "output"]
        )
        return pd.DataFrame(values.swapaxes(1, 2).reshape(len(index), -1), index=index, columns=columns)

    def to_shap(self) -> Any:
        """A ``shap.Explanation`` for shap's own plots. It has no output axis if there is one output."""
        try:
            import shap
        except ImportError:
            raise InputError("to_shap needs the shap package: pip install shap") from None
        single = len(self.outputs) == 1
        last: Any = 0 if single else slice(None)
        data = self.data.reindex(columns=self.features).to_numpy()
        return shap.Explanation(
            self.values[..., last],
            base_values=self.base[..., last][()],
            data=data if self.base.ndim == 2 else data[0],
            feature_names=[str(name) for name in self.features],
            output_names=None if single else [str(name) for name in self.outputs],
        )
