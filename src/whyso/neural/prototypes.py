"""Activation maximisation: the input that is most like a class (Simonyan et al., arXiv:1312.6034)."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

from whyso.core.arrays import Floats, dense
from whyso.core.errors import InputError, whole
from whyso.core.progress import advance, progress
from whyso.core.results import Prototypes
from whyso.core.seeds import sample_rows
from whyso.core.table import Table
from whyso.engine.choice import prepare
from whyso.engine.model import Model, adapt, is_module, offers
from whyso.engine.parts.arrays import as_array
from whyso.engine.parts.choice import image_model
from whyso.engine.parts.images import Images, holds_pictures
from whyso.neural.prototype_rows import Aim, ask, best_rows

_MOST_OUTPUTS, _STEPS, _SAMPLE = 20, 200, 64


def prototype(
    model: Any,
    *,
    background: Any = None,
    shape: tuple[int, ...] | None = None,
    output: Any = None,
    l2: float | None = None,
    scale: str | None = None,
    processor: Any = None,
) -> Prototypes:
    """For each output, the input x that makes ``log p(output | x) - l2 * |x|²`` largest.

    Args:
        background: Training inputs. x then counts in standard deviations from their mean, and stays within
            their range. A table's prototype has real categories, and whole numbers where the data do.
        shape: Without a background: that of one input of a torch module. x then counts from 0, and is free.
        l2: By default 0.02. Any other scale than probability takes the place of log p, in standard deviations
            of the background's, and l2 is then 0.25.

    >>> import torch
    >>> from whyso import neural
    >>> neural.prototype(torch.nn.Linear(4, 3), shape=(4,)).inputs.shape
    (3, 4)
    """
    if shape is not None and processor is not None:
        raise InputError("processor is for a background of PIL images, and has no meaning with shape.")
    model, processor = image_model(model, processor)
    if (background is None) == (shape is None):
        raise InputError(
            "Pass the training inputs as background; or else, for a torch module, an input's shape."
        )
    if l2 is not None and not (isinstance(l2, Real) and 0 < float(l2) < np.inf):
        raise InputError(f"l2 must be a number above 0, got {l2!r}.")
    table, images = None, None
    if shape is None and processor is None and not holds_pictures(background) and np.ndim(background) < 3:
        table = prepare(model, Table.of(background, "background"), None)[1]
    elif not is_module(model):
        raise InputError("Only a torch module has prototypes of images or of a shape. Pass a table's rows.")
    elif shape is not None:
        cells = np.zeros((1, *(whole("Each side of shape", side, 1) for side in np.ravel(shape))))
    elif holds_pictures(background) or np.ndim(background) < 5:
        images = Images.of(model, background, processor)
        cells = images.cells
    else:
        cells = as_array("background", background)[0]

    def answers(adapted: Model) -> Floats:
        if table is not None:
            return ask(adapted, table, dense(table.values[sample_rows(len(table), 16 * _SAMPLE, 0)]))
        return adapted(cells[:_SAMPLE], len(cells[:_SAMPLE]))

    classes, scales = offers(model)
    adapted = adapt(model, scale or ("probability" if classes and "probability" in scales else None))
    usual = answers(adapted)
    if scale is None and classes is None and is_module(model) and usual.shape[1] > 1:
        adapted = adapt(model, "probability")
    chosen, labels = adapted.chosen(output, usual.shape[1])
    if output is None and len(chosen) > _MOST_OUTPUTS:
        raise InputError(f"The model has {len(chosen):,} outputs. Choose some with output=.")
    logarithm = adapted.scale == "probability"
    l2 = l2 or (0.02 if logarithm else 0.25)
    aims = [Aim(k, logarithm, float(usual[:, k].std()) or 1.0, l2) for k in chosen]
    fields: dict[str, Any]
    if table is not None:
        found, fields = best_rows(adapted, table, aims, labels)
    else:
        with progress("Prototypes", _STEPS * len(aims)):
            inputs = np.array([_climbed(adapted, cells, aim, shape is None) for aim in aims])
        pictures = images and replace(images, cells=inputs).pictures
        found, fields = adapted(inputs, len(inputs)), {"inputs": inputs, "pictures": pictures}
    return Prototypes(
        method="Prototypes",
        algorithm=f"activation maximisation with l2 = {l2:g}",
        exact=False,
        outputs=labels,
        prediction=found[np.arange(len(chosen)), chosen],
        **fields,
        **adapted.evidence("torch" if table is None else "opaque", []),
    )


def _climbed(model: Model, cells: Any, aim: Aim, bounded: bool) -> Floats:
    """The cells of an image share one spread and range, since a few images say little about each pixel."""
    call: Any = model.call
    centre, spread = cells.mean(axis=0, dtype=np.float64), float(cells.std()) or 1.0
    ends = [(end - centre.ravel()) / spread for end in (cells.min(), cells.max())]

    def loss(z: Floats) -> tuple[Any, Floats]:
        point = centre + spread * z.reshape(centre.shape)
        (value,), slopes = call.gradient(point[None], np.array([aim.output]), lambda leaf: leaf)
        # With a link, the slopes are those of the log-odds.
        gain = 1 - value if call.link else 1 / max(value, 1e-30) if aim.logarithm else 1 / aim.spread
        advance(1)
        return aim.l2 * z @ z - float(aim.worth(value)), 2 * aim.l2 * z - gain * spread * slopes.ravel()

    bounds = Bounds(*ends) if bounded else None
    found = minimize(
        loss, np.zeros(centre.size), jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": _STEPS}
    )
    return centre + spread * found.x.reshape(centre.shape)
