"""Images, whose parts are pixels, patches or superpixels."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from PIL import Image

from whyso.core.arrays import slices
from whyso.core.errors import InputError, unknown, whole
from whyso.core.extras import require
from whyso.core.results import View
from whyso.core.seeds import sample_rows
from whyso.engine.model import Model, is_module
from whyso.engine.parts.arrays import ArrayParts, as_array

_SUPERPIXELS, _PATCHES_ACROSS, _SAMPLE_IMAGES = 50, 7, 16
_FEW_PIXELS = 1024
_CACHED_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Images:
    cells: Any
    """As the model takes them."""
    feed: Any
    """From such an array to the user's container, if that is another."""
    axis: int | None
    """Of the channels, in one image."""
    source: Any
    processor: Any

    @classmethod
    def of(cls, source: Any, X: Any, processor: Any) -> "Images":
        cells, feed = _read("X", X, source, processor)
        if cells.ndim == 3 and cells.shape[2] == 3 and min(cells.shape[:2]) > 4 and not is_module(source):
            cells = cells[None]  # one colour image
        return cls(cells, feed, _channel_axis(cells.shape), source, processor)

    @property
    def pictures(self) -> list[Any]:
        centre, spread = normalisation(self.processor)
        return as_pictures(self.cells * spread + centre if self.processor else self.cells, self.axis)

    @property
    def area(self) -> tuple[int, ...]:
        """The axes of the height and the width."""
        return tuple(k + 1 for k in range(self.cells.ndim - 1) if k != self.axis)

    def stand_ins(self, background: Any) -> tuple[Any, str]:
        """One colour, or one or more images, with as many axes as ``cells``; and their name."""
        cells, shape = self.cells, self.cells.shape[1:]
        if isinstance(background, str):
            if background not in ("black", "zero"):
                raise unknown("background for images", background, ["black", "zero"])
            if background == "black" and not self.processor and cells.min() < 0:
                raise InputError(
                    "These images are normalised, so 0 is not black. Pass black's value in each channel as "
                    "the background, or 'zero'."
                )
            centre, spread = normalisation(self.processor if background == "black" else None)
            return np.zeros([1] * cells.ndim) - centre / spread, background
        given = _read("background", background, self.source, self.processor)[0]
        if given.ndim < 2 and given.size in (1, 1 if self.axis is None else shape[self.axis]):
            along_channels = [-1 if k == self.axis else 1 for k in range(len(shape))]
            return given.reshape(1, *along_channels), "the given colour"
        if self.axis is None and given.shape == shape[1:]:  # a series, with one value for each feature
            return given[None, None], "the given values"
        if shape not in (given.shape, given.shape[1:]):
            raise InputError(
                f"background must be a colour, or images of shape {shape}, got shape {given.shape}."
            )
        return given.reshape(-1, *shape), "the given image"


def image_parts(
    model: Model,
    images: Images,
    background: Any,
    groups: Any,
    fill: str,
    size: int | None,
    seed: int,
    fine: bool,
) -> ArrayParts:
    """``fine`` makes pixels the default parts of a small image."""
    cells, pictures = images.cells, images.pictures
    if groups is None:
        pixels = pictures[0].shape[0] * pictures[0].shape[1]
        groups = "pixels" if pixels <= (_FEW_PIXELS if fine else _SUPERPIXELS) else "superpixels"
    segments = _segments(pictures, groups)
    views = [
        View(kind="image", picture=p, segments=segments[i % len(segments)]) for i, p in enumerate(pictures)
    ]
    others, left_out, fills = None, 0.0, np.zeros((len(cells), 1), np.intp)
    if background is None or (isinstance(background, str) and background == "mean"):
        stand_ins, words = cells.mean(images.area, np.float64, keepdims=True), "each image's mean colour"
        fills = np.arange(len(cells))[:, None]
    else:
        stand_ins, words = images.stand_ins(background)
        others = stand_ins if len(stand_ins) > 1 else None
    if others is not None and fill == "sample":
        stand_ins = others[sample_rows(len(others), size or _SAMPLE_IMAGES, seed)]
        words = f"{len(stand_ins)} images of the background in turn"
        left_out = 1 - len(stand_ins) / len(others)
        fills = np.broadcast_to(np.arange(len(stand_ins)), (len(cells), len(stand_ins)))
    elif fill == "mode":
        raise InputError("fill='mode' is for tables. For images it is 'mean' or 'sample'.")
    elif others is not None:
        stand_ins = others.mean((0, *images.area), np.float64, keepdims=True)
        words = "the background's mean colour"
    stand_ins = stand_ins if cells.dtype.kind == "f" else np.round(stand_ins)
    layouts = segments if images.axis is None else np.expand_dims(segments, images.axis + 1)
    parts = ArrayParts(model, cells, layouts, stand_ins, fills, words, views, images.feed, others)
    parts.left_out = left_out
    return parts


def holds_pictures(data: Any) -> bool:
    first = data[0] if isinstance(data, list | tuple) and len(data) else data
    return isinstance(first, Image.Image)


def _read(name: str, data: Any, source: Any, processor: Any) -> tuple[Any, Any]:
    if not holds_pictures(data):
        if processor is not None and name == "X":
            raise InputError("With an image processor, X must be PIL images.")
        return as_array(name, data)
    pictures = [data] if isinstance(data, Image.Image) else data
    if processor is not None:
        processed = processor([one.convert("RGB") for one in pictures], return_tensors="pt")
        return as_array(name, processed.pixel_values)
    if is_module(source):
        raise InputError("A torch module needs its images as a tensor, or PIL images with processor=.")
    cells = as_array(name, [one.convert("L" if one.mode == "L" else "RGB") for one in pictures])[0]
    return cells, lambda batch: [Image.fromarray(one) for one in batch]


def _channel_axis(shape: tuple[int, ...]) -> int | None:
    """Among the axes of one image."""
    if len(shape) not in (3, 4):
        raise InputError(
            "Images must have shape (images, height, width), with any channels before the height or after "
            f"the width. X has shape {shape}."
        )
    return None if len(shape) == 3 else 2 if shape[3] <= 4 and shape[3] < shape[1] else 0


def normalisation(processor: Any) -> tuple[Any, Any]:
    """The mean and spread, of values from 0 to 1, that the processor takes out."""
    if not getattr(processor, "do_normalize", False):
        return 0.0, 1.0
    return np.reshape(processor.image_mean, (-1, 1, 1)), np.reshape(processor.image_std, (-1, 1, 1))


def as_pictures(cells: Any, axis: int | None) -> list[Any]:
    """Each image's bytes to show, with any colours last. Values run to 1, to 255, or to their largest."""
    cells = cells if axis is None else np.moveaxis(cells, axis + 1, 3)
    if cells.ndim == 4:
        cells = cells[..., :3] if cells.shape[3] in (3, 4) else cells.mean(axis=3)
    pictures: list[Any] = []
    within = tuple(range(1, cells.ndim))
    for some in slices(len(cells), _CACHED_CELLS / cells[0].size):
        own = cells[some].astype(np.result_type(cells, np.float32))
        low, high = np.minimum(own.min(within, keepdims=True), 0), own.max(within, keepdims=True)
        usual = np.where(high <= 1.01, 1, np.where((high > 64) & (high <= 255), 255, high))
        span = np.where(low > -0.01, usual, high) - low
        own -= low
        own *= 255 / np.where(span == 0, 1, span)
        pictures += list(own.round(out=own).clip(0, 255, out=own).astype(np.uint8))
    return pictures


def _segments(pictures: list[Any], groups: Any) -> Any:
    """(1 or images, height, width), each numbered from 0 without gaps."""
    shape = pictures[0].shape[:2]
    if isinstance(groups, str):
        if groups == "superpixels":
            groups = [_superpixels(picture) for picture in pictures]
        elif groups in ("pixels", "patches"):
            groups = 1 if groups == "pixels" else -(-max(shape) // _PATCHES_ACROSS)
        else:
            raise unknown("groups for images", groups, ["superpixels", "patches", "pixels"])
    if isinstance(groups, Integral):
        down, across = np.indices(shape) // whole("A patch's side", groups, 1)
        groups = down * shape[1] + across
    labels = np.asarray(groups)
    if labels.dtype.kind not in "biu" or labels.shape not in (shape, (1, *shape), (len(pictures), *shape)):
        raise InputError(
            "groups for images is 'superpixels', 'patches', 'pixels', a patch's side, or whole numbers of "
            f"shape {shape} that label the pixels, for all images or for each."
        )
    labels = labels.reshape(-1, *shape)
    return np.array([np.unique(one, return_inverse=True)[1].reshape(shape) for one in labels], np.int32)


def _superpixels(picture: Any) -> Any:
    hint = "groups='patches' does without."
    slic = require("skimage.segmentation", "images", "Finding superpixels", hint).slic
    compactness, axis = (20, -1) if picture.ndim == 3 else (0.3, None)
    return slic(picture, _SUPERPIXELS, compactness=compactness, channel_axis=axis)
