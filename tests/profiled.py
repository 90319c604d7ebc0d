"""A quick study, for the tests of `profile`."""

import polars as pl

import genoprofile as gp

QUICK = [gp.AUCRF(trees=40, drop=0.6), gp.ClumpThreshold()]


NAME = "<script>alert($1$)</script>"


def quick_profile(cohort, **options):
    return gp.profile(cohort, **{"methods": QUICK, "inference": False} | options)


def with_column(cohort, **columns):
    table = cohort.samples.select("sample_id", *(pl.Series(k, v) for k, v in columns.items()))
    return cohort.with_covariates(table)
