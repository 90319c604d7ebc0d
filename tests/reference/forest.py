"""Breiman's forest, written plainly: fresh candidates at each node, and splits by trying all."""

import numpy as np

RIGHT_SIDES = [(1, 2), (2,), (1,)]


def loss(is_case):
    return 2 * is_case.sum() * (~is_case).sum() / max(len(is_case), 1)


def grow(counts, is_case, rng, gini):
    """A leaf's vote, or (variant, right side, left tree, right tree)."""
    best = None
    if loss(is_case):
        for variant in rng.permutation(counts.shape[1])[: int(counts.shape[1] ** 0.5)]:
            for side in RIGHT_SIDES:
                right = (counts[:, variant] == side[0]) | (counts[:, variant] == side[-1])
                decrease = loss(is_case) - loss(is_case[right]) - loss(is_case[~right])
                if 0 < right.sum() < len(right) and (best is None or decrease > best[0]):
                    best = decrease, variant, side, right
    if best is None:
        return (np.sign(is_case.mean() - 0.5) + 1) / 2
    decrease, variant, side, right = best
    gini[variant] += decrease
    return (
        variant,
        side,
        *(grow(counts[part], is_case[part], rng, gini) for part in (~right, right)),
    )


def vote(tree, person):
    while isinstance(tree, tuple):
        tree = tree[3] if person[tree[0]] in tree[1] else tree[2]
    return tree


def importances(counts, is_case, trees, seed):
    """Trees x variants: the Gini importances, and the permutation importances."""
    rng = np.random.default_rng(seed)
    gini, falls = np.zeros((2, trees, counts.shape[1]))
    for index in range(trees):
        classes = np.flatnonzero(is_case), np.flatnonzero(~is_case)
        bag = np.concatenate([rng.choice(members, len(members)) for members in classes])
        tree = grow(counts[bag], is_case[bag], rng, gini[index])
        out = np.setdiff1d(np.arange(len(counts)), bag)

        def accuracy(people, tree=tree, truth=is_case[out]):
            return (
                1 - np.abs([vote(tree, person) for person in people.tolist()] - 1.0 * truth).mean()
            )

        for variant in range(counts.shape[1]):
            permuted = counts[out]
            permuted[:, variant] = rng.permutation(permuted[:, variant])
            falls[index, variant] = accuracy(counts[out]) - accuracy(permuted)
    return gini, falls
