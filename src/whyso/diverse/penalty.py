"""How much the members' input gradients overlap, and the derivative of that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from whyso.core.arrays import Bools, Ints
from whyso.diverse.stack import Array, Pass

TINY = 1e-8
"""Added to a gradient's squared length."""
FLOOR = 0.5
"""Of a member's total size in `Features`."""


def contrast(scores: Array, chosen: Array) -> Array:
    """The derivative, by the scores, of the number whose input gradient counts.

    A single score is that number. Among several it is the log-odds of the ``chosen`` class, given one-hot.
    """
    if scores.shape[-1] == 1:
        return np.ones_like(scores)
    return chosen - softmax(np.where(chosen > 0, -np.inf, scores), axis=-1)


def unit(gradients: Array) -> tuple[Array, Array]:
    """The gradients at length 1, and their lengths."""
    lengths = np.sqrt(np.einsum("...i,...i->...", gradients, gradients) + TINY)[..., None]
    return gradients / lengths, lengths


def cosines(directions: Array) -> Array:
    """(rows, members, members), from (members, rows, columns) of length 1."""
    by_row = np.ascontiguousarray(directions.swapaxes(0, 1))
    return by_row @ by_row.mT.copy()


def along(gradients: Array, tangents: Array) -> Array:
    """(members, rows, directions), for tangents (rows, directions, columns) or (directions, columns)."""
    return (
        gradients @ tangents.T
        if tangents.ndim == 2
        else (gradients.swapaxes(0, 1) @ tangents.mT).swapaxes(0, 1)
    )


def _others(directions: Array) -> tuple[Array, Array]:
    """For each member the others' directions, each times its cosine; and the sum of the squared cosines."""
    between = cosines(directions) * (1 - np.eye(len(directions), dtype=directions.dtype))
    summed = (between @ directions.swapaxes(0, 1)).swapaxes(0, 1)
    return summed, np.einsum("rab,rab->ar", between, between)[..., None]


@dataclass(frozen=True, eq=False)
class Directions:
    """The squared cosine of two members' gradients: a mean over the rows, and a sum over the pairs."""

    tangents: Array = None
    """What the gradients are first projected on."""

    @property
    def by_row(self) -> bool:
        return self.tangents is not None and self.tangents.ndim == 3

    def __call__(self, gradients: Array, rows: Ints) -> tuple[float, Array]:
        """Its value, and its derivative by ``gradients``, which belong to the training rows ``rows``."""
        tangents = self.tangents[rows] if self.by_row else self.tangents
        directions, lengths = unit(gradients if tangents is None else along(gradients, tangents))
        summed, squares = _others(directions)
        pull = (summed - squares * directions) * (2 / len(rows) / lengths)
        return squares.sum() / 2 / len(rows), pull if tangents is None else along(pull, tangents.mT)


@dataclass(frozen=True, eq=False)
class Features:
    """The squared cosine of the gradients' sizes by feature, so that opposite signs do not cancel.

    A member's total size counts as a constant, so it gains nothing by growing along idle features. That
    size has a floor, or else a member that has learnt nothing yet would be pressed flat.
    """

    owners: Ints
    """The feature that each column belongs to."""
    by_row = False

    def _sizes(self, gradients: Array) -> tuple[Array, Array]:
        """(members, 1, features): root mean squares; and each member's total."""
        squares = np.einsum("mrc,mrc->mc", gradients, gradients) / gradients.shape[1]
        sizes = np.sqrt([np.bincount(self.owners, member) + TINY for member in squares])[:, None]
        return sizes, np.hypot(unit(sizes)[1], FLOOR)

    def __call__(self, gradients: Array, rows: Ints) -> tuple[float, Array]:
        sizes, lengths = self._sizes(gradients)
        summed, squares = _others(sizes / lengths)
        gain = summed * (2 / len(rows) / lengths / sizes)
        return squares.sum() / 2, gradients * gain[..., self.owners].astype(gradients.dtype)

    def deal(self, gradients: Array) -> Bools:
        """(members, columns): each feature goes to the member that gives it the largest share."""
        sizes, lengths = self._sizes(gradients)
        return (sizes / lengths)[:, 0].argmax(axis=0)[self.owners] == np.arange(len(sizes))[:, None]


def penalise(
    probe: Pass,
    chosen: Array,
    overlap: Directions | Features,
    rows: Ints,
    weight: float,
    into: tuple[Array, Array],
) -> None:
    """Add the derivative of ``weight`` times the overlap by the weights and biases."""
    signs = contrast(probe.scores, chosen)
    by_signs = probe.through_gradient(weight * overlap(probe.gradient(signs), rows)[1], into[0])
    if signs.shape[-1] > 1:
        rivals = chosen - signs
        probe.backward(rivals * ((rivals * by_signs).sum(-1, keepdims=True) - by_signs), *into)
    elif probe.stack.softness:
        probe.backward(np.zeros_like(signs), *into)
