"""The options that commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from genoprofile.cohort import Cohort

Files = Annotated[
    list[Path], Parameter(help="The genotypes: one file, or one for each chromosome.")
]
Threads = Annotated[int | None, Parameter(help="Threads to use; by default, all available cores.")]
Seed = Annotated[int, Parameter(help="The seed of all random choices.")]
Overwrite = Annotated[bool, Parameter(help="Replace earlier results.")]


@Parameter(name="*", group="Input")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the cohort."""

    def read(self, files: list[Path], threads: int | None) -> "Cohort":
        """Reads the cohort, and prints what was read."""
        from genoprofile.io import read

        cohort = read(files[0])
        print(cohort)
        return cohort
