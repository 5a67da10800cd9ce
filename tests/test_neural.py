"""What every method of whyso.neural promises, on every build of network."""

import copy
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from networks import BUILDS, ORDERED, Net, build, cnn, mlp, scores
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import classifier, people
from test_contract import assert_identical
from test_inputs import TEXTS, text_game, transformer
from torch import nn

import whyso
from whyso import neural

APART = ("grad_cam", "attention", "attention_flow", "chefer", "rollout")  # these need a certain build
METHODS = {
    name: method
    for name in neural.__all__
    if name not in APART
    and getattr(method := getattr(neural, name), "__annotations__", {}).get("return") is whyso.Attribution
}
assert len(METHODS) >= 12
METHODS |= {name: partial(METHODS[name], budget=6) for name in ("smoothgrad", "expected_gradients")}
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def rows_of(X, some):
    return tuple(part[some] for part in X) if isinstance(X, tuple) else X[some]


@pytest.mark.parametrize("name", BUILDS)
def test_every_method_runs_and_no_row_depends_on_the_others(name):
    model, X, _ = build(name, rows=3)
    for method in METHODS.values():
        whole = method(model, X, output=[0, 2])
        np.testing.assert_allclose(whole.prediction, scores(model, X)[:, [0, 2]])
        assert np.isfinite(whole.values).all()
        if method is not neural.taylor:  # its search may part ways at a kink
            alone = method(model, rows_of(X, slice(1, 2)), output=[0, 2])
            np.testing.assert_allclose(alone.values[0], whole.values[1], atol=1e-7)
            np.testing.assert_allclose(alone.conservation, whole.conservation[2:4], atol=1e-7)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rule", ["rescale", "reveal_cancel", "genomics"])
@pytest.mark.parametrize("name", BUILDS)
def test_deeplift_sums_to_the_difference(name, rule, device):
    model, X, background = build(name)
    difference = scores(model, X) - scores(model, background).mean(axis=0)
    for dtype, tolerance in ((torch.float64, 1e-8), (torch.float32, 1e-3)):
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            result = neural.deeplift(
                model.to(device, dtype), X, background=background, output=[0, 1, 2], rule=rule
            )
        sums = result.flat().values.sum(axis=1)
        np.testing.assert_allclose(sums, difference, atol=tolerance * np.abs(difference).max())
        assert not result.notes


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", [name for name in BUILDS if name != "functional"])  # that one jumps
def test_integrated_gradients_meet_their_tolerance(name, device):
    model, X, background = build(name, references=1)
    difference = scores(model, X)[:, 1] - scores(model, background)[0, 1]
    result = neural.integrated_gradients(model.to(device), X, background=background, output=1, tolerance=1e-3)
    np.testing.assert_allclose(
        result.flat().values.sum(axis=(1, 2)), difference, atol=1e-3 * np.abs(difference).max()
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rule", [None, "0", "gamma", "epsilon"])
@pytest.mark.parametrize("name", BUILDS)
def test_relevance_reaches_the_input_or_a_bias(name, rule, device):
    model, X, background = build(name)
    for given in (None, background):
        result = neural.lrp(model.to(device), X, background=given, rule=rule, output=1, attention="cp")
        assert result.conservation["remainder"].abs().max() < 1e-4
        assert result.conservation["input"].abs().max() > 1e-4


@pytest.mark.parametrize("name", ["residual", "tokens"])
def test_the_model_is_as_before_also_after_an_error(name):
    model, X, _ = build(name)
    model.parts["out"].eval().weight.requires_grad_(False)
    model.parts["out"].bias.grad = torch.ones(3).double()
    before, given = copy.deepcopy(model), X.clone()
    for method in (*METHODS.values(), neural.grad_cam):
        method(model, X)
        with pytest.raises(whyso.ModelError, match="The model failed"):
            method(model, X[:, :1], **{"layer": "parts.out"} if method is neural.lrp else {})
    assert torch.equal(X, given)
    assert [part.training for part in model.modules()] == [part.training for part in before.modules()]
    assert not any(part._forward_hooks or part._backward_hooks for part in model.modules())
    for (key, now), then in zip(
        model.state_dict(keep_vars=True).items(), before.state_dict(keep_vars=True).values(), strict=True
    ):
        assert (torch.equal(now, then), now.requires_grad, vars(now)) == (True, then.requires_grad, {})
        assert now.grad.eq(1).all() if key == "parts.out.bias" else now.grad is None


def test_it_works_under_no_grad_and_in_little_memory():
    model, X, background = build("residual", rows=400)
    sizes = []
    model.register_forward_pre_hook(lambda _, args: sizes.append(len(args[0])))
    expected = neural.deeplift(model, X, background=background)
    sizes.clear()
    with torch.inference_mode(), whyso.configure(memory_mb=1):
        np.testing.assert_allclose(
            neural.deeplift(model, X, background=background).values, expected.values, atol=1e-12
        )
    assert max(sizes) < 64


@pytest.mark.parametrize(
    "method",
    [neural.input_x_gradient, neural.integrated_gradients, neural.deeplift, neural.lrp, neural.occlusion],
)
def test_a_category_gets_its_due_whatever_its_code(method):
    torch.manual_seed(0)
    model = Net(
        lambda m, x: m.out(torch.cat([m.kind(x[:, 0].long()), x[:, 1:]], 1)),
        kind=nn.Embedding(3, 2),
        out=nn.Linear(3, 1),
    ).double()
    X, background = torch.tensor([[0, 2.0], [2, 1]]), torch.tensor([[1, 0.0], [2, 1], [2, 2]])
    expected = whyso.shap(model, X, background=background).values
    assert abs(expected[0, 0, 0]) > 0.1
    np.testing.assert_allclose(method(model, X, background=background).values, expected, atol=1e-12)


def test_several_inputs_and_a_dict_of_outputs():
    model = Net(lambda m, a, b, mask: {"cost": (a * mask).sum(1), "size": b.sum((1, 2)) * 2})
    X = {"a": torch.ones(2, 3), "b": torch.ones(2, 2, 2), "mask": torch.tensor([[1, 0, 1]] * 2)}
    result = neural.deeplift(model, X, background={"a": [0.5] * 3})
    assert result[0].by_input["a"][:, 0].tolist() == [0.5, 0, 0.5]
    assert "'cost'" in result.notes[0]
    assert (neural.gradient(model, X, output="size").by_input["b"] == 2).all()


@pytest.mark.parametrize(
    "method",
    [neural.deeplift, neural.integrated_gradients, neural.lrp, neural.input_x_gradient, neural.gradient],
)
def test_a_layer_is_the_input_of_the_rest(method):
    torch.manual_seed(0)
    model, X = cnn().double(), torch.randn(3, 3, 8, 8).double()
    options = {"output": 1} | ({"rule": "0"} if method is neural.lrp else {})
    inner = method(model, X, background=X[:1] / 2, layer="2", **options)
    outer = method(model[3:], model[:3](X).detach(), background=model[:3](X[:1] / 2).detach(), **options)
    assert inner.values.shape == (3, 4, 4, 4, 1)
    np.testing.assert_allclose(inner.values, outer.values, atol=1e-6)
    assert whyso.plot(inner)._repr_png_()


def test_scikit_learns_network_is_explained_in_the_users_columns():
    X, model = people()[0], classifier()
    difference = model.predict_proba(X[:5]) - model.predict_proba(X).mean(axis=0)
    result = neural.deeplift(model, X[:5][list(X)[::-1]], background=X)
    assert (result.features, result.outputs, result.scale) == (
        list(X)[::-1],
        list(model.classes_),
        "probability",
    )
    np.testing.assert_allclose(result.values.sum(axis=1), difference, atol=1e-9)
    slopes = (
        model.predict_proba(X[:5].assign(income=X["income"] + 1e-6)) - model.predict_proba(X[:5])
    ) / 1e-6
    np.testing.assert_allclose(neural.gradient(model, X[:5]).values[:, 4], slopes, atol=1e-4)
    standardised = neural.gradient(model, X[:5], background=X, kind="standardised")
    np.testing.assert_allclose(standardised.values[:, 4], slopes * X["income"].std(ddof=0), atol=1e-4)
    relevance = neural.lrp(model, X[:5])
    assert relevance.scale == "margin"
    np.testing.assert_allclose(torch.tensor(relevance.prediction).softmax(1), model.predict_proba(X[:5]))
    assert neural.occlusion(model, X[:5], background=X[:1]).values[1, 2] == pytest.approx(
        model.predict_proba(X[1:2])[0] - model.predict_proba(X[1:2].assign(city=X["city"][0]))[0]
    )


def test_a_linear_network_gets_its_shapley_values():
    X = pd.DataFrame(np.random.default_rng(0).normal(3, 2, (40, 3)), columns=list("abc"))
    model = make_pipeline(StandardScaler(), MLPRegressor(activation="identity", max_iter=5)).fit(X, X["a"])
    expected = whyso.shap(model, X[:4], background=X).values
    for method in (
        neural.deeplift,
        neural.integrated_gradients,
        neural.taylor,
        neural.expected_gradients,
        neural.occlusion,
    ):
        np.testing.assert_allclose(method(model, X[:4], background=X).values, expected, atol=1e-10)


def test_strings_in_and_words_out(tmp_path):
    model, tokenizer = transformer()
    options = {"tokenizer": tokenizer, "output": "yes", "scale": "probability"}
    for background in ("mask", "zero"):
        worth, result = (
            text_game(0, background),
            neural.deeplift(model, TEXTS, background=background, **options),
        )
        assert result[0].values.sum() == pytest.approx(worth(range(7)) - worth(()))
        occluded = neural.occlusion(model, TEXTS[0], background=background, **options)
        np.testing.assert_allclose(
            occluded.values[0, :, 0], [worth(range(7)) - worth({*range(7)} - {j}) for j in range(7)]
        )
    result = neural.lrp(model, TEXTS, tokenizer=tokenizer, attention="cp")
    assert result[1].features == ["ungood", "film"]
    assert result.special.all()
    assert result.conservation["remainder"].abs().max() < 1e-9
    whyso.save(result, "words.whyso")
    assert_identical(whyso.load("words.whyso"), result)


@pytest.mark.parametrize("name", ["relu", "cnn", "cnn 1-d", "several, to a dict"])
def test_results_are_stored_and_reported(name):
    model, X, _ = build(name)
    result = neural.lrp(model, X)
    whyso.save(result, "result.whyso")
    whyso.report(whyso.load("result.whyso"), "page.html")
    assert whyso.plot(result[0])._repr_png_()
    assert "value" in repr(result) or len(result.to_frame().columns) == len(result.features)


class Doubled(torch.autograd.Function):
    forward, backward = staticmethod(lambda _, x: x * x), staticmethod(lambda _, slope: slope)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Net(lambda m, x: torch.cumprod(x, 1)), {}, "no rule for the model's operation cumprod"),
        (Net(lambda m, x: Doubled.apply(x)), {}, "cannot see into the model's Doubled"),
        (Net(lambda m, x: x.relu() if x.sum() > 0 else x.tanh()), {}, "other steps for the background"),
        (Net(lambda m, x: x.sum()), {}, "first axis"),
        (Net(lambda m, x: torch.ones(len(x), 2)), {}, "no gradient"),
        (Net(lambda m, x: x.log()), {}, "NaN or infinity"),
        (Net(lambda m, x: m.kind((x @ x.T).long()).sum(1), kind=nn.Embedding(9, 2)), {}, "whole numbers"),
        (nn.BatchNorm1d(6, track_running_stats=False), {}, "depends on the others"),
        (Net(lambda m, x: nn.functional.dropout(x)), {}, "random even in eval mode"),
        (
            Net(lambda m, x: m.kind(x[:, 0].long() + x[:, 1].long()), kind=nn.Embedding(9, 2)),
            {},
            "joins several codes",
        ),
        (Net(lambda m, x: m.rnn(x[None])[1][0], rnn=nn.GRU(6, 2)), {"layer": "parts.rnn"}, "first output"),
        (lambda x: x, {}, "takes a torch module"),
        (mlp(), {"layer": "7"}, "no layer '7'"),
        (mlp(), {"background": [0, 0]}, "background has shape"),
        (mlp(), {"rule": "reveal"}, "Did you mean 'reveal_cancel'"),
        (Net(lambda m, x: m.act(m.act(x)), act=nn.ReLU()), {"layer": "parts.act"}, "more than once"),
    ],
)
def test_what_cannot_be_done_is_named(model, options, message):
    with pytest.raises(whyso.WhysoError, match=message):
        neural.deeplift(model, torch.ones(2, 6), **{"background": torch.zeros(6)} | options)


def test_codes_in_every_spelling_get_their_due():
    X, background = torch.tensor([[0, 8], [2, 1]]), torch.tensor([[1, 0]])
    for spelt in (
        lambda m, c: torch.zeros(len(c), 3).scatter_(1, c[:, :1], 1.0),
        lambda m, c: (c[:, :1] == torch.arange(3)).float(),
        lambda m, c: m.bag(c[:, :1]),
        lambda m, c: m.bag.weight[c[:, 0] % 3],
    ):
        torch.manual_seed(0)
        parts = {"bag": nn.EmbeddingBag(3, 3), "out": nn.Linear(4, 1), "unused": nn.Embedding(1, 1)}
        model = Net(
            lambda m, c, spelt=spelt: m.out(input=torch.cat([spelt(m, c), (c[:, 1:] > 4).float()], 1)),
            **parts,
        )
        expected = whyso.shap(model, X, background=background).values
        for method in (neural.deeplift, neural.integrated_gradients, neural.occlusion):
            np.testing.assert_allclose(method(model, X, background=background).values, expected, atol=1e-6)


def test_a_mask_that_the_background_changes_is_not_hidden():
    model = Net(lambda m, c: m.words(c).masked_fill(c[..., None] == 0, 5).sum(1), words=nn.Embedding(3, 1))
    X, background = torch.tensor([[1, 0]]), torch.tensor([[2, 2]])
    result = neural.deeplift(model, X, background=background)
    np.testing.assert_allclose(result.base, scores(model, background))
    assert "remainder" in result.notes[0]


def test_a_layer_that_is_used_twice_is_not_folded():
    def forward(m, x):
        hidden, both = m.a(x), x.new_zeros(len(x), 4)
        both[:, :2], both[:, 2:] = hidden, m.norm(hidden).relu()
        return both.sum(1)

    model, X = Net(forward, a=nn.Linear(3, 2), norm=nn.BatchNorm1d(2)), torch.randn(5, 3)
    model.parts["norm"].running_var *= 9
    np.testing.assert_allclose(neural.lrp(model, X).prediction[:, 0], scores(model, X), atol=1e-6)


@pytest.mark.parametrize("link", [nn.Softmax(1), nn.LogSoftmax(1), nn.Sigmoid()])
def test_a_last_function_never_turns_relevance_round(link):
    model, X, _ = build("relu")
    model[-1].bias.data -= 3
    plain, linked = (neural.lrp(one, X, output=0) for one in (model, nn.Sequential(model, link)))
    gains = linked.values / plain.values
    assert gains.min() > 0
    np.testing.assert_allclose(gains, gains[:, :1].repeat(6, axis=1))
    assert linked.conservation["remainder"].abs().max() < 1e-9


def test_every_spelling_of_a_layer_gets_its_rule():
    model, X, _ = build("relu")
    weight, bias = model[2].weight, model[2].bias * 0
    model[2].bias.data = bias.data
    for spelt in (
        lambda h: torch.einsum("oi,ni->no", weight, h),
        lambda h: (weight @ h.T).T,
        lambda h: h @ weight.T,
    ):
        other = Net(lambda m, x, spelt=spelt: m.rest[3:](spelt(m.rest[:2](x))), rest=model)
        np.testing.assert_allclose(
            neural.lrp(other, X, rule="z+").values, neural.lrp(model, X, rule="z+").values
        )


def test_gradients_follow_a_straight_through_estimator_and_a_compiled_module():
    rounding = Net(lambda m, x: 2 * (x + (x.round() - x).detach()).sum(1))
    assert (neural.gradient(torch.compile(rounding, backend="eager"), torch.rand(2, 3)).values == 2).all()


@pytest.mark.parametrize("rest", ORDERED)
@pytest.mark.parametrize("norm", [nn.Identity, nn.BatchNorm2d])
def test_a_model_may_count_on_the_order_of_its_cells_in_memory(rest, norm):
    torch.manual_seed(0)
    first = nn.Sequential(nn.Conv2d(3, 4, 3), norm(4), nn.ReLU())
    model = Net(lambda m, x: m.out(rest(m.first(x))), first=first, out=nn.Linear(36, 2)).eval()
    X = torch.randn(4, 3, 5, 5, requires_grad=True)
    (expected,) = torch.autograd.grad(model(X)[:, 1].sum(), X)
    np.testing.assert_allclose(neural.gradient(model, X, output=1).values[..., 0], expected, atol=1e-6)


def test_a_modules_explanation_needs_neither_scikit_learn_nor_numba():
    script = """
import sys, torch, whyso
whyso.neural.deeplift(torch.nn.Conv2d(3, 1, 4), torch.ones(1, 3, 4, 4))
assert not {"sklearn", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
