"""How often Optimal AUC recovers exactly the 2 to 5 interacting variants among 500.

Each replicate draws its own risk groups (p = 0.4, relative risk 2.5, prevalence 0.1), and 1,000
cases and 1,000 controls. All allele frequencies are 0.4. Single-variant logistic regression selects
at the Bonferroni threshold, with two degrees of freedom or additively.
"""

from collections.abc import Iterator

import polars as pl

import genoprofile as gp
from benches.studies.common import Row, Study, curves, legend, panels, show

ORDERS, VARIANTS, PEOPLE = [2, 3, 4, 5], 500, 1000
CRITERIA = {
    "by evidence": gp.OptimalAUC(criterion="evidence"),
    "by AUC": gp.OptimalAUC(criterion="auc"),
}
CODINGS = ["codominant", "additive"]


def replicate(study: Study, seed: int) -> Iterator[Row]:
    source = gp.simulate.genotypes(samples=1, variants=VARIANTS, maf=0.4, seed=seed)
    for order in ORDERS:
        disease = gp.simulate.interaction(
            source, order=order, relative_risk=2.5, p=0.4, prevalence=0.1, seed=seed
        )
        row: Row = {"order": order}
        for name, method in CRITERIA.items():
            result = gp.power(
                disease, method, cases=PEOPLE, replicates=1, seed=seed, threads=study.threads
            ).table.row(0, named=True)
            row |= {name: result["exact"], f"{name}, test AUC": result["auc"]}
            row["true risk, test AUC"] = result["best_auc"]
        cohort = disease.sample(cases=PEOPLE, controls=PEOPLE, seed=seed, threads=study.threads)
        for coding in CODINGS:
            tests = gp.associate(cohort, inheritance=coding, threads=study.threads)
            passing = tests.filter(pl.col("p_value") <= 0.05 / VARIANTS)["variant_id"]
            row[f"logistic, {coding}"] = float(set(passing) == set(disease.causal["variant_id"]))
        yield row


def report(study: Study, runs: pl.DataFrame) -> None:
    exact = [*CRITERIA, *(f"logistic, {coding}" for coding in CODINGS)]
    aucs = [f"{name}, test AUC" for name in [*CRITERIA, "true risk"]]
    show(runs, ["order"], dict.fromkeys(exact, 2) | dict.fromkeys(aucs, 3))
    figure, (recovery, prediction) = panels(2)
    curves(recovery, runs, "order", exact, "exact recovery")
    names = [name.removesuffix(", test AUC") for name in aucs]
    by_method = runs.select("order", **dict(zip(names, aucs, strict=True)))
    curves(prediction, by_method, "order", names, "test AUC")
    for axes in figure.axes:
        axes.set_xticks(ORDERS)
        legend(axes)
    study.save(figure)


if __name__ == "__main__":
    study = Study.from_command_line("optimal-auc", __doc__, (100, 1000))
    report(study, study.run(replicate))
