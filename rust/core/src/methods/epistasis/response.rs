//! The outcomes as a search sees them, once the covariates have had their say.

use super::{Classes, total};

pub enum Response {
    /// Cases and controls. Risk strata say how many cases to expect.
    Classes(Vec<bool>),
    /// Residuals that are about normal.
    Normal(Vec<f64>),
    /// Who had the event, and how many events the covariates' model expects of each person.
    Events { observed: Vec<bool>, expected: Vec<f64> },
}

impl Response {
    pub fn samples(&self) -> usize {
        match self {
            Self::Classes(is_case) => is_case.len(),
            Self::Normal(residuals) => residuals.len(),
            Self::Events { observed, expected } => observed.len().min(expected.len()),
        }
    }

    /// Each person takes the outcome of their donor.
    pub(super) fn permuted(&self, donors: &[u32]) -> Self {
        fn take<T: Copy>(values: &[T], donors: &[u32]) -> Vec<T> {
            donors.iter().map(|&donor| values[donor as usize]).collect()
        }
        match self {
            Self::Classes(is_case) => Self::Classes(take(is_case, donors)),
            Self::Normal(residuals) => Self::Normal(take(residuals, donors)),
            Self::Events { observed, expected } => {
                Self::Events { observed: take(observed, donors), expected: take(expected, donors) }
            }
        }
    }

    /// Observed less expected.
    pub(super) fn residuals(&self, strata: &[u32]) -> Vec<f64> {
        match self {
            Self::Classes(is_case) => {
                let mut sizes: Vec<Classes> = vec![[0; 2]; stratum_count(strata)];
                for (&case, &stratum) in is_case.iter().zip(strata) {
                    sizes[stratum as usize] =
                        total([sizes[stratum as usize], [(!case).into(), case.into()]]);
                }
                let residual = |(&case, &stratum): (&bool, &u32)| {
                    let [controls, cases] = sizes[stratum as usize].map(f64::from);
                    f64::from(case) - cases / (controls + cases)
                };
                is_case.iter().zip(strata).map(residual).collect()
            }
            Self::Normal(residuals) => residuals.clone(),
            Self::Events { observed, expected } => {
                observed.iter().zip(expected).map(|(&event, own)| f64::from(event) - own).collect()
            }
        }
    }
}

pub(super) fn stratum_count(strata: &[u32]) -> usize {
    strata.iter().max().map_or(0, |&last| last as usize + 1)
}

/// Residuals rounded to a few bits. Counting the people who have each bit then sums the residuals,
/// closely enough to rank sets; the leaders are worked out exactly.
pub(super) struct Levels {
    pub of_person: Vec<u8>,
    pub bits: u32,
    /// One over the levels' variance.
    pub precision: f32,
    /// People to add to a cell's size. With skewed residuals, as of rare events, a few people in
    /// a cell of their own would otherwise look like a large effect.
    pub padding: f32,
}

impl Levels {
    pub fn new(residuals: &[f64], bits: u32) -> Self {
        let lowest = residuals.iter().copied().fold(f64::MAX, f64::min);
        let range = residuals.iter().fold(f64::MIN_POSITIVE, |range, r| range.max(r - lowest));
        let highest = f64::from((1 << bits) - 1);
        let level = |residual: &f64| ((residual - lowest) / range * highest).round() as u8;
        let of_person: Vec<u8> = residuals.iter().map(level).collect();
        let moment = |centre: f64, power| {
            let powers = of_person.iter().map(|&level| (f64::from(level) - centre).powi(power));
            powers.sum::<f64>() / of_person.len() as f64
        };
        let mean = moment(0.0, 1);
        let variance = moment(mean, 2).max(1e-9);
        let padding = (moment(mean, 3).powi(2) / variance.powi(3) / 4.0) as f32;
        Self { of_person, bits, precision: variance.recip() as f32, padding }
    }

    /// Who has the highest bit. They stand where cases do, and so that bit is counted for nothing.
    pub fn upper_half(&self) -> Vec<bool> {
        self.of_person.iter().map(|level| level >> (self.bits - 1) == 1).collect()
    }
}
