"""The benchmarks' data and models."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

DATA = Path(os.environ.get("WHYSO_DATA", "../shared/data"))


@cache
def spi() -> pd.DataFrame:
    """4,000 rows: ten columns about the person, then 135 items from 1 to 6."""
    if DATA.exists():
        return pd.read_csv(DATA / "questionnaires/spi.csv")
    rng = np.random.default_rng(0)
    answers = 3.5 + rng.normal(size=(4000, 5)) @ rng.normal(0, 0.4, (5, 145)) + rng.normal(size=(4000, 145))
    frame = pd.DataFrame(answers.round().clip(1, 6).astype(int)).add_prefix("q_")
    return frame.assign(q_2=frame["q_2"].clip(upper=5)).rename(columns={"q_2": "health"})


@cache
def adult() -> tuple[pd.DataFrame, Any]:
    """32,561 rows of six numbers and eight categories."""
    if DATA.exists():
        frame = pd.read_csv(DATA / "tabular/adult.csv")
        return frame, (frame.pop("income") == ">50K").to_numpy()
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(32_561, 6))).add_prefix("n")
    for j, levels in enumerate([9, 16, 7, 15, 6, 5, 2, 42]):
        frame[f"c{j}"] = np.minimum(rng.geometric(0.4, len(frame)), levels).astype(str)
    return frame, (frame["n0"] * frame["n1"] + frame["n2"] + (frame["c0"] == "1") > 1).to_numpy()


def items(count: int) -> tuple[Any, Any]:
    """The first items, standardised, and the tercile of the last 35 items' sum."""
    answers = spi().iloc[:, 10:].to_numpy(float)
    return StandardScaler().fit_transform(answers[:, :count]), pd.qcut(
        answers[:, 100:].sum(1), 3, labels=False
    )


@cache
def network(count: int = 100, hidden: tuple[int, ...] = (50,)) -> Any:
    return MLPClassifier(hidden_layer_sizes=hidden, max_iter=60, random_state=0).fit(*items(count))


@cache
def pipeline() -> Any:
    X, y = adult()
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = ColumnTransformer(
        [("codes", one_hot, list(X.select_dtypes(exclude="number")))], remainder=StandardScaler()
    )
    return make_pipeline(steps, MLPClassifier(hidden_layer_sizes=(64, 32), max_iter=10, random_state=0)).fit(
        X, y
    )


def codes(frame: pd.DataFrame) -> Any:
    """A frame as a matrix, with a number for each category."""
    strings = frame.select_dtypes(exclude="number")
    return frame.assign(**{name: pd.factorize(strings[name])[0] for name in strings}).to_numpy(float)


def as_numbers(frame: Any, predict: Callable[[Any], Any]) -> tuple[Any, Callable[[Any], Any]]:
    """Its `codes`, and ``predict`` on such matrices: peers take no strings."""
    if isinstance(frame, np.ndarray):
        return frame, predict
    levels = {name: pd.factorize(column)[1] for name, column in frame.select_dtypes(exclude="number").items()}

    def decoded(matrix: Any) -> Any:
        columns = dict(zip(frame, matrix.T, strict=True))
        return predict(pd.DataFrame(columns | {n: levels[n][columns[n].astype(int)] for n in levels}))

    return codes(frame), decoded


def error(found: Any, truth: Any) -> float:
    """Mean squared error over mean squared true value."""
    return float(np.mean((found - truth) ** 2) / np.mean(truth**2))


def line(work: str, ours: float, peer: str, theirs: float, more: str = "") -> None:
    print(
        f"{work:50} whyso {ours * 1e3:8.2f} ms | "
        f"{peer:24} {theirs * 1e3:9.2f} ms | {theirs / ours:6.1f}x {more}",
        flush=True,
    )
