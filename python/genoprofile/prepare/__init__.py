"""The one list of steps that keep a result from being an artefact."""

from genoprofile.prepare.controlled import controlled
from genoprofile.prepare.covariates import projection_for
from genoprofile.prepare.recipe import Screening, adjusted, prepared, screened
from genoprofile.structure.relatives import duplicates, families

__all__ = [
    "Screening",
    "adjusted",
    "controlled",
    "duplicates",
    "families",
    "prepared",
    "projection_for",
    "screened",
]
