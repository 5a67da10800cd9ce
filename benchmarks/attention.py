"""How faithful each explanation of DistilBERT is, and SHAP of TabPFN's architecture beside shap."""

import time
from functools import partial
from typing import Any

import numpy as np

import whyso
from benchmarks.clock import once
from benchmarks.common import DATA, error, items, line
from benchmarks.pretrained import distilbert, sst2
from whyso import neural


def faithfulness(count: int = 40) -> None:
    """The area lies between the curves of words masked with the most relevant first, and last."""
    from captum.attr import LayerIntegratedGradients

    if not DATA.exists():
        return print("This needs text/sst2_dev.tsv.")
    texts, classify = sst2().sample(count, random_state=2).tolist(), distilbert()
    model, tokenizer = classify.model, classify.tokenizer
    methods: dict[str, Any] = {
        name: getattr(neural, name)
        for name in ("lrp", "attention", "rollout", "attention_flow", "chefer", "input_x_gradient")
    } | {
        "lrp, cp": partial(neural.lrp, attention="cp"),
        "chefer, relevance": partial(neural.chefer, kind="relevance"),
    }
    first = neural.lrp(classify, texts)
    classes = [model.config.label2id[label] for label in first.predicted]
    coded = [tokenizer(text, return_tensors="pt", return_offsets_mapping=True) for text in texts]
    words = [
        np.searchsorted(view.spans[:, 0], own["offset_mapping"][0, 1:-1, 0], "right") - 1
        for view, own in zip(first.views, coded, strict=True)
    ]

    def captum() -> list[Any]:
        attribute, found = (
            LayerIntegratedGradients(lambda ids: model(ids).logits, model.get_input_embeddings()).attribute,
            [],
        )
        for own, owners, label in zip(coded, words, classes, strict=True):
            masked = own["input_ids"].clone()
            masked[0, 1:-1] = tokenizer.mask_token_id
            found.append(
                np.bincount(owners, attribute(own["input_ids"], masked, label)[0, 1:-1].sum(1).detach())
            )
        return found

    seconds, found = once(captum)
    methods["captum's integrated gradients"] = found
    result = whyso.compare(classify, texts, methods=methods, checks=[])
    print(
        result, result.ranking().to_string(), f"captum takes {seconds / count * 1e3:.0f} ms a text.", sep="\n"
    )


def in_context() -> None:
    """TabPFN v2 at its full size with random weights, one member, 300 training rows of 10 features."""
    import shap

    from tests.pfns import tabpfn

    X, y = items(10)
    model, rows, mean = (
        tabpfn(layers=0, n_estimators=1).fit(X[:300], y[:300]),
        X[300:302],
        X[:300].mean(axis=0)[None],
    )
    truth = whyso.shap(model, rows, background=mean).values
    for name, explain in [
        (
            "shap's default",
            lambda: (
                shap.Explainer(model.predict_proba, mean, algorithm="permutation")(rows, silent=True).values
            ),
        ),
        (
            "shap's kernel, 256",
            lambda: shap.KernelExplainer(model.predict_proba, mean).shap_values(
                rows, nsamples=256, silent=True
            ),
        ),
    ]:
        start = time.perf_counter()
        wrong, theirs = error(explain(), truth), time.perf_counter() - start
        for budget in (64, 128, 256, 512, 1022):
            seconds, ours = once(partial(whyso.shap, model, rows, background=mean, budget=budget))
            if error(ours.values, truth) <= wrong:
                break
        line(
            f"SHAP of TabPFN, a row, budget {budget}",
            seconds / 2,
            name,
            theirs / 2,
            f"errors {error(ours.values, truth):.1e}, {wrong:.1e}",
        )
