"""The options that choose one method and its settings."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

from genoprofile.errors import InputError

if TYPE_CHECKING:
    from genoprofile.methods.base import Method


@Parameter(name="*", group="Method")
@dataclass(frozen=True, kw_only=True)
class Choice:
    """The method to fit.

    Parameters
    ----------
    method
        One of bayesian, lasso, penalized, triple, generave, hyperlasso, clump-threshold, aucrf,
        forest and optimal-auc. Several, with commas between, are stacked.
    option
        An option of the method as in Python, such as `trees=200`. Repeat it for more.
    summary_statistics
        Other people's GWAS results, for bayesian or clump-threshold.
    """

    method: str
    option: list[str] | None = None
    summary_statistics: Path | None = None

    def made(self, seed: int, prevalence: float | None = None) -> Method:
        """A method that takes no `prevalence` is calibrated to it by a stack of one."""
        from genoprofile.study.choice import chosen_methods
        from genoprofile.study.stack import Stack

        methods, options = chosen_methods(self.method, seed), dict(map(_setting, self.option or []))
        if self.summary_statistics:
            options["summary_statistics"] = self.summary_statistics
        known = [{field.name for field in fields(method)} for method in methods]
        if unknown := options.keys() - set().union(*known):
            raise InputError(
                f"{self.method} has no option {', '.join(sorted(unknown))}. "
                f"Its options are {', '.join(sorted(set().union(*known)))}."
            )
        if prevalence is not None:
            options["prevalence"] = prevalence
        methods = [
            replace(method, **{name: options[name] for name in names & options.keys()})  # type: ignore[arg-type]
            for method, names in zip(methods, known, strict=True)
        ]
        if len(methods) == 1 and (prevalence is None or "prevalence" in known[0]):
            return methods[0]
        return Stack(methods, prevalence=prevalence, seed=seed)


def _setting(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--option takes NAME=VALUE, such as trees=200, not {text!r}.")
    spelt = {"True": "true", "False": "false", "None": "null"}.get(value, value)
    try:
        return name.replace("-", "_"), json.loads(spelt)
    except ValueError:
        return name.replace("-", "_"), value
