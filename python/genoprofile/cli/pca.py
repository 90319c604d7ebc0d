from pathlib import Path

from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Outputs, Plot, Table


def pca(
    files: Files,
    /,
    *,
    out: Table = Path("components.tsv"),
    components: int = 10,
    prune: bool = False,
    loadings: Path | None = None,
    project: Path | None = None,
    plot: Plot = None,
    reading: Reading = Reading(),  # noqa: B008
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Compute principal components, as a table that --covariate-table takes.

    Parameters
    ----------
    components
        How many to compute.
    prune
        Prune the variants for LD first, so that no region makes a component of its own.
    loadings
        Also write the table that places new people on these components.
    project
        Compute nothing new: place these people by the loadings of an earlier run.
    """
    import genoprofile as gp

    if project and (loadings or prune):
        raise gp.InputError("--project uses earlier loadings: leave out --loadings and --prune.")
    outputs = Outputs([out, loadings], [plot], overwrite)
    cohort = outputs.read(reading, files, threads, project)
    if project:
        scores = gp.Projection.read(project).project(cohort, threads=threads)
    else:
        cohort = gp.ld_prune(cohort, threads=threads) if prune else cohort
        found = gp.pca(cohort, components, seed=seed, threads=threads)
        print(found)
        scores = found.scores
        if loadings:
            outputs.table(found.projection.table, loadings)
    outputs.table(scores, out)
    if plot:
        from genoprofile.plots import structure

        outputs.picture(structure.components(scores, y="pc2" if "pc2" in scores else "pc1"), plot)
