"""Subsets that stand for the whole."""

import numpy as np

from genoprofile.stats.arrays import Rows


def spread_evenly(rows: Rows, most: int) -> Rows:
    """Up to `most` of the rows, at equal steps from the first to the last."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]
