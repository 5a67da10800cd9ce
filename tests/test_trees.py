"""Tree models, against enumeration with each library's own predictions."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import (
    brute_pairs,
    brute_shap,
    encoder,
    hidden,
    pairs_by_definition,
    people,
    shapley_by_definition,
    shared,
)

import whyso
from whyso.engine.model import adapt, offers
from whyso.engine.trees import lightgbm_trees
from whyso.engine.trees.backend import read_forest

X, SCORE = people(400)
X = X.astype({"city": "category"})
FILLED = X.astype({"city": object, "plan": object}).fillna({"city": "?"})
GAPS = np.c_[X[["age", "rating", "income"]], X["city"].cat.codes.replace(-1, np.nan), X["plan"].cat.codes]
WHOLE = np.nan_to_num(GAPS)
MANY = X.assign(city=pd.Categorical((SCORE * 25).round().astype(int) * 7 % 90))
STAMPS = (WHOLE * 9).astype(int) + 1_700_000_000
TWO, THREE = (SCORE > 0).astype(int), np.digitize(SCORE, [-0.5, 1])
COUNT, BOTH = np.exp(SCORE / 2), np.c_[SCORE, X["income"]]


def xgb(kind, **options):
    return getattr(xgboost, f"XGB{kind}")(
        **{"n_estimators": 8, "max_depth": 4, "enable_categorical": True} | options
    )


def lgb(kind, **options):
    return getattr(lightgbm, f"LGBM{kind}")(
        n_estimators=8,
        num_leaves=12,
        min_child_samples=5,
        min_data_per_group=3,
        cat_smooth=1,
        verbose=-1,
        **options,
    )


def cat(kind, **options):
    return getattr(catboost, f"CatBoost{kind}")(
        iterations=20, depth=4, verbose=0, allow_writing_files=False, **options
    )


def stopped_early(model, **options):
    return model.fit(GAPS[:200], SCORE[:200], eval_set=[(GAPS[200:], SCORE[200:])], **options)


TEXT = {"cat_features": ["city", "plan"], "max_ctr_complexity": 1}
CASES = {
    "tree": (lambda: tree.DecisionTreeClassifier(random_state=0), GAPS, THREE),
    "extra tree, two targets": (lambda: tree.ExtraTreeRegressor(random_state=0), WHOLE, BOTH),
    "forest": (lambda: ensemble.RandomForestClassifier(6, random_state=0), GAPS, TWO),
    "extra trees": (lambda: ensemble.ExtraTreesRegressor(4, random_state=0), GAPS, SCORE),
    "boosting": (lambda: ensemble.GradientBoostingClassifier(n_estimators=5), WHOLE, THREE),
    "boosting, exponential": (
        lambda: ensemble.GradientBoostingClassifier(n_estimators=5, loss="exponential"),
        WHOLE,
        TWO,
    ),
    "histogram": (lambda: ensemble.HistGradientBoostingClassifier(max_iter=6), X, THREE),
    "histogram, many levels": (
        lambda: ensemble.HistGradientBoostingRegressor(max_iter=6, min_samples_leaf=2),
        pd.concat([MANY] * 4),
        np.tile(SCORE, 4),
    ),
    "histogram, codes": (
        lambda: ensemble.HistGradientBoostingRegressor(max_iter=6, loss="poisson", categorical_features=[3]),
        GAPS,
        COUNT,
    ),
    "xgboost": (lambda: xgb("Classifier", max_cat_to_onehot=1), X, TWO),
    "xgboost, classes": (lambda: xgb("Classifier"), X, THREE),
    "xgboost, many levels": (lambda: xgb("Regressor"), MANY, SCORE),
    "xgboost, dart": (lambda: xgb("Regressor", booster="dart", rate_drop=0.5), GAPS, SCORE),
    "xgboost, marker": (lambda: xgb("Regressor", missing=3, objective="count:poisson"), GAPS, COUNT),
    "xgboost, pruned": (
        lambda: xgb("Regressor", tree_method="exact", gamma=9, enable_categorical=False),
        GAPS,
        SCORE,
    ),
    "xgboost, no split": (lambda: xgb("Regressor", gamma=1e9), GAPS, SCORE),
    "xgboost, two targets": (lambda: xgb("Regressor"), GAPS, BOTH),
    "xgboost, vector leaves": (lambda: xgb("Regressor", multi_strategy="multi_output_tree"), GAPS, BOTH),
    "xgboost, forest": (lambda: xgb("RFClassifier"), GAPS, THREE),
    "xgboost, stopped": (
        lambda: stopped_early(
            xgb("Regressor", n_estimators=99, learning_rate=1, early_stopping_rounds=5), verbose=0
        ),
        GAPS,
        None,
    ),
    "xgboost, raw": (lambda: xgb("Classifier").fit(X, TWO).get_booster(), X, None),
    "lightgbm": (lambda: lgb("Classifier", sigmoid=2), X, TWO),
    "lightgbm, classes": (lambda: lgb("Classifier"), X, THREE),
    "lightgbm, many levels": (lambda: lgb("Regressor"), MANY, SCORE),
    "lightgbm, zeros": (lambda: lgb("Regressor", zero_as_missing=True, objective="poisson"), GAPS, COUNT),
    "lightgbm, new gaps": (lambda: lgb("Regressor").fit(WHOLE - 1, SCORE), GAPS, None),
    "lightgbm, dart": (lambda: lgb("Regressor", boosting_type="dart"), GAPS, SCORE),
    "lightgbm, forest": (
        lambda: lgb("Classifier", boosting_type="rf", subsample=0.7, subsample_freq=1),
        GAPS,
        TWO,
    ),
    "lightgbm, no split": (lambda: lgb("Regressor", min_split_gain=1e9), GAPS, SCORE),
    "lightgbm, stopped": (
        lambda: stopped_early(lgb("Regressor", learning_rate=1.5, early_stopping_round=2)),
        GAPS,
        None,
    ),
    "lightgbm, raw": (lambda: lgb("Classifier").fit(X, THREE).booster_, X, None),
    "catboost": (lambda: cat("Classifier", nan_mode="Max"), GAPS, TWO),
    "catboost, statistics": (lambda: cat("Classifier", **TEXT), FILLED, THREE),
    "catboost, many levels": (lambda: cat("Regressor", **TEXT), MANY, SCORE),
    "catboost, one-hot": (
        lambda: cat("Regressor", one_hot_max_size=9, loss_function="Poisson", **TEXT),
        FILLED,
        COUNT,
    ),
    "catboost, two targets": (lambda: cat("Regressor", loss_function="MultiRMSE"), GAPS, BOTH),
    "catboost, lossguide": (lambda: cat("Classifier", grow_policy="Lossguide"), GAPS, THREE),
    "catboost, raw": (
        lambda: catboost.train(
            catboost.Pool(GAPS, SCORE), {"iterations": 5, "verbose": 0, "allow_writing_files": False}
        ),
        GAPS,
        None,
    ),
    "xgboost, labels": (lambda: xgb("Classifier"), GAPS, np.eye(3)[THREE]),
    "xgboost, infinity": (lambda: xgb("Regressor").fit(GAPS, SCORE), np.nan_to_num(GAPS, nan=np.inf), None),
    "lightgbm, one against all": (lambda: lgb("Classifier", objective="multiclassova"), GAPS, THREE),
    "lightgbm, large integers": (lambda: lgb("Regressor").fit(STAMPS * 1.0, SCORE), STAMPS, None),
    "catboost, labels": (lambda: cat("Classifier", loss_function="MultiLogloss"), GAPS, np.eye(3)[THREE]),
    "catboost, ranker": (lambda: cat("Ranker").fit(GAPS, THREE, group_id=np.arange(400) // 10), GAPS, None),
    "catboost, sum": (
        lambda: catboost.sum_models([cat("Regressor").fit(GAPS, y) for y in BOTH.T]),
        GAPS,
        None,
    ),
    "catboost, deep": (lambda: cat("Regressor").set_params(depth=10), GAPS, SCORE),
    "pipeline, forest": (
        lambda: make_pipeline(encoder(), ensemble.RandomForestRegressor(4, random_state=0)),
        X,
        SCORE,
    ),
    "pipeline, sparse": (
        lambda: make_pipeline(encoder().set_params(sparse_threshold=1.0), xgb("Classifier")),
        X,
        TWO,
    ),
}

if "categorical_features" in tree.DecisionTreeRegressor().get_params():
    CASES["forest, categories"] = (
        lambda: ensemble.RandomForestRegressor(3, categorical_features=["city", "plan"]),
        MANY,
        SCORE,
    )
    CASES["tree, categories"] = (
        lambda: tree.DecisionTreeClassifier(categorical_features=["city", "plan"]),
        X,
        TWO,
    )


@cache
def fitted(name):
    make, rows, y = CASES[name]
    return (make() if y is None else make().fit(rows, y)), rows


def own_answers(model, scale=None):
    adapted = adapt(model, scale)
    return lambda batch: adapted(batch, batch.shape[0])


def tolerance(name):
    return 1e-5 if "xgboost" in name or "sparse" in name else 1e-10


@pytest.mark.parametrize("name", CASES)
def test_values_and_pairs_equal_enumeration(name):
    model, rows = fitted(name)
    result = whyso.shap_interactions(model, rows[:3], background=rows[3:90])
    assert result.exact
    assert result.backend.endswith("trees")
    expected = brute_shap(own_answers(model), rows[:3], rows[3:90])
    np.testing.assert_allclose(
        whyso.shap(model, rows[:3], background=rows[3:90]).values, expected, atol=tolerance(name)
    )
    np.testing.assert_allclose(
        result.values, brute_pairs(own_answers(model), rows[:3], rows[3:90]), atol=tolerance(name)
    )


@pytest.mark.parametrize("name", CASES)
def test_every_row_adds_up_in_both_modes(name):
    model, rows = fitted(name)
    for background in (rows, "cover"):
        result = whyso.shap(model, rows, background=background)
        np.testing.assert_allclose(
            result.base + result.values.sum(axis=1), own_answers(model)(rows), atol=tolerance(name)
        )


@pytest.mark.parametrize("name", CASES)
def test_mixed_rows_after_the_link(name):
    model, rows = fitted(name)
    scale = offers(model)[1][0]
    for method in (
        lambda m, **kw: whyso.pdp(m, rows[:150], bins=5, **kw).to_frame()["effect"],
        lambda m, **kw: whyso.ale(m, rows[:150], features=[(1, 3)], **kw).to_frame()["effect"],
        lambda m, **kw: whyso.shap(m, rows[:2], background=rows[:30], **kw).values,
    ):
        np.testing.assert_allclose(
            method(model, scale=scale), method(own_answers(model, scale)), atol=tolerance(name)
        )
    assert whyso.lime(model, rows[:1], background=rows, budget=200, scale=scale).backend.endswith("trees")


@pytest.mark.parametrize("name", ["forest", "tree", "lightgbm, classes", "pipeline, sparse"])
def test_importance_has_the_models_own_labels(name):
    model, rows = fitted(name)

    def accuracy(model, batch, y):
        return np.mean(model.predict(batch) == y)

    ours, plain = (
        whyso.permutation_importance(model, rows, CASES[name][2], scoring=s, repeats=2)
        for s in (None, accuracy)
    )
    np.testing.assert_allclose(ours.repeats, plain.repeats, atol=1e-12)


def contributions(model, rows):
    """The library's own path-dependent values, (rows, features, outputs)."""
    if isinstance(model, xgboost.XGBModel):
        found = model.get_booster().predict(
            xgboost.DMatrix(rows, enable_categorical=True), pred_contribs=True
        )
    elif isinstance(model, lightgbm.LGBMModel):
        found = model.predict(rows, pred_contrib=True)
    else:
        found = model.get_feature_importance(
            catboost.Pool(rows, cat_features=model.get_cat_feature_indices()), type="ShapValues"
        )
    return found.reshape(len(rows), -1, 6).swapaxes(1, 2)[:, :5]


@pytest.mark.parametrize(
    "name",
    [
        "xgboost",
        "xgboost, classes",
        "xgboost, pruned",
        "lightgbm, classes",
        "lightgbm, many levels",
        "catboost",
        "catboost, deep",
        "catboost, lossguide",
    ],
)
def test_cover_equals_the_librarys_own(name):
    model, rows = fitted(name)
    expected = contributions(model, rows)
    np.testing.assert_allclose(
        whyso.shap(model, rows, background="cover").values[..., -expected.shape[2] :], expected, atol=1e-5
    )


def cover_worth(member, row, owners):
    """A scikit-learn tree's game, in which an absent player follows both branches by their weight."""
    nodes, row = member.tree_, row.astype(np.float32)

    def below(node, coalition):
        left, right, j = nodes.children_left[node], nodes.children_right[node], nodes.feature[node]
        if left < 0:
            return nodes.value[node].ravel()
        if owners[j] in coalition:
            goes_left = (
                nodes.missing_go_to_left[node] if np.isnan(row[j]) else row[j] <= nodes.threshold[node]
            )
            return below(left if goes_left else right, coalition)
        weights = nodes.weighted_n_node_samples
        return (weights[left] * below(left, coalition) + weights[right] * below(right, coalition)) / weights[
            node
        ]

    return lambda coalition: below(0, coalition)


@given(st.integers(0, 9999), st.integers(2, 6), st.integers(2, 60), st.integers(1, 4), st.integers(1, 150))
def test_random_trees_in_both_modes(seed, width, leaves, classes, background):
    rng = np.random.default_rng(seed)
    A = np.where(rng.random((200, width + 1)) < 0.1, np.nan, rng.integers(5, size=(200, width + 1)))
    kind = tree.ExtraTreeRegressor if classes == 1 else tree.ExtraTreeClassifier
    y = rng.normal(size=200) if classes == 1 else rng.integers(classes, size=200)
    model = kind(max_leaf_nodes=leaves, random_state=seed).fit(A, y, sample_weight=rng.random(200))
    groups, owners = [[0, 1], *([j] for j in range(2, width + 1))], [0, *range(width)]
    options = {"groups": groups[:1]}
    expected = brute_pairs(own_answers(model), A[:2], A[-background:], groups)
    np.testing.assert_allclose(
        whyso.shap_interactions(model, A[:2], background=A[-background:], **options).values,
        expected,
        atol=1e-11,
    )
    game = cover_worth(model, A[0], owners)
    result = whyso.shap_interactions(model, A[:2], background="cover", **options)[0]
    np.testing.assert_allclose(result.values, pairs_by_definition(game, width), atol=1e-11)
    np.testing.assert_allclose(result.base, game(()))
    np.testing.assert_allclose(
        whyso.shap(model, A[0], background="cover", **options).values[0],
        shapley_by_definition(game, width),
        atol=1e-11,
    )


@pytest.mark.parametrize(
    "name", ["extra trees", "xgboost, pruned", "lightgbm, dart", "catboost", "histogram, codes"]
)
def test_values_on_and_beside_the_thresholds(name):
    model = fitted(name)[0]
    forest, rng = read_forest(model), np.random.default_rng(0)
    rows = GAPS[rng.integers(400, size=3000)]
    for j, points in zip(forest.sources, np.split(forest.points, forest.point_starts[1:-1]), strict=True):
        points = points[np.isfinite(points) & (np.abs(points) < 1e9)]
        near = [
            np.nextafter(points.astype(dtype), dtype(way))
            for dtype in (np.float32, np.float64)
            for way in (-9e9, 9e9)
        ]
        rows[:, j] = rng.choice(np.concatenate([points, *near, [np.nan]]), 3000) if j != 3 else rows[:, j]
    result = whyso.shap(model, rows, background="cover")
    np.testing.assert_allclose(result.prediction, own_answers(model)(rows), atol=tolerance(name))


@pytest.mark.parametrize("name", ["histogram", "xgboost", "lightgbm", "catboost, statistics"])
def test_categories_in_another_order_and_unseen_ones(name):
    model, rows = fitted(name)
    levels = [level for level in rows["city"].unique() if level == level]
    strange = [] if name == "xgboost" else ["Kyiv"]
    rows = rows.astype({"city": object}).assign(city=np.resize(levels + strange, 400))
    rows = rows.astype({"city": pd.CategoricalDtype(sorted(levels + strange, reverse=True))})
    result = whyso.shap(model, rows[:4], background=rows[:40])
    assert result.backend == "trees"
    np.testing.assert_allclose(
        result.values, brute_shap(own_answers(model), rows[:4], rows[:40]), atol=tolerance(name)
    )


def test_a_chain_of_depth_150():
    """One row fails no test and another fails all, so the deepest leaf's value is shared equally."""
    A = np.r_[np.eye(150), np.zeros((1, 150))]
    model = tree.DecisionTreeRegressor().fit(A, np.r_[np.zeros(150), 1])
    assert model.get_depth() == 150
    np.testing.assert_allclose(whyso.shap(model, A[-1], background=np.ones(150)).values, 1 / 150)
    np.testing.assert_allclose(
        whyso.shap_interactions(model, A[-1], background=np.ones(150)).pair_values, 1 / 149
    )
    # With cover, the game is the product of h or c over the chain: integrate it on a fine grid.
    nodes, t = model.tree_, (np.arange(200_000)[:, None] + 0.5) / 200_000
    chain = np.flatnonzero(nodes.children_left >= 0)
    c = nodes.weighted_n_node_samples[nodes.children_left[chain]] / nodes.weighted_n_node_samples[chain]
    g = t + (1 - t) * c
    expected = (1 - c) * (g.prod(axis=1, keepdims=True) / g).mean(axis=0)
    np.testing.assert_allclose(
        whyso.shap(model, A[-1], background="cover").values[0, nodes.feature[chain], 0], expected, rtol=1e-7
    )


def test_a_deep_forest_on_sparse_columns():
    rng = np.random.default_rng(0)
    A = sparse.csr_matrix(rng.random((1500, 600)) * (rng.random((1500, 600)) < 0.01))
    model = ensemble.RandomForestRegressor(2, max_features=0.3, random_state=0).fit(A, rng.normal(size=1500))
    assert max(member.get_depth() for member in model.estimators_) > 100
    for background in ("cover", A[100:200]):
        result = whyso.shap(model, A[:60], background=background)
        assert result.backend == "trees"
        np.testing.assert_allclose(result.prediction[:, 0], model.predict(A[:60]), atol=1e-10)


@pytest.mark.parametrize("name", ["forest", "lightgbm, classes"])
@pytest.mark.parametrize("cover", [False, True])
def test_pieces_and_threads_change_nothing(name, cover):
    model, rows = fitted(name)
    background = "cover" if cover else rows
    whole = whyso.shap_interactions(model, rows, background=background)
    with whyso.configure(memory_mb=1, threads=7):
        np.testing.assert_allclose(
            whyso.shap_interactions(model, rows, background=background).values, whole.values, atol=1e-12
        )
        top = whyso.shap_interactions(model, rows, background=background, top=2)
    np.testing.assert_allclose(
        whyso.shap(model, rows[7:8], background=background).values[0], whole.shap.values[7], atol=1e-12
    )
    largest = np.argsort(-np.abs(whole.pair_values).sum(axis=(0, 2)))[:2]
    np.testing.assert_allclose(top.pair_values, whole.pair_values[:, largest], atol=1e-12)
    np.testing.assert_allclose(top.values.sum(axis=2), whole.shap.values, atol=1e-12)


def test_a_smaller_background_on_request():
    model, rows = fitted("forest")
    truth, result = (
        whyso.shap(model, rows[:50], background=rows, background_size=size) for size in (None, 64)
    )
    assert (truth.exact, result.exact) == (True, False)
    np.testing.assert_allclose(result.prediction, truth.prediction, atol=1e-12)
    assert np.mean(np.abs(result.values - truth.values) <= 2.5 * result.stderr + 1e-12) > 0.9


def test_titanic_behind_a_scaler():
    data = pd.read_csv(shared("tabular/titanic.csv"))
    rows = data[["pclass", "age", "sibsp", "parch", "fare"]]
    model = make_pipeline(StandardScaler(), ensemble.RandomForestClassifier(30, random_state=0)).fit(
        rows, data["survived"]
    )
    np.testing.assert_allclose(
        whyso.shap(model, rows, background=rows).prediction, model.predict_proba(rows), atol=1e-11
    )


@pytest.mark.parametrize(
    ("make", "rows", "reason"),
    [
        (
            lambda: cat("Regressor", cat_features=["city", "plan", "rating"]).set_params(iterations=300),
            FILLED,
            "several columns",
        ),
        (lambda: cat("Regressor"), np.where(WHOLE < 30, -np.inf, WHOLE), "does not know"),
        (lambda: lgb("Regressor", linear_tree=True), GAPS, "linear"),
    ],
)
def test_what_cannot_be_read_is_called_and_said_so(make, rows, reason):
    model = make().fit(rows, SCORE)
    result = whyso.shap(model, rows[:2], background=rows[:20])
    assert result.backend == "opaque"
    assert reason in result.notes[0]
    np.testing.assert_allclose(result.values, brute_shap(model.predict, rows[:2], rows[:20]), atol=1e-10)
    with pytest.raises(whyso.InputError, match=reason):
        whyso.shap(model, rows[:2], background="cover")


def test_input_that_the_model_refuses_is_refused():
    rows = WHOLE.copy()
    rows[333, 0] = np.nan
    with pytest.raises(whyso.ModelError, match="NaN"):
        whyso.shap(fitted("boosting")[0], rows, background=WHOLE[:3])
    with pytest.raises(whyso.InputError, match="scale"):
        whyso.shap(fitted("xgboost")[0], X, background="cover", scale="probability")


@pytest.mark.parametrize("name", ["xgboost", "forest", "catboost, statistics", "pipeline, forest"])
@pytest.mark.parametrize("cover", [False, True])
def test_an_explainer_reads_the_model_once(name, cover, monkeypatch):
    model, rows = fitted(name)
    background = "cover" if cover else rows[:50]
    expected = whyso.shap(model, rows[:12], background=background).values
    explainer = pickle.loads(pickle.dumps(whyso.Explainer(model, background=background)))
    explainer(rows[40:41])
    monkeypatch.delattr("whyso.engine.choice.read_forest")
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda i: explainer(rows[i : i + 1]).values[0], range(12)))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_an_explainer_serves_other_forms_and_other_models():
    model = fitted("lightgbm")[0]
    explainer = whyso.Explainer(model, background=X[:50], output=1)
    expected = explainer(X[3:4]).to_frame()
    pd.testing.assert_frame_equal(explainer(X[3:4][list(X)[::-1]]).to_frame()[list(X)], expected)
    pd.testing.assert_frame_equal(explainer(X.iloc[3]).to_frame(), expected)
    with pytest.raises(whyso.InputError, match="columns"):
        explainer(X.drop(columns="age"))
    opaque = whyso.Explainer(hidden(own_answers(model)), background=X[:50], output=1)
    np.testing.assert_allclose(opaque(X[3:4]).to_frame(), expected, atol=1e-12)


def test_a_lightgbm_forests_margin_is_its_log_odds():
    model, rows = fitted("lightgbm, forest")
    margin = whyso.shap(model, rows[:5], background=rows).prediction
    np.testing.assert_allclose(1 / (1 + np.exp(-margin)), model.predict_proba(rows[:5]))


def test_zeros_that_xgboost_tells_from_gaps_are_refused():
    rows = sparse.csr_matrix(WHOLE)
    model = xgb("Regressor").fit(rows, SCORE)
    np.testing.assert_allclose(
        whyso.shap(model, rows, background="cover").prediction[:, 0], model.predict(rows), atol=1e-5
    )
    explainer = whyso.Explainer(model, background="cover")
    explainer(rows)
    with pytest.raises(whyso.InputError, match="stores some zeros"):
        whyso.shap(model, WHOLE, background=rows)
    rows.data[::3] = 0
    with pytest.raises(whyso.InputError, match="stores some zeros"):
        explainer(rows)


def test_a_misreading_is_caught_on_a_single_row(monkeypatch):
    read = lightgbm_trees.read
    monkeypatch.setattr(
        lightgbm_trees, "read", lambda model: replace(read(model), threshold=read(model).threshold + 3)
    )
    assert (
        "did not reproduce" in whyso.shap(fitted("lightgbm, dart")[0], GAPS[0], background=GAPS[0]).notes[0]
    )
