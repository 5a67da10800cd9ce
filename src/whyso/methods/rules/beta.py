"""BETA: two-level decision sets that imitate any model."""

from typing import Any

import numpy as np

from whyso.core.arrays import Ints
from whyso.core.errors import InputError, listing, whole
from whyso.core.progress import progress
from whyso.core.results import DecisionSets, InnerRule
from whyso.core.results.conditions import Cells, in_words
from whyso.core.seeds import generator, sample_rows
from whyso.core.table import Table
from whyso.engine.choice import prepare
from whyso.methods.grids import sampling_note
from whyso.methods.rules.decisions import Oracle, blends, scale_for
from whyso.methods.rules.fidelity import MOST_ROWS, counted, divided, fidelity
from whyso.methods.rules.objective import Draft, Objective, Weights
from whyso.methods.rules.region import read_region
from whyso.methods.rules.set_search import SetSearch
from whyso.methods.rules.vocabulary import Vocabulary, positions, roundest, speaking_columns

_MOST_FEATURES, _CELLS = 64, 500_000
_LEAST_ROWS = 4000  # fewer are topped up with blends


def beta(
    model: Any,
    X: Any,
    *,
    max_rules: int = 20,
    max_conditions: int = 5,
    max_subspaces: int = 5,
    features: Any = None,
    region: Any = None,
    weights: Any = None,
    rounds: int = 60,
    holdout: float = 0.2,
    ignore: Any = None,
    output: Any = None,
    threshold: float | None = None,
    seed: int = 0,
) -> DecisionSets:
    """A few subspaces, each with a few if-then rules, with ``predict`` (Lakkaraju et al., arXiv:1707.01154).

    A predicted number is cut into three bands. docs/rules.md has the details.

    Args:
        max_conditions: In one rule, those of its subspace included.
        features: The features that describe the subspaces. By default any may.
        region: Explain only these rows, as in ``{"age": (30, 50), "sex": "F", "job": ["a", "b"]}``.
        weights: Of ``"cover"``, ``"overlap"`` and ``"conditions"``, against fidelity.
        rounds: Of the local search.
        holdout: The share of the rows that is kept aside to measure the result.
        ignore: Columns that no rule may name.
        output: Imitate this output's number, such as a class's probability, and not the predicted class.
        threshold: Imitate on which side of this the number lies.

    >>> import numpy as np, whyso
    >>> X = np.random.default_rng(0).integers(0, 10, (1000, 3))
    >>> sets = whyso.beta(lambda X: np.where(X[:, 0] > 4, X[:, 1] > 2, X[:, 2] > 7), X, features=["x0"])
    >>> len(sets), sorted(sets.subspaces()), sets.fidelity
    (4, ['x0 > 4', 'x0 ≤ 4'], 1.0)
    """
    limits = whole("max_rules", max_rules, 1), whole("max_conditions", max_conditions, 1)
    subspaces, rounds = whole("max_subspaces", max_subspaces, 1), whole("rounds", rounds, 0)
    given = prepare(model, Table.of(X), scale_for(model, output, threshold))[1]
    if bounds := read_region(given, region):
        given = given.take(np.flatnonzero(Cells(given.frame(given.values)).meet(bounds)))
        if len(given) < 2:
            raise InputError(f"{counted(len(given), 'row')} of X lie in the region {in_words(bounds)}.")
    named, columns = positions(given, features), speaking_columns(given, ignore)
    if both := [given.names[j] for j in named if j not in columns]:
        raise InputError(f"{listing(both)} is in both features and ignore.")
    most_rows = min(MOST_ROWS, _CELLS // min(len(columns), _MOST_FEATURES))
    table = given.take(sample_rows(len(given), most_rows, seed))
    rows, held = divided(len(table), holdout, seed)
    oracle = Oracle(model, table, np.arange(len(table)), output, threshold)
    rng, real = generator(seed, "beta"), np.repeat(rows[:, None], len(table.columns), axis=1)
    donors = blends(real, max(0, _LEAST_ROWS - len(rows)), rng)
    taught = np.append(rows, len(table) + np.arange(len(donors)))
    said, classes, means = _classes(oracle, np.append(oracle.said, oracle.ask(donors)), taught)
    notes = [sampling_note(len(table), len(given))]
    words = Vocabulary(oracle.engine, rows, columns)
    if len(columns) > _MOST_FEATURES:
        words = Vocabulary(oracle.engine, rows, sorted({*named, *_telling(words, rows, said[rows])}))
        notes.append(f"The search had the {_MOST_FEATURES} features that alone tell most about the model.")
    outer = np.isin(np.array(words.columns)[words.column], named) if named else None
    if outer is not None and not outer.any():
        raise InputError(
            f"features describe no subspaces: {listing(given.names[j] for j in named)} never varies."
        )
    codes = words.cells(np.concatenate([real, donors]).take(words.columns, axis=1))
    goal = Objective(words, codes, said[taught], Weights.of(weights), subspaces, outer)
    with progress("BETA", rounds):
        search = SetSearch(goal, *limits, rng)
        drafts = search.run(rounds) if len(words) and np.ptp(goal.said) else []
    judged = held if len(held) else rows
    return DecisionSets(
        method="BETA",
        algorithm=f"{counted(len(drafts), 'rule')} from {len(rows):,} rows"
        + f" with {in_words(bounds)}" * bool(bounds)
        + f" and {len(donors):,} queries" * bool(len(donors)),
        exact=False,
        classes=classes,
        means=means,
        region=bounds,
        held_out=len(held),
        **_measured(goal, words, drafts, classes, words.codes[judged], said[judged]),
        **oracle.evidence(*notes),
    )


def _classes(oracle: Oracle, answers: Any, rows: Ints) -> tuple[Ints, list[Any], list[float] | None]:
    """Every row's class, their names, and the means of those that are bands of a number."""
    if oracle.decisions.classes:
        return answers.astype(np.intp), oracle.decisions.classes, None
    values = answers[rows]
    # Each edge is the roundest number near a third of the rows.
    low, high = (np.quantile(values, np.array([1, 2]) / 3 + shift, method="lower") for shift in (-0.03, 0.03))
    above = np.append(np.unique(values), values.max() + 1)
    edges = np.unique(roundest(low, np.maximum(high, above[np.searchsorted(above, low, "right")])))
    said = np.searchsorted(edges, answers)
    means = [
        float(values[said[rows] == k].mean()) if k in said[rows] else np.nan for k in range(len(edges) + 1)
    ]
    return said, oracle.decisions.banded(edges).classes or [], means


def _telling(words: Vocabulary, rows: Ints, said: Ints) -> list[int]:
    """The columns whose best literal lowers the Gini impurity most."""
    counts = words.count(words.codes[rows], said, int(said.max()) + 1)
    purity = ((counts**2).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)).reshape(-1, 2).sum(axis=1)
    best = np.zeros(len(words.columns))
    np.maximum.at(best, words.column[::2], purity)
    return [words.columns[k] for k in np.argsort(-best, kind="stable")[:_MOST_FEATURES]]


def _measured(
    goal: Objective, words: Vocabulary, drafts: list[Draft], classes: list[Any], codes: Any, said: Ints
) -> dict[str, Any]:
    """The rules, and their figures on other rows. Of two rules, the one that was more precise decides."""
    subspaces, seen = goal.subspaces(drafts) or [], [goal.matched(rule) for _, rule in drafts]
    trust = [
        ((goal.said[own] == label).sum() + 1) / (own.sum() + 2)
        for (label, _), own in zip(drafts, seen, strict=True)
    ]
    ranked = sorted(range(len(drafts)), key=lambda k: -trust[k])
    imitated, times, rules = np.full(len(said), goal.default), np.zeros(len(said), np.intp), {}
    disagreement = shared = 0
    for rank, k in reversed(list(enumerate(ranked))):
        (label, rule), outer = drafts[k], words.conditions(sorted(subspaces[k]))
        inner = words.conditions(sorted(rule - subspaces[k]))
        own = words.met(rule, codes) == len(rule)
        imitated[own], times = label, times + own
        disagreement += int((said[own] != label).sum())
        shared += len({one.feature for one in outer} & {one.feature for one in inner})
        rules[k] = InnerRule(
            conditions=outer + inner,
            outer=len(outer),
            rank=rank,
            output=classes[label],
            precision=_share(said[own] == label),
            coverage=float(own.mean()),
        )
    sizes = {outer: goal.matched(outer).sum() for outer in subspaces}
    order = sorted(rules, key=lambda k: (-sizes[subspaces[k]], sorted(subspaces[k]), -seen[k].sum()))
    conditions = sum(len(rule.conditions) for rule in rules.values())
    agreement = fidelity(said, imitated, classify=True)
    return agreement | {
        "rules": [rules[k] for k in order],
        "default": classes[goal.default],
        "measures": {
            "fidelity": agreement["fidelity"],
            "trivial fidelity": _share(said == goal.default),
            "disagreement": disagreement / len(said),
            "default precision": _share(said[times == 0] == goal.default),
            "cover": _share(times > 0),
            "overlap": _share(times > 1),
            "rules": len(rules),
            "subspaces": len(sizes),
            "conditions": conditions,
            "conditions per rule": conditions / max(len(rules), 1),
            "feature overlap": shared,
        },
    }


def _share(marks: Any) -> float:
    return float(marks.mean()) if len(marks) else np.nan
