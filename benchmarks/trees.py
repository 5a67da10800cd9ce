"""Tree models. Every time includes reading the model, except those of a prepared explainer."""

import io
import tracemalloc
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from sklearn.ensemble import RandomForestClassifier
from woodelf import WoodelfExplainer

import whyso
from benchmarks.clock import timed
from benchmarks.common import adult, codes, items, line
from benchmarks.methods import compare_ale, compare_importance
from benchmarks.table_peers import shapiq_trees

Peers = dict[str, Callable[[Any], Any]]


@cache
def models() -> dict[str, tuple[Any, Any, Any, int]]:
    """A model, its rows and their targets, and how many rows to explain."""
    X, y = codes(adult()[0]), adult()[1].astype(int)
    return {
        "XGBoost": (
            xgboost.XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1).fit(X, y),
            X,
            y,
            10_000,
        ),
        "LightGBM": (lightgbm.LGBMClassifier(n_estimators=300, verbose=-1).fit(X, y), X, y, 10_000),
        "forest": (RandomForestClassifier(50, random_state=0).fit(X, y), X, y, 1000),
    }


def _peers(model: Any, background: Any, paired: bool) -> Peers:
    given = None if isinstance(background, str) else background
    deep = isinstance(model, RandomForestClassifier)
    order = {"max_order": 2, "index": "SII"} if paired else {}
    peers: Peers = {
        "shapiq": lambda X: shapiq_trees(
            model, given, **order, backend="shapiq" if deep else "auto"
        ).explain_X(X)
    }
    if not paired:
        peers["shap"] = lambda X: shap.TreeExplainer(model, given).shap_values(X, check_additivity=False)
    elif given is None:  # with a background, shap's interactions are all zero
        peers["shap"] = lambda X: shap.TreeExplainer(model).shap_interaction_values(X)

    def woodelf(X: Any) -> Any:
        explainer = WoodelfExplainer(model, None if given is None else pd.DataFrame(given))
        return (explainer.shap_interaction_values if paired else explainer.shap_values)(
            pd.DataFrame(X), verbose=False
        )

    if not deep:  # it takes minutes for an unpruned forest, so shapiq must not hand that to it either
        peers["woodelf"] = woodelf
    if given is None and isinstance(model, xgboost.XGBModel):
        kind = "pred_interactions" if paired else "pred_contribs"
        peers["XGBoost"] = lambda X: model.get_booster().predict(xgboost.DMatrix(X), **{kind: True})
    if given is None and isinstance(model, lightgbm.LGBMModel) and not paired:
        peers["LightGBM"] = lambda X: model.predict(X, pred_contrib=True)
    return peers


def _fastest(peers: Peers, X: Any, with_background: bool) -> tuple[str, float]:
    """Two short heats give each peer's set-up and pace. Those that could win then get all the rows."""

    def seconds(name: str, rows: int) -> float:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):  # their progress bars
            return timed(lambda: peers[name](X[:rows]), 0.3)[0]

    few = max(2, min(200, len(X) // 100))
    heats = {name: (seconds(name, 1), seconds(name, few)) for name in peers}
    forecast = {name: more + max(0, more - one) * len(X) / few for name, (one, more) in heats.items()}
    # woodelf's pace is too fast for a heat to show, and shapiq hands large jobs with a background to it.
    best = 2 * min(forecast.values())
    sure = {"woodelf", "shapiq"} if "woodelf" in peers and with_background else {"woodelf"}
    finals = {name: seconds(name, len(X)) for name in peers if forecast[name] <= best or name in sure}
    return min(finals.items(), key=lambda final: final[1])


def _compare(name: str, model: Any, X: Any, background: Any, paired: bool = False) -> None:
    method = whyso.shap_interactions if paired else whyso.shap
    spent = timed(lambda: method(model, X, background=background).values)[0]
    mode = "cover" if isinstance(background, str) else f"background {len(background):,}"
    line(
        f"{name}, {len(X):,} rows, {mode}{', pairs' * paired}",
        spent,
        *_fastest(_peers(model, background, paired), X, mode != "cover"),
    )


def values() -> None:
    for name, (model, X, _, rows) in models().items():
        for background in ("cover", X[-100:]):
            _compare(name, model, X[:rows], background)


def pairs() -> None:
    for name, (model, X, _, rows) in models().items():
        for background in ("cover", X[-100:]):
            _compare(name, model, X[:rows], background, paired=True)


def sizes() -> None:
    for name, (model, X, _, _) in models().items():
        for background in ("cover", X[-100:]):
            given = None if isinstance(background, str) else background
            spent = timed(lambda m=model, X=X, b=background: whyso.shap(m, X[:100], background=b))[0]
            theirs = timed(
                lambda m=model, X=X, b=given: shap.TreeExplainer(m, b).shap_values(
                    X[:100], check_additivity=False
                )
            )[0]
            mode = "cover" if given is None else "background 100"
            line(f"{name}, 100 rows, {mode}", spent, "shap", theirs)
            ours, ready = whyso.Explainer(model, background=background), shap.TreeExplainer(model, given)
            peers = {"shap": lambda X, e=ready: e.shap_values(X, check_additivity=False)}
            peers["shapiq"] = shapiq_trees(model, given).explain_X
            peers |= {
                k: v for k, v in _peers(model, background, False).items() if k in ("XGBoost", "LightGBM")
            }
            each = {
                k: timed(lambda p=p, X=X: [p(X[i : i + 1]) for i in range(20)])[0] / 20
                for k, p in (peers | {"": ours}).items()
            }
            peer = min(peers, key=each.__getitem__)
            line(f"{name}, prepared, 1 row, {mode}", each[""], peer, each[peer])
    X, y = items(100)
    wide = xgboost.XGBClassifier(n_estimators=100, max_depth=8).fit(X, y == 2)
    for background in ("cover", X[-100:]):
        _compare("XGBoost of depth 8 on spi", wide, X, background)


def million() -> None:
    _, X, y, _ = models()["XGBoost"]
    model, many = (
        xgboost.XGBClassifier(n_estimators=30, max_depth=6).fit(X, y),
        np.resize(X, (10**6, X.shape[1])),
    )
    for background in ("cover", X[-100:]):
        _compare("XGBoost of 30 trees", model, many, background)
        tracemalloc.start()
        size = whyso.shap(model, many, background=background).values.nbytes
        # Zeros that are never written take no memory, and the standard errors of exact values are such.
        print(f"  memory beyond the values: {(tracemalloc.get_traced_memory()[1] - 2 * size) / 2**20:.0f} MB")
        tracemalloc.stop()


def other_methods() -> None:
    for name, (model, X, y, _) in models().items():
        compare_ale(f"{name}, 4,000 rows", model, X[:4000], scale="probability")
        compare_importance(f"permutation importance, {name}, 4,000 rows", model, X[:4000], y[:4000])
