"""The options of the commands that open models and files of weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from genoprofile.cli.options import Reading
from genoprofile.errors import InputError

if TYPE_CHECKING:
    from genoprofile.data import Cohort
    from genoprofile.models.model import Model


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class Opening:
    """How to open a model.

    Parameters
    ----------
    columns
        Columns of weights whose names do not show their meaning: `beta=b,effect_allele=A2`.
    chain
        A chain file that lifts the model to the genome build of the genotypes.
    reference
        The genotypes of a reference panel, for `z_score` and `percentile`. It may be repeated.
    """

    columns: list[str] | None = None
    chain: Path | None = None
    reference: list[Path] | None = None

    def opened(self, sources: list[Path]) -> dict[str, Model]:
        from genoprofile.models.opening import named_models

        pairs = [pair.partition("=") for item in self.columns or [] for pair in item.split(",")]
        if not all(mark for _, mark, _ in pairs):
            raise InputError("--columns takes MEANING=NAME, as in beta=b,effect_allele=A2.")
        models = named_models(sources, {meaning.strip(): name for meaning, _, name in pairs})
        return {name: m.lifted(self.chain) if self.chain else m for name, m in models.items()}

    def panel(self, reading: Reading, threads: int | None) -> Cohort | None:
        from genoprofile.io.read import read

        if not self.reference:
            return None
        return read(self.reference, autosomes=reading.autosomes, threads=threads)
