"""GeneRaVE against chi-square tests and four logistic scenarios, under the haplotype model."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import genoprofile as gp
from benches.studies.common import Row, Study, curves, legend, log_ticks, panels, show
from genoprofile.association.haplotypes import Phasing
from genoprofile.outcomes import Binary
from genoprofile.outcomes.folds import assign_folds

PEOPLE, VARIANTS, CARRIERS = 304, 5585, 227
NAMES = [f"snp{number + 1}" for number in range(VARIANTS)]
CAUSAL = NAMES[:3]
RATIOS = [40, 10, 5, 2, 1.5, 1]
ARMS = [
    "original 304", "original 608", "original 608 exact", "equal 304", "equal 608",
    "rare 304", "rare 608", "rare 1216",
]  # fmt: skip
METHODS = {"GeneRaVE": gp.GeneRaVE(), "paper's prior": gp.GeneRaVE(k=0.8, b=1.0)}
SCENARIOS = ["1 carrier", "2 haplotypes", "3 genotypes", "4 estimated"]
FOLDS, NULLS_KEPT = 10, 300
X = "risk ratio"


def base_cohort(seed: int) -> gp.Cohort:
    """The causal three have one haplotype of frequency 0.5, and three others above 0.1."""
    causal = gp.simulate.ld_block(samples=PEOPLE, maf=[0.18] * 3, r=-0.2, seed=2 * seed)
    others = gp.simulate.genotypes(
        samples=PEOPLE, variants=VARIANTS - 3, ld=0.5, block=5, seed=2 * seed + 1
    )
    return gp.Cohort.from_numpy(np.hstack([causal.to_numpy(), others.to_numpy()]), variants=NAMES)


def risks(model: str, ratio: float) -> tuple[float, float]:
    """The paper's Table 1."""
    original = 0.691 / (1 + CARRIERS / PEOPLE * (ratio - 1))
    others = {"original": original, "equal": 1 / (1 + ratio), "rare": 0.05}[model]
    return others, others * ratio


def chi_square(cohort: gp.Cohort, threads: int) -> Row:
    """As -log10 p. Like the paper, we check p-values under 1e-5 by the exact test."""
    cohort = cohort.with_groups(None)  # the paper tests exact copies as if they were unrelated
    tests = gp.associate(cohort, "genotypic", threads=threads)
    merits = tests["neg_log10_p"].fill_null(0).to_numpy(writable=True)
    if (merits > 5).any():
        exact = gp.associate(cohort.filter_variants(merits > 5), "exact", threads=threads)
        merits[merits > 5] = exact["neg_log10_p"]
    # GeneRaVE is additive. The trend test shows how much of its lead comes from that alone.
    trend = gp.associate(cohort, "trend", threads=threads)["neg_log10_p"].fill_null(0).to_numpy()
    row = {}
    for prefix, values in ("", merits), ("trend ", trend):
        row[f"{prefix}causal"] = values[:3].tolist()
        row[f"{prefix}null"] = np.sort(values[3:])[-NULLS_KEPT:].tolist()
    return row


def error_rates(study: Study, cohort: gp.Cohort, seed: int) -> Row:
    three, is_case = cohort.take_variants(np.arange(3)), cohort.samples["outcome"].to_numpy()
    phasing = Phasing.of(three.genotypes)
    pairs = phasing.pairs[phasing.likeliest(), 1:]
    designs = [
        cohort.samples["carrier"].to_numpy()[:, None],
        np.column_stack([(pairs == each).any(axis=1) for each in range(8)]),
        three.to_numpy(),
        np.column_stack([phasing.expected(each, "dominant") for each in range(8)]),
    ]
    folds, rates = assign_folds(Binary(is_case), None, FOLDS, seed=seed), {}
    for name, design in zip(SCENARIOS, (d.astype(float) for d in designs), strict=True):
        wrong = 0
        for out in (folds == fold for fold in range(FOLDS)):
            # A trace of ridge keeps absent and separating haplotypes finite.
            fit = Binary(is_case[~out]).fit(design[~out], ridge=1e-3)
            wrong += ((fit.predictor(design[out]) > 0) != is_case[out]).sum()
        rates[name] = wrong / len(is_case)
    held_out = gp.cross_validate(
        METHODS["GeneRaVE"], cohort, folds=FOLDS, seed=seed, threads=study.threads
    ).predictions
    return rates | {"GeneRaVE": ((held_out["probability"] > 0.5) != held_out["outcome"]).mean()}


def replicate(study: Study, seed: int) -> Iterator[Row]:
    base = base_cohort(seed)
    for place, arm in enumerate(ARMS):
        model, size, *exact = arm.split()
        keep = None if exact else CAUSAL
        cohort = gp.simulate.enlarge(base, copies=int(size) // PEOPLE, keep=keep, seed=seed)
        for ratio in RATIOS[model == "rare" :]:
            options = {"causal": CAUSAL, "haplotype": "000", "risks": risks(model, ratio)}
            people = gp.simulate.haplotype(cohort, **options, seed=100 * seed + place).cohort
            row = {"arm": arm, X: float(ratio), **chi_square(people, study.threads)}
            row["carriers"] = people.samples["carrier"].mean()
            for name, method in METHODS.items():
                if place == 0 or name == "GeneRaVE":
                    used = method.fit(people, threads=study.threads).variants["variant_id"]
                    found = used.is_in(CAUSAL).sum()
                    row |= {f"{name} true": found, f"{name} false": len(used) - found}
            if place == 0:
                row |= error_rates(study, people, seed)
            yield row


def passing(column: str, threshold: float) -> pl.Expr:
    return pl.col(column).list.eval(pl.element() > threshold).list.sum().cast(pl.Int64)


def with_thresholds(cell: pl.DataFrame) -> pl.DataFrame:
    """The matched threshold passes as many null variants, over all replicates, as GeneRaVE kept."""
    bonferroni = -np.log10(0.05 / VARIANTS)
    matched, trend = (
        np.sort(np.concatenate(cell[name].to_list()))[::-1][cell["GeneRaVE false"].sum()]
        for name in ("null", "trend null")
    )
    return cell.with_columns(
        passing("causal", bonferroni).alias("Bonferroni true"),
        passing("null", bonferroni).alias("Bonferroni false"),
        passing("causal", matched).alias("matched true"),
        (pl.col("GeneRaVE true") - passing("causal", matched)).alias("lead"),
        (pl.col("GeneRaVE true") - passing("trend causal", trend)).alias("lead over trend"),
    )


def report(study: Study, runs: pl.DataFrame) -> None:
    runs = pl.concat(map(with_thresholds, runs.partition_by("arm", X, maintain_order=True)))
    columns = ["GeneRaVE true", "GeneRaVE false", "Bonferroni true", "Bonferroni false"]
    leads = ["lead", "lead over trend"]
    show(runs, ["arm", X], dict.fromkeys([*columns, "matched true", *leads], 2))
    show(
        runs.group_by(X, "replicate", maintain_order=True).agg(pl.mean(*leads)),
        [X],
        dict.fromkeys(leads, 3),
    )
    first, errors = runs.filter(arm=ARMS[0]), [*SCENARIOS, "GeneRaVE"]
    show(first, [X], {"paper's prior true": 2, "paper's prior false": 0, "carriers": 3})
    show(first, [X], dict.fromkeys(errors, 3))

    figure, (selected, roc, wrong) = panels(3)
    curves(selected, first, X, [*columns[::2], "matched true"], "causal variants selected")
    curves(wrong, first, X, errors, "cross-validated error rate")
    for axes in selected, wrong:
        log_ticks(axes, [1, 2, 5, 10, 40])
    for ratio in RATIOS[1:5]:
        cell = first.filter(pl.col(X) == ratio)
        causal, nulls = (np.concatenate(cell[name].to_list()) for name in ("causal", "null"))
        thresholds = np.sort(nulls)[::-1][: 10 * len(cell)]
        true = (causal > thresholds[:, None]).mean(axis=1)
        (line,) = roc.plot(np.arange(len(true)) / len(cell), true, label=f"ratio {ratio:g}")
        point = cell["GeneRaVE false"].mean(), cell["GeneRaVE true"].mean() / 3
        roc.plot(*point, "o", color=line.get_color(), markeredgecolor="white")
    roc.set(xlabel="false selections", ylabel="share of causal variants")
    roc.set_title("chi-square (lines), GeneRaVE (dots)", fontsize="medium")
    for axes in figure.axes:
        legend(axes)
    study.save(figure)


if __name__ == "__main__":
    study = Study.from_command_line("generave", __doc__, (40, 1000))
    report(study, study.run(replicate))
