import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model as lm
from sklearn import preprocessing as pp
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVC, LinearSVC
from support import brute_shap, classifier, encoder, hidden, people, three_classes
from torch import nn

import whyso
from whyso.core.table import Table
from whyso.engine.choice import bind, prepare
from whyso.engine.model import adapt

X, SCORE = people()
A = np.random.default_rng(0).normal(size=(200, 4))
TARGETS = {
    "binary": A[:, 0] * A[:, 1] + A[:, 2] > 0,
    "three": np.digitize(A[:, 0] + A[:, 1] ** 2, [0, 1]),
    "number": A[:, 0] * A[:, 1] + 1e4,
    "two numbers": A[:, :2] ** 2,
    "count": np.exp(A[:, 0]),
}


def check(model, predict, data, backend, tolerance=1e-9, **options):
    result = whyso.shap(model, data[:2], background=data[10:22], **options)
    expected = brute_shap(predict, data[:2], data[10:22])
    if result.values.shape[2] == 2 and expected.shape[2] == 1:
        expected = np.concatenate([-expected, expected], axis=2)
    assert result.backend == backend
    np.testing.assert_allclose(result.values, expected, atol=tolerance)
    return result


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
@pytest.mark.parametrize("target", ["binary", "three", "number", "two numbers"])
def test_perceptrons(activation, target):
    classify = target in ("binary", "three")
    kind = MLPClassifier if classify else MLPRegressor
    model = kind(hidden_layer_sizes=(7, 11, 5), activation=activation, max_iter=20, random_state=0)
    model.fit(A, TARGETS[target])
    check(model, model.predict_proba if classify else model.predict, A, "dense")


@pytest.mark.parametrize(
    ("model", "target", "scale", "call", "backend"),
    [
        (lm.LogisticRegression(), "binary", None, "decision_function", "linear"),
        (lm.LogisticRegression(), "three", None, "decision_function", "linear"),
        (lm.LogisticRegression(), "binary", "probability", "predict_proba", "linear"),
        (lm.LogisticRegression(), "three", "probability", "predict_proba", "linear"),
        (LinearDiscriminantAnalysis(), "three", "probability", "predict_proba", "linear"),
        (LinearSVC(), "three", None, "decision_function", "linear"),
        (lm.Ridge(), "two numbers", None, "predict", "linear"),
        (lm.PoissonRegressor(), "count", "prediction", "predict", "linear"),
        (
            lm.SGDClassifier(loss="log_loss", random_state=0),
            "three",
            "probability",
            "predict_proba",
            "opaque",
        ),
        (SVC(kernel="linear"), "three", None, "decision_function", "opaque"),
        (SVC(), "binary", None, "decision_function", "opaque"),
    ],
)
def test_linear_models_and_their_lookalikes(model, target, scale, call, backend):
    model.fit(A, TARGETS[target])
    check(model, getattr(model, call), A, backend, scale=scale)


def test_a_margin_comes_before_the_link():
    model = lm.PoissonRegressor().fit(A, TARGETS["count"])
    assert check(model, lambda X: np.log(model.predict(X)), A, "linear").scale == "margin"


def by_kind(numbers, categories):
    filled = make_pipeline(SimpleImputer(strategy="most_frequent"), categories)
    return ColumnTransformer(
        [("c", filled, ["city", "plan"]), ("n", make_pipeline(SimpleImputer(), numbers), [0, 4])],
        remainder="passthrough",
    )


@pytest.mark.parametrize(
    "steps",
    [
        [encoder()],
        [encoder(drop="first", sparse_output=False).set_output(transform="pandas")],
        [encoder(max_categories=2), SelectKBest(f_regression, k=4)],
        [encoder().set_params(sparse_threshold=1.0), pp.MaxAbsScaler()],
        [by_kind(pp.KBinsDiscretizer(3, strategy="uniform"), pp.OrdinalEncoder())],
        [by_kind(pp.SplineTransformer(), pp.TargetEncoder(target_type="continuous"))],
        [by_kind(make_union(pp.PowerTransformer(), pp.FunctionTransformer(np.arcsinh)), pp.OneHotEncoder())],
        [ColumnTransformer([("p", pp.PolynomialFeatures(), ["income"]), ("d", "drop", ["age"])])],
    ],
)
@pytest.mark.parametrize(("last", "name"), [(lm.Ridge, "linear"), (KNeighborsRegressor, "opaque")])
def test_pipelines_answer_in_raw_columns(steps, last, name):
    model = make_pipeline(*steps, last()).fit(X, SCORE)
    check(model, model.predict, X, f"pipeline + {name}")


def test_a_pipeline_inside_a_search():
    search = GridSearchCV(
        make_pipeline(encoder(), lm.LogisticRegression()), {"logisticregression__C": [0.1, 1]}
    )
    search.fit(X, three_classes(SCORE))
    result = check(search, search.decision_function, X, "pipeline + linear")
    assert result.outputs == ["high", "low", "medium"]


@pytest.mark.parametrize("step", [PCA(3), pp.Normalizer(), KNNImputer(), pp.FunctionTransformer(np.sort)])
def test_a_step_that_mixes_columns_is_called_and_said_so(step):
    model = make_pipeline(step, lm.Ridge()).fit(A, TARGETS["number"])
    assert type(step).__name__ in check(model, model.predict, A, "opaque").notes[0]


def test_a_subclass_that_differs_only_far_out_is_not_replaced():
    class Capped(lm.Ridge):
        def predict(self, X):
            return np.where(X[:, 0] == A[0, 0], 99, super().predict(X))

    model = Capped().fit(A, TARGETS["count"])
    check(model, model.predict, A, "opaque")


def test_the_check_catches_a_wrong_reading(monkeypatch):
    model = MLPRegressor(max_iter=5).fit(A, TARGETS["count"])
    original = MLPRegressor.predict
    monkeypatch.setattr(MLPRegressor, "predict", lambda self, X: original(self, X) + 1e-5 * X[:, 0])
    assert "did not reproduce" in check(model, model.predict, A, "opaque").notes[0]


def test_columns_in_another_order_keep_their_names():
    order = list(X)[::-1]
    turned = whyso.shap(classifier(), X[order][:2], background=X[10:20]).to_frame()
    assert list(turned) == order
    pd.testing.assert_frame_equal(
        turned[list(X)], whyso.shap(classifier(), X[:2], background=X[10:20]).to_frame()
    )


def test_one_row_in_any_form_means_the_same():
    expected = whyso.shap(classifier(), X[4:5], background=X[10:20]).values
    typed = pd.DataFrame([X.iloc[4].to_dict()])
    for row in (X.iloc[4], typed, X.to_numpy()[4], list(X.iloc[4])):
        np.testing.assert_allclose(whyso.shap(classifier(), row, background=X[10:20]).values, expected)


def test_none_and_nan_stay_different():
    frame = pd.DataFrame({"a": pd.Series([None, np.nan, "x"], dtype=object)})
    result = whyso.shap(lambda X: [v is None for v in X["a"]], frame[:2], background=frame[2:])
    assert result.values.ravel().tolist() == [1, 0]


def test_a_background_of_means_is_not_cut_to_whole_numbers():
    frame = pd.DataFrame({"a": [1, 2], "b": [5, 8]})
    result = whyso.shap(lambda X: X["a"] + X["b"], frame, background=frame.mean())
    assert result.values[0, :, 0].tolist() == [-0.5, -1.5]


def test_text_in_one_column_of_a_pipeline():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{i}" for i in rng.integers(2000, size=9)) for _ in range(200)]
    frame = pd.DataFrame({"text": texts, "a": A[:, 0], "b": A[:, 1]})
    steps = ColumnTransformer([("t", TfidfVectorizer(), "text")], remainder="passthrough")
    model = make_pipeline(steps, lm.LogisticRegression()).fit(frame, TARGETS["binary"])
    check(model, model.predict_proba, frame, "pipeline + linear", scale="probability")


def test_a_wide_sparse_matrix_stays_sparse():
    wide = sparse.random_array((300, 20_000), density=2e-4, format="csr", rng=0)
    weights = np.random.default_rng(0).normal(size=20_000)

    def model(batch):
        assert sparse.issparse(batch)
        return batch @ weights

    result = whyso.shap(model, wide[:2], background=wide[2:6])
    np.testing.assert_allclose(
        result.values[..., 0], (wide[:2].toarray() - wide[2:6].mean(0)) * weights, atol=1e-9
    )


class Functional(nn.Module):
    def __init__(self, skip):
        super().__init__()
        self.first, self.second, self.skip = nn.Linear(4, 4), nn.Linear(4, 1), skip

    def forward(self, x):
        inner = torch.relu(self.first(x.view(x.size(0), -1)))
        return self.second(inner + x if self.skip else inner).squeeze(-1)


@pytest.mark.parametrize(
    ("make", "backend"),
    [
        *[
            (
                lambda a=a: nn.Sequential(nn.Linear(4, 9), a, nn.Dropout(), nn.Linear(9, 3), nn.Softmax(1)),
                "dense",
            )
            for a in (nn.ReLU(True), nn.LeakyReLU(0.2), nn.GELU(), nn.SiLU(), nn.ELU(0.7), nn.Tanh())
        ],
        (lambda: nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Sigmoid()), "dense"),
        (lambda: Functional(False), "dense"),
        (lambda: Functional(True), "opaque"),
        (lambda: nn.Sequential(nn.Linear(4, 5), nn.Softplus(), nn.Linear(5, 1)), "opaque"),
    ],
)
def test_torch_modules_are_explained_in_eval_mode_and_left_as_they_were(make, backend):
    torch.manual_seed(0)
    module = make()
    module(torch.tensor(A * 2 + 1).float())
    state = {name: value.clone() for name, value in module.state_dict().items()}

    def predict(batch):
        assert module.training
        answer = module.eval()(torch.tensor(batch).float()).detach()
        module.train()
        return answer.numpy()

    check(module, predict, A, backend, 1e-5)
    assert all(torch.equal(value, state[name]) for name, value in module.state_dict().items())


def test_duplicate_rows_are_evaluated_once():
    seen = []

    def model(batch):
        seen.append(len(batch))
        return batch.sum(axis=1)

    binary = np.random.default_rng(0).integers(2, size=(500, 6))
    whyso.shap(model, binary[:20], background=binary)
    assert sum(seen) < 500


@given(st.integers(0, 999), st.integers(1, 70), st.integers(1, 12), st.integers(1, 3), st.booleans())
def test_every_query_equals_rows_built_by_hand(seed, masks, size, parts, shared):
    rng = np.random.default_rng(seed)
    rows, background = rng.integers(300, size=3), rng.integers(300, size=(parts, size))
    weights, on = rng.random((parts, size)), rng.random((1 if shared else 3, masks, 5)) < 0.5
    donors = rng.integers(300, size=(size, 3))

    def by_hand(left, right, mask):
        source = np.where(mask, left[..., None], right[..., None])
        mixed = {name: X[name].iloc[source[..., j].ravel()].array for j, name in enumerate(X)}
        return classifier().predict_proba(pd.DataFrame(mixed)).reshape(*source.shape[:-1], 3)

    averaged = np.einsum(
        "rkpbo,pb->rkpo", by_hand(rows[:, None, None, None], background, on[:, :, None, None]), weights
    )
    swapped = by_hand(rows, donors, on[0, 0])
    for model in (classifier(), hidden(classifier().predict_proba)):
        backend = bind(*prepare(model, Table.of(X), None)).backend
        np.testing.assert_allclose(backend.average(rows, background, weights, on), averaged, atol=1e-12)
        np.testing.assert_allclose(backend.swap(rows, np.flatnonzero(~on[0, 0]), donors), swapped, atol=1e-12)


def test_a_module_takes_an_array_that_runs_backwards():
    torch.manual_seed(0)
    module, images = nn.Sequential(nn.Flatten(), nn.Linear(12, 2)), A[:6].reshape(2, 2, 2, 3)[..., ::-1]
    expected = module(torch.tensor(images.copy()).float()).detach()
    assert torch.equal(adapt(module, None).call(images), expected)


def test_no_outputs_are_refused():
    with pytest.raises(whyso.InputError, match="empty list"):
        whyso.shap(lambda X: X, A[:2], background=A, output=[])


def test_a_checked_model_is_not_called_again_to_count_its_outputs(monkeypatch):
    model, sizes = lm.Ridge().fit(A, A[:, 0]), []
    plain = lm.Ridge.predict
    monkeypatch.setattr(lm.Ridge, "predict", lambda self, X: sizes.append(len(X)) or plain(self, X))
    engine = bind(*prepare(model, Table.of(A), None))
    assert (engine.backend.name, sizes) == ("linear", [96])
    np.testing.assert_allclose(engine.truth.predict(np.arange(200))[:, 0], plain(model, A))
