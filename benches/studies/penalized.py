"""Which penalised method predicts which kind of disease, and what each selects from noise.

python -m benches.studies.penalized [REPLICATES]
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

import genoprofile as gp
from benches.harness import THREADS, print_table, with_error
from genoprofile.methods.base import Method
from genoprofile.simulate import Disease, genotypes, liability, risk

SAMPLES, VARIANTS, TEST = 2000, 2000, 2500
METHODS: dict[str, Method] = {
    "lasso": gp.PenalizedRegression(),
    'alpha="auto"': gp.PenalizedRegression(alpha="auto"),
    "triple": gp.PenalizedRegression(coding="triple"),
    "GeneRaVE": gp.GeneRaVE(),
    "HyperLasso": gp.HyperLasso(),
}
LOCI = partial(risk, causal=10, relative_risk=2.5, prevalence=0.3, model="odds")
DISEASES: dict[str, Callable[..., Disease]] = {
    "10 additive": partial(liability, causal=10),
    "100 additive": partial(liability, causal=100),
    "1,000 additive": partial(liability, causal=1000),
    "10 dominant": partial(LOCI, inheritance="dominant"),
    "10 recessive": partial(LOCI, inheritance="recessive"),
}


def prediction(replicates: int) -> list[dict[str, object]]:
    """The lasso's AUC on new people, and how far each other method is above it."""
    rows: list[dict[str, object]] = []
    seconds: dict[str, float] = defaultdict(float)
    for name, disease_of in DISEASES.items():
        aucs = defaultdict(list)
        for seed in range(replicates):
            people = genotypes(samples=SAMPLES, variants=VARIANTS, ld=0.6, seed=seed)
            disease = disease_of(people, seed=seed)
            test = disease.sample(cases=TEST, controls=TEST, seed=seed + 1000)
            for label, method in METHODS.items():
                start = time.process_time()
                model = method.fit(disease.cohort, threads=THREADS)
                seconds[label] += (time.process_time() - start) / replicates / len(DISEASES)
                aucs[label].append(gp.evaluate(model, test).auc)
        lasso = aucs.pop("lasso")
        gains = {label: with_error(np.subtract(own, lasso).tolist()) for label, own in aucs.items()}
        rows.append({"causal variants": name, "lasso": with_error(lasso), **gains})
    return [*rows, {"causal variants": "(processor seconds a fit)", **seconds}]


def noise(replicates: int) -> list[dict[str, object]]:
    diseases = [
        liability(genotypes(samples=500, variants=VARIANTS, seed=seed), h2=0, seed=seed)
        for seed in range(replicates)
    ]
    rows: list[dict[str, object]] = []
    for label in ("lasso", "GeneRaVE", "HyperLasso"):
        models = [METHODS[label].fit(disease.cohort, threads=THREADS) for disease in diseases]
        sizes = np.array([len(model.variants) for model in models])
        empty = f"{np.count_nonzero(sizes == 0)} of {replicates}"
        rows.append(
            {"on noise": label, "empty": empty, "median": np.median(sizes), "most": sizes.max()}
        )
    return rows


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 8
    print_table(prediction(count))
    print()
    print_table(noise(10 * count))
