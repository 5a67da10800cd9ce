"""Trepan and BETA."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mutual_info_score, r2_score
from sklearn.tree import DecisionTreeClassifier
from support import classifier, people
from test_rules import odd_table, vocabulary

import whyso
from whyso.core.table import Table
from whyso.methods.rules.decisions import Oracle
from whyso.methods.rules.growth import Grower, walk
from whyso.methods.rules.m_of_n import Splitter
from whyso.methods.rules.objective import Objective, Weights
from whyso.methods.rules.set_search import SetSearch
from whyso.methods.rules.vocabulary import Vocabulary

X, SCORE = people()
TRUTH_TABLE = np.array(list(product([0, 1], repeat=8)))


def patients(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "sex": rng.choice(["F", "M"], rows),
            "smoker": rng.random(rows) < 0.4,
            "bmi": rng.integers(17, 42, rows).astype(float),
            "ward": rng.choice(list("abcd"), rows),
            "noise": rng.normal(size=rows),
        }
    )


def two_levels(rows):
    return np.where(rows["age"] <= 50, rows["smoker"], rows["bmi"] > 30)


@pytest.mark.parametrize(("least", "of"), [(2, 3), (1, 3), (3, 3), (3, 5), (4, 7)])
def test_an_m_of_n_concept_is_one_node(least, of):
    def concept(rows):
        return rows[:, 1:of].sum(axis=1) + (rows[:, 0] == 0) >= least

    tree = whyso.trepan(concept, TRUTH_TABLE[np.random.default_rng(0).integers(256, size=120)])
    assert (tree.splits, tree.conditions, tree.nodes[0].least) == (1, of, least)
    np.testing.assert_array_equal(tree.predict(TRUTH_TABLE), concept(TRUTH_TABLE))


def test_a_concept_of_numbers_and_levels():
    def concept(rows):
        return (rows["age"] > 60).astype(int) + (rows["ward"] == "b") + (rows["bmi"] <= 22) >= 2

    tree = whyso.trepan(concept, patients(1000))
    assert tree.lines()[0] == "if at least 2 of [age > 60; bmi ≤ 22; ward = b]:"
    assert tree.splits == 1


def test_a_constant_model_is_a_leaf_or_no_rule():
    tree, sets = (method(lambda rows: np.ones(len(rows)), X) for method in (whyso.trepan, whyso.beta))
    assert (tree.splits, len(sets), tree.fidelity, sets.fidelity) == (0, 0, 1, 1)
    assert tree.queries < 10_000
    for result in (
        tree,
        sets,
        whyso.trepan(lambda r: np.full(len(r), 0.3), X),
        whyso.beta(lambda r: np.full(len(r), 0.3), X),
    ):
        assert len(set(result.predict(X))) == 1
        assert result.fidelity == pytest.approx(1)
        whyso.report(result, "constant.html")


def test_a_tree_whose_only_column_never_varies_is_a_leaf():
    X = np.column_stack([np.arange(50), np.ones(50)])
    assert whyso.trepan(lambda X: X[:, 0] > 20, X, ignore="x0").splits == 0


def test_limits_hold_and_no_split_is_idle():
    tree = whyso.trepan(classifier(), X, max_splits=4, max_conditions=2, budget=2000, ignore=["city"])
    assert tree.splits == 4
    assert max(len(node.conditions) for node in tree.nodes) == 2
    assert "city" not in "".join(tree.lines())
    for node in filter(lambda node: node.conditions, tree.nodes):
        yes, no = tree.nodes[node.yes], tree.nodes[node.no]
        assert yes.reach + no.reach == pytest.approx(node.reach)
        assert yes.conditions or yes.reach == np.mean(tree.apply(X) == node.yes)
        assert yes.conditions or no.conditions or yes.output != no.output


def test_every_query_meets_its_path_and_is_counted():
    asked = []

    def model(rows):
        asked.append(len(rows))
        return classifier().predict_proba(rows)

    rows = np.arange(len(X))
    oracle = Oracle(model, Table.of(X), rows, None, None)
    words = Vocabulary(oracle.engine, rows, range(X.shape[1]))
    grower = Grower(oracle, words, 600, np.random.default_rng(0))
    leaves = [branch for branch in walk(grower.grow(rows, 6, 3)) if len(branch.donors)]
    assert max(len(leaf.path) for leaf in leaves) > 1
    assert sum(asked) == pytest.approx(len(X) + grower.queries, abs=4)
    for leaf in leaves:
        frame = oracle.table.frame(np.take_along_axis(oracle.table.values, leaf.donors, 0))
        assert len(frame) >= 600
        np.testing.assert_array_equal(leaf.said, classifier().predict_proba(frame).argmax(axis=1))
        for split, side in leaf.path:
            met = sum(words.conditions([one])[0].matches(frame).astype(int) for one in split.literals)
            assert ((met >= split.least) == side).all()


def test_the_gain_is_the_mutual_information_and_a_single_test_is_the_best():
    words, said = vocabulary(X), classifier().predict_proba(X).argmax(axis=1)
    splitter = Splitter(words, words.codes, said, 3)
    gains = [mutual_info_score(said, words.holds(one, words.codes)) for one in range(0, len(words), 2)]
    assert splitter.best(1).gain == pytest.approx(len(X) * max(gains))
    split = splitter.best(5)
    assert split.gain == pytest.approx(
        len(X) * mutual_info_score(said, words.met(split.literals, words.codes) >= split.least)
    )


def test_with_few_rows_trepan_beats_cart_and_units_change_little():
    weights, scores = np.array([3, 2, 2, 1, 1, 0]), []
    test = np.random.default_rng(9).normal(size=(3000, 6))
    for seed in range(3):
        rows = np.random.default_rng(seed).normal(size=(100, 6))
        tree = whyso.trepan(lambda r: r @ weights > 0, rows, max_splits=5, budget=2000)
        other = whyso.trepan(lambda r: r @ weights > 0, rows * 1000, max_splits=5, budget=2000)
        cart = DecisionTreeClassifier(max_leaf_nodes=6, random_state=0).fit(rows, rows @ weights > 0)
        found = tree.predict(test), other.predict(test * 1000), cart.predict(test)
        scores.append(np.mean(np.array(found) == (test @ weights > 0), axis=1))
    ours, rescaled, theirs = np.mean(scores, axis=0)
    assert ours > theirs + 0.05
    assert rescaled == pytest.approx(ours, abs=0.005)


@pytest.mark.parametrize("method", [whyso.trepan, whyso.beta])
def test_fidelity_is_from_rows_that_had_no_part(method):
    rows = np.random.default_rng(0).normal(size=(60, 1))

    def noise(rows):
        return np.sin(1e4 * rows[:, 0]) > 0

    seen, unseen = (method(noise, rows, holdout=share) for share in (0, 0.5))
    assert (seen.held_out, unseen.held_out) == (0, 30)
    assert seen.fidelity == np.mean(seen.predict(rows) == noise(rows)) > unseen.fidelity_interval[1]
    assert "rows that it was made from" in seen.summary()
    assert unseen.fidelity_interval[0] < 0.5 < unseen.fidelity_interval[1]


def test_answers_on_a_known_scale_keep_their_order():
    rows = pd.DataFrame({"tired": ["Never", "Rarely", "Sometimes", "Often", "Always", None] * 20})
    tree = whyso.trepan(lambda r: r["tired"].isin(["Often", "Always"]), rows)
    assert (tree.nodes[0].test, tree.fidelity) == ("tired > Sometimes", 1)
    assert tree.predict(rows[:6]).tolist() == [0, 0, 0, 1, 1, 0]


def test_a_regressor_with_a_link_is_imitated_in_its_targets_unit():
    rows = np.linspace(0, 1, 200)[:, None]
    model = PoissonRegressor(alpha=0).fit(rows, 100 * np.exp(rows[:, 0]))
    np.testing.assert_allclose(
        whyso.trepan(model, rows, budget=500).predict(rows), model.predict(rows), rtol=0.1
    )


def test_numbers_are_imitated():
    def model(rows):
        return 10.0 * (rows["age"] > 50) + rows["bmi"] / 2

    rows, test = patients(600), patients(2000, 1)
    tree, sets = whyso.trepan(model, rows, max_splits=7, budget=2000), whyso.beta(model, rows, rounds=5)
    assert tree.fidelity == pytest.approx(r2_score(model(test), tree.predict(test)), abs=0.01)
    assert tree.fidelity > 0.97
    assert len(sets.classes) == 3
    assert sets.fidelity > 0.95
    assert r2_score(model(test), sets.predict(test)) > 0.8


def test_every_kind_of_column_is_predicted_and_stored():
    frame = odd_table()

    def model(rows):
        late = rows["day"] > pd.Timestamp("2020-07-01", tz="UTC")
        return (late & (rows["grade"] >= "mid")) | (rows["big"] == 2**60 + 4) | rows["city"].isna()

    for result in (whyso.trepan(model, frame, budget=2000), whyso.beta(model, frame, rounds=5)):
        whyso.save(result, "rules.whyso")
        assert np.mean(whyso.load("rules.whyso").predict(frame) == model(frame)) > 0.98


@pytest.mark.parametrize("features", [None, "age"])
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_two_level_model_comes_back(features, seed):
    sets = whyso.beta(two_levels, patients(2000, seed), features=features, seed=seed)
    assert {tuple(row) for row in sets.to_frame()[["where", "if", "then"]][:-1].to_numpy()} == {
        ("age ≤ 50", "smoker = True", 1),
        ("age ≤ 50", "smoker = False", 0),
        ("age > 50", "bmi > 30", 1),
        ("age > 50", "bmi ≤ 30", 0),
    }
    assert [sets.measures[name] for name in ("cover", "overlap", "disagreement", "fidelity")] == [1, 0, 0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_three_subspaces_and_three_classes(seed):
    def model(rows):
        young, old = rows["age"] <= 35, rows["age"] > 65
        return np.select(
            [young, old], [rows["smoker"] * 1, (rows["ward"] == "a") * 2], 1 + (rows["bmi"] > 27)
        )

    sets = whyso.beta(model, patients(3000, seed), features=["age"], seed=seed)
    assert set(sets.subspaces()) == {"age ≤ 35", "35 < age ≤ 65", "age > 65"}
    assert (len(sets), sets.fidelity, sets.measures["cover"], sets.measures["overlap"]) == (6, 1, 1, 0)


def test_the_measures_are_plain_counts_and_the_limits_hold():
    limits = {"max_rules": 7, "max_conditions": 3, "max_subspaces": 2}
    for features in (None, ["plan", "rating"]):
        sets = whyso.beta(
            classifier(), X, holdout=0, rounds=5, features=features, weights={"overlap": 0}, **limits
        )
        said, matched = classifier().predict(X), np.array([rule.matches(X) for rule in sets])
        wrong = matched & (said != np.array([[rule.output] for rule in sets]))
        assert 2 < len(sets) <= 7
        assert len(sets.subspaces()) <= 2
        assert max(len(rule.conditions) for rule in sets) <= 3
        assert sets.fidelity == np.mean(sets.predict(X) == said)
        assert sets.measures["cover"] == matched.any(axis=0).mean()
        assert sets.measures["overlap"] == np.mean(matched.sum(axis=0) > 1)
        assert sets.measures["disagreement"] == wrong.sum() / len(X)
        np.testing.assert_allclose(
            [rule.precision for rule in sets], 1 - wrong.sum(axis=1) / matched.sum(axis=1)
        )
    assert {one.feature for rule in sets for one in rule.subspace} <= set(features)
    assert not {one.feature for rule in sets for one in rule.inner} & set(features)


@given(st.integers(0, 2**16))
def test_the_stakes_are_what_one_more_rule_adds(seed):
    rng, words = np.random.default_rng(seed), vocabulary(pd.DataFrame(TRUTH_TABLE))
    goal = Objective(words, words.codes, rng.integers(3, size=256), Weights(conditions=0), 9, None)
    *drafts, (label, rule) = [(int(rng.integers(3)), frozenset(rng.choice(16, 2).tolist())) for _ in range(4)]
    gain = goal.value([*drafts, (label, rule)]) - goal.value(drafts)
    assert gain == pytest.approx(goal.stakes(drafts)[label][goal.matched(rule)].sum())


def test_the_search_comes_near_the_best_of_all_sets():
    words, shares = vocabulary(pd.DataFrame(TRUTH_TABLE[:, :3])), []
    rules = [
        frozenset(one)
        for size in (1, 2)
        for one in combinations(range(6), size)
        if len({k // 2 for k in one}) == size
    ]
    for seed in range(6):
        rng = np.random.default_rng(seed)
        said = (rng.random(256) < rng.beta(0.3, 0.3, 8).repeat(32)).astype(int)
        goal = Objective(words, words.codes, said, Weights(), 2, None)
        best = max(
            goal.value(list(some)) for size in (1, 2) for some in combinations(product((0, 1), rules), size)
        )
        found = goal.value(SetSearch(goal, 2, 2, rng).run(60))
        shares.append((found - goal.value([])) / (best - goal.value([])))
    assert min(shares) > 0.95


def test_a_region():
    rows = patients(3000)
    sets = whyso.beta(two_levels, rows, region={"age": (20, 45), "ward": ["a", "b"], "bmi": (None, 40)})
    inside = rows["age"].between(20, 45) & rows["ward"].isin(["a", "b"]) & (rows["bmi"] <= 40)
    np.testing.assert_array_equal(sets.within(rows), inside)
    assert {name for rule in sets for name in rule.features} == {"smoker"}
    assert "20 ≤ age ≤ 45" in sets.summary()
    np.testing.assert_array_equal(sets.predict(rows[inside]), rows["smoker"][inside])
    with pytest.raises(whyso.InputError, match="lie outside"):
        sets.predict(rows)
    frame = odd_table()
    sets = whyso.beta(
        lambda r: r["flag"], frame, region={"day": ("2020-03-01", None), "grade": ("mid", "top")}
    )
    np.testing.assert_array_equal(
        sets.within(frame), (frame["day"] >= "2020-03-01") & (frame["grade"] >= "mid")
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": {"age": (95, 99)}}, "0 rows of X lie in the region"),
        ({"region": {"ward": "e"}}, "no level of 'ward' called 'e'"),
        ({"region": {"ward": ("a", "b")}}, "levels as a list"),
        ({"region": {"age": ("young", "old")}}, "cannot be compared"),
        ({"region": "age"}, "mapping"),
        ({"features": ["agee"]}, "Did you mean 'age'"),
        ({"features": "sex", "region": {"sex": "F"}}, "never varies"),
        ({"features": "sex", "ignore": "sex"}, "both"),
        ({"ignore": list(patients(1))}, "every column"),
        ({"weights": {"covers": 1}}, "Did you mean 'cover'"),
        ({"weights": {"cover": -1}}, "at least 0"),
        ({"holdout": 20}, "share of the rows"),
        ({"max_rules": 0}, "at least 1"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(whyso.InputError, match=message):
        whyso.beta(two_levels, patients(100), **options)
