"""Puts duplicates and close relatives in groups, which no fold parts."""

from dataclasses import replace

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import FAMILY_GROUP, GENOME_WIDE, HOUSEHOLD, ID_COLUMNS
from genoprofile.data.ploidy import autosomal
from genoprofile.data.preparation import RELATIVES, Preparation
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Rows
from genoprofile.stats.sampling import spread_evenly
from genoprofile.structure.groups import SIBLINGS, Edges, Groups, connected, cut_to_folds, fold_size
from genoprofile.structure.kinship import CLOSE, RELATIONS, named_pairs
from genoprofile.structure.pairs import Pairs, credible_pairs

# Time grows with the square of the people, and first-degree pairs take a third of it to find.
MANY_PEOPLE, CLOSEST = 50_000, 0.15
SEES_FAMILIES = 0.2  # a search from this kinship up finds most first-degree pairs
FAMILY_VARIANTS, FAMILY_PEOPLE = 2048, 256
# The mean kinship of an extended family is above this, and that of a population is 0.
FAMILY_KINSHIP = 0.01


def with_close_relatives(cohort: Cohort, seed: int, threads: int) -> Cohort:
    """As `with_relatives`, to the second degree or, in a biobank, to the first."""
    if cohort.shape[0] <= MANY_PEOPLE:
        return with_relatives(cohort, seed, threads)
    note = (
        f"Among over {MANY_PEOPLE:,} people, relatives are grouped from a kinship of {CLOSEST}. "
        "genoprofile.qc also seeks those of the second degree."
    )
    record = (cohort.preparation or Preparation()).after(RELATIVES, (note,))
    return with_relatives(replace(cohort, preparation=record), seed, threads, CLOSEST)


def with_relatives(
    cohort: Cohort, seed: int, threads: int, threshold: float | None = CLOSE
) -> Cohort:
    """The cohort with its own groups and the pairs found merged."""
    people, cautions = cohort.shape[0], []
    notes: list[str] = []
    given = _without_populations(cohort, notes, threads)
    groups = np.arange(people) if given is None else given
    chromosomes = cohort.variants["chrom"].filter(autosomal(cohort))
    is_local = not chromosomes.has_nulls() and chromosomes.n_unique() <= 2
    found = None if threshold is None else credible_pairs(cohort, threshold, seed, threads)
    is_known = bool(found and found.least and found.least <= SEES_FAMILIES)
    has_given = len(np.unique(groups)) < people
    has_relatives, are_families = has_given and not is_known, True
    if found and len(found.table):
        edges = found.table["first", "second"].to_numpy().T.astype(np.int64)
        is_copy = (found.table["relation"] == "duplicate").to_numpy()
        is_used = np.ones(len(is_copy), bool)
        if is_local and _are_shared_haplotypes(found, edges, is_copy, people):
            notes.append(
                "On so few chromosomes, strangers who share long haplotypes look related. "
                "Tests of association take them to be unrelated."
            )
            # Groups must be all families or none, and the user's own come first.
            is_used, are_families = is_copy | (not has_given), has_given
            has_relatives, is_known = has_given, False
        else:
            has_relatives |= not is_copy.all()
        groups = connected(groups, edges[:, is_copy])
        given = cut_to_folds(groups, edges[:, is_used], found.closeness[is_used])
        notes.append(_grouping(given, is_copy[is_used]))
        if are_families:
            cautions += _still_parted(given, edges, found, is_used)
        if (largest := np.bincount(given).max()) > fold_size(people):
            cautions.append(f"A group of {largest:,} of {people:,} people is larger than a fold.")
    record = (cohort.preparation or Preparation()).after(
        RELATIVES,
        (*notes, *([] if threshold is None else _reach(found, threshold))),
        tuple(cautions),
        is_genome_wide=len(chromosomes) >= GENOME_WIDE and not is_local,
        pairs=named_pairs(cohort, found.table) if found else None,
        has_relatives=has_relatives,
        groups_are_families=are_families,
        is_kinship_known=is_known,
    )
    return replace(cohort, groups=given, has_assumed_groups=False, preparation=record)


def pair_rows(cohort: Cohort, *, only_duplicates: bool = False) -> Edges:
    """The pairs that the recipe found, as far as both are in this view, by their rows in it."""
    pairs = cohort.preparation.pairs if cohort.preparation else None
    if pairs is None or pairs.is_empty():
        return np.empty((2, 0), np.int64)
    pairs = pairs.filter(relation="duplicate") if only_duplicates else pairs
    people = cohort.samples.select(ID_COLUMNS).with_row_index("row")
    for suffix in ("_1", "_2"):
        side = people.select(pl.all().name.suffix(suffix))
        keys = [name + suffix for name in ID_COLUMNS]
        pairs = pairs.join(side, on=keys, nulls_equal=True, maintain_order="left")
    return pairs["row_1", "row_2"].to_numpy().T.astype(np.int64)


def duplicates(cohort: Cohort) -> Groups | None:
    """Numbers the people of a prepared cohort so that only duplicates share a number."""
    edges = pair_rows(cohort, only_duplicates=True)
    return connected(np.arange(cohort.shape[0]), edges) if edges.size else None


def families(cohort: Cohort) -> Groups | None:
    """The groups whose people repeat each other's evidence in a test of association.

    Where the genotypes can tell, people who only share a group, as matched pairs do, are apart.
    """
    record, groups = cohort.preparation, cohort.groups
    if record is None or groups is None:
        return groups
    if not record.groups_are_families:
        return duplicates(cohort)
    if not record.is_kinship_known:
        return groups
    edges = pair_rows(cohort)
    edges = edges[:, groups[edges[0]] == groups[edges[1]]]
    return connected(np.arange(len(groups)), edges) if edges.size else None


def _are_shared_haplotypes(found: Pairs, edges: Edges, is_copy: Flags, people: int) -> bool:
    """Haplotypes give pairs that are distant or form long chains, and are not full siblings."""
    if is_copy.all() or (found.closeness[~is_copy] > SIBLINGS).mean() > 0.05:
        return False
    is_close = found.table["kinship"].to_numpy()[~is_copy] > RELATIONS["first degree"]
    longest = np.bincount(connected(np.arange(people), edges)).max()
    return bool(is_close.mean() < 0.1 or longest > HOUSEHOLD)


def _without_populations(cohort: Cohort, notes: list[str], threads: int) -> Groups | None:
    """Reading groups small families. The genotypes show which large ones are families too."""
    if FAMILY_GROUP not in cohort.samples or not cohort.has_assumed_groups:
        return cohort.groups
    named = cohort.samples[FAMILY_GROUP].to_numpy()
    _, groups, sizes = np.unique(named, return_inverse=True, return_counts=True)
    large = (np.flatnonzero(groups == group) for group in np.flatnonzero(sizes > HOUSEHOLD))
    strangers = [members for members in large if not _is_family(cohort, members, threads)]
    if not strangers:
        return groups
    freed = np.concatenate(strangers)
    notes.append(
        f"The {len(freed):,} people of {counted(len(strangers), 'large family ID')} are unrelated, "
        "as in a population or a batch, so those IDs make no groups."
    )
    groups[freed] = len(sizes) + freed
    numbers, groups = np.unique(groups, return_inverse=True)
    return groups if len(numbers) < len(groups) else None


def _is_family(cohort: Cohort, members: Rows, threads: int) -> bool:
    """Relatives differ less than their heterozygosity would have it. This is their mean KING."""
    rows = spread_evenly(np.flatnonzero(autosomal(cohort)), FAMILY_VARIANTS)
    few = cohort.genotypes.take_variants(rows).take_samples(spread_evenly(members, FAMILY_PEOPLE))
    zero, one, two, _ = few.counts(threads).T.astype(np.float64)
    called = (zero + one + two).clip(2)
    variances = (one + 4 * two - (one + 2 * two) ** 2 / called) / (called - 1)
    error = 0.5 / np.sqrt(max(one.sum(), 1))
    if error > CLOSE / 3:  # the genotypes cannot tell, so the ID is believed
        return True
    kinship = 0.5 - variances.sum() / (2 * (one / called).sum())
    return bool(kinship > max(FAMILY_KINSHIP, 2 * error))


def _grouping(groups: Groups, is_copy: Flags) -> str:
    sizes, copies = np.bincount(groups), int(is_copy.sum())
    return (
        f"{counted(copies, 'pair')} of duplicates and {len(is_copy) - copies:,} of relatives "
        f"were found. People share folds in {counted(int((sizes > 1).sum()), 'group')}; "
        f"the largest has {sizes.max():,}."
    )


def _still_parted(groups: Groups, edges: Edges, found: Pairs, is_used: Flags) -> list[str]:
    is_parted = (groups[edges[0]] != groups[edges[1]]) & is_used
    if not is_parted.any():
        return []
    is_close = found.table["kinship"].to_numpy() >= RELATIONS["first degree"]
    return [
        "Kinship chains more people than a fold can hold, so the pedigree was cut, with sibships "
        f"kept together first. Folds may still part {(is_parted & is_close).sum():,} of "
        f"{counted(int(is_close.sum()), 'first-degree pair')}, and "
        f"{(is_parted & ~is_close).sum():,} of {(~is_close).sum():,} more distant ones."
    ]


def _reach(found: Pairs | None, threshold: float) -> list[str]:
    """Says which relatives could not be sought."""
    if found is None:
        return ["The variants are too few even to tell duplicates from chance."]
    if found.least is None:
        return ["The variants are too few for kinship, so only duplicates were sought."]
    if found.least > 1.01 * threshold:
        return [
            f"Relatives are grouped from a kinship of {found.least:.3g}, since on these "
            f"variants strangers can reach {threshold:.3g}."
        ]
    return []
