"""The back end for preprocessing that works column by column: encode once, then mix the encoded blocks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from whyso.core.arrays import Bools, Floats, Ints, Matrix
from whyso.core.settings import settings
from whyso.core.table import Table
from whyso.engine.backend import Backend, Declined, Dropper, Solver
from whyso.engine.mixing import masks_for
from whyso.engine.model import inner, stock

_CELL_BY_CELL = (None, np.asarray, np.interp)
_ONE_TO_ONE = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


class Encoded(Backend):
    """Passes queries on to a back end whose column j derives from our column ``owners[j]`` alone."""

    def __init__(
        self, name: str, last: Backend, transform: Callable[[Table], Table], owners: Ints, columns: int
    ) -> None:
        self.name = name
        self.last = last
        self.transform = transform
        self.owners = owners
        self.columns = columns
        self.concurrent, self.outputs, self.width = last.concurrent, last.outputs, last.width
        self.encoded, self.single = last.encoded, last.single

    @property
    def batch(self) -> int:
        return min(self.last.batch, 8 * settings().cells // max(1, len(self.owners)) + 1)

    def mix_batch(self, left: Ints, right: Ints, masks: Bools, which: Ints) -> Floats:
        return self.last.mix_batch(left, right, *masks_for(self.owners, masks, which))

    def gather_batch(self, donors: Ints) -> Floats:
        return self.last.gather_batch(donors.take(self.owners, 1))

    def predict(self, rows: Ints) -> Floats:
        return self.last.predict(rows)

    def swap(self, rows: Ints, columns: Ints, donors: Ints) -> Floats:
        return self.last.swap(rows, np.flatnonzero(np.isin(self.owners, columns)), donors)

    def average(self, rows: Ints, background: Ints, weights: Floats, masks: Bools) -> Floats:
        if masks.shape[0] * masks.shape[1] * len(self.owners) > 8 * settings().cells:
            return super().average(rows, background, weights, masks)  # widens the masks batch by batch
        return self.last.average(rows, background, weights, masks.take(self.owners, 2))

    def solver(
        self, background: Ints | None, players: Ints, count: int, weights: Floats | None = None
    ) -> Solver | None:
        return self.last.solver(background, players[self.owners], count, weights)

    def dropper(self, players: Ints, count: int) -> Dropper | None:
        return self.last.dropper(players[self.owners], count)

    def overhead(self) -> float:
        return self.last.overhead()

    def encode(self, table: Table) -> Matrix:
        return self.last.encode(self.transform(table))


def owners_after(step: Any, owners: Ints) -> Ints:
    """The raw column behind each column that ``step`` puts out, given those behind its inputs."""
    step = inner(step)
    if step is None or isinstance(step, str):
        return owners[:0] if step == "drop" else owners
    match step if stock(step) else None:
        case Pipeline():
            for _, part in step.steps:
                owners = owners_after(part, owners)
            return owners
        case ColumnTransformer():
            return _side_by_side(step, owners)
        case FeatureUnion():
            return np.concatenate([owners_after(part, owners) for _, part in step.transformer_list])
        case SimpleImputer():
            filled = np.array([step.keep_empty_features or fill == fill for fill in step.statistics_], bool)
            flags = owners_after(step.indicator_, owners) if step.indicator_ else owners[:0]
            return np.concatenate([owners[filled], flags])
        case MissingIndicator():
            return owners[step.features_]
        case SelectorMixin():
            return owners[step.get_support()]
        case preprocessing.OneHotEncoder():
            return np.repeat(owners, step._n_features_outs)
        case preprocessing.KBinsDiscretizer():
            return np.repeat(owners, 1 if step.encode == "ordinal" else step.n_bins_)
        case preprocessing.SplineTransformer():
            return np.repeat(owners, step.n_features_out_ // len(owners))
        case preprocessing.TargetEncoder():
            return np.repeat(owners, len(step.encodings_) // len(owners))
        case preprocessing.FunctionTransformer() if step.func in _CELL_BY_CELL or isinstance(
            step.func, np.ufunc
        ):
            return owners
        case known if isinstance(known, _ONE_TO_ONE):
            return owners
    raise Declined(f"the pipeline's {type(step).__name__} may mix columns")


def _side_by_side(step: ColumnTransformer, owners: Ints) -> Ints:
    parts = [owners[:0]]
    for name, part, _ in step.transformers_:
        place = step.output_indices_[name]
        if place.stop > place.start:
            given = owners[step._transformer_to_input_indices[name]]
            alone = len(set(given)) == 1  # whatever a step does to one column derives from that column
            parts.append(
                np.repeat(given[0], place.stop - place.start) if alone else owners_after(part, given)
            )
    return np.concatenate(parts)
