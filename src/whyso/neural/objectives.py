"""What `whyso.neural.visualize` makes large. Objectives add, subtract and scale, and never change.

A list of units gives an image for each. ``at`` is ``"centre"`` or a position ``(down, across)`` in the
layer's map; without it, the mean over all positions counts.

>>> from whyso.neural import objectives
>>> objectives.channel("conv2", [3, 4]) - 0.5 * objectives.total_variation()
Objective(conv2:3 - 0.5 total variation; conv2:4 - 0.5 total variation)
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from whyso.core.errors import InputError, whole

OUTPUT, IMAGE = "", None
"""In place of a layer: the model's own name among its modules, and the image that goes in."""


@dataclass(frozen=True, eq=False)
class Term:
    layer: Any
    score: Callable[[Any, Any], Any]
    """From maps (images, channels, down, across) and these images' units, to (images,)."""
    units: list[Any]
    """One for each image, or one for all."""
    kind: str = "channel"
    """What a unit is: a ``"channel"``, a ``"direction"``, or only a ``"name"``.

    ``"together"`` is a name too, of a term whose images depend on each other.
    """
    at: Any = None
    weights: tuple[float, ...] = (1.0,)

    def name(self, i: int) -> str:
        unit = self.units[i % len(self.units)]
        unit = f"direction {i % len(self.units)}" if self.kind == "direction" else unit
        layer = self.layer if isinstance(self.layer, str | None) else type(self.layer).__name__
        return f"{layer}:" * bool(layer) + str(unit) + f" at {self.at}" * (self.at is not None)

    def __call__(self, maps: Any, which: Any) -> Any:
        if self.at is not None:
            down, across = (side // 2 for side in maps.shape[2:]) if self.at == "centre" else self.at
            maps = maps[:, :, down, across, None, None]
        units = [self.units[i % len(self.units)] for i in which]
        return self.score(maps, units) * maps.new_tensor([self.weights[i % len(self.weights)] for i in which])


@dataclass(frozen=True, eq=False)
class Objective:
    terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        if len(counts := self._counts() - {1}) > 1:
            raise InputError(f"These objectives are for different numbers of images: {sorted(counts)}.")

    def _counts(self) -> set[int]:
        return {len(part) for term in self.terms for part in (term.units, term.weights)}

    def __len__(self) -> int:
        return max(self._counts())

    def __add__(self, other: Any) -> "Objective":
        if isinstance(other, Objective):
            return Objective(self.terms + other.terms)
        return self if isinstance(other, Real) and other == 0 else NotImplemented  # sum() starts at 0

    def __mul__(self, factor: Any) -> "Objective":
        if not isinstance(factor, Real):
            return NotImplemented
        if not np.isfinite(float(factor)):
            raise InputError(f"An objective's factor must be a finite number, got {factor}.")
        return self.weighted([factor])

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Objective":
        return self * -1

    def __sub__(self, other: Any) -> "Objective":
        return self + -other

    def __truediv__(self, divisor: float) -> "Objective":
        return self * (1 / divisor)

    def weighted(self, factors: Any) -> "Objective":
        """With a factor for each image."""
        return Objective(
            tuple(replace(t, weights=tuple(np.multiply(t.weights, factors))) for t in self.terms)
        )

    @property
    def names(self) -> list[str]:
        def words(i: int) -> str:
            signed = []
            for term in self.terms:
                if weight := term.weights[i % len(term.weights)]:
                    factor = "" if abs(weight) == 1 else f"{abs(weight):.2g} "
                    signed.append(f"{'-' if weight < 0 else '+'} {factor}{term.name(i)}")
            return " ".join(signed).removeprefix("+ ")

        return [words(i) for i in range(len(self))]

    def __repr__(self) -> str:
        return f"Objective({'; '.join(self.names)})"


def _of(layer: Any, score: Any, units: Any, kind: str, at: Any = None) -> Objective:
    at = "centre" if isinstance(at, str) and at == "center" else at
    if np.shape(at) == (2,):
        at = tuple(whole("A position", one, 0) for one in at)
    elif at is not None and not (isinstance(at, str) and at == "centre"):
        raise InputError(f"at must be 'centre' or (down, across), got {at!r}.")
    units = list(units if kind == "direction" else np.ravel(np.array(units, object)))
    if not units:
        raise InputError("An objective needs at least one unit.")
    return Objective((Term(layer, score, units, kind, at),))


def _chosen(maps: Any, units: list[int]) -> Any:
    return maps[range(len(maps)), units].mean((1, 2))


def output(which: Any) -> Objective:
    """A class's logit, by its position or label."""
    return _of(OUTPUT, _chosen, which, "channel")


def channel(layer: Any, which: Any) -> Objective:
    """A channel's mean over all positions. ``layer`` is a module of the model, or its name."""
    return _of(layer, _chosen, which, "channel")


def neuron(layer: Any, which: Any, at: Any = "centre") -> Objective:
    """A channel at one position."""
    return _of(layer, _chosen, which, "channel", at)


def direction(layer: Any, vector: Any, at: Any = None, cosine: float = 0.0) -> Objective:
    """The product with a vector over the channels, or each of several, times the cosine to this power."""
    vectors = torch.atleast_2d(
        vector.detach().clone() if torch.is_tensor(vector) else torch.tensor(np.array(vector))
    )
    if vectors.ndim != 2 or not vectors.isfinite().all():
        raise InputError("A direction is a finite number for each channel, or several such rows.")

    def score(maps: Any, units: list[Any]) -> Any:
        own = torch.stack(units).to(maps)[..., None, None]
        product = (maps * own).sum(1)
        return (product * functional.cosine_similarity(maps, own).clamp(min=0.1) ** cosine).mean((1, 2))

    return _of(layer, score, vectors, "direction", at)


def layer(layer: Any, at: Any = None) -> Objective:
    """The mean square of all activations: DeepDream."""
    return _of(layer, lambda maps, _: maps.square().mean((1, 2, 3)), "all", "name", at)


def diversity(layer: Any, count: int = 4) -> Objective:
    """``count`` images that differ: minus the likeness of their channels' Gram matrices, from 0 to 1."""

    def score(maps: Any, _: Any) -> Any:
        cells = maps.flatten(2)
        grams = functional.normalize((cells @ cells.mT).flatten(1))
        return (grams.square().sum(1) - grams @ grams.sum(0)) / (len(maps) - 1)

    return _of(layer, score, ["diversity"] * whole("count", count, 2), "together")


def interpolation(first: Objective, last: Objective, count: int = 5) -> Objective:
    """``count`` images that go from one objective to the other."""
    if not all(isinstance(one, Objective) and len(one) == 1 for one in (first, last)):
        raise InputError("interpolation takes two objectives of one image each.")
    shares = np.linspace(0, 1, whole("count", count, 2))
    return first.weighted(1 - shares) + last.weighted(shares)


def l1() -> Objective:
    """The image's mean distance from grey."""
    return _of(IMAGE, lambda images, _: (images - 0.5).abs().mean((1, 2, 3)), "L1", "name")


def l2() -> Objective:
    """The image's mean squared distance from grey."""
    return _of(IMAGE, lambda images, _: (images - 0.5).square().mean((1, 2, 3)), "L2", "name")


def total_variation() -> Objective:
    """The mean difference between neighbouring pixels, down plus across."""

    def score(images: Any, _: Any) -> Any:
        return sum(images.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3))

    return _of(IMAGE, score, "total variation", "name")
