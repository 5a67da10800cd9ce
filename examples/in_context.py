"""Train a small prior-fitted network, and see whether its explanations find what was planted.

python examples/in_context.py OUT [STEPS]

The network learns from synthetic tasks in which two of five features decide the class. Each task below has
two such features, and two training rows with the wrong label.
"""

import sys
from collections import defaultdict

import numpy as np
import torch
from torch import nn

import whyso
from whyso import neural

out, steps = (*sys.argv[1:], "4000")[:2]
FEATURES, ROWS, WIDTH = 5, 48, 48


class PriorFitted(nn.Module):
    """A token for each row. Training rows attend to each other, and test rows to them."""

    def __init__(self):
        super().__init__()
        self.cells, self.labels = nn.Linear(FEATURES, WIDTH), nn.Embedding(2, WIDTH)
        self.signed = nn.Linear(FEATURES, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 96, 0.0, "gelu", batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, 3, enable_nested_tensor=False)
        self.out = nn.Linear(WIDTH, 2)

    def forward(self, rows, labels, asked):
        known = self.cells(rows) + self.labels(labels) + self.signed(rows * (2 * labels[..., None] - 1))
        tokens, count = torch.cat([known, self.cells(asked)], -2), rows.shape[-2]
        hidden = (torch.arange(tokens.shape[-2]) >= count).expand(tokens.shape[-2], -1)
        return self.out(self.layers(tokens, hidden)[..., count:, :])


def tasks(count, rows):
    X, used = torch.randn(count, rows, FEATURES), torch.rand(count, FEATURES).argsort(1) < 2
    weights = used * (0.5 + torch.rand(count, FEATURES)) * torch.randn(count, FEATURES).sign()
    return X, (X @ weights[..., None] > 0)[..., 0].long(), used


torch.manual_seed(0)
network = PriorFitted()
optimiser = torch.optim.AdamW(network.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=int(steps))
for _ in range(int(steps)):
    X, y, _ = tasks(16, ROWS + 16)
    noisy = y[:, :ROWS] ^ (torch.rand(16, ROWS) < 0.04)
    scores = network(X[:, :ROWS], noisy, X[:, ROWS:])
    optimiser.zero_grad()
    nn.functional.cross_entropy(scores.flatten(0, 1), y[:, ROWS:].flatten()).backward()
    optimiser.step()
    schedule.step()

found = defaultdict(list)
for X, y, used in zip(*(part.numpy() for part in tasks(10, ROWS + 60)), strict=True):
    train, test, labels = X[:ROWS], X[ROWS:], y[:ROWS].copy()
    sureness = np.abs(whyso.InContext(network).fit(train, labels).predict_proba(train)[:, 1] - 0.5)
    wrong = np.argsort(-sureness)[:2]
    labels[wrong] ^= 1
    model = whyso.InContext(network).fit(train, labels)
    found["accuracy"].append(np.mean(model.predict(test) == y[ROWS:]))
    for method in (whyso.shap, neural.gradient, neural.integrated_gradients, neural.deeplift, neural.lrp):
        result = method(model, test[:20], background=np.zeros(FEATURES), output=1)
        top = np.argsort(-np.abs(result.values).sum(axis=(0, 2)))[:2]
        found[f"planted features on top, by {method.__name__}"].append(used[top].mean())
    # A row harms where it pulls the test rows away from their true class.
    worth = {
        method.__name__: (2 * y[ROWS:] - 1) @ method(model, test, to="rows", output=1).values[..., 0]
        for method in (neural.input_x_gradient, neural.integrated_gradients, neural.lrp)
    }
    values = whyso.row_shapley(model, train, labels, test, y[ROWS:])
    worth["leave_one_row_out"] = whyso.leave_one_row_out(model, train, labels, test, y[ROWS:]).values
    for name, own in (worth | {"row_shapley": values.values}).items():
        worst = np.argsort(own)[:3]
        found[f"wrong labels among the worst three, by {name}"].append(np.isin(wrong, worst).mean())
for name, shares in found.items():
    print(f"{name}: {np.mean(shares):.0%}")
whyso.report(values, f"{out}/rows.html")
whyso.report(neural.attention(model, test[:1], to="rows"), f"{out}/attention.html")
