from pathlib import Path

from genoprofile.cli.console import pipe
from genoprofile.cli.options import Overwrite, Reading, Threads
from genoprofile.cli.scores import Opening
from genoprofile.errors import InputError, examples


def export(
    model: Path,
    /,
    *,
    out: Path,
    opening: Opening = Opening(),  # noqa: B008
    build: str | None = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model's weights as a PGS Catalog file, or save it with a reference or lifted.

    Parameters
    ----------
    model
        A saved model or a file of weights.
    out
        The scoring file to write, which `plink2 --score` applies; or a name that ends in .model.
    build
        The genome build, such as GRCh38, for the scoring file's header.
    """
    from genoprofile.models.export import scoring_file
    from genoprofile.runtime.display import counted
    from genoprofile.runtime.files import check_target

    is_piped = str(out) == "-"
    if not is_piped:
        check_target(out, overwrite=overwrite, inputs=[model])
    (name, opened), *others = opening.opened([model]).items()
    if others:
        raise InputError(
            f"{model} holds several scores ({examples([name, *dict(others)])}). Choose one with "
            "--columns beta=NAME."
        )
    panel = opening.panel(Reading(), threads)
    if panel and not is_piped:
        check_target(out, overwrite=overwrite, inputs=panel.inputs)
    if out.suffix == ".model":
        opened = opened.with_reference(panel, threads=threads) if panel else opened
        print(opened.save(out, overwrite=overwrite))
        return
    opened = opened.with_frequencies(panel, threads=threads) if panel else opened
    if is_piped:
        pipe(scoring_file(opened, name, build))
    else:
        opened.write_score(out, build=build, overwrite=overwrite)
        print(f"Wrote the weights of {counted(len(opened.variants), 'variant')} to {out}")
