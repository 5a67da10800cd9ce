"""Trepan: a small tree of m-of-n tests that imitates any model."""

from dataclasses import replace
from typing import Any

import numpy as np

from whyso.core.errors import whole
from whyso.core.progress import progress
from whyso.core.results import Node, RuleTree
from whyso.core.seeds import generator, sample_rows
from whyso.core.table import Table
from whyso.methods.grids import sampling_note
from whyso.methods.rules.decisions import Oracle
from whyso.methods.rules.fidelity import MOST_ROWS, counted, divided, fidelity
from whyso.methods.rules.growth import Grower, walk
from whyso.methods.rules.vocabulary import Vocabulary, speaking_columns

_SAMPLES, _CELLS = 10_000, 1_000_000  # at a node


def trepan(
    model: Any,
    X: Any,
    *,
    max_splits: int = 15,
    max_conditions: int = 7,
    budget: int | None = None,
    holdout: float = 0.2,
    ignore: Any = None,
    output: Any = None,
    threshold: float | None = None,
    seed: int = 0,
) -> RuleTree:
    """A tree whose tests read "at least m of n conditions", with ``predict`` (Craven and Shavlik, 1995).

    It learns from the model's answers to ``X`` and to made-up rows. docs/rules.md has the details.

    Args:
        max_conditions: In one test. 1 gives a plain tree.
        budget: The rows behind each node: 10,000, and fewer for more than 100 columns.
        holdout: The share of ``X`` that is kept aside to measure fidelity.
        ignore: Columns that no test may name.
        output: Imitate this output's number, such as a class's probability, and not the predicted class.
        threshold: Imitate on which side of this the number lies.

    >>> import numpy as np, whyso
    >>> X = np.random.default_rng(0).integers(0, 2, (200, 5))
    >>> tree = whyso.trepan(lambda X: X[:, :3].sum(axis=1) >= 2, X)
    >>> tree.nodes[0].test, tree.splits, tree.fidelity
    ('at least 2 of [x0 = 1; x1 = 1; x2 = 1]', 1, 1.0)
    """
    splits, most = whole("max_splits", max_splits, 1), whole("max_conditions", max_conditions, 1)
    given = Table.of(X)
    fitting_cells = max(2000, _CELLS // len(given.columns))
    samples = min(_SAMPLES, fitting_cells) if budget is None else whole("budget", budget, 1)
    table = given.take(sample_rows(len(given), min(MOST_ROWS, 4 * fitting_cells), seed))
    rows, held = divided(len(table), holdout, seed)
    oracle = Oracle(model, table, np.arange(len(table)), output, threshold)
    words = Vocabulary(oracle.engine, rows, speaking_columns(oracle.table, ignore))
    grower, classes = Grower(oracle, words, samples, generator(seed, "trepan")), oracle.decisions.classes
    with progress("Trepan", (2 * (splits + splits // 2) + 1) * samples):
        branches = walk(grower.grow(rows, splits, most))

    # The nodes' figures are counted on the user's rows, not on made-up ones.
    nodes, reached, imitated = [], {branches[0]: np.arange(len(table))}, np.empty_like(oracle.said)
    for branch in branches:
        here, said = reached[branch], grower.output(branch)
        imitated[here] = said
        error = grower.error(oracle.said[here], said) if len(here) else np.nan
        node = Node(
            output=classes[said] if classes else said,
            reach=len(here) / len(table),
            fidelity=1 - error if classes else error**0.5,
        )
        if split := branch.split:
            passing = grower.passes(split, words.codes[here])
            reached.update(zip(branch.below, (here[passing], here[~passing]), strict=True))
            tests = tuple(words.conditions([one])[0] for one in sorted(split.literals))
            yes, no = map(branches.index, branch.below)
            node = replace(node, conditions=tests, least=split.least, yes=yes, no=no)
        nodes.append(node)
    judged = held if len(held) else rows
    conditions = sum(len(one.conditions) for one in nodes)
    return RuleTree(
        method="Trepan",
        algorithm=f"{counted(len(nodes) // 2, 'split')} with {counted(conditions, 'condition')}, "
        f"from {len(rows):,} rows and {grower.queries:,} queries",
        exact=False,
        nodes=nodes,
        queries=grower.queries,
        classes=classes,
        held_out=len(held),
        **fidelity(oracle.said[judged], imitated[judged], classify=bool(classes)),
        **oracle.evidence(sampling_note(len(table), len(given))),
    )
