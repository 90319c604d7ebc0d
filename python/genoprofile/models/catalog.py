"""Published scores: PGS Catalog files, and other programs' weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import tidy_variants
from genoprofile.data.inheritance import CODINGS
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables.cells import name_key
from genoprofile.io.tables.reader import is_path
from genoprofile.io.tables.weights import Effect, WeightTable
from genoprofile.io.tables.weights_layouts import DOSAGE_WEIGHTS
from genoprofile.matching.liftover import ANY_SPECIES
from genoprofile.matching.strand import FEWEST_CALLS
from genoprofile.models.linear import LinearScorer, expected_amounts
from genoprofile.models.model import Model
from genoprofile.models.scorer import LARGEST
from genoprofile.runtime.display import counted
from genoprofile.runtime.files import PathLike
from genoprofile.runtime.forks import refuse_fork
from genoprofile.stats.arrays import Floats, Rows

UNNAMED = "Polygenic score"
_RATIOS = ("or", "hr", "oddsratio", "hazardratio")


def read_score(
    path: PathLike | Any,
    *,
    columns: Mapping[str, str] | None = None,
    chain: PathLike | None = None,
    reference: Cohort | None = None,
    threads: int | None = None,
) -> Model:
    """Opens a PGS Catalog scoring file, or any program's weights, as a model.

    Args:
        path: A file or a frame.
        columns: The columns whose names do not show their meaning, such as `{"beta": "asthma"}`.
        chain: A chain file that lifts the positions to the cohort's genome build.
        reference: A cohort that gives the allele frequencies which the file lacks.
        threads: Threads to use; by default, all available cores.

    Returns:
        A model whose `score` is the sum of the weights. Its notes say which columns were taken.

    Example:
        >>> weights = pl.DataFrame({"SNP": ["rs1", "rs2"], "A1": ["A", "T"], "OR": [1.0, 2.0]})
        >>> gp.read_score(weights).variants["variant_id", "weight"].rows()
        [('rs2', 0.6931471805599453), ('rs1', 0.0)]
    """
    scores = read_scores(path, columns)
    if len(scores) > 1:
        raise InputError(
            f"{path if is_path(path) else 'The table'} holds several scores "
            f"({examples(score.method for score in scores)}). genoprofile.score applies them all, "
            "and columns={'beta': NAME} takes one column of weights."
        )
    model = best_first(scores[0]) if chain is None else best_first(scores[0]).lifted(chain)
    return model if reference is None else _with_reference_frequencies(model, reference, threads)


def read_scores(source: Any, columns: Mapping[str, str] | None = None) -> list[Model]:
    """Every score of a file, each with its variants in the file's order."""
    refuse_fork()
    file = WeightTable.read(source, columns)
    if not file.column("effect_allele").count():
        raise InputError(f"{file.origin} is not a scoring file: no header names an effect_allele.")
    traits, inputs = file.text("trait"), (Path(source).resolve(),) if is_path(source) else ()
    if len(names := traits.drop_nulls().unique(maintain_order=True)) > 1:
        file.refuse(traits.is_null(), traits, "names no score")
        parts = [(name, replace(file.filter(traits == name), metadata={})) for name in names]
    else:
        parts = [(file.metadata.get("pgs_id") or UNNAMED, file)]
    models = []
    for name, part in parts:
        rows, effects = _Rows.of(part), _effects(part)
        for effect in effects:
            own = effect.column if len(parts) == 1 else f"{name} {effect.column}"
            models.append(rows.model(own if len(effects) > 1 else name, effect, inputs))
    return models


def best_first(model: Model) -> Model:
    scorer, order = model.scorer, np.argsort(-model.influence, kind="stable")
    assert isinstance(scorer, LinearScorer)
    variants = model.variants[order]
    unfilled = np.flatnonzero(variants["frequency"].is_null())
    scorer = replace(scorer, contributions=scorer.contributions[order], unfilled=unfilled)
    return replace(model, variants=variants, scorer=scorer)


def _with_reference_frequencies(model: Model, reference: Cohort, threads: int | None) -> Model:
    moments = model.match(reference, threads=threads).genotypes.moments(threads)
    if not (is_known := moments.called >= FEWEST_CALLS).any():
        raise InputError(
            f"The reference gives no frequency: none of the score's variants is called in "
            f"{FEWEST_CALLS} of its people."
        )
    found = np.where(is_known, moments.frequencies, np.nan)[model.variants["frequency"].is_null()]
    return replace(model.filled(found), inputs=(*model.inputs, *reference.inputs))


def _effects(file: WeightTable) -> list[Effect]:
    """The one column that has a known name, or else each numeric column that has none."""
    if effect := file.effects():
        return [effect]
    if file.has(DOSAGE_WEIGHTS[0]):
        return [Effect(file.numbers(file.column("beta")), DOSAGE_WEIGHTS[1])]
    file.refuse(
        pl.Series([file.has(*file.names["beta"])]), file.column("beta"), "gives the row no weight"
    )
    if effects := file.other_numbers():
        return effects
    raise file.lacks("weights", "beta", "odds_ratio")


@dataclass(frozen=True, eq=False)
class _Rows:
    """What all the scores of a file share."""

    file: WeightTable
    variants: pl.DataFrame
    unfilled: Rows
    codings: Floats | None  # what 0, 1 and 2 copies are worth, if any row is not additive
    per_dosage: Floats | None
    notes: list[str]

    @classmethod
    def of(cls, file: WeightTable) -> _Rows:
        is_complex = [
            file.flags(f"is_{kind}") for kind in ("haplotype", "diplotype", "interaction")
        ]
        is_plain = file.named_text("inclusion_criteria").is_null()
        is_plain &= ~(is_complex[0] | is_complex[1] | is_complex[2])
        is_placed = (pl.col("pos") > 0) & pl.col("chrom").is_not_null()
        is_found = pl.col("variant_id").is_not_null() | is_placed
        usable = is_found & pl.col("effect_allele").str.contains(r"^\w+$") & is_plain
        table = file.variants().with_columns(
            usable=usable.fill_null(False), frequency=file.frequencies()
        )
        # Whether 23 is X depends on the species of the cohort.
        variants = tidy_variants(table, ANY_SPECIES)
        per_dosage = None
        if file.has(*DOSAGE_WEIGHTS):
            columns = (file.numbers(file.named(name), -LARGEST, LARGEST) for name in DOSAGE_WEIGHTS)
            per_dosage = np.column_stack([column.to_numpy() for column in columns])
        unfilled = np.flatnonzero(variants["frequency"].is_null())
        return cls(file, variants, unfilled, _codings(file), per_dosage, _notes(file, variants))

    def model(self, name: str, effect: Effect, inputs: tuple[Path, ...]) -> Model:
        effect, cautions = _on_log_scale(self.file, effect)
        notes, weights = [self.file.account_of(effect), *cautions], effect.values.to_numpy()
        codings = np.broadcast_to(
            CODINGS["additive"] if self.codings is None else self.codings, (len(weights), 3)
        )
        amounts = np.empty((len(weights), 4))
        with np.errstate(invalid="ignore"):  # an infinite weight is refused below
            for copies in range(3):
                np.multiply(weights, codings[:, copies], out=amounts[:, copies])
        if self.per_dosage is not None:
            has_each = ~np.isnan(self.per_dosage).any(axis=1)
            amounts[has_each, :3] = self.per_dosage[has_each]
            weights = np.where(has_each, (amounts[:, 2] - amounts[:, 0]) / 2, weights)
        if (is_lacking := ~(abs(weights) < LARGEST)).any():
            # A GWAS has no effect where its test failed; a scoring file must have every weight.
            is_failed = np.isnan(weights) & (self.file.column("p_value").count() > 0)
            column = self.file.named(effect.column)
            self.file.refuse(pl.Series(is_lacking & ~is_failed), column, "gives the row no weight")
            weights, amounts[is_lacking] = np.nan_to_num(weights), 0
            notes.append(f"No effect is given in {counted(int(is_lacking.sum()), 'row')}.")
        columns = [pl.Series("weight", weights)]
        if self.codings is not None or self.per_dosage is not None:
            dominance = amounts[:, 1] - (amounts[:, 0] + amounts[:, 2]) / 2
            columns.append(pl.Series("dominance", dominance))
        if self.per_dosage is not None:
            columns.append(pl.Series("importance", np.ptp(amounts[:, :3], axis=1) / 2))
        amounts[:, 3] = amounts[:, 0]
        if len(self.unfilled) < len(weights):
            amounts[:, 3] = expected_amounts(
                amounts, self.variants["frequency"].fill_null(0).to_numpy()
            )
        return Model(
            name,
            self.variants.hstack(columns),
            LinearScorer(amounts, np.zeros(0), unfilled=self.unfilled, is_plain_sum=True),
            details={"metadata": dict(self.file.metadata)},
            notes=(*notes, *self.notes),
            inputs=inputs,
            is_haploid_once=True,
        )


def _codings(file: WeightTable) -> Floats | None:
    if not file.has("effect_type", "test", "is_dominant", "is_recessive"):
        return None
    kind = file.named_text("effect_type", "test").fill_null("").str.to_lowercase()
    dominant, recessive = (
        file.flags(f"is_{name}") | kind.str.ends_with(name) | (kind == name[:3])
        for name in ("dominant", "recessive")
    )
    file.refuse(dominant & recessive, file.named("is_dominant"), "contradicts is_recessive")
    if not (dominant | recessive).any():
        return None
    table = np.array([CODINGS[name] for name in ("additive", "dominant", "recessive")])
    return np.asarray(table[dominant.to_numpy() + 2 * recessive.to_numpy()])


def _on_log_scale(file: WeightTable, effect: Effect) -> tuple[Effect, list[str]]:
    """A header may call the weights odds ratios. Some such files hold their logarithms."""
    if effect.is_ratio or name_key(file.metadata.get("weight_type", "")) not in _RATIOS:
        return effect, []
    values = effect.values
    if not values.count() or (values <= 0).any() or ((values < 0.5).sum() > 0.75 * values.count()):
        return effect, [
            "The header calls the weights ratios, but they lie around 0, so they are taken for "
            "logarithms and summed as they stand."
        ]
    return Effect(values.log(), effect.column, is_ratio=True), []


def _notes(file: WeightTable, variants: pl.DataFrame) -> list[str]:
    notes, announced = [*file.notes], file.metadata.get("variants_number", "")
    if announced.isdecimal() and announced != str(len(variants)):
        notes.append(
            f"{file.origin} announces {announced} variants and holds {len(variants)}. Coverage is "
            "measured against those that it holds."
        )
        warn(notes[-1])
    if len(lost := variants["variant_id"].filter(~variants["usable"])):
        notes.append(
            f"{counted(len(lost), 'row')} cannot be scored (haplotypes, interactions, conditional "
            f"rows, or no ID, position or allele) and count as lost weight: {examples(lost, 3)}."
        )
    return notes
