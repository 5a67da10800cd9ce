"""How images get into a model: their size, channels and normalisation."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from PIL import Image, ImageOps

from whyso.core.errors import InputError, whole
from whyso.engine.parts.images import as_pictures, normalisation
from whyso.engine.torch_model import as_tensor

Size: TypeAlias = tuple[int, int]
_MOST_SIDE = 2048
_PHOTOGRAPHS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")


@dataclass(frozen=True, eq=False)
class Intake:
    module: Any
    processor: Any
    mean: Any
    """Of values from 0 to 1, as is ``spread``; (channels, 1, 1)."""
    spread: Any
    size: Size | None
    """That of its training images, if the model tells."""
    notes: list[str]

    @classmethod
    def of(cls, module: Any, processor: Any, normalize: Any) -> "Intake":
        if processor is not None and normalize is not None:
            raise InputError("Pass processor or normalize, not both.")
        if processor is None and normalize is None and getattr(module, "name_or_path", None):
            from transformers import AutoImageProcessor

            with suppress(OSError, ValueError):
                processor = AutoImageProcessor.from_pretrained(module.name_or_path)
        timm = getattr(module, "pretrained_cfg", None) or {}
        sides = [*timm.get("input_size", ())][1:] or getattr(getattr(module, "config", 0), "image_size", None)
        if processor is not None:
            normalize = normalisation(processor)
            sides = processor(Image.new("RGB", (64, 64)), return_tensors="pt").pixel_values.shape[2:]
        elif normalize is None and "mean" in timm:
            normalize = timm["mean"], timm["std"]
        first = next((part for part in module.modules() if isinstance(part, torch.nn.Conv2d)), None)
        try:
            given = (0, 1) if normalize is None else normalize
            mean, spread = (np.array(one, float).reshape(-1, 1, 1) for one in given)
            channels = first.in_channels if first else 3 if normalize is None else len(mean)
            mean, spread = (
                as_tensor(module, np.broadcast_to(one, (channels, 1, 1))) for one in (mean, spread)
            )
        except (TypeError, ValueError):
            spread = None
        if spread is None or not (spread > 0).all():
            raise InputError(
                f"normalize is (mean, std), each one number or one for a channel, got {normalize}."
            )
        note = "The model is taken to see values from 0 to 1. If it does not, pass normalize=(mean, std)."
        return cls(module, processor, mean, spread, as_size(sides), [note] * (normalize is None))

    @property
    def channels(self) -> int:
        return len(self.mean)

    def normalised(self, images: Any) -> Any:
        return (images.to(self.mean) - self.mean) / self.spread

    def pictures(self, cells: Any) -> list[Any]:
        """A batch of the model's inputs, as in `View`."""
        return as_pictures((cells.detach() * self.spread + self.mean).float().numpy(force=True), 0)

    def batch(self, images: Any, size: Size | None) -> Any:
        """An array (images, channels, height, width) is as the model takes it already."""
        cells = as_tensor(self.module, images).detach()
        if cells.shape[1] != self.channels or not torch.stack(cells.aminmax()).isfinite().all():
            raise InputError(
                f"An image must be finite numbers of shape ({self.channels}, height, width), as the "
                f"model takes it, or a PIL image or a file. Got shape {tuple(cells.shape[1:])}."
            )
        if size not in (None, cells.shape[2:]):
            raise InputError(
                f"size is {size}, and an image is {tuple(cells.shape[2:])}. Arrays are not resized."
            )
        return cells

    def cells(self, item: Any, size: Size | None) -> Any:
        """One of `items`, as the model takes it."""
        if isinstance(item, torch.Tensor | np.ndarray):
            return self.batch(item.reshape(1, -1, *item.shape[-2:]), size)[0]
        image = _opened(item).convert("L" if self.channels == 1 else "RGB")
        if self.processor is not None and size is None:
            return as_tensor(self.module, self.processor(image, return_tensors="pt").pixel_values[0])
        size = size or self.size
        if size is None and max(image.size) > _MOST_SIDE // 4:
            raise InputError(
                "The model does not tell the size of its images. Give the size that it was trained on."
            )
        pixels = np.atleast_3d(np.asarray(ImageOps.fit(image, size[::-1]) if size else image)) / 255
        return self.normalised(torch.tensor(pixels).movedim(2, 0))


def as_size(size: Any) -> Size | None:
    if size is None:
        return None
    if np.shape(size) not in ((), (2,)):
        raise InputError(f"size is one number or (height, width), got {size!r}.")
    height, width = (whole("size", side, 2) for side in np.broadcast_to(size, 2).tolist())
    if max(height, width) > _MOST_SIDE:
        raise InputError(f"size may be at most {_MOST_SIDE:,} pixels, got {size!r}.")
    return height, width


def _opened(item: Any) -> Image.Image:
    """Upright, and with white behind whatever is transparent."""
    try:
        with ExitStack() as stack:
            image = item if isinstance(item, Image.Image) else stack.enter_context(Image.open(item))
            image = ImageOps.exif_transpose(image)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {item} as an image: {error}.") from error
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def items(X: Any) -> Iterator[Any]:
    """Single images out of files, folders, PIL images, arrays, data sets and their loaders, one at a time."""
    if isinstance(X, str | os.PathLike) and Path(X).is_dir():
        kinds = {end for end, kind in Image.registered_extensions().items() if kind in _PHOTOGRAPHS}
        files = (path for path in sorted(Path(X).rglob("*")) if path.suffix.lower() in kinds)
        yield from (path for path in files if not any(p.startswith(".") for p in path.relative_to(X).parts))
    elif isinstance(X, str | os.PathLike | Image.Image):
        yield X
    elif isinstance(X, torch.Tensor | np.ndarray):
        if X.ndim not in (2, 3, 4):
            raise InputError(f"Images have shape (images, channels, height, width), got {tuple(X.shape)}.")
        yield from X if X.ndim == 4 or (X.ndim == 3 and len(X) > 4 and X.shape[2] > 4) else [X]
    elif isinstance(X, Mapping) and (key := next(filter(X.__contains__, ["pixel_values", "image"]), None)):
        yield from items(X[key])
    elif not isinstance(X, Mapping) and (hasattr(X, "__iter__") or hasattr(X, "__getitem__")):
        for one in X:
            labelled = isinstance(one, list | tuple) and not isinstance(one[-1], Image.Image | os.PathLike)
            yield from items(one[0] if labelled else one)
    else:
        raise InputError(f"X must be images, their files or a folder, got {type(X).__name__}.")
