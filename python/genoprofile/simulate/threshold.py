"""The liability threshold model."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.runtime import checks
from genoprofile.simulate.common import Floats, Numbers, generator, is_several, numbers
from genoprofile.simulate.disease import Cause, Disease, check_prevalence
from genoprofile.simulate.population import Causal, Population
from genoprofile.simulate.truth import RiskModel, cells

CODINGS = {
    "additive": np.array([0.0, 1, 2]),
    "dominant": np.array([0.0, 1, 1]),
    "product": cells(2).prod(axis=1).astype(float),
}


def liability(
    cohort: Cohort,
    *,
    causal: Causal = 30,
    h2: float = 0.5,
    prevalence: float = 0.3,
    effects: str | Sequence[float] | Floats = "gaussian",
    model: str = "simple",
    ancestry: Numbers | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Disease:
    """People fall ill when a genetic part of variance `h2`, plus normal noise, passes a threshold.

    `effects` are "gaussian", "laplace", or one relative weight for each term. The "fancy" model
    splits the causal variants into thirds: additive, dominant, and products of pairs. `ancestry`
    adds to the liability of each population.
    """
    checks.number("h2", h2, 0, 1, ends="[)")
    check_prevalence(prevalence)
    checks.one_of("model", model, ["simple", "fancy"])
    population = Population.of(cohort, seed, threads)
    shifts, rows = population.shifts(ancestry), population.choose(causal)
    kinds = _kinds(len(rows), model)
    if is_several(effects):
        weights = numbers("effects", effects, len(kinds), "term")
    else:
        checks.one_of("effects", effects, ["gaussian", "laplace"])
        rng = generator(seed, "effects")
        weights = (rng.normal if effects == "gaussian" else rng.laplace)(size=len(kinds))

    reference = population.reference(rows, prevalence)
    tables, deviations = [], np.empty(len(kinds))
    for term, (kind, variants) in enumerate(kinds):
        shares = reference.shares(variants)
        tables.append(CODINGS[kind] - (shares * CODINGS[kind]).sum())
        deviations[term] = math.sqrt((shares * tables[-1] ** 2).sum())
    weights = np.where(deviations > 1e-9, weights, 0)
    per_unit = weights / np.maximum(deviations, 1e-9)

    def terms(scale: float) -> list[tuple[list[int], list[float]]]:
        parts = zip(kinds, tables, per_unit * scale, strict=True)
        return [(variants, (table * unit).tolist()) for (_, variants), table, unit in parts]

    unscaled = reference.sums(terms(1))
    deviation, noise = float(unscaled.std()), math.sqrt(1 - h2)
    if deviation == 0:
        raise InputError("These effects give everyone one liability, so it cannot be scaled to h2.")
    scale = math.sqrt(h2) / deviation
    term_of = np.repeat(np.arange(len(kinds)), [len(variants) for _, variants in kinds])
    table = pl.DataFrame(
        {
            "term": term_of + 1,
            "kind": [kinds[term][0] for term in term_of],
            "effect": weights[term_of] * scale,
            "weight": per_unit[term_of] * scale,
        }
    )
    risk_model = RiskModel(terms(scale / noise), "probit", [shift / noise for shift in shifts])
    cause = Cause(f"{model} liability with h2 = {h2:g}", rows, risk_model, table)
    scores = (unscaled * scale + np.array(shifts)[reference.populations]) / noise
    return Disease.of(population, cause, reference, scores, prevalence)


def _kinds(count: int, model: str) -> list[tuple[str, list[int]]]:
    least = 4 if model == "fancy" else 1
    if count < least:
        raise InputError(f"The {model} model needs {least} or more causal variants, not {count}.")
    single = count - 2 * round(count / 6) if model == "fancy" else count
    additive = single - single // 2 if model == "fancy" else count
    return [
        *(("additive" if place < additive else "dominant", [place]) for place in range(single)),
        *(("product", [place, place + 1]) for place in range(single, count, 2)),
    ]
