"""Feature visualisation of ResNet-50 beside Lucid's recipe.

lucent needs torchvision, so its recipe is written out here. It is spared lucent's enlargement to 224 pixels.
"""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.common import line
from benchmarks.pretrained import MEAN, SPREAD, photographs, resnet50
from whyso import neural
from whyso.neural import objectives

_SIDE, _MOST_STEPS = 128, 512
_MEAN, _SPREAD = torch.tensor([MEAN, SPREAD])[..., None, None]
_STAGES = [f"resnet.encoder.stages.{k}" for k in range(4)]


def _means(model: Any, layer: str, images: Any) -> Any:
    """(images, channels)"""
    return neural.activations(model, (images - _MEAN) / _SPREAD, layer).values.mean(axis=(2, 3))


def _recipe(model: Any, layer: str, channels: list[int]) -> Iterator[Any]:
    """The images after each step."""
    rng, seen = np.random.default_rng(0), {}
    torch.manual_seed(0)
    frequency = np.hypot(np.fft.fftfreq(_SIDE)[:, None], np.fft.rfftfreq(_SIDE))
    gain = torch.tensor(1 / np.maximum(frequency, 1 / _SIDE)).float()[..., None]
    spectrum = (0.01 * torch.randn(len(channels), 3, *frequency.shape, 2)).requires_grad_()
    colours = torch.tensor([[0.26, 0.09, 0.02], [0.27, 0.0, -0.05], [0.27, -0.09, 0.03]])
    colours, adam = colours / colours.norm(dim=0).max(), torch.optim.Adam([spectrum], 0.05)

    def images() -> Any:
        cells = torch.fft.irfft2(torch.view_as_complex(spectrum * gain), (_SIDE, _SIDE), norm="ortho") / 4
        return torch.einsum("oc,nchw->nohw", colours, cells).sigmoid()

    def moved(x: Any, most: int = 1, degrees: float = 0.0) -> Any:
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        across, down = rng.integers(most, size=2) * 2 / x.shape[2]
        matrix = x.new_tensor([[cos, -sin, across], [sin, cos, down]]).expand(len(x), 2, 3)
        return functional.grid_sample(x, functional.affine_grid(matrix, x.shape, False), align_corners=False)

    for _ in range(_MOST_STEPS):
        x = moved(functional.pad(images(), [12] * 4, value=0.5), 8)
        x = functional.interpolate(x, scale_factor=rng.choice(np.linspace(0.9, 1.1, 11)), mode="bilinear")
        x = moved(moved(x, degrees=rng.choice([*range(-10, 11), *[0] * 5])), 4)
        with model.get_submodule(layer).register_forward_hook(lambda _, __, out: seen.update(maps=out)):
            model((functional.interpolate(x, _SIDE, mode="bilinear") - _MEAN) / _SPREAD)
        adam.zero_grad()
        (-seen["maps"][range(len(channels)), channels].mean((1, 2)).sum()).backward()
        adam.step()
        yield images().detach()


def speed() -> None:
    """The recipe runs until its channels' activations add up to those of whyso's defaults."""
    model = resnet50()
    neural.visualize(model, objectives.channel(_STAGES[0], 0), steps=2)
    for layer, channels in [(_STAGES[1], [100]), (_STAGES[2], [100]), (_STAGES[1], list(range(200, 216)))]:
        start = time.perf_counter()
        ours = neural.visualize(model, objectives.channel(layer, channels)).table
        seconds, theirs, live = time.perf_counter() - start, 0.0, ~ours["dead"].to_numpy()
        start = time.perf_counter()
        for step, images in enumerate(_recipe(model, layer, channels), 1):
            theirs += time.perf_counter() - start
            if step % 8 == 0:
                reached = _means(model, layer, images)[range(len(channels)), channels]
                if (share := reached[live].sum() / ours["value"][live].sum()) >= 1:
                    break
            start = time.perf_counter()
        more = f"{step} steps reach {share:.0%} of whyso's activation"
        line(f"{len(channels)} of {layer}", seconds, "Lucid's recipe", theirs, more)


def quality() -> None:
    """Channels and classes drawn by lot, against 40 crops of photographs and under shifts and rescaling."""
    model, rng = resnet50(), np.random.default_rng(0)
    whole = photographs() * _SPREAD + _MEAN
    crops = [whole[..., y : y + _SIDE, x : x + _SIDE] for y, x in [(0, 0), (0, 96), (96, 0), (96, 96)]]
    data = torch.cat([*crops, functional.interpolate(whole, _SIDE, mode="bilinear", antialias=True)])
    for layer in ["resnet.embedder", *_STAGES]:
        best = _means(model, layer, data).max(axis=0)
        channels = rng.choice(len(best), 4, replace=False)
        ours = neural.visualize(model, objectives.channel(layer, channels)).table
        print(
            f"{layer}: {ours['value'].round(1).tolist()} against "
            f"{best[channels].astype(float).round(1).tolist()}",
            flush=True,
        )
    classes, kept = rng.choice(1000, 4, replace=False), []
    images = torch.tensor(neural.visualize(model, objectives.output(classes)).images)
    for scale, shift in [(1, 0), (1, 13), (0.75, 0), (1.33, 0), (0.85, 29)]:
        x = functional.interpolate(images.roll((shift, shift), (2, 3)), scale_factor=scale, mode="bilinear")
        with torch.no_grad():
            kept.append(model((x - _MEAN) / _SPREAD).logits.softmax(1)[range(len(classes)), classes])
    print(
        f"classes {classes.tolist()}: the least probability of {np.size(kept)} changes is {np.min(kept):.3f}"
    )
