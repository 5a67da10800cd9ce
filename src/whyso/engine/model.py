"""Any model as a function from a batch of rows to a matrix of outputs on a named scale.

scikit-learn is imported only where a model is its own, since that takes a second which networks can spare.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import InputError, ModelError, WhysoError, listing, locate, unknown
from whyso.engine import boosters

SCALES = ("probability", "margin", "prediction")
LABEL = "label"
"""The scale of a classifier's own decision, as the position of its class. Only scores use it."""
_METHODS = {"predict_proba": "probability", "decision_function": "margin", "predict": "prediction"}
_LINEAR_MODULES = ("sklearn.linear_model.", "sklearn.discriminant_analysis", "sklearn.svm.")
_BOOSTED_MODULES = ("sklearn.ensemble._gb", "sklearn.ensemble._hist_gradient_boosting.")


@dataclass(frozen=True, eq=False)
class Model:
    """``source`` is what the user gave, and ``call`` asks it for its answer on ``scale``."""

    source: Any
    scale: str
    call: Callable[[Any], Any]
    classes: list[Any] | None = None
    log_odds: bool = False

    @property
    def unit(self) -> str:
        if self.scale == "margin" and self.classes is not None:
            return "log-odds" if self.log_odds and len(self.classes) == 2 else "margin"
        return "probability" if self.scale == "probability" else self.scale

    def chosen(self, output: Any, count: int) -> tuple[Ints, list[Any]]:
        """The positions and labels, among ``count``, that ``output`` asks for: one, a list, or all."""
        labels = self.classes or list(range(count))
        if output is None:
            return np.arange(len(labels)), labels
        asked = list(output) if np.ndim(output) else [output]
        if not asked:
            raise InputError("output is an empty list. Name at least one, or leave it out.")
        # Unlike a network's, an estimator's class goes by its label alone: 1 must not mean "the second".
        if self.classes is not None and not is_module(self.source):
            asked = [labels[locate("class", one if one in labels else str(one), labels)] for one in asked]
        positions = np.array([locate("output", one, labels) for one in asked], np.intp)
        return positions, [labels[i] for i in positions]

    def evidence(self, backend: str, notes: list[str]) -> dict[str, Any]:
        """The fields of a result that say what was explained, and by which back end."""
        return {
            "backend": backend,
            "scale": self.scale,
            "unit": self.unit,
            "notes": list(filter(None, notes)),
        }

    def __call__(self, batch: Any, count: int) -> Floats:
        """(count, outputs), checked."""
        try:
            answer = self.call(batch)
        except (WhysoError, MemoryError):
            raise
        except Exception as error:
            raise failure(error) from error
        values = _numbers(answer, count)
        if self.classes is not None and self.scale != LABEL:
            if values.shape[1] == 1 and len(self.classes) == 2:
                values = np.hstack([(self.scale == "probability") - values, values])
            if values.shape[1] != len(self.classes):
                raise ModelError(f"The model gave {values.shape[1]} scores for {len(self.classes)} classes.")
        return values


def failure(error: Exception) -> ModelError:
    reason = str(error).strip().partition("\n")[0]
    return ModelError(f"The model failed on these rows: {type(error).__name__}: {reason}")


def _numbers(answer: Any, count: int) -> Floats:
    if hasattr(answer, "detach"):
        answer = answer.detach().cpu().double()
    try:
        values = np.asarray(answer.toarray() if sparse.issparse(answer) else answer)
    except ValueError:
        raise ModelError("The model returned lists of different lengths instead of one array.") from None
    if values.ndim not in (1, 2) or len(values) != count or not values.size:
        got = f"shape {values.shape}" if values.ndim else repr(answer)[:40]
        raise ModelError(
            f"The model returned {got} for {count} rows. It must return shape (rows,) or (rows, outputs)."
        )
    if values.dtype.kind not in "biuf" and not all(isinstance(v, int | float) for v in values.flat):
        raise ModelError(
            f"The model returned labels such as {listing(values.flat[:1])}, not scores. "
            "Pass the classifier itself, or a function that returns its probabilities."
        )
    values = values.astype(np.float64).reshape(count, -1)
    if not np.isfinite(values).all():
        bad = (~np.isfinite(values).all(axis=1)).sum()
        raise ModelError(
            f"The model returned NaN or infinity for {bad} of {count} rows. It must give a number for every "
            "row, also for one that mixes values from several rows."
        )
    return values


def inner(estimator: Any) -> Any:
    """The estimator that a search object or a frozen one stands for."""
    while stock(estimator):
        if _is_search(estimator) and hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif type(estimator).__name__ == "FrozenEstimator":
            estimator = estimator.estimator
        else:
            break
    return estimator


def _is_search(estimator: Any) -> bool:
    from sklearn.model_selection._search import BaseSearchCV

    return isinstance(estimator, BaseSearchCV)


def _is_pipeline(estimator: Any) -> bool:
    from sklearn.pipeline import Pipeline

    return isinstance(estimator, Pipeline)


def split(estimator: Any) -> tuple[list[Any], Any]:
    """A pipeline's transformers and its last step. Resamplers act in training only, and are left out."""
    estimator = inner(estimator)
    if not (stock(estimator) and _is_pipeline(estimator)):
        return [], estimator
    *first, last = (step for _, step in estimator.steps)
    more, last = split(last)
    idle = (None, "passthrough")
    return [step for step in first if step not in idle and not hasattr(step, "fit_resample")] + more, last


def stock(estimator: Any) -> bool:
    """Whether this is its library's own class with its own methods, so that its structure tells all."""
    ours = type(estimator).__module__.partition(".")[0] in ("sklearn", "imblearn", *boosters.LIBRARIES)
    return ours and not {*_METHODS, "transform"} & set(getattr(estimator, "__dict__", ()))


def is_linear(estimator: Any) -> bool:
    return _predicts_from(estimator, _LINEAR_MODULES) and hasattr(estimator, "coef_")


def _predicts_from(estimator: Any, modules: tuple[str, ...]) -> bool:
    """Whether the class, or the one that it takes all its predictions from, lies in one of ``modules``."""
    for kind in type(estimator).__mro__:
        if kind.__module__.startswith(modules):
            return True
        if _METHODS.keys() & vars(kind).keys():
            return False
    return False


def unbind(model: Any) -> tuple[Any, str | None]:
    """The estimator behind ``estimator.predict_proba`` and the like, and the scale that the method means."""
    owner, name = getattr(model, "__self__", None), getattr(model, "__name__", None)
    if name not in _METHODS or not hasattr(owner, "fit"):
        return model, None
    if name == "predict" and classifies(owner):
        raise ModelError("predict returns labels, not scores. Pass the classifier itself instead.")
    return owner, _METHODS[name]


def classifies(model: Any) -> bool:
    from sklearn.base import is_classifier

    return is_classifier(model) if hasattr(model, "__sklearn_tags__") else hasattr(model, "predict_proba")


def is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def offers(model: Any) -> tuple[list[Any] | None, list[str]]:
    """The model's classes, if it has any, and its scales."""
    classes, calls = _calls(model)
    return classes, list(calls)


def adapt(model: Any, scale: str | None) -> Model:
    """The model on ``scale``, or on its default one."""
    if scale not in (None, LABEL, *SCALES):
        raise unknown("scale", scale, SCALES)
    model, implied = unbind(model)
    classes, calls = _calls(model)
    last = split(model)[1]
    boosted = boosters.library(last) is not None or _predicts_from(last, _BOOSTED_MODULES)
    scored = (boosted or is_linear(last)) and "margin" in calls
    if scale != LABEL and not calls.keys() - {LABEL}:
        raise ModelError(f"{type(last).__name__} returns labels only. Explaining it needs predict_proba.")
    scale = scale or implied or ("margin" if scored else next(iter(calls)))
    if scale not in calls:
        offered = listing(name for name in calls if name != LABEL)
        raise InputError(f"This model has no scale {scale!r}. It has {offered}.")
    logistic = boosted or type(last).__name__.startswith(("Logistic", "LinearDiscriminant"))
    return Model(model, scale, calls[scale], classes, logistic)


def _calls(model: Any) -> tuple[list[Any] | None, dict[str, Callable[[Any], Any]]]:
    """The model's classes, and how to ask it for each scale that it has, the most natural first."""
    if isinstance(model, type):
        raise ModelError(f"model is the class {model.__name__}. Pass a fitted instance of it.")
    if is_module(model):
        from whyso.engine.torch_model import torch_calls

        return torch_calls(model)
    if boosters.is_raw(model):
        try:
            return boosters.raw_calls(model)
        except Exception as error:
            raise ModelError(f"This {type(model).__name__} is not fitted, or cannot be read.") from error
    if not any(hasattr(model, name) for name in _METHODS) and not hasattr(model, "fit"):
        if callable(model):
            return None, {"prediction": model}
        raise ModelError(f"model must be a fitted estimator or a function, got {type(model).__name__}.")
    steps, last = split(model)
    _require_fitted(model, last)
    calls = {scale: getattr(model, name) for name, scale in _METHODS.items() if hasattr(model, name)}
    if not calls:
        raise ModelError(f"{type(last).__name__} makes no predictions: it has no predict method.")
    if margin := boosters.margin_call(last) or _link_call(last):
        calls["margin"] = lambda batch: margin(transform(steps, batch))
    if not classifies(model):
        return None, calls
    labels = getattr(model, "classes_", None)
    if isinstance(labels, list) and np.ndim(labels[0]):
        raise ModelError("This classifier has several targets. Explain one at a time, through a function.")
    if getattr(last, "decision_function_shape", None) == "ovo" and len(last.classes_) > 2:
        del calls["margin"]  # its columns are pairs of classes
    predict = calls.pop("prediction", None)
    if labels is None or boosters.has_several_targets(last):
        return None, calls
    classes = np.asarray(labels).tolist()
    if predict:
        order = np.argsort(labels)
        calls[LABEL] = lambda batch: order[np.searchsorted(labels, np.ravel(predict(batch)), sorter=order)]
    return classes, calls


def _require_fitted(model: Any, last: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    unfitted = ModelError(f"This {type(model).__name__} is not fitted. Call its fit method first.")
    if hasattr(last, "is_fitted") and not last.is_fitted():
        raise unfitted
    if stock(last) and hasattr(last, "__sklearn_tags__") and hasattr(last, "fit"):
        try:
            check_is_fitted(last)
        except NotFittedError:
            raise unfitted from None
    if stock(last) and _is_search(last):
        raise ModelError("This search was fitted with refit=False, so it holds no model to explain.")


def _link_call(last: Any) -> Callable[[Any], Any] | None:
    """A linear or boosted scikit-learn regressor's score before its link function."""
    if classifies(last) or not (is_linear(last) or _predicts_from(last, _BOOSTED_MODULES)):
        return None
    link = getattr(getattr(last, "_base_loss", None) or getattr(last, "_loss", None), "link", None)
    return (lambda batch: link.link(last.predict(batch))) if link else last.predict


def transform(steps: list[Any], batch: Any) -> Any:
    for step in steps:
        batch = step.transform(batch)
    return batch
