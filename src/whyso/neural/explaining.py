"""What all methods do around their own formula: read the arguments, guard the model, and build the result."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from whyso.core.arrays import Floats
from whyso.core.errors import ModelError
from whyso.core.results import Attribution
from whyso.engine.torch_model import evaluating
from whyso.neural.averaging import MOST_REFERENCES
from whyso.neural.passes import PLAIN, Passes
from whyso.neural.problem import Found, Problem
from whyso.neural.reading import Given
from whyso.neural.sites import find_layer
from whyso.neural.tracing.trace import Rules

LAST_MAP = "the last map"


def explain(
    method: str,
    given: Given,
    solve: Callable[[Passes], Found],
    rules: Rules = PLAIN,
    *,
    compared: bool = False,
    scores: bool = False,
    by_attention: bool = False,
    fold: Callable[[Problem], bool] = lambda problem: len(problem) > 3,
) -> Attribution:
    """The three flags are those of `Given.problems`. ``fold`` is for batch norm."""
    problems, fields = given.problems(compared, scores, by_attention)
    module, done = problems[0].module, []
    if rules.method and any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise ModelError(f"{method} cannot see into TorchScript. Pass the module as it was written.")
    layer = given.layer if given.layer is None or given.layer is LAST_MAP else find_layer(module, given.layer)
    with evaluating(module), torch.inference_mode(False), torch.enable_grad():
        for problem in problems:
            passes = Passes(problem, rules, layer, fold(problem))
            done.append((problem, passes, _true_base(passes, solve(passes))))
    return _result(method, done, fields)


def _true_base(passes: Passes, found: Found) -> Found:
    """The background's pass keeps the masks that the model makes of the input's codes. That may matter."""
    problem = passes.problem
    whole = problem.background.keys() == problem.inputs.keys() and problem.references <= MOST_REFERENCES
    if problem.fixed or not (problem.structured and whole and np.ndim(found.base) and found.stderr is None):
        return found
    if problem.owners is not None or passes.centred:
        return found
    others = Passes(replace(problem, inputs=problem.background, background={}))
    scores = np.concatenate(
        [batch.scores for batch in others.run(np.arange(problem.references), backward=False)]
    )
    base = scores.mean(axis=0)[passes.asked]
    if np.allclose(base, found.base, 1e-3, 1e-3 * np.abs(passes.prediction - base).max()):
        return found
    note = "The model makes masks of its codes, which the background changes: see the remainder."
    return replace(found, base=base, note=f"{found.note} {note}".strip())


def _result(method: str, done: list[tuple[Problem, Passes, Found]], fields: dict[str, Any]) -> Attribution:
    problem, passes, found = done[0]
    prediction = np.concatenate([one.predict() for _, one, _ in done])
    stderr: Any
    count, shape = len(prediction), fields.pop("shape", None)
    if "views" in fields and fields["views"][0].kind == "text":
        values, stderr, special = _padded(done)
        fields |= {"special": special}
    elif found.shape is not None:
        values, stderr, shape, fields = found.finish(found.values), found.stderr, found.shape, {}
    else:
        values = found.finish(problem.gather(found.values, found.slopes))
        stderr = None if found.stderr is None else np.sqrt(np.abs(problem.gather(found.stderr**2, False)))
        if problem.owners is not None and problem.owners.min() < 0:
            fields["special"] = values[:, -1]  # what stands for no feature
            values, stderr = values[:, :-1], stderr if stderr is None else stderr[:, :-1]
    if np.count_nonzero(found.special):
        fields["special"] = fields.get("special", 0) + np.concatenate([its.special for _, _, its in done])
    if found.heads:
        fields["heads"] = [_heads(one, rows) for one, _, its in done for rows in its.heads or ()]
    values = np.asarray(values, np.float64).reshape(count, *(shape or [-1]), prediction.shape[1])
    if "features" not in fields:
        views = fields.get("views")
        most = views[0].segments.size if views and views[0].kind == "image" else values[0, ..., 0].size
        fields["features"] = views[0].names if views and count == 1 else list(range(most))
    labels, predicted = [] if passes.predicting else list(map(problem.name, passes.labels)), None
    if passes.predicting:
        predicted = [problem.name(one.labels[k]) for _, one, _ in done for k in one.asked[:, 0]]
        labels = predicted[:1] if len(set(predicted)) == 1 else ["the predicted class"]
    base, biases = (
        np.concatenate([np.zeros(one.prediction.shape) + getattr(its, name) for _, one, its in done])
        for name in ("base", "biases")
    )
    notes = [*problem.notes, *dict.fromkeys(one.note for _, _, one in done)]
    if "data" not in fields:
        fields["data"] = pd.DataFrame(index=range(count))
    stderr = np.zeros(values.shape) if stderr is None else np.asarray(stderr, np.float64)
    return Attribution(
        method=method,
        algorithm=found.algorithm,
        exact=found.exact and found.stderr is None,
        values=values,
        stderr=stderr.reshape(values.shape),
        base=base,
        prediction=prediction,
        biases=biases,
        outputs=labels,
        predicted=predicted,
        **fields,
        **problem.model.evidence("torch", notes),
    )


def _heads(problem: Problem, by_token: Floats) -> Floats:
    """For text by word, and else by token."""
    if problem.owners is None:
        return by_token
    rows = by_token.reshape(-1, by_token.shape[2]).T
    cells = np.vstack([rows, np.zeros((problem.cells - len(rows), rows.shape[1]))])
    return problem.gather(cells[None], False)[0].T.reshape(*by_token.shape[:2], -1)


def _padded(done: list[tuple[Problem, Passes, Found]]) -> tuple[Floats, Floats, Floats]:
    """Values and standard errors by word, and the special tokens' values."""
    rows = [found.finish(problem.gather(found.values, found.slopes))[0] for problem, _, found in done]
    values, stderr = np.full((2, len(rows), max(1, max(map(len, rows)) - 1), rows[0].shape[1]), np.nan)
    for i, (own, (problem, _, found)) in enumerate(zip(rows, done, strict=True)):
        errors = 0 * own if found.stderr is None else np.sqrt(problem.gather(found.stderr**2, False))[0]
        values[i, : len(own) - 1], stderr[i, : len(own) - 1] = own[:-1], errors[:-1]
    return values, stderr, np.array([own[-1] for own in rows])
