"""The genetic part of a liability or a trait: a sum of effects, scaled to a heritability."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genoprofile.data.inheritance import CODINGS
from genoprofile.errors import InputError
from genoprofile.runtime import checks
from genoprofile.simulate.common import Floats, Rows, generator, is_several, numbers
from genoprofile.simulate.population import Causal, Population
from genoprofile.simulate.truth import CausalGenotypes, Term, cells

type Effects = str | Sequence[float] | Floats

TABLES = {name: np.array(values) for name, values in CODINGS.items()} | {
    "product": cells(2).prod(axis=1).astype(float)
}


@dataclass(frozen=True, eq=False)
class GeneticEffects:
    """Among the `reference` people, their sum has a mean of 0 and a variance of h2."""

    rows: Rows
    table: pl.DataFrame  # one row for each causal variant
    reference: CausalGenotypes
    reference_values: Floats
    _terms: list[tuple[list[int], Floats, float]]  # variants, a centred table and its weight
    _scale: float

    @classmethod
    def draw(
        cls,
        population: Population,
        causal: Causal,
        h2: float,
        effects: Effects,
        model: str,
        tail: float = 0.5,
    ) -> Self:
        checks.number("h2", h2, 0, 1, ends="[)")
        checks.one_of("model", model, ["simple", "fancy"])
        rows = population.choose(causal)
        kinds = _kinds(len(rows), model)
        if is_several(effects):
            weights = numbers("effects", effects, len(kinds), "term")
        else:
            checks.one_of("effects", effects, ["gaussian", "laplace"])
            rng = generator(population.seed, "effects")
            weights = (rng.normal if effects == "gaussian" else rng.laplace)(size=len(kinds))

        reference = population.reference(rows, tail)
        tables, deviations = [], np.empty(len(kinds))
        for term, (kind, variants) in enumerate(kinds):
            shares = reference.shares(variants)
            tables.append(TABLES[kind] - (shares * TABLES[kind]).sum())
            deviations[term] = math.sqrt((shares * tables[-1] ** 2).sum())
        weights = np.where(deviations > 1e-9, weights, 0)
        per_unit = weights / np.maximum(deviations, 1e-9)
        terms = list(zip([variants for _, variants in kinds], tables, per_unit, strict=True))
        unscaled = reference.sums(_scaled(terms, 1))
        if (deviation := float(unscaled.std())) == 0:
            raise InputError(
                "These effects give everyone one liability, so it cannot be scaled to h2."
            )
        scale = math.sqrt(h2) / deviation
        term_of = np.repeat(np.arange(len(kinds)), [len(variants) for _, variants in kinds])
        table = {
            "term": term_of + 1,
            "kind": [kinds[term][0] for term in term_of],
            "effect": weights[term_of] * scale,
            "weight": per_unit[term_of] * scale,
        }
        return cls(rows, pl.DataFrame(table), reference, unscaled * scale, terms, scale)

    def terms(self, unit: float = 1.0) -> list[Term]:
        return _scaled(self._terms, self._scale / unit)


def _scaled(terms: list[tuple[list[int], Floats, float]], scale: float) -> list[Term]:
    return [(variants, (table * (weight * scale)).tolist()) for variants, table, weight in terms]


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
