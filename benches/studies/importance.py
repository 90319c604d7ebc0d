"""How stable the forest's three importances are, and how high they rank ten causal variants."""

from collections.abc import Iterator

import polars as pl

import genoprofile as gp
from benches.studies.common import Row, Study, curves, legend, log_ticks, panels, show

IMPORTANCES = {"MDG": "gini", "MDA": "permutation", "corrected": "corrected"}
# The allele frequencies, and the relative risk.
ARMS = {
    "equal frequencies": (0.3, 1.3),
    "mixed frequencies": ((0.05, 0.5), 1.3),
    "mixed, no signal": ((0.05, 0.5), 1.0),
}
TOPS = [10, 20, 50, 100]


def replicate(study: Study, seed: int) -> Iterator[Row]:
    each, repeats = (2000, 100) if study.full else (1000, 3)
    for arm, (maf, ratio) in ARMS.items():
        genome = gp.simulate.genotypes(samples=1, variants=1000, maf=maf, seed=seed)
        disease = gp.simulate.risk(genome, causal=10, relative_risk=ratio, seed=seed)
        cohort = disease.sample(cases=each, controls=each)
        for name, importance in IMPORTANCES.items():
            forest = gp.RandomForest(importance=importance, seed=seed)
            found = forest.stability(cohort, repeats=repeats, top=TOPS, threads=study.threads)
            ranks = found.ranks.join(disease.causal, "variant_id", "semi")["rank"]
            for top, overlap in found.overlap.rows():
                figures = {"overlap": overlap, "causal": (ranks <= top).mean()}
                yield {"arm": arm, "importance": name, "top": top, **figures}


def report(study: Study, runs: pl.DataFrame) -> None:
    wide = runs.pivot("top", index=["arm", "importance", "replicate"])
    names = [f"{figure}_{top}" for figure in ("overlap", "causal") for top in TOPS[:3]]
    show(wide, ["arm", "importance"], dict.fromkeys(names, 2))
    figure, row = panels(len(ARMS), share_y=True)
    overlaps = runs.pivot("importance", index=["arm", "top", "replicate"], values="overlap")
    for axes, arm in zip(row, ARMS, strict=True):
        curves(axes, overlaps.filter(arm=arm), "top", list(IMPORTANCES), arm)
        log_ticks(axes, TOPS)
    row[0].set(ylabel="share that stays in the top", ylim=(0, 1))
    legend(row[0])
    study.save(figure)


if __name__ == "__main__":
    study = Study.from_command_line("importance", __doc__, (40, 100))
    report(study, study.run(replicate))
