"""Cohorts and outcomes whose truth is known. Any source of genotypes goes with any outcome."""

from genoprofile.simulate.carriers import haplotype
from genoprofile.simulate.copies import enlarge
from genoprofile.simulate.disease import Disease
from genoprofile.simulate.families import pedigree, sibships
from genoprofile.simulate.formulas import heritability, loci_needed, prevalence
from genoprofile.simulate.imputation import imputed
from genoprofile.simulate.outcomes import continuous, survival
from genoprofile.simulate.relative_risks import interaction, risk
from genoprofile.simulate.sources import genotypes, ld_block
from genoprofile.simulate.threshold import liability
from genoprofile.simulate.traits import Trait, quantitative, time_to_event

__all__ = [
    "Disease", "Trait", "continuous", "enlarge", "genotypes", "haplotype", "heritability",
    "imputed", "interaction", "ld_block", "liability", "loci_needed", "pedigree", "prevalence",
    "quantitative", "risk", "sibships", "survival", "time_to_event",
]  # fmt: skip
