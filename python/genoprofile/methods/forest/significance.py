"""P-values of corrected importances, from forests grown on permuted outcomes."""

from dataclasses import replace

import numpy as np

from genoprofile import _core
from genoprofile.methods.forest.growing import ForestGrower
from genoprofile.methods.working_set import working_sets
from genoprofile.runtime import track
from genoprofile.stats.arrays import Floats
from genoprofile.stats.tails import q_values


def significance(grower: ForestGrower, observed: Floats, null_forests: int) -> dict[str, Floats]:
    """The `p_value` and `q_value` of each of the grower's variants, against the pooled null.

    Null importances lie symmetrically about zero, so each serves with both signs. Those of a
    working set do not, since it is chosen by the outcome: it takes twice the forests, and each
    chooses a set of its own. The variants that are left out count as tested, with p = 1.
    """
    training, people, settings = grower.training, grower.people, grower.settings
    variants = training.cohort.shape[1]
    is_screened = len(grower.rows) < variants
    count = null_forests * (1 + is_screened)
    shuffles = _core.epistasis.donors(
        people["strata"], people["groups"], settings.seed, [*range(count)]
    )
    if is_screened:
        views, residuals = [training.cohort.genotypes] * count, list(training.residuals[shuffles])
        rows = working_sets(views, residuals, len(grower.rows), training.threads)

    def null_importance(index: int) -> Floats:
        permuted = people.copy()
        permuted["levels"] = people["levels"][shuffles[index]]
        permuted["classes"] = people["classes"][shuffles[index]]
        reseeded = replace(settings, seed=(settings.seed + 1 + index) % 2**64)
        null = replace(grower.on(rows[index]) if is_screened else grower, people=permuted)
        return replace(null, settings=reseeded).importance("corrected")

    pooled = np.concatenate(
        [null_importance(i) for i in track(range(count), count, "Null forests")]
    )
    pooled = np.sort(pooled if is_screened else np.abs(pooled))
    as_large = len(pooled) - np.searchsorted(pooled, observed)
    p_values = np.where(observed > 0, (1 + as_large) / (2 * (1 + null_forests * variants)), 1.0)
    untested = np.ones(variants - len(p_values))
    return {
        "p_value": p_values,
        "q_value": q_values(np.append(p_values, untested))[: len(p_values)],
    }
