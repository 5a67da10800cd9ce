"""DeepLIFT, LRP and deep Taylor: one backward pass under a table of rules."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from whyso.core.errors import InputError, unknown
from whyso.core.results import Attribution
from whyso.engine.torch_model import predicts_tokens
from whyso.neural import deeplift_table, lrp_table
from whyso.neural import rules as layer_rules
from whyso.neural.averaging import at_the_input, over_references, references_for
from whyso.neural.explaining import explain
from whyso.neural.passes import Passes
from whyso.neural.problem import Found
from whyso.neural.reading import Given
from whyso.neural.rules import Rule
from whyso.neural.tracing.operations import Op

_NAMED = ("epsilon", "gamma", "z_plus", "alpha_beta", "z_box", "w_square", "flat")
_PLACES = ("first", "conv", "dense")


def deeplift(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    rule: str = "rescale",
    background_size: int | None = None,
    seed: int = 0,
    **more: Any,
) -> Attribution:
    """Parts of the output less the background's (Shrikumar et al., 2017). With many rows, DeepSHAP.

    Args:
        rule: ``"rescale"``, ``"reveal_cancel"``, or ``"genomics"``: the latter after dense layers alone.
        background_size: The most rows of the background to use.

    >>> import torch
    >>> from whyso import neural
    >>> neural.deeplift(torch.nn.ReLU(), torch.tensor([[3.0]]), background=[-1.0]).values
    array([[[3.]]])
    """
    if rule not in deeplift_table.RULES:
        raise unknown("rule", rule, deeplift_table.RULES)

    def solve(passes: Passes) -> Found:
        used, unseen, note = references_for(passes.problem, 2**17, background_size, seed)
        algorithm = f"{rule.replace('_', ' ')} rule, against {passes.problem.fill}"
        found = over_references(
            passes,
            "DeepLIFT",
            used,
            unseen,
            lambda batch: {"values": batch.shares, "base": batch.base},
            True,
            algorithm=algorithm,
        )
        rest = np.abs(passes.prediction - found.base - found.values.sum(axis=1))
        size = (
            np.abs(passes.prediction - found.base)
            + (np.abs(passes.prediction) + np.abs(found.values).sum(axis=1)) / 100
        )
        if (
            passes.layer is None
            and passes.dtype.itemsize > 2
            and (missed := (rest > 0.01 * size).any(axis=1).sum())
        ):
            note += f" For {missed:,} inputs the sum is off: the output jumps, or a step is scripted."
        return replace(found, note=note.strip())

    given = Given(model, X, output, background, tokenizer, **more)
    return explain(
        "DeepLIFT",
        given,
        solve,
        deeplift_table.RULES[rule],
        compared=True,
        fold=lambda problem: len(problem) * max(1, problem.references) > 1,
    )


def lrp(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    rule: Any = None,
    attention: str = "attnlrp",
    **more: Any,
) -> Attribution:
    """Layer-wise relevance propagation (Bach et al., 2015): the output, passed back layer by layer.

    Its inventors hold patents on it (EP 3271863, US 12061966), which commercial users should check.

    Args:
        rule: For all layers: ``"0"``, or one of `whyso.neural.rules` or its name. Or a dict of rules by
            ``"first"``, ``"conv"``, ``"dense"`` and the names of modules. By default z-box for a first 2-D
            convolution, unstrided z⁺ for other convolutions, gamma for dense layers on an image's
            patches, and LRP-0 for other dense layers.
        attention: ``"attnlrp"``, or ``"cp"`` to hold attention weights constant.
        background: The input is taken less its mean. What that mean explains counts among the biases.

    >>> import torch
    >>> from whyso import neural
    >>> neural.lrp(torch.nn.Linear(3, 1), torch.ones(1, 3), rule="epsilon").conservation.columns.tolist()
    ['total', 'input', 'biases', 'remainder']
    """
    if attention not in ("attnlrp", "cp"):
        raise unknown("rule for attention", attention, ["attnlrp", "cp"])
    chosen = {place: _rule(one) for place, one in rule.items()} if isinstance(rule, Mapping) else {}
    if rule is not None and not isinstance(rule, Mapping):
        one = _rule(rule)
        chosen = dict.fromkeys(["first"] if hasattr(one, "first_only") else _PLACES, one)
    usual = {"conv": layer_rules.unstrided(layer_rules.z_plus()), "dense": None}

    pictured = False

    def choose(op: Op, name: str, first: bool) -> Rule | None:
        nonlocal pictured
        pictured |= first and op.name == "conv2d"
        kind, inside = "conv" if op.name.startswith("conv") else "dense", name.split(".")
        within = [".".join(inside[:depth]) for depth in range(len(inside), 0, -1)]
        for place in [*(one for one in within if one not in _PLACES), *["first"] * first, kind]:
            if place in chosen:
                return chosen[place]
        if kind == "dense" and pictured and op.live[0].ndim > 2:
            return layer_rules.gamma()  # in a vision transformer, LRP-0 is noise
        return layer_rules.z_box() if first and op.name == "conv2d" and background is None else usual[kind]

    def solve(passes: Passes) -> Found:
        if places := [place for place in chosen if place not in _PLACES]:
            modules = dict(passes.problem.module.named_modules())
            for place in (place for place in places if place not in modules):
                raise unknown("layer", place, [*_PLACES, *filter(None, modules)])
            passes.names = {id(part): name for name, part in passes.problem.module.named_parameters()}
        passes.centred = predicts_tokens(passes.problem.module) and passes.problem.link is None
        words = f"rule {rule}" if isinstance(rule, str) else "the given rules"
        return _relevance(passes, "the default rules" if rule is None else words)

    given = Given(model, X, output, background, tokenizer, **more)
    return explain(
        "LRP", given, solve, lrp_table.table(choose, attention == "attnlrp"), scores=True, fold=lambda _: True
    )


def deep_taylor(
    model: Any,
    X: Any,
    *,
    output: Any = None,
    background: Any = None,
    tokenizer: Any = None,
    bounds: Any = None,
    **more: Any,
) -> Attribution:
    """Deep Taylor decomposition of a positive output (Montavon et al., 2017): LRP with z⁺ and no biases.

    Args:
        bounds: ``(low, high)`` of the input, for z-box in the first layer. By default an image's own range;
            any other input is unbounded, and gets the squared weights.
    """
    if background is not None:
        raise InputError("background has no meaning for deep_taylor, which finds a root for each unit.")

    def choose(op: Op, name: str, first: bool) -> Rule:
        if first and (bounds is not None or op.name == "conv2d"):
            return layer_rules.z_box(*bounds or ())
        return layer_rules.w_square() if first else layer_rules.unstrided(layer_rules.z_plus(bias=False))

    def solve(passes: Passes) -> Found:
        found = _relevance(passes, "z⁺ rule")
        reached = found.values.sum(axis=1)
        failed = (reached <= 0) & (passes.prediction != 0)
        note = f"{failed.sum():,} outputs are negative or come from a bias. Deep Taylor gives those zeros."
        return replace(
            found,
            values=found.values * ~failed[:, None],
            biases=found.biases * ~failed,
            note=note * bool(failed.any()),
        )

    given = Given(model, X, output, None, tokenizer, **more)
    rules = lrp_table.table(choose, False)
    rules = replace(rules, table={**rules.table, "add": lrp_table.positive_sum})
    return explain("Deep Taylor", given, solve, rules, scores=True, fold=lambda _: True)


def _rule(given: Any) -> Rule | None:
    if callable(given):
        return given() if any(given is getattr(layer_rules, name) for name in _NAMED) else given
    spelt = "".join(filter(str.isalnum, str(given).lower().replace("+", "plus").replace("squared", "square")))
    if spelt in ("0", "zero"):
        return None
    for name in (name for name in _NAMED if name.replace("_", "") == spelt):
        return getattr(layer_rules, name)()
    raise unknown("rule", given, ["0", *_NAMED])


def _relevance(passes: Passes, algorithm: str) -> Found:
    """What reaches neither the cells' differences from the reference nor a bias stays in the remainder."""

    def part(batch: Any) -> dict[str, Any]:
        return {"values": batch.shares, "biases": batch.biases + batch.reference, "base": batch.base}

    return at_the_input(passes, "LRP", part, algorithm=algorithm)
