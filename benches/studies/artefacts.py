"""False claims of a signal: each method and entry point, on null cohorts with each artefact.

python -m benches.studies.artefacts [--replicates 20] [--artefacts ...] [--doors ...] [--bare]
"""

import argparse
import math
import sys
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.stats import binomtest

import genoprofile as gp
from benches.harness import ROOT, THREADS, print_table
from genoprofile.methods.base import Method

sys.path.insert(0, str(ROOT / "tests"))
from artefacts import ARTEFACTS, credits_the_variants

LEVEL = 0.05
METHODS: dict[str, Method] = {
    "lasso": gp.PenalizedRegression(),
    "sparse": gp.GeneRaVE(),
    "clump-threshold": gp.ClumpThreshold(),
    "bayesian": gp.BayesianRegression(),
    "forest": gp.RandomForest(trees=100),
    "aucrf": gp.AUCRF(trees=100),
    "optimal-auc": gp.OptimalAUC(),
    "stack": gp.Stack([gp.PenalizedRegression(), gp.RandomForest(trees=100)], folds=3),
}


def validates(method: Method, cohort: gp.Cohort, prepare: bool) -> bool:
    """Every fold goes through `fit`, as the scikit-learn adapter does."""
    return credits_the_variants(gp.cross_validate(method, cohort, prepare=prepare, threads=THREADS))


def profiles(cohort: gp.Cohort, prepare: bool) -> bool:
    methods = ["lasso", "forest", "clump-threshold"]
    study = gp.profile(
        cohort, methods=methods, folds=3, inference=False, prepare=prepare, threads=THREADS
    )
    return bool(study.signal)


def associates(cohort: gp.Cohort, prepare: bool) -> bool:
    tests = gp.associate(cohort, prepare=prepare, threads=THREADS)
    return bool((tests["bonferroni"] < LEVEL).any())


def interacts(cohort: gp.Cohort, prepare: bool) -> bool:
    pairs = gp.interactions(cohort, top=50, prepare=prepare, threads=THREADS)
    return bool((pairs["p_value"] * math.comb(cohort.shape[1], 2) < LEVEL).any())


DOORS: dict[str, Callable[[gp.Cohort, bool], bool]] = {
    **{name: partial(validates, method) for name, method in METHODS.items()},
    "profile": profiles,
    "associate": associates,
    "interactions": interacts,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--artefacts", nargs="+", choices=ARTEFACTS, default=list(ARTEFACTS))
    parser.add_argument("--doors", nargs="+", choices=DOORS, default=list(DOORS))
    parser.add_argument("--bare", action="store_true", help="without the recipe, for comparison")
    given = parser.parse_args()
    warnings.simplefilter("ignore", gp.GenoprofileWarning)
    claims = np.zeros((len(given.doors), len(given.artefacts)), int)
    for seed in range(1, given.replicates + 1):
        for place, artefact in enumerate(given.artefacts):
            cohort = ARTEFACTS[artefact](seed)
            claims[:, place] += [DOORS[door](cohort, not given.bare) for door in given.doors]
        print(f"Replicate {seed}: {claims.sum()} claims so far", file=sys.stderr)
    print(f"False claims in {given.replicates} cohorts")
    print_table(
        [
            {"door": door, **dict(zip(given.artefacts, row.tolist(), strict=True))}
            for door, row in zip(given.doors, claims, strict=True)
        ]
    )
    runs = claims.size * given.replicates
    print(f"In all, {claims.sum()} of {runs}: {claims.sum() / runs:.1%}")
    worst = binomtest(int(claims.max()), given.replicates, LEVEL, "greater").pvalue
    if not given.bare and (worst * claims.size < LEVEL or claims.sum() > LEVEL * runs):
        sys.exit("False claims exceed 5% by more than sampling error allows.")


if __name__ == "__main__":
    main()
