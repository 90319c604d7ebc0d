"""Bayesian regression beside LDpred2-auto and the lasso, by held-out R² at a heritability of 0.5.

    python -m benches.peers.polygenic [JOB ...] [INPUT ...] [--no-peer]

genotypes  from the training people, beside big_spLinReg; our own lasso's R² is given too
summary    from their GWAS, with their own LD, beside snp_cor and LDpred2-auto with 10 chains
mismatch   from a meta-analysis whose n varies by variant, with 1% of its alleles flipped and the
           LD of 500 other people
million    a million variants from summary statistics, for the time and the memory

The inputs are poly30, poly1000 and poly10000, of which 80% train, and for_exercise and chr2:
mosaics of real people, with 100 causal variants among their first 10,000. Times include the LD.
"""

import json
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import RSCRIPT, SHARED, THREADS, WORK, measure, print_table, workload
from genoprofile.prepare import prepared

JOBS = ["genotypes", "summary", "mismatch", "million"]
POLY = ["poly30", "poly1000", "poly10000"]
REAL = {"for_exercise": "snpStats/for_exercise.bed", "chr2": "gaston/chr2.bed"}
TRAINING, REFERENCE, STUDIES = 8000, 500, 10
SCRIPTS = Path(__file__).parent / "scripts"


def mosaics(name: str, rng: np.random.Generator) -> tuple[gp.Cohort, np.ndarray]:
    """Each copies a real person's genotypes, and turns to another every 400 variants or so."""
    real = gp.read(SHARED / "data" / REAL[name]).take_variants(np.arange(10_000))
    calls, people = real.to_numpy(), 12_000
    for column in calls.T:
        column[column < 0] = rng.choice(column[column >= 0], (column < 0).sum())
    counts, donors = np.empty((people, 10_000), np.int8), rng.integers(len(calls), size=people)
    for first in range(0, 10_000, 20):
        donors = np.where(rng.random(people) < 0.05, rng.integers(len(calls), size=people), donors)
        counts[:, first : first + 20] = calls[donors, first : first + 20]
    causal = counts[:, rng.choice(np.flatnonzero(calls.std(axis=0) > 0.2), 100, replace=False)]
    genetic = (causal / causal.std(axis=0)) @ rng.normal(size=100)
    trait = (genetic / genetic.std() + rng.normal(size=people)) / np.sqrt(2)
    return gp.Cohort.from_numpy(counts, variants=real.variants), trait


def gwas(cohort: gp.Cohort, trait: np.ndarray, is_in: np.ndarray) -> pl.DataFrame:
    """Least squares, each variant in its own studies: `is_in` is studies x variants."""
    y, sums = (trait - trait.mean()).astype(np.float32), np.zeros((6, cohort.shape[1]))
    for study, people in enumerate(np.array_split(np.arange(len(y)), STUDIES)):
        x, own = cohort.take_samples(people).to_numpy().astype(np.float32), y[people]
        terms = len(own), x.sum(axis=0), np.einsum("ij,ij->j", x, x), own.sum(), own @ own, own @ x
        sums += is_in[study] * np.array(np.broadcast_arrays(*terms))
    n, x, xx, y, yy, xy = sums
    with np.errstate(invalid="ignore", divide="ignore"):
        beta = (xy - x * y / n) / (xx - x * x / n)
        se = np.sqrt(((yy - y * y / n) / (xx - x * x / n) - beta**2) / (n - 2))
    return cohort.variants.select(
        "variant_id", "chrom", "pos", "effect_allele", "other_allele", beta=beta, se=se, n=n
    ).fill_nan(None)


def written(name: str) -> Path:
    """A folder with the filesets, traits and summary statistics of one input."""
    folder, rng = WORK / "polygenic" / name, np.random.default_rng(1)
    if (folder / "mismatch.tsv").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    if name in REAL:
        cohort, trait = mosaics(name, rng)
    else:
        cohort = gp.read(workload(name).with_suffix(".bed"))
        trait = pl.read_csv(workload(name).with_suffix(".pheno"), separator=" ")["trait"].to_numpy()
    cohort = replace(cohort, samples=cohort.samples.with_columns(outcome=pl.lit(None, pl.Boolean)))
    training, test = np.split(np.arange(len(trait)), [TRAINING])
    for part, people in {"training": training, "test": test, "other": test[:REFERENCE]}.items():
        cohort.take_samples(people).write_bed(folder / part, overwrite=True)
        np.savetxt(folder / f"{part}.txt", trait[people])
    variants, tested = cohort.shape[1], (cohort.take_samples(training), trait[training])
    gwas(*tested, np.ones((STUDIES, variants))).write_csv(folder / "summary.tsv", separator="\t")
    ranks = rng.random((STUDIES, variants)).argsort(axis=0)
    table = gwas(*tested, ranks < rng.integers(STUDIES // 2, STUDIES + 1, variants))
    signs = np.where(rng.random(variants) < 0.01, -1, 1)
    table.with_columns(pl.col("beta") * signs).write_csv(folder / "mismatch.tsv", separator="\t")
    return folder


def reference_of(job: str, folder: Path) -> Path:
    return folder / ("other.bed" if job == "mismatch" else "training.bed")


def million() -> tuple[gp.Cohort, pl.DataFrame]:
    """A hundred copies of the real LD, with their GWAS, as 20 chromosomes."""
    reference = gp.read(written("for_exercise") / "other.bed")
    table = pl.read_csv(WORK / "polygenic" / "for_exercise" / "summary.tsv", separator="\t")
    rows, place = np.tile(np.arange(10_000), 100), pl.int_range(pl.len())
    names = {
        "variant_id": pl.format("v{}", place),
        "chrom": (1 + place // 50_000).cast(pl.String),
        "pos": 3000 * (1 + place % 50_000),
    }
    variants = reference.variants[rows].with_columns(**names)
    reference = replace(
        reference, genotypes=reference.genotypes.take_variants(rows), variants=variants
    )
    return reference, table[rows].with_columns(
        pl.col("beta", "se") / 10, pl.col("n") * 100, **names
    )


def fit_here(job: str, name: str) -> None:
    folder, method = written(name), gp.BayesianRegression()
    if job == "million":
        cohort, table = million()
        method = gp.BayesianRegression(summary_statistics=table)
    elif job in ("genotypes", "lasso"):
        cohort = gp.read(folder / "training.bed")
        samples = cohort.samples.with_columns(outcome=np.loadtxt(folder / "training.txt"))
        cohort = replace(cohort, samples=samples)
    else:
        cohort = gp.read(reference_of(job, folder))
        method = gp.BayesianRegression(summary_statistics=folder / f"{job}.tsv")
    start = time.perf_counter()
    fit = gp.PenalizedRegression().fit if job == "lasso" else method.fit
    model = fit(cohort, threads=THREADS, prepare=False)
    found = {"seconds": time.perf_counter() - start}
    found |= {"heritability": model.details.get("heritability")}
    found |= {"diverged": model.details.get("shrunk_blocks")}
    weights = cohort.variants.join(model.variants, "variant_id", "left", maintain_order="left")
    np.savetxt(folder / "weights.txt", weights["weight"].fill_null(0))
    if job == "genotypes" and "GENOPROFILE_SIMD" not in os.environ:
        start = time.perf_counter()
        prepared(cohort, threads=THREADS)
        found["recipe"] = time.perf_counter() - start
    print(json.dumps(found))


def held_out_r2(folder: Path) -> str:
    """Of the weights that were last written, on the people who are in no reference."""
    people = slice(REFERENCE if folder.name in REAL else 0, None)
    counts, weights = gp.read(folder / "test.bed").to_numpy(), np.loadtxt(folder / "weights.txt")
    scores = np.concatenate([part @ weights for part in np.array_split(counts[people], 20)])
    trait = np.loadtxt(folder / "test.txt")[people]
    return f"{np.corrcoef(scores, trait)[0, 1] ** 2 if np.ptp(scores) else 0:.4f}"


def compare(job: str, name: str, with_peer: bool) -> dict[str, object]:
    folder, row = written(name), {"job": job, "input": name}
    command: list[object] = [sys.executable, "-m", "benches.peers.polygenic", "--fit"]
    avx2 = measure([*command, job, name], GENOPROFILE_SIMD="avx2")
    ours = measure([*command, job, name])
    row |= {"our s": ours["seconds"], "recipe s": ours.get("recipe"), "AVX2 s": avx2["seconds"]}
    row |= {"private MB": ours["memory"], "our h²": ours["heritability"]}
    if job == "million":
        return row
    row |= {"our R²": held_out_r2(folder), "shrunk blocks": ours["diverged"]}
    script, given = "ldpred2.R", folder / f"{job}.tsv"
    if job == "genotypes":
        script, given = "linear_lasso.R", folder / "training.txt"
        row["our lasso's R²"] = measure([*command, "lasso", name]) and held_out_r2(folder)
    arguments = [
        SCRIPTS / script,
        reference_of(job, folder),
        given,
        folder / "weights.txt",
        THREADS,
    ]
    if with_peer and (peer := measure([RSCRIPT, *arguments])):
        row |= {"peer s": peer["seconds"], "ratio": peer["seconds"] / ours["seconds"]}
        row |= {"AVX2 ratio": peer["seconds"] / avx2["seconds"], "peer R²": held_out_r2(folder)}
        row |= {"peer h²": peer.get("heritability"), "peer's lost chains": peer.get("diverged")}
    return row


if __name__ == "__main__":
    words = sys.argv[1:]
    if words[:1] == ["--fit"]:
        fit_here(*words[1:])
    else:
        names = [name for name in [*POLY, *REAL] if name in words] or [*POLY, *REAL]
        pairs = [
            (job, name)
            for job in [job for job in JOBS if job in words] or JOBS
            for name in (["for_exercise"] if job == "million" else names)
        ]
        print_table([compare(job, name, "--no-peer" not in words) for job, name in pairs])
