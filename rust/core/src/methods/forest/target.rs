//! What trees are grown on, and what their leaves hold.

/// A leaf's mean is kept to a sixteenth of a level.
const MEAN_UNITS: u32 = 16 * u8::MAX as u32;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Target {
    /// Levels are 0 and 1. A leaf votes in halves: 0, 1 for a tie, or 2.
    Votes,
    /// Levels are 0 and 1. A leaf holds its share of cases.
    Shares,
    /// Levels run from 0 to 255. A leaf holds their mean.
    Means,
}

/// Bootstrap-weighted sums over the samples in a node.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Sums {
    pub weight: u32,
    /// Of the levels; with two classes, the weight of the cases.
    pub total: u32,
}

impl Sums {
    #[inline(always)]
    pub fn without(self, part: Self) -> Self {
        Self { weight: self.weight - part.weight, total: self.total - part.total }
    }
}

impl Target {
    #[inline(always)]
    pub fn highest_level(self) -> u32 {
        if self == Self::Means { u8::MAX.into() } else { 1 }
    }

    /// The value of a leaf that holds the highest level alone.
    pub fn highest_leaf(self) -> u32 {
        if self == Self::Votes { 2 } else { MEAN_UNITS }
    }

    #[inline(always)]
    pub(super) fn is_pure(self, sums: Sums) -> bool {
        sums.total == 0 || sums.total == sums.weight * self.highest_level()
    }

    #[inline(always)]
    pub(super) fn leaf(self, Sums { weight, total }: Sums) -> u32 {
        match self {
            Self::Votes => u32::from(2 * total >= weight) + u32::from(2 * total > weight),
            _ => {
                let units = (MEAN_UNITS / self.highest_level()) as f32;
                (units * total as f32 / weight as f32 + 0.5) as u32
            }
        }
    }

    /// Turns a fall in the levels' sum of squares into the Gini decrease, or onto a scale of 0 to 1.
    #[inline(always)]
    pub(super) fn impurity_unit(self) -> f64 {
        if self == Self::Means { f64::from(u8::MAX).powi(-2) } else { 2.0 }
    }

    /// A leaf's error for one sample, on a scale of 0 to 1: absolute for classes, or else squared.
    pub(super) fn loss(self, leaf: u32, level: u8) -> f64 {
        let error = f64::from(leaf) / f64::from(self.highest_leaf())
            - f64::from(level) / f64::from(self.highest_level());
        if self == Self::Means { error * error } else { error.abs() }
    }
}
