"""What the classifier and the regressor share."""

from dataclasses import replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from whyso.core.arrays import Floats, Ints, dense
from whyso.core.containers import unpack
from whyso.core.errors import InputError, listing, whole
from whyso.core.results import Diversity
from whyso.core.seeds import generator
from whyso.diverse import diagnostics, fitting
from whyso.diverse.columns import Columns, private
from whyso.diverse.training import Rows


class Ensemble(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        n_members: int | str = 2,
        *,
        max_members: int | None = None,
        penalty: float | None = None,
        apart: str = "auto",
        hidden_layer_sizes: Any = (64, 64),
        n_starts: int | None = None,
        steps: int | None = None,
        batch_size: int = 128,
        learning_rate: float = 0.01,
        weight_decay: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_members = n_members
        self.max_members = max_members
        self.penalty = penalty
        self.apart = apart
        self.hidden_layer_sizes = hidden_layer_sizes
        self.n_starts = n_starts
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "members_")

    def fit(self, X: Any, y: Any, *, tangents: Any = None, owners: Any = None) -> Self:
        """Train all members together.

        Args:
            X: A frame, an array or a sparse matrix. Frames may hold text, and all may have missing values.
            tangents: (rows, directions, columns) or (directions, columns), in the units of ``X``. Members
                are then kept apart only along these, such as a decoder's Jacobian or some latent columns.
            owners: (columns,): for columns that you encoded yourself, a label of the feature behind each.
        """
        self.__dict__.pop("members_", None)  # a failed fit leaves no half-changed model
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X, y = self._table(X, reset=True), _checked_target(X, y)
        Y, classes = self._targets(y), self._classes
        self.set_aside_ = private(X) if isinstance(X, pd.DataFrame) else []
        self._columns = columns = Columns.of(X, self.set_aside_)
        if owners is not None:
            if np.shape(owners) != X.shape[1:]:
                raise InputError(
                    f"owners must label each of {X.shape[1]} columns, got shape {np.shape(owners)}."
                )
            features = pd.factorize(np.asarray(owners), use_na_sentinel=False)[0]
            columns = replace(columns, owners=features[columns.owners])
        rows = Rows(
            columns.standard(X).astype(np.float32), Y.astype(np.float32), bool(classes), np.arange(len(Y))
        )
        rng = generator(int(check_random_state(self.random_state).randint(2**31 - 1)), "diverse")
        fitted = fitting.fit(self, rows, columns, tangents, rng)
        self._stack, self._relevant = fitted.stack, fitted.relevant
        self._finish()
        self.n_members_, self.search_ = fitted.stack.members, fitted.search
        self.apart_, self.weight_decay_ = fitted.apart, fitted.decay
        self.relevant_ = np.isin(np.arange(X.shape[1]), self._columns.owners[fitted.relevant])
        known = getattr(self, "classes_", None), getattr(self, "feature_names_in_", None)
        self.members_ = [columns.member(self._stack, i, *known) for i in range(self.n_members_)]
        return self

    def diagnose(
        self,
        X: Any,
        y: Any = None,
        *,
        unlabelled: Any = None,
        pair: Any = None,
        tangents: Any = None,
        seed: int = 0,
    ) -> Diversity:
        """How the members differ, for `whyso.plot` and `whyso.report`.

        Args:
            X: Rows like those of training, best held out. With ``y`` the members are scored too.
            unlabelled: Rows from where the model will be used. By default agreement off the training
                distribution is measured on ``X`` with every feature shuffled.
            pair: Two features to draw boundaries over. By default each member's own leading two.
            tangents: As in `fit`, for the rows of ``X``: measure the overlap along these.
        """
        frame, members = self._frame(X), self._members()
        standard = (
            None if tangents is None else fitting.standard_tangents(tangents, len(frame), self._columns)
        )
        found = diagnostics.diagnose(
            members, frame, None if unlabelled is None else self._frame(unlabelled), pair, standard, seed
        )
        return found if y is None else replace(found, scores=self._member_scores(X, y)[0])

    def disputed(self, X: Any, count: int = 10) -> Ints:
        """(count,): positions of the rows whose labels would best tell the members apart, for `choose`."""
        return diagnostics.disputed(self._said(X), whole("count", count, 1))

    def choose(self, X: Any, y: Any) -> Any:
        """The one of ``members_`` that does best on these labelled rows. A few `disputed` ones are enough."""
        scores, errors = self._member_scores(X, y)
        return self.members_[np.lexsort([errors, -scores])[0]]

    @property
    def _classes(self) -> list[Any] | None:
        return self.classes_.tolist() if isinstance(self, ClassifierMixin) else None

    def _table(self, X: Any, reset: bool = False) -> Any:
        """A pandas frame, or a dense array of floats."""
        if not reset:
            check_is_fitted(self)
        if isinstance(nw.from_native(X, pass_through=True), nw.DataFrame):
            return validate_data(self, unpack("X", X)[0], reset=reset, skip_check_array=True)
        return dense(
            validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan"
            )
        )

    def _frame(self, X: Any) -> pd.DataFrame:
        table = self._table(X)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(table.shape[1])])
        return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table, columns=names)

    def _members(self) -> diagnostics.Members:
        check_is_fitted(self)
        return diagnostics.Members(self._stack, self._columns, self._relevant, self._classes)

    def _said(self, X: Any) -> Floats:
        """(members, rows, outputs)"""
        return self._members().said(self._columns.standard(self._table(X)))

    def _finish(self) -> None:
        """Bring the trained stack to the target's own scale."""

    def _targets(self, y: Any) -> Floats:
        """(rows, outputs), as the networks learn them."""
        raise NotImplementedError

    def _member_scores(self, X: Any, y: Any) -> tuple[Floats, Floats]:
        """(members,): accuracy or R², and the mean squared error."""
        said, y, classes = self._said(X), _checked_target(X, y), self._classes
        if classes is None:
            errors = np.square(said[..., 0] - y.astype(np.float64)).mean(axis=1)
            return 1 - errors / (y.var() or 1.0), errors
        codes = pd.Index(classes, dtype=object).get_indexer(pd.Index(y.tolist(), dtype=object))
        if (codes < 0).any():
            raise InputError(
                f"y holds {listing(pd.unique(y[codes < 0]))}, but the classes are {listing(classes)}."
            )
        errors = np.square(said - np.eye(len(classes))[codes]).mean(axis=(1, 2))
        return (said.argmax(axis=2) == codes).mean(axis=1), errors


def _checked_target(X: Any, y: Any) -> Any:
    y = column_or_1d(y, warn=True)
    check_consistent_length(X, y)
    if pd.isna(y).any() or (y.dtype.kind == "f" and np.isinf(y).any()):
        raise InputError("y holds NaN or infinity. Leave those rows out.")
    return y
