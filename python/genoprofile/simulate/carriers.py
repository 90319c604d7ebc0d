"""The haplotype model: carriers of one haplotype have one risk, and everyone else another."""

from typing import Any

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.runtime import checks
from genoprofile.simulate.common import Floats, Rows, generator, is_several, numbers, rounded_down
from genoprofile.simulate.disease import Disease, DiseaseModel, check_prevalence
from genoprofile.simulate.groups import Grouping, truth_tables
from genoprofile.simulate.population import Causal, Population
from genoprofile.simulate.relative_risks import MAX_RATIO
from genoprofile.simulate.truth import RiskModel

MAX_VARIANTS = 8


def haplotype(
    cohort: Cohort,
    *,
    causal: Causal = 3,
    haplotype: str | None = None,
    risk_ratio: float | None = None,
    prevalence: float | None = None,
    risks: tuple[float, float] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Disease:
    """Carriers of a haplotype of adjacent variants have `risk_ratio` (3) times the others' risk.

    Args:
        cohort: Any people, generated or real.
        causal: A number of adjacent variants, or their IDs.
        haplotype: One allele for each variant, or 1 for the effect allele and 0 for the other. By
            default, the one that nearest half the people carry. A person has the likeliest pair of
            haplotypes that their genotypes allow.
        risk_ratio: The carriers' risk over the others'.
        prevalence: The share of the population that is ill (0.3).
        risks: In place of those two, the others' risk and the carriers'.
        seed: One seed gives one result.
        threads: Threads to use; by default, all available cores.

    Returns:
        The cohort with its outcomes, and the truth.

    Example:
        >>> people = gp.simulate.genotypes(samples=50, variants=40)
        >>> len(gp.simulate.haplotype(people).causal)
        3
    """
    # The other diseases should not wait for the modules that this one brings in.
    from genoprofile.association.haplotypes import Phasing

    if risks is None:
        ratio, prevalence = (
            3.0 if risk_ratio is None else risk_ratio,
            0.3 if prevalence is None else prevalence,
        )
        checks.number("risk_ratio", ratio, 1 / MAX_RATIO, MAX_RATIO)
        check_prevalence(prevalence)
    elif risk_ratio is None and prevalence is None:
        others, carriers = numbers("risks", risks, 2, "group", 0, 1, "()")
        ratio = carriers / others
    else:
        raise InputError("Give either risks, or risk_ratio and prevalence.")
    population = Population.of(cohort, seed, threads)
    is_named = is_several(causal) or isinstance(causal, str)
    rows = population.choose(causal) if is_named else _adjacent(population, causal)
    checks.whole("The number of causal variants", len(rows), 1, MAX_VARIANTS)

    reference, places = population.reference(rows), list(range(len(rows)))
    shares = reference.shares(places)
    alleles = np.arange(2 ** len(rows))[:, None] >> np.arange(len(rows)) & 1
    codes = alleles @ 3 ** np.arange(len(rows))[::-1]
    cell_of_pair = np.add.outer(codes, codes)
    frequencies = Phasing.of(reference.genotypes, threads=threads).frequencies
    variants = cohort.variants[rows]
    nearest_half = int(np.abs((1 - frequencies) ** 2 - 0.5).argmin())
    chosen = nearest_half if haplotype is None else _spelled(haplotype, variants)
    is_carrier = (_likeliest_pairs(cell_of_pair, frequencies) == chosen).any(axis=0)
    share = shares[is_carrier].sum()
    if not shares[is_carrier].any() or not shares[~is_carrier].any():
        raise InputError(
            f"{'Everyone' if share else 'Nobody'} carries that haplotype, so it cannot part cases "
            "from controls. Choose another haplotype, or other variants."
        )
    if prevalence is not None:
        others = prevalence / (1 + share * (ratio - 1))
        if others * max(ratio, 1) > 1:
            raise InputError(
                f"With {share:.1%} carriers, a risk ratio of {ratio:g} gives a risk above 1. It "
                f"allows a prevalence between 0 and "
                f"{rounded_down(prevalence / others / max(ratio, 1))}."
            )

    grouping = Grouping("haplotype", places, is_carrier.astype(np.int64), shares, float(ratio))
    causal_table, cells = truth_tables([grouping])
    letters = np.where(alleles[chosen], *_allele_names(variants))
    terms = [(places, np.log(others * grouping.relative_risks).tolist())]
    cause = DiseaseModel(
        "risk haplotype",
        rows,
        RiskModel(terms, "log", population.shifts(None)),
        causal_table.with_columns(risk_allele=pl.Series(letters)),
        cells,
        {"carrier": (places, grouping.groups.tolist())},
    )
    return Disease.of(population, cause, reference, cause.model.scores(reference), prevalence)


def _adjacent(population: Population, count: Any) -> Rows:
    """Neighbours at random: within one block of LD if there is such, or else one chromosome."""
    checks.whole("causal", count, 1, MAX_VARIANTS)
    rows = np.flatnonzero(population.varies())
    if len(rows) < count:
        raise InputError(f"causal is {count}, but only 1 to {len(rows)} variants vary here.")
    windows = np.lib.stride_tricks.sliding_window_view(rows, count)
    chrom = population.cohort.variants["chrom"].rle_id().to_numpy()
    for stretch in population.blocks(), chrom:
        if (is_inside := stretch[windows[:, 0]] == stretch[windows[:, -1]]).any():
            windows = windows[is_inside]
            break
    return np.array(generator(population.seed, "causal").choice(windows))


def _allele_names(variants: pl.DataFrame) -> tuple[list[str], list[str]]:
    effect, other = (
        variants["effect_allele"].fill_null("1"),
        variants["other_allele"].fill_null("0"),
    )
    return effect.to_list(), other.to_list()


def _spelled(haplotype: Any, variants: pl.DataFrame) -> int:
    """The number whose bit j is set if variant j has its effect allele."""
    choices = list(zip(*_allele_names(variants), strict=True))
    letters = [str(one) for one in haplotype] if isinstance(haplotype, str | list | tuple) else []
    for names in choices, [("1", "0")] * len(choices):
        pairs = list(zip(letters, names, strict=False))
        if len(letters) == len(names) and all(letter in pair for letter, pair in pairs):
            return sum((letter == pair[0]) << bit for bit, (letter, pair) in enumerate(pairs))
    raise InputError(
        f"haplotype must give one allele of each of {', '.join(map('/'.join, choices))}, "
        f"or 1 and 0 in their place, not {haplotype!r}."
    )


def _likeliest_pairs(cell_of_pair: Rows, frequencies: Floats) -> Rows:
    """2 x cells: the two haplotypes of each multi-locus genotype."""
    likeliest_first = np.argsort(-np.outer(frequencies, frequencies).ravel(), kind="stable")
    _, first = np.unique(cell_of_pair.ravel()[likeliest_first], return_index=True)
    return np.array(np.divmod(likeliest_first[first], len(frequencies)))
