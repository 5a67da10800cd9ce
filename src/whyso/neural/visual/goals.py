"""An objective, checked against one model and ready to climb."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from whyso.core.arrays import Ints, slices
from whyso.core.errors import InputError, ModelError, whole
from whyso.engine.model import adapt
from whyso.neural.objectives import IMAGE, OUTPUT, Objective, Term
from whyso.neural.tracing.operations import Op, pulled_back
from whyso.neural.tracing.trace import Rules, Trace
from whyso.neural.visual.canvases import resized
from whyso.neural.visual.intake import Size
from whyso.neural.visual.viewer import Viewer

_SOFTNESS = 0.15  # of a layer's root mean square; at 0.5 the gradient no longer leads uphill
_TRUE = Rules({})


def _soft_gate(trace: Trace, op: Op) -> Any:
    """A unit that is nearly on passes nearly half of its gradient (Satkiewicz, arXiv:2507.22832)."""
    if op.name != "relu":
        return op()
    own = op.live[0].detach()
    sizes = torch.linalg.vector_norm(own, dim=[*range(1, own.ndim)], keepdim=True) / own[0].numel() ** 0.5
    gate = (own / (_SOFTNESS * sizes + 1e-6)).sigmoid_()
    return trace.ruled(own.relu(), op.live[:1], lambda slope: [slope * gate])


def spread_pool(trace: Trace, op: Op) -> Any:
    """A window's gradient goes to all of its cells, and not to the largest alone."""
    if op.name != "max_pool2d" or op.arg(4, "dilation", 1) not in (1, (1, 1)):
        return op()
    window = (
        op.arg(1, "kernel_size"),
        op.arg(2, "stride"),
        op.arg(3, "padding", 0),
        op.arg(5, "ceil_mode", False),
    )
    own = op.live[0].detach()
    return trace.ruled(
        op.on(own),
        op.live,
        lambda slope: pulled_back(lambda x: functional.avg_pool2d(x, *window), [own], slope),
    )


SOFT = Rules({"rectifier": _soft_gate, "max": spread_pool})


def layers_of(viewer: Viewer, objective: Any) -> set[str]:
    if not isinstance(objective, Objective):
        raise InputError(
            f"objective must come from neural.objectives, such as objectives.output(3), got {objective!r}."
        )
    layers = {viewer.name(term.layer) for term in objective.terms if term.layer is not IMAGE}
    if not layers:
        raise InputError("This objective is only about the image. Add one about the model.")
    return layers


class Goal:
    """``size`` is that at which the model sees the images."""

    def __init__(self, viewer: Viewer, objective: Objective, size: Size) -> None:
        self.viewer, self.size, self.layers = viewer, size, layers_of(viewer, objective)
        shown, self.terms = zip(*map(self._bound, objective.terms), strict=True)
        self.names = Objective(shown).names
        self._units = [term for term in self.terms if term.layer is not IMAGE and term.kind != "together"]
        self.together = any(term.kind == "together" for term in self.terms)

    def _bound(self, term: Term) -> tuple[Term, Term]:
        """With units as people name them, and as positions."""
        if term.layer is IMAGE:
            return term, term
        term = replace(term, layer=self.viewer.name(term.layer))
        channels, *sides = self.viewer.shape(term.layer, self.size)
        if isinstance(term.at, tuple) and any(np.greater_equal(term.at, sides)):
            raise InputError(
                f"{term.layer} has {sides[0]} x {sides[1]} positions here, and none is {term.at}."
            )
        if term.kind == "direction" and len(term.units[0]) != channels:
            raise InputError(f"{term.layer} has {channels} channels, and the direction {len(term.units[0])}.")
        if term.layer == OUTPUT and term.kind == "channel":
            model = adapt(self.viewer.module, None)
            units = [_spelt_out(unit, model.classes or []) for unit in term.units]
            positions, labels = model.chosen(units, channels)
            labels = labels if model.classes else [f"output {label}" for label in labels]
            return replace(term, units=labels), replace(term, units=positions.tolist())
        if term.kind == "channel":
            most = max(whole("A channel", one, 0) for one in term.units)
            if most >= channels:
                raise InputError(f"{term.layer} has channels 0 to {channels - 1}, and none is {most}.")
        return term, term

    def batches(self) -> list[Ints]:
        count = len(self.names)
        most = count if self.together else self.viewer.room(self.layers, self.size)
        return [np.arange(count)[some] for some in slices(count, most)]

    def score(self, images: Any, which: Ints, rules: Rules = _TRUE, centred: bool = False) -> Any:
        """(images,), for images from 0 to 1 at a size that the model takes.

        ``centred`` asks only for the centre: a sparse unit may fire at one place and never everywhere.
        """
        maps = self._maps(images, rules)
        terms = [replace(t, at=t.at or "centre") if centred and t in self._units else t for t in self.terms]
        return sum(term(maps.get(term.layer, images), which).to(images) for term in terms)

    def _maps(self, images: Any, rules: Rules) -> dict[str, Any]:
        maps = self.viewer.maps(self.viewer.intake.normalised(images), self.layers, rules)
        if not all(one.requires_grad for one in maps.values()):
            raise ModelError("This layer's output has no gradient with respect to the image.")
        if not all(one.detach().sum(dtype=images.dtype).isfinite() for one in maps.values()):
            raise ModelError("The model returned NaN or infinity for an image.")
        return maps

    def judged(self, images: Any, which: Ints) -> tuple[Any, Any, Any]:
        """Each image's value; whether its units answer it as they do grey and noise; and whether no more."""
        images = resized(images, self.size).clone().requires_grad_()
        own, dead = self._maps(images, _TRUE), np.full(len(images), bool(self._units))
        noise = images.new_tensor(np.random.default_rng(0).random(images.shape[1:]))[None]
        beaten = np.zeros(len(images), bool)
        for probe in (0 * noise + 0.5, noise) if self._units else ():
            others, lead = self._maps(probe.requires_grad_(), _TRUE), images.new_zeros(len(images))
            for term in self._units:
                other, unweighted = others[term.layer].expand_as(own[term.layer]), replace(term, weights=(1,))
                gap = unweighted(own[term.layer], which) - unweighted(other, which)
                dead &= (gap.abs() <= 1e-4 * other.abs().mean()).numpy(force=True)
                lead = lead + term(own[term.layer], which) - term(other, which)
            beaten |= (lead <= 0).numpy(force=True)
        values: Any = sum(term(own.get(term.layer, images), which).double() for term in self.terms)
        return values.numpy(force=True), dead, beaten | dead


def _spelt_out(label: Any, classes: list[Any]) -> Any:
    """ImageNet's labels are lists, such as "tabby, tabby cat". Any name that no other class has will do."""
    having = [one for one in classes if label in str(one).split(", ")]
    return having[0] if label not in classes and len(having) == 1 else label
