"""What the sampler's chains say of the trait, and whether they agree."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import TYPE_CHECKING, Literal, TypedDict

import numpy as np
import polars as pl

from genoprofile.errors import warn
from genoprofile.methods.base import Fitted
from genoprofile.models.model import Chart
from genoprofile.stats.arrays import Floats

if TYPE_CHECKING:
    from genoprofile._core.polygenic import Posterior

# Chains disagree if their split R-hat is over this, and their halves' mean heritabilities have a
# standard deviation that matters.
MOST_R_HAT, MOST_SPREAD = 1.2, 0.05


class ChainResults(TypedDict):
    heritability: float | None
    heritability_interval: list[float] | None
    heritability_scale: Literal["observed", "liability"]
    polygenicity: float
    converged: bool
    r_hat: float
    chains: pl.DataFrame


@dataclass(frozen=True)
class Schedule:
    chains: int
    sweeps: int
    seed: int

    @property
    def burn_in(self) -> int:
        return self.sweeps // 3

    @property
    def draws(self) -> int:
        return self.sweeps - self.burn_in


def liability_factor(prevalence: float, case_variance: float) -> float:
    """What takes a heritability from the observed scale to the liability's (Lee et al. 2011).

    `case_variance` is P (1 - P), with P the study's share of cases.
    """
    normal = NormalDist()
    height = normal.pdf(normal.inv_cdf(prevalence))
    return (prevalence * (1 - prevalence) / height) ** 2 / case_variance


def _agreement(draws: Floats) -> tuple[float, float]:
    """Of chains x draws: the split R-hat, and the standard deviation of the halves' means."""
    length = draws.shape[1] // 2
    halves = draws[:, -2 * length :].reshape(-1, length)
    between, within = halves.mean(axis=1).var(ddof=1), halves.var(axis=1, ddof=1).mean()
    return float(np.sqrt(1 - 1 / length + between / max(within, 1e-12))), float(np.sqrt(between))


def with_chains(
    fitted: Fitted,
    posterior: Posterior,
    schedule: Schedule,
    *,
    liability: float | None = None,
    has_heritability: bool = True,
) -> Fitted:
    """Adds the chains' results. `liability` takes the heritability to that scale."""
    r_hat, spread = _agreement(posterior["heritability"][:, schedule.burn_in :])
    heritability = posterior["heritability"] * (liability or 1)
    draws = heritability[:, schedule.burn_in :].clip(0, 1)
    mean, interval = float(draws.mean()), np.quantile(draws, [0.025, 0.975]).tolist()
    chain, sweep = np.indices(heritability.shape).reshape(2, -1) + 1
    traces = {"heritability": heritability, "polygenicity": posterior["polygenicity"]}
    results: ChainResults = {
        "heritability": mean if has_heritability else None,
        "heritability_interval": interval if has_heritability else None,
        "heritability_scale": "liability" if liability else "observed",
        "polygenicity": float(posterior["polygenicity"][:, schedule.burn_in :].mean()),
        "converged": r_hat <= MOST_R_HAT or spread <= MOST_SPREAD,
        "r_hat": r_hat,
        "chains": pl.DataFrame(
            {"chain": chain, "sweep": sweep} | {name: t.ravel() for name, t in traces.items()}
        ).drop([] if has_heritability else ["heritability"]),
    }
    notes = [*fitted.notes]
    if has_heritability:
        notes.append(
            f"The variants' heritability is {mean:.2f} (95% interval {interval[0]:.2f} to "
            f"{interval[1]:.2f}) on the {results['heritability_scale']} scale."
        )
    if not results["converged"]:
        notes.append(
            f"The chains have not converged (R-hat {r_hat:.2f}), so the heritability is uncertain "
            f"beyond its interval. Fit again with sweeps={4 * schedule.sweeps}."
        )
        warn(notes[-1])
    charts = [
        Chart("chains", "sweep", name, by="chain", mark=schedule.burn_in)
        for name in results["chains"].columns[2:]
    ]
    return replace(
        fitted,
        details={**results, **fitted.details},
        charts=[*charts, *fitted.charts],
        notes=notes,
    )
