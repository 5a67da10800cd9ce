"""Models that learn in context: they are called with training rows, their labels and the rows to predict."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from whyso.core.arrays import Floats
from whyso.core.containers import same_columns, unpack
from whyso.core.errors import InputError, ModelError, unknown


class InContext(BaseEstimator):  # type: ignore[misc]
    """A torch module that takes ``(training rows, labels, test rows)``, as a scikit-learn estimator.

    ``fit`` only keeps the rows. The module gets tensors of shape (n, features), (n,) and (m, features), with
    text and categories as codes 0, 1, ... and classes likewise; it returns (m, logits) or (m,).

    >>> import torch, whyso
    >>> class Nearest(torch.nn.Module):
    ...     def forward(self, rows, y, asked):
    ...         return (asked @ rows.T).softmax(1) @ y
    >>> whyso.InContext(Nearest(), task="regression").fit([[-9.0], [9.0]], [1, 5]).predict([[2.0]]).round()
    array([5.])
    """

    def __init__(self, module: Any, task: str = "classification") -> None:
        self.module, self.task = module, task

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def fit(self, X: Any, y: Any) -> "InContext":
        if self.task not in ("classification", "regression"):
            raise unknown("task", self.task, ["classification", "regression"])
        frame = pd.DataFrame(unpack("X", X)[0]).infer_objects()
        if np.shape(y) != (len(frame),) or pd.isna(np.asarray(y)).any():
            raise InputError(f"y must have one value for each of the {len(frame):,} rows, and no gap.")
        for stale in ("feature_names_in_", "classes_"):  # not every fit sets these
            self.__dict__.pop(stale, None)
        if all(isinstance(name, str) for name in frame):
            self.feature_names_in_ = np.array(frame.columns, object)
        self.n_features_in_, self.index_ = frame.shape[1], frame.index
        self.levels_ = {
            j: pd.Categorical(column).categories
            for j, (_, column) in enumerate(frame.items())
            if column.dtype.kind not in "biuf"
        }
        self.rows_, self.labels_ = self.encode(frame), np.asarray(y)
        if self.task == "classification":
            self.classes_, self.labels_ = np.unique(self.labels_, return_inverse=True)
        return self

    def encode(self, X: Any) -> Floats:
        """A category that the training rows lack is missing."""
        check_is_fitted(self)
        frame = pd.DataFrame(unpack("X", X)[0])
        if hasattr(self, "feature_names_in_") and all(isinstance(name, str) for name in frame):
            names = list(self.feature_names_in_)
            same_columns("X", list(frame), "the model's training data", names)
            frame = frame[names]
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} columns, but the model was trained on {self.n_features_in_}."
            )
        columns = [
            pd.Series(self.levels_[j].get_indexer(column)).replace(-1, np.nan)
            if j in self.levels_
            else column
            for j, (_, column) in enumerate(frame.items())
        ]
        return np.column_stack([column.to_numpy(np.float64, na_value=np.nan) for column in columns])

    def answers(self, cells: Any, probabilities: bool = True) -> Any:
        """For encoded rows, as a tensor that keeps its gradient."""
        import torch

        from whyso.engine.torch_model import as_tensor

        cells, classes = as_tensor(self.module, cells), getattr(self, "classes_", None)
        labels = torch.tensor(self.labels_).to(cells.device, cells.dtype if classes is None else torch.long)
        scores = self.module(as_tensor(self.module, self.rows_), labels, cells)
        if classes is None:
            return scores.reshape(len(cells))
        return scores[:, : len(classes)].softmax(1) if probabilities else scores[:, : len(classes)]

    def _numbers(self, X: Any) -> Floats:
        from whyso.engine.torch_model import evaluating

        with evaluating(self.module):
            return self.answers(self.encode(X)).cpu().double().numpy()

    @available_if(lambda self: self.task == "classification")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return self._numbers(X)

    def predict(self, X: Any) -> Any:
        numbers = self._numbers(X)
        return self.classes_[numbers.argmax(axis=1)] if self.task == "classification" else numbers


def is_tabpfn(model: Any) -> bool:
    theirs = any(kind.__module__.startswith("tabpfn.") for kind in type(model).__mro__)
    return theirs and hasattr(model, "models_")


def unrounded(model: Any) -> Any:
    """A TabPFN's twin without the half precision that it picks on GPUs and newer CPUs, or else the model."""
    if not (is_tabpfn(model) and model.use_autocast_):
        return model
    twin = copy(model)
    twin.use_autocast_ = False
    return twin


@contextmanager
def intercepted(
    model: Any,
    before: Callable[[Any, Any, int, Any, dict[str, Any]], tuple[Any, dict[str, Any]]],
    after: Any = None,
) -> Iterator[None]:
    """While TabPFN predicts, let ``before`` change each call of its networks, and ``after`` their answers.

    ``before`` gets the network, its rows (rows, members, columns), how many of them are training rows, the
    labels and the keyword arguments. It returns the rows and keyword arguments to use.
    """
    from whyso.engine.torch_model import evaluating

    def hook(network: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if len(args) != 2 or not hasattr(args[0], "shape"):
            raise ModelError("This TabPFN passes its rows to its network in a way that whyso does not know.")
        known = 0 if kwargs.get("x_is_test_only") else len(args[1])
        rows, options = before(network, args[0], known, args[1], kwargs)
        return (rows, args[1]), options

    with ExitStack() as stack:
        for network in model.models_:
            stack.enter_context(evaluating(network))
            stack.enter_context(network.register_forward_pre_hook(hook, with_kwargs=True))
            if after:
                stack.enter_context(
                    network.register_forward_hook(lambda _, __, answer: after(answer), always_call=True)
                )
        yield


class Contexts:
    """What TabPFN's networks make of the training rows, which the package works out anew in every call."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, bytes], Any] = {}

    def before(
        self, network: Any, rows: Any, known: int, labels: Any, options: dict[str, Any]
    ) -> tuple[Any, Any]:
        import torch

        if not known:
            return rows, options
        context = b"".join(one.double().numpy(force=True).tobytes() for one in (rows[:known], labels))
        key = id(network), hashlib.sha1(context).digest()
        if key not in self._kept:
            with torch._C.DisableTorchFunction(), torch.inference_mode(False), torch.no_grad():
                self._kept[key] = network.forward(
                    rows[:known].clone(), labels.clone(), **options, return_kv_cache=True
                )[1]
        return rows[known:], options | {"kv_cache": self._kept[key], "x_is_test_only": True}

    def around(self, model: Any, call: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def cached(batch: Any) -> Any:
            with intercepted(model, self.before):
                return call(batch)

        return cached
