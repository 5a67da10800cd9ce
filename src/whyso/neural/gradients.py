"""Methods of one backward pass at the input, or near it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from whyso.core.arrays import Floats
from whyso.core.errors import InputError, unknown, whole
from whyso.core.progress import progress
from whyso.core.results import Attribution
from whyso.core.seeds import generator, sample_rows
from whyso.neural.averaging import Mean, at_the_input, base_value
from whyso.neural.explaining import LAST_MAP, explain
from whyso.neural.lrp_table import BIASES
from whyso.neural.passes import Passes
from whyso.neural.problem import Found, pairs
from whyso.neural.reading import Given
from whyso.neural.tracing.operations import Op
from whyso.neural.tracing.trace import Rules, Trace

_BASE_ROWS = 1024


def _slopes(passes: Passes, algorithm: str, **fields: Any) -> Found:
    return at_the_input(
        passes,
        "Gradients",
        lambda batch: {"values": batch.slopes},
        algorithm=algorithm,
        slopes=True,
        **fields,
    )


def gradient(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    kind: str = "plain",
    **more: Any,
) -> Attribution:
    """Sensitivity: how much the output changes with one unit of each input.

    For a category or token, one unit is the way to its code from the background's, or from zeros.

    Args:
        kind: ``"plain"``, ``"squared"``, or ``"standardised"`` for one standard deviation of the background.

    >>> import torch
    >>> from whyso import neural
    >>> neural.gradient(torch.nn.Tanh(), torch.zeros(1, 1)).values
    array([[[1.]]])
    """
    if kind not in ("plain", "squared", "standardised"):
        raise unknown("kind of gradient", kind, ["plain", "squared", "standardised"])

    def solve(passes: Passes) -> Found:
        found = _slopes(passes, f"{kind} gradient", finish=np.square if kind == "squared" else np.asarray)
        problem = passes.problem
        if kind != "standardised":
            return found
        if problem.references < 2 or passes.layer or problem.background.keys() != problem.inputs.keys():
            raise InputError("kind='standardised' needs a background of several rows, and takes no layer.")
        if problem.spread is not None:
            return replace(found, finish=partial(np.multiply, problem.spread[:, None]))
        spread = np.concatenate([problem.background[key].std(axis=0).ravel() for key in problem.inputs])
        return replace(found, values=found.values * np.where(passes.coded, 1, spread)[:, None])

    return explain("Gradient", Given(model, X, output, background, tokenizer, **more), solve)


def input_x_gradient(
    model: Any, X: Any, *, output: Any = None, background: Any = None, tokenizer: Any = None, **more: Any
) -> Attribution:
    """The gradient times the input, less the background's mean if there is one (Shrikumar et al., 2016)."""

    def solve(passes: Passes) -> Found:
        count = passes.problem.references
        found = at_the_input(
            passes,
            "Gradients",
            lambda batch: {"values": batch.shares, "biases": batch.biases},
            algorithm=f"against {passes.problem.fill if count else 'zeros'}",
        )
        return replace(found, base=base_value(passes, sample_rows(count, _BASE_ROWS, 0))) if count else found

    given = Given(model, X, output, background, tokenizer, **more)
    return explain("Input x gradient", given, solve, Rules(BIASES if background is None else {}))


def smoothgrad(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    budget: int = 50,
    noise: float = 0.15,
    seed: int = 0,
    **more: Any,
) -> Attribution:
    """The mean gradient over ``budget`` noisy copies of the input (Smilkov et al., arXiv:1706.03825).

    Args:
        noise: Its standard deviation: a share of each column's range in a background of several rows, and
            else of the input's own range.
    """
    if not 0 <= noise < np.inf:
        raise InputError(f"noise must be a number of at least 0, got {noise!r}.")

    def solve(passes: Passes) -> Found:
        problem = passes.problem
        rows, draws = pairs(np.arange(len(problem)), np.arange(whole("budget", budget, 2)))
        references = generator(seed, "references").integers(max(1, problem.references), size=budget)[draws]
        passes.predict()

        def ranges(key: Any, own: Any) -> Floats:
            many = len(problem.background.get(key, ())) > 1 and own.ndim == 2
            return np.ptp(
                problem.background[key] if many else own.reshape(len(own), -1),
                axis=int(not many),
                keepdims=True,
            ) + np.zeros((len(own), own[0].size))

        def shift(some: slice) -> Floats:
            distinct, which = np.unique(draws[some], return_inverse=True)
            normal = np.array(
                [generator(seed, "noise", k).standard_normal(problem.cells, np.float32) for k in distinct]
            )
            sizes = np.hstack([ranges(key, own[rows[some]]) for key, own in problem.inputs.items()])
            return noise * normal[which] * np.where(passes.coded, 1, sizes)

        mean = Mean(passes, budget, True)
        with progress("SmoothGrad", len(rows)):
            for batch in passes.run(rows, references if problem.references else None, shift=shift):
                mean.add(rows[batch.some], values=batch.slopes)
        return mean.found(algorithm=f"{budget:,} noisy copies", slopes=True, shape=passes.shape)

    return explain(
        "SmoothGrad", Given(model, X, output, background, tokenizer, **more), solve, fold=lambda _: True
    )


def _guided(trace: Trace, op: Op) -> Any:
    answer = op()
    return trace.ruled(answer.clone(), [answer], lambda slope: [slope.relu()])


def _deconvolved(trace: Trace, op: Op) -> Any:
    return trace.ruled(op(), op.live[:1], lambda slope: [slope.relu()])


DECONVNET = Rules({"rectifier": _deconvolved})


def guided_backprop(
    model: Any, X: Any, *, output: Any = None, background: Any = None, tokenizer: Any = None, **more: Any
) -> Attribution:
    """The gradient in which a rectifier passes back only what is positive (Springenberg et al., 2015)."""
    given = Given(model, X, output, background, tokenizer, **more)
    return explain(
        "Guided backpropagation",
        given,
        lambda p: _slopes(p, "positive gradients"),
        Rules({"rectifier": _guided}),
    )


def deconvolution(
    model: Any, X: Any, *, output: Any = None, background: Any = None, tokenizer: Any = None, **more: Any
) -> Attribution:
    """As `guided_backprop`, but also through units that were off (Zeiler and Fergus, 2014)."""
    given = Given(model, X, output, background, tokenizer, **more)
    return explain("Deconvolution", given, lambda p: _slopes(p, "a deconvnet"), DECONVNET)


def grad_cam(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    layer: Any = None,
    **more: Any,
) -> Attribution:
    """The positive sum of a layer's channels, weighted by their mean gradients (Selvaraju et al., 2017).

    The map is enlarged to the input's shape, and scaled so that its sum stays about the same.

    Args:
        layer: By default the last map of the last convolution's shape.
    """
    if background is not None:
        raise InputError("background has no meaning for grad_cam.")

    def solve(passes: Passes) -> Found:
        (shape, *others), maps = (one.shape[1:] for one in passes.problem.inputs.values()), []
        with progress("Grad-CAM", len(passes.problem)):
            for batch in passes.run(np.arange(len(passes.problem))):
                own = passes.activations.cpu().double()
                if others or own.ndim not in (3, 4, 5):
                    raise InputError(
                        "grad_cam needs one input, and a layer whose output is (rows, channels, ...)."
                    )
                weights = (
                    torch.tensor(batch.slopes)
                    .double()
                    .reshape(*own.shape[:2], -1, batch.slopes.shape[2])
                    .mean(2)
                )
                maps.append(_enlarged(torch.einsum("rco,rc...->ro...", weights, own).relu(), shape))
        return Found(np.concatenate(maps), algorithm=f"a map of {' x '.join(map(str, own.shape[2:]))}")

    given = Given(model, X, output, None, tokenizer, LAST_MAP if layer is None else layer, **more)
    return explain("Grad-CAM", given, solve)


def _enlarged(maps: Any, shape: tuple[int, ...]) -> Floats:
    """(rows, cells, outputs). If the input has one more axis than the map, the shorter end is channels."""
    rank = maps.ndim - 2
    last = len(shape) > rank and shape[-1] < shape[0]
    size, mode = shape[:rank] if last else shape[-rank:], ["linear", "bilinear", "trilinear"][rank - 1]
    large = torch.nn.functional.interpolate(maps, size, mode=mode).movedim(1, -1).numpy()
    channels = np.prod(shape) // np.prod(size)
    large = (
        large.reshape(len(large), *((-1, 1) if last else (1, -1)), large.shape[-1])
        * maps[0, 0].numel()
        / np.prod(shape)
    )
    return large.repeat(channels, axis=2 if last else 1).reshape(len(large), -1, large.shape[-1])
