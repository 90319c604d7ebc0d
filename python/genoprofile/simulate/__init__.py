"""Cohorts and diseases whose truth is known. Any source of genotypes goes with any disease."""

from genoprofile.simulate.carriers import haplotype
from genoprofile.simulate.copies import enlarge
from genoprofile.simulate.disease import Disease
from genoprofile.simulate.formulas import heritability, loci_needed, prevalence
from genoprofile.simulate.outcomes import continuous, survival
from genoprofile.simulate.relative_risks import interaction, risk
from genoprofile.simulate.sources import genotypes, ld_block
from genoprofile.simulate.threshold import liability

__all__ = [
    "Disease", "continuous", "enlarge", "genotypes", "haplotype", "heritability", "interaction",
    "ld_block", "liability", "loci_needed", "prevalence", "risk", "survival",
]  # fmt: skip
