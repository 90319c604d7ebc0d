"""Calibration and power of the mixed model, and its agreement with GEMMA's exact test.

    python -m benches.studies.mixed [families | pedigree | gemma ...] [--traits N] [--people N]

Causal variants lie on the first half of the genome, and the other half is null. Variants in LD
repeat each other, so errors come from the spread between traits. The tail is the number of null
p-values under a level, over the number expected.
"""

import argparse
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import THREADS, print_table, with_error
from tests.pedigrees import dropped, genetic_values, placed

CHROMOSOMES = 20
DESIGNS = {
    "families": lambda people: {"founders": people // 2, "generations": 1, "sibship": 4},
    "pedigree": lambda people: {"founders": 8, "generations": 6, "sibship": people // 20},
}


def cohort_of(design: str, people: int, variants: int) -> tuple[gp.Cohort, np.ndarray]:
    counts = dropped(people, variants, chromosomes=CHROMOSOMES, **DESIGNS[design](people))
    return placed(counts, CHROMOSOMES), counts


def traits_of(counts: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """Of each kind, `count` traits whose liability has a heritability of a half."""
    rng, traits = np.random.default_rng(0), {}
    for seed in range(count):
        genetic = genetic_values(counts, 300, seed=seed) * 0.5**0.5
        liability = genetic + rng.normal(size=len(genetic)) * 0.5**0.5
        onset, censoring = rng.exponential(np.exp(-genetic)), rng.uniform(0, 1.5, len(genetic))
        traits |= {
            f"quantitative#{seed}": liability,
            f"3 cases in 10#{seed}": liability > np.quantile(liability, 0.7),
            f"1 case to 50#{seed}": liability > np.quantile(liability, 50 / 51),
            f"survival#{seed}": onset <= censoring,
            f"survival#{seed}_time": np.minimum(onset, censoring),
        }
    return traits


def calibration(design: str, people: int, count: int) -> list[dict[str, object]]:
    cohort, counts = cohort_of(design, people, 10_000)
    table = cohort.samples.select("sample_id", **traits_of(counts, count))
    null = pl.col("chrom").cast(pl.Int64) > CHROMOSOMES // 2
    model = gp.fit_mixed_model(cohort, outcomes=table, threads=THREADS)
    tested = cohort.filter_variants(null)
    runs = {
        "plain": gp.associate(tested, outcomes=table, prepare=False, threads=THREADS),
        "mixed": gp.associate(tested, null_model=model, threads=THREADS),
    }
    rows = []
    for test, results in runs.items():
        results = results.drop_nulls("p_value").with_columns(
            kind=pl.col("outcome").str.split("#").list.first()
        )
        for (kind,), part in results.group_by("kind", maintain_order=True):
            each = part.partition_by("outcome")
            row = {"design": design, "outcome": kind, "test": test, "people": part["n"].max()}
            row["inflation"] = with_error([gp.inflation(trait) for trait in each])
            row["mean chi-square"] = with_error([trait["statistic"].mean() for trait in each])
            for level in (1e-3, 1e-4):
                shares = [(trait["p_value"] < level).mean() / level for trait in each]
                row[f"tail at {level:g}"] = with_error(shares)
            rows.append(row)
    return rows


def against_gemma(design: str, people: int) -> dict[str, object]:
    """Two chromosomes, each under the standardised matrix of all the others."""
    cohort, counts = cohort_of(design, people, 6000)
    trait = traits_of(counts, 1)["quantitative#0"]
    cohort = cohort.with_outcome(cohort.samples.select("sample_id", trait=trait))
    ours = gp.associate(cohort, "mixed", bayesian=False, prepare=False, threads=THREADS)
    tables = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savetxt(folder / "trait.txt", trait)
        for chromosome in ("1", str(CHROMOSOMES)):
            is_tested = (cohort.variants["chrom"] == chromosome).to_numpy()
            cohort.filter_variants(is_tested).write_bed(folder / "tested", overwrite=True)
            cohort.filter_variants(~is_tested).write_bed(folder / "others", overwrite=True)
            for options in ("-bfile others -gk 2", "-bfile tested -k output/g.sXX.txt -lmm 1"):
                command = f"gemma {options} -p trait.txt -o g".split()
                subprocess.run(command, cwd=folder, check=True, capture_output=True)
            tables.append(
                pl.read_csv(folder / "output/g.assoc.txt", separator="\t")["rs", "p_wald"]
            )
    both = ours.join(pl.concat(tables), left_on="variant_id", right_on="rs").drop_nulls("p_value")
    heights = both["neg_log10_p"].to_numpy(), -both["p_wald"].log10().to_numpy()
    return {
        "design": design,
        "people": people,
        "variants": len(both),
        "r2 of -log10 p": f"{np.corrcoef(*heights)[0, 1] ** 2:.4f}",
        "ours over GEMMA's": float(heights[0].sum() / heights[1].sum()),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", choices=[*DESIGNS, "gemma"])
    parser.add_argument("--traits", type=int, default=20, help="of each kind")
    parser.add_argument("--people", type=int, default=3000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", gp.GenoprofileWarning)
    for job in options.jobs or [*DESIGNS, "gemma"]:
        if job != "gemma":
            print_table(calibration(job, options.people, options.traits))
        elif shutil.which("gemma"):
            print_table([against_gemma(design, options.people) for design in DESIGNS])
        else:
            print("gemma is not installed")
