"""People, variants and their packed genotypes."""

from genoprofile.data.cohort import Cohort
from genoprofile.data.genotypes import Genotypes, Source

__all__ = ["Cohort", "Genotypes", "Source"]
