from pathlib import Path

from genoprofile.cli.options import Overwrite, Seed, Threads
from genoprofile.cli.profile import announce

TRUTH = "demo_truth.tsv"


def demo(
    *,
    out: Path = Path("demo-results"),
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a small cohort with a known disease, and profile it.

    Parameters
    ----------
    out
        The folder for the results. Those of an earlier demo are replaced.
    """
    import genoprofile as gp
    from genoprofile.io.tables.writer import write_table

    population = gp.simulate.genotypes(samples=2000, variants=100, maf=(0.3, 0.5), seed=seed)
    disease = gp.simulate.interaction(
        population, order=2, relative_risk=4, single=6, single_relative_risk=1.7, seed=seed
    )
    cohort = disease.sample(cases=600, controls=600, seed=seed, threads=threads)
    print(cohort)
    overwrite = overwrite or _holds_demo(out)
    study = gp.profile(cohort, out=out, overwrite=overwrite, seed=seed, threads=threads)
    write_table(disease.causal, out / TRUTH, overwrite=True)
    announce(study, out)

    causal, used = disease.causal["variant_id"], set(study.model.variants["variant_id"])
    print(
        f"\nThe truth: the disease has one interacting pair and {len(causal) - 2} single loci "
        f"({', '.join(causal)}), and the best possible AUC is {disease.best_auc:.3f}. "
        f"The model holds {len(used.intersection(causal))} of these {len(causal)}."
    )


def _holds_demo(out: Path) -> bool:
    """The truth is written last, so a later summary is that of some other study."""
    try:
        return (out / TRUTH).stat().st_mtime_ns >= (out / "summary.json").stat().st_mtime_ns
    except OSError:
        return False
