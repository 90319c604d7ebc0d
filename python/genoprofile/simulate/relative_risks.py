"""Diseases given by relative risks: of single loci, of interacting blocks, or of both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from genoprofile.data import Cohort
from genoprofile.data.inheritance import CODINGS
from genoprofile.errors import InputError
from genoprofile.runtime import checks
from genoprofile.simulate.common import (
    Floats,
    Numbers,
    Rows,
    each,
    generator,
    is_several,
    numbers,
    rounded_down,
)
from genoprofile.simulate.disease import LEAST_PREVALENCE, Disease, DiseaseModel, check_prevalence
from genoprofile.simulate.groups import (
    MAX_ORDER,
    Grouping,
    counted_groups,
    random_groups,
    truth_tables,
)
from genoprofile.simulate.population import Causal, GeneratedPopulation, Population
from genoprofile.simulate.truth import CausalGenotypes, RiskModel

DEFAULT_PREVALENCE = 0.1
LEAST_BASELINE = 1e-100
MAX_RATIO = 1e6
MAX_BLOCKS = 1000
MAX_CELLS = 2_000_000


def risk(
    cohort: Cohort,
    *,
    causal: Causal = 10,
    relative_risk: Numbers = 1.3,
    inheritance: str | Sequence[str] = "additive",
    prevalence: float | None = None,
    baseline: float | None = None,
    model: str | None = None,
    ancestry: Numbers | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Disease:
    """Single loci, at which each copy of the effect allele multiplies the risk by `relative_risk`.

    Args:
        cohort: Any people, generated or real.
        causal: A number of variants to choose at random, or their IDs.
        relative_risk: One for all the loci, or one for each.
        inheritance: "additive", "dominant" or "recessive"; likewise.
        prevalence: The share of the population that is ill (0.1).
        baseline: In its place, the risk with no effect allele, in the multiplicative model.
        model: Loci multiply their likelihood ratios ("odds", the default) or their risks
            ("multiplicative").
        ancestry: What each population adds to the log odds or log risk.
        seed: One seed gives one result.
        threads: Threads to use; by default, all available cores.

    Returns:
        The cohort with its outcomes, and the truth.

    Example:
        >>> people = gp.simulate.genotypes(samples=50, variants=40)
        >>> gp.simulate.risk(people, causal=2).causal["relative_risk"].to_list()
        [1.3, 1.3]
    """
    level = _Level.of(prevalence, baseline, model)
    population = Population.of(cohort, seed, threads)
    rows = population.choose(causal)
    if not len(rows):
        raise InputError("causal must be 1 or more. For no signal, pass relative_risk=1.")
    reference = population.reference(rows)
    loci = _loci(reference, range(len(rows)), "relative_risk", relative_risk, inheritance)
    return _disease(population, rows, reference, loci, level, ancestry)


def interaction(
    cohort: Cohort,
    *,
    order: int | Sequence[int] | None = None,
    blocks: int | None = None,
    causal: Sequence[str] | Sequence[Sequence[str]] | None = None,
    relative_risk: Numbers = 2.5,
    p: float = 0.4,
    assignment: str = "random",
    single: Causal = 0,
    single_relative_risk: Numbers = 1.3,
    inheritance: str | Sequence[str] = "additive",
    prevalence: float | None = None,
    baseline: float | None = None,
    model: str | None = None,
    ancestry: Numbers | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Disease:
    """Blocks of `order` (2) variants, whose genotypes fall in latent groups with risks 1, r, r^2.

    Args:
        cohort: Any people, generated or real.
        order: The variants in a block, or in each block.
        blocks: The number of blocks (1).
        causal: The IDs of the variants of a block, or of each block.
        relative_risk: r, for all the blocks or for each.
        p: The groups have shares (1 - p)^2, 2p(1 - p) and p^2.
        assignment: Those are shares of the cells ("random") or of the people ("count").
        single: Further loci that act alone: their number, or their IDs.
        single_relative_risk: Of those loci.
        inheritance: Of those loci: "additive", "dominant" or "recessive".
        prevalence: The share of the population that is ill (0.1).
        baseline: In its place, the risk with no effect allele, in the multiplicative model.
        model: Loci multiply their likelihood ratios ("odds", the default) or their risks
            ("multiplicative").
        ancestry: What each population adds to the log odds or log risk.
        seed: One seed gives one result.
        threads: Threads to use; by default, all available cores.

    Returns:
        The cohort with its outcomes, and the truth.

    Example:
        >>> people = gp.simulate.genotypes(samples=50, variants=40)
        >>> len(gp.simulate.interaction(people, order=2).cells)
        9
    """
    checks.number("p", p, 0, 1, ends="()")
    checks.one_of("assignment", assignment, ["random", "count"])
    level = _Level.of(prevalence, baseline, model)
    population = Population.of(cohort, seed, threads)
    orders, named = _orders(order, blocks, causal)
    ratios = numbers("relative_risk", relative_risk, len(orders), "block", 1 / MAX_RATIO, MAX_RATIO)
    # Named variants go first, so that a random choice cannot take them.
    if named is None and not isinstance(single, int | np.integer):
        alone = population.choose(single, "single")
        together = population.choose(sum(orders), taken=alone.tolist())
    else:
        together = population.choose(named or sum(orders))
        alone = population.choose(single, "single", together.tolist())
    rows = np.append(together, alone)

    reference, rng = population.reference(rows), generator(seed, "groups")
    groupings = []
    for end, size, ratio in zip(np.cumsum(orders), orders, ratios, strict=True):
        variants = list(range(end - size, end))
        shares = reference.shares(variants)
        is_random = assignment == "random"
        groups = random_groups(size, p, rng) if is_random else counted_groups(size, p, shares)
        groupings.append(Grouping("interaction", variants, groups, shares, ratio))
    places = range(len(together), len(rows))
    groupings += _loci(reference, places, "single_relative_risk", single_relative_risk, inheritance)
    return _disease(population, rows, reference, groupings, level, ancestry)


@dataclass(frozen=True)
class _Level:
    """How common the disease is, and on which scale its causes multiply."""

    value: float
    is_baseline: bool  # or else the prevalence
    model: str

    @classmethod
    def of(cls, prevalence: float | None, baseline: float | None, model: str | None) -> Self:
        checks.one_of("model", model, ["odds", "multiplicative", None])
        if baseline is None:
            prevalence = DEFAULT_PREVALENCE if prevalence is None else prevalence
            check_prevalence(prevalence)
            return cls(prevalence, False, model or "odds")
        if prevalence is not None or model == "odds":
            raise InputError("baseline takes the place of prevalence, in the multiplicative model.")
        checks.number("baseline", baseline, LEAST_BASELINE, 1, ends="[)")
        return cls(baseline, True, "multiplicative")


def _orders(order: Any, blocks: int | None, causal: Any) -> tuple[list[int], list[str] | None]:
    """The size of each block, and the IDs of all their variants if they are named."""
    if blocks is not None:
        checks.whole("blocks", blocks, 1, MAX_BLOCKS)
    if causal is None:
        count = blocks or (len(order) if is_several(order) else 1)
        orders, named = each("order", 2 if order is None else order, count, "block"), None
    else:
        if not is_several(causal) or not len(causal):
            raise InputError("causal must list variant IDs. For a number of variants, pass order.")
        listed = causal if all(map(is_several, causal)) else [causal]
        orders, named = [len(ids) for ids in listed], [one for ids in listed for one in ids]
        agrees = order is None or each("order", order, len(orders), "block") == orders
        if not agrees or blocks not in (None, len(orders)):
            raise InputError(f"causal names blocks of {orders} variants, unlike order and blocks.")
    checks.whole("The number of blocks", len(orders), 1, MAX_BLOCKS)
    for size in orders:
        checks.whole("order", size, 1, MAX_ORDER)
    checks.whole("The number of cells in all blocks", sum(3**size for size in orders), 1, MAX_CELLS)
    return orders, named


def _loci(
    reference: CausalGenotypes, places: range, name: str, relative_risk: Numbers, inheritance: Any
) -> list[Grouping]:
    ratios = numbers(name, relative_risk, len(places), "locus", 1 / MAX_RATIO, MAX_RATIO)
    kinds = each("inheritance", inheritance, len(places), "locus")
    for kind in kinds:
        checks.one_of("inheritance", kind, CODINGS)
    return [
        Grouping(kind, [place], np.array(CODINGS[kind], int), reference.shares([place]), ratio)
        for place, kind, ratio in zip(places, kinds, ratios, strict=True)
    ]


def _disease(
    population: Population,
    rows: Rows,
    reference: CausalGenotypes,
    groupings: list[Grouping],
    level: _Level,
    ancestry: Numbers | None,
) -> Disease:
    offset = math.log(level.value) if level.is_baseline else 0
    shifts = [shift + offset for shift in population.shifts(ancestry)]
    if level.model == "odds":
        tables, link = _log_odds(groupings, level.value), "logit"
    else:
        tables, link = [np.log(grouping.relative_risks) for grouping in groupings], "log"
    terms = [(g.variants, table.tolist()) for g, table in zip(groupings, tables, strict=True)]
    model = RiskModel(terms, link, shifts)
    scores = model.scores(reference)
    if level.model == "multiplicative":
        # An endless source will meet the worst genotype of all in the end.
        is_generated = isinstance(population, GeneratedPopulation)
        worst = sum(table.max() for table in tables) + max(shifts) if is_generated else scores.max()
        if level.is_baseline:
            _refuse_past("baseline", level.value, math.exp(min(offset - worst, 0)))
        else:
            _refuse_past("prevalence", level.value, np.exp(scores - worst).mean())
    blocks = [grouping for grouping in groupings if grouping.kind == "interaction"]
    groups = {f"group{n}": (g.variants, g.groups.tolist()) for n, g in enumerate(blocks, start=1)}
    cause = DiseaseModel(f"{level.model} model", rows, model, *truth_tables(groupings), groups)
    prevalence = None if level.is_baseline else level.value
    return Disease.of(population, cause, reference, scores, prevalence)


def _log_odds(groupings: list[Grouping], prevalence: float) -> list[Floats]:
    """Each term's log likelihood ratios, up to a constant, were it the disease's only cause."""
    means = [(grouping.shares * grouping.relative_risks).sum() for grouping in groupings]
    multiples = [g.relative_risks / mean for g, mean in zip(groupings, means, strict=True)]
    _refuse_past("prevalence", prevalence, 1 / max(multiple.max() for multiple in multiples))
    risks = [np.minimum(prevalence * multiple, 1 - 1e-12) for multiple in multiples]
    return [np.log(one / (1 - one) * (1 - prevalence) / prevalence) for one in risks]


def _refuse_past(name: str, value: float, most: float) -> None:
    if value > most * (1 + 1e-12):
        least = LEAST_BASELINE if name == "baseline" else LEAST_PREVALENCE
        allowed = f"a {name} between 0 and {rounded_down(most)}" if most > least else f"no {name}"
        raise InputError(
            f"With a {name} of {value:g}, some genotypes would have a risk above 1. These "
            f"relative risks allow {allowed}. Fewer or smaller relative risks allow more, and "
            "with several loci so does model='odds'."
        )
