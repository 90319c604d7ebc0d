"""Does the whole study keep the best method, and does it stay quiet when there is nothing?

python -m benches.studies.profile [diseases] [nulls] [--replicates N]
"""

import argparse
import warnings
from collections.abc import Callable, Iterator

import numpy as np

import genoprofile as gp
from benches.harness import print_table, with_error
from benches.studies.calibration import with_outcome

Rows = Iterator[dict[str, object]]
simulate = gp.simulate
DISEASES: dict[str, Callable[[gp.Cohort, int], gp.simulate.Disease]] = {
    "sparse": lambda people, seed: simulate.liability(people, causal=10, h2=0.3, seed=seed),
    "polygenic": lambda people, seed: simulate.liability(people, causal=200, h2=0.5, seed=seed),
    "dominant": lambda people, seed: simulate.risk(
        people, causal=10, relative_risk=1.8, inheritance="dominant", seed=seed
    ),
    "epistatic": lambda people, seed: simulate.interaction(people, order=3, seed=seed),
    "mixed": lambda people, seed: simulate.interaction(
        people, order=3, single=40, single_relative_risk=1.2, seed=seed
    ),
}


def is_covered(study: gp.Study, fresh: gp.Cohort) -> bool:
    low, high = study.auc_interval
    return low <= np.mean([gp.evaluate(model, fresh).auc for model in study.fold_models]) <= high


def diseases(replicates: int) -> Rows:
    """1,000 cases and 1,000 controls at 300 variants; every model is tried on 20,000 more."""
    for name, make in DISEASES.items():
        aucs, covered = [], 0
        for seed in range(replicates):
            people = simulate.genotypes(samples=2000, variants=300, maf=(0.2, 0.5), seed=seed)
            disease = make(people, seed)
            study = gp.profile(disease.sample(cases=1000, controls=1000), inference=False)
            fresh = disease.sample(cases=10_000, controls=10_000, seed=1)
            models = {"final": study.model, **study.models}
            aucs.append({name: gp.evaluate(model, fresh).auc for name, model in models.items()})
            covered += is_covered(study, fresh)
        leads = [one["final"] - max(list(one.values())[1:]) for one in aucs]
        yield (
            {"disease": name}
            | {method: float(np.mean([one[method] for one in aucs])) for method in aucs[0]}
            | {"final less best": with_error(leads), "worst": f"{min(leads):+.3f}"}
            | {"interval covers": f"{covered} of {replicates}"}
        )


def null_cohorts(kind: str, seed: int) -> tuple[gp.Cohort, gp.Cohort]:
    """300 people to study, and 4,000 fresh ones, in whom no variant acts."""
    is_confounded = kind == "ancestry"
    variants, populations = (5000, 2) if is_confounded else (200, 1)
    people = simulate.genotypes(samples=4300, variants=variants, populations=populations, seed=seed)
    risk = 0.5
    if is_confounded:
        risk = np.where(people.samples["population"].rank("dense") == 1, 0.3, 0.7)
    rng = np.random.default_rng(seed)
    people = with_outcome(people, rng.random(4300) < risk)
    is_studied = rng.permutation(4300) < 300
    studied = people.filter_samples(is_studied)
    if kind == "duplicates":
        twice = np.tile(np.arange(150), 2)
        outcome = studied.samples["outcome"].to_numpy()[twice]
        ids = [f"copy{number}" for number in range(300)]
        studied = gp.Cohort.from_numpy(
            studied.to_numpy()[twice], outcome=outcome, samples=ids, variants=studied.variants
        )
    return studied, people.filter_samples(~is_studied)


def nulls(replicates: int) -> Rows:
    for kind in "noise", "ancestry", "duplicates":
        claims = covered = 0
        for seed in range(4 * replicates):
            studied, fresh = null_cohorts(kind, seed)
            study = gp.profile(studied, inference=False)
            claims += study.signal
            covered += is_covered(study, fresh)
        runs = 4 * replicates
        yield {
            "cohort": kind,
            "claims a signal": f"{claims} of {runs}",
            "interval covers": f"{covered} of {runs}",
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore", gp.GenoprofileWarning)
    studies = {"diseases": diseases, "nulls": nulls}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--replicates", type=int, default=5)
    options = parser.parse_args()
    for name in options.studies:
        print_table(list(studies[name](options.replicates)))
