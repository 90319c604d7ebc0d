"""People, variants and their packed genotypes."""

from genoprofile.cohort.cohort import Cohort
from genoprofile.cohort.genotypes import Genotypes, Source

__all__ = ["Cohort", "Genotypes", "Source"]
