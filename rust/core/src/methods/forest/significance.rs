//! P-values of corrected importances, from forests grown on permuted outcomes.

use rand::Rng;

use super::{Features, Importance, Options, People, grow};
use crate::base::random::stream;
use crate::stats::exchange::Exchange;
use crate::{Job, Result};

/// Compares each of the variants' `observed` importances with the pooled null ones. These lie
/// symmetrically about zero, so their sizes serve for both signs.
pub fn corrected_p_values(
    observed: &[f64],
    null_forests: usize,
    features: &Features,
    people: People,
    options: Options,
    job: &Job,
) -> Result<Vec<f64>> {
    let (mut sizes, exchange) = (Vec::new(), Exchange::new(people.strata, people.groups));
    for index in 0..null_forests {
        let mut rng = stream(options.seed, "null forest", index as u64);
        let is_case = exchange.permuted(people.is_case, &mut rng);
        let options =
            Options { importance: Importance::Corrected, seed: rng.next_u64(), ..options };
        let forest = grow(features, People { is_case: &is_case, ..people }, options, job)?;
        sizes.extend(forest.importance[..observed.len()].iter().map(|importance| importance.abs()));
    }
    sizes.sort_unstable_by(f64::total_cmp);
    let p_value = |&importance: &f64| {
        let as_large = sizes.len() - sizes.partition_point(|&size| size < importance);
        if importance > 0.0 { (1 + as_large) as f64 / (2 * (1 + sizes.len())) as f64 } else { 1.0 }
    };
    Ok(observed.iter().map(p_value).collect())
}
