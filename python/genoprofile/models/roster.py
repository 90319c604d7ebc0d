"""Recognises the people whom a model was trained on, while holding no ID and no genotype.

Whoever has a person's genotypes can ask it about them, so it is saved apart from the model.
"""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.errors import InputError, examples
from genoprofile.matching import match
from genoprofile.models.scorer import Record, expect
from genoprofile.models.sums import missing_shares
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Floats

type Words = NDArray[np.uint64]

PANEL_SIZE = 256
# So few buckets that one in four is taken: a hit says little about any one ID.
BUCKETS_PER_PERSON = 4
# Under this share of the panel's variance, a person's two sketches are too unlike to compare.
LEAST_COVERAGE = 0.5
# Of 128 bits, those that may differ through missing calls in training and genotyping errors.
SLACK_BITS = 18
# A sketch that lies so many bits nearer than most people's nearest stranger is no coincidence.
SURE_BITS = 70
CHANCE_PAIRS, CHANCE_PEOPLE = 200_000, 2000
_WORDS = ["first", "second", "third", "fourth"]


@dataclass(frozen=True, eq=False)
class Roster:
    panel: pl.DataFrame
    salt: int
    buckets: Words  # of the IDs; rising, so that their order tells nothing
    masked: Words  # people x 2: half of each sketch, masked by a hash of the ID
    sketches: Words | None  # people x 4, of the genotypes alone; format 1 has none

    @classmethod
    def of(cls, cohort: Cohort, threads: int) -> Self:
        count = len(cohort.variants)
        spread = np.linspace(0, count - 1, min(count, 4 * PANEL_SIZE)).astype(np.int64)
        moments = cohort.genotypes.take_variants(spread).moments(threads)
        variety = np.nan_to_num(moments.variances) * moments.called
        best = np.sort(np.argsort(-variety, kind="stable")[:PANEL_SIZE])
        panel = cohort.variants[spread[best], VARIANT_COLUMNS]
        panel = panel.with_columns(frequency=np.nan_to_num(moments.frequencies[best]))
        salt = int.from_bytes(hashlib.sha256(variety.tobytes()).digest()[:6])
        genotypes = cohort.genotypes.take_variants(spread[best])
        hashes, masked, sketches = _hashes(cohort, genotypes, panel, salt, threads)
        buckets = hashes % (BUCKETS_PER_PERSON * len(hashes))
        order = np.argsort(buckets, kind="stable")
        return cls(panel, salt, buckets[order], masked[order], sketches[order])

    def refuse_overlap(self, cohort: Cohort, threads: int) -> str | None:
        """Raises InputError if the cohort has training people. Returns why, if it cannot tell."""
        frequency = self.panel["frequency"].to_numpy()
        found = match(self.panel, cohort, weights=frequency * (1 - frequency), threads=threads)
        hashes, masked, sketches = _hashes(cohort, found.genotypes, self.panel, self.salt, threads)
        buckets = hashes % (BUCKETS_PER_PERSON * len(self.buckets))
        if found.coverage < LEAST_COVERAGE:
            chance = len(np.unique(self.buckets)) / (BUCKETS_PER_PERSON * len(self.buckets))
            if _is_beyond_chance(np.isin(buckets, self.buckets), chance):
                raise InputError(
                    "Sample IDs of this cohort were in the training set, and it has too few of "
                    "the training variants to tell whether they are the same people, so the "
                    "result may not be held out. If they are other people, pass "
                    "check_overlap=False."
                )
            return _by_ids_alone("The cohort has too few of the training variants")
        # Two sketches differ in the share of bits that their angle is of a half turn.
        coverage = 1 - missing_shares(found.genotypes, found.shares, threads)
        angles = np.arccos(np.sqrt(coverage.clip(LEAST_COVERAGE, 1)))
        limits = 128 * angles / np.pi + SLACK_BITS
        is_seen, is_telling = self._seen_by_genotypes(sketches, 2 * limits, threads)
        is_seen |= self._seen_by_id(buckets, masked, sketches[:, :2], limits)
        if is_seen.any():
            raise InputError(
                f"{is_seen.sum():,} of these {len(is_seen):,} people were in the training set "
                f"({examples(cohort.samples['sample_id'].filter(is_seen))}), so the result would "
                "not be held out. Remove them, or use cross_validate."
            )
        if self.sketches is None:
            return _by_ids_alone("The model's file is of format 1")
        return None if is_telling else _by_ids_alone("Too few variants tell these people apart")

    def _seen_by_genotypes(
        self, sketches: Words, limits: Floats, threads: int
    ) -> tuple[Flags, bool]:
        """Who has a training person's genotypes, and whether strangers seldom have."""
        is_seen = np.zeros(len(sketches), dtype=bool)
        if self.sketches is None:
            return is_seen, False
        task = Task("Seeking training people", threads)
        nearest = _core.sketch.nearest(task, sketches, self.sketches, False)
        # The training people's nearest others show how near a stranger comes by chance.
        others = _core.sketch.nearest(task, self.sketches[:CHANCE_PEOPLE], self.sketches, True)
        for limit in (0 * limits, limits / 2, limits):
            is_near, widest = nearest <= limit, limit[nearest <= limit].max(initial=0)
            is_sure = np.median(others) - widest >= SURE_BITS
            chance = 0 if is_sure else ((others <= widest).sum() + 1) / (len(others) + 1)
            # The chance is itself an estimate.
            if _is_beyond_chance(is_near, min(1, chance + 4 * np.sqrt(2 * chance / len(others)))):
                is_seen |= is_near
        return is_seen, bool((others == 0).mean() < 0.5)

    def _seen_by_id(self, buckets: Words, masked: Words, plain: Words, limits: Floats) -> Flags:
        """Who has a training person's ID and genotypes too. That tells even on a few variants."""
        first = np.searchsorted(self.buckets, buckets)
        sizes = np.searchsorted(self.buckets, buckets, side="right") - first
        is_seen = np.zeros(len(buckets), dtype=bool)
        for depth in range(sizes.max(initial=0)):
            stored = self.masked[np.minimum(first + depth, len(self.masked) - 1)]
            is_seen |= (depth < sizes) & (_distances(masked, stored) <= limits)
        if not is_seen.any():
            return is_seen
        # On a panel of a few variants, strangers with a recycled ID may look alike.
        left, right = np.random.default_rng(0).integers(len(plain), size=(2, CHANCE_PAIRS))
        is_alike = (_distances(plain[left], plain[right]) <= limits[left])[left != right]
        is_small_panel = len(self.panel) < PANEL_SIZE // 2
        chance = (is_alike.sum() + is_small_panel) / (len(is_alike) + 1)
        return is_seen & _is_beyond_chance(is_seen, chance if len(is_alike) else 0)

    def to_record(self) -> Record:
        people = {"bucket": self.buckets, "low": self.masked[:, 0], "high": self.masked[:, 1]}
        if self.sketches is not None:
            people |= dict(zip(_WORDS, self.sketches.T, strict=True))
        return Record(
            "roster", {"salt": self.salt}, {"panel": self.panel, "people": pl.DataFrame(people)}
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        table = record.tables["people"]
        people = table.select("bucket", "low", "high", *_WORDS * (_WORDS[0] in table)).to_numpy()
        expect(people.dtype == np.uint64 and len(people) > 0, "the roster has no hashes")
        expect(len(record.numbers("panel", "frequency")) <= PANEL_SIZE, "the panel is too long")
        salt = record.values["salt"]
        expect(type(salt) is int and 0 <= salt < 2**63, "the salt is out of range")
        sketches = np.ascontiguousarray(people[:, 3:]) if _WORDS[0] in table else None
        return cls(record.variants("panel"), salt, people[:, 0], people[:, 1:3], sketches)


def _by_ids_alone(reason: str) -> str:
    return (
        f"{reason}, so training people were sought by their IDs. It could not be checked that "
        "none is here under another ID."
    )


def _hashes(
    cohort: Cohort, genotypes: Genotypes, panel: pl.DataFrame, salt: int, threads: int
) -> tuple[Words, Words, Words]:
    """For each person: a hash of the ID, the masked half of the sketch, and the whole sketch."""
    ids, frequencies = cohort.samples["sample_id"].to_list(), panel["frequency"].to_list()
    first, second = (
        _core.sketch.sketches(Task("Hashing", threads), genotypes.view, frequencies, ids, each)
        for each in (salt, salt + 1)
    )
    sketches = np.ascontiguousarray(np.hstack([first[:, 3:], second[:, 3:]]))
    return first[:, 0], first[:, 1:3] ^ first[:, 3:], sketches


def _distances(left: Words, right: Words) -> NDArray[np.uint8]:
    bits = np.bitwise_count(left ^ right)
    return np.asarray(bits[:, 0] + bits[:, 1])


def _is_beyond_chance(is_hit: Flags, chance: float) -> bool:
    if not is_hit.any():
        return False
    from scipy.special import bdtrc

    return bool(bdtrc(is_hit.sum() - 1, len(is_hit), chance) < 1e-4)
