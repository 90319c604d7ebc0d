//! The prior of the effects: a point mass at zero, and normals whose variances differ tenfold.

use rand::RngExt;
use rand_distr::{Gamma, StandardNormal};

use crate::base::random::Stream;

pub const NORMALS: usize = 4;
/// The variance of each normal, in units of the scale.
pub const VARIANCES: [f64; NORMALS] = [1.0, 10.0, 100.0, 1000.0];
/// The Dirichlet prior of the shares. The share of non-zero effects is uniform under it.
const ZERO_WEIGHT: f64 = 1.0;
const NORMAL_WEIGHT: f64 = 1.0 / NORMALS as f64;
/// The scale is centred where one effect is just too small to be told from noise.
const SCALE_PRIOR: Variance = Variance { degrees: 2.0, centre: 0.3 };
const LEAST_SHARE: f64 = 1e-10;
const MOST_ERROR_GROWTH: f64 = 10.0;

/// A scaled inverse chi-square prior.
pub struct Variance {
    pub degrees: f64,
    pub centre: f64,
}

impl Variance {
    /// From the posterior, given the sum of squares of `count` values.
    pub fn draw(&self, squares: f64, count: f64, rng: &mut Stream) -> f64 {
        (squares + self.degrees * self.centre) / (2.0 * gamma((count + self.degrees) / 2.0, rng))
    }
}

fn gamma(shape: f64, rng: &mut Stream) -> f64 {
    rng.sample(Gamma::new(shape, 1.0).expect("every shape holds its prior's weight"))
}

/// What one sweep of one chain found.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub variants: f64,
    /// The effects drawn from each normal.
    pub counts: [f64; NORMALS],
    /// Of the effects, each over its entry of [`VARIANCES`].
    pub squares: f64,
    /// The sums of each normal's conditional probabilities, and of their squares.
    pub chances: [f64; NORMALS],
    pub squared_chances: [f64; NORMALS],
}

impl Tally {
    pub fn add(&mut self, more: &Self) {
        self.variants += more.variants;
        self.squares += more.squares;
        for normal in 0..NORMALS {
            self.counts[normal] += more.counts[normal];
            self.chances[normal] += more.chances[normal];
            self.squared_chances[normal] += more.squared_chances[normal];
        }
    }

    pub fn polygenicity(&self) -> f64 {
        self.counts.iter().sum::<f64>() / self.variants.max(1.0)
    }
}

#[derive(Clone, Copy)]
pub struct Mixture {
    /// How far [`Self::rescale`] has enlarged the rounding errors of a running fit.
    error_growth: f64,
    pub zero_share: f64,
    pub shares: [f64; NORMALS],
    pub scale: f64,
}

impl Mixture {
    /// Each chain starts from its own guess of the heritability, spread evenly over the normals.
    pub fn start(samples: f64, variants: f64, rng: &mut Stream) -> Self {
        let each = samples * rng.random_range(0.1..0.5) / (NORMALS as f64 * variants.max(1.0));
        let scale = SCALE_PRIOR.centre.max(each / 0.3);
        let shares = VARIANCES.map(|variance| each / (scale * variance));
        Self { error_growth: 1.0, zero_share: 1.0 - shares.iter().sum::<f64>(), shares, scale }
    }

    pub fn update(&mut self, tally: &Tally, is_adapting: bool, rng: &mut Stream) {
        let drawn: f64 = tally.counts.iter().sum();
        self.scale = SCALE_PRIOR.draw(tally.squares, drawn, rng);
        if is_adapting {
            self.adapt(tally);
        } else {
            self.zero_share = gamma(tally.variants - drawn + ZERO_WEIGHT, rng);
            self.shares = tally.counts.map(|count| gamma(count + NORMAL_WEIGHT, rng));
        }
        let total = self.zero_share + self.shares.iter().sum::<f64>();
        self.zero_share /= total;
        self.shares = self.shares.map(|share| (share / total).max(LEAST_SHARE));
    }

    /// Half a Newton step on each share's logarithm. A Gibbs step moves the share of effects that
    /// are lost in the noise by about a hundredth of the way, since their draws echo the prior.
    fn adapt(&mut self, tally: &Tally) {
        let variants = tally.variants.max(1.0);
        for (normal, share) in self.shares.iter_mut().enumerate() {
            let (found, expected) = (tally.chances[normal], variants * *share);
            let information = tally.squared_chances[normal] - *share * (2.0 * found - expected);
            let step = 0.5 * (found - expected) / (information.max(0.0) + 1.0);
            *share = (*share * step.clamp(-0.5, 0.5).exp()).max(NORMAL_WEIGHT / variants);
        }
        self.zero_share = (1.0 - self.shares.iter().sum::<f64>()).max(0.1);
    }

    /// Draws a factor for all effects at once, and applies it to the scale. Given the fit's
    /// product with the trait and with itself, both over the noise's variance. One by one, small
    /// effects and their scale would hold each other in place.
    pub fn rescale(&mut self, with_trait: f64, with_itself: f64, rng: &mut Stream) -> f64 {
        let (noise, chance) = (rng.sample::<f64, _>(StandardNormal), rng.random::<f64>());
        let factor = with_trait / with_itself + noise / with_itself.sqrt();
        let Variance { degrees, centre } = SCALE_PRIOR;
        let log_odds = degrees * centre / (2.0 * self.scale) * (1.0 - factor.powi(-2))
            - (degrees + 1.0) * factor.ln();
        // A fit of nothing has only rounding error to scale, and a negative factor has no odds.
        let factor = if with_itself > 1e-6 && chance.ln() < log_odds { factor } else { 1.0 };
        self.scale *= factor * factor;
        self.error_growth = (self.error_growth * factor).max(1.0);
        factor
    }

    /// Whether the caller must now sum its fit anew. Effects are redrawn, but errors compound.
    pub fn take_staleness(&mut self) -> bool {
        let is_stale = self.error_growth > MOST_ERROR_GROWTH;
        self.error_growth = if is_stale { 1.0 } else { self.error_growth };
        is_stale
    }
}
