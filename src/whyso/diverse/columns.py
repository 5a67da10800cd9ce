"""From the user's table to standardised numbers, and from a stack back to scikit-learn's own models."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, LabelBinarizer, OneHotEncoder

from whyso.core.arrays import Bools, Floats, Ints, dense
from whyso.core.errors import InputError, listing
from whyso.diverse.stack import Stack
from whyso.engine.pipeline import owners_after
from whyso.tables.roles import named_like_identifier, role

_MOST_STEPS = 10  # a column with more different values is a measurement


def is_number(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float")
    return column.dtype.kind in "biuf"


def private(frame: pd.DataFrame) -> list[Any]:
    """Identifiers and free text. Numbers are taken for an identifier only under such a name."""
    doubtful = [name for name in frame if not is_number(frame[name]) or named_like_identifier(name)]
    return [name for name in doubtful if role(frame[name]).private]


def _encoder(X: Any, aside: list[Any]) -> ColumnTransformer | None:
    """None if the table is plain numbers already."""
    frame = pd.DataFrame(X)
    kinds = {j: dtype.kind for j, (name, dtype) in enumerate(frame.dtypes.items()) if name not in aside}
    if times := [frame.columns[j] for j, kind in kinds.items() if kind in "mM"]:
        raise InputError(f"{listing(times)} holds dates or durations. Turn them into numbers first.")
    if not kinds:
        raise InputError(f"There is no column to learn from: {listing(aside)} look like identifiers or text.")
    numbers = [j for j in kinds if is_number(frame.iloc[:, j])]
    gaps = [j for j in numbers if frame.iloc[:, j].isna().any()]
    if len(numbers) == frame.shape[1] and not gaps:
        return None
    fill = SimpleImputer(add_indicator=True, keep_empty_features=True)
    flags = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=50, sparse_output=False)
    coded = [j for j in kinds if frame.dtypes.iloc[j] == "category"]
    # The encoder cannot sort pandas' NA, or text beside numbers.
    text = [FunctionTransformer(np.asarray, kw_args={"dtype": dtype}) for dtype in "OU"]
    parts = [
        ("numbers", "passthrough", [j for j in numbers if j not in gaps]),
        ("numbers with gaps", fill, gaps),
        ("categories", flags, coded),
        ("text", make_pipeline(*text, flags), [j for j in kinds if j not in {*numbers, *coded}]),
    ]
    return ColumnTransformer([part for part in parts if part[2]]).set_output(transform="default").fit(X)


def _numbers(encoder: ColumnTransformer | None, X: Any) -> Floats:
    try:
        values = np.asarray(X if encoder is None else dense(encoder.transform(X)), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X cannot be read as the training rows were: {error}") from error
    if not np.isfinite(values).all():
        raise InputError("X holds infinity, or NaN in a column that had no missing values in training.")
    return values


@dataclass(frozen=True, eq=False)
class Columns:
    """A feature is a column of the user's table. The networks have one or more columns for it."""

    encoder: ColumnTransformer | None
    owners: Ints
    """(columns,): the feature that each belongs to."""
    centre: Floats
    scale: Floats
    varied: Bools
    discrete: Bools

    @classmethod
    def of(cls, X: Any, aside: list[Any]) -> "Columns":
        encoder, features = _encoder(X, aside), np.arange(X.shape[1])
        values = _numbers(encoder, X)
        span, counts = np.ptp(values, axis=0), np.array([len(pd.unique(column)) for column in values.T])
        varied = span > 1e-12 * np.abs(values).max(axis=0)
        # By its standard deviation, a rare flag would be a huge number.
        scale = np.where(varied, np.where(counts == 2, span / 2, values.std(axis=0)), 1.0)
        owners = features if encoder is None else owners_after(encoder, features)
        return cls(encoder, owners, values.mean(axis=0), scale, varied, counts <= _MOST_STEPS)

    def standard(self, X: Any) -> Floats:
        """(rows, columns)"""
        return (_numbers(self.encoder, X) - self.centre) / self.scale

    def member(self, stack: Stack, index: int, classes: Any, names: Any) -> Any:
        """One network as a model of the user's rows. Standardising becomes part of its first layer."""
        weights = [layer[index].copy() for layer in stack.weights]
        biases = [layer[index, 0].copy() for layer in stack.biases]
        weights[0] /= self.scale[:, None]
        biases[0] -= self.centre @ weights[0]
        model = (MLPRegressor if classes is None else MLPClassifier)(hidden_layer_sizes=stack.sizes[1:-1])
        model.coefs_, model.intercepts_, model.n_layers_ = weights, biases, len(stack.sizes)
        model.n_features_in_, model.n_outputs_ = stack.sizes[0], stack.sizes[-1]
        model.out_activation_ = "identity"
        if classes is not None:
            model.classes_, model._label_binarizer = classes, LabelBinarizer().fit(classes)
            model.out_activation_ = "softmax" if len(classes) > 2 else "logistic"
        if self.encoder is not None:
            return Pipeline([("encode", self.encoder), ("model", model)])
        if names is not None:
            model.feature_names_in_ = names
        return model
