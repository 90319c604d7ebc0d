"""Summary statistics from elsewhere: read from any usual layout, and laid over a cohort."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS, chromosome_names
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import find_column, labels, named_column, numbers, text
from genoprofile.io.tables.reader import is_path, read_table
from genoprofile.matching import match
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats
from genoprofile.stats.tails import chi_square_tail

type Statistics = Any  # a path, or a Polars or pandas frame

# For each meaning, the names that programs give its column; the first found is taken.
NAMES = {
    "variant_id": "rsid rsids snp variant_id id snp_id marker_name marker_id marker variant name",
    "chrom": "chrom chr chromosome chr_name",
    "pos": "pos bp position base_pair_location genpos chr_position",
    "effect_allele": "effect_allele ea tested_allele risk_allele a1 allele1 alt",
    "other_allele": "other_allele non_effect_allele nea oa omitted a2 a0 allele0 allele2",
    "frequency": "effect_allele_frequency eaf a1_freq freq1 af_allele2",
    "beta": "beta log_or log(or) ln_or log_odds effect effect_size b",
    "odds_ratio": "odds_ratio or",
    "se": "se standard_error stderr sebeta log(or)_se",
    "neg_log10_p": "neg_log10_p neg_log_10_p_value log10p mlogp",
    "p_value": "p_value p pval p_bolt_lmm p_bolt_lmm_inf",
    "test": "test",
}
_PLACE = r"^(?:chr)?(\d+|X|Y|MT?)[:_](\d+)(?:$|[:_])"
_ALLELES = ("effect_allele", "other_allele")
LEAST_FLOAT = 324.0  # -log10 of a p-value that was written as 0


@dataclass(frozen=True, eq=False)
class Effects:
    """For each of a cohort's variants and its effect allele; NaN where there is none."""

    beta: Floats
    neg_log10_p: Floats
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class SummaryStatistics:
    table: pl.DataFrame  # the variant columns, `frequency`, `beta` and `neg_log10_p`
    origin: str
    has_effects: bool
    notes: tuple[str, ...]

    @classmethod
    def read(cls, source: Statistics, *, need_effects: bool = True) -> Self:
        origin = str(source) if is_path(source) else "The table of summary statistics"
        columns = _Columns(_additive_rows(read_table(source)), origin)
        variants = columns.variants()
        beta = columns.effects() if need_effects else None
        table = variants.with_columns(
            frequency=columns.numbers("frequency") if need_effects else None,
            beta=0.0 if beta is None else beta,
            neg_log10_p=columns.significance(),
        )
        usable = table.filter(pl.col("beta").is_finite(), pl.col("neg_log10_p").is_not_null())
        if usable.is_empty():
            raise InputError(f"{origin} has no row with both an effect and a p-value.")
        lacking = len(table) - len(usable)
        note = f"Left out for lack of an effect or a p-value: {counted(lacking, 'row')}."
        return cls(usable, origin, need_effects, (note,) if lacking and need_effects else ())

    def over(self, cohort: Cohort, threads: int | None) -> Effects:
        """Matches by position, ID and alleles, and turns each effect to the cohort's allele."""
        table = self.table
        named = [side["effect_allele"].count() > 0 for side in (table, cohort.variants)]
        if named[1] and not named[0] and self.has_effects:
            raise InputError(
                f"{self.origin} does not say which allele each effect belongs to. Give it a column "
                "effect_allele (or A1)."
            )
        if not all(named) and not self.has_effects:
            unnamed = [pl.lit(None, pl.String).alias(name) for name in _ALLELES]
            table = table.with_columns(unnamed)
            cohort = replace(cohort, variants=cohort.variants.with_columns(unnamed))
        found = match(table, cohort, threads=threads)
        rows = np.flatnonzero(found.index >= 0)
        if not len(rows):
            found.require(1)
        places, signs = found.index[rows], np.where(found.swapped[rows], -1, 1)
        given = np.array([signs * table["beta"].to_numpy()[rows], table["neg_log10_p"][rows]])
        values = np.full((2, cohort.shape[1]), np.nan)
        values[:, places] = given
        torn = np.unique(places[~np.isclose(values[:, places], given, 1e-3).all(axis=0)])
        values[:, torn] = np.nan
        covered = np.count_nonzero(~np.isnan(values[0]))
        if len(torn) > covered:
            raise InputError(
                f"{self.origin} has rows that differ for {counted(len(torn), 'variant')}, such as "
                f"{examples(cohort.variants['variant_id'][torn], 3)}. Keep one trait and one test."
            )
        notes = [*self.notes, *found.causes]
        if len(torn):
            notes.append(f"{counted(len(torn), 'variant')} with rows that differ were left out.")
        if len(rows) < len(table):
            notes.append(
                f"{len(rows):,} of {counted(len(table), 'row')} of the summary statistics fit a "
                f"variant of the cohort, which has {cohort.shape[1]:,}."
            )
        return Effects(values[0], values[1], tuple(notes))


def _additive_rows(table: pl.DataFrame) -> pl.DataFrame:
    """PLINK writes a row for each covariate too."""
    name = find_column(table, NAMES["test"].split())
    is_additive = None if name is None else labels(table[name]) == "add"
    return table.filter(is_additive) if is_additive is not None and is_additive.any() else table


@dataclass(frozen=True, eq=False)
class _Columns:
    table: pl.DataFrame
    origin: str

    def named(self, *names: str) -> pl.Series:
        """The first column of these names that holds anything; all null if there is none."""
        for name in names:
            if found := find_column(self.table, [name]):
                column = self.table[named_column(self.table, found, self.origin)]
                if labels(column.head(100)).count() or labels(column).count():
                    return column
        return pl.repeat(None, len(self.table), dtype=pl.String, eager=True)

    def column(self, meaning: str) -> pl.Series:
        return self.named(*NAMES[meaning].split())

    def lacks(self, what: str, *meanings: str) -> InputError:
        names = [name for meaning in meanings for name in NAMES[meaning].split()[:3]]
        return InputError(
            f"{self.origin} has no {what}: no filled column such as {examples(names, 9)}. "
            f"Its columns are {examples(self.table.columns, 20)}."
        )

    def numbers(self, meaning: str, low: float = -np.inf, high: float = np.inf) -> pl.Series:
        column = self.column(meaning)
        is_grouped = meaning == "pos" and column.dtype == pl.String
        values = numbers(column.str.replace_all(r"[,'\s](\d{3})", "$1") if is_grouped else column)
        strays = column.filter(values.is_null())
        strays = pl.concat(
            [
                strays.filter(labels(strays).is_not_null()),
                column.filter(~values.is_between(low, high)),
            ]
        )
        if len(strays):
            kind = "numbers" if low == -np.inf else f"numbers from {low:g} to {high:g}"
            raise InputError(
                f"{self.origin}: column {column.name!r} must hold {kind}, but has "
                f"{examples(strays, 3)}. Mend it, or rename it if it is not the {meaning}."
            )
        return values

    def variants(self) -> pl.DataFrame:
        ids, chrom, pos = text(self.column("variant_id")), self.column("chrom"), self.numbers("pos")
        if not (chrom.count() and pos.count()):
            if not ids.count():
                raise self.lacks("variant IDs or positions", "variant_id", "chrom", "pos")
            chrom, pos = ids.str.extract(_PLACE, 1), numbers(ids.str.extract(_PLACE, 2))
        effect, other = (text(self.column(name)).str.to_uppercase() for name in _ALLELES)
        if find_column(self.table, ["af_allele2", "ac_allele2"]) and find_column(
            self.table, ["allele2"]
        ):
            effect, other = other, effect  # SAIGE
        if not other.count():
            ref, alt = (text(self.named(name)).str.to_uppercase() for name in ("ref", "alt"))
            other = alt.zip_with((effect == ref).fill_null(False), ref)
        columns = [
            ids,
            chromosome_names(text(chrom)),
            pos.cast(pl.Int64, strict=False),
            effect,
            other,
        ]
        table = pl.DataFrame(dict(zip(VARIANT_COLUMNS, columns, strict=True)))
        return table.with_columns(
            pl.col("variant_id").fill_null(pl.format("{}:{}", "chrom", "pos"))
        )

    def effects(self) -> pl.Series:
        """Log odds ratios."""
        beta = self.numbers("beta")
        if not beta.count():
            beta = self.numbers("odds_ratio", 0).log()
            if not beta.count():
                raise self.lacks("effects", "beta", "odds_ratio")
        elif (
            beta.count() >= 20
            and (beta > 0).all()
            and 0.25 < (beta > 1).sum() / beta.count() < 0.75
        ):
            raise InputError(
                f"{self.origin}: the effects in {self.column('beta').name!r} are all positive and "
                "lie around 1, as odds ratios do. If they are, name the column odds_ratio."
            )
        return beta

    def significance(self) -> pl.Series:
        """-log10 p, also for a p-value too small for a float."""
        given = self.numbers("neg_log10_p", 0)
        if given.count():
            return given.clip(upper_bound=1e300)
        found = self.numbers("p_value", 0, 1).log10().abs()
        if found.count() and not (found > 300).any():
            return found
        written = text(self.column("p_value")).str.extract_groups(r"^(.+)[eE](-\d+)$")
        mantissa, exponent = map(numbers, written.struct.unnest())
        tail = np.full(len(found), np.nan)
        if (se := self.numbers("se", 0)).count():
            tail = chi_square_tail(((self.effects() / se) ** 2).to_numpy(), 1)
        exact, wald = -mantissa.log10() - exponent, pl.Series(tail, nan_to_null=True)
        if not found.count():
            if not wald.count():
                raise self.lacks("p-values", "p_value", "neg_log10_p", "se")
            return wald.set(wald.is_infinite(), None)
        options = [pl.when(s.is_finite()).then(s) for s in (exact, found, wald.clip(LEAST_FLOAT))]
        return pl.select(
            pl.when(found.is_not_null()).then(pl.coalesce(*options, LEAST_FLOAT))
        ).to_series()
