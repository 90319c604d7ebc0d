"""AUC-RF against varSelRF's rule: causal variants selected, and test AUC."""

from collections.abc import Iterator

import polars as pl

import genoprofile as gp
from benches.studies.common import Row, Study, curves, legend, panels, show

METHODS = {
    "AUC-RF": gp.AUCRF(),
    "varSelRF": gp.AUCRF(criterion="error"),
    "AUC-RF, unbalanced": gp.AUCRF(balanced=False),
}
CASE_SHARES = {"1:1": 0.5, "1:9": 0.1}
RATIOS = [1.1, 1.3, 1.5]
CAUSAL, NULL = 50, 1000
X = "relative risk"


def replicate(study: Study, seed: int) -> Iterator[Row]:
    people = 4000 if study.full else 2000
    genome = gp.simulate.genotypes(samples=1, variants=CAUSAL + NULL, maf=(0.1, 0.3), seed=seed)
    for design, share in CASE_SHARES.items():
        cases = round(share * people)
        for ratio in RATIOS:
            disease = gp.simulate.risk(genome, causal=CAUSAL, relative_risk=ratio, seed=seed)
            sizes = {"cases": cases, "controls": people - cases, "replicates": 1}
            for name, method in METHODS.items():
                if name.endswith("unbalanced") and 2 * cases == people:
                    continue  # with equal classes, it is AUC-RF
                # One seed gives both methods the same people.
                found = gp.power(disease, method, **sizes, seed=seed, threads=study.threads)
                figures = found.replicates.drop(*sizes, strict=False).row(0, named=True)
                yield {"cases:controls": design, X: ratio, "method": name, **figures}


def report(study: Study, runs: pl.DataFrame) -> None:
    keys = ["cases:controls", X]
    runs = runs.with_columns(causal=CAUSAL * pl.col("recovery"))
    runs = runs.sort(keys, maintain_order=True)
    show(runs, [*keys, "method"], {"causal": 1, "false_selections": 1, "auc": 3, "best_auc": 3})
    aucs = runs.pivot("method", index=[*keys, "replicate", "best_auc"], values="auc")
    aucs = aucs.rename({"best_auc": "true risk"})
    show(aucs.with_columns(lead=pl.col("AUC-RF") - pl.col("varSelRF")), keys, {"lead": 3})
    figure, row = panels(len(CASE_SHARES), share_y=True)
    for axes, design in zip(row, CASE_SHARES, strict=True):
        part = aucs.filter(pl.col("cases:controls") == design)
        shown = [name for name in ("true risk", *METHODS) if part[name].count()]
        curves(axes, part, X, shown, f"cases to controls {design}")
        axes.set_xticks(RATIOS)
    row[0].set(ylabel="test AUC", ylim=(0.48, 1))
    legend(row[1])
    study.save(figure)


if __name__ == "__main__":
    study = Study.from_command_line("aucrf", __doc__, (20, 100))
    report(study, study.run(replicate))
