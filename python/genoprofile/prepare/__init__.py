"""The one list of steps that keep a result from being an artefact."""

from genoprofile.prepare.recipe import Screening, prepared, screened

__all__ = ["Screening", "prepared", "screened"]
