"""TabPFN's own architectures with random weights show the plumbing; a kernel shows what is right."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from pfns import Kernel, tabpfn, task
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import brute_shap, hidden, shapley_by_definition

import whyso
from whyso import neural
from whyso.engine.in_context import Contexts, InContext
from whyso.methods import valuation

close = np.testing.assert_allclose
X, SCORE = task()
TEST, BACKGROUND = X[24:26], X[:2]
ARCHITECTURES = [("Regressor", "v2"), *(("Classifier", version) for version in ("v2", "v2_5", "v3", "v3_5"))]


@cache
def fitted(kind="Classifier", version="v2", half=False, **options):
    """The package picks its precision by the processor. Here ``half`` does, so every machine tests both."""
    model = tabpfn(kind, version, **options).fit(
        X[:24], SCORE[:24] if kind == "Regressor" else SCORE[:24] > 0.3
    )
    model.use_autocast_ = half
    return model, model.predict if kind == "Regressor" else model.predict_proba


@pytest.mark.parametrize(("kind", "version"), ARCHITECTURES)
def test_the_function_explained_is_the_packages_own(kind, version):
    model, predict = fitted(kind, version)
    own, others = (predict(rows).reshape(2, -1) for rows in (TEST, BACKGROUND))
    shapley = whyso.shap(model, TEST, background=BACKGROUND)
    assert shapley.backend == "in-context"
    close(shapley.values, whyso.shap(hidden(predict), TEST, background=BACKGROUND).values, atol=1e-4)
    result = neural.deeplift(model, TEST, background=BACKGROUND)
    assert result.features == list(X)
    close(result.prediction, own, atol=1e-4)
    close(result.base[0], others.mean(axis=0), atol=1e-4)
    assert version == "v3_5" or result.conservation["remainder"].abs().max() < 1e-4  # its ranks jump
    rows = neural.rollout(model, TEST, to="rows")
    assert rows.values.shape == (2, 24, own.shape[1])
    assert rows.values.min() > 0
    close(predict(TEST).reshape(2, -1), own)
    assert not any(part._forward_pre_hooks or part._forward_hooks for part in model.models_[0].modules())


@pytest.mark.parametrize(("kind", "version"), ARCHITECTURES)
def test_half_precision_keeps_the_back_end_and_stays_out_of_gradients(kind, version):
    (half, predict), (single, precisely) = fitted(kind, version, half=True), fitted(kind, version)
    own = predict(TEST)
    assert np.abs(own - precisely(TEST)).max() > 1e-5
    shapley = whyso.shap(half, TEST, background=BACKGROUND)
    assert shapley.backend == "in-context"
    opaque = whyso.shap(hidden(predict), TEST, background=BACKGROUND)
    close(shapley.values, opaque.values, atol=torch.finfo(torch.bfloat16).eps / 2)
    result, expected = (neural.deeplift(model, TEST, background=BACKGROUND) for model in (half, single))
    close(result.values, expected.values, atol=1e-6)
    assert "half precision" in " ".join(result.notes)
    assert "half precision" not in " ".join(expected.notes)
    close(predict(TEST), own)


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("piped", [False, True])
def test_a_context_kept_wrongly_is_noticed(half, piped, monkeypatch):
    model = fitted(version="v2_5", half=half)[0]  # its kept context rounds differently
    model = make_pipeline(FunctionTransformer().fit(X), model) if piped else model
    assert whyso.shap(model, TEST, background=BACKGROUND).backend.endswith("in-context")
    before = Contexts.before
    monkeypatch.setattr(Contexts, "before", lambda self, net, rows, *more: before(self, net, -rows, *more))
    assert whyso.shap(model, TEST, background=BACKGROUND).backend == "opaque"


@pytest.mark.parametrize("to", ["features", "rows"])
def test_conservation_on_the_real_architecture(to):
    model, options = fitted()[0], {"to": to} | ({"background": BACKGROUND} if to == "features" else {})
    for method, more, tolerance in [
        (neural.deeplift, {}, 1e-4),
        (neural.integrated_gradients, {"tolerance": 1e-3}, 1e-3),
        (neural.lrp, {"attention": "cp"}, 1e-3),
    ]:
        result = method(model, TEST, **options, **more)
        assert result.conservation["remainder"].abs().max() < tolerance
        assert np.abs(result.values).max() > 1e-4
    for method in (neural.gradient, neural.input_x_gradient, neural.taylor, neural.lrp):
        assert np.abs(method(model, TEST, **options).values).sum(axis=1).min() > 0


def test_tabpfns_gradient_is_in_the_users_units():
    model, predict = fitted(inference_config=None)
    plain = tabpfn(inference_config={"FINGERPRINT_FEATURE": False}, inference_precision=torch.float32)
    plain.fit(X[:24], SCORE[:24] > 0.3)
    above, below = (plain.predict_proba(TEST.assign(a=TEST["a"] + step)) for step in (0.002, -0.002))
    close(neural.gradient(plain, TEST).values[:, 0], (above - below) / 0.004, rtol=0.05, atol=1e-3)
    gap = TEST.assign(b=np.nan)
    result = neural.deeplift(model, gap, background=BACKGROUND)
    close(result.prediction, predict(gap), atol=1e-5)
    assert "missing" in result.notes[0]


def test_another_function_is_refused_with_its_gap(monkeypatch):
    model = fitted()[0]
    monkeypatch.setattr(type(model), "_maybe_reweight_probas", lambda self, probas: probas * [3, 1])
    with pytest.raises(whyso.ModelError, match=r"up to 0\.\d+ from this model's own"):
        neural.gradient(model, TEST)


@pytest.mark.parametrize("levels", [{}, {"x": "z", "z": "x"}])
def test_a_category_counts_whatever_its_code(levels):
    frame = X.replace({"kind": levels})
    model = InContext(Kernel()).fit(frame, frame["kind"] == frame["kind"][0])
    others = frame[frame["kind"] != frame["kind"][0]][:1].assign(a=frame["a"][0])
    expected = brute_shap(model.predict_proba, frame[:1], others)
    assert abs(expected[0, 1, 1]) > 0.3
    for method in (neural.deeplift, neural.integrated_gradients):
        close(method(model, frame[:1], background=others).values, expected, atol=0.01)
    assert neural.input_x_gradient(model, frame[:1], background=others).values[0, 1, 1] > 0


def test_a_kernels_rows_get_their_weights():
    y, rows = SCORE > 0.3, X[["a", "b"]].set_axis(range(100, 130))
    model, asked = InContext(Kernel()).fit(rows[:24], y[:24]), rows[24:]
    weights = (
        torch.tensor(4 * asked.values @ rows.values[:24].T - 2 * (rows.values[:24] ** 2).sum(1))
        .softmax(1)
        .numpy()
    )
    result = neural.attention(model, asked, to="rows")
    assert result.features == list(range(100, 124))
    close(result.values[..., 0], weights, atol=1e-6)
    for method in (neural.input_x_gradient, neural.integrated_gradients, neural.deeplift, neural.lrp):
        values = method(model, asked, to="rows", scale="margin", output=True).values
        close(values[..., 0], 4 * weights * y[:24], atol=1e-5)


def test_values_of_rows_and_features_by_their_definitions():
    rows, y = X[["a", "b"]], SCORE.copy()
    y[2] += 9
    model, data = KNeighborsRegressor(1), (rows[:6], y[:6], rows[6:], y[6:])

    def loss(some, columns=("a", "b")):
        some, columns = list(some), list(columns)
        answers = (
            model.fit(rows[columns].iloc[some], y[some]).predict(rows[columns][6:]) if some else y[:6].mean()
        )
        return np.mean((answers - y[6:]) ** 2)

    shapley, everyone = valuation.row_shapley(model, *data), range(6)
    close(shapley.values, shapley_by_definition(lambda some: -loss(some), 6))
    close(
        valuation.leave_one_row_out(model, *data).values,
        [loss({*everyone} - {i}) - loss(everyone) for i in everyone],
    )
    close(
        valuation.leave_one_feature_out(model, *data).values,
        [loss(everyone, one) - loss(everyone) for one in "ba"],
    )
    assert 2 not in valuation.choose_context(shapley, y[:6], 5)
    whyso.report(shapley, "rows.html")


def test_mislabelled_rows_are_worth_least_and_tabpfn_refits():
    rows, y = X[["a", "b"]], X["a"].to_numpy() > 0
    wrong, model = X["a"].abs().nlargest(2).index, InContext(Kernel())
    values = valuation.row_shapley(model, rows, y ^ X.index.isin(wrong), rows, y)
    assert set(np.argsort(values.values)[:2]) == set(wrong)
    assert abs(y[valuation.choose_context(values, y, 10)].mean() - y.mean()) < 0.1
    network = tabpfn(n_estimators=1, categorical_features_indices=[1])
    assert valuation.leave_one_feature_out(network, X[:24], y[:24], X[24:], y[24:]).features == list(X)


@pytest.mark.parametrize("by_name", [True, False])
def test_a_pipeline_that_picks_its_columns_loses_the_right_one(by_name):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=80), "b": rng.integers(3, size=80), "c": rng.normal(size=80)})
    codes = np.eye(3)[rows["b"]]
    y, blocks = rows["a"] + codes @ [0, 3, 1], [rows[["a"]], codes, rows[["c"]]]

    def loss(blocks):
        cells = np.hstack(blocks)
        return np.mean((Ridge().fit(cells[:60], y[:60]).predict(cells[60:]) - y[60:]) ** 2)

    encoder = make_column_transformer((OneHotEncoder(), ["b" if by_name else 1]), remainder="passthrough")
    model = make_pipeline(encoder, Ridge())
    result = whyso.leave_one_feature_out(model, rows[:60], y[:60], rows[60:], y[60:])
    close(result.values, [loss(blocks[:j] + blocks[j + 1 :]) - loss(blocks) for j in range(3)], atol=1e-9)
    with pytest.raises(whyso.InputError, match="numbers for a regressor"):
        whyso.leave_one_row_out(model, rows[:2], ["no", "yes"], rows[:2], ["no", "yes"])


def test_an_in_context_model_holds_to_the_columns_of_its_last_fit():
    rows, y = X[["a", "b"]], X["a"].to_numpy() > 0
    model = InContext(Kernel()).fit(rows, y)
    close(model.predict_proba(rows[["b", "a"]]), model.predict_proba(rows.to_numpy()))
    with pytest.raises(whyso.InputError, match="lacks 'b'"):
        model.predict(rows.rename(columns={"b": "z"}))
    with pytest.raises(whyso.InputError, match="trained on 2"):
        model.predict(np.zeros((1, 3)))
    with pytest.raises(whyso.InputError, match="no gap"):
        model.fit(rows, np.where(y, 1, np.nan))
    assert not hasattr(model.fit(rows.to_numpy(), y), "feature_names_in_")


def test_refitting_names_the_argument_or_the_rows_at_fault():
    rows, y = X[["a", "b"]][:8], X["a"][:8]
    with pytest.raises(whyso.InputError, match="X_valid does not have the columns"):
        whyso.leave_one_row_out(Ridge(), rows, y, rows[["a"]], y)
    with pytest.raises(whyso.ModelError, match="fitted to 2 of the 8 rows"):
        whyso.row_shapley(KNeighborsRegressor(), rows, y, rows, y)
