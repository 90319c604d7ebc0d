"""Summary statistics from elsewhere: read from any usual layout, and laid over a cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import name_key, numbers
from genoprofile.io.tables.weights import Effect, WeightTable
from genoprofile.matching import match
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats
from genoprofile.stats.tails import chi_square_tail

type Statistics = Any  # a path, or a Polars or pandas frame

_ALLELES = ("effect_allele", "other_allele")
_VALUES = ["beta", "neg_log10_p", "z", "se", "n", "n_effective", "frequency", "info"]
LEAST_FLOAT = 324.0  # -log10 of a p-value that was written as 0


def _not_given() -> Floats:
    return np.zeros(0)


@dataclass(frozen=True, eq=False)
class Effects:
    """For each of a cohort's variants and its effect allele; NaN where there is none."""

    beta: Floats
    neg_log10_p: Floats
    notes: tuple[str, ...] = ()
    z: Floats = field(default_factory=_not_given)
    se: Floats = field(default_factory=_not_given)
    n: Floats = field(default_factory=_not_given)
    n_effective: Floats = field(default_factory=_not_given)  # 4 / (1 / cases + 1 / controls)
    frequency: Floats = field(default_factory=_not_given)
    info: Floats = field(default_factory=_not_given)


@dataclass(frozen=True, eq=False)
class SummaryStatistics:
    table: pl.DataFrame  # the variant columns, `ref_allele`, and a column for each of `Effects`
    origin: str
    has_effects: bool
    is_log_odds: bool
    notes: tuple[str, ...]

    @classmethod
    def read(
        cls,
        source: Statistics,
        *,
        need_effects: bool = True,
        need_beta: bool = True,
        columns: Mapping[str, str] | None = None,
    ) -> Self:
        """Without `need_effects`, p-values alone will do; without `need_beta`, so will z alone."""
        given = WeightTable.read(source, columns)
        variants, notes = given.variants(), [*given.notes]
        statistics, effect = _statistics(given, need_effects, need_beta)
        table = variants.hstack(statistics).with_columns(
            pl.col("variant_id").fill_null(pl.format("{}:{}", "chrom", "pos"))
        )
        is_usable = pl.col("neg_log10_p").is_not_null()
        if need_effects:
            is_usable &= pl.col("beta" if need_beta else "z").is_finite()
        else:
            table = table.with_columns(beta=0.0, frequency=pl.lit(None, pl.Float64))
        usable = table.filter(is_usable)
        if usable.is_empty():
            raise InputError(f"{given.origin} has no row with both an effect and a p-value.")
        if need_effects:
            notes.append(given.account_of(effect or Effect(table["z"], given.column("z").name)))
            if lacking := len(table) - len(usable):
                notes.append(
                    f"Left out for lack of an effect or a p-value: {counted(lacking, 'row')}."
                )
        is_log_odds = bool(usable["n_effective"].count() and given.column("n_cases").count()) or (
            effect is not None
            and (effect.is_ratio or name_key(effect.column).startswith(("log", "ln")))
        )
        is_log_odds |= given.column("odds_ratio").count() > 0
        return cls(usable, given.origin, need_effects, is_log_odds, tuple(notes))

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
        places, is_swapped = found.index[rows], found.swapped[rows]
        given = {name: table[name].to_numpy()[rows] for name in _VALUES}
        for name, middle in ("beta", 0), ("z", 0), ("frequency", 0.5):
            given[name][is_swapped] = 2 * middle - given[name][is_swapped]
        values = np.full((len(_VALUES), cohort.shape[1]), np.nan)
        values[:, places] = list(given.values())
        agrees = np.isclose(values[:2, places], [*given.values()][:2], 1e-3, equal_nan=True)
        torn = np.unique(places[~agrees.all(axis=0)])
        values[:, torn] = np.nan
        if len(torn) > np.count_nonzero(~np.isnan(values[1])):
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
        return Effects(notes=tuple(notes), **dict(zip(_VALUES, values, strict=True)))


def read_summary_statistics(
    source: Statistics, *, columns: Mapping[str, str] | None = None
) -> pl.DataFrame:
    """Reads a GWAS's results into one layout, which `summary_statistics=` and `clump` take.

    Args:
        source: A file or a frame.
        columns: The columns whose names do not show their meaning, such as `{"beta": "b_hat"}`.

    Returns:
        The variant columns, and those of `beta`, `neg_log10_p`, `z`, `se`, `n`, `n_effective`,
        `frequency` and `info` that the source gives or implies.

    Example:
        >>> results = pl.DataFrame({"SNP": ["rs1"], "coded": ["A"], "OR": [2.0], "P": [0.01]})
        >>> table = gp.read_summary_statistics(results, columns={"effect_allele": "coded"})
        >>> table.select("effect_allele", pl.col("beta", "z").round(2)).rows()
        [('A', 0.69, 2.58)]
    """
    table = SummaryStatistics.read(source, need_beta=False, columns=columns).table
    return pl.DataFrame([c for c in table.rename({"ref_allele": "ref"}) if c.count()])


def _statistics(
    given: WeightTable, need_effects: bool, need_beta: bool
) -> tuple[pl.DataFrame, Effect | None]:
    z = given.optional("z", -np.inf)
    has_p = given.column("neg_log10_p").count() or given.column("p_value").count()
    effect = given.effects() if need_effects or not has_p else None
    if effect is None and need_effects and (need_beta or not z.count()):
        raise given.lacks("effects", "beta", "odds_ratio", *([] if need_beta else ["z"]))
    beta = z.clear(len(z)) if effect is None else effect.values
    if effect and not effect.is_ratio and _looks_like_ratios(beta):
        raise InputError(
            f"{given.origin}: the effects in {effect.column!r} are all positive and lie around 1, "
            "as odds ratios do. If they are, name the column odds_ratio."
        )
    se = _standard_errors(given, effect)
    z = (beta / se).fill_nan(None).fill_null(z)
    merit = _significance(given, z)
    if not merit.count():
        raise given.lacks("p-values", "p_value", "neg_log10_p", "se")
    if need_effects and (z.is_null() & beta.is_not_null()).any():
        from scipy.special import ndtri_exp

        size = -ndtri_exp(-np.log(10) * merit.to_numpy() - np.log(2))
        z = z.fill_null(beta.sign() * pl.Series(size, nan_to_null=True))
    cases, controls = given.optional("n_cases", 1), given.optional("n_controls", 1)
    is_all_cases = given.has("lci_effect")  # REGENIE's --htp counts a trait's people as cases
    n = given.optional("n", 1).fill_null(
        cases + (controls.fill_null(0) if is_all_cases else controls)
    )
    effective = given.optional("n_effective", 1).fill_null(4 / (1 / cases + 1 / controls))
    frequency, info = given.frequencies(), given.optional("info")
    values = [beta, merit, z, se, n, effective, frequency, info]
    return pl.DataFrame(dict(zip(_VALUES, values, strict=True))), effect


def _looks_like_ratios(beta: pl.Series) -> bool:
    return beta.count() >= 20 and (beta > 0).all() and 0.25 < (beta > 1).sum() / beta.count() < 0.75


def _standard_errors(given: WeightTable, effect: Effect | None) -> pl.Series:
    """As given; or from the 95% interval; or from the variance of RVTESTS' score."""
    se = given.numbers(given.column("se"), 0)
    if not se.count() and effect:
        low = numbers(given.named("lci_effect", "ci_lower", "l95"))
        high = numbers(given.named("uci_effect", "ci_upper", "u95"))
        width = (high / low).log() if effect.is_ratio else high - low
        se = (width / (2 * 1.959964)).fill_null(1 / numbers(given.named("sqrt_v_stat")))
    return se.set(~(se.is_finite() & (se > 0)).fill_null(False), None)


def _significance(given: WeightTable, z: pl.Series) -> pl.Series:
    """-log10 p, also for a p-value too small for a float."""
    direct = given.numbers(given.column("neg_log10_p"), 0)
    if direct.count():
        return direct.clip(upper_bound=1e300)
    found = given.numbers(given.column("p_value"), 0, 1).log10().abs()
    if found.count() and not (found > 300).any():
        return found
    wald = pl.Series(chi_square_tail((z**2).to_numpy(), 1), nan_to_null=True)
    if not found.count():
        return wald.set(wald.is_infinite(), None)
    written = given.text("p_value").str.extract_groups(r"^(.+)[eE](-\d+)$")
    mantissa, exponent = map(numbers, written.struct.unnest())
    exact = -mantissa.log10() - exponent
    options = [pl.when(s.is_finite()).then(s) for s in (exact, found, wald.clip(LEAST_FLOAT))]
    return pl.select(
        pl.when(found.is_not_null()).then(pl.coalesce(*options, LEAST_FLOAT))
    ).to_series()
