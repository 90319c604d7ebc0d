//! The linear scorer: each genotype of each variant adds its own amount to a person's score.

use rayon::prelude::*;

use crate::genotypes::{Planes, View};
use crate::{Job, Result, require};

/// What 0, 1 and 2 copies and a missing call add.
pub type Contributions = [f64; 4];

pub fn score(view: &View, contributions: &[Contributions], job: &Job) -> Result<Vec<f64>> {
    require!(contributions.len() == view.variants(), "each variant needs its contributions");
    let mut scores = vec![0.0; view.samples()];
    let mut planes = Planes::default();
    for (index, block) in contributions.chunks(256).enumerate() {
        view.decode(index * 256..index * 256 + block.len(), &mut planes)?;
        scores.par_iter_mut().enumerate().for_each(|(sample, score)| {
            for (variant, amounts) in block.iter().enumerate() {
                *score += amounts[(planes.variant(variant).count(sample) & 3) as usize];
            }
        });
        job.check()?;
    }
    Ok(scores)
}
