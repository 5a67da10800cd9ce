"""Sufficient subsets beside the plain procedure in NumPy, and SHAP of texts beside shap's default."""

import time
import tracemalloc
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPRegressor

import whyso
from benchmarks.clock import once, timed
from benchmarks.common import DATA, items, line, network
from benchmarks.pretrained import distilbert, for_imagenet, resnet50, sst2
from tests.support import plain_subsets


def _last(model: Any, rows: Any) -> Any:
    return model.predict_proba(rows)[:, -1]


def tables() -> None:
    import lightgbm
    import xgboost

    X, y = items(100)
    models = {
        "MLP 100-50-3": network(),
        "MLP 100-128-64-3": network(100, (128, 64)),
        "XGBoost": xgboost.XGBClassifier(n_estimators=200, max_depth=5).fit(X, y == 2),
        "LightGBM": lightgbm.LGBMClassifier(verbose=-1).fit(X, y == 2),
        "forest": RandomForestClassifier(random_state=0).fit(X, y == 2),
    }
    for name, model in models.items():
        f, mask, threshold = partial(_last, model), X.mean(axis=0), 0.8 if name == "forest" else 0.9
        rows, few = X[f(X) >= threshold][:200], 5 if name == "forest" else 20
        plain, expected = timed(lambda: [plain_subsets(f, threshold, x, mask) for x in rows[:few]])  # noqa: B023
        alone = timed(partial(plain_subsets, f, threshold, rows[0], mask))[0]
        for form, given, output in ((name, model, model.classes_[-1]), (f"{name} as a function", f, None)):
            search = partial(
                whyso.sufficient_subsets, given, background=mask, threshold=threshold, output=output
            )
            search(rows[:1])  # compiles
            seconds, result = timed(partial(search, rows))
            same = sum(
                [set(one.positions) for one in result[i]] == [set(one[0]) for one in expected[i]]
                for i in range(few)
            )
            line(f"{form}, a row of 200", seconds / 200, "plain NumPy", plain / few, f"{same}/{few} the same")
            line(f"{form}, one row", timed(partial(search, rows[:1]))[0], "plain NumPy", alone)


def wide() -> None:
    X = np.random.default_rng(0).normal(size=(20, 10_000))
    model = MLPRegressor(hidden_layer_sizes=(50,), random_state=0).partial_fit(X, X[:, 0])
    answers = model.predict(X)
    search = partial(whyso.sufficient_subsets, X=X[[answers.argmax()]], background=0 * X[0], max_subsets=1)
    for name, given, step in (("an MLP", model, 1), ("a function", lambda rows: model.predict(rows), 0.05)):
        tracemalloc.start()
        seconds = once(partial(search, given, threshold=answers.max() - 0.01, step=step))[0]
        print(
            f"10,000 features, {name}, step={step}: {seconds:.1f} s, "
            f"{tracemalloc.get_traced_memory()[1] / 2**20:.0f} MB"
        )
        tracemalloc.stop()


def image() -> None:
    from skimage import data

    model, X = resnet50(), for_imagenet([data.coffee()[:, 100:500]])
    seconds, result = once(lambda: whyso.sufficient_subsets(model, X, threshold=0.9, search="gradient"))
    print(f"ResNet-50, 224 x 224, by gradient: {seconds:.1f} s;", result.to_frame().iloc[0].to_dict())


def text(count: int = 24) -> None:
    """The deletion curve hides words from the most to the least positive; more gain on chance is better."""
    import shap

    if not DATA.exists():
        return print("This needs text/sst2_dev.tsv.")
    sentences, classify = sst2().sample(count, random_state=2).tolist(), distilbert(top_k=None)
    whyso.shap(classify, "a first call")
    start = time.perf_counter()
    ours = whyso.shap(classify, sentences)
    middle, explainer = time.perf_counter(), shap.Explainer(classify)
    explainer(["a first call"])
    again = time.perf_counter()
    theirs = explainer(sentences, silent=True)
    line(
        "SHAP of DistilBERT, a sentence",
        (middle - start) / count,
        "shap",
        (time.perf_counter() - again) / count,
    )

    summed = []
    for row, other in zip(ours, theirs, strict=True):
        starts = np.cumsum([0, *map(len, other.data[:-1])])
        words = np.searchsorted(row.views[0].spans[:, 0], starts, "right") - 1
        values = other.values[:, other.output_names.index(row.outputs[0])]
        summed.append(np.bincount(words.clip(0), values, len(row.features)))
    for filler in ("mask", "drop"):
        result = whyso.compare(
            classify, sentences, methods={"whyso": ours, "shap": summed}, background=filler
        )
        print(f"deletion, with background={filler!r}:", result.ranking("deletion"), sep="\n")
