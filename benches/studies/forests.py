"""What regrowing a forest on synthetic people, and a study's lighter methods, cost and gain.

python -m benches.studies.forests [regrowing] [lighter] [--replicates N]
"""

import argparse
import time
from collections.abc import Callable, Iterator

import numpy as np

import genoprofile as gp
from benches.harness import print_table, with_error
from genoprofile.outcomes.roc import auc

type Rows = Iterator[dict[str, object]]
simulate = gp.simulate
DISEASES: dict[str, Callable[[gp.Cohort, int], gp.simulate.Disease]] = {
    "sparse": lambda people, seed: simulate.liability(people, causal=10, h2=0.3, seed=seed),
    "polygenic": lambda people, seed: simulate.liability(people, causal=200, h2=0.5, seed=seed),
    "a pair": lambda people, seed: simulate.interaction(people, order=2, seed=seed),
    "mixed": lambda people, seed: simulate.interaction(
        people, order=3, single=40, single_relative_risk=1.2, seed=seed
    ),
}


def samples(name: str, variants: int, seed: int) -> tuple[gp.Cohort, gp.Cohort]:
    """2,000 people to learn from, and 6,000 new ones."""
    people = simulate.genotypes(samples=1, variants=variants, maf=(0.2, 0.5), seed=seed)
    disease = DISEASES[name](people, seed)
    trained = disease.sample(cases=1000, controls=1000)
    return trained, disease.sample(cases=3000, controls=3000, seed=1)


def membership(model: gp.Model, trained: gp.Cohort, new: gp.Cohort) -> float:
    """The AUC with which an extreme score tells training people from strangers."""
    scores = np.concatenate([model.predict(cohort)["score"] for cohort in (trained, new)])
    return auc(np.abs(scores - scores.mean()), np.arange(len(scores)) < trained.shape[0])


def regrowing(replicates: int) -> Rows:
    for name in DISEASES:
        cohorts = [samples(name, 300, seed) for seed in range(replicates)]
        for method in gp.RandomForest(), gp.AUCRF(drop=0.4):
            aucs, memberships = [], []
            for trained, new in cohorts:
                models = [method.fit(trained, inference=False, prepare=p) for p in (False, True)]
                aucs.append([gp.evaluate(model, new).auc for model in models])
                memberships.append([membership(model, trained, new) for model in models])
            (bare, regrown), (before, after) = np.transpose(aucs), np.mean(memberships, axis=0)
            yield {
                "disease": name,
                "method": method.name,
                "AUC as grown": bare.mean(),
                "change": with_error(regrown - bare),
                "membership AUC as grown": before,
                "regrown": after,
            }


def lighter(replicates: int) -> Rows:
    """At 20,000 variants, against AUC-RF from the top 1,000 and the search's own defaults."""
    for name in "sparse", "polygenic", "mixed":
        cohorts = [samples(name, 20_000, seed) for seed in range(replicates)]
        for full in gp.AUCRF(jump_to=1000), gp.OptimalAUC():
            forms, aucs, seconds = [full, type(full)().for_study(cohorts[0][0])[0]], [], np.zeros(2)
            for trained, new in cohorts:
                for place, method in enumerate(forms):
                    start = time.process_time()
                    model = method.fit(trained, inference=False, prepare=False)
                    seconds[place] += (time.process_time() - start) / replicates
                    aucs.append(gp.evaluate(model, new).auc)
            yield {
                "disease": name,
                "method": full.name,
                "AUC in full": np.mean(aucs[::2]),
                "change": with_error(np.subtract(aucs[1::2], aucs[::2])),
                "CPU s in full": seconds[0],
                "in a study": seconds[1],
            }


if __name__ == "__main__":
    studies = {"regrowing": regrowing, "lighter": lighter}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--replicates", type=int, default=5)
    options = parser.parse_args()
    for name in options.studies:
        print_table(list(studies[name](options.replicates)))
