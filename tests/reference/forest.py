"""Breiman's forest, written plainly: fresh candidates at each node, and splits by trying all."""

import numpy as np

RIGHT_SIDES = [(1, 2), (2,), (1,)]


def loss(outcomes):
    """The sum of squares; twice that is the number of cases and controls times their impurity."""
    squares = outcomes.var() * len(outcomes) if len(outcomes) else 0
    return 2 * squares if outcomes.dtype == bool else squares


def grow(counts, outcomes, rng, gini):
    """A leaf's vote or mean, or (variant, right side, left tree, right tree)."""
    best, own, least = None, loss(outcomes), 1 if outcomes.dtype == bool else 8
    candidates = int(counts.shape[1] ** 0.5) * (1 if outcomes.dtype == bool else 2)
    if own:
        for variant in rng.permutation(counts.shape[1])[:candidates]:
            for side in RIGHT_SIDES:
                right = (counts[:, variant] == side[0]) | (counts[:, variant] == side[-1])
                if least <= right.sum() <= len(right) - least:
                    decrease = own - loss(outcomes[right]) - loss(outcomes[~right])
                    if best is None or decrease > best[0] + 1e-9:
                        best = decrease, variant, side, right
    if best is None:
        mean = outcomes.mean()
        return (np.sign(mean - 0.5) + 1) / 2 if outcomes.dtype == bool else mean
    decrease, variant, side, right = best
    gini[variant] += decrease
    return (
        variant,
        side,
        *(grow(counts[part], outcomes[part], rng, gini) for part in (~right, right)),
    )


def vote(tree, person):
    while isinstance(tree, tuple):
        tree = tree[3] if person[tree[0]] in tree[1] else tree[2]
    return tree


def importances(counts, outcomes, trees, seed):
    """Trees x variants: the Gini importances, and the permutation importances."""
    rng, is_binary = np.random.default_rng(seed), outcomes.dtype == bool
    gini, rises = np.zeros((2, trees, counts.shape[1]))
    everyone = np.arange(len(counts))
    classes = [everyone[outcomes], everyone[~outcomes]] if is_binary else [everyone]
    for index in range(trees):
        bag = np.concatenate([rng.choice(members, len(members)) for members in classes])
        tree = grow(counts[bag], outcomes[bag], rng, gini[index])
        out = np.setdiff1d(everyone, bag)

        def error(people, tree=tree, truth=outcomes[out]):
            misses = np.abs([vote(tree, person) for person in people.tolist()] - 1.0 * truth)
            return (misses if is_binary else misses**2).mean()

        unpermuted = error(counts[out])
        for variant in range(counts.shape[1]):
            permuted = counts[out]
            permuted[:, variant] = rng.permutation(permuted[:, variant])
            rises[index, variant] = error(permuted) - unpermuted
    return gini, rises
