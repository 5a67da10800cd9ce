"""Fitted models from files. No code in a file runs unless the user allows it."""

import pkgutil
import zipfile
from pathlib import Path
from typing import Any

from whyso.core.errors import InputError, WhysoError, listing

_PICKLES = (".pkl", ".pickle", ".joblib")
_PLAIN_TYPES = {
    "numpy.dtype",
    "collections.OrderedDict",
    "collections.defaultdict",
    "lightgbm.basic.Booster",
    "xgboost.core.Booster",
    *(f"lightgbm.sklearn.LGBM{kind}" for kind in ("Classifier", "Regressor")),
    *(f"xgboost.sklearn.XGB{kind}" for kind in ("Classifier", "Regressor")),
}


def load_model(path: Path, *, allow_pickle: bool, trust: list[str] | None) -> Any:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    if trust and suffix != ".skops":
        raise InputError("--trust is for .skops files only.")
    try:
        match suffix:
            case ".skops":
                return _skops(path, trust or [])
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
    except WhysoError:
        raise
    except ImportError as error:
        raise InputError(f"{path} needs the package {error.name}, which is not installed.") from error
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load {path} as a model: {type(error).__name__}: {reason}") from error
    if suffix in _PICKLES:
        raise InputError(
            f"{path} is a pickle, which can run any code when it is loaded. Save the model with skops, or "
            "add --allow-pickle if you trust the file."
        )
    raise InputError(
        f"{path} is not a known kind of model file: .skops, .json or .ubj (XGBoost), .txt (LightGBM), "
        ".cbm (CatBoost), or a pickle with --allow-pickle."
    )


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


def _skops(path: Path, trust: list[str]) -> Any:
    import skops.io

    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a skops file.")
    types = skops.io.get_untrusted_types(file=path)
    if strange := [name for name in types if name not in trust and not _harmless(name)]:
        raise InputError(
            f"{path} contains {listing(strange)}, which could run code. If you trust the file, "
            "add --trust NAME for each."
        )
    return skops.io.load(path, trusted=types)


def _harmless(name: str) -> bool:
    """Whether this is a class that scikit-learn itself defines, or one of a few other holders of data."""
    if not name.startswith("sklearn.") or name.startswith("sklearn.externals"):
        return name in _PLAIN_TYPES
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        return False
    return isinstance(found, type) and f"{found.__module__}.{found.__qualname__}" == name
