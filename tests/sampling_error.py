"""Tolerances for seeded statistical tests, derived from the sampling error."""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-4  # of one call, however many values it compares


def assert_near(observed, expected, error):
    z = np.abs(np.asarray(observed) - expected) / error
    assert np.max(z) < stats.norm.isf(FALSE_ALARM / 2 / z.size), (observed, expected, error)


def assert_share(flags, expected):
    """The share of true values, down each column."""
    flags, expected = np.asarray(flags), np.asarray(expected)
    assert_near(flags.mean(axis=0), expected, np.sqrt(expected * (1 - expected) / len(flags)))


def assert_risk_ratio(is_case, exposed, unexposed, expected):
    risks = np.array([is_case[exposed].mean(), is_case[unexposed].mean()])
    variance = ((1 - risks) / risks / [exposed.sum(), unexposed.sum()]).sum()
    assert_near(np.log(risks[0] / risks[1]), np.log(expected), np.sqrt(variance))


def assert_standard_normal(z):
    """Neither more nor less spread than chance gives."""
    assert_near(np.mean(z), 0, 1 / np.sqrt(np.size(z)))
    assert_near(np.mean(np.square(z)), 1, np.sqrt(2 / np.size(z)))
