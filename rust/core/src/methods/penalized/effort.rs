//! How closely a path is followed.

/// Tolerances are of the optimality conditions, as shares of the penalty.
pub struct Effort {
    /// The penalties of a whole path of the elastic net.
    pub steps: usize,
    pub path_tolerance: f64,
    /// Of a prior's mode in a fold.
    pub trial_tolerance: f64,
    /// Along a path, a gradient is taken to move by this many standard deviations at most.
    pub deviations: f64,
    /// The fall of the held-out log-likelihood that shows a large model to be overfitted.
    pub overfitting: f64,
    /// Takes the path's solutions as they are, and ends searches at the first sign of no gain.
    pub is_fast: bool,
}

impl Effort {
    pub const FULL: Self = Self {
        steps: 200,
        path_tolerance: 0.01,
        trial_tolerance: 0.01,
        deviations: 2.0,
        overfitting: 4.0,
        is_fast: false,
    };
    pub const FAST: Self = Self {
        steps: 48,
        path_tolerance: 0.05,
        trial_tolerance: 0.1,
        deviations: 1.0,
        overfitting: 2.0,
        is_fast: true,
    };
}

/// A model with this many variants is dear to take further than it gains.
pub const LARGE_MODEL: usize = 200;
/// The tolerances of solutions that are returned: of one among several, and of one alone.
pub const AVERAGED: f64 = 1e-4;
pub const EXACT: f64 = 1e-7;
