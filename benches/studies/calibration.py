"""What the forest methods and the intervals report when the truth is known.

python -m benches.studies.calibration [noise] [q-values] [coverage] [scans] [--replicates N]
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.stats import chi2, spearmanr

import genoprofile as gp
from benches.harness import print_table, with_error
from genoprofile.outcomes.folds import assign_folds

Rows = Iterator[dict[str, object]]


def with_outcome(cohort: gp.Cohort, outcome: np.ndarray) -> gp.Cohort:
    return replace(cohort, samples=cohort.samples.with_columns(outcome=outcome))


def noise_cohort(cases: int, seed: int) -> gp.Cohort:
    people = gp.simulate.genotypes(samples=200, variants=1000, seed=seed)
    return with_outcome(people, np.arange(200) < cases)


def confounded_cohort(seed: int) -> gp.Cohort:
    """Two ancestries with 30% and 70% of cases; the ancestry is a covariate."""
    people = gp.simulate.genotypes(samples=400, variants=1000, populations=2, fst=0.1, seed=seed)
    is_second = people.samples["population"].rank("dense").to_numpy() == 2
    outcome = np.random.default_rng(seed).random(400) < 0.3 + 0.4 * is_second
    ancestry = people.samples.select("sample_id", ancestry=pl.Series(is_second))
    return with_outcome(people, outcome).with_covariates(ancestry)


def noise(replicates: int) -> Rows:
    for cases in 100, 20:
        cohorts = [noise_cohort(cases, seed) for seed in range(replicates)]
        fits = [gp.AUCRF().fit(cohort, inference=False) for cohort in cohorts]
        yield {
            "cases of 200": cases,
            "selection OOB AUC": with_error([model.selection_oob_auc for model in fits]),
            "cross-validated AUC": with_error(
                [gp.cross_validate(gp.AUCRF(), c).auc for c in cohorts]
            ),
        }


def q_values(replicates: int) -> Rows:
    def with_frequency(model: gp.Model) -> float:
        frequency = model.variants["frequency"].to_numpy()
        return spearmanr(np.minimum(frequency, 1 - frequency), model.variants["importance"])[0]

    makers = {
        "noise, balanced": lambda seed: noise_cohort(100, seed),
        "noise, 1:9": lambda seed: noise_cohort(20, seed),
        "ancestry as a covariate": confounded_cohort,
    }
    for name, make in makers.items():
        cohorts = [make(seed) for seed in range(5 * replicates)]
        forest = gp.RandomForest(balanced=True)
        corrected = [replace(forest, importance="corrected").fit(cohort) for cohort in cohorts]
        found = sum(model.variants["q_value"].min() < 0.05 for model in corrected)
        yield {
            "cohort": name,
            "with any q < 0.05": f"{found} of {len(cohorts)}",
            "Spearman with frequency: Gini": with_error(
                [with_frequency(forest.fit(c)) for c in cohorts]
            ),
            "corrected": with_error([with_frequency(model) for model in corrected]),
        }


def coverage(replicates: int) -> Rows:
    """How often the interval holds the fold models' mean AUC on fresh people."""
    methods = [gp.RandomForest(trees=100), gp.ClumpThreshold(threshold="all")]
    for method in methods:
        for h2 in 0.0, 0.2, 0.6:
            covered = []
            for seed in range(10 * replicates):
                people = gp.simulate.genotypes(samples=300, variants=100, seed=seed)
                disease = gp.simulate.liability(people, causal=10, h2=h2, seed=seed)
                cohort, outcome = disease.cohort.observed()
                fresh, unseen = disease.sample(cases=2000, controls=2000).observed()
                fold = assign_folds(outcome, None, 5, seed=0)
                models = [
                    method.fit(cohort.filter_samples(fold != number), prepare=False)
                    for number in range(5)
                ]
                scores = [model.predict(fresh)["score"].to_numpy() for model in models]
                truth = math.fsum(unseen.measure(score).value for score in scores) / 5
                low, high = gp.cross_validate(method, cohort, prepare=False).auc_interval
                covered.append(low <= truth <= high)
            yield {"method": method.name, "h2": h2, "coverage": with_error(covered)}


def scans(replicates: int) -> Rows:
    """Pairs with p under 2 / 19,900 among 200 null variants, over the 2 that chance should give."""
    designs = [
        (200, 0.5, (0.1, 0.5)),
        (500, 0.5, (0.05, 0.5)),
        (2000, 0.5, (0.02, 0.2)),
        (1000, 0.1, (0.05, 0.5)),
    ]
    for people, share, maf in designs:
        for test in "interaction", "joint":
            plain, corrected, level = [], [], 2 / math.comb(200, 2)
            for seed in range(5 * replicates):
                cohort = gp.simulate.genotypes(samples=people, variants=200, maf=maf, seed=seed)
                cohort = with_outcome(cohort, np.arange(people) < share * people)
                hits = gp.interactions(cohort, test=test, top=40, prepare=False)
                plain.append((chi2.sf(hits["statistic"], hits["df"]) < level).sum() / 2)
                corrected.append((hits["p_value"].to_numpy() < level).sum() / 2)
            yield {
                "people": people,
                "cases": share,
                "MAF": f"{maf[0]} to {maf[1]}",
                "test": test,
                "by chi-square": with_error(plain),
                "by p_value": with_error(corrected),
            }


if __name__ == "__main__":
    studies = {"noise": noise, "q-values": q_values, "coverage": coverage, "scans": scans}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--replicates", type=int, default=20)
    options = parser.parse_args()
    for name in options.studies:
        print_table(list(studies[name](options.replicates)))
