"""Whether sampling on residuals loses accuracy against the logistic or the Cox likelihood.

The exact sampler here has the same prior. It proposes each effect from the likelihood's quadratic
expansion, and a Metropolis step corrects for the difference. Accuracy is the squared correlation
with the true genetic value in new people.
"""

from collections.abc import Iterator

import numpy as np

import genoprofile as gp
from benches.studies.common import Row, Study, show
from genoprofile.outcomes import Outcome

PEOPLE, VARIANTS, SWEEPS, BURN_IN = 1500, 300, 200, 50
VARIANCES, PRIOR_COUNTS = np.array([0.0, 1, 10, 100, 1000]), np.array([1, 0.25, 0.25, 0.25, 0.25])


def exact_weights(counts: np.ndarray, outcome: Outcome, rng: np.random.Generator) -> np.ndarray:
    nothing, centred = np.empty((PEOPLE, 0)), (counts - counts.mean(axis=0)).T
    predictor = outcome.fit(nothing).predictor(nothing)
    lengths = np.sqrt(centred**2 @ outcome.gradient_and_weights(predictor)[1])
    columns, (effects, total) = centred / lengths[:, None], np.zeros((2, VARIANTS))
    parts, shares, scale = np.zeros(VARIANTS, int), np.array([0.7, 0.2, 0.07, 0.02, 0.01]), 0.3
    for sweep in range(SWEEPS):
        for variant, column in enumerate(columns):
            without = predictor - effects[variant] * column
            gradient, weights = outcome.gradient_and_weights(without)
            score, information = column @ gradient, column**2 @ weights
            spreads = scale * VARIANCES / (1 + information * scale * VARIANCES)
            odds = np.log(shares) + (spreads * score**2 + np.log1p(-information * spreads)) / 2
            part = np.argmax(odds + rng.gumbel(size=len(odds)))
            pair = effects[variant], rng.normal(spreads[part] * score, np.sqrt(spreads[part]))
            if pair[0] != pair[1]:
                old, new = (
                    outcome.loss(without + x * column) + score * x - information * x**2 / 2
                    for x in pair
                )
                if new - old < rng.exponential():
                    effects[variant], parts[variant] = pair[1], part
                    predictor = without + pair[1] * column
        shares = rng.dirichlet(PRIOR_COUNTS + np.bincount(parts, minlength=5)).clip(1e-10)
        squares = effects[parts > 0] ** 2 / VARIANCES[parts[parts > 0]]
        scale = (squares.sum() + 0.6) / rng.chisquare(len(squares) + 2)
        predictor = predictor + outcome.fit(nothing, offset=predictor).intercept
        total += effects * (sweep >= BURN_IN)
    return total / lengths


def replicate(study: Study, seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    counts = gp.simulate.genotypes(
        samples=4 * PEOPLE, variants=VARIANTS, ld=0.7, seed=seed
    ).to_numpy()
    for causal in 10, 100:
        genetic = counts[:, rng.choice(VARIANTS, causal, replace=False)] @ rng.normal(size=causal)
        genetic = (genetic - genetic.mean()) / genetic.std()
        own = genetic[:PEOPLE]
        onset, censoring = rng.exponential(np.exp(-own)), rng.uniform(0, 1.5, PEOPLE)
        outcomes = {
            "30% cases": {"outcome": rng.logistic(size=PEOPLE) < 1.7 * own - 1.25},
            "survival": {"outcome": onset < censoring, "time": np.minimum(onset, censoring)},
        }
        for name, given in outcomes.items():
            cohort = gp.Cohort.from_numpy(counts[:PEOPLE], **given)
            method = gp.BayesianRegression(chains=1, sweeps=SWEEPS, seed=seed)
            model = method.fit(cohort, threads=study.threads, prepare=False)
            scores = [
                model.predict(gp.Cohort.from_numpy(counts[PEOPLE:]))["score"].to_numpy(),
                counts[PEOPLE:] @ exact_weights(counts[:PEOPLE], cohort.observed()[1], rng),
            ]
            ours, exact = np.corrcoef([genetic[PEOPLE:], *scores])[0, 1:] ** 2
            yield {
                "outcome": name,
                "causal": causal,
                "residuals": ours,
                "exact": exact,
                "loss": exact - ours,
            }


if __name__ == "__main__":
    study = Study.from_command_line("bayesian", __doc__, (4, 40))
    show(study.run(replicate), ["outcome", "causal"], {"residuals": 3, "exact": 3, "loss": 3})
