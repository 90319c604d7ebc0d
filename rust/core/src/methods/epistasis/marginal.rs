//! Ranks single variants for many sets of people and outcomes, in one pass over the genotypes.

use crate::genotypes::kernels::counts::count;
use crate::genotypes::{SampleMask, View};
use crate::{Job, Result, require, vectorized};

/// What a departure from additivity must gain, in chi-square, before it counts.
const DOMINANCE_COST: f32 = 2.0;
/// Added to each genotype's people, so that a handful of homozygotes cannot lead.
const PADDING: f32 = 4.0;

struct Sample {
    members: SampleMask,
    /// The members who have each bit of their level, lowest first.
    bits: Vec<SampleMask>,
    variance: f32,
}

impl Sample {
    fn new(levels: &[i8]) -> Self {
        let known = || levels.iter().filter(|&&level| level >= 0).map(|&level| f64::from(level));
        let mean = known().sum::<f64>() / known().count() as f64;
        let variance = known().map(|l| (l - mean).powi(2)).sum::<f64>() / known().count() as f64;
        let highest = levels.iter().fold(0, |highest: i8, &level| highest.max(level));
        let with_bit = |bit| SampleMask::new(levels.len(), |s| levels[s].max(0) >> bit & 1 == 1);
        Self {
            members: SampleMask::new(levels.len(), |sample| levels[sample] >= 0),
            bits: (0..8 - highest.leading_zeros()).map(with_bit).collect(),
            variance: (variance as f32).max(1e-9),
        }
    }
}

/// For each variant and each row of `levels`, about a chi-square. A negative level leaves a person
/// out of that row.
pub fn marginal_scores(view: &View, levels: &[i8], job: &Job) -> Result<Vec<f32>> {
    let people = view.samples();
    require!(people > 0 && levels.len().is_multiple_of(people), "each person needs a level");
    let samples: Vec<Sample> = levels.chunks(people).map(Sample::new).collect();
    let blocks = view.map_blocks(view.block_variants(), job, |_, planes| {
        let mut scores = vec![0.0; planes.variants() * samples.len()];
        vectorized!(simd => for (row, sample) in samples.iter().enumerate() {
            for variant in 0..planes.variants() {
                let (calls, mut sums) = (planes.variant(variant), [0; 4]);
                for (bit, mask) in sample.bits.iter().enumerate() {
                    let counts = count(simd, calls, mask);
                    sums = std::array::from_fn(|copies| sums[copies] + (counts[copies] << bit));
                }
                let sizes = count(simd, calls, &sample.members);
                let [additive, genotypic] = explained(sizes, sums).map(|sum| sum / sample.variance);
                scores[variant * samples.len() + row] = additive.max(genotypic - DOMINANCE_COST);
            }
        });
        scores
    })?;
    Ok(blocks.concat())
}

/// The called people's sums of squares that an additive effect and the three genotypes explain.
#[inline(always)]
fn explained(sizes: [u32; 4], sums: [u32; 4]) -> [f32; 2] {
    let [sizes, sums] = [sizes, sums].map(|all| [0, 1, 2].map(|copies| all[copies] as f32));
    let people = (sizes[0] + sizes[1] + sizes[2]).max(1.0);
    let mean = (sums[0] + sums[1] + sums[2]) / people;
    let excess = [0, 1, 2].map(|copies| sums[copies] - mean * sizes[copies]);
    let spread = sizes[1] + 4.0 * sizes[2] - (sizes[1] + 2.0 * sizes[2]).powi(2) / people;
    let genotypic = (0..3).map(|copies| excess[copies].powi(2) / (sizes[copies] + PADDING)).sum();
    [(excess[1] + 2.0 * excess[2]).powi(2) / (spread.max(0.0) + PADDING), genotypic]
}
