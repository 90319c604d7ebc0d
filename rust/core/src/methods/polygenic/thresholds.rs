//! The scores of many nested sets of variants, for the price of the largest.

use rayon::prelude::*;

use crate::genotypes::View;
use crate::genotypes::kernels::scoring::{Contributions, score};
use crate::{Job, Result, require};

/// For each of the rising `ends`, everyone's score from the variants before it.
pub fn nested_scores(
    view: &View,
    contributions: &[Contributions],
    ends: &[usize],
    job: &Job,
) -> Result<Vec<f64>> {
    require!(contributions.len() == view.variants(), "each variant needs its contributions");
    require!(ends.is_sorted() && ends.last() <= Some(&view.variants()), "the ends must rise");
    let added = ends.par_iter().enumerate().map(|(place, &end)| {
        let variants = place.checked_sub(1).map_or(0, |before| ends[before])..end;
        score(&view.select_variants(variants.clone()), &contributions[variants], job)
    });
    let mut scores = added.collect::<Result<Vec<_>>>()?.concat();
    for place in view.samples()..scores.len() {
        scores[place] += scores[place - view.samples()];
    }
    Ok(scores)
}
