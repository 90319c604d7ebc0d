"""Penalised and Bayesian regression against C+T, on liabilities with h2 = 0.8."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np
import polars as pl

import genoprofile as gp
from benches.studies.common import Row, Study, curves, legend, log_ticks, panels, show
from genoprofile.outcomes import roc as metrics

CAUSAL = [30, 300, 3000]
PAPER = {"people": 6000, "variants": 281_000}
SCALED = {"people": 3000, "variants": 20_000}
TEST_PEOPLE, PREVALENCE, BLOCK = 2000, 0.3, 20
STRINGENT = -np.log10(5e-8)
LEVELS = np.sort([0, STRINGENT, *np.geomspace(0.1, 100, 100)])[::-1]  # of -log10 p
SHOWN = ["lasso", "Bayesian", "triple", "PRS-max", "PRS-stringent", "PRS-all"]


@dataclass(frozen=True)
class Design:
    arm: str
    causal: int
    people: int
    variants: int


def designs(study: Study, seed: int) -> list[Design]:
    size = PAPER if study.full else SCALED
    chosen = [Design(arm, causal, **size) for arm in ("simple", "fancy") for causal in CAUSAL]
    chosen += [Design("correlated", 30, **size), Design("Laplace", 300, **size)]
    chosen += [Design("size", 300, size["people"] // part, size["variants"]) for part in (6, 2)]
    if not study.full:
        chosen += [Design("paper", causal, **PAPER) for causal in CAUSAL]
    return chosen


def disease_of(design: Design, seed: int) -> gp.simulate.Disease:
    genome = gp.simulate.genotypes(
        samples=1, variants=design.variants, ld=0.7, block=BLOCK, seed=seed
    )
    causal = design.causal
    if design.arm == "correlated":
        causal = genome.variants["variant_id"][: 3 * BLOCK].sample(causal, seed=seed)
    return gp.simulate.liability(
        genome,
        causal=causal,
        h2=0.8,
        prevalence=PREVALENCE,
        effects="laplace" if design.arm == "Laplace" else "gaussian",
        model="fancy" if design.arm == "fancy" else "simple",
        seed=seed,
    )


def scores_by_threshold(training: gp.Cohort, test: gp.Cohort, threads: int) -> np.ndarray:
    """Levels x people. One clumping serves all thresholds, since it goes by significance."""
    leaders = (
        gp.ClumpThreshold(threshold="all").fit(training, threads=threads, prepare=False).variants
    )
    rows = leaders.join(test.variants.with_row_index(), "variant_id", maintain_order="left")
    ends = np.searchsorted(-leaders["neg_log10_p"].to_numpy(), -LEVELS, side="right")
    counts = test.take_variants(rows["index"].to_numpy()).to_numpy(threads=threads)
    betas = leaders["beta"].to_numpy()
    return np.cumsum([counts[:, a:b] @ betas[a:b] for a, b in pairwise([0, *ends])], axis=0)


def replicate(study: Study, seed: int) -> Iterator[Row]:
    for design in designs(study, seed):
        disease = disease_of(design, seed)
        training, test = (
            disease.sample(cases=(cases := round(PREVALENCE * n)), controls=n - cases, seed=part)
            for part, n in enumerate([design.people, TEST_PEOPLE])
        )
        by_level = scores_by_threshold(training, test, study.threads)
        scores = {
            "true risk": [test.samples["risk"].to_numpy()],
            "PRS-max": by_level,
            "PRS-stringent": by_level[LEVELS == STRINGENT],
            "PRS-all": by_level[-1:],
        }
        methods = {"lasso": gp.PenalizedRegression(), "Bayesian": gp.BayesianRegression()}
        if design.arm not in ("paper", "size"):
            methods["triple"] = gp.PenalizedRegression(coding="triple")
        for name, method in methods.items():
            model = method.fit(training, threads=study.threads, prepare=False)
            scores[name] = [model.predict(test, threads=study.threads)["score"].to_numpy()]
        is_case = test.samples["outcome"].to_numpy()
        for measure in metrics.auc, metrics.partial_auc:
            areas = {name: [measure(s, is_case) for s in some] for name, some in scores.items()}
            best = {name: max(values) for name, values in areas.items()}
            yield asdict(design) | {"measure": measure.__name__, "curve": areas["PRS-max"]} | best


def report(study: Study, runs: pl.DataFrame) -> None:
    runs = runs.with_columns(lead=pl.col("lasso") - pl.col("PRS-max"))
    runs = runs.with_columns((pl.col("triple") - pl.col("lasso")).alias("triple's lead"))
    runs = runs.with_columns((pl.col("Bayesian") - pl.col("PRS-max")).alias("Bayesian lead"))
    columns = ["true risk", *SHOWN, "lead", "Bayesian lead", "triple's lead"]
    for measure, digits in ("auc", 3), ("partial_auc", 4):
        print(measure)
        part = runs.filter(measure=measure)
        show(part, ["arm", "causal", "people"], dict.fromkeys(columns, digits))

    aucs = runs.filter(measure="auc")
    simple = aucs.filter(arm="simple")
    figure, (causal, size, threshold) = panels(3, share_y=True)
    without_triple = [name for name in SHOWN if name != "triple"]
    curves(causal, simple, "causal", without_triple, "simple liability")
    causal.set(xlabel="causal variants", ylabel="test AUC")
    log_ticks(causal, CAUSAL)
    sized = pl.concat([aucs.filter(arm="size"), simple.filter(causal=300)])
    curves(size, sized, "people", without_triple, "300 causal variants")
    for count in CAUSAL:
        curve = np.mean(simple.filter(causal=count)["curve"].to_list(), axis=0)
        threshold.plot(LEVELS[:-1], curve[:-1], label=f"{count:,} causal")
    threshold.set_title("C+T", fontsize="medium")
    threshold.set_xlabel("threshold, as -log10 p")
    log_ticks(threshold, [0.1, 1, 10, 100])
    legend(size)
    legend(threshold)
    study.save(figure)


if __name__ == "__main__":
    study = Study.from_command_line("polygenic", __doc__, (12, 100))
    report(study, study.run(replicate))
