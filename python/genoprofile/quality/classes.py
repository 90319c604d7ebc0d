"""The two classes of people that the filters compare, for any kind of outcome."""

import numpy as np

from genoprofile.data import Cohort
from genoprofile.stats.arrays import Flags


def two_classes(cohort: Cohort) -> Flags:
    """2 x people: controls and cases, the censored and the events, or a trait's lower and upper
    halves. Whoever has no outcome is in neither."""
    values = cohort.samples["outcome"].cast(float).to_numpy()
    known = values[~np.isnan(values)]
    middle = np.median(known) if len(known) else 0
    if len(known) and middle == known.max():
        return np.array([values < middle, values >= middle])
    return np.array([values <= middle, values > middle])
