"""Any method as a scikit-learn estimator and feature selector. Needs the `sklearn` extra."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from genoprofile.data import Cohort
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import as_series
from genoprofile.methods.base import Method
from genoprofile.models.forest import ForestScorer
from genoprofile.models.model import Model
from genoprofile.outcomes import OutcomeKind
from genoprofile.stats.regression import sigmoid
from genoprofile.study.stack import Stack

PREFIX = "method__"


class _Estimator(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        method: Method,
        *,
        covariates: Sequence[int | str] = (),
        prepare: bool = True,
        threads: int | None = None,
    ) -> None:
        self.method = method
        self.covariates = covariates
        self.prepare = prepare
        self.threads = threads

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        options = fields(self.method) if deep and isinstance(self.method, Method) else ()
        own: dict[str, Any] = super().get_params(deep=False)
        return own | {PREFIX + option.name: getattr(self.method, option.name) for option in options}

    def set_params(self, **params: Any) -> Self:
        super().set_params(**{k: v for k, v in params.items() if not k.startswith(PREFIX)})
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"{self.method.name} has no option {examples(sorted(unknown))}.")
        options = {k.removeprefix(PREFIX): v for k, v in params.items() if k.startswith(PREFIX)}
        self.method = replace(self.method, **options) if options else self.method
        return self

    def _fit(self, X: NDArray[Any], y: NDArray[Any], kind: OutcomeKind, groups: Any) -> Self:
        if not isinstance(self.method, Method):
            name = type(self).__name__
            raise InputError(f"{name} wraps a method, such as AUCRF(), not {self.method!r}.")
        cohort = self._cohort(X, outcome=y, kind=kind)
        if groups is not None:
            cohort = cohort.with_groups(cohort.samples.select("sample_id", group=as_series(groups)))

        def fitted(method: Method) -> Model:
            # A method's own `fit` may excuse summary statistics that include these very people,
            # which a search over held-out folds would then overrate.
            return Method.fit(
                method, cohort, threads=self.threads, inference=False, prepare=self.prepare
            )

        self.model_ = self.scoring_model_ = fitted(self.method)
        # A bare sum of weights only ranks people, and has no natural threshold or unit.
        if not self.model_.scorer.is_predictor and not self._gives_votes:
            self.scoring_model_ = fitted(Stack([self.method], seed=self.method.seed))
        return self

    @property
    def _gives_votes(self) -> bool:
        scorer = self.scoring_model_.scorer
        return isinstance(scorer, ForestScorer) and not scorer.is_predictor

    def _scores(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        cohort = self._cohort(validate_data(self, X, reset=False, ensure_all_finite="allow-nan"))
        table = self.scoring_model_.predict(cohort, min_coverage=0, threads=self.threads)
        return table["score"].to_numpy()

    def _columns(self) -> tuple[NDArray[np.str_], NDArray[np.bool]]:
        """Each column's name, and whether it is a covariate."""
        numbered = [f"x{place}" for place in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", numbered))
        is_covariate = np.zeros(len(names), dtype=bool)
        for column in self.covariates:
            if column not in (names if isinstance(column, str) else range(-len(names), len(names))):
                raise InputError(f"X has no column {column!r} to be a covariate.")
            is_covariate[names.index(column) if isinstance(column, str) else column] = True
        return np.array(names), is_covariate

    def _cohort(self, X: NDArray[Any], **outcome: Any) -> Cohort:
        names, is_covariate = self._columns()
        covariates = {str(names[place]): X[:, place] for place in np.flatnonzero(is_covariate)}
        return Cohort.from_numpy(
            X[:, ~is_covariate] if covariates else X,
            **outcome,
            covariates=pl.DataFrame(covariates) if covariates else None,
            variants=names[~is_covariate].tolist(),
        )

    def _get_support_mask(self) -> NDArray[np.bool]:
        check_is_fitted(self)
        names, is_covariate = self._columns()
        chosen = pl.Series(names).is_in(self.model_.variants["variant_id"].implode())
        return np.asarray(is_covariate | chosen.to_numpy())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts two classes, of which the greater label is the case.

    `X` holds calls or dosages, with -1 or NaN for a missing call. The fitted model is `model_`.

    Args:
        method: Any method. Its options are parameters, such as `method__trees`.
        covariates: The names or numbers of the columns of `X` that are numeric covariates.
            `transform` keeps them beside the chosen variants.
        prepare: False leaves out the guards against relatives, ancestry and batch effects.
        threads: Threads to use; by default, all available cores.

    Returns:
        An estimator that is also a feature selector.

    Example:
        >>> from genoprofile.sklearn import Classifier
        >>> X = gp.simulate.genotypes(samples=200, variants=5, maf=0.4).to_numpy()
        >>> Classifier(gp.GeneRaVE()).fit(X, X[:, 2] > 0).get_support(indices=True)
        array([2])
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` marks people whom the method's inner folds must not part."""
        X, y = validate_data(self, X, y, ensure_all_finite="allow-nan")
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise InputError(f"y must have two classes, not {examples(self.classes_.tolist())}.")
        return self._fit(X, y == self.classes_[1], "binary", groups)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Positive where a case is the likelier."""
        return np.asarray(self._scores(X) - 0.5 * self._gives_votes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A forest gives its share of votes; a `Stack` of it gives calibrated probabilities."""
        scores = self._scores(X)
        risks = scores if self._gives_votes else sigmoid(scores)
        return np.column_stack([1 - risks, risks])

    def predict(self, X: Any) -> NDArray[Any]:
        is_case = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_case.astype(np.intp)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts a quantitative trait, on its own scale.

    `X` holds calls or dosages, with -1 or NaN for a missing call. The fitted model is `model_`.

    Args:
        method: Any method. Its options are parameters, such as `method__trees`.
        covariates: The names or numbers of the columns of `X` that are numeric covariates.
            `transform` keeps them beside the chosen variants.
        prepare: False leaves out the guards against relatives, ancestry and batch effects.
        threads: Threads to use; by default, all available cores.

    Returns:
        An estimator that is also a feature selector.

    Example:
        >>> from genoprofile.sklearn import Regressor
        >>> X = gp.simulate.genotypes(samples=200, variants=5, maf=0.4).to_numpy()
        >>> Regressor(gp.GeneRaVE()).fit(X, 1.5 * X[:, 2]).get_support(indices=True)
        array([2])
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` marks people whom the method's inner folds must not part."""
        X, y = validate_data(self, X, y, ensure_all_finite="allow-nan", y_numeric=True)
        return self._fit(X, y.astype(np.float64), "quantitative", groups)

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self._scores(X)
