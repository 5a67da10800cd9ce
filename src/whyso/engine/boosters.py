"""How XGBoost, LightGBM and CatBoost are asked for margins and probabilities."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

LIBRARIES = ("xgboost", "lightgbm", "catboost")
Call = Callable[[Any], Any]


def library(model: Any) -> str | None:
    """The library of a booster, or of a subclass that leaves its predictions alone."""
    for kind in type(model).__mro__:
        if (name := kind.__module__.partition(".")[0]) in LIBRARIES:
            return name
        if {"predict", "predict_proba"} & vars(kind).keys():
            break
    return None


def is_raw(model: Any) -> bool:
    """Whether this is a library's own model rather than its scikit-learn estimator."""
    return library(model) is not None and type(model).__name__ in ("Booster", "CatBoost")


def booster(model: Any) -> Any:
    """XGBoost's or LightGBM's own model behind an estimator."""
    return model if is_raw(model) else model.get_booster() if library(model) == "xgboost" else model.booster_


def margin_call(model: Any) -> Call | None:
    match library(model):
        case "xgboost":
            return lambda batch: model.predict(_xgboost_input(model, batch), output_margin=True)
        case "lightgbm":
            return lambda batch: model.predict(batch, raw_score=True) / _averaged_rounds(model)
        case "catboost":
            from catboost import CatBoost  # a ranker's own predict takes no prediction_type

            return lambda batch: CatBoost.predict(model, batch, prediction_type="RawFormulaVal")
    return None


def _averaged_rounds(model: Any) -> int:
    """In forest mode, LightGBM's raw score is the sum of its trees, but it predicts from their mean."""
    raw = booster(model)
    modes = {raw.params.get(name) for name in ("boosting", "boosting_type", "boost")}
    rounds = raw.best_iteration if raw.best_iteration > 0 else raw.current_iteration()
    return rounds if modes & {"rf", "random_forest"} else 1


def catboost_loss(model: Any) -> str:
    """A sum of models has none."""
    from catboost import CatBoostError

    try:
        return model.get_all_params()["loss_function"]
    except (CatBoostError, KeyError):
        return ""


def has_several_targets(model: Any) -> bool:
    """Whether this is an XGBoost model with a yes or no for each of several labels, rather than classes."""
    if library(model) != "xgboost":
        return False
    config = booster(model).save_config()
    return int(json.loads(config)["learner"]["learner_model_param"]["num_target"]) > 1


def _xgboost_input(model: Any, batch: Any) -> Any:
    import xgboost

    return xgboost.DMatrix(batch, enable_categorical=True) if is_raw(model) else batch


def raw_calls(model: Any) -> tuple[list[Any] | None, dict[str, Call]]:
    """A raw booster's classes, and its call for each scale."""
    margin = margin_call(model)
    assert margin is not None
    natural: Call = model.predict
    match library(model):
        case "xgboost":
            learner = json.loads(model.save_config())["learner"]
            objective = learner["objective"]["name"]
            count = int(learner["learner_model_param"]["num_class"])
            classes = list(range(count or 2 * objective.startswith("binary:")))
            if objective in ("binary:hinge", "binary:logitraw", "multi:softmax"):
                return classes, {"margin": margin}
            natural = lambda batch: model.predict(_xgboost_input(model, batch))  # noqa: E731
        case "lightgbm":
            count = model.num_model_per_iteration()
            binary = model.dump_model(num_iteration=1).get("objective", "").startswith("binary")
            classes = list(range(count if count > 1 else 2 * binary))
        case _:
            classes = np.asarray(model.classes_).tolist()
            logarithmic = catboost_loss(model).startswith(("Poisson", "Tweedie"))
            kind = "Probability" if classes else "Exponent" if logarithmic else "RawFormulaVal"
            natural = lambda batch: model.predict(batch, prediction_type=kind)  # noqa: E731
    calls = {"probability" if classes else "prediction": natural, "margin": margin}
    return (classes if classes and not has_several_targets(model) else None), calls


def feature_names(model: Any) -> list[str] | None:
    """The columns that a booster was trained on; None if it made their names up."""
    match library(model):
        case "xgboost":
            return booster(model).feature_names
        case "lightgbm":
            names, prefix = booster(model).feature_name(), "Column_"
        case _:
            names, prefix = model.feature_names_, ""
    return None if names == [f"{prefix}{j}" for j in range(len(names))] else names
