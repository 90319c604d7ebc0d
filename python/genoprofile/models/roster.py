"""Recognises the people whom a model was trained on, while holding no ID and no genotype."""

import hashlib
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.genotypes import allele_frequencies
from genoprofile.errors import InputError, examples
from genoprofile.matching import match
from genoprofile.models.scorer import Record, expect
from genoprofile.runtime import Task

PANEL_SIZE = 256
SKETCH_BITS = 128
# So few buckets that one in four is taken: a hit says little about any one ID.
BUCKETS_PER_PERSON = 4
# Under this share of the panel's variance, a person's two sketches are too unlike to compare.
LEAST_COVERAGE = 0.5
# Differing bits allowed for missing calls and genotyping errors.
SLACK_BITS = 18
CHANCE_PAIRS = 200_000


@dataclass(frozen=True, eq=False)
class Roster:
    panel: pl.DataFrame
    salt: int
    buckets: NDArray[np.uint64]  # rising, so that their order tells nothing
    sketches: NDArray[np.uint64]  # people x 2

    @classmethod
    def of(cls, cohort: Cohort, threads: int) -> Self:
        count = len(cohort.variants)
        spread = np.linspace(0, count - 1, min(count, 4 * PANEL_SIZE)).astype(np.int64)
        counts = cohort.genotypes.take_variants(spread).counts(threads)
        frequency = np.nan_to_num(allele_frequencies(counts))
        variety = frequency * (1 - frequency) * counts[:, :3].sum(axis=1)
        best = np.sort(np.argsort(-variety, kind="stable")[:PANEL_SIZE])
        panel = cohort.variants[spread[best]].select(VARIANT_COLUMNS)
        panel = panel.with_columns(frequency=frequency[best])
        salt = int.from_bytes(hashlib.sha256(counts.tobytes()).digest()[:6])
        hashes = _hashes(cohort, cohort.genotypes.take_variants(spread[best]), panel, salt, threads)
        buckets = hashes[:, 0] % (BUCKETS_PER_PERSON * len(hashes))
        order = np.argsort(buckets, kind="stable")
        return cls(panel, salt, buckets[order], (hashes[:, 1:3] ^ hashes[:, 3:])[order])

    def refuse_overlap(self, cohort: Cohort, threads: int) -> None:
        frequency = self.panel["frequency"].to_numpy()
        found = match(self.panel, cohort, weights=frequency * (1 - frequency), threads=threads)
        hashes = _hashes(cohort, found.genotypes, self.panel, self.salt, threads)
        bucket_count = BUCKETS_PER_PERSON * len(self.buckets)
        first = np.searchsorted(self.buckets, hashes[:, 0] % bucket_count)
        sizes = np.searchsorted(self.buckets, hashes[:, 0] % bucket_count, side="right") - first
        if found.coverage < LEAST_COVERAGE:
            chance = len(np.unique(self.buckets)) / bucket_count
            if _is_beyond_chance(np.count_nonzero(sizes), len(hashes), chance):
                raise InputError(
                    "Sample IDs of this cohort were in the training set, and it has too few of "
                    "the training variants to tell whether they are the same people, so the "
                    "result may not be held out. If they are other people, pass "
                    "check_overlap=False."
                )
            return

        # Two sketches differ in the share of bits that their angle is of a half turn.
        limit = SKETCH_BITS * math.acos(math.sqrt(min(found.coverage, 1))) / math.pi + SLACK_BITS
        sketches, is_seen = hashes[:, 1:3] ^ hashes[:, 3:], np.zeros(len(hashes), dtype=bool)
        for depth in range(sizes.max(initial=0)):
            stored = self.sketches[np.minimum(first + depth, len(self.sketches) - 1)]
            is_seen |= (depth < sizes) & (_distances(sketches, stored) <= limit)
        if not is_seen.any():
            return
        # On a panel of a few variants, strangers with a recycled ID may look alike.
        left, right = np.random.default_rng(0).integers(len(hashes), size=(2, CHANCE_PAIRS))
        is_alike = (_distances(hashes[left, 3:], hashes[right, 3:]) <= limit)[left != right]
        is_small_panel = len(self.panel) < PANEL_SIZE // 2
        chance = (is_alike.sum() + is_small_panel) / (len(is_alike) + 1)
        if _is_beyond_chance(int(is_seen.sum()), len(hashes), chance if len(is_alike) else 0):
            raise InputError(
                f"{is_seen.sum():,} of these {len(hashes):,} people were in the training set "
                f"({examples(cohort.samples['sample_id'].filter(is_seen))}), so the result would "
                "not be held out. Remove them, or use cross_validate."
            )

    def to_record(self) -> Record:
        people = {"bucket": self.buckets, "low": self.sketches[:, 0], "high": self.sketches[:, 1]}
        return Record(
            "roster", {"salt": self.salt}, {"panel": self.panel, "people": pl.DataFrame(people)}
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        people = record.tables["people"].select("bucket", "low", "high").to_numpy()
        expect(people.dtype == np.uint64 and len(people) > 0, "the roster has no hashes")
        expect(len(record.numbers("panel", "frequency")) <= PANEL_SIZE, "the panel is too long")
        salt = record.values["salt"]
        expect(type(salt) is int and 0 <= salt < 2**64, "the salt is out of range")
        return cls(record.variants("panel"), salt, people[:, 0], people[:, 1:])


def _hashes(
    cohort: Cohort, genotypes: Genotypes, panel: pl.DataFrame, salt: int, threads: int
) -> NDArray[np.uint64]:
    """For each person: a bucket, two words of the ID's mask, and two of the genotypes' signs."""
    ids, frequencies = cohort.samples["sample_id"].to_list(), panel["frequency"].to_list()
    return _core.sketch.sketches(Task("Hashing", threads), genotypes.view, frequencies, ids, salt)


def _distances(left: NDArray[np.uint64], right: NDArray[np.uint64]) -> NDArray[np.uint8]:
    bits = np.bitwise_count(left ^ right)
    return np.asarray(bits[:, 0] + bits[:, 1])


def _is_beyond_chance(hits: int | np.integer, people: int, chance: float) -> bool:
    from scipy.special import bdtrc

    return bool(hits and bdtrc(hits - 1, people, chance) < 1e-4)
