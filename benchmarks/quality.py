"""`whyso.compare` on public data: the measurements behind docs/which.md."""

from typing import Any

import pandas as pd

import whyso
from benchmarks.common import DATA, adult, items, network, pipeline
from benchmarks.pretrained import distilbert, photographs, resnet50, sst2


def tables() -> None:
    from xgboost import XGBClassifier

    X, y = items(100)
    boosted = XGBClassifier(n_estimators=200, max_depth=5).fit(X[100:], y[100:] == 2)
    for name, model, rows in (
        ("MLP 64-32 on adult", pipeline(), adult()[0]),
        ("MLP 100-50-3 on 100 items", network(), X),
        ("XGBoost on 100 items", boosted, X),
    ):
        print(name, whyso.compare(model, rows[:50], background=rows[100:]), sep="\n", flush=True)


def digit_network() -> tuple[Any, Any]:
    """A small CNN trained on 4,000 MNIST digits, and 1,000 others."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    rows = torch.tensor(
        pd.read_csv(DATA / "images/mnist_5k.csv.gz", header=None).sample(5000, random_state=0).to_numpy()
    )
    images, labels = rows[:, :784].reshape(-1, 1, 28, 28) / 255, rows[:, 784]
    layers = [nn.Conv2d(1, 8, 5, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU(), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(400, 32), nn.ReLU(), nn.Linear(32, 10))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for batch in torch.randint(4000, (600, 64)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimiser.step()
    print(f"accuracy {(model(images[4000:]).argmax(1) == labels[4000:]).float().mean():.2f}")
    return model, images[4000:]


def digits() -> None:
    if not DATA.exists():
        return print("This needs images/mnist_5k.csv.gz.")
    model, images = digit_network()
    print(whyso.compare(model, images[:100], background="black", groups=2))


def text_checks() -> None:
    """Without the slow methods."""
    text(methods=["deeplift", "input_x_gradient", "lrp", "gradient", "attention", "rollout", "chefer"])


def text_ranks() -> None:
    text(budget=200, checks=[])


def text(**options: Any) -> None:
    if not DATA.exists():
        return print("This needs text/sst2_dev.tsv.")
    texts = sst2()
    texts = texts[texts.str.count(" ").between(5, 13)].sample(12, random_state=3)
    print(whyso.compare(distilbert(), texts, **options))


def photos() -> None:
    """Methods of one backward pass. SHAP and LIME would take a minute for each photo."""
    methods = ["lrp", "deeplift", "grad_cam", "input_x_gradient", "gradient", "guided_backprop"]
    print(whyso.compare(resnet50(), photographs()[:4].numpy(), methods=methods))
