"""A fitted null model with a random effect, and its file."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from genoprofile.association.mixed.effects import Effects
from genoprofile.association.mixed.kinship import NONE
from genoprofile.association.mixed.spectrum import Subspace
from genoprofile.association.null_model import NullModel
from genoprofile.association.scan import Statistic, Test
from genoprofile.data import Cohort
from genoprofile.data.columns import ID_COLUMNS
from genoprofile.data.ploidy import ONE_COPY_IN
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.joins import People
from genoprofile.outcomes import Binary, Quantitative, Survival
from genoprofile.runtime.display import Summarized, counted
from genoprofile.runtime.files import PathLike, replacing
from genoprofile.stats.arrays import Floats, Rows, floats

FORMAT = 1
OUTCOMES = {outcome.kind: outcome for outcome in (Binary, Quantitative, Survival)}


@dataclass(frozen=True, eq=False)
class Stratum:
    """Traits that share their people, and so their kinship matrix."""

    fixed: Floats  # orthonormal rows that span the covariates
    subspace: Subspace
    nulls: dict[str, NullModel]
    effects: dict[str, Effects]

    def tests(self, chromosome: int, is_x: bool, statistic: Statistic) -> dict[str, Test]:
        directions = floats(np.vstack([self.fixed, self.subspace.directions(chromosome)]))
        return {
            name: Test(null, statistic, self.effects[name].without(chromosome, directions, is_x))
            for name, null in self.nulls.items()
        }


@dataclass(frozen=True, eq=False, repr=False)
class MixedModel(Summarized):
    """The null model of `test="mixed"`, as `fit_mixed_model` gives it and `associate` reuses it.

    It holds each person's ID, outcome and covariates, so it is as private as the study's data.

    Example:
        >>> people = gp.simulate.genotypes(samples=100, variants=1200)
        >>> cohort = gp.simulate.liability(people, causal=3).cohort
        >>> gp.fit_mixed_model(cohort, prepare=False).save("null.mixed")
        >>> gp.MixedModel.load("null.mixed").outcomes["kind", "n"].row(0)
        ('binary', 100)
    """

    samples: pl.DataFrame  # the IDs of the people to whom the null models' `people` refer
    reasons: Mapping[str, str]  # for the test of each outcome; a cohort's own has the name ""
    chromosomes: Mapping[str, int]
    strata: tuple[Stratum, ...]
    notes: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()  # the files read, which nothing may overwrite
    rows: Rows | None = None  # of `samples` in the cohort that was fitted; a file has none

    @property
    def nulls(self) -> dict[str, NullModel]:
        """Of the covariates alone, by outcome."""
        found = {name: null for stratum in self.strata for name, null in stratum.nulls.items()}
        return {name: found[name] for name in self.reasons}

    @property
    def outcomes(self) -> pl.DataFrame:
        """For each outcome: `n`, `heritability` on the observed scale, and how the fit went."""
        effects = {name: each for s in self.strata for name, each in s.effects.items()}
        return pl.DataFrame(
            {
                "outcome": name or "outcome",
                "kind": null.outcome.kind,
                "n": len(null.people),
                "heritability": effects[name].heritability,
                "bayesian": effects[name].is_bayesian,
                "converged": effects[name].has_converged,
            }
            for name, null in self.nulls.items()
        )

    def _summary(self) -> list[str]:
        people, outcomes = (
            counted(len(self.samples), "sample"),
            counted(len(self.reasons), "outcome"),
        )
        return [f"Mixed model of {outcomes} in {people}", *self.notes]

    def _preview(self) -> pl.DataFrame:
        return self.outcomes

    def parts(self, variants: pl.DataFrame, statistic: Statistic) -> list[tuple[Rows, list[Test]]]:
        """Each chromosome's variants, with the tests that leave it out of the random effect."""
        on_x = NONE - 1
        numbers = {**dict.fromkeys(ONE_COPY_IN, on_x), **self.chromosomes}
        left_out = (
            variants["chrom"].replace_strict(numbers, default=NONE).fill_null(NONE).to_numpy()
        )
        parts = []
        for number in np.unique(left_out).tolist():
            found = [s.tests(max(number, NONE), number == on_x, statistic) for s in self.strata]
            tests = {name: test for each in found for name, test in each.items()}
            parts.append(
                (np.flatnonzero(left_out == number), [tests[name] for name in self.reasons])
            )
        return parts

    def matched(self, cohort: Cohort) -> Cohort:
        """The cohort's people in the model's order."""
        if cohort.samples[ID_COLUMNS].equals(self.samples):
            return cohort
        rows = rows_in(cohort, self.samples, "the genotypes to test")
        if rows.has_nulls():
            absent = self.samples["sample_id"].filter(rows.is_null())
            raise InputError(
                f"The genotypes to test lack {counted(len(absent), 'sample')} of the null model: "
                f"{examples(absent)}. Fit it on the people whom both have (--keep)."
            )
        return cohort.take_samples(rows.to_numpy().astype(np.intp))

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes the model for its owner alone to read, since it holds each person's outcome.

        Args:
            path: The file to write.
            overwrite: Whether to replace an earlier one.
        """
        arrays: dict[str, Any] = {}
        numbers: dict[int, str] = {}

        def kept(array: Any) -> Any:
            """Arrays become names, and one that traits share is written once."""
            if not isinstance(array, np.ndarray):
                return array
            arrays[numbers.setdefault(id(array), f"array{len(numbers)}")] = array
            return {"array": numbers[id(array)]}

        def record(value: Any, **others: Any) -> dict[str, Any]:
            return {
                field.name: kept(getattr(value, field.name)) for field in fields(value)
            } | others

        strata = [
            {
                "fixed": kept(stratum.fixed),
                "subspace": record(stratum.subspace),
                "nulls": {
                    name: record(null, outcome=[null.outcome.kind, record(null.outcome)])
                    for name, null in stratum.nulls.items()
                },
                "effects": {name: record(each) for name, each in stratum.effects.items()},
            }
            for stratum in self.strata
        ]
        samples = self.samples.to_dict(as_series=False)
        manifest = record(
            replace(self, rows=None), format=FORMAT, samples=samples, strata=strata, inputs=[]
        )
        arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
        with replacing(path, overwrite=overwrite, inputs=self.inputs) as partial:
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Reads what `save` wrote.

        Args:
            path: The file.

        Returns:
            The model.
        """
        try:
            return replace(cls._read(Path(path)), inputs=(Path(path),))
        except OSError as error:
            raise InputError(f"{path} could not be read: {error.strerror or error}") from error
        except (ValueError, LookupError, TypeError, AttributeError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a mixed model, or is damaged: {error}") from error

    @classmethod
    def _read(cls, path: Path) -> Self:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > path.stat().st_size:
                raise ValueError("it unpacks to more than its size")
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)

        def restored(node: dict[str, Any]) -> Any:
            return arrays[node["array"]] if isinstance(node.get("array"), str) else node

        manifest = json.loads(arrays["manifest"].tobytes(), object_hook=restored)
        if (found := manifest["format"]) != FORMAT:
            raise ValueError(f"its format is {found!r}, and this genoprofile reads {FORMAT}")
        samples = pl.DataFrame(manifest["samples"], dict.fromkeys(ID_COLUMNS, pl.String))
        strata = tuple(_stratum(each, len(samples)) for each in manifest["strata"])
        notes = tuple(manifest["notes"])
        model = cls(samples, manifest["reasons"], manifest["chromosomes"], strata, notes)
        model.parts(pl.DataFrame({"chrom": [*model.chromosomes, "X"]}), "score")
        return model


def _stratum(saved: dict[str, Any], samples: int) -> Stratum:
    nulls = {}
    for name, null in saved["nulls"].items():
        kind, columns = null["outcome"]
        nulls[name] = NullModel(**null | {"outcome": OUTCOMES[kind](**columns)})
        lengths = {len(column) for column in columns.values() if column is not None}
        if lengths != {len(null["people"])} or null["people"].max() >= samples:
            raise ValueError("its outcomes are not those of its people")
    effects = {name: Effects(**each) for name, each in saved["effects"].items()}
    return Stratum(saved["fixed"], Subspace(**saved["subspace"]), nulls, effects)


def rows_in(cohort: Cohort, samples: pl.DataFrame, origin: str) -> pl.Series:
    """For each of the samples, its row in the cohort by ID, or null."""
    return People(cohort.samples[ID_COLUMNS], pl.DataFrame(), origin).rows_for(samples)[0]
