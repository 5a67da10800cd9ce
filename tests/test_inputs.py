"""Texts, sequences and images, under every method that takes them."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import plain_subsets, shapley_by_definition
from test_contract import assert_identical

import whyso
from whyso.engine.parts.text import word_spans

VOCABULARY = "[PAD] [UNK] [CLS] [SEP] [MASK] a good bad film plot un ##good ##s , !".split()  # noqa: SIM905
TEXTS = ["a good film , bad plots!", "ungood film"]
TOKENS_BY_WORD = [[1, 1, 1, 1, 1, 2, 1], [2, 1]]


@cache
def transformer():
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(
        **sizes,
        vocab_size=len(VOCABULARY),
        max_position_embeddings=32,
        initializer_range=0.5,
        id2label={0: "no", 1: "yes"},
    )
    tokenizer = transformers.BertTokenizer({word: i for i, word in enumerate(VOCABULARY)})
    return transformers.BertForSequenceClassification(config).double().eval(), tokenizer


def text_game(i, background):
    """The chance of "yes" with a tuple of words, straight from the model."""
    model, tokenizer = transformer()
    ids, table = torch.tensor(tokenizer(TEXTS[i])["input_ids"]), model.get_input_embeddings().weight.detach()
    words = np.r_[-1, np.repeat(np.arange(len(TOKENS_BY_WORD[i])), TOKENS_BY_WORD[i]), -1]
    fill = {
        "mask": table[4],
        "unknown": table[1],
        "zero": 0 * table[0],
        "mean": table.mean(0),
        "drop": table[0],
    }

    def worth(coalition):
        kept = torch.tensor(np.isin(words, [-1, *coalition]))
        rows = torch.where(kept[:, None], table[ids], fill[background])
        with torch.no_grad():
            return (
                model(inputs_embeds=(rows[kept] if background == "drop" else rows)[None])
                .logits.softmax(1)[0, 1]
                .item()
            )

    return worth


@cache
def bag_of_words():
    texts = ["good film", "bad film", "good plot, fine", "bad dull plot"]
    return make_pipeline(CountVectorizer(), LogisticRegression(C=100)).fit(texts, ["up", "down"] * 2)


def words(text):
    return [text[a:b] for a, b in word_spans(text)]


def test_words_are_whole():
    assert words("It wasn't well-made... it 's \"naïve\", 3.5!") == [
        "It", "wasn't", "well-made", "...", "it", "'s", '"', "naïve", '"', ",", "3.5", "!"
    ]  # fmt: skip
    assert words("हिन्दी 好看 love❤️") == ["हिन्दी", "好", "看", "love", "❤️"]


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"])))
def test_words_cover_all_but_the_spaces(text):
    assert "".join(words(text)) == "".join(text.split())


@pytest.mark.parametrize("background", ["mask", "unknown", "zero", "mean", "drop"])
def test_shap_of_a_transformer_is_that_of_its_words(background):
    model, tokenizer = transformer()
    result = whyso.shap(model, TEXTS, tokenizer=tokenizer, background=background, output="yes")
    assert result.exact
    assert result[1].features == ["ungood", "film"]
    assert np.isnan(result.values[1, 2:]).all()
    for i, row in enumerate(result):
        np.testing.assert_allclose(
            row.values[:, 0], shapley_by_definition(text_game(i, background), len(row.features)), atol=1e-9
        )
        assert row.base + row.values.sum() == pytest.approx(row.prediction)


def test_subsets_of_a_transformer():
    model, tokenizer = transformer()
    worth = text_game(0, "mask")
    sign, threshold = np.sign(worth(range(7)) - worth(())), 0.7 * worth(range(7)) + 0.3 * worth(())
    options = {"tokenizer": tokenizer, "threshold": threshold, "at_most": sign < 0, "output": 1}
    expected = plain_subsets(
        lambda rows: [sign * worth(np.flatnonzero(r)) for r in rows], sign * threshold, np.ones(7), 0
    )
    assert [one.positions.tolist() for one in whyso.sufficient_subsets(model, TEXTS[0], **options)[0]] == [
        one[0] for one in expected
    ]
    (guided,) = whyso.sufficient_subsets(model, TEXTS[0], search="gradient", **options)[0]
    assert guided.value == pytest.approx(worth(guided.positions))
    assert len(guided) < 7


@pytest.mark.parametrize("method", [whyso.shap, whyso.lime])
def test_a_bag_of_words_gets_its_coefficients(method):
    model, texts = bag_of_words(), pd.Series(["A good, good film", "dull", "", "fine " * 30], list("wxyz"))
    result = method(model, texts)
    weights = dict(zip(model[0].get_feature_names_out(), model[1].coef_[0], strict=True))
    assert result.predicted[:2] == ["up", "down"]
    for row in result:
        expected = [weights.get(word, 0) * (1 if row.outputs == ["up"] else -1) for word in row.features]
        np.testing.assert_allclose(row.values[:, 0], expected, atol=1e-6)
    assert result.to_frame().query("row == 'x'")["feature"].tolist() == ["dull"]
    np.testing.assert_array_equal(method(model, texts["z"])[0].values, result[3].values)


def test_a_dropped_sign_joins_no_words():
    assert whyso.shap(bag_of_words(), "good,fine").values[0, 1, 0] == 0


def test_a_row_of_strings_is_still_a_row():
    table = pd.DataFrame({"a": ["x", "y"], "b": ["u", "v"]})
    assert whyso.shap(lambda rows: rows["a"] == "x", table.iloc[0], background=table).features == ["a", "b"]


@cache
def splice():
    """The class is GT at positions 4 and 5. In training, an N always comes with it."""
    letters = np.random.default_rng(0).choice(list("ACGT"), (600, 8))
    letters[:200, 3:5] = ["G", "T"]
    letters[np.arange(60), np.tile([0, 1, 2, 5, 6, 7], 10)] = "N"
    return ["".join(row) for row in letters], letters, (letters[:, 3:5] == ["G", "T"]).all(axis=1)


def test_every_form_of_a_sequence_model_shows_the_motif():
    strings, _, y = splice()
    coded = whyso.one_hot(strings)
    flat = LogisticRegression().fit(coded.reshape(600, -1), y)
    module = torch.nn.Sequential(torch.nn.Conv1d(4, 1, 8), torch.nn.Flatten(), torch.nn.Sigmoid()).double()
    module[0].weight.data[0], module[0].bias.data[:] = (
        torch.tensor(flat.coef_.reshape(8, 4).T),
        flat.intercept_[0],
    )
    uniform = flat.predict_proba(np.full((1, 32), 0.25))[0, 1]
    for model, X in [
        (flat, strings[:20]),
        (flat, coded[:20].reshape(20, -1)),
        (module, strings[:20]),
        (module, coded[:20].swapaxes(1, 2)),
        (lambda batch: flat.predict_proba(batch.reshape(len(batch), -1)), coded[:20]),
        (lambda batch: flat.predict_proba(whyso.one_hot(batch).reshape(len(batch), -1)), strings[:20]),
    ]:
        result = whyso.sufficient_subsets(model, X, alphabet="dna", threshold=0.8)
        np.testing.assert_allclose(result.masked, uniform)
        assert [sorted(row[0].features) for row in result] == [["G4", "T5"]] * 20
    assert whyso.cluster_subsets(result).table["typical"][0] == "GT (20)"


def test_a_literal_n_is_not_the_mask():
    strings, letters, y = splice()
    model = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(pd.DataFrame(letters).add_prefix("p"), y)
    uniform = np.concatenate([(known != "N") / 4 for known in model[0].categories_])
    result = whyso.sufficient_subsets(model, strings[:20], alphabet="dna", threshold=0.8)
    np.testing.assert_allclose(result.masked, model[1].predict_proba(uniform[None])[0, 1])
    assert set(result.to_frame()["features"]) == {"GT"}
    assert (
        whyso.shap(model, strings[0], alphabet="dna").to_frame().nlargest(2, "value")["position"].sum() == 7
    )


def test_ambiguous_letters():
    assert whyso.one_hot(["rU"])[0].tolist() == [[0.5, 0, 0.5, 0], [0, 0, 0, 1]]
    assert whyso.one_hot(["NX"], "protein")[0].max(axis=1).tolist() == [1, 0.05]


IMAGES = np.random.default_rng(0).random((2, 3, 8, 8))


@cache
def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 3), torch.nn.Tanh(), torch.nn.Flatten(), torch.nn.Linear(144, 3)
    ).double()


@pytest.mark.parametrize("background", [None, "black", (1, 0, 0.5), IMAGES[0] / 2, IMAGES / 2])
def test_shap_of_patches(background):
    result = whyso.shap(network(), torch.tensor(IMAGES), groups=4, background=background)
    assert result.values.shape == (2, 3, 8, 8, 1)
    patches = np.add.outer(np.arange(8) // 4 * 2, np.arange(8) // 4)
    for x, row in zip(IMAGES, result, strict=True):
        fill = (
            x.mean(axis=(1, 2))
            if background is None
            else np.zeros(3)
            if isinstance(background, str)
            else np.array(background)
        )
        fills = fill.reshape(1, 3, 1, 1) if fill.ndim == 1 else fill.reshape(-1, 3, 8, 8)

        def worth(coalition, x=x, fills=fills, k=row.outputs[0]):
            return (
                network()(torch.tensor(np.where(np.isin(patches, coalition), x, fills)))[:, k].mean().item()
            )

        assert row.outputs == [network()(torch.tensor(x[None])).argmax().item()]
        np.testing.assert_allclose(row.to_frame()["value"], shapley_by_definition(worth, 4), atol=1e-12)


def test_superpixels_follow_an_object_in_pil_images():
    pixels = np.full((60, 80, 3), 90, np.uint8)
    pixels[13:29, 41:58] = (250, 0, 0)

    def redness(pictures):
        return [np.mean(np.asarray(one.convert("RGB"))[..., 0] > 200) * 4800 / 272 for one in pictures]

    for method in (whyso.shap, whyso.lime):
        values = method(redness, Image.fromarray(pixels), budget=300).values[0, ..., 0]
        assert values[13:29, 41:58].sum() == pytest.approx(1) == pytest.approx(np.abs(values).sum())


def test_pixels_on_a_fast_back_end_and_by_gradient():
    rng = np.random.default_rng(0)
    images = rng.random((200, 5, 5)) * (rng.random((200, 5, 5)) < 0.6)
    model = LogisticRegression().fit(images.reshape(200, -1), images[:, 2].sum(axis=1) > 1.5)
    layer = torch.nn.Linear(25, 1).double()
    layer.weight.data[:], layer.bias.data[:] = torch.tensor(model.coef_), model.intercept_[0]
    module = torch.nn.Sequential(torch.nn.Flatten(), layer, torch.nn.Sigmoid())
    expected = [
        [s[0] for s in plain_subsets(lambda r: model.predict_proba(r)[:, 1], 0.7, x.ravel(), 0)]
        for x in images[:12]
    ]
    assert any(expected)
    for form, backend, options in [
        (model, "linear", {"output": True}),
        (module, "linear", {}),
        (module, "opaque", {"search": "gradient", "step": 1, "max_subsets": 9}),
    ]:
        result = whyso.sufficient_subsets(form, images[:12], background="black", threshold=0.7, **options)
        assert result.backend == backend
        assert [[one.positions.tolist() for one in row] for row in result] == expected


def test_a_processor_is_undone_for_black_and_for_the_picture():
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained("microsoft/resnet-50")
    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4], depths=[1], layer_type="basic", num_labels=3
    )
    model, picture = (
        transformers.ResNetForImageClassification(config).eval(),
        Image.new("RGB", (90, 70), (200, 30, 90)),
    )
    result = whyso.shap(model, [picture], processor=processor, background="black", groups=112, output=0)
    black = model(**processor(Image.new("RGB", (90, 70)), return_tensors="pt")).logits.softmax(1)[0, 0].item()
    assert result.base[0, 0] == pytest.approx(black, abs=1e-6)
    assert result.views[0].picture[5, 5].tolist() == [200, 30, 90]
    usual = transformers.AutoImageProcessor.from_pretrained("microsoft/resnet-50", do_normalize=False)
    piped = transformers.pipeline("image-classification", model, image_processor=usual, device="cpu")
    again = whyso.shap(piped, [picture], processor=processor, background="black", groups=112, output=0)
    assert_identical(again, result)


CASES = {
    "text": lambda: (bag_of_words(), ["good <script>$x^{ fine film", "bad plot"], {}),
    "sequence": lambda: (
        lambda b: b[:, 3, 2] * b[:, 4, 3],
        whyso.one_hot(splice()[0][:3]),
        {"alphabet": "dna"},
    ),
    "image": lambda: (
        lambda b: b[:, 0, :4].mean(axis=(1, 2)) * 2,
        IMAGES,
        {"groups": 4, "background": "black"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_results_are_stored_drawn_and_reported(case, tmp_path):
    model, X, options = CASES[case]()
    subsets = whyso.sufficient_subsets(model, X, threshold=0.7, **options)
    assert any(subsets.found)
    attributions = whyso.shap(model, X, **options), whyso.lime(model, X, budget=200, **options)
    for result in (subsets, whyso.cluster_subsets(subsets), *attributions):
        whyso.save(result, "result.whyso")
        assert_identical(whyso.load("result.whyso"), result)
        whyso.report(result, "page.html")
        assert not re.search("<script", (tmp_path / "page.html").read_text() + result._repr_html_())
    for one in (subsets[0], attributions[0][0]):
        assert whyso.plot(one)._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: whyso.shap(transformer()[0], TEXTS), "tokenizer="),
        (
            lambda: whyso.shap(transformer()[0], "good " * 40, tokenizer=transformer()[1]),
            "42 tokens, and the model takes 32",
        ),
        (
            lambda: whyso.shap(transformer()[0], TEXTS, tokenizer=transformer()[1], background="maks"),
            "Did you mean 'mask'",
        ),
        (lambda: whyso.shap(bag_of_words(), TEXTS, background="mean"), "needs a Hugging Face model"),
        (lambda: whyso.shap(bag_of_words(), TEXTS, background=TEXTS), "what stands in for a hidden word"),
        (lambda: whyso.shap(bag_of_words(), ["good", None]), "position 1"),
        (lambda: whyso.shap(bag_of_words(), TEXTS, groups=2), "groups has no meaning"),
        (lambda: whyso.shap(network(), IMAGES - 1, background="black"), "normalised"),
        (lambda: whyso.shap(network(), IMAGES, background=IMAGES[..., :4]), "images of shape"),
        (lambda: whyso.shap(network(), IMAGES, groups=np.zeros((3, 3), int)), "label the pixels"),
        (lambda: whyso.shap(network(), IMAGES, background_size=0), "at least 2"),
        (lambda: whyso.shap(network(), IMAGES * np.nan), "finite"),
        (lambda: whyso.shap(network(), ["ACGT", "ACG"], alphabet="dna"), "one length"),
        (lambda: whyso.shap(network(), ["ACGT", "AC-T"], alphabet="dna"), "Sequence 1 has '-'"),
        (lambda: whyso.shap(network(), IMAGES[0], alphabet="dna"), "no one-hot codes"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(whyso.InputError, match=message):
        call()
