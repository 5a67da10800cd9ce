"""whyso explains why a model decides as it does, and finds where that is wrong.

Every name is imported at its first use, so that ``import whyso`` and ``whyso --help`` are instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whyso.app.explorer import explore
    from whyso.app.jobs.job import explain
    from whyso.app.jobs.outcome import Job
    from whyso.app.report import report
    from whyso.core.errors import InputError, ModelError, WhysoError
    from whyso.core.results import (
        Alternatives,
        Attribution,
        Audit,
        Clusters,
        Comparison,
        Counterfactuals,
        DecisionSets,
        Diversity,
        Effects,
        History,
        Importance,
        Interactions,
        Rules,
        RuleTree,
        Subsets,
    )
    from whyso.core.settings import configure
    from whyso.core.storage import load, save
    from whyso.engine.in_context import InContext
    from whyso.engine.parts.sequences import one_hot
    from whyso.methods.ale import ale
    from whyso.methods.causal.ace import ace
    from whyso.methods.changes.counterfactuals import counterfactuals
    from whyso.methods.clusters import cluster_subsets
    from whyso.methods.contrast import contrast_subsets
    from whyso.methods.explainer import Explainer
    from whyso.methods.importance import permutation_importance
    from whyso.methods.interactions import shap_interactions
    from whyso.methods.lime import lime
    from whyso.methods.pdp import pdp
    from whyso.methods.rules.anchors import anchors
    from whyso.methods.rules.beta import beta
    from whyso.methods.rules.trepan import trepan
    from whyso.methods.shap import shap
    from whyso.methods.subsets import sufficient_subsets
    from whyso.methods.valuation import choose_context, leave_one_feature_out, leave_one_row_out, row_shapley
    from whyso.plots import plot
    from whyso.quality.compare import compare
    from whyso.refine.audit import audit
    from whyso.refine.study import Study
    from whyso.tables.read import read_table

__all__ = [
    "Alternatives",
    "Attribution",
    "Audit",
    "Clusters",
    "Comparison",
    "Counterfactuals",
    "DecisionSets",
    "Diversity",
    "Effects",
    "Explainer",
    "History",
    "Importance",
    "InContext",
    "InputError",
    "Interactions",
    "Job",
    "ModelError",
    "RuleTree",
    "Rules",
    "Study",
    "Subsets",
    "WhysoError",
    "ace",
    "ale",
    "anchors",
    "audit",
    "beta",
    "choose_context",
    "cluster_subsets",
    "compare",
    "configure",
    "contrast_subsets",
    "counterfactuals",
    "explain",
    "explore",
    "leave_one_feature_out",
    "leave_one_row_out",
    "lime",
    "load",
    "one_hot",
    "pdp",
    "permutation_importance",
    "plot",
    "read_table",
    "report",
    "row_shapley",
    "save",
    "shap",
    "shap_interactions",
    "sufficient_subsets",
    "trepan",
]

_HOMES = {
    "app.jobs.job": ["explain"],
    "app.jobs.outcome": ["Job"],
    "app.explorer": ["explore"],
    "app.report": ["report"],
    "core.errors": ["InputError", "ModelError", "WhysoError"],
    "core.results": [
        "Alternatives", "Attribution", "Audit", "Clusters", "Comparison", "Counterfactuals", "DecisionSets",
        "Diversity", "Effects", "History", "Importance", "Interactions", "Rules", "RuleTree", "Subsets",
    ],
    "core.settings": ["configure"],
    "core.storage": ["load", "save"],
    "methods.ale": ["ale"],
    "methods.importance": ["permutation_importance"],
    "methods.changes.counterfactuals": ["counterfactuals"],
    "methods.clusters": ["cluster_subsets"],
    "methods.contrast": ["contrast_subsets"],
    "methods.explainer": ["Explainer"],
    "methods.interactions": ["shap_interactions"],
    "methods.lime": ["lime"],
    "methods.pdp": ["pdp"],
    "methods.causal.ace": ["ace"],
    "methods.rules.anchors": ["anchors"],
    "methods.rules.beta": ["beta"],
    "methods.rules.trepan": ["trepan"],
    "methods.shap": ["shap"],
    "methods.subsets": ["sufficient_subsets"],
    "engine.parts.sequences": ["one_hot"],
    "methods.valuation": ["choose_context", "leave_one_feature_out", "leave_one_row_out", "row_shapley"],
    "engine.in_context": ["InContext"],
    "plots": ["plot"],
    "quality.compare": ["compare"],
    "refine.audit": ["audit"],
    "refine.study": ["Study"],
    "tables.read": ["read_table"],
}  # fmt: skip

if not TYPE_CHECKING:  # type checkers would otherwise accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("whyso")
        if name in ("diverse", "irex", "neural", "sis"):
            return import_module(f"whyso.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"whyso.{home}"), name)
        raise AttributeError(f"module 'whyso' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
