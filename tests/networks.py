"""Small networks of every build, each with inputs and a background."""

import torch
from torch import nn
from torch.nn import functional as F


class Net(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.parts, self._forward = nn.ModuleDict(parts), forward

    def forward(self, *args, **kwargs):
        return self._forward(self.parts, *args, **kwargs)


def mlp(activation=nn.ReLU, bias=True):
    return nn.Sequential(
        nn.Linear(6, 8, bias), activation(), nn.Linear(8, 7, bias), activation(), nn.Linear(7, 3, bias)
    )


def cnn(bias=True, pool=nn.MaxPool2d):
    layers = [
        nn.Conv2d(3, 4, 3, padding=1, bias=bias),
        nn.ReLU(),
        pool(2),
        nn.Conv2d(4, 5, 3, bias=bias),
        nn.ReLU(),
    ]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(20, 3, bias))


def _residual(m, x):
    x = F.max_pool2d(m.relu(m.norm(m.a(x))), 3, 2, 1)
    y = m.other(m.b(x))
    y += x
    y = m.relu(y) * m.excite(y.mean((2, 3), keepdim=True)).sigmoid()
    return m.out(torch.cat([y, x], 1).view(len(y), 8, -1).mean(2))


def _functional(m, x):
    x = m.a((x - 0.3) / 2)
    x.relu_()
    x[:, :3].tanh_()
    x[:, 3] = x[:, 4].clone() * 2
    y = F.leaky_relu(m.b(x), 0.1, inplace=True)
    y = torch.where(y > 0, y, y.exp() - 1) + torch.maximum(x, y) * (x > 0.1) + y.clamp(-0.2, 0.2) ** 2
    y = 0.5 * y * (1 + torch.tanh(0.8 * (y + 0.04 * y**3))) / (1 + x.abs())
    y[y < 0.05] = 0.0
    y = y + F.cosine_similarity(x, y + 1)[:, None]
    return m.out(
        F.normalize(F.glu(y)) + y.amax(1, keepdim=True) + y.std(1, keepdim=True) - y.min(1).values[:, None]
    )


def _packed(m, x):
    lengths = torch.full([len(x)], 4)
    packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    return m.out(nn.utils.rnn.pad_packed_sequence(m.rnn(packed)[0], batch_first=True)[0].sum(1))


def _cells(m, x):
    state, hidden = None, None
    for step in x.unbind(1):
        state = m.lstm(step, state)
        hidden = m.gru(state[0], hidden)
    return m.out(hidden)


def _frozen(m, x):
    with torch.no_grad():
        x = m.a(x).tanh()
    return m.out(x.detach())


def _coded_table(m, x):
    kinds = [m.kind(x[:, 0].long() + 1), F.one_hot(x[:, 1].long(), 4).to(x.dtype), x[:, 2:]]
    return m.out(m.a(torch.cat(kinds, 1)).relu())


def _floats(*shape):
    return lambda rows: torch.randn(rows, *shape, dtype=torch.float64)


def _tokens(rows):
    return torch.randint(0, 9, (rows, 5))


def _builds():
    dense, out = nn.Linear, {"out": nn.Linear(8, 3)}
    return {
        "relu": (mlp(), _floats(6)),
        "gelu": (mlp(nn.GELU), _floats(6)),
        "silu in place": (mlp(lambda: nn.SiLU(inplace=True)), _floats(6)),
        "softmax": (nn.Sequential(*mlp(nn.Tanh), nn.Softmax(1)), _floats(6)),
        "norms": (
            nn.Sequential(
                dense(6, 8),
                nn.BatchNorm1d(8),
                nn.ELU(),
                nn.Dropout(),
                nn.LayerNorm(8),
                nn.PReLU(),
                nn.RMSNorm(8),
                nn.BatchNorm1d(8),
                dense(8, 3),
            ),
            _floats(6),
        ),
        "cnn": (cnn(), _floats(3, 8, 8)),
        "cnn 1-d": (
            nn.Sequential(
                nn.Conv1d(4, 6, 3, padding=1, padding_mode="circular"),
                nn.GroupNorm(2, 6),
                nn.Mish(),
                nn.AvgPool1d(2),
                nn.ConvTranspose1d(6, 5, 2),
                nn.AdaptiveMaxPool1d(1),
                nn.Flatten(),
                dense(5, 3),
            ),
            _floats(4, 10),
        ),
        "residual": (
            Net(
                _residual,
                a=nn.Conv2d(3, 4, 3),
                norm=nn.BatchNorm2d(4),
                relu=nn.ReLU(True),
                b=nn.Conv2d(4, 4, 3, padding=1, bias=False),
                other=nn.BatchNorm2d(4),
                excite=nn.Conv2d(4, 4, 1),
                **out,
            ),
            _floats(3, 8, 8),
        ),
        "functional": (Net(_functional, a=dense(6, 8), b=dense(8, 8), out=dense(4, 3)), _floats(6)),
        "frozen": (Net(_frozen, a=dense(6, 8), **out), _floats(6)),
        "lstm": (
            Net(
                lambda m, x: m.out(m.rnn(x)[0][:, -1]),
                rnn=nn.LSTM(4, 6, 2, batch_first=True, bidirectional=True, proj_size=4),
                **out,
            ),
            _floats(5, 4),
        ),
        "gru": (
            Net(lambda m, x: m.out(m.rnn(x.transpose(0, 1))[1][-1]), rnn=nn.GRU(4, 8), **out),
            _floats(5, 4),
        ),
        "packed": (Net(_packed, rnn=nn.RNN(4, 4, bidirectional=True), **out), _floats(5, 4)),
        "cells": (Net(_cells, lstm=nn.LSTMCell(4, 5), gru=nn.GRUCell(5, 8), **out), _floats(5, 4)),
        "attention": (
            Net(
                lambda m, x: m.out(m.block(m.words(x)).mean(1)),
                words=nn.Embedding(9, 8),
                block=nn.TransformerEncoderLayer(8, 2, 12, batch_first=True),
                **out,
            ),
            _tokens,
        ),
        "tokens": (
            Net(
                lambda m, x: m.out(m.conv(m.words(x).transpose(1, 2)).relu().max(2)[0]),
                words=nn.Embedding(9, 4),
                conv=nn.Conv1d(4, 8, 2),
                **out,
            ),
            _tokens,
        ),
        "coded table": (
            Net(_coded_table, kind=nn.Embedding(5, 3), a=dense(9, 8), **out),
            lambda rows: torch.cat([torch.randint(0, 4, (rows, 2)), _floats(2)(rows)], 1),
        ),
        "several, to a dict": (
            Net(
                lambda m, x, ids: {"aux": x, "logits": m.out(m.a(x).tanh() * m.words(ids).sum(1))},
                a=dense(6, 8),
                words=nn.Embedding(9, 8),
                **out,
            ),
            lambda rows: (_floats(6)(rows), _tokens(rows)),
        ),
    }


BUILDS = list(_builds())


def build(name, rows=4, references=3):
    torch.manual_seed(0)
    model, draw = _builds()[name]
    for part in model.modules():
        if isinstance(part, nn.BatchNorm1d | nn.BatchNorm2d | nn.LayerNorm | nn.GroupNorm):
            for cells in (part.weight, part.bias, getattr(part, "running_mean", part.bias)):
                cells.data.normal_()
    return model.double(), draw(rows), draw(references)


def scores(model, X):
    was = model.training
    with torch.no_grad():
        answer = model.eval()(*X) if isinstance(X, tuple) else model.eval()(X)
    model.train(was)
    return (answer["logits"] if isinstance(answer, dict) else answer).numpy()


class Flattened(torch.autograd.Function):
    """Its backward pass takes only a slope in the usual order in memory."""

    @staticmethod
    def forward(context, x):
        return x + 0

    @staticmethod
    def backward(context, slope):
        return slope.view(-1).view_as(slope)


# Ways from maps of (4, 3, 3) to 36 numbers that count on the usual order of cells in memory.
ORDERED = [
    lambda y: y.view(len(y), -1),
    lambda y: y.flatten(2).view(len(y), -1),
    lambda y: ((z := y * 1).view(len(y), -1).mul_(3), z)[1].flatten(1),
    lambda y: y.as_strided((len(y), 36), (36, 1)),
    lambda y: (y * torch.ones_like(y).view(-1).view_as(y)).flatten(1),
    lambda y: y.view_as(torch.empty(len(y), 36)),
    lambda y: nn.functional.avg_pool2d(Flattened.apply(y), 1).flatten(1),
]
