from dataclasses import replace

import pytest

from cohorts import additive_cohort
from profiled import NAME, quick_profile


@pytest.fixture(scope="module")
def cohort():
    plain = additive_cohort(500, 40, effect=1.1)
    names = plain.variants["variant_id"].clone().scatter(0, NAME)
    return replace(plain, variants=plain.variants.with_columns(names))


@pytest.fixture(scope="module")
def written(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    return quick_profile(cohort, out=out), out
