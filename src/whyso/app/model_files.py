"""Fitted models from files. No code in a file runs unless the user allows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from whyso.core.errors import InputError, WhysoError
from whyso.core.extras import MissingExtra, install_command
from whyso.engine.boosters import LIBRARIES
from whyso.refine.model_file import read_skops

_PICKLES = (".pkl", ".pickle", ".joblib")


def load_model(path: Path, *, allow_pickle: bool, trust: list[str] | None) -> Any:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    if trust and suffix != ".skops":
        raise InputError("--trust is for .skops files only.")
    with _loading(path):
        match suffix:
            case ".skops":
                return read_skops(path, trust or [])
            case ".json" | ".ubj":
                return _xgboost(path)
            case ".txt":
                import lightgbm

                return lightgbm.Booster(model_file=path)
            case ".cbm":
                import catboost

                return catboost.CatBoost().load_model(str(path))
            case _ if allow_pickle:
                import joblib

                return joblib.load(path)
    if suffix in _PICKLES:
        raise InputError(
            f"{path} is a pickle, which can run any code when it is loaded. Save the model with skops, or "
            "add --allow-pickle if you trust the file."
        )
    raise InputError(
        f"{path} is not a known kind of model file: .skops, .json or .ubj (XGBoost), .txt (LightGBM), "
        ".cbm (CatBoost), or a pickle with --allow-pickle."
    )


def load_network(model: str, *, allow_pickle: bool) -> Any:
    """A file from ``torch.save(module)``, or the name or folder of a Hugging Face image classifier."""
    if Path(model).is_file() and not allow_pickle:
        raise InputError(
            f"{model} is read as a pickle, which can run any code. Add --allow-pickle if you trust it."
        )
    with _loading(model):
        import torch

        if Path(model).is_file():
            return torch.load(model, "cpu", weights_only=False)
        from transformers import AutoModelForImageClassification

        return AutoModelForImageClassification.from_pretrained(model, trust_remote_code=False)


@contextmanager
def _loading(model: Path | str) -> Iterator[None]:
    try:
        yield
    except WhysoError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name:
            raise MissingExtra(
                f"{model} needs the package {error.name}, which is not installed.{_remedy(error.name)}"
            ) from error
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load {model} as a model: {type(error).__name__}: {reason}") from error


def _remedy(package: str) -> str:
    """Empty for an unknown name, which may be the user's own module, and a stranger's on an index."""
    if package in ("torch", "transformers", "tabpfn"):
        return f" {install_command(package)}"
    return f" Run: pip install {package}" * (package in LIBRARIES)


def _xgboost(path: Path) -> Any:
    """What an estimator saved becomes one again, since only an estimator stops at its best iteration."""
    import xgboost

    booster = xgboost.Booster(model_file=path)
    for kind in ("Classifier", "Regressor"):
        if f'"{kind.lower()}"' in (booster.attr("scikit_learn") or ""):
            estimator = getattr(xgboost, f"XGB{kind}")(enable_categorical=True)
            estimator.load_model(path)
            return estimator
    return booster
