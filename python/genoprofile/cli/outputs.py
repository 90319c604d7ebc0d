"""The files that a command is to write, checked before it starts to work."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from genoprofile.cli.options import Reading
from genoprofile.errors import InputError

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from genoprofile.data import Cohort

Table = Annotated[Path, Parameter(help="The table to write: .tsv, .csv or .parquet.")]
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
        self._check([*files, *filter(None, others)])
        cohort = reading.read(files, threads)
        self._check(list(cohort.inputs))
        return cohort

    def _check(self, inputs: list[Path]) -> None:
        from genoprofile.runtime.files import check_target

        paths = [path for path in (*self.tables, *self.pictures) if path]
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError(f"Two results would have one name: {', '.join(map(str, paths))}.")
        for path in paths:
            if path in self.pictures and path.suffix.lower() not in (".png", ".pdf", ".svg"):
                raise InputError(f"{path}: a picture's name ends in .png, .pdf or .svg.")
            check_target(path, overwrite=self.overwrite, inputs=inputs)

    def table(self, table: pl.DataFrame, path: Path) -> None:
        from genoprofile.io.tables.writer import write_table
        from genoprofile.runtime.display import counted

        write_table(table, path, overwrite=self.overwrite)
        print(f"Wrote {counted(len(table), 'row')} to {path}")

    def picture(self, figure: Figure, path: Path) -> None:
        from genoprofile.runtime.files import replacing

        with replacing(path, overwrite=self.overwrite) as partial:
            figure.savefig(partial, format=path.suffix[1:].lower(), dpi=150)
        print(f"Wrote {path}")


def beside(prefix: Path, ending: str) -> Path:
    return Path(f"{prefix}.{ending}")
