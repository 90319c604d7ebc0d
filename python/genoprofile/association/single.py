"""A GWAS: which test runs, on whom, and its table."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from genoprofile.association import classical
from genoprofile.association.mixed.fit import mixed_model, with_variants_of
from genoprofile.association.mixed.kinship import TooSmallError
from genoprofile.association.mixed.model import MixedModel
from genoprofile.association.null_model import NullModel, own_covariates
from genoprofile.association.results import inflation, results_table
from genoprofile.association.scan import Estimates, Inheritance, Statistic, Test, scan_parts
from genoprofile.association.traits import (
    Traits,
    Transform,
    artefacts,
    prepared_aloud,
    with_known_sex,
)
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.preparation import Preparation
from genoprofile.errors import InputError, examples, warn
from genoprofile.prepare import prepared
from genoprofile.runtime import check_executor, checks, serial_blas, thread_count
from genoprofile.runtime.display import counted
from genoprofile.runtime.files import PathLike
from genoprofile.stats.arrays import Rows

__all__ = ["associate", "inflation"]

type TestName = Literal[
    "auto", "logistic", "linear", "cox", "mixed", "score", "genotypic", "trend", "allelic", "exact"
]

USUAL = {"binary": "logistic", "quantitative": "linear", "survival": "cox"}
# These compare cases with controls, and cannot adjust for covariates.
CLASSICAL = ("genotypic", "trend", "allelic", "exact")
STATISTICS: dict[str, Statistic] = {
    "logistic": "wald",
    "genotypic": "classical",
    "trend": "classical",
}
ASKED = "asked for"


@serial_blas()
def associate(
    cohort: Cohort,
    test: TestName = "auto",
    *,
    outcomes: Any = None,
    inheritance: Inheritance = "additive",
    transform: Transform | None = None,
    ignore_covariates: bool = False,
    random_effect: Cohort | None = None,
    null_model: MixedModel | PathLike | None = None,
    bayesian: bool = True,
    prepare: bool = True,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
) -> pl.DataFrame:
    """Tests each variant against the outcome: a GWAS.

    Args:
        cohort: The people and variants. Dosages are tested as they are.
        test: "auto" is "mixed" where genome-wide data show relatives or population structure, and
            otherwise "logistic", "linear" or "cox", by the outcome. These and "score" adjust for
            covariates. "genotypic", "trend", "allelic" and "exact" cannot.
        outcomes: A frame or file of IDs and many traits, each tested on its own people.
        inheritance: "additive", "dominant", "recessive" or "codominant", in `effect_allele`.
        transform: "rank-normal" tests quantitative traits by their normal scores.
        ignore_covariates: Leaves out all covariates, the recipe's too.
        random_effect: The same people's array variants, to carry the mixed model's random effect.
        null_model: A model from `fit_mixed_model`, or its file. It brings its own outcomes.
        bayesian: Whether the mixed model has a Bayesian regression as an offset, for more power.
        prepare: Whether the recipe seeks relatives, and adds principal components and sex.
        seed: Of the recipe and the mixed model.
        threads: By default, all available cores.
        executor: Runs ranges of variants elsewhere.

    Returns:
        A row for each variant, with `p_value`, `beta` and `se` of `effect_allele`. `test` and
        `reason` say what ran and why. With many outcomes, `outcome` names each row's.

    Example:
        >>> counts = np.repeat([0, 1, 0, 1], [80, 20, 50, 50])[:, None]
        >>> cohort = gp.Cohort.from_numpy(counts, outcome=np.arange(200) >= 100)
        >>> gp.associate(cohort).select("test", pl.col("odds_ratio").round(2)).row(0)
        ('logistic', 4.0)
    """
    require_cohort(cohort)
    check_executor(executor)
    checks.one_of("test", test, get_args(TestName.__value__))
    checks.one_of("inheritance", inheritance, get_args(Inheritance.__value__))
    checks.seed(seed)
    if random_effect is not None or null_model is not None:
        if test not in ("auto", "mixed"):
            raise InputError(f"random_effect and null_model are for test='mixed', not {test!r}.")
        test = "mixed"
    _check_test(cohort, test, inheritance, ignore_covariates)
    if test == "genotypic" and inheritance == "additive":
        inheritance = "codominant"
    run = _Run(inheritance, thread_count(threads), executor)
    if null_model is not None:
        if outcomes is not None or transform or ignore_covariates or random_effect is not None:
            raise InputError(
                "A null_model has its own outcomes, transform, covariates and random effect. "
                "Give those to fit_mixed_model."
            )
        model = null_model if isinstance(null_model, MixedModel) else MixedModel.load(null_model)
        tested = model.matched(cohort)
        return run.mixed(_screenable(tested, prepare), model)

    panel = cohort
    if random_effect is not None:
        cohort, panel = with_variants_of(cohort, random_effect)
    traits = Traits.of(panel, outcomes, transform)
    _check_outcomes(test, traits)
    traits = replace(traits, is_adjusted=not (ignore_covariates or test in CLASSICAL))
    ready = _ready(panel, test, ignore_covariates, prepare, seed, run.threads)
    tested = replace(ready, genotypes=cohort.genotypes, variants=cohort.variants)
    reason = ASKED if test != "auto" else None
    if why := reason if test == "mixed" else _need_for_mixed(ready, test, inheritance):
        ready = ready if ignore_covariates else with_known_sex(ready)
        try:
            model = mixed_model(ready, traits.on(ready), why, bayesian, seed, run.threads)
        except TooSmallError as error:
            if test == "mixed":
                warn(f"No mixed model was fitted: {error}. The tests adjust for covariates alone.")
            test, reason = "auto", "too few variants, chromosomes or people for a mixed model"
        else:
            assert model.rows is not None
            return run.mixed(tested.take_samples(model.rows), model)
    return run.fixed(tested, traits.on(tested), test, reason)


def _check_test(cohort: Cohort, test: str, inheritance: str, ignore_covariates: bool) -> None:
    if test in ("allelic", "trend") and inheritance != "additive":
        raise InputError(f"The {test} test is additive. For {inheritance} use test='genotypic'.")
    if test == "mixed" and inheritance == "codominant":
        raise InputError("The mixed test has 1 df: it is additive, dominant or recessive.")
    if (given := own_covariates(cohort)) and test in CLASSICAL and not ignore_covariates:
        raise InputError(
            f"The {test} test cannot adjust for the covariates {examples(given)}. Use "
            "test='logistic' or 'score', or pass ignore_covariates=True (--ignore-covariates)."
        )


def _check_outcomes(test: str, traits: Traits) -> None:
    for name, cohort in traits.cohorts.items():
        kind = cohort.outcome_kind or "binary"
        suited = ("auto", "mixed", "score", USUAL[kind], *(CLASSICAL if kind == "binary" else ()))
        if test not in suited:
            raise InputError(
                f"The {test} test is not for a {kind} outcome{f' ({name!r})' if name else ''}. "
                f"Use test='auto' or {USUAL[kind]!r}."
            )


def _ready(
    cohort: Cohort, test: str, ignore_covariates: bool, prepare: bool, seed: int, threads: int
) -> Cohort:
    """The prepared cohort, with only the covariates that the test will use."""
    if not (ignore_covariates or test in CLASSICAL):
        return prepared_aloud(cohort, prepare, seed, threads)
    ready = prepared(cohort, prepare=prepare, seed=seed, threads=threads)
    if ready.preparation and ready.preparation.has_structure and not ignore_covariates:
        # A table has no room for components, and the test would find what they alone explain.
        warn(
            f"The cohort shows population stratification, which the {test} test cannot adjust "
            "for. Its p-values may be far too small: use test='auto'."
        )
    return replace(ready, covariates=())


def _screenable(cohort: Cohort, prepare: bool) -> Cohort:
    """A null model has been through the recipe, but for the filters of variants."""
    return replace(cohort, preparation=Preparation(is_bare=not prepare))


def _need_for_mixed(ready: Cohort, test: str, inheritance: str) -> str | None:
    found = ready.preparation
    if test != "auto" or inheritance == "codominant" or not (found and found.is_genome_wide):
        return None
    signs = {"relatives": found.has_relatives, "population structure": found.has_structure}
    return " and ".join(sign for sign, is_seen in signs.items() if is_seen) or None


@dataclass(frozen=True)
class _Run:
    inheritance: Inheritance
    threads: int
    executor: Executor | None

    def mixed(self, cohort: Cohort, model: MixedModel) -> pl.DataFrame:
        """The cohort has the model's people, in its order."""
        found = self._scan(cohort, model.parts(cohort.variants, "score"))
        return self._table(cohort, model.nulls, found, ["mixed"] * len(found), model.reasons)

    def fixed(self, cohort: Cohort, traits: Traits, test: str, reason: str | None) -> pl.DataFrame:
        nulls, names = traits.null_models(with_relatives=False), []
        for null in nulls.values():
            is_usual = test == "auto" or (test == "score" and null.outcome.kind != "binary")
            names.append(USUAL[null.outcome.kind] if is_usual else test)
        if test == "allelic":
            found = [classical.allelic(cohort, null, self.threads) for null in nulls.values()]
        elif test == "exact":
            options = self.inheritance, self.threads
            found = [classical.exact(cohort, null, *options) for null in nulls.values()]
        else:
            pairs = zip(nulls.values(), names, strict=True)
            tests = [Test(null, STATISTICS.get(name, "score")) for null, name in pairs]
            found = self._scan(cohort, [(np.arange(cohort.shape[1]), tests)])
        table = self._table(cohort, nulls, found, names, traits.reasons(reason))
        return table.drop("beta_two", "se_two", strict=False) if test == "exact" else table

    def _scan(self, cohort: Cohort, parts: list[tuple[Rows, list[Test]]]) -> list[Estimates]:
        with cohort.shared_with(self.executor) as shared:
            return scan_parts(
                shared.genotypes, parts, self.inheritance, self.threads, self.executor
            )

    def _table(
        self,
        cohort: Cohort,
        nulls: dict[str, NullModel],
        found: list[Estimates],
        tests: list[str],
        reasons: Mapping[str, str],
    ) -> pl.DataFrame:
        tables = []
        for (name, null), estimates, test in zip(nulls.items(), found, tests, strict=True):
            is_artefact, notes = artefacts(cohort, null, self.threads)
            if rejected := int(is_artefact.sum()):
                against = f" against {name!r}" if name else ""
                warn(" ".join([f"Not tested{against}: {counted(rejected, 'variant')}.", *notes]))
                estimates = estimates.blanked(is_artefact)
            table = results_table(cohort, null, estimates, self.inheritance, self.threads)
            table = table.with_columns(test=pl.lit(test), reason=pl.lit(reasons[name]))
            tables.append(table.select(pl.lit(name).alias("outcome"), pl.all()) if name else table)
        return pl.concat(tables, how="diagonal")
