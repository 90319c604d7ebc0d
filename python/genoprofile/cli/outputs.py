"""The files that a command is to write, checked before it starts to work."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from genoprofile.cli.console import pipe
from genoprofile.cli.options import Reading
from genoprofile.errors import InputError
from genoprofile.runtime.files import check_target, replacing, writing_to

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from genoprofile.data import Cohort

Table = Annotated[
    Path, Parameter(help="The table to write: .tsv, .csv, .parquet, or - for standard output.")
]
Prepare = Annotated[
    bool,
    Parameter(
        negative="--no-prepare",
        help="Guard against relatives, ancestry, sex and batch effects.",
    ),
]
Plot = Annotated[Path | None, Parameter(help="Also draw the result: .png, .pdf or .svg.")]


@dataclass
class Outputs:
    tables: list[Path | None]
    pictures: list[Path | None]
    overwrite: bool

    def read(
        self, reading: Reading, files: list[Path], threads: int | None, *others: Path | None
    ) -> Cohort:
        """The cohort, once it is sure that the outputs spare its files and `others`."""
        self.check([*files, *filter(None, others)])
        cohort = reading.read(files, threads)
        self.check(list(cohort.inputs))
        return cohort

    def check(self, inputs: list[Path]) -> None:
        paths = [path for path in (*self.tables, *self.pictures) if path and str(path) != "-"]
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError(f"Two results would have one name: {', '.join(map(str, paths))}.")
        for path in paths:
            if path in self.pictures and path.suffix.lower() not in (".png", ".pdf", ".svg"):
                raise InputError(f"{path}: a picture's name ends in .png, .pdf or .svg.")
            check_target(path, overwrite=self.overwrite, inputs=inputs)

    def table(self, table: pl.DataFrame, path: Path) -> None:
        from genoprofile.io.tables.writer import write_table
        from genoprofile.runtime.display import counted

        if str(path) == "-":
            with TemporaryDirectory() as folder, writing_to(Path("Standard output")):
                write_table(table, text := Path(folder, "table.tsv"), overwrite=False)
                pipe(text.read_bytes())
            return
        write_table(table, path, overwrite=self.overwrite)
        print(f"Wrote {counted(len(table), 'row')} to {path}")

    def picture(self, figure: Figure, path: Path) -> None:
        with replacing(path, overwrite=self.overwrite) as partial:
            figure.savefig(partial, format=path.suffix[1:].lower(), dpi=150)
        print(f"Wrote {path}")


def beside(prefix: Path, ending: str) -> Path:
    return Path(f"{prefix}.{ending}")
