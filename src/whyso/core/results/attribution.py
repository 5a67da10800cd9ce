"""How much each feature adds to each prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from whyso.core.arrays import Floats
from whyso.core.errors import InputError, locate
from whyso.core.results.base import Explanation, positions
from whyso.core.results.view import View

_ARRAYS_BY_ROW = ("values", "stderr", "base", "prediction", "fidelity", "biases", "special")
_LISTS_BY_ROW = ("views", "predicted", "heads")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Attribution(Explanation):
    """``result[i]`` is row i's attribution, whose arrays have no row axis."""

    values: Floats
    """(rows, features, outputs). Shorter texts are padded with NaN; images have their shape for features."""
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
    views: list[View] | None = None
    """The texts, sequences or images. ``data`` then has only an index."""
    predicted: list[Any] | None = None
    """Each row's class, where the predicted one is explained."""
    biases: Floats | None = None
    """(rows, outputs): what a network's biases took of the prediction."""
    special: Floats | None = None
    """(rows, outputs): what special tokens got, or anything else that is no feature."""
    heads: list[Floats] | None = None
    """Each row's attention as (layers, heads, tokens); for text, words and then special tokens."""
    shapes: dict[Any, tuple[int, ...]] | None = None
    """Where a network takes several inputs: the shape of each, in the order of their cells in ``values``."""

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator["Attribution"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, rows: Any) -> "Attribution":
        chosen = positions(rows, len(self))
        at = np.atleast_1d(chosen)
        part = self._with_rows()._indexed(chosen, self.data.iloc[at])
        lists: dict[str, Any] = {
            name: [items[i] for i in at] for name in _LISTS_BY_ROW if (items := getattr(self, name))
        }
        part = replace(part, **lists)
        if part.predicted and len(set(part.predicted)) == 1:
            part = replace(part, outputs=part.predicted[:1])
        if not part.views or len(part.views) > 1:
            return part
        [view] = part.views
        unpadded: Any = ... if view.kind == "image" else np.s_[..., : len(view.names), :]
        return replace(part, features=view.names, values=part.values[unpadded], stderr=part.stderr[unpadded])

    def batched(self) -> "Attribution":
        """With its row axis, also if it is one row's. Any features but an image's lie along one axis."""
        return self._with_rows() if self.views or self.values.ndim == self.base.ndim + 1 else self.flat()

    def _with_rows(self) -> "Attribution":
        return self if self.base.ndim == 2 else self._indexed(np.newaxis, self.data)

    def _indexed(self, index: Any, data: pd.DataFrame) -> "Attribution":
        arrays: dict[str, Any] = {
            name: v[index] for name in _ARRAYS_BY_ROW if (v := getattr(self, name)) is not None
        }
        return replace(self, data=data, **arrays)

    def flat(self) -> "Attribution":
        """With its row axis, and one axis for all features."""
        batch = self._with_rows()
        shape = len(batch), prod(batch.values.shape[1:-1]), batch.base.shape[1]
        return replace(batch, values=batch.values.reshape(shape), stderr=batch.stderr.reshape(shape))

    @property
    def by_input(self) -> dict[Any, Floats]:
        """``values`` for each of a network's several inputs, in that input's shape."""
        shapes, lead = self.shapes or {}, self.values.shape[:-2]
        parts = np.split(self.values, np.cumsum([prod(shape) for shape in shapes.values()])[:-1], axis=-2)
        return {
            name: part.reshape(*lead, *shape, -1)
            for (name, shape), part in zip(shapes.items(), parts, strict=False)
        }

    @property
    def conservation(self) -> pd.DataFrame:
        """By row and output: how the prediction less the base splits into input, biases and a remainder."""
        flat = self.flat()
        reached = np.nansum(flat.values, axis=1) + (0 if flat.special is None else flat.special)
        total = flat.prediction - flat.base
        biases = 0 * reached if flat.biases is None else flat.biases
        parts = {"total": total, "input": reached, "biases": biases, "remainder": total - reached - biases}
        return pd.DataFrame({name: part.ravel() for name, part in parts.items()}, self._by_output())

    def _by_output(self) -> pd.Index:
        return pd.MultiIndex.from_product(
            [self.data.index.to_flat_index(), self.outputs], names=["row", "output"]
        )

    def to_frame(self, output: Any = None) -> pd.DataFrame:
        """A column per feature, and a row per explained row; with several outputs, per row and output.

        Texts, sequences and images have a row for each of their features instead.
        """
        if self.views is not None:
            return self._by_feature(output)
        values = self.batched().values
        columns = pd.Index(self.features, tupleize_cols=False)
        if output is not None or len(self.outputs) == 1:
            chosen = 0 if output is None else locate("output", output, self.outputs)
            return pd.DataFrame(values[:, :, chosen], index=self.data.index, columns=columns)
        index = self._by_output()
        return pd.DataFrame(values.swapaxes(1, 2).reshape(-1, len(columns)), index, columns)

    def by_pixel(self, row: int, values: Floats) -> Floats:
        """(height, width, outputs): the sum over the channels of an image's ``values``."""
        shape = (self.views or [])[row].segments.shape
        return values if values.ndim == 3 else values.sum(axis=2 if values.shape[:2] == shape else 0)

    def _by_feature(self, output: Any) -> pd.DataFrame:
        frames, batch = [], self.batched()
        chosen = range(len(self.outputs)) if output is None else [locate("output", output, self.outputs)]
        for (i, view), k in product(enumerate(self.views or []), chosen):
            names, columns = view.names, {"value": batch.values[i], "stderr": batch.stderr[i]}
            if view.kind == "image":
                parts = view.segments.ravel()
                own = {n: np.bincount(parts, self.by_pixel(i, v)[..., k].ravel()) for n, v in columns.items()}
            else:
                own = {name: values[: len(names), k] for name, values in columns.items()}
            label = self.predicted[i] if self.predicted else self.outputs[k]
            where = {"row": [self.data.index[i]] * len(names), "output": label, "position": range(len(names))}
            frames.append(pd.DataFrame(where | {"feature": names} | own))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def to_shap(self) -> Any:
        """A ``shap.Explanation`` for shap's own plots. It has no output axis if there is one output."""
        try:
            import shap
        except ImportError:
            raise InputError("to_shap needs the shap package: pip install shap") from None
        if self.views is not None and (self.base.ndim == 2 or self.views[0].kind == "image"):
            raise InputError("to_shap takes a table's attributions, or one text's or sequence's: result[0].")
        single = len(self.outputs) == 1
        last: Any = 0 if single else slice(None)
        data = (
            self.data.reindex(columns=self.features).to_numpy()
            if self.views is None
            else np.array([self.features])
        )
        return shap.Explanation(
            self.values[..., last],
            base_values=self.base[..., last][()],
            data=data if self.base.ndim == 2 else data[0],
            feature_names=[str(name) for name in self.features],
            output_names=None if single else [str(name) for name in self.outputs],
        )
