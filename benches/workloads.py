"""Cohorts for the benchmarks, drawn with NumPy alone, so that no result rests on our simulator.

    python -m benches.workloads NAME [NAME ...]

Each is a PLINK fileset with a case-control outcome, beside PREFIX.pheno (a quantitative trait and a
survival time), PREFIX.genetic (each person's true genetic value) and PREFIX.causal. Variants come
in blocks of 50 in LD: everyone has two of a block's 24 haplotypes.
"""

import struct
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

BLOCK, HAPLOTYPES, CHROMOSOMES, SPACING = 50, 24, 22, 5000
FST, CASE_SHARE = 0.02, 0.3
MISSING = 3


@dataclass(frozen=True)
class Design:
    samples: int
    variants: int
    causal: int = 30
    h2: float = 0.5
    missing: float = 0.0
    populations: int = 1
    siblings: int = 1
    causal_chromosomes: int = CHROMOSOMES  # the later ones are null
    is_imputed: bool = False  # also writes PREFIX.bgen and PREFIX.sample
    seed: int = 1

    @property
    def per_chromosome(self) -> int:
        return -(-self.variants // CHROMOSOMES)

    def place(self, variant: int) -> tuple[int, int]:
        chromosome, step = divmod(variant, self.per_chromosome)
        return chromosome + 1, SPACING * (step + 1)


DESIGNS = {
    "example": Design(4000, 1000, causal=10, h2=0.4),
    "mid": Design(5000, 50_000),
    "celiac": Design(15_000, 280_000, causal=300, h2=0.8),
    "imputed": Design(5000, 50_000, is_imputed=True),
    **{f"poly{count}": Design(10_000, 50_000, causal=count) for count in (30, 1000, 10_000)},
    "families": Design(5000, 50_000, causal=500, siblings=4, populations=3, causal_chromosomes=16),
    "biobank": Design(200_000, 100_000, causal=1000),
    "pairs": Design(4000, 5000),
    "triples": Design(4000, 500),
    "pops": Design(5000, 50_000, populations=11),
    "midmiss": Design(5000, 50_000, missing=0.02, seed=7),
    "small": Design(300, 5000, seed=3),
    "short": Design(1000, 5000, seed=6),
    "tall": Design(100_000, 20_000, seed=4),
    "wide": Design(6250, 420_000, seed=5),
}


def _haplotype_pool(rng: np.random.Generator, variants: int) -> NDArray[np.uint8]:
    """Variants x haplotypes. Neighbours on a ring share a mutation, but for a few exceptions."""
    origin, reach = (
        rng.integers(HAPLOTYPES, size=variants),
        rng.integers(HAPLOTYPES // 2, size=variants),
    )
    distance = (np.arange(HAPLOTYPES) - origin[:, None]) % HAPLOTYPES
    return ((distance <= reach[:, None]) != (rng.random(distance.shape) < 0.04)).astype(np.uint8)


def _haplotypes_carried(rng: np.random.Generator, design: Design) -> NDArray[np.intp]:
    """2 x samples. Each sibling takes one of the father's two, and one of the mother's."""
    family = np.arange(design.samples) // design.siblings
    ancestral, parents = rng.dirichlet([2] * HAPLOTYPES), []
    for couples in np.array_split(np.unique(family), design.populations):
        shares = ancestral if design.populations == 1 else rng.dirichlet(ancestral / FST)
        parents.append(rng.choice(HAPLOTYPES, (len(couples), 2, 2), p=shares))
    chosen = rng.integers(2, size=(2, design.samples))
    return np.concatenate(parents)[family, np.arange(2)[:, None], chosen]


def _bed_rows(counts: NDArray[np.uint8]) -> bytes:
    """Four calls in a 32-bit word are gathered into its top byte by one multiplication."""
    codes = np.zeros((len(counts), -(-counts.shape[1] // 4) * 4), np.uint8)
    codes[:, : counts.shape[1]] = (np.uint8(0b01_00_10_11) >> (counts << 1)) & 3
    return ((codes.view("<u4") * np.uint32(0x01041040)) >> 24).astype(np.uint8).tobytes()


def _posteriors(rng: np.random.Generator, alleles: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Variants x samples x 2 in 255ths: the chances of two copies and of one, from noisy reads."""
    prior = alleles.mean(axis=(1, 2), keepdims=True).clip(1e-4, 1 - 1e-4)
    noise = 0.1 + rng.random(prior.shape) ** 2 / 2
    evidence = (rng.normal(alleles, noise) - 0.5) / noise**2
    chance = np.exp(-np.logaddexp(0, np.log(1 / prior - 1) - evidence))
    both, neither = chance.prod(axis=1), (1 - chance).prod(axis=1)
    cumulative = np.round(255 * np.stack([both, np.maximum(1 - neither, both)], axis=-1))
    return np.diff(cumulative, prepend=0).astype(np.uint8)


def _write_bgen_record(
    file: BinaryIO, design: Design, variant: int, table: NDArray[np.uint8]
) -> None:
    chromosome, position = design.place(variant)
    for text in f"v{variant}", f"v{variant}", str(chromosome):
        file.write(len(text).to_bytes(2, "little") + text.encode())
    file.write(struct.pack("<IH", position, 2) + b"\1\0\0\0A\1\0\0\0G")
    ploidies = bytes([2] * (design.samples + 2))  # the least, the most, and each person's
    plain = struct.pack("<IH", design.samples, 2) + ploidies + bytes([0, 8]) + table.tobytes()
    packed = zlib.compress(plain, level=1)
    file.write(struct.pack("<2I", 4 + len(packed), len(plain)) + packed)


def _blocks(design: Design) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each block's first variant, and its alleles: variants x 2 x samples."""
    rng = np.random.default_rng([design.seed, 0])
    for first in range(0, design.variants, BLOCK):
        pool = _haplotype_pool(rng, min(BLOCK, design.variants - first))
        yield first, pool.take(_haplotypes_carried(rng, design), axis=1)


def write(design: Design, prefix: Path) -> None:
    rng, genetic = np.random.default_rng([design.seed, 1]), np.zeros(design.samples)
    eligible = design.variants
    if design.causal_chromosomes < CHROMOSOMES:
        eligible = design.causal_chromosomes * design.per_chromosome // BLOCK * BLOCK
    causal = np.sort(rng.choice(eligible, design.causal, replace=False))
    with prefix.with_suffix(".bed").open("wb") as bed:
        bed.write(bytes([0x6C, 0x1B, 0x01]))
        for first, alleles in _blocks(design):
            counts = alleles[:, 0] + alleles[:, 1]
            for variant in causal[causal // BLOCK == first // BLOCK]:
                calls = counts[variant - first]
                genetic += rng.normal() / (calls.std() or 1) * (calls - calls.mean())
            if design.missing:
                counts[rng.random(counts.shape, np.float32) < design.missing] = MISSING
            bed.write(_bed_rows(counts))
    _write_tables(rng, design, prefix, genetic * np.sqrt(design.h2) / genetic.std())
    if design.is_imputed:
        with prefix.with_suffix(".bgen").open("wb") as bgen:
            zlib_layout_2 = 1 | 2 << 2
            bgen.write(struct.pack("<4I", 20, 20, design.variants, design.samples) + b"bgen")
            bgen.write(struct.pack("<I", zlib_layout_2))
            for first, alleles in _blocks(design):
                for variant, table in enumerate(_posteriors(rng, alleles), start=first):
                    _write_bgen_record(bgen, design, variant, table)
    # Last, so that it marks a finished workload.
    prefix.with_suffix(".causal").write_text("".join(f"v{variant}\n" for variant in causal))


def _write_tables(
    rng: np.random.Generator, design: Design, prefix: Path, genetic: NDArray[np.float64]
) -> None:
    trait = rng.normal(genetic, np.sqrt(1 - design.h2))
    status = (trait > np.quantile(trait, 1 - CASE_SHARE)).astype(int)
    onset = 10 * rng.weibull(1.5, design.samples) * np.exp(-genetic / 1.5)
    last_seen = rng.uniform(0, 15, design.samples)
    times, events = np.minimum(onset, last_seen) + 0.01, (onset <= last_seen).astype(int)
    ids, places = (
        [f"F{n} S{n}" for n in range(design.samples)],
        map(design.place, range(design.variants)),
    )
    tables = {
        ".bim": [f"{c}\tv{v}\t0\t{position}\tA\tG" for v, (c, position) in enumerate(places)],
        ".fam": [f"{name} 0 0 {n % 2 + 1} {status[n] + 1}" for n, name in enumerate(ids)],
        ".pheno": ["FID IID trait time event"]
        + [f"{name} {trait[n]:.5f} {times[n]:.2f} {events[n]}" for n, name in enumerate(ids)],
        ".genetic": [f"{value:.5f}" for value in genetic],
    }
    if design.is_imputed:
        tables[".sample"] = ["ID_1 ID_2 missing status", "0 0 0 B"]
        tables[".sample"] += [f"{name} 0 {status[n]}" for n, name in enumerate(ids)]
    for suffix, lines in tables.items():
        prefix.with_suffix(suffix).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for workload in sys.argv[1:]:
        write(DESIGNS[workload], Path(workload))
