"""The anchors of alibi and anchor-exp. This runs in an environment of their own: see the Makefile.

python anchor_peers.py FOLDER
"""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier


def forest(train: Any, y: Any) -> Any:
    return RandomForestClassifier(random_state=0).fit(train, y)


def _limits(name: str) -> list[tuple[int, str, float]]:
    """From a condition as both print it, such as "28.00 < c0 <= 37.00"."""
    found = re.fullmatch(r"(?:(\S+) < )?c(\d+) (<=|>|=) (\S+)", name)
    assert found, name
    low, column, relation, value = found.groups()
    return [(int(column), relation, float(value))] + ([(int(column), ">", float(low))] if low else [])


def anchoring(peer: str, model: Any, train: Any, rows: Any, coded: list[int]) -> Callable[[Any], list[str]]:
    """From one of the rows to the conditions of its anchor."""
    names = [f"c{j}" for j in range(train.shape[1])]
    levels = {j: [str(k) for k in range(int(max(train[:, j].max(), rows[:, j].max())) + 1)] for j in coded}
    np.random.seed(0)  # noqa: NPY002  # both draw from NumPy's global state
    if peer == "alibi":
        from alibi.explainers import AnchorTabular

        alibi = AnchorTabular(model.predict, names, categorical_names=levels, seed=0).fit(train)
        return lambda row: alibi.explain(row, threshold=0.95).anchor
    from anchor.anchor_tabular import AnchorTabularExplainer

    original = AnchorTabularExplainer(["no", "yes"], names, train, levels)
    return lambda row: original.explain_instance(row, model.predict, threshold=0.95).names()


def main(folder: Path) -> None:
    given = np.load(folder / "given.npz")
    train, rows, model = given["train"], given["rows"], forest(given["train"], given["y"])
    found: dict[str, Any] = {"chances": model.predict_proba(rows)[:, 1].tolist()}
    for peer in ("alibi", "anchor-exp"):
        explain = anchoring(peer, model, train, rows, given["coded"].tolist())
        start = time.perf_counter()
        rules = [[limit for name in explain(row) for limit in _limits(name)] for row in rows]
        found[peer] = {"seconds": (time.perf_counter() - start) / len(rows), "rules": rules}
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
