"""The liability threshold model."""

import math

import numpy as np

from genoprofile.data import Cohort
from genoprofile.simulate.common import Numbers
from genoprofile.simulate.disease import Disease, DiseaseModel, check_prevalence
from genoprofile.simulate.effects import Effects, GeneticEffects
from genoprofile.simulate.population import Causal, Population
from genoprofile.simulate.truth import RiskModel


def liability(
    cohort: Cohort,
    *,
    causal: Causal = 30,
    h2: float = 0.5,
    prevalence: float = 0.3,
    effects: Effects = "gaussian",
    model: str = "simple",
    ancestry: Numbers | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Disease:
    """People fall ill when a genetic part of variance `h2`, plus normal noise, passes a threshold.

    Args:
        cohort: Any people, generated or real.
        causal: A number of variants to choose at random, or their IDs.
        h2: The heritability of the liability.
        prevalence: The share of the population that is ill.
        effects: "gaussian", "laplace", or one relative weight for each term.
        model: "simple" is additive. "fancy" splits the causal variants into thirds: additive,
            dominant, and products of pairs.
        ancestry: What each population adds to the liability.
        seed: One seed gives one result.
        threads: Threads to use; by default, all available cores.

    Returns:
        The cohort with its outcomes, and the truth.

    Example:
        >>> people = gp.simulate.genotypes(samples=50, variants=40)
        >>> round(gp.simulate.liability(people, h2=0.5).best_auc, 2)
        0.84
    """
    check_prevalence(prevalence)
    population = Population.of(cohort, seed, threads)
    shifts = population.shifts(ancestry)
    genetic = GeneticEffects.draw(population, causal, h2, effects, model, prevalence)
    noise, reference = math.sqrt(1 - h2), genetic.reference
    risk_model = RiskModel(genetic.terms(noise), "probit", [shift / noise for shift in shifts])
    name = f"{model} liability with h2 = {h2:g}"
    cause = DiseaseModel(name, genetic.rows, risk_model, genetic.table)
    scores = (genetic.reference_values + np.array(shifts)[reference.populations]) / noise
    return Disease.of(population, cause, reference, scores, prevalence)
