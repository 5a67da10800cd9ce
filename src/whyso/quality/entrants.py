"""The methods that can be compared, what their values claim, and how each is called."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sklearn.neural_network import MLPClassifier, MLPRegressor

from whyso.core.errors import InputError, unknown
from whyso.engine.model import is_module, split, unbind
from whyso.quality.subjects import Subject


@dataclass(frozen=True)
class Claims:
    title: str = ""
    """As in an attribution's ``method``."""
    effects: bool = True
    """Whether a value is a part's effect on the output. If not, only its size counts."""
    sums: bool = False
    """Whether the values are meant to add up to the output less the base."""
    against: tuple[str, ...] = ("table", "text", "image")
    """The kinds of input for which it is given the background."""


_SLOPES: dict[str, Any] = {"effects": False, "against": ("table",)}
_MAPS: dict[str, Any] = {"effects": False, "against": ()}
KNOWN = {
    "shap": Claims("SHAP", sums=True),
    "lime": Claims("LIME"),
    "occlusion": Claims("Occlusion"),
    "integrated_gradients": Claims("Integrated gradients", sums=True),
    "expected_gradients": Claims("Expected gradients", sums=True),
    "deeplift": Claims("DeepLIFT", sums=True),
    "input_x_gradient": Claims("Input x gradient", sums=True),
    "taylor": Claims("Taylor", sums=True),
    "lrp": Claims("LRP", sums=True, against=("table",)),
    "deep_taylor": Claims("Deep Taylor", sums=True, against=()),
    "gradient": Claims("Gradient", **_SLOPES),
    "smoothgrad": Claims("SmoothGrad", **_SLOPES),
    "guided_backprop": Claims("Guided backpropagation", **_SLOPES),
    "deconvolution": Claims("Deconvolution", **_SLOPES),
    "grad_cam": Claims("Grad-CAM", **_MAPS),
    "attention": Claims("Attention", **_MAPS),
    "rollout": Claims("Rollout", **_MAPS),
    "attention_flow": Claims("Attention flow", **_MAPS),
    "chefer": Claims("Chefer", **_MAPS),
}
SAMPLERS = ("shap", "lime")
_FOR_NETWORKS = ["occlusion", "integrated_gradients", "deeplift", "input_x_gradient", "lrp", "gradient"]
_COSTLY_SAMPLES = 500


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    source: Any
    """A function, or values that are ready."""

    @property
    def known(self) -> str | None:
        """Which of whyso's methods it calls."""
        function = getattr(self.source, "func", self.source)
        ours = getattr(function, "__module__", "").startswith("whyso.") and hasattr(function, "__name__")
        return function.__name__ if ours and function.__name__ in KNOWN else None

    def arguments(self, subject: Subject, offered: dict[str, Any]) -> dict[str, Any]:
        """Those of ``offered`` that the function takes, and that have a meaning for it."""
        known, takes = self.known, inspect.signature(self.source).parameters
        loose = any(one.kind is one.VAR_KEYWORD for one in takes.values())
        names = {*takes, *["background", "output", "scale", "tokenizer"] * loose}
        names -= set(getattr(self.source, "keywords", ()))
        if subject.kind not in KNOWN.get(known or "", Claims()).against:
            names.discard("background")
        if known not in SAMPLERS:
            names.discard("budget")
        if known == "lime" and subject.kind == "table":
            names.discard("groups")
        if known == "lime" and subject.kind != "table" and is_module(subject.model) and not offered["budget"]:
            offered = offered | {"budget": max(_COSTLY_SAMPLES, 4 * subject.parts.playing.shape[1])}
        return {name: value for name, value in offered.items() if name in names and value is not None}


def network_of(model: Any) -> Any:
    """The torch module or scikit-learn MLP in a model, or None."""
    last = split(unbind(model)[0])[1]
    return last if is_module(last) or isinstance(last, MLPClassifier | MLPRegressor) else None


def entrants_of(methods: Any, subject: Subject) -> list[Entrant]:
    methods = _usual(subject) if methods is None else [methods] if isinstance(methods, str) else methods
    if isinstance(methods, list | tuple):
        functions = [one if isinstance(one, str) else getattr(one, "func", one) for one in methods]
        names = [one if isinstance(one, str) else getattr(one, "__name__", "<") for one in functions]
        if len(set(names)) < len(names) or any(name.startswith("<") for name in names):
            raise InputError(
                'Each of methods needs a name of its own. Pass a dict, as in {"mine": function}.'
            )
        methods = dict(zip(names, methods, strict=True))
    if not isinstance(methods, Mapping) or not methods:
        raise InputError(f'methods must list some methods, such as ["shap", "lime"], got {methods!r}.')
    return [
        Entrant(str(name), _function(one) if isinstance(one, str) else one) for name, one in methods.items()
    ]


def _usual(subject: Subject) -> list[str]:
    names, network = list(SAMPLERS), network_of(subject.model)
    if is_module(network):
        layers = " ".join({type(part).__name__ for part in network.modules()})
        names += _FOR_NETWORKS + ["smoothgrad"] * (subject.kind == "image")
        if "Attention" in layers and subject.kind != "table":
            return [*names, "attention", "rollout", "chefer"]
        return names + ["guided_backprop", "grad_cam"] * (subject.kind == "image" and "Conv" in layers)
    if network is not None and subject.kind == "table" and find_spec("torch"):
        names += _FOR_NETWORKS
    return names


def _function(name: str) -> Any:
    if name not in KNOWN:
        raise unknown("method", name, KNOWN)
    return getattr(import_module(f"whyso.methods.{name}" if name in SAMPLERS else "whyso.neural"), name)
