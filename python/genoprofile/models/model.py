"""The envelope that every fitted model shares."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.matching import MIN_COVERAGE, Match
from genoprofile.matching.liftover import Chain
from genoprofile.models import saving
from genoprofile.models.contents import Chart as Chart, ModelContents
from genoprofile.models.export import write_score
from genoprofile.models.linear import LinearScorer
from genoprofile.models.located import locate
from genoprofile.models.prediction import Options, Prediction, completed, predicted, with_covariates
from genoprofile.models.reference import Reference
from genoprofile.runtime import checks, serial_blas, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.runtime.files import PathLike
from genoprofile.stats.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelContents, Summarized):
    """Scores people. Its method's own results, such as `curve` or `sets`, are attributes too.

    Example:
        >>> cohort = gp.simulate.liability(gp.simulate.genotypes(samples=200, variants=30)).cohort
        >>> gp.PenalizedRegression().fit(cohort).outcome_kind
        'binary'
    """

    def __getattr__(self, name: str) -> Any:
        details = self.__dict__.get("details", {})
        if name not in details:
            raise AttributeError(f"This model has no {name!r}; its results are {sorted(details)}.")
        return details[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.details]

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    def predict(
        self,
        cohort: Cohort,
        *,
        min_coverage: float = MIN_COVERAGE,
        genetic_only: bool = False,
        prevalence: float | None = None,
        horizon: float | None = None,
        genome: PathLike | None = None,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """Scores each person, the same alone as in a batch.

        Args:
            cohort: The people, with any order, strand or naming of the variants.
            min_coverage: A cohort that has less of the model is refused, and a person who has
                calls at less of it gets no probability or percentile.
            genetic_only: Hold the covariates, ancestry included, at their training means.
            prevalence: The share of cases among such people; by default, `case_share`.
            horizon: For survival, the time by which `probability` is the risk of the event.
            genome: An indexed FASTA file, which gives REF at sites that a VCF leaves out.
            threads: Threads to use; by default, all available cores.

        Returns:
            In the cohort's order: the IDs, `score`, `probability`, `coverage` and `flags`. Sums
            add `genetic_score`, a reference `z_score` and `percentile`, and probabilities of being
            a case the `assumed_prevalence`.

        Example:
            >>> weights = pl.DataFrame({"rsID": ["rs1"], "effect_allele": ["A"], "beta": [0.5]})
            >>> people = gp.Cohort.from_frame({"id": ["a", "b"], "rs1": ["AA", "AG"]})
            >>> gp.read_score(weights).predict(people)["score", "coverage", "flags"].rows()
            [(1.0, 1.0, ''), (0.5, 1.0, '')]
        """
        return self.prediction(
            cohort,
            min_coverage=min_coverage,
            genetic_only=genetic_only,
            prevalence=prevalence,
            horizon=horizon,
            genome=genome,
            threads=threads,
        ).table

    def prediction(self, cohort: Cohort, **options: Any) -> Prediction:
        """`predict`'s table, with the match and the covariates that lay behind it."""
        return predicted([self], cohort, Options(**options))[0]

    def match(
        self, cohort: Cohort, *, genome: PathLike | None = None, threads: int | None = None
    ) -> Match:
        """Finds the model's variants in a cohort, as `predict` does.

        Returns:
            The `coverage`, a `summary` by status, and a `table` with a row for each variant.

        Example:
            >>> weights = pl.DataFrame({"rsID": ["rs1", "rs2"], "A1": "A", "beta": [3.0, 1.0]})
            >>> people = gp.Cohort.from_frame({"id": ["a", "b"], "rs1": ["AA", "AG"]})
            >>> gp.read_score(weights).match(people).summary.rows()
            [('matched', 1, 0.75), ('absent', 1, 0.25)]
        """
        options = Options(genome=genome, threads=threads)
        return self._located(cohort, options).without_uncalled(threads)

    def _located(self, cohort: Cohort, options: Options) -> Match:
        cohort = completed(cohort, [self], options)
        return next(locate([self], cohort, thread_count(options.threads))).match

    def design(
        self, cohort: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> Floats:
        """The cohort's covariates, principal components included, coded as in training."""
        options = Options(min_coverage=min_coverage, threads=threads)
        return self.coding.design(
            with_covariates(self, completed(cohort, [self], options), options)
        )

    def covariate_score(
        self, cohort: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> Floats:
        """The baseline to beat: a model of the covariates alone, fitted in training."""
        return self.coding.score(self.design(cohort, min_coverage=min_coverage, threads=threads))

    @serial_blas()
    def with_reference(
        self, panel: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> Self:
        """Lets `predict` place each genetic score among those of people of like ancestry.

        Args:
            panel: Any cohort that stands for the population; it needs no outcome or covariates.
            min_coverage: Refuse a panel that has less than this share of the model.
            threads: Threads to use; by default, all available cores.

        Returns:
            A model whose `predict` adds `z_score` and `percentile`, and whose file keeps them.

        Example:
            >>> people = gp.simulate.genotypes(samples=400, variants=30)
            >>> cohort = gp.simulate.liability(people).cohort
            >>> model = gp.ClumpThreshold().fit(cohort).with_reference(cohort)
            >>> round(model.predict(cohort)["z_score"].std(), 2)
            1.0
        """
        options = Options(min_coverage=min_coverage, genetic_only=True, threads=threads)
        panel = completed(panel, [self], options)
        panel = replace(panel, genotypes=panel.genotypes.cached())
        model = replace(self, reference=None).with_frequencies(panel, threads=threads)
        found = predicted([model], panel, options)[0]
        is_whole = (found.table["coverage"] >= min_coverage - 1e-9).to_numpy()
        linear = model.scorer if isinstance(model.scorer, LinearScorer) else None
        people = np.flatnonzero(is_whole)
        reference = Reference.of(
            panel.take_samples(people),
            replace(found.match, genotypes=found.match.genotypes.take_samples(people)),
            found.table["genetic_score" if linear else "score"].to_numpy()[people],
            linear.weights if linear else None,
            thread_count(threads),
        )
        return replace(model, reference=reference, inputs=(*self.inputs, *panel.inputs))

    def with_frequencies(self, cohort: Cohort, *, threads: int | None = None) -> Self:
        """Takes from a cohort the allele frequencies that a published score lacks.

        Returns:
            A model to which a missing call adds the cohort's mean, in place of no copy.

        Example:
            >>> weights = pl.DataFrame({"rsID": ["rs1"], "effect_allele": ["A"], "beta": [0.5]})
            >>> people = gp.Cohort.from_frame({"id": ["a", "b"], "rs1": ["AA", "AG"]})
            >>> gp.read_score(weights).with_frequencies(people).variants["frequency"].to_list()
            [0.75]
        """
        if not isinstance(self.scorer, LinearScorer) or not len(rows := self.scorer.unfilled):
            return self
        found = self._located(cohort, Options(threads=threads))
        model = self.filled(found.genotypes.take_variants(rows).moments(threads).frequencies)
        return replace(model, inputs=(*self.inputs, *cohort.inputs))

    def lifted(self, chain: PathLike) -> Self:
        """Moves the model to another genome build.

        Args:
            chain: A UCSC chain file from the model's build to the cohort's, plain or gzipped.

        Returns:
            A model with the new positions. A variant that has none can still match by its ID.

        Example:
            >>> from pathlib import Path
            >>> _ = Path("a.chain").write_text("chain 1 1 99 + 0 99 1 120 + 21 120 1\\n99\\n\\n")
            >>> weights = pl.DataFrame({"chr": ["1"], "pos": [50], "A1": ["A"], "beta": [0.5]})
            >>> gp.read_score(weights).lifted("a.chain").variants["pos"].to_list()
            [71]
        """
        model = self.with_variant_tables(Chain.read(Path(chain)).lifted)
        lost = model.variants["pos"].null_count() - self.variants["pos"].null_count()
        note = f"Lifted by {Path(chain).name}, which gives no place to {counted(lost, 'variant')}."
        details = {**self.details}
        if "metadata" in details:
            details["metadata"] = {
                k: v for k, v in details["metadata"].items() if "_build" not in k
            }
        return replace(
            model, notes=(*self.notes, note), details=details, inputs=(*self.inputs, Path(chain))
        )

    def check_overlap(self, cohort: Cohort, *, threads: int | None = None) -> str | None:
        """Refuses a cohort that holds training people. Returns the reason, if it cannot tell."""
        if self.roster:
            return self.roster.refuse_overlap(cohort, thread_count(threads))
        return (
            "The model has no roster of its training people, so it could not be checked that "
            "none of them is in this cohort."
        )

    def plot(self, chart: int = 0) -> Figure:
        """One of the method's `charts`, or the leading variants if it has none."""
        from genoprofile.plots import basic

        if not self.charts:
            value = "importance" if "importance" in self.variants else "weight"
            return basic.bars(self.variants.head(25), "variant_id", value)
        checks.whole("chart", chart, 0, len(self.charts) - 1)
        options = asdict(self.charts[chart])
        return basic.lines(self.details[options.pop("table")], **options)

    def save(self, path: PathLike, *, overwrite: bool = False) -> saving.Saved:
        """Writes the model, and beside it PATH.roster, which knows the training people.

        The roster is for its owner alone. So is the model, with a warning that says why, if it can
        identify people too.

        Returns:
            What was written, and what must not be passed on.

        Example:
            >>> weights = pl.DataFrame({"rsID": ["rs1"], "effect_allele": ["A"], "beta": [0.5]})
            >>> gp.read_score(weights).save("score.model")
            Wrote score.model
        """
        return saving.save(self, Path(path), overwrite)

    def write_score(
        self, path: PathLike, *, build: str | None = None, overwrite: bool = False
    ) -> None:
        """Writes a linear model's weights as a PGS Catalog file, which `plink2 --score` applies.

        Args:
            path: The file; gzipped if the name ends in .gz.
            build: The genome build, such as "GRCh38", for the header.
            overwrite: Replace an earlier result. An input is never replaced.

        Example:
            >>> weights = pl.DataFrame({"rsID": ["rs1"], "effect_allele": ["A"], "beta": [0.5]})
            >>> gp.read_score(weights).write_score("weights.txt")
            >>> pl.read_csv("weights.txt", separator="\\t", comment_prefix="#").rows()
            [('rs1', 'A', 0.5)]
        """
        write_score(self, path, overwrite=overwrite, build=build)

    def to_bytes(self) -> bytes:
        """The whole model, roster included, as workers get it. To pass it on, use `save`."""
        return saving.to_bytes(self.to_record())

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        return saving.from_bytes(saved, "This", cls.from_record)

    def _summary(self) -> list[str]:
        covariates = ", ".join(dict.fromkeys(self.coding.used["covariate"]))
        lines = [
            f"{self.method} model of {counted(len(self.variants), 'variant')}"
            + (f", with covariates {covariates}" if covariates else ""),
            *self.notes,
        ]
        if self.case_share and self.scorer.is_predictor:
            lines.append(
                f"Its probabilities assume that {100 * self.case_share:.3g}% of people are cases. "
                "For another population, pass prevalence= (--prevalence) to predict."
            )
        if self.reference:
            lines.append(self.reference.describe())
        return [
            *lines,
            "For how well it predicts, use genoprofile.cross_validate or genoprofile.evaluate.",
        ]

    def _preview(self) -> pl.DataFrame:
        hidden = *VARIANT_COLUMNS[1:3], "other_allele", "ref_allele"
        return self.variants.drop(hidden, strict=False)


def load(path: PathLike) -> Model:
    """Opens a file that `Model.save` wrote, with the roster beside it if that is there.

    Args:
        path: The model's file, from this release or any earlier one.

    Returns:
        The model.

    Example:
        >>> weights = pl.DataFrame({"rsID": ["rs1"], "effect_allele": ["A"], "beta": [0.5]})
        >>> gp.load(gp.read_score(weights).save("score.model").path).variants["weight"].to_list()
        [0.5]
    """
    return saving.load(Path(path), Model)
