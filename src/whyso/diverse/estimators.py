"""scikit-learn estimators whose members find different rules."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets

from whyso.core.arrays import Floats
from whyso.core.errors import InputError, listing
from whyso.diverse.ensemble import Ensemble


class DiverseEnsemble(ClassifierMixin, Ensemble):  # type: ignore[misc]
    """Networks that all fit the data, each by another rule (Ross, Pan and Doshi-Velez, 2018).

    They are trained together, under a penalty on the squared cosine of their input gradients. The ensemble
    predicts their mean. docs/diverse.md has the details.

    Args:
        n_members: Or ``"auto"``, for as many as there are different rules that fit well.
        max_members: Where ``"auto"`` stops: 8.
        penalty: The weight of each pair's mean squared cosine, beside each member's mean loss. By default
            3, and for more than two members kept apart by direction up to 15.
        apart: Whether members must differ in their gradients' ``"directions"``, or rely on other
            ``"features"``. ``"auto"`` is the latter if a relevant column has ten values or fewer, or there
            are more than ten relevant columns.
        n_starts: How often to train afresh, keeping the lowest loss. By default 4 if members share
            two or three directions, and else 1.
        steps: Batches to train on. By default more for more rows, up to 5,000.
        weight_decay: Of half the squared weights. By default it is chosen on a fifth of the rows.

    Attributes:
        members_: Plain ``MLPClassifier``s of the raw rows; Pipelines if there is text or a missing value.
        relevant_: (features,): which tell something of the target. Only those can make members differ.
        set_aside_: The columns that look like identifiers or free text. No member sees them.
        n_members_, apart_, weight_decay_: What was used, also where the setting left it open.
        search_: With ``"auto"``, the evidence on each number of members that was tried.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    >>> X = X[X[:, 0] * X[:, 1] > 0]  # either column tells the class
    >>> ensemble = DiverseEnsemble(n_starts=1, random_state=0).fit(X, X[:, 0] > 0)
    >>> sorted(member.predict([[0.5, -0.5]]).item() for member in ensemble.members_)
    [False, True]
    """

    def _targets(self, y: Any) -> Floats:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class only, {listing(self.classes_)}. There is nothing to predict.")
        return codes[:, None] == (np.arange(len(self.classes_)) if len(self.classes_) > 2 else 1)

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes): the mean of the members' probabilities."""
        return self._said(X).mean(axis=0)

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class DiverseRegressor(RegressorMixin, Ensemble):  # type: ignore[misc]
    """`DiverseEnsemble` for a number. The loss is half the squared error of the standardised target."""

    def _targets(self, y: Any) -> Floats:
        try:
            y = y.astype(np.float64)
        except ValueError:
            raise InputError(
                f"y holds labels such as {listing(y[:1])}. For classes use DiverseEnsemble."
            ) from None
        self._centre, self._size = y.mean(), y.std() or 1.0
        return (y[:, None] - self._centre) / self._size

    def _finish(self) -> None:
        self._stack.weights[-1] *= self._size
        self._stack.biases[-1][:] = self._stack.biases[-1] * self._size + self._centre

    def predict(self, X: Any) -> Floats:
        """(rows,): the mean of the members' predictions."""
        return self._said(X).mean(axis=0)[:, 0]
