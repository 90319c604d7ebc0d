"""Random .pgen and BGEN files from pgenlib and bgen, and the dosages that those read from them."""

from itertools import combinations_with_replacement

import bgen
import numpy as np
import pgenlib

SIZES = [1, 3, 17, 64, 255, 256, 257, 700]


def _haplotypes(rng, samples, alleles, earlier):
    """Drawn so that the writer meets each of its ways to compress."""
    shares = rng.dirichlet(np.full(alleles, rng.choice([0.05, 0.3, 3])))
    drawn = rng.choice(alleles, (samples, 2), p=shares).astype(np.int32)
    if earlier is not None and earlier.max() < alleles and rng.random() < 0.4:
        is_inverted = earlier.max() == 1 and rng.random() < 0.5
        like = np.where(earlier < 0, earlier, 1 - earlier) if is_inverted else earlier
        return np.where(rng.random((samples, 1)) < 0.98, like, drawn)
    drawn[rng.random(samples) < rng.choice([0, 0.02, 0.5, 0.98])] = -9
    return drawn


def random_pgen(path, rng, samples, sites=60, *, has_dosages):
    counts = np.where(rng.random(sites) < 0.3, rng.choice([3, 4, 5, 6, 7, 18, 19, 40], sites), 2)
    counts, calls = np.full(sites, 2) if has_dosages else counts, None
    options = {"dosage_present": True} if has_dosages else {"hardcall_phase_present": True}
    with pgenlib.PgenWriter(
        bytes(path), samples, sites, False, allele_ct_limit=int(counts.max()), **options
    ) as out:
        for alleles in counts.tolist():
            calls = _haplotypes(rng, samples, alleles, calls)
            if has_dosages:
                is_blurred = rng.random(samples) < rng.choice([0, 0.03, 0.1, 0.5, 1])
                whole = np.maximum(calls.sum(axis=1), -9)
                out.append_dosages(np.where(is_blurred, 2 * rng.random(samples), whole))
            else:
                is_phased = rng.random(samples) < rng.choice([0, 0.5, 1])
                out.append_partially_phased(calls.ravel(), is_phased, allele_ct=alleles)
    write_companions(path, samples, counts)
    return read_by_pgenlib(path, samples, counts)


def write_companions(path, samples, allele_counts):
    alternates = [",".join("C" * n for n in range(1, count)) for count in allele_counts]
    sites = [f"1\t{n + 1}\tv{n}\tA\t{alleles}\n" for n, alleles in enumerate(alternates)]
    path.with_suffix(".pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(sites))
    path.with_suffix(".psam").write_text("#IID\n" + "".join(f"p{n}\n" for n in range(samples)))


def read_by_pgenlib(path, samples, allele_counts):
    """Samples x alternate alleles."""
    offsets, columns = np.append(0, np.cumsum(allele_counts)).astype(np.uintp), []
    with pgenlib.PgenReader(
        bytes(path), samples, allele_idx_offsets=offsets if max(allele_counts) > 2 else None
    ) as reader:
        for site, count in enumerate(allele_counts):
            for allele in range(1, count):
                columns.append(np.empty(samples, np.float32 if count == 2 else np.int8))
                (reader.read_dosages if count == 2 else reader.read)(site, columns[-1], allele)
    values = np.column_stack(columns).astype(np.float32)
    return np.where(values < 0, np.nan, values)


def _copies(alleles, ploidy):
    """Genotypes x alleles, in the format's order."""
    genotypes = sorted(combinations_with_replacement(range(alleles), ploidy), key=lambda g: g[::-1])
    return np.array([np.bincount(genotype, minlength=alleles) for genotype in genotypes])


def _probabilities(rng, ploidies, alleles, is_phased):
    rows = []
    for ploidy in ploidies.tolist():
        outcomes = alleles if is_phased else len(_copies(alleles, ploidy))
        rows.append(rng.dirichlet(np.full(outcomes, 0.2), ploidy if is_phased else 1).ravel())
    table = np.full((len(rows), max(map(len, rows))), np.nan)
    for person in np.flatnonzero(rng.random(len(rows)) > 0.05):
        table[person, : len(rows[person])] = rows[person]
    return table


def random_bgen(path, rng, samples, sites=12, *, layout=2, compression="zlib"):
    """Returns samples x alternate alleles, with haploid dosages doubled and polyploid ones NaN."""
    with bgen.BgenWriter(str(path), samples, layout=layout, compression=compression) as out:
        for site in range(sites):
            alleles, ploidies, options = 2, np.full(samples, 2, np.uint8), {"phased": False}
            if layout == 2:
                alleles = int(rng.choice([2, 2, 2, 3, 4]))
                if rng.random() < 0.3:
                    ploidies = rng.choice([1, 2, 3], samples, p=[0.4, 0.5, 0.1]).astype(np.uint8)
                depth = int(rng.choice([8, 16, rng.integers(1, 33)]))
                options = {"phased": rng.random() < 0.4, "bit_depth": depth, "ploidy": ploidies}
            table = _probabilities(rng, ploidies, alleles, options["phased"])
            names = ["A", *("C" * n for n in range(1, alleles))]
            rsid = "." if site % 5 == 4 else f"rs{site}"
            out.add_variant(f"v{site}", rsid, "1", site + 1, names, table, **options)
    with bgen.BgenReader(str(path), delay_parsing=True) as reader:
        return np.hstack([_dosages(variant) for variant in reader])


def _dosages(variant):
    alleles, table = len(variant.alleles), variant.probabilities.astype(np.float64)
    dosages = np.full((len(table), alleles), np.nan)
    for ploidy in {1, 2} & set(variant.ploidy):
        haplotypes = np.tile(np.eye(alleles), (ploidy, 1))
        copies = haplotypes if variant.is_phased else _copies(alleles, ploidy)
        people = variant.ploidy == ploidy
        dosages[people] = table[people, : len(copies)] @ copies * 2 / ploidy
    return dosages[:, 1:]
