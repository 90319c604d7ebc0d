//! The genetic relationship matrix times some columns, without the matrix ever being formed.

use rayon::prelude::*;

use crate::genotypes::View;
use crate::genotypes::kernels::cross_product::Columns;
use crate::genotypes::kernels::product::centred_product;
use crate::stats::dense::add_multiple;
use crate::{Job, Result, require};

/// Rounds a column to about five digits, far finer than its systems are solved.
const DIGITS: usize = 2;
/// The products of variants and columns that are held at once.
const HELD: usize = 1 << 22;
const FEWEST_VARIANTS: usize = 12_288;

/// The sum over variants of a weight times the outer product of the centred genotypes.
pub struct Kinship<'a> {
    pub view: &'a View,
    pub means: &'a [f64],
    pub weights: &'a [f64],
    pub chromosomes: &'a [i64],
}

impl Kinship<'_> {
    /// Samples x columns. Each column meets the matrix of all chromosomes but its `left_out`.
    pub fn times(&self, columns: &[&[f64]], left_out: &[i64], job: &Job) -> Result<Vec<f64>> {
        let (variants, width) = (self.view.variants(), columns.len());
        let lengths = [self.means.len(), self.weights.len(), self.chromosomes.len()];
        require!(lengths == [variants; 3], "each variant needs a mean, a weight and a chromosome");
        let is_whole = columns.iter().all(|column| column.len() == self.view.samples());
        require!(is_whole && width > 0 && left_out.len() == width, "the columns do not fit");
        let (rounded, slab) = (Columns::new(columns, DIGITS)?, (HELD / width).max(FEWEST_VARIANTS));
        let mut totals = vec![0.0; self.view.samples() * width];
        for first in (0..variants).step_by(slab) {
            let rows = first..variants.min(first + slab);
            let view = self.view.select_variants(rows.clone());
            let mut effects = rounded.centred(&view, job)?;
            effects.par_chunks_mut(width).zip(rows.clone()).for_each(|(effects, variant)| {
                let (weight, chromosome) = (self.weights[variant], self.chromosomes[variant]);
                for (effect, &left_out) in effects.iter_mut().zip(left_out) {
                    *effect *= if left_out == chromosome { 0.0 } else { weight };
                }
            });
            let sums = centred_product(&view, &self.means[rows], &effects, width, job)?;
            add_multiple(&mut totals, 1.0, &sums);
        }
        Ok(totals)
    }
}
