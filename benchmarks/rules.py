"""Anchors beside alibi and anchor-exp; Trepan and BETA beside CART; causal effects beside a plain loop."""

import json
import operator
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm, ttest_rel
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import KFold, train_test_split
from sklearn.tree import DecisionTreeClassifier

import whyso
from benchmarks import anchor_peers
from benchmarks.clock import other_python, timed
from benchmarks.common import DATA, adult, codes, line, pipeline
from whyso.refine.dataset import Dataset
from whyso.refine.prepare import prepare
from whyso.refine.train import Recipe, Trainer

_RELATIONS = {"<=": operator.le, ">": operator.gt, "=": operator.eq}
_ANCHORED_ROWS = 30


def anchors() -> None:
    """A forest of 100 trees on adult. Precision and coverage are counted on held-out rows."""
    frame, y = adult()
    coded = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    train, test, y, _ = train_test_split(codes(frame), y, test_size=0.2, random_state=0)
    rows, test = test[:_ANCHORED_ROWS], test[_ANCHORED_ROWS:]
    model = anchor_peers.forest(train, y)
    own, said = model.predict(rows), model.predict(test)

    def typed(matrix: Any) -> pd.DataFrame:
        return pd.DataFrame(matrix, columns=frame.columns).astype(
            dict.fromkeys(frame.columns[coded], "category")
        )

    def judged(matched: Any) -> str:
        counts, hits = matched.sum(axis=0), (matched & (said[:, None] == own)).sum(axis=0)
        some = counts > 0
        return f"precision {np.mean(hits[some] / counts[some]):.3f}, coverage {matched.mean():.3f}"

    explain = partial(whyso.anchors, model, background=typed(train))
    explain(typed(rows[:1]))
    seconds = {}
    for precision in (0.95, 0.9, 0.8):
        seconds[precision], found = timed(partial(explain, typed(rows), precision=precision), 2)
        print(
            f"whyso at {precision}: {seconds[precision] / len(rows) * 1e3:.0f} ms a row, "
            f"{judged(found.matches(typed(test)))}, {sum(rule.certified for rule in found)} certified"
        )
    print(f"whyso, one row in a call of its own: {timed(partial(explain, typed(rows[:1])))[0] * 1e3:.0f} ms")
    if not (python := other_python("WHYSO_ANCHOR_PEERS")):
        print("The peers are left out: the Makefile says how to get them.")
        return
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "given.npz", train=train, y=y, rows=rows, coded=coded)
        command = [python, anchor_peers.__file__, folder]
        subprocess.run(command, check=True, capture_output=True)
        theirs = json.loads((Path(folder) / "found.json").read_text())
    if not np.allclose(theirs.pop("chances"), model.predict_proba(rows)[:, 1]):
        print("The peers' scikit-learn grew another forest. Give both environments the same version.")
        return
    for peer, answer in theirs.items():
        matched = np.ones((len(test), len(rows)), bool)
        for i, rule in enumerate(answer["rules"]):
            for j, relation, value in rule:
                matched[:, i] &= _RELATIONS[relation](test[:, j], value)
        line(
            "anchors, forest on adult, a row",
            seconds[0.95] / len(rows),
            peer,
            answer["seconds"],
            judged(matched),
        )


def certificates() -> None:
    """How often a certified anchor's precision, on 40,000 fresh draws, is below the certified level."""
    weights, runs, rows = np.array([2, 1.5, 1, 0.7, 0.5, 0.3]), 400, 20_000
    for confidence in (0.95, 0.8):
        precisions = []
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            background, row = rng.normal(size=(rows, len(weights))), rng.normal(size=(1, len(weights)))
            rule = whyso.anchors(
                lambda X: X @ weights > 0, row, background=background, confidence=confidence, seed=seed
            )[0]
            low, high = np.zeros(len(weights)), np.ones(len(weights))
            for one in rule.conditions:
                (high if one.relation == "<=" else low)[one.position] = norm.cdf(one.value)
            if rule.certified:
                draws = norm.ppf(rng.uniform(low, high, (40_000, len(weights))))
                precisions.append(np.mean((draws @ weights > 0) == rule.output))
        print(
            f"confidence {confidence}: {len(precisions)} of {runs} certified at 0.95; "
            f"{np.mean(np.array(precisions) < 0.95):.1%} of them below it; mean {np.mean(precisions):.3f}"
        )


def _audits_network(frame: pd.DataFrame, target: str) -> tuple[Any, pd.DataFrame]:
    """The model that `whyso.audit` trains, without the explanations."""
    data = Dataset.of(prepare(frame, target))
    trainer = Trainer(data, Recipe("mlp", seed=0))
    return trainer.pipeline(trainer.tune(lambda: None)), data.X


def _cart(rows: pd.DataFrame, said: Any, leaves: int, test: pd.DataFrame) -> tuple[Any, Any]:
    """A best-first tree on one-hot codes, and its classes for ``test``."""
    one_hot = pd.get_dummies(pd.concat([rows, test])).to_numpy(np.float32)
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(one_hot[: len(rows)], said)
    return tree, tree.predict(one_hot[len(rows) :])


def _queries(rows: pd.DataFrame, count: int, blended: bool, rng: np.random.Generator) -> pd.DataFrame:
    """From the marginals; or real rows in which up to 70% of the cells are, as Trepan's at its root."""
    base, share = rng.integers(len(rows), size=count), rng.uniform(0, 0.7, count) if blended else 1
    donors = {
        name: np.where(rng.random(count) < share, rng.integers(len(rows), size=count), base) for name in rows
    }
    return pd.DataFrame({name: rows[name].array.take(own) for name, own in donors.items()})


def trepan() -> None:
    """The model sees all rows, and the trees a fold's. CART has all 15 splits, and as many queries."""
    if not DATA.exists():
        print("This needs the public data sets.")
        return
    for name, target, folds in (
        ("heart_cleveland", "num", 10),
        ("german_credit", "class", 5),
        ("dna_splice", "class", 10),
    ):
        frame = pd.read_csv(DATA / f"tabular/{name}.csv")
        if "sequence" in frame:
            frame = (
                pd.DataFrame(map(list, frame["sequence"])).add_prefix("p").assign(**{target: frame[target]})
            )
        model, X = _audits_network(frame, target)
        X = X.astype({column: "category" for column in X if X[column].dtype.kind == "O"})
        said, figures = model.predict(X), []
        for seed, (train, test) in enumerate(KFold(folds, shuffle=True, random_state=0).split(X)):
            rows, start = X.iloc[train], time.perf_counter()
            tree = whyso.trepan(model, rows, seed=seed)
            seconds, imitated = time.perf_counter() - start, [tree.predict(X.iloc[test])]
            imitated.append(_cart(rows, said[train], 16, X.iloc[test])[1])
            for blended in (False, True):
                asked = pd.concat([rows, _queries(rows, tree.queries, blended, np.random.default_rng(seed))])
                answers = model.predict(asked)
                imitated.append(_cart(asked, answers, 16, X.iloc[test])[1])
            figures.append(
                [*np.mean(np.array(imitated) == said[test], axis=1), tree.splits, tree.conditions, seconds]
            )
        table = np.array(figures)
        ours, plain, marginal, blend, splits, conditions, seconds = table.mean(axis=0)
        chances = [ttest_rel(table[:, 0], table[:, k], alternative="greater").pvalue for k in (2, 3)]
        print(
            f"{name}, {folds} folds: Trepan {ours:.3f} ({splits:.1f} splits, {conditions:.0f} conditions, "
            f"{seconds:.1f} s); CART (15 conditions) {plain:.3f} without queries, "
            f"{marginal:.3f} with marginal ones (paired p {chances[0]:.3f}), "
            f"{blend:.3f} with blends (p {chances[1]:.3f})",
            flush=True,
        )


def _rule_lengths(tree: Any, node: int = 0, path: tuple[Any, ...] = ()) -> list[tuple[int, int]]:
    """For each leaf: its tests, and those that are left when a repeated limit on a feature counts once."""
    if tree.children_left[node] < 0:
        return [(len(path), len(set(path)))]
    sides = enumerate((tree.children_left[node], tree.children_right[node]))
    return [
        one
        for side, child in sides
        for one in _rule_lengths(tree, child, (*path, (tree.feature[node], side)))
    ]


def beta() -> None:
    """20 rules beside 20 leaves, on a quarter of adult that neither the model nor they have seen."""
    frame, y = adult()
    frame = frame.astype({column: "category" for column in frame if frame[column].dtype.kind == "O"})
    train, test, y, _ = train_test_split(frame, y, test_size=0.25, random_state=0)
    models = {
        "boosting": HistGradientBoostingClassifier(random_state=0).fit(train, y),
        "the audit's MLP": _audits_network(train.assign(income=y), "income")[0],
    }
    for name, model in models.items():
        seconds, sets = timed(partial(whyso.beta, model, train), 0.1)
        said, (tree, theirs) = model.predict(test), _cart(train, model.predict(train), 20, test)
        each = [
            sum(len(c.value) if isinstance(c.value, tuple) else 1 for c in rule.conditions) for rule in sets
        ]
        tests, merged = np.mean(_rule_lengths(tree.tree_), axis=0)
        print(
            f"{name}: BETA {np.mean(sets.predict(test) == said):.3f} in {seconds:.1f} s, {len(sets)} rules "
            f"of {np.mean(each):.2f} conditions (a level counts as one), cover {sets.measures['cover']:.2f}, "
            f"overlap {sets.measures['overlap']:.2f}; CART {np.mean(theirs == said):.3f}, "
            f"{tests:.2f} tests a leaf ({merged:.2f} without repeats)",
            flush=True,
        )


def ace() -> None:
    X, model = adult()[0][:2000], pipeline()
    seconds, result = timed(lambda: whyso.ace(model, X))

    def plain() -> list[Any]:
        return [
            [model.predict_proba(X.assign(**{name: v})).mean(axis=0) for v in result[name].grid] for name in X
        ]

    theirs, expected = timed(plain)
    gap = max(np.abs(result[name].expectation - one).max() for name, one in zip(X, expected, strict=True))
    line(
        "ACE, MLP on adult, 2,000 rows", seconds, "a loop over predict_proba", theirs, f"differs by {gap:.0e}"
    )
