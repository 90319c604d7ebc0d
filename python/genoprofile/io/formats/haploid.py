"""Puts haploid dosages on the scale of 0 to 2, where a VCF has DS alone and so shows no ploidy."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort, Genotypes, Source
from genoprofile.data.ploidy import HAPLOID, ONE_COPY_IN, of_sex, on
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.phenotypes import noted
from genoprofile.stats.arrays import Flags

LACKS_PLOIDY = "lacks_ploidy"  # a column of the variants until this module has dealt with it
MOST_HAPLOID = 1.01
# Between these, X is outside the pseudoautosomal regions in GRCh37 and in GRCh38.
SURELY_HAPLOID = 2_781_479, 154_931_044
BLOCK_CELLS = 1 << 22


def with_haploid_dosages_doubled(cohort: Cohort, threads: int | None) -> Cohort:
    if LACKS_PLOIDY not in cohort.variants:
        return cohort
    is_doubtful = cohort.variants[LACKS_PLOIDY].is_not_null().to_numpy()
    cohort = replace(cohort, variants=cohort.variants.drop(LACKS_PLOIDY))
    for chromosome in (*ONE_COPY_IN, *HAPLOID):
        if not len(rows := np.flatnonzero(is_doubtful & on(cohort, chromosome))):
            continue
        people = _having_one_copy(cohort, chromosome, rows, threads)
        genotypes = cohort.genotypes.take_variants(rows).take_samples(np.flatnonzero(people))
        if not people.any():
            continue
        is_diploid = np.concatenate(
            [(b > MOST_HAPLOID).any(0) for b in _blocks(genotypes, threads)]
        )
        positions = cohort.variants["pos"].gather(rows).fill_null(0).to_numpy()
        is_haploid = _haploid(positions, is_diploid, has_regions=chromosome == "X")
        if is_haploid.any():
            note = f"Haploid dosages on chromosome {chromosome} ran from 0 to 1, and are doubled."
            cohort = noted(_doubled(cohort, rows[is_haploid], people, threads), [note])
    return cohort


def _blocks(genotypes: Genotypes, threads: int | None) -> Iterator[NDArray[np.float32]]:
    variants, block = np.arange(genotypes.shape[1]), max(1, BLOCK_CELLS // genotypes.shape[0])
    for first in range(0, len(variants), block):
        yield genotypes.take_variants(variants[first : first + block]).to_dosages(threads)


def _having_one_copy(
    cohort: Cohort, chromosome: str, rows: NDArray[np.intp], threads: int | None
) -> Flags:
    """Whoever has no sex must show the scale by a dosage over 1, outside the regions if any."""
    if chromosome in HAPLOID:
        return np.ones(cohort.shape[0], bool)
    people = of_sex(cohort, ONE_COPY_IN[chromosome])
    unknown = cohort.samples["sex"].is_null().arg_true().to_numpy()
    if not len(unknown):
        return people
    is_inner = cohort.variants["pos"].gather(rows).is_between(*SURELY_HAPLOID).fill_null(False)
    telling = rows[is_inner.to_numpy()] if is_inner.any() else rows
    blocks = _blocks(cohort.genotypes.take_variants(telling).take_samples(unknown), threads)
    highest = np.max([np.nan_to_num(block).max(axis=1) for block in blocks], axis=0)
    if len(unsettled := unknown[(highest > 0) & (highest <= MOST_HAPLOID)]):
        raise InputError(
            f"Chromosome {chromosome} has dosages (DS) without GT, so a copy may count 1 or 2. "
            f"Give the sex of {examples(cohort.samples['sample_id'].gather(unsettled))} in a "
            "column `sex` of covariate_table= (--covariate-table), or use a file that has GT too."
        )
    return people


def _haploid(positions: NDArray[np.int64], is_diploid: Flags, *, has_regions: bool) -> Flags:
    """A dosage over 1 shows a pseudoautosomal region near an end of X, and else the scale."""
    if not is_diploid.any():
        return ~is_diploid
    is_inner = (positions > SURELY_HAPLOID[0]) & (positions < SURELY_HAPLOID[1])
    if not (has_regions and is_inner.any()) or (is_diploid & is_inner).any():
        return np.zeros_like(is_diploid)
    first = positions[is_diploid & (positions <= SURELY_HAPLOID[0])].max(initial=-1)
    last = positions[is_diploid & (positions >= SURELY_HAPLOID[1])].min(initial=2**62)
    return np.asarray((positions > first) & (positions < last))


def _doubled(cohort: Cohort, rows: NDArray[np.intp], people: Flags, threads: int | None) -> Cohort:
    """The cohort is as it was read, with all the samples of its sources."""
    built = _core.formats.Rows(len(people))
    for block in _blocks(cohort.genotypes.take_variants(rows), threads):
        block[people] = np.minimum(2 * block[people], 2)
        built.add_dosages(block.T.ravel())
    whole = Genotypes.of([*cohort.genotypes.sources, Source(built.finish()[0])])
    index = cohort.genotypes.variant_index.copy()
    index[rows] = np.arange(whole.shape[1] - len(rows), whole.shape[1])
    return replace(cohort, genotypes=whole.take_variants(index))
