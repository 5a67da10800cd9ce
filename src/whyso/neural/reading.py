"""From a user's model, inputs and background to problems."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import torch

from whyso.core.containers import same_columns, unpack
from whyso.core.errors import InputError, ModelError, unknown
from whyso.core.results import View
from whyso.core.table import row_labels
from whyso.engine.model import Model, adapt, is_module, offers
from whyso.engine.parts.arrays import as_array
from whyso.engine.parts.choice import Inputs
from whyso.engine.parts.images import Images, holds_pictures
from whyso.engine.parts.text import holds_strings
from whyso.neural.in_context import by_rows
from whyso.neural.problem import Problem
from whyso.neural.texts import text_problems

_NO_ROWS = "to='rows' is for a fitted TabPFN, or a module in whyso.InContext."


@dataclass(frozen=True, eq=False)
class Given:
    """The arguments that all methods share."""

    model: Any
    X: Any
    output: Any
    background: Any
    tokenizer: Any
    layer: Any = None
    scale: str | None = None
    processor: Any = None
    prefix: str | None = None
    to: str = "features"

    def problems(
        self, compared: bool, scores: bool, by_attention: bool
    ) -> tuple[list[Problem], dict[str, Any]]:
        """The problems, and the fields of their result.

        A ``compared`` method needs a reference; one for ``scores`` has no use for probabilities.
        """
        module, tokenizer, processor = Inputs(
            self.model, self.X, None, self.tokenizer, self.processor, None
        ).unpiped
        module = getattr(module, "_orig_mod", module)  # as it was before torch.compile
        if self.to not in ("features", "rows"):
            raise unknown("value of to", self.to, ["features", "rows"])
        if self.to == "rows" and is_module(module):
            raise InputError(_NO_ROWS)
        tabular = not is_module(module) or hasattr(self.X, "columns")
        if compared and tabular and self.background is None and self.to != "rows":
            raise InputError("background is required for a table. Pass the training rows.")
        if self.prefix is not None and tokenizer is None:
            raise InputError("prefix is for text.")
        if not is_module(module):
            if tokenizer is not None or processor is not None:
                raise InputError("tokenizer and processor are for a Hugging Face model.")
            return self._estimator(module, compared, scores, by_attention)
        model = adapt(module, self.scale)
        if self.scale is None and model.scale == "probability":
            model = adapt(module, "margin")
        key, output = None, self.output
        if model.classes is None and tokenizer is None:  # a string names an entry of the module's dict
            named = isinstance(output, tuple) and isinstance(output[0], str)
            key, output = output if named else (output, None) if isinstance(output, str) else (None, output)
        start = Problem(model, module, {}, {}, output, False, key=key)
        if holds_strings(self.X):
            return text_problems(_linked(start), self.X, tokenizer, self.background, compared, self.prefix)
        if self.tokenizer is not None:
            raise InputError("With tokenizer, X must be a string or a list of strings.")
        if isinstance(self.X, Mapping) or (isinstance(self.X, tuple) and hasattr(self.X[0], "shape")):
            problem, fields = self._several(start)
        elif holds_pictures(self.X) or self.processor is not None or np.ndim(self.X) in (3, 4):
            problem, fields = self._images(start, processor if holds_pictures(self.X) else self.processor)
        else:
            problem, fields = self._one(start)
        if problem.every_output and hasattr(module, "main_input_name"):  # Hugging Face's have too many
            problem = replace(problem, every_output=False)
        return [_linked(problem)], fields

    def _estimator(
        self, model: Any, compared: bool, scores: bool, by_attention: bool
    ) -> tuple[list[Problem], dict[str, Any]]:
        # These bring scikit-learn and Numba, which a torch module's explanation does without.
        from whyso.engine.in_context import InContext, is_tabpfn
        from whyso.neural.estimators import estimator_problem

        if self.to == "rows" and not (isinstance(model, InContext) or is_tabpfn(model)):
            raise InputError(_NO_ROWS)
        if not hasattr(model, "fit"):
            raise ModelError("whyso.neural takes a torch module, TabPFN, or one of scikit-learn's MLPs.")
        if self.to == "rows" and self.background is not None:
            raise InputError("background has no meaning with to='rows'.")
        if by_attention and self.to != "rows":
            raise InputError("In a model of tables, attention goes to the training rows. Pass to='rows'.")
        scale = self.scale or ("margin" if scores and offers(model)[0] and not is_tabpfn(model) else None)
        problem, fields = estimator_problem(model, self.X, self.background, self.output, scale)
        if self.to != "rows":
            return [problem], fields
        if by_attention and is_tabpfn(model):
            problem.module.cached = False
        labels = list(model.index_ if isinstance(model, InContext) else range(model.n_train_samples_))
        return [by_rows(problem, len(labels), compared)], {
            "features": labels,
            "data": fields["data"].iloc[:, :0],
        }

    def _one(self, start: Problem) -> tuple[Problem, dict[str, Any]]:
        X, background = self.X, self.background
        if hasattr(X, "columns") or isinstance(X, pd.Series):
            X = unpack("X", X)[0]
            if hasattr(background, "columns") or isinstance(background, pd.Series):
                background = unpack("background", background)[0]
                same_columns("background", list(background), "X", list(X))
                background = background[list(X)]
        cells = np.atleast_2d(_cells("X", X, start.module))
        stand_ins = {} if background is None else {0: _like(cells, background, start.module)}
        fill = "the background" if stand_ins else start.fill
        problem = replace(
            start, inputs={0: cells}, background=stand_ins, fill=fill, every_output=cells.ndim == 2
        )
        if cells.ndim > 2:
            return problem, {"shape": cells.shape[1:]}
        if isinstance(X, pd.DataFrame):
            return problem, {"features": list(X), "data": X.set_axis(row_labels(self.X, len(X)))}
        names, labels = _names(cells.shape[1])
        return problem, {"features": list(names), "data": pd.DataFrame(cells, columns=labels.view())}

    def _images(self, start: Problem, processor: Any) -> tuple[Problem, dict[str, Any]]:
        images = Images.of(start.module, self.X, processor)
        cells, pictures = _cells("X", images.cells if processor else self.X, start.module), images.pictures
        problem = replace(start, inputs={0: cells})
        segments = np.arange(np.prod(pictures[0].shape[:2]), dtype=np.int32)
        if self.background is not None:
            stand_ins, words = images.stand_ins(self.background)
            stand_ins = _like(
                cells, np.broadcast_to(stand_ins, (len(stand_ins), *cells.shape[1:])), start.module
            )
            problem = replace(
                problem, background={0: stand_ins}, fill=words if len(stand_ins) == 1 else "the background"
            )
        views = [
            View(kind="image", picture=one, segments=segments.reshape(one.shape[:2])) for one in pictures
        ]
        return problem, {"shape": cells.shape[1:], "views": views}

    def _several(self, start: Problem) -> tuple[Problem, dict[str, Any]]:
        given, others = (
            dict(one if isinstance(one, Mapping) else enumerate(() if one is None else one))
            for one in (self.X, self.background)
        )
        if not isinstance(self.background, Mapping | tuple | None) or others.keys() - given.keys():
            raise InputError(
                "For several inputs, background is a tuple or a dict like X. None in it means zeros."
            )
        arrays = {key: _cells(f"X[{key!r}]", one, start.module, True) for key, one in given.items()}
        if len(counts := {len(one) for one in arrays.values()}) > 1:
            raise InputError(f"The inputs in X differ in their numbers of rows: {sorted(counts)}.")
        fixed = {key: one for key, one in arrays.items() if one.dtype == bool or "mask" in str(key)}
        inputs = {key: one for key, one in arrays.items() if key not in fixed}
        background = {
            key: _like(inputs[key], one, start.module)
            for key, one in others.items()
            if key in inputs and one is not None
        }
        count = max(map(len, background.values()), default=1)
        if any(len(one) not in (1, count) for one in background.values()):
            raise InputError("The inputs in background differ in their numbers of rows.")
        background = {key: np.broadcast_to(one, (count, *one.shape[1:])) for key, one in background.items()}
        problem = replace(
            start,
            inputs=inputs,
            background=background,
            fixed=fixed,
            fill="the background" if background else "zeros",
        )
        every = all(one.ndim <= 2 for one in inputs.values()) and start.model.classes is None
        features = [
            f"{key}[{', '.join(map(str, at))}]"
            for key, one in inputs.items()
            for at in np.ndindex(one.shape[1:])
        ]
        return replace(problem, every_output=every), {
            "features": features,
            "shapes": {key: one.shape[1:] for key, one in inputs.items()},
        }


@lru_cache(8)
def _names(count: int) -> tuple[list[str], pd.Index]:
    names = [f"x{j}" for j in range(count)]
    return names, pd.Index(names)


def _cells(name: str, data: Any, module: Any, whole: bool = False) -> Any:
    """Whole numbers stay so in a tensor, and for a module with an embedding."""
    cells = as_array(
        name,
        data.to_numpy(np.float64 if len(set(data.dtypes)) > 1 else None)
        if isinstance(data, pd.DataFrame)
        else data,
    )[0]
    if cells.dtype.kind == "f" or (whole and cells.dtype == bool):
        return cells
    coded = any(isinstance(part, torch.nn.Embedding) for part in module.modules())
    return (
        cells
        if cells.dtype != bool and (coded or isinstance(data, torch.Tensor))
        else cells.astype(np.float64)
    )


def _like(cells: Any, background: Any, module: Any) -> Any:
    """One row or many, in the dtype of ``cells``."""
    rows = _cells("background", background, module)
    if rows.ndim == 0 or rows.shape == cells.shape[1:]:
        rows = np.broadcast_to(rows, (1, *cells.shape[1:]))
    if rows.shape[1:] != cells.shape[1:]:
        raise InputError(f"background has shape {rows.shape}, but an input has {cells.shape[1:]}.")
    if cells.dtype.kind != "f" and (rows % 1).any():
        raise InputError("X holds whole numbers, so the background must too. Pass real rows, not their mean.")
    return (rows[:1] if (rows == rows[0]).all() else rows).astype(cells.dtype)


def _linked(problem: Problem) -> Problem:
    """With the function that turns the module's scores into probabilities, if those are asked for."""
    model: Model = problem.model
    call: Any = model.call
    if call.link == "either":
        if list(problem.inputs) != [0]:
            raise InputError(
                "scale='probability' needs a module with one input. End yours in a softmax instead."
            )
        model(problem.inputs[0][[0, 0]], 2)
    return problem if call.link is None else replace(problem, link=call.link)
