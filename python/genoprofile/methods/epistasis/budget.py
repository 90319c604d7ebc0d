"""How long a search takes, and so how much of it can be done in full."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genoprofile._core.epistasis import Options

# Work is sets times people. A set's cells cost about as much as counting this many more people.
SET_OVERHEAD = 1_500
WORK_PER_SECOND = 1.5e11  # on one core, for cases and controls without covariates
RESIDUALS_COST = 3  # any other outcome is summed bit by bit
# All triples are scanned up to this much work: 1,000 variants in 2,700 people.
TRIPLE_WORK = 7e11
# Short of a full scan, more triples than this add little.
SOME_TRIPLES = 2_000_000
PERMUTATION_COUNTS = (199, 99, 39)
# A study searches some sixteen times, and so scans in full only up to this much work.
STUDY_WORK = 1.8e11
STUDY_VARIANTS = 5_000  # all pairs of so many are scanned, whatever the work
STUDY_LIMITS = {"max_order": 4, "starts": 5, "triples": 500_000}


def work(people: int, variants: int, order: int) -> float:
    """Of a full scan."""
    return math.comb(variants, order) * (people + SET_OVERHEAD)


def triples_within(most_work: float, people: int, variants: int) -> int:
    is_affordable = work(people, variants, 3) <= most_work
    return max(math.comb(variants, 3) * is_affordable, SOME_TRIPLES)


def study_limits(people: int, variants: int) -> dict[str, int]:
    """Only a full scan finds variants that have no effect alone. Where one of pairs is out of
    reach, little is lost by searching among the variants that have some."""
    if variants > STUDY_VARIANTS and work(people, variants, 2) > STUDY_WORK:
        return {"working_set": min(max(variants // 40, 1_500), STUDY_VARIANTS), **STUDY_LIMITS}
    is_full = triples_within(STUDY_WORK, people, variants) >= math.comb(variants, 3)
    # A fold has fewer people than the cohort, so it may scan in full what the cohort would not.
    is_tempting = work(0, variants, 3) <= TRIPLE_WORK
    return {"triples": SOME_TRIPLES} if is_tempting and not is_full else {}


def search_seconds(options: Options, people: int, variants: int, is_plain: bool) -> float:
    """On one core. `is_plain` is for cases and controls without covariates."""
    sets = 4 * options["starts"] * options["max_order"] * (variants + 2_000)
    for order, most in enumerate([options["pairs"], options["triples"], options["quadruples"]], 2):
        if order <= options["max_order"]:
            sets += min(math.comb(variants, order), most)
    return sets * (people + SET_OVERHEAD) * (1 if is_plain else RESIDUALS_COST) / WORK_PER_SECOND


def permutations_within(seconds: float, each: float) -> int:
    affordable = (count for count in PERMUTATION_COUNTS if count * each <= seconds)
    return next(affordable, PERMUTATION_COUNTS[-1])
