"""The methods without a command, beside captum, on small models with random weights.

Each side of each method gets a process of its own, which imports only what it needs:

python -m benchmarks.breadth_more METHOD {whyso,captum}
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.clock import beside, chosen, fresh, heading, report, row, timed

SIDE, PATCH, WORDS = 32, 8, 16
LAYER = "3"
BUDGET = 256
_MASK = 4
_BATCH = 256  # inputs in a pass of the model, about where captum is fastest


@cache
def cnn() -> Any:
    import torch
    from torch import nn

    torch.manual_seed(11)
    stages = [[nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)] for a, b in ((3, 12), (12, 24))]
    head = [nn.Flatten(), nn.Linear(24 * (SIDE // 4) ** 2, 48), nn.ReLU(), nn.Linear(48, 10)]
    return nn.Sequential(*stages[0], *stages[1], *head).eval()


@cache
def images(count: int, seed: int = 0) -> Any:
    import torch

    return torch.rand(count, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(seed))


@cache
def bert() -> tuple[Any, Any]:
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    torch.manual_seed(11)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(f"w{i}" for i in range(500))]
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 3, "num_attention_heads": 4}
    model = BertForSequenceClassification(BertConfig(vocab_size=len(words), **sizes)).eval()
    return model, BertTokenizer({word: i for i, word in enumerate(words)})


@cache
def texts(count: int) -> list[str]:
    drawn = np.random.default_rng(0).integers(500, size=(count, WORDS))
    return [" ".join(f"w{i}" for i in text) for text in drawn]


def table(count: int) -> tuple[Any, Any]:
    """Two columns tell the class equally well, and four are noise."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(count, 6)), np.arange(count) % 2
    X[:, :2] = np.abs(X[:, :2]) * (2 * y[:, None] - 1)
    return X, y


@dataclass(frozen=True)
class Case:
    """Each side is a function of the number of inputs."""

    unit: str
    sizes: tuple[int, int]
    whyso: Callable[[int], Any]
    captum: Callable[[int], Any] | None = None
    exact: bool = False
    """Whether both sides must give the same values."""


def _function(name: str) -> Any:
    return getattr(import_module("whyso" if name in ("shap", "lime", "compare") else "whyso.neural"), name)


def _on_images(name: str, *more: Any, **options: Any) -> Callable[[int], Any]:
    return lambda count: _function(name)(cnn(), images(count), *more, **options)


def _on_texts(name: str, **options: Any) -> Callable[[int], Any]:
    return lambda count: _function(name)(bert()[0], texts(count), tokenizer=bert()[1], **options)


def _captum(attribute: Callable[[Any, Any], Any], passes: int = 1) -> Callable[[int], Any]:
    """``attribute`` takes `captum.attr` and a batch, each image of which needs that many passes at once."""

    def explain(count: int) -> Any:
        import torch
        from captum import attr

        return torch.cat([attribute(attr, X).detach() for X in images(count).split(max(1, _BATCH // passes))])

    return explain


def _attribution(
    name: str, large: int, peer: Any = None, *, passes: int = 1, exact: bool = True, **options: Any
) -> Case:
    theirs = peer and _captum(peer, passes)
    return Case("images", (1, large), _on_images(name, output=0, **options), theirs, exact and bool(peer))


def _grad_cam(attr: Any, X: Any) -> Any:
    maps = attr.LayerGradCam(cnn(), cnn()[4]).attribute(X, 0, relu_attributions=True)
    return attr.LayerAttribution.interpolate(maps, (SIDE, SIDE), "bilinear")


def _lrp(attr: Any, X: Any) -> Any:
    from torch import nn

    # captum has no rule for Flatten, but passes through a reshape that is no module.
    class Unflattened(nn.Sequential):
        def forward(self, x: Any) -> Any:
            for layer in self:
                x = layer(x.flatten(1) if isinstance(layer, nn.Linear) else x)
            return x

    model = Unflattened(*(layer for layer in cnn() if not isinstance(layer, nn.Flatten)))
    return attr.LRP(model).attribute(X, 0)


def _by_parts(kind: str, attr: Any, scores: Any, x: Any, parts: Any, hidden: Any) -> Any:
    """SHAP or LIME of one input, with a weighted linear model as whyso's."""
    from captum._utils.models.linear_model import SkLearnLinearRegression

    options = {"interpretable_model": SkLearnLinearRegression()} if kind == "Lime" else {}
    return getattr(attr, kind)(lambda batch: scores(batch).softmax(1), **options).attribute(
        x, hidden, target=0, feature_mask=parts, n_samples=BUDGET, perturbations_per_eval=_BATCH
    )


def _by_patches(kind: str, attr: Any, x: Any) -> Any:
    import torch

    across = torch.arange(SIDE) // PATCH
    return _by_parts(kind, attr, cnn(), x, (across[:, None] * (SIDE // PATCH) + across)[None, None], 0)


def _by_words(kind: str, count: int) -> Any:
    import torch
    from captum import attr

    model, tokenizer = bert()

    def scores(words: Any) -> Any:
        opening, closing = (torch.full((len(words), 1), token) for token in tokenizer("")["input_ids"])
        return model(torch.hstack([opening, words, closing])).logits

    ids = tokenizer(texts(count), add_special_tokens=False, return_tensors="pt")["input_ids"]
    return torch.cat(
        [_by_parts(kind, attr, scores, x, torch.arange(WORDS)[None], _MASK) for x in ids.split(1)]
    )


def _with_references(name: str, **options: Any) -> Callable[[int], Any]:
    return lambda count: _function(name)(cnn(), images(count), background=images(16, 1), output=0, **options)


def _visualize(count: int) -> Any:
    from whyso import neural

    return neural.visualize(cnn(), neural.objectives.channel(LAYER, range(count)), size=SIDE)


def _of_one_image(name: str, option: str) -> Callable[[int], Any]:
    return lambda count: _function(name)(cnn(), images(1), LAYER, icon=SIDE, **{option: count})


def _diverse(count: int) -> Any:
    from whyso.diverse import DiverseEnsemble

    return DiverseEnsemble(random_state=0).fit(*table(count))


_OCCLUDED = {"sliding_window_shapes": (3, 8, 8), "strides": (3, 4, 4), "target": 0}
_PATCHES = {"groups": PATCH, "background": "zero", "budget": BUDGET, "scale": "probability", "exact": False}
# What follows a colon only tells two cases of one method apart.
CASES = {
    "gradient": _attribution(
        "gradient", 1024, lambda attr, X: attr.Saliency(cnn()).attribute(X, 0, abs=False)
    ),
    "input_x_gradient": _attribution(
        "input_x_gradient", 1024, lambda attr, X: attr.InputXGradient(cnn()).attribute(X, 0)
    ),
    "guided_backprop": _attribution(
        "guided_backprop", 1024, lambda attr, X: attr.GuidedBackprop(cnn()).attribute(X, 0)
    ),
    "deconvolution": _attribution(
        "deconvolution", 1024, lambda attr, X: attr.Deconvolution(cnn()).attribute(X, 0)
    ),
    "grad_cam": _attribution("grad_cam", 1024, _grad_cam, exact=False),
    "smoothgrad": _attribution(
        "smoothgrad",
        32,
        lambda attr, X: attr.NoiseTunnel(attr.Saliency(cnn())).attribute(
            X, nt_samples=50, stdevs=0.15, target=0, abs=False
        ),
        passes=50,
        exact=False,
    ),
    "occlusion": _attribution(
        "occlusion",
        64,
        lambda attr, X: attr.Occlusion(cnn()).attribute(
            X, **_OCCLUDED, perturbations_per_eval=_BATCH // len(X)
        ),
        window=(3, 8, 8),
    ),
    "integrated_gradients": _attribution(
        "integrated_gradients",
        32,
        lambda attr, X: attr.IntegratedGradients(cnn()).attribute(X, target=0, n_steps=50),
        passes=50,
        exact=False,
        budget=50,
        tolerance=0,
    ),
    "expected_gradients": Case(
        "images",
        (1, 8),
        _with_references("expected_gradients"),
        _captum(lambda attr, X: attr.GradientShap(cnn()).attribute(X, images(16, 1), 200, target=0), 200),
    ),
    "deeplift": _attribution(
        "deeplift", 1024, lambda attr, X: attr.DeepLift(cnn()).attribute(X, target=0), passes=2
    ),
    "deeplift:background": Case(
        "images, 16 references",
        (1, 64),
        _with_references("deeplift"),
        _captum(lambda attr, X: attr.DeepLiftShap(cnn()).attribute(X, images(16, 1), target=0), 32),
        exact=True,
    ),
    "lrp": _attribution("lrp", 1024, _lrp, exact=False, rule="epsilon"),
    "deep_taylor": Case("images", (1, 1024), _on_images("deep_taylor")),
    "taylor": _attribution("taylor", 64),
    **{
        name: Case("texts", (1, 64), _on_texts(name))
        for name in ("attention", "rollout", "attention_flow", "chefer")
    },
    **{
        f"{name}:images": _attribution(name, 8, partial(_by_patches, kind), passes=BUDGET, **_PATCHES)
        for name, kind in (("shap", "KernelShap"), ("lime", "Lime"))
    },
    **{
        f"{name}:texts": Case(
            "texts", (1, 8), _on_texts(name, budget=BUDGET, output=0), partial(_by_words, kind)
        )
        for name, kind in (("shap", "KernelShap"), ("lime", "Lime"))
    },
    "layers": Case("models", (1, 1), lambda _: _function("layers")(cnn(), size=SIDE)),
    "activations": Case(
        "images",
        (1, 1024),
        _on_images("activations", LAYER),
        _captum(lambda attr, X: attr.LayerActivation(cnn(), cnn().get_submodule(LAYER)).attribute(X)),
        exact=True,
    ),
    "layer_attribution": Case(
        "images",
        (1, 1024),
        _on_images("layer_attribution", LAYER, output=0),
        _captum(
            lambda attr, X: attr.LayerGradientXActivation(cnn(), cnn().get_submodule(LAYER)).attribute(X, 0)
        ),
        exact=True,
    ),
    "top_inputs": Case("images", (16, 1024), _on_images("top_inputs", LAYER, [0, 1, 2, 3])),
    "visualize": Case("channels", (1, 16), _visualize),
    "neuron_groups": Case("groups", (2, 8), _of_one_image("neuron_groups", "count")),
    "activation_grid": Case("across", (2, 4), _of_one_image("activation_grid", "across")),
    "atlas": Case("images", (2, 256), _on_images("atlas", LAYER, across=4, budget=500, icon=SIDE)),
    "prototype": Case(
        "classes",
        (1, 10),
        lambda count: _function("prototype")(cnn(), shape=(3, SIDE, SIDE), output=list(range(count))),
    ),
    "compare": Case("images", (1, 4), _on_images("compare", groups=PATCH, budget=BUDGET)),
    "DiverseEnsemble": Case("rows", (200, 2000), _diverse),
}


def breadth_more() -> None:
    columns = [cell for call in ("first call", "small", "large") for cell in (call, "captum", "ratio")]
    heading("method", "inputs", *columns)
    for name in chosen(CASES):
        case = CASES[name]
        ours, total = _measured(name, "whyso")
        theirs, expected = _measured(name, "captum") if case.captum else (None, None)
        if case.exact:
            np.testing.assert_allclose(total, expected, rtol=1e-3, err_msg=name)
        cells = [cell for k in range(3) for cell in beside(ours[k], {"captum": theirs[k]} if theirs else {})]
        cells = [cell.removeprefix("captum, ") for cell in cells]
        row(f"`{name.partition(':')[0]}`", "{:,}; {:,} {}".format(*case.sizes, case.unit), *cells)
    print("\nThe first call is a whole process: it imports, builds the model and explains the small input.")


def _measured(name: str, side: str) -> tuple[list[float], float]:
    first, (small, large, total) = fresh(sys.executable, "benchmarks.breadth_more", name, side)
    return [first, small, large], total


def main(name: str, side: str) -> None:
    case = CASES[name]
    explain = getattr(case, side)
    found = explain(case.sizes[0])

    def warm() -> list[float]:
        """The times of both sizes, and a sum by which the two sides can be compared."""
        total = float(abs(found.values if side == "whyso" else found).sum()) if case.exact else 0.0
        return [*(timed(partial(explain, count), 0.5)[0] for count in case.sizes), total]

    report(warm)


if __name__ == "__main__":
    main(*sys.argv[1:])
