"""The models that an audit trains: each a scikit-learn Pipeline that predicts from raw rows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, QuantileTransformer, StandardScaler

from whyso.core.arrays import Bools, Floats
from whyso.core.progress import advance, progress
from whyso.core.settings import settings
from whyso.core.work import single_blas
from whyso.tables.roles import Role, positions

KINDS = {
    "mlp": "a neural network",
    "boosting": "boosted trees",
    "forest": "a random forest",
    "linear": "a linear model",
}
_DECAYS = (1e-4, 3e-3, 3e-2)
_MOST_STEPS, _PATIENT_STEPS = 8000, 500


def train(
    kind: str, X: pd.DataFrame, y: Any, roles: dict[Any, Role], checking: Bools, classify: bool, seed: int
) -> Any:
    """``checking`` marks the rows that choose the strength of regularisation. The final fit has all rows."""
    encoder = _encoder(X, roles, seed)
    encoded = np.ascontiguousarray(encoder.fit_transform(X), np.float64)
    fit = {"mlp": _perceptron, "boosting": _boosting, "forest": _forest, "linear": _linear}[kind]
    return Pipeline([("encode", encoder), ("model", fit(encoded, y, checking, classify, seed))])


def _as_numbers(frame: pd.DataFrame, role: Role) -> Floats:
    return positions(frame.iloc[:, 0], role)[:, None]


def _as_text(frame: pd.DataFrame) -> Any:
    return frame.astype(object).where(frame.notna(), "(missing)").to_numpy().astype(str)


def _encoder(X: pd.DataFrame, roles: dict[Any, Role], seed: int) -> ColumnTransformer:
    def numbers(*first: Any) -> Pipeline:
        imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        return make_pipeline(*first, imputer, StandardScaler())

    parts: list[tuple[str, Any, list[int]]] = []
    plain: list[int] = []
    skewed: list[int] = []
    for j, (name, column) in enumerate(X.items()):
        role = roles[name]
        if role.kind == "category":
            codes = OneHotEncoder(
                handle_unknown="infrequent_if_exist", max_categories=50, sparse_output=False
            )
            parts.append((f"category {j}", make_pipeline(FunctionTransformer(_as_text), codes), [j]))
        elif (
            role.kind != "number" or not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "iuf"
        ):
            parts.append(
                (f"order {j}", numbers(FunctionTransformer(_as_numbers, kw_args={"role": role})), [j])
            )
        else:  # a few extreme values would squeeze all others together
            (skewed if column.nunique() > 10 and column.kurt() > 20 else plain).append(j)
    ranks = QuantileTransformer(n_quantiles=min(200, len(X)), random_state=seed)
    return ColumnTransformer([("numbers", numbers(), plain), ("skewed", numbers(ranks), skewed), *parts])


def _loss(model: Any, X: Floats, y: Any) -> float:
    if not hasattr(model, "classes_"):
        return float(np.mean((model.predict(X) - y) ** 2))
    chance = (model.predict_proba(X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(-np.log(chance + 1e-9).mean())


def _perceptron(X: Floats, y: Any, checking: Bools, classify: bool, seed: int) -> Any:
    """The best of a few weight decays, for as many epochs as helped on the checking rows."""
    centre, size = (0, 1) if classify else (y.mean(), y.std() or 1.0)
    y = y if classify else (y - centre) / size
    fitting = X[~checking], y[~checking]
    batch = min(len(fitting[0]), int(np.clip(len(X) // 40, 16, 256)))
    steps = -(-len(fitting[0]) // batch)
    epochs = max(8, min(300, _MOST_STEPS // steps))

    def network(decay: float) -> Any:
        kind = MLPClassifier if classify else MLPRegressor
        state = np.random.RandomState(seed)  # a number would give every epoch the same shuffle
        return kind(
            hidden_layer_sizes=(64, 32),
            alpha=decay * batch,
            batch_size=batch,
            learning_rate_init=2e-3,
            random_state=state,
        )

    def epoch(model: Any, rows: Floats, answers: Any) -> None:
        model.partial_fit(rows, answers, **({"classes": np.unique(y)} if classify else {}))
        advance(1)

    best = (np.inf, _DECAYS[0], 1)
    with progress("Training", epochs * (len(_DECAYS) + 1)), single_blas(), warnings.catch_warnings():
        # scikit-learn swallows Ctrl-C and returns a half-trained network, with this warning.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            for decay in _DECAYS:
                model, losses = network(decay), [np.inf]
                while len(losses) <= min(epochs, int(np.argmin(losses)) + max(5, _PATIENT_STEPS // steps)):
                    epoch(model, *fitting)
                    losses.append(_loss(model, X[checking], y[checking]))
                advance(epochs + 1 - len(losses))
                best = min(best, (min(losses), decay, int(np.argmin(losses))))
            model = network(best[1])
            for _ in range(best[2]):
                epoch(model, X, y)
        except UserWarning as warning:
            if "interrupted" not in str(warning):
                raise
            raise KeyboardInterrupt from None
    model.coefs_[-1], model.intercepts_[-1] = model.coefs_[-1] * size, model.intercepts_[-1] * size + centre
    return model.set_params(random_state=seed)


def _linear(X: Floats, y: Any, checking: Bools, classify: bool, seed: int) -> Any:
    def fitted(strength: float, rows: Any) -> Any:
        model = (
            linear_model.LogisticRegression(C=1 / strength, max_iter=2000)
            if classify
            else linear_model.Ridge(strength)
        )
        with single_blas():  # NumPy's and SciPy's threads would take turns to wait for each other
            return model.fit(X[rows], y[rows])

    strength = min(
        10.0 ** np.arange(-1, 4), key=lambda s: _loss(fitted(s, ~checking), X[checking], y[checking])
    )
    return fitted(strength, slice(None))


def _boosting(X: Floats, y: Any, checking: Bools, classify: bool, seed: int) -> Any:
    kind = ensemble.HistGradientBoostingClassifier if classify else ensemble.HistGradientBoostingRegressor
    leaf = int(np.clip(len(X) // 20, 2, 20))
    model = kind(max_iter=25, max_leaf_nodes=15, min_samples_leaf=leaf, l2_regularization=1.0)
    model.set_params(early_stopping=False, warm_start=True, random_state=seed)
    best = (np.inf, 25)
    for rounds in (25, 50, 100, 200, 400):
        model.set_params(max_iter=rounds).fit(X[~checking], y[~checking])
        best = min(best, (_loss(model, X[checking], y[checking]), rounds))
        if best[1] < rounds:
            break
    return model.set_params(max_iter=best[1], warm_start=False).fit(X, y)


def _forest(X: Floats, y: Any, checking: Bools, classify: bool, seed: int) -> Any:
    kind = ensemble.RandomForestClassifier if classify else ensemble.RandomForestRegressor
    share = "sqrt" if classify else 1 / 3 if X.shape[1] > 15 else 1.0
    model = kind(min_samples_leaf=3, max_features=share, n_jobs=settings().threads, random_state=seed)
    return model.fit(X, y).set_params(n_jobs=None)
