"""What a path of penalised fits is expected to cost."""

from genoprofile.data import Cohort
from genoprofile.methods.base import Cost
from genoprofile.methods.penalized.inputs import Coding, Folds, working_bytes

# Core seconds of one fold's lasso: for each genotype in the passes, and for each genotype of the
# working set in the descent.
PASS_SECONDS, DESCENT_SECONDS = 1e-10, 2e-8


def path_cost(cohort: Cohort, coding: Coding, folds: int, fast: bool, paths: float) -> Cost:
    """Of as much work as `paths` lassos. The working set is a guess: it depends on the trait."""
    people, variants = cohort.shape
    fitted = Folds.sizes(people, folds, fast)[1]
    working = min(variants, 8 * people**0.5)
    seconds = people * (PASS_SECONDS * variants + DESCENT_SECONDS * working) * len(coding) ** 0.4
    seconds *= fitted * paths * (0.3 if fast else 1) * (2 if cohort.has_dosages else 1)
    return Cost(seconds + 0.003, sum(working_bytes(cohort.genotypes, coding, fitted)))
