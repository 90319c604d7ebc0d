"""The figures on the pages for quality control, association and C+T.

python -m benches.studies.structure [STUDY ...]
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl

import genoprofile as gp
from benches.harness import SHARED, print_table, with_error
from genoprofile.prepare import prepared

Figures = dict[str, object]


def public(name: str) -> gp.Cohort:
    return gp.read(SHARED / "data" / f"{name}.bed")


def ancestry() -> Figures:
    cohort = public("snpStats/for_exercise")
    result = gp.qc(cohort)
    failing = result.variants.filter(pl.col("hwe_p") < 1e-10)
    figures: Figures = {"fail when pooled": len(failing), "of them kept": failing["kept"].sum()}
    for name, adjusted in [
        ("no components", cohort),
        ("one of qc's", cohort.with_covariates(result.components.scores, "pc1")),
        ("ten of pca's", cohort.with_covariates(gp.pca(cohort).scores)),
    ]:
        figures[f"inflation, {name}"] = f"{gp.inflation(gp.associate(adjusted, prepare=False)):.3f}"
    return figures


def components() -> Figures:
    """The cohorts of 20 in which the recipe adjusts for a component."""

    def oversampled(seed: int) -> gp.Cohort:
        genome = gp.simulate.genotypes(samples=1, variants=200, seed=seed)
        disease = gp.simulate.liability(genome, causal=(10, 200)[seed % 2], prevalence=0.01)
        return disease.sample(cases=1500, controls=1500, seed=seed)

    people = partial(gp.simulate.genotypes, samples=1000)
    designs = {
        "one population, 200 variants": partial(people, variants=200),
        "one population, 5,000 in LD": partial(people, variants=5000, ld=0.8),
        "cases oversampled, 200 variants": oversampled,
        "Fst 0.01, 200 variants": partial(people, variants=200, populations=2, fst=0.01),
        "Fst 0.001, 5,000 variants": partial(people, variants=5000, populations=2, fst=0.001),
    }
    return {
        name: sum(bool(prepared(make(seed=seed)).covariates) for seed in range(20))
        for name, make in designs.items()
    }


def equilibrium() -> Figures:
    """Among 4,000 cases and 4,000 controls: what becomes of variants that fail the pooled test."""
    rng, tally = np.random.default_rng(0), np.zeros((2, 2), int)
    for risks in [(0.01, 0.04, 0.6), (0.2, 0.2, 0.9), (0.005, 0.05, 0.5), (0.2, 0.2, 0.6)] * 25:
        frequency = rng.uniform(0.15, 0.35)
        shares = np.array([(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2])
        classes = [shares * chances for chances in (np.array(risks), 1 - np.array(risks))]
        counts = rng.binomial(2, frequency, (8000, 8))
        counts[:, 0] = np.concatenate([rng.choice(3, 4000, p=c / c.sum()) for c in classes])
        counts[:, 1] -= (counts[:, 1] == 1) & (rng.random(8000) < 0.3)
        table = gp.qc(gp.Cohort.from_numpy(counts, outcome=np.arange(8000) < 4000)).variants[:2]
        fails = (table["hwe_p"] < 1e-10).to_numpy()
        tally += np.array([fails & ~table["kept"].to_numpy(), fails]).T
    names = ["true loci removed", "faulty assays removed"]
    return {name: f"{lost} of {all_}" for name, (lost, all_) in zip(names, tally, strict=True)}


def projection() -> Figures:
    """The distance between two populations among held-out people, over that among the others."""
    ratios, plain = [], []
    for seed in range(10):
        cohort = gp.simulate.genotypes(
            samples=400, variants=20000, populations=2, fst=0.01, seed=seed
        )
        halves = [cohort.filter_samples(np.arange(400) % 2 == half) for half in (0, 1)]
        found, gaps = gp.pca(halves[0], 2), []
        for half, scores in zip(halves, (found.scores, found.project(halves[1])), strict=True):
            is_first = half.samples["population"] == cohort.samples["population"][0]
            gaps.append(
                scores["pc1"].filter(is_first).mean() - scores["pc1"].filter(~is_first).mean()
            )
        ratios.append(gaps[1] / gaps[0])
        plain.append(ratios[-1] * found.shrinkage[0])
    return {"projected": with_error(ratios), "without the correction": with_error(plain)}


def duplicates() -> Figures:
    """200 people are added again, with a share of calls redrawn and as many missing."""
    figures: Figures = {}
    panels = {"asthma": public("SNPassoc/asthma")} | {
        f"{count} variants": gp.simulate.genotypes(samples=2000, variants=count)
        for count in (50, 1000)
    }
    for name, cohort in panels.items():
        counts, rng = cohort.to_numpy(), np.random.default_rng(0)
        for share in (0, 0.02, 0.05):
            copies = np.where(rng.random(counts[:200].shape) < share, counts[-200:], counts[:200])
            copies[rng.random(copies.shape) < share] = -1
            groups = gp.qc(gp.Cohort.from_numpy(np.vstack([counts, copies]))).cohort.groups
            others = len(counts) - len(np.unique(groups[: len(counts)]))
            found = (groups[:200] == groups[-200:]).sum()
            figures[f"{name}, {share:.0%}"] = f"{found} found, {others} others joined"
    return figures


def screen() -> Figures:
    """The pairs that the screen finds, of those that a full count puts over the threshold."""
    cohort = gp.simulate.genotypes(samples=2500, variants=40000, ld=0.5, missing=0.01)
    counts, rng = cohort.to_numpy().copy(), np.random.default_rng(0)
    for person, share in enumerate(np.linspace(0.12, 0.3, 1000)):
        shared = np.repeat(rng.random(400) < share, 100)
        counts[1000 + person, shared] = counts[person, shared]
    cohort = gp.Cohort.from_numpy(counts)
    every = gp.kinship(cohort, threshold=None).head(2000)
    found = every.join(gp.kinship(cohort), ["sample_id_1", "sample_id_2"], "semi")
    return {
        f"kinship {low:.3g} to {high:.3g}": " of ".join(
            str(pairs["kinship"].is_between(low, high).sum()) for pairs in (found, every)
        )
        for low, high in [(2**-3.5, 0.1), (0.1, 0.5)]
    }


def noise() -> Figures:
    aucs = []
    for seed in range(40):
        counts = gp.simulate.genotypes(samples=500, variants=2000, ld=0.7, seed=seed)
        outcome = counts.samples.select("sample_id", outcome=np.arange(500) % 2)
        cohort = counts.with_outcome(outcome, "outcome")
        aucs.append(gp.cross_validate(gp.ClumpThreshold(), cohort, repeats=1).auc)
    return {"AUC of C+T": with_error(aucs)}


if __name__ == "__main__":
    warnings.simplefilter("ignore", gp.GenoprofileWarning)
    studies = ancestry, components, equilibrium, projection, duplicates, screen, noise
    print_table(
        [
            {"study": study.__name__, "figure": figure, "value": value}
            for study in studies
            if study.__name__ in sys.argv[1:] or not sys.argv[1:]
            for figure, value in study().items()
        ]
    )
