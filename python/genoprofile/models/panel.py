"""A few variants from across the genome, which show a new cohort's strand, and whether a person's
ancestry is like that of the people whom the panel came from."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.genotypes import some_people
from genoprofile.data.ploidy import autosomal
from genoprofile.models.scorer import Record, expect
from genoprofile.models.sums import Sum, summed
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Floats, Rows, floats, ratio

FEWEST_VARIANTS, MOST_VARIANTS = 256, 2048
FEWEST_TO_JUDGE = 100
MOST_PEOPLE = 4000
# Exact frequencies of m variants in n people would show who is among them, with a z² of m / n.
# Noise brings that down to this.
MEMBERSHIP_Z2 = 0.04
# The noise may add this share to a person's distance, so fewer people get fewer variants.
MOST_NOISE = 0.15
FAR_Z = 4.5
ROUGH_FREQUENCIES = 64


@dataclass(frozen=True, eq=False)
class Panel:
    """A person's distance is the mean squared difference of their counts from `centre`."""

    variants: pl.DataFrame  # the variant columns, a rough `frequency` for a few, and `centre`
    usual: float = 0.0  # distance
    spread: float = 0.0  # of the distances; 0 where the people were too few to show it
    explained: tuple[float, ...] = ()  # the distance that each component's square accounts for

    @classmethod
    def of(cls, cohort: Cohort, threads: int, components: Floats | None = None) -> Self:
        """`components` are standardised. What they explain is then left out of the distance."""
        people, rows = cohort.shape[0], np.flatnonzero(autosomal(cohort))
        affordable = int(MOST_NOISE * MEMBERSHIP_Z2 * people**2)
        size = min(max(affordable, FEWEST_VARIANTS), MOST_VARIANTS)
        rows = evenly(rows if len(rows) else np.arange(cohort.shape[1]), 2 * size)
        moments = cohort.genotypes.take_variants(rows).moments(threads)
        is_good = (abs(moments.frequencies - 0.5) <= 0.4) & (moments.called >= 0.8 * people)
        is_good &= moments.info >= 0.8 if cohort.has_dosages else True
        can_judge = is_good.sum() >= FEWEST_TO_JUDGE and affordable >= FEWEST_TO_JUDGE
        chosen = evenly(np.flatnonzero(is_good), min(size, affordable))
        chosen = chosen if can_judge else evenly(np.flatnonzero(moments.variances > 0), size)
        frequency = moments.frequencies[chosen]
        # These settle which allele a table without names counts.
        is_shown = (abs(frequency - 0.5) > 0.15) & (np.arange(len(chosen)) < ROUGH_FREQUENCIES)
        rough = np.where(is_shown, np.where(frequency > 0.5, 0.75, 0.25), np.nan)
        variants = cohort.variants[rows[chosen], VARIANT_COLUMNS]
        variants = variants.with_columns(pl.Series("frequency", rough, nan_to_null=True))
        if not can_judge:
            return cls(variants)
        # The seed is as secret as the frequencies themselves.
        rng = np.random.default_rng(list(hashlib.sha256(moments.means.tobytes()).digest()))
        noise = np.sqrt(moments.variances[chosen] * len(chosen) / MEMBERSHIP_Z2) / people
        centre = np.round(2 * frequency + noise * rng.normal(size=len(chosen)), 3)
        genotypes, explained = cohort.genotypes.take_variants(rows[chosen]), np.zeros(0)
        if components is None:
            genotypes = some_people(genotypes, MOST_PEOPLE, 0)
        else:
            explained = (slopes_on(genotypes, components, threads) ** 2).mean(axis=0)
        panel = cls(variants.with_columns(centre=centre), explained=tuple(explained.tolist()))
        distances, called = panel._distances(genotypes, components, threads)
        distances = distances[called >= called.max() / 2]
        # People lie nearer to their own mean than new ones do.
        usual = float(distances.mean()) + 2 * float(moments.variances[chosen].mean()) / people
        return cls(panel.variants, usual, float(distances.std()), panel.explained)

    def is_far(self, genotypes: Genotypes, components: Floats | None, threads: int) -> Flags:
        """For each person, from their genotypes at the panel's variants."""
        if not self.spread:
            return np.zeros(genotypes.shape[0], dtype=bool)
        distances, called = self._distances(genotypes, components, threads)
        spreads = self.spread * np.sqrt(len(self.variants) / np.maximum(called, 1))
        return (called >= FEWEST_TO_JUDGE / 2) & (distances > self.usual + FAR_Z * spreads)

    def _distances(
        self, genotypes: Genotypes, components: Floats | None, threads: int
    ) -> tuple[Floats, Floats]:
        squares = np.zeros((len(self.variants), 4))
        squares[:, :3] = (np.arange(3) - self.variants["centre"].to_numpy()[:, None]) ** 2
        sums = [Sum(genotypes, squares), Sum.of_missing(genotypes, np.ones(len(squares)))]
        total, missing = summed(sums, threads)
        called = len(squares) - np.round(missing)
        distances = ratio(total, np.maximum(called, 1))
        if components is not None and self.explained:
            distances -= (components**2 * self.explained).sum(axis=1)
        return distances, called

    def to_record(self) -> Record:
        values = {"usual": self.usual, "spread": self.spread, "explained": self.explained}
        return Record("panel", values, {"variants": self.variants})

    @classmethod
    def from_record(cls, record: Record, components: int = 0) -> Self:
        explained, spread = tuple(map(float, record.values["explained"])), record.number("spread")
        expect(len(explained) in (0, components), "the panel has other components")
        expect(
            record.tables["variants"]["frequency"].dtype == pl.Float64, "frequencies are no numbers"
        )
        if spread:
            record.numbers("variants", "centre")
        return cls(record.variants("variants"), record.number("usual"), spread, explained)


def slopes_on(genotypes: Genotypes, components: Floats, threads: int) -> Floats:
    """Variants x components: how each count rises with each standardised, uncorrelated one."""
    task, columns = Task("Regressing on components", threads), floats(components.T)
    return _core.structure.cross_product(task, genotypes.view, columns, 3) / len(components)


def evenly(rows: Rows, most: int) -> Rows:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]
