"""Find the variants that together predict a disease, say how well they do, and score new people."""

from importlib import import_module
from typing import Any

from genoprofile import forks as forks  # must watch for forks from the start

# Imported on first use, so that `genoprofile --help` does not wait for NumPy and Polars.
_EXPORTS = {
    "errors": ["GenoprofileError", "GenoprofileWarning", "InputError", "ResourceError"],
    "cohort": ["Cohort"],
    "io": ["read"],
    "analysis.association": ["associate", "inflation"],
    "analysis.haplotypes": ["haplotypes"],
    "analysis.interactions": ["interactions", "optimal_roc"],
    "analysis.kinship": ["kinship"],
    "analysis.ld": ["clump", "ld_prune"],
    "analysis.pca": ["pca"],
    "analysis.projection": ["Projection"],
    "analysis.qc": ["qc"],
    "models.model": ["Model", "load"],
    "models.catalog": ["read_score"],
    "methods.base": ["Method"],
    "methods.aucrf": ["AUCRF"],
    "methods.clump_threshold": ["ClumpThreshold"],
    "methods.filtered": ["Filtered"],
    "methods.forest": ["RandomForest"],
    "methods.optimal_auc": ["OptimalAUC"],
    "methods.penalized": ["PenalizedRegression"],
    "methods.sparse": ["GeneRaVE", "HyperLasso"],
    "validation": ["cross_validate", "evaluate"],
    "study.power": ["power"],
    "study.profile": ["profile"],
    "study.stack": ["Stack"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted([*_HOMES, "simulate"])


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("genoprofile._core").VERSION
    if name not in __all__:
        raise AttributeError(f"module 'genoprofile' has no attribute {name!r}")
    if name == "simulate":
        return import_module("genoprofile.simulate")
    return getattr(import_module(f"genoprofile.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
