"""Any method as a scikit-learn classifier and feature selector. Needs the `sklearn` extra."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from genoprofile.data import Cohort
from genoprofile.errors import InputError, examples
from genoprofile.methods.base import Method
from genoprofile.models.forest import ForestScorer
from genoprofile.stats.regression import sigmoid

PREFIX = "method__"


class Classifier(ClassifierMixin, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """`X` holds allele counts, with -1 or NaN for a missing call. The greater label is the case.

    `covariates` names or numbers the columns of `X` that are numeric covariates; `transform` keeps
    them beside the chosen variants. The method's options are parameters, such as `method__trees`.
    The fitted model is `model_`.
    """

    def __init__(
        self, method: Method, *, covariates: Sequence[int | str] = (), threads: int | None = None
    ) -> None:
        self.method = method
        self.covariates = covariates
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

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` marks people whom the method's inner folds must not part."""
        if not isinstance(self.method, Method):
            raise InputError(f"Classifier wraps a method, such as AUCRF(), not {self.method!r}.")
        X, y = validate_data(self, X, y, ensure_all_finite="allow-nan")
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise InputError(f"y must have two classes, not {examples(self.classes_.tolist())}.")
        cohort = self._cohort(X, y == self.classes_[1])
        if groups is not None:
            cohort = cohort.with_groups(cohort.samples.select("sample_id", group=pl.Series(groups)))
        self.model_ = self.method.fit(cohort, threads=self.threads, inference=False)
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Positive where a case is the likelier."""
        return np.asarray(self._predictions(X)["score"].to_numpy() - 0.5 * self._gives_votes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A forest gives its share of votes, and a bare sum of weights is taken as log odds.

        For calibrated probabilities, wrap such a method in a `Stack`.
        """
        scores = self._predictions(X)["score"].to_numpy()
        risks = scores if self._gives_votes else sigmoid(scores)
        return np.column_stack([1 - risks, risks])

    def predict(self, X: Any) -> NDArray[Any]:
        is_case = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_case.astype(np.intp)])

    @property
    def _gives_votes(self) -> bool:
        return isinstance(self.model_.scorer, ForestScorer)

    def _predictions(self, X: Any) -> pl.DataFrame:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        return self.model_.predict(self._cohort(X), threads=self.threads)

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

    def _cohort(self, X: NDArray[Any], is_case: NDArray[np.bool] | None = None) -> Cohort:
        names, is_covariate = self._columns()
        covariates = {str(names[place]): X[:, place] for place in np.flatnonzero(is_covariate)}
        return Cohort.from_numpy(
            X[:, ~is_covariate] if covariates else X,
            outcome=is_case,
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
        tags.classifier_tags.multi_class = False
        return tags
