"""Average causal effects of a table's columns, or of a sequence's steps."""

from numbers import Real
from typing import Any

import numpy as np

from whyso.core.errors import InputError, unknown, whole
from whyso.core.results import Effects
from whyso.core.seeds import sample_rows
from whyso.core.table import Table
from whyso.engine.choice import prepare
from whyso.methods.causal.interventions import Options, effects
from whyso.methods.causal.moments import given_moments
from whyso.methods.causal.sequences import of_sequences

_ALGORITHMS = ("rows", "taylor")
_TABLE_ROWS, _SEQUENCES = 50_000, 500


def ace(
    model: Any,
    X: Any = None,
    *,
    features: Any = None,
    output: Any = None,
    scale: str | None = None,
    bins: int | None = None,
    grid: Any = None,
    algorithm: str | None = None,
    mean: Any = None,
    covariance: Any = None,
    step: float | None = None,
    regressor: bool = False,
    lags: Any = None,
    feedback: bool = False,
    max_rows: int | None = None,
    seed: int = 0,
) -> Effects:
    """Each feature's average causal effect on the model's output (Chattopadhyay et al., arXiv:1902.02302).

    ``result[name].expectation`` (points, outputs) is the mean output when the feature is set to each point,
    ``baseline`` its mean over the feature's range, and ``values`` their difference. This assumes that no
    feature causes another, and it is about the model, not the world. docs/causal.md has the details.

    Args:
        X: A table, or sequences as (sequences, steps, features).
        bins: Equal intervals in a feature's range: 40, and 20 for sequences.
        grid: Maps features to points of your own, which then are its range.
        algorithm: ``"rows"``, the mean over the rows, or ``"taylor"``, its second-order form.
        mean: With ``covariance``, in place of ``X``: all that the second-order form needs.
        step: Of the second-order form's differences, in standard deviations: 1.
        regressor: Replace each curve by a Bayesian polynomial, whose integral gives the baseline.
        lags: The steps before the last to intervene on. By default all that the model looks back to.
        feedback: The model's output is the sequence's next step, so later steps follow an intervention.
        max_rows: 50,000, and 500 sequences.

    >>> import whyso
    >>> curve = whyso.ace(lambda X: X[:, 0] * X[:, 1], [[1, 0], [2, 3], [3, 3]])["x0"]
    >>> curve.values[:, 0], curve.baseline
    (array([-2.,  0.,  2.]), array([4.]))
    """
    stated = mean is not None or covariance is not None
    if (X is None) != stated:
        raise InputError("ace needs either X, or mean and covariance.")
    algorithm = algorithm or ("taylor" if stated else "rows")
    if algorithm not in _ALGORITHMS:
        raise unknown("algorithm", algorithm, _ALGORITHMS)
    sequences = getattr(X, "ndim", 2) == 3
    unused = {
        "algorithm='rows'": stated and algorithm == "rows",
        "max_rows": stated and max_rows is not None,
        "step": step is not None and algorithm == "rows",
        "lags": lags is not None and not sequences,
        "feedback": feedback and not sequences,
        "scale": scale is not None and sequences,
    }
    for name in filter(unused.get, unused):
        what = "moments" if stated else "sequences" if sequences else "a table"
        raise InputError(f"{name} has no meaning for {what} with algorithm={algorithm!r}.")
    if step is not None and not (isinstance(step, Real) and 0 < float(step) < np.inf):
        raise InputError(f"step must be a number above 0, got {step!r}.")
    options = Options(
        output=output,
        bins=whole("bins", (20 if sequences else 40) if bins is None else bins, 1),
        step=float(step or 1) if algorithm == "taylor" else None,
        regressor=bool(regressor),
    )
    most = whole("max_rows", (_SEQUENCES if sequences else _TABLE_ROWS) if max_rows is None else max_rows, 1)
    if sequences:
        rows = sample_rows(len(X), most, seed)
        return of_sequences(model, X, rows, features, grid, lags, feedback, options)
    table, spread = given_moments(mean, covariance) if stated else (Table.of(X), None)
    adapted, table = prepare(model, table, scale)
    return effects(adapted, table, sample_rows(len(table), most, seed), features, grid, options, spread)
