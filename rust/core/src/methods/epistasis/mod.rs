//! The forward search for sets of variants, and exhaustive scans of pairs and triples.
//!
//! Everything rests on one step: a few variants cut the people into cells (`partition`), and each
//! cell is counted against every further variant (`sweep`).

mod bayes_factor;
mod best;
mod bounds;
mod counter;
mod deviance;
mod lanes;
mod marginal;
mod partition;
mod refit;
mod response;
mod scan;
mod screen;
mod search;
mod significance;
mod starts;
mod step;
mod sweep;

pub use bayes_factor::Assessment;
pub use marginal::marginal_scores;
pub use refit::{Baseline, refit};
pub use response::Response;
pub use scan::{Hit, scan};
pub use search::{Findings, Found, MAX_ORDER, Options, assess, permuted_best, search};
pub use significance::Test;
pub use step::Criterion;

/// The indices of some variants, in rising order.
pub type Set = Vec<u32>;

/// The controls and the cases of one cell.
type Classes = [u32; 2];

fn total(cells: impl IntoIterator<Item = Classes>) -> Classes {
    cells.into_iter().fold([0; 2], |sum, cell| [sum[0] + cell[0], sum[1] + cell[1]])
}

fn with(set: &[u32], variant: usize) -> Set {
    let mut larger = [set, &[variant as u32]].concat();
    larger.sort_unstable();
    larger
}
