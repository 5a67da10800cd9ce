"""DiCE's counterfactuals. This runs in an environment of its own: see the Makefile.

python counterfactual_peer.py FOLDER
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ANSWERS = 3
VARIANTS = {
    "random": ("random", {"random_seed": 0, "posthoc_sparsity_param": None}),
    "random, thinned": ("random", {"random_seed": 0, "posthoc_sparsity_algorithm": "binary"}),
    "kdtree": ("kdtree", {"posthoc_sparsity_param": None}),
}


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, float_precision="round_trip")


def fitted(kind: str, train: pd.DataFrame) -> Any:
    X, y = train.drop(columns="y"), train["y"]
    codes = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = ColumnTransformer(
        [("codes", codes, list(X.select_dtypes(exclude="number")))], remainder=StandardScaler()
    )
    last = {
        "forest": RandomForestClassifier(random_state=0),
        "logistic": LogisticRegression(max_iter=1000),
        "MLP": MLPClassifier(hidden_layer_sizes=(64, 32), max_iter=40, random_state=0),
        "boosting": HistGradientBoostingRegressor(random_state=0),
    }
    return make_pipeline(steps, last[kind]).fit(X, y)


def dice(
    model: Any, train: pd.DataFrame, numbers: list[str], variant: str, wanted: Any = None, frozen: Any = ()
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """From a table of one row to its answers, which keep its label."""
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    data = dice_ml.Data(dataframe=train, continuous_features=numbers, outcome_name="y")
    wrapped = dice_ml.Model(model, backend="sklearn", model_type="regressor" if wanted else "classifier")
    goal = {"desired_range": wanted} if wanted else {"desired_class": "opposite"}
    free = [name for name in train.columns.drop("y") if name not in frozen] if frozen else "all"
    method, options = VARIANTS[variant]
    explainer = dice_ml.Dice(data, wrapped, method=method)
    np.random.seed(0)  # noqa: NPY002  # DiCE draws from NumPy's global state

    def answer(row: pd.DataFrame) -> pd.DataFrame:
        try:
            found = explainer.generate_counterfactuals(row, ANSWERS, features_to_vary=free, **goal, **options)
        except UserConfigValidationException:  # it found none
            return row[:0]
        one = found.cf_examples_list[0]
        own = one.final_cfs_df if one.final_cfs_df_sparse is None else one.final_cfs_df_sparse
        return own[list(row)].set_axis(row.index.repeat(len(own)))

    return answer


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    train, rows = read(folder / "train.csv"), read(folder / "rows.csv")
    model, numbers = fitted(job["kind"], train), list(rows.select_dtypes("number"))
    found: dict[str, Any] = {"said": model.predict(rows).tolist()}
    for name in job["variants"]:
        times = []
        for _ in range(3):  # the first imports DiCE
            start = time.perf_counter()
            answer = dice(model, train, numbers, name, job["wanted"], job["frozen"])
            times.append(time.perf_counter() - start)
        start = time.perf_counter()
        answers = [answer(rows[i : i + 1]) for i in range(len(rows))]
        found[name] = min(times), (time.perf_counter() - start) / len(rows)
        pd.concat(answers).to_csv(folder / f"{name}.csv", index_label="row")
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
