"""whyso.neural beside captum."""

from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.clock import once, timed
from benchmarks.common import items, line
from benchmarks.pretrained import photographs, resnet50
from whyso import neural


class _Logits(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Any) -> Any:
        return self.model(pixels).logits


def _resnet() -> tuple[Any, Any, Any]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = _Logits(resnet50()).eval().to(device)
    X = photographs().to(device)
    return model, X, model(X).argmax(1)


def _in_batches(attribute: Any, X: Any, classes: Any) -> float:
    """The peer's time at its better batch size."""

    def work(size: int) -> Any:
        return [
            attribute(x.clone().requires_grad_(), target=c).cpu()
            for x, c in zip(X.split(size), classes.split(size), strict=True)
        ]

    return min(timed(partial(work, size))[0] for size in {1, len(X)})


def resnet() -> None:
    from captum import attr

    model, X, classes = _resnet()

    def plain(x: Any, target: Any) -> Any:
        return torch.autograd.grad(model(x).gather(1, target[:, None]).sum(), x)[0]

    for count in (1, 8):
        some = X[:count], classes[:count]
        for name, method, peer, attribute in [
            ("DeepLIFT", neural.deeplift, "captum", attr.DeepLift(model).attribute),
            ("LRP", neural.lrp, "one plain gradient", plain),
        ]:
            seconds, result = timed(partial(method, model, X[:count]))
            rest = (result.conservation["remainder"] / result.conservation["total"]).abs().max()
            line(
                f"{name} of ResNet-50, an image of {count}",
                seconds / count,
                peer,
                _in_batches(attribute, *some) / count,
                f"remainder {rest:.0e}",
            )


def resnet_paths(count: int = 6) -> None:
    """Errors are the remainder, and the distance from captum with 500 steps where there is a GPU for that."""
    from captum import attr

    model, X, classes = _resnet()
    X, classes, peer = X[:count], classes[:count], attr.IntegratedGradients(model).attribute
    peer = partial(peer, X, target=classes, internal_batch_size=60 if X.is_cuda else count)
    with torch.no_grad():
        change = (model(X) - model(0 * X)).gather(1, classes[:, None])[:, 0].cpu().numpy()
    truth = peer(n_steps=500).cpu().numpy() if X.is_cuda else None

    def errors(values: Any) -> tuple[float, str]:
        rest = float(np.abs(values.sum(axis=(1, 2, 3)) / change - 1).mean())
        apart = (
            ""
            if truth is None
            else f", distance {np.linalg.norm(values - truth) / np.linalg.norm(truth):.2f}"
        )
        return rest, f"remainder {rest:.3f}{apart}"

    theirs, values = once(peer)
    rest, words = errors(values.cpu().numpy())
    print(f"captum, 50 steps: {words}")
    for name, options in [("at that tolerance", {"tolerance": rest}), ("by default", {})]:
        seconds, result = once(partial(neural.integrated_gradients, model, X, **options))
        more = f"{errors(result.values[..., 0])[1]}; {result.algorithm}"
        line(f"integrated gradients of ResNet-50, {name}", seconds / count, "captum", theirs / count, more)


def small() -> None:
    from captum import attr

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(100, 50), torch.nn.ReLU(), torch.nn.Linear(50, 3))
    rows = torch.tensor(items(100)[0]).float()

    def in_hundreds(attribute: Any, X: Any) -> Any:
        """captum's time grows faster than its batch."""
        return (
            [attribute(some, target=0) for some in X.split(100)] if len(X) > 100 else attribute(X, target=0)
        )

    for count in (1, 100, 2000):
        X, one, many = rows[:count], rows[-1:], rows[-50:]
        for name, ours, theirs in [
            ("gradient", partial(neural.gradient), partial(attr.Saliency(model).attribute, abs=False)),
            (
                "integrated gradients",
                partial(neural.integrated_gradients, background=one),
                partial(attr.IntegratedGradients(model).attribute, baselines=one),
            ),
            (
                "DeepLIFT",
                partial(neural.deeplift, background=one),
                partial(attr.DeepLift(model).attribute, baselines=one),
            ),
            (
                "DeepSHAP",
                partial(neural.deeplift, background=many),
                partial(attr.DeepLiftShap(model).attribute, baselines=many),
            ),
            ("LRP", partial(neural.lrp), lambda X, target: attr.LRP(model).attribute(X, target=target)),
        ]:
            seconds = min(timed(partial(ours, model, X, output=0), 0.2)[0] for _ in range(3))
            peer = min(timed(partial(in_hundreds, theirs, X), 0.2)[0] for _ in range(3))
            line(f"{name} of an MLP, {count} rows", seconds, "captum", peer)
