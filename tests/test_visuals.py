"""Feature visualisation, Lucid's building blocks, the toolbox's views and prototypes."""

import copy
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from networks import ORDERED, Net
from PIL import Image
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.linear_model import LinearRegression
from support import classifier, people, three_classes
from test_contract import assert_identical
from torch import nn
from torch.nn import functional as F

import whyso
from whyso import neural
from whyso.neural import objectives
from whyso.neural.visual import canvases

close = np.testing.assert_allclose
DIGITS, LABELS = torch.tensor(load_digits().images[:, None] / 16).float(), torch.tensor(load_digits().target)
DIGITS = F.interpolate(DIGITS, 16, mode="bilinear")


@cache
def digits():
    torch.manual_seed(0)
    first = [nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2)]
    model = nn.Sequential(*first, nn.Conv2d(8, 12, 3), nn.ReLU(), nn.Flatten(), nn.Linear(432, 10))
    adam = torch.optim.Adam(model.parameters(), 0.01)
    for rows in torch.randint(len(DIGITS), (120, 64)):
        adam.zero_grad()
        F.cross_entropy(model(DIGITS[rows].roll(int(rows[0]) % 3 - 1, 3)), LABELS[rows]).backward()
        adam.step()
    return model.eval()


def plain(stop, X):
    with torch.no_grad():
        return digits()[:stop](torch.as_tensor(X).clone()).numpy()


def filters(channels=3, side=5):
    torch.manual_seed(1)
    return nn.Sequential(nn.Conv2d(channels, 4, side), nn.ReLU())


def test_a_linear_filter_is_drawn_as_itself():
    model = filters()
    result = neural.visualize(model, objectives.neuron("0", [1, 3]), size=5, image="pixels", robust=False)
    weights = model[0].weight.detach().numpy()[[1, 3]]
    assert ((result.images > 0.5) == (weights > 0)).all()
    close(result.table["value"], model[0](torch.tensor(result.images)).detach()[[0, 1], [1, 3], 0, 0], 1e-5)


@pytest.mark.parametrize("rest", ORDERED)
def test_a_model_may_count_on_the_order_of_its_cells_in_memory(rest):
    torch.manual_seed(0)
    first = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4))
    model = Net(lambda m, x: m.out(rest(m.first(x))), first=first, out=nn.Linear(36, 2)).eval()
    X = torch.zeros(1, 3, 5, 5, requires_grad=True)
    (slopes,) = torch.autograd.grad(model(X)[0, 1], X)
    result = neural.visualize(model, objectives.neuron("parts.out", 1), size=5, image="pixels", robust=False)
    assert ((result.images > 0.5) == (slopes > 0).numpy()).all()


def test_phases_alone_raise_a_unit():
    """They cannot add contrast, so they need not beat the data."""
    unit = objectives.channel("5", [0, 4])
    first, last = (neural.visualize(digits(), unit, size=16, image="phase", steps=n).table for n in (1, 64))
    assert (last["value"] > 1.5 * first["value"]).all()


@pytest.mark.parametrize("image", ["fourier", "pixels", "cppn"])
def test_a_free_image_beats_the_data(image):
    result = neural.visualize(digits(), objectives.channel("5", [0, 4]), size=16, image=image, steps=96)
    ours = plain(6, result.images).mean(axis=(2, 3))[[0, 1], [0, 4]]
    close(result.table["value"], ours, 1e-4)
    assert (ours > plain(6, DIGITS).mean(axis=(2, 3)).max(axis=0)[[0, 4]]).all()


@pytest.mark.parametrize("link", [nn.Identity(), nn.Softmax(1)])
def test_a_class_image_keeps_its_class_when_it_is_moved(link):
    result = neural.visualize(nn.Sequential(digits(), link), objectives.output(range(10)), size=16, steps=48)
    images = torch.tensor(result.images)
    close(result.table["value"], plain(8, images).diagonal(), 1e-4)
    for moved in (images.roll(1, 3), F.interpolate(images, 18, mode="bilinear")[..., 1:17, 1:17]):
        assert plain(8, moved).argmax(axis=1).tolist() == list(range(10))


@given(
    st.integers(7, 24),
    st.integers(7, 24),
    st.sampled_from([1, 2, 3]),
    st.sampled_from(list(canvases.CANVASES)),
)
def test_any_size_and_channels(height, width, channels, image):
    images = neural.visualize(
        filters(channels), objectives.layer("1"), size=(height, width), steps=2, image=image
    ).images
    assert images.shape == (1, channels, height, width) and 0 <= images.min() < images.max() <= 1


def test_spectra_fall_as_one_over_frequency():
    torch.manual_seed(0)
    frequency = np.hypot(np.fft.fftfreq(32)[:, None], np.fft.rfftfreq(32))[:, 1:-1]
    for name, count, tolerance in (("fourier", 400, 0.15), ("phase", 1, 1e-3)):
        canvas = canvases.CANVASES[name](lambda *shape, n=count: torch.randn(n, *shape).double(), 1, (32, 32))
        sizes = torch.fft.rfft2(canvas.render(*canvas.numbers).logit()).abs().mean((0, 1))[
            :, 1:-1
        ] * torch.tensor(frequency)
        close(sizes, sizes.mean(), tolerance)


def test_objectives_add_and_scale_without_change():
    a, b = objectives.channel("4", 1), objectives.neuron("0", 2, at=(3, 4))
    vector = np.linspace(-1, 1, 12)
    mixed = sum([2 * a, -b / 4, objectives.direction("4", vector, cosine=2), objectives.layer("3")])
    mixed -= objectives.l1() + objectives.l2() + objectives.total_variation()
    assert (repr(a), len(mixed.terms)) == ("Objective(4:1)", 7)
    result = neural.visualize(digits(), mixed, size=16, steps=4)
    x = result.images
    maps = plain(5, x)[0]
    product = np.tensordot(vector, maps, 1)
    cosine = np.maximum(product / np.linalg.norm(maps, axis=0) / np.linalg.norm(vector), 0.1)
    costs = (
        np.abs(x - 0.5).mean()
        + ((x - 0.5) ** 2).mean()
        + sum(np.abs(np.diff(x, axis=k)).mean() for k in (2, 3))
    )
    expected = (
        2 * maps[1].mean()
        - plain(1, x)[0, 2, 3, 4] / 4
        + (product * cosine**2).mean()
        + (plain(4, x) ** 2).mean()
    )
    close(result.table["value"], expected - costs, 1e-4)


def test_an_image_depends_on_its_seed_and_not_on_the_batch():
    def draw(objective, **options):
        return neural.visualize(digits(), objective, size=16, steps=8, **options).images

    a, b = objectives.channel("5", 0), objectives.channel("5", 4)
    both = draw(objectives.channel("5", [0, 4]))
    close(both, np.concatenate([draw(a), draw(b)]), atol=1e-3)
    close(draw(objectives.interpolation(a, b, 3))[[0, 2]], both, atol=1e-3)
    assert np.abs(draw(a, seed=1) - both[0]).max() > 0.05


def test_diversity_makes_images_differ():
    def likeness(weight):
        objective = objectives.channel("5", 0) + weight * objectives.diversity("3", 3)
        maps = plain(4, neural.visualize(digits(), objective, size=16).images).reshape(3, 8, -1)
        grams = F.normalize(torch.tensor(maps @ maps.swapaxes(1, 2)).flatten(1))
        return float((grams @ grams.T).sum() - 3) / 6

    assert likeness(50) < likeness(1e-6) - 0.1


def test_a_dead_unit_is_reported_and_one_that_starts_off_is_not():
    model = filters()
    with torch.no_grad():
        model[0].bias[:2] = torch.stack([torch.tensor(-100.0), -model[0].weight[1].sum() / 2 - 0.6])
        model[0].weight[2] = 0
    for robust in (True, False):
        result = neural.visualize(
            model, objectives.channel("1", range(4)) - objectives.l2() / 1e3, size=16, robust=robust
        )
        assert result.table["dead"].tolist() == [True, False, True, False]
        assert (result.images[[0, 2]] == 0.5).all() and result.table["value"][1] > 0
    assert "1:0" in result.notes[-1] and "dead" in whyso.plot(result).axes[0].get_title()


def test_the_toolbox():
    model, unit = filters(), objectives.neuron("0", 0)
    draw = lambda box, **more: neural.visualize(model, unit, size=5, toolbox=box, **more).images[0]  # noqa: E731
    slopes = model[0].weight[0].detach() / 255
    close(
        255 * (draw(neural.Toolbox(decay=0.3, rate=1e4, steps=60)) - 0.5), 1e4 * 0.7 / 0.3 * slopes, atol=1e-3
    )
    for box in (neural.Toolbox(faint=40, steps=3), neural.Toolbox(idle=40, steps=3)):
        assert (draw(box) == 0.5).all(axis=0).sum() == 10
    assert draw(neural.Toolbox(blur=2, every=1, steps=9)).std() < draw(neural.Toolbox(steps=9)).std() / 3
    for preset in (1, 2, 3, 4):
        tiny = neural.visualize(model, 1e-4 * unit, size=5, toolbox=preset, steps=8).images[0]
        close(tiny, draw(preset, steps=8), atol=1e-5)
        found = neural.visualize(digits(), objectives.output(3), size=16, toolbox=preset, steps=60)
        assert found.table["value"][0] > plain(8, torch.full((1, 1, 16, 16), 0.5))[0, 3]


def vit(folder):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.ViTConfig(
        image_size=24, patch_size=8, id2label={0: "cat, puss", 1: "<b>dog"}, **sizes
    )
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    transformers.ViTImageProcessorPil(size=24, image_mean=[0.4] * 3, image_std=[0.2] * 3).save_pretrained(
        folder
    )
    return transformers.AutoModelForImageClassification.from_pretrained(folder)


def test_a_transformer_brings_its_size_labels_and_normalisation():
    model = vit("vit")
    result = neural.visualize(model, objectives.output("puss"), steps=8)
    close(result.table["value"], model((torch.tensor(result.images) - 0.4) / 0.2).logits[0, 0].item(), 1e-4)
    assert (result.table["objective"][0], result.notes) == ("cat, puss", [])
    layer = next(name for name, row in neural.layers(model).iterrows() if row["kind"] == "ViTLayer")
    assert neural.visualize(model, objectives.neuron(layer, 3), size=(40, 30), steps=4).images.shape == (
        1,
        3,
        40,
        30,
    )
    X = torch.randn(2, 3, 24, 24)
    tokens = model(X, output_hidden_states=True).hidden_states[1].detach()
    close(neural.activations(model, X, layer).values, tokens[:, 1:].mT.reshape(2, 16, 3, 3), atol=1e-5)


def test_the_model_is_as_it_was_also_after_an_error():
    model = copy.deepcopy(digits()).train()
    model.zero_grad()
    state, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    with torch.inference_mode():
        neural.visualize(model, objectives.channel(model[1], 0), size=16, steps=2)
        neural.top_inputs(model, DIGITS[:5], "5", 0)
        neural.layer_attribution(model, DIGITS[:1], "5")
    with pytest.raises(whyso.InputError, match="size that it was trained on"):
        neural.visualize(model, objectives.output(0))
    assert all(part.training and not part._forward_hooks for part in model.modules())
    assert all(one.grad is None and one.requires_grad for one in model.parameters())
    assert all(torch.equal(one, state[name]) for name, one in model.state_dict().items())
    assert torch.equal(random, torch.get_rng_state())


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        (objectives.channel("parts.cnov", 0), {}, "Did you mean 'parts.conv'"),
        (objectives.channel("parts.conv", 4), {}, "channels 0 to 3"),
        (objectives.channel("parts.relu", 0), {}, "more than once"),
        (objectives.channel("parts.idle", 0), {}, "never"),
        (objectives.neuron("parts.conv", 0, (9, 0)), {}, "6 x 6 positions"),
        (objectives.direction("parts.conv", [1, 2]), {}, "4 channels"),
        (objectives.l1(), {}, "only about the image"),
        (3, {}, "neural.objectives"),
        (objectives.output(0), {"toolbox": 1, "image": "phase"}, "no meaning"),
        (objectives.output(0), {"normalize": ([0, 0], 1)}, "normalize is"),
        (objectives.output(0), {"size": 10**6}, "at most"),
    ],
)
def test_bad_input(objective, options, message):
    model = Net(
        lambda m, x: m.relu(m.conv(m.relu(x))), conv=nn.Conv2d(3, 4, 3), relu=nn.ReLU(), idle=nn.ReLU()
    )
    with pytest.raises(whyso.InputError, match=message):
        neural.visualize(model, objective, **{"size": 8} | options)


def test_spatial_and_channel_attributions_add_up_to_the_logit():
    result, logits = neural.layer_attribution(digits(), DIGITS[:3], "5"), plain(8, DIGITS[:3])
    totals = logits.max(axis=1) - digits()[7].bias.detach().numpy()[logits.argmax(axis=1)]
    close(result.spatial.sum(axis=(1, 2)), totals, 1e-4)
    close(result.by_channel.sum(axis=1), totals, 1e-4)
    for layer in "01":  # before a batch norm, and before an activation that overwrites it
        theirs = neural.input_x_gradient(digits(), DIGITS[:3], output=2, layer=layer).values[..., 0]
        close(neural.layer_attribution(digits(), DIGITS[:3], layer, output=2).values, theirs, atol=1e-5)
    onward = neural.layer_attribution(digits(), DIGITS[:1], "3", output=objectives.layer("4", at=(1, 2)))
    assert np.argwhere(onward.spatial[0]).tolist() == [[y, x] for y in (1, 2, 3) for x in (2, 3, 4)]


def halves():
    """Red and blue each excite a channel of their own."""
    model = nn.Sequential(nn.Conv2d(3, 2, 1, bias=False), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    model[0].weight.data = torch.tensor([[1.0, 0, -1], [-1, 0, 1]])[..., None, None]
    X = torch.zeros(1, 3, 8, 8)
    X[0, 0, :, :6] = X[0, 2, :, 6:] = 1
    return model, X


def redness(result):
    return (result.images[:, 0] - result.images[:, 2])[:, 3:5, 3:5].mean(axis=(1, 2))


def test_groups_and_grids_show_what_is_where():
    model, X = halves()
    groups = neural.neuron_groups(model, X, "0", count=2, icon=8)
    close(groups.table["attribution"], [0.75, 0], atol=0.01)
    close(groups.maps, X[0, [0, 2]], atol=0.02)
    assert np.sign((groups.images[:, 0] - groups.images[:, 2]).mean(axis=(1, 2))).tolist() == [1, -1]
    grid = neural.activation_grid(model, X, "1", across=4, icon=8)
    assert ((redness(grid) > 0) == (grid.table["across"] < 3)).all() and len(grid) == 16


def test_an_atlas_puts_like_beside_like():
    model, X = halves()
    torch.manual_seed(0)
    result = neural.atlas(
        model, (X + 0.1 * torch.rand_like(X) for _ in range(5)), "0", across=4, budget=120, icon=8
    )
    red = redness(result) > 0
    assert result.table["vectors"][red].sum() / result.table["vectors"].sum() == pytest.approx(0.75, abs=0.15)
    places = result.table[["down", "across"]]
    assert np.linalg.norm(places[red].mean() - places[~red].mean()) > 1


@given(st.integers(1, 40), st.integers(1, 5))
def test_streamed_top_inputs_are_those_of_a_full_sort(batch, top):
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(DIGITS[:40], LABELS[:40]), batch)
    table = neural.top_inputs(digits(), loader, "4", [7, 2], top=top).table
    peaks = plain(5, DIGITS[:40]).max(axis=(2, 3))[:, [7, 2]]
    assert table["image"].tolist() == np.argsort(-peaks, axis=0, kind="stable")[:top].T.ravel().tolist()


def test_a_crop_is_the_receptive_field_and_its_signal_the_deconvolution():
    result = neural.top_inputs(digits(), DIGITS[:60], "4", range(12), top=2)
    for row, crop, signal in zip(result.table.itertuples(), result.crops, result.deconvolutions, strict=True):
        X = DIGITS[row.image][None]
        down, across = np.unravel_index(plain(5, X)[0, row.channel].argmax(), (6, 6))
        edges = [max(0, 2 * down - 1), min(16, 2 * down + 7), max(0, 2 * across - 1), min(16, 2 * across + 7)]
        assert [row.top, row.bottom, row.left, row.right] == edges
        inside = slice(*edges[:2]), slice(*edges[2:])
        close(crop, 255 * X[0, 0][inside], atol=0.51)
        unit = Net(lambda m, x, at=(row.channel, down, across): m.net(x)[:, *at], net=digits()[:5])
        whole = neural.deconvolution(unit, X).values[0, 0, ..., 0]
        close(signal[0], whole[inside], atol=1e-6)
        close(np.abs(signal).sum(), np.abs(whole).sum(), 1e-5)


def test_image_files_as_people_have_them(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(8, 8), dtype=np.uint8)
    (folder := tmp_path / "photos/inner").mkdir(parents=True)
    turned = Image.Exif()
    turned[274] = 6
    Image.fromarray(pixels).save(folder / "grey.png")
    Image.fromarray(pixels).convert("RGBA").save(folder / "ALPHA.PNG")
    Image.fromarray(pixels).convert("P").save(folder / "palette.gif")
    Image.fromarray(pixels.astype(np.uint16) * 257).save(folder / "deep.png")
    Image.fromarray(np.rot90(pixels)).save(folder / "sideways.png", exif=turned)
    for name in ("notes.txt", "._grey.png"):
        (folder / name).write_text("no image")
    found = neural.activations(filters(), tmp_path / "photos", "0").values
    expected = filters()[0](torch.tensor(pixels / 255).float().expand(5, 3, 8, 8)).detach()
    close(found, expected, atol=1e-5)
    (folder / "cut.png").write_bytes((folder / "grey.png").read_bytes()[:60])
    with pytest.raises(whyso.InputError, match=r"cut\.png"):
        neural.activations(filters(), folder, "0")
    with pytest.raises(whyso.InputError, match="no images"):
        neural.top_inputs(filters(), [], "0", 0)


def test_a_prototype_is_the_seeds_optimum():
    torch.manual_seed(0)
    model, l2 = nn.Linear(6, 2), 0.05
    w, b = (np.diff(one.detach().numpy(), axis=0)[0] for one in (model.weight, model.bias))
    best = w * brentq(lambda t: expit(-t * w @ w - b) - 2 * l2 * t, 0, 100)
    for module in (model, nn.Sequential(model, nn.Softmax(1))):
        result = neural.prototype(module, shape=(6,), output=1, l2=l2)
        close(result.inputs[0], best, atol=2e-3)
        close(result.prediction, expit(best @ w + b), 1e-3)
    rows = torch.randn(300, 6)
    rows = (rows - rows.mean(0)) / rows.std(0, correction=0)
    close(neural.prototype(model, background=rows, output=1, l2=l2).rows.iloc[0], best, atol=0.01)


def test_a_tables_prototypes_are_rows_that_could_be_real():
    X, score = people()
    model = classifier().fit(X, three_classes(score))
    result = neural.prototype(model, background=X[X.columns[::-1]])
    rows = result.rows[X.columns]
    assert (
        rows.dtypes.equals(X.dtypes)
        and rows.notna().all(axis=None)
        and result.outputs == list(model.classes_)
    )
    close(result.prediction, model.predict_proba(rows).diagonal())
    assert (result.prediction > 0.7).all()
    for name, column in X.items():
        own = rows[name]
        assert (
            own.between(column.min(), column.max()) if column.dtype.kind in "if" else own.isin(column)
        ).all()


def test_a_regressions_prototype_is_in_the_users_units():
    X = pd.DataFrame(np.random.default_rng(0).normal([500, 0, 3], [100, 0.01, 1], (400, 3)), columns=[*"abc"])
    model = LinearRegression().fit(X, X["a"] - 5000 * X["b"])
    slopes = model.coef_ * X.std(ddof=0) / model.predict(X).std()
    close(
        (neural.prototype(model, background=X).rows.iloc[0] - X.mean()) / X.std(ddof=0), 2 * slopes, atol=0.01
    )
    assert neural.prototype(model, background=X, l2=1e-4).rows["a"].iloc[0] == X["a"].max()


def test_results_are_stored_drawn_and_reported():
    (model, X), table = halves(), people()[0]
    pictures = neural.prototype(digits(), background=DIGITS, output=[3, 8])
    assert (
        pictures.prediction > 0.9
    ).all() and 0 <= pictures.inputs.min() + 1e-6 < pictures.inputs.max() <= 1 + 1e-6
    for result in (
        pictures,
        neural.prototype(classifier().fit(table, three_classes(people()[1])), background=table),
        neural.visualize(model, objectives.channel("0", [0, 1]), size=8, steps=2),
        neural.neuron_groups(model, X, "1", count=2, icon=8, steps=2),
        neural.activation_grid(model, X, "1", icon=8, steps=2),
        neural.activations(digits(), DIGITS[:2], "5"),
        neural.layer_attribution(digits(), DIGITS[:2], "5"),
        neural.top_inputs(digits(), DIGITS[:9], "5", [0, 1], top=3),
    ):
        whyso.save(result, "r.whyso")
        assert_identical(whyso.load("r.whyso"), result)
        whyso.report(result, "r.html")


def test_an_image_that_does_no_better_than_grey_is_named():
    class Calm(nn.Module):
        def forward(self, images):
            return -(images - 0.5).square()

    found = neural.visualize(nn.Sequential(Calm()), objectives.channel("0", 0), size=8, steps=4)
    assert not found.table["dead"][0]
    assert "grey or noise excites 0:0" in found.notes[-1]
    assert "noise" not in str(neural.visualize(filters(), objectives.channel("0", 0), size=8, steps=9).notes)


def test_options_may_be_numpys():
    draw = partial(neural.visualize, filters(), objectives.channel("0", 1), size=8, steps=2)
    ours = draw(toolbox=np.int64(2), normalize=np.array([[0.5] * 3, [0.2] * 3]))
    close(ours.images, draw(toolbox=2, normalize=(0.5, 0.2)).images)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"shape": -4}, "shape must"), ({"l2": "1"}, "l2 must"), ({"processor": object()}, "no meaning")],
)
def test_a_prototypes_bad_options(options, message):
    with pytest.raises(whyso.InputError, match=message):
        neural.prototype(nn.Linear(4, 3), **{"shape": 4} | options)


def test_images_in_a_batch_get_the_layer_attribution_that_they_get_alone():
    together = neural.layer_attribution(digits(), DIGITS[:5], "1")
    alone = [neural.layer_attribution(digits(), [one], "1") for one in DIGITS[:5]]
    assert len(set(together.explained)) > 1
    assert together.explained == [one.explained[0] for one in alone]
    for name in ("values", "prediction", "pictures"):
        close(getattr(together, name), np.concatenate([getattr(one, name) for one in alone]), atol=1e-5)
