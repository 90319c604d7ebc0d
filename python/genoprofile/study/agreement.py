"""Whether the final model is like the fold models, whose held-out metrics are quoted for it."""

from collections.abc import Sequence

import numpy as np

from genoprofile.methods.base import Fitted

# A variant is stable if this share of the folds use it.
STABLE = 0.8
# Less than this is worth a caution.
LEAST_AGREEMENT = 0.7


def variant_agreement(final: Fitted, folds: Sequence[Fitted], variants: int) -> float:
    """The share of the fold models' importance that is not on stable variants which the final model
    lacks, or of its own that is not on variants which no fold used: whichever is less.
    """
    shares = np.zeros((len(folds) + 1, variants))
    for row, fitted in zip(shares, [final, *folds], strict=True):
        importance = np.asarray(fitted.columns["importance"]) ** 2
        row[fitted.variants] = importance / (importance.sum() or 1)
    is_used = shares > 0
    is_lost = (is_used[1:].mean(axis=0) >= STABLE) & ~is_used[0]
    lost, unseen = shares[1:, is_lost].mean(axis=0).sum(), shares[0, ~is_used[1:].any(axis=0)].sum()
    return float(1 - max(lost, unseen))
