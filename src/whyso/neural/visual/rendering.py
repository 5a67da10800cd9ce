"""Images that excite a network's units (Olah, Mordvintsev and Schubert, "Feature Visualization", 2017)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from whyso.core.arrays import Ints
from whyso.core.errors import InputError, unknown, whole
from whyso.core.progress import advance, progress
from whyso.core.results import Visuals
from whyso.core.seeds import generator
from whyso.core.words import series
from whyso.neural.objectives import OUTPUT, Objective
from whyso.neural.tracing.trace import Rules
from whyso.neural.visual.ascent import Ascent
from whyso.neural.visual.canvases import CANVASES, framed, resized, shaken
from whyso.neural.visual.goals import SOFT, Goal, layers_of
from whyso.neural.visual.intake import Size, as_size
from whyso.neural.visual.toolbox import PRESETS, Toolbox
from whyso.neural.visual.viewer import Viewer

_SIDE, _STEPS = 128, 128
_COARSE = ((0.45, 0.5), (0.8, 0.72))  # until this share of the steps, the model sees this share of the side


def visualize(
    model: Any,
    objective: Objective,
    *,
    size: Any = None,
    steps: int | None = None,
    seed: int = 0,
    image: str | None = None,
    robust: bool | None = None,
    toolbox: int | Toolbox | None = None,
    processor: Any = None,
    normalize: Any = None,
) -> Visuals:
    """Images that make ``objective`` large: ``.images`` is (n, channels, height, width), from 0 to 1.

    Args:
        size: A side, or (height, width). By default the model's own for a class, and 128 for a hidden unit.
        image: How the image is made: ``"fourier"``, ``"pixels"``, ``"phase"`` or ``"cppn"``.
        robust: False climbs the true gradient of the image as it is, with no random shifts, turns or scaling.
        toolbox: A preset from 1 to 4, or a `Toolbox`: plain pixels under the toolbox's regularisers.
        processor: An image processor, if it is not the one that was published with the model.
        normalize: Or else ``(mean, std)``, which the model's inputs had taken out, of values from 0 to 1.

    >>> import torch
    >>> from whyso import neural
    >>> model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 5))
    >>> neural.visualize(model, neural.objectives.channel("0", [2, 5]), size=32, steps=20).images.shape
    (2, 3, 32, 32)
    """
    if toolbox is not None and (image, robust) != (None, None):
        raise InputError("image and robust have no meaning with toolbox, which has plain pixels.")
    if image not in (None, *CANVASES):
        raise unknown("kind of image", image, CANVASES)
    if not isinstance(toolbox, Toolbox | None):
        if toolbox not in list(PRESETS):
            raise unknown("preset", toolbox, PRESETS)
        toolbox = PRESETS[toolbox]
    recipe = Recipe(size, steps, seed, image or "fourier", robust is None or robust, toolbox)
    return recipe.render(Viewer(model, processor, normalize), objective)


@dataclass(frozen=True)
class Recipe:
    size: Any = None
    steps: int | None = None
    seed: int = 0
    image: str = "fourier"
    robust: bool = True
    toolbox: Toolbox | None = None

    def render(self, viewer: Viewer, objective: Objective) -> Visuals:
        layers = layers_of(viewer, objective)
        usual = 4 * _STEPS if self.image == "cppn" else _STEPS if OUTPUT in layers else _STEPS // 2
        usual = self.toolbox.steps if self.toolbox else usual
        steps = usual if self.steps is None else whole("steps", self.steps, 1)
        size, seen = _sizes(viewer, layers, as_size(self.size))
        goal = Goal(viewer, objective, seen)
        with viewer.working(), progress("Visualising", steps * len(objective)):
            parts = [self._drawn(goal, which, size, steps) for which in goal.batches()]
        images, values, dead, beaten, redrawn = map(np.concatenate, zip(*parts, strict=True))
        images[dead] = 0.5
        table = pd.DataFrame({"objective": goal.names, "value": values, "dead": dead})
        grainy = redrawn & ~beaten
        told = [
            (grainy, "The usual steps did not excite {}, so that image is unshaken, and may be grainy."),
            (beaten & ~dead, "Plain grey or noise excites {} as much as its image does."),
            (dead, "No image moves {}: dead, and shown in plain grey."),
        ]
        notes = [note.format(series(table["objective"][some])) for some, note in told if some.any()]
        if self.toolbox:
            how = "the toolbox's regularisers"
        else:
            how = f"a {self.image} image, shaken" if self.robust else f"a {self.image} image"
        return Visuals(
            method="Feature visualisation",
            algorithm=f"{steps:,} steps on {how}",
            images=images,
            table=table,
            notes=viewer.intake.notes + notes,
        )

    def _drawn(self, goal: Goal, which: Ints, size: Size, steps: int) -> tuple[Any, ...]:
        """The images, what `Goal.judged` says of them, and which were drawn again."""
        images, redrawn = self._climb(goal, which, size, steps), np.zeros(len(which), bool)
        values, dead, beaten = goal.judged(images, which)
        for image in ("fourier", "pixels"):  # some units are hard to wake, or see only the finest detail
            again = dead if self.toolbox else beaten & self.robust
            if again.any() and not goal.together:
                plain = Recipe(seed=self.seed, image=image, robust=False)
                images[again], redrawn[again] = plain._climb(goal, which[again], size, _STEPS // 2), True
                values, dead, beaten = goal.judged(images, which)
        return images.numpy(force=True), values, dead, beaten, redrawn

    def _climb(self, goal: Goal, which: Ints, size: Size, steps: int) -> Any:
        intake = goal.viewer.intake
        like = intake.mean.to(torch.promote_types(intake.mean.dtype, torch.float32))
        starts = [generator(self.seed, "start", int(i) if goal.together else 0) for i in which]

        def draw(*shape: int) -> Any:
            return like.new_tensor(np.array([rng.standard_normal(shape) for rng in starts]))

        score = partial(goal.score, which=which)
        if self.toolbox:
            mean = like if like.any() else like + 0.5
            start = draw(intake.channels, *size)
            return self.toolbox.climb(lambda images: score(resized(images, goal.size)), start, mean, steps)
        canvas, rng = CANVASES[self.image](draw, intake.channels, size), generator(self.seed, "shaking")
        numbers = [one.requires_grad_() for one in canvas.numbers]
        ascent, stages, pace = Ascent(numbers), _stages(goal) if self.robust else [], _STEPS / steps
        for step in range(steps):
            done, images = step / steps, canvas.render(*numbers)
            seen = next((coarse for until, coarse in stages if done < until), goal.size)
            if stages:  # a class is otherwise mostly its scenery, with the object at some edge
                images = framed(images, 0.4 / (1 - done))
            zoom = 1.3 if stages else 1.1
            images = shaken(images, seen, rng, zoom) if self.robust else resized(images, seen)
            # Without soft gates, a unit that is off at the start would stay off.
            waking = not self.robust and done < 0.2
            rules = SOFT if self.robust or waking else Rules({})
            slopes = torch.autograd.grad(score(images, rules=rules, centred=waking).sum(), numbers)
            cooling = min(1, 3 * (1 - done))
            ascent.step(slopes, canvas.rate * pace**0.5 * cooling)
            if self.robust:
                numbers[0].data *= 1 - canvas.decay(seen[0] / size[0]) * min(1, pace) * cooling
            advance(len(which))
        return canvas.render(*numbers).detach()


def _sizes(viewer: Viewer, layers: set[str], size: Size | None) -> tuple[Size, Size]:
    """That of the images, and that at which the model sees them: its own, if it takes no other."""
    own = viewer.intake.size
    small = own if own and (OUTPUT in layers or max(own) < _SIDE) else (_SIDE, _SIDE)
    seen = size or small
    seen = own if own and not viewer.reaches(layers, seen) else seen
    return size or seen, seen


def _stages(goal: Goal) -> list[tuple[float, Size]]:
    """Until which share of the steps the model sees which smaller size.

    Only a unit that sees the whole image knows its object at any scale; an edge's would come out too wide.
    """
    if OUTPUT not in goal.layers or len(goal.layers) > 1 or min(goal.size) < _SIDE:
        return []
    sizes = [(until, (round(goal.size[0] * share), round(goal.size[1] * share))) for until, share in _COARSE]
    return [(until, size) for until, size in sizes if goal.viewer.reaches(goal.layers, size)]
