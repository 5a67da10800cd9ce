"""Attribution by backward passes, for any torch module and for scikit-learn's MLPs (docs/neural.md).

Every method takes ``(model, X, *, output, background, tokenizer)`` and returns a `whyso.Attribution`, whose
``conservation`` says how much of the output reached the input. They also take:

    layer: A module of the model, or its name. The values then have the shape of its output.
    scale: ``"probability"`` puts a softmax on a module's scores.
    processor: A Hugging Face image processor, for PIL images.
    prefix: What an encoder-decoder has written so far.
    to: ``"rows"`` explains an in-context model by its training rows.

`visualize` and its kin draw what a vision model has learnt (docs/visualisation.md).
"""

# ruff: noqa: E402
from importlib import import_module
from typing import TYPE_CHECKING, Any

from whyso.core.extras import require

require("torch", "torch", "whyso.neural")

from whyso.neural import objectives, rules
from whyso.neural.attention_methods import attention, attention_flow, chefer, rollout
from whyso.neural.gradients import (
    deconvolution,
    grad_cam,
    gradient,
    guided_backprop,
    input_x_gradient,
    smoothgrad,
)
from whyso.neural.paths import expected_gradients, integrated_gradients
from whyso.neural.propagation import deep_taylor, deeplift, lrp
from whyso.neural.roots import taylor
from whyso.neural.visual.examples import top_inputs
from whyso.neural.visual.maps import activations, layer_attribution, layers
from whyso.neural.visual.rendering import visualize
from whyso.neural.visual.toolbox import Toolbox
from whyso.neural.windows import occlusion

# These are imported at their first use, since they bring scikit-learn.
if TYPE_CHECKING:
    from whyso.neural.prototypes import prototype
    from whyso.neural.visual.icons import activation_grid, atlas, neuron_groups
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'whyso.neural' has no attribute {name!r}")
        home = "prototypes" if name == "prototype" else "visual.icons"
        return getattr(import_module(f"whyso.neural.{home}"), name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "Toolbox",
    "activation_grid",
    "activations",
    "atlas",
    "attention",
    "attention_flow",
    "chefer",
    "deconvolution",
    "deep_taylor",
    "deeplift",
    "expected_gradients",
    "grad_cam",
    "gradient",
    "guided_backprop",
    "input_x_gradient",
    "integrated_gradients",
    "layer_attribution",
    "layers",
    "lrp",
    "neuron_groups",
    "objectives",
    "occlusion",
    "prototype",
    "rollout",
    "rules",
    "smoothgrad",
    "taylor",
    "top_inputs",
    "visualize",
]
