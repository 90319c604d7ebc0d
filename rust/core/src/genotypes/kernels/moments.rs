//! The sums from which a variant's mean, variance and imputation quality follow.

use fearless_simd::{f32x16, mask32x16, prelude::*};

use super::counts::count_view;
use crate::genotypes::{SampleMask, StoreBuffers, View};
use crate::{Job, Result, vectorized};

/// The samples called, the sum of their dosages, and the sum of the squares.
pub type Moments = [f64; 3];

/// The vectors of exact dosages that are summed in single precision.
const RUN: usize = 32;

pub fn moments(view: &View, job: &Job) -> Result<Vec<Moments>> {
    moments_within(view, std::slice::from_ref(view.everyone()), job)
}

/// The moments of every variant in every mask; the masks vary fastest. A cached view gives those
/// of its bytes, which are what it is fitted on.
pub fn moments_within(view: &View, masks: &[SampleMask], job: &Job) -> Result<Vec<Moments>> {
    if !view.has_dosages() {
        let of = |[zero, one, two, _]: [u32; 4]| [zero + one + two, one + 2 * two, one + 4 * two];
        return Ok(count_view(view, masks, job)?
            .into_iter()
            .map(|c| of(c).map(f64::from))
            .collect());
    }
    let block = view.block_dosage_variants();
    let blocks = if view.is_cached() {
        view.map_dosage_blocks(block, job, |_, dosages| {
            let mut sums = Vec::with_capacity(dosages.variants() * masks.len());
            vectorized!(simd => for variant in 0..dosages.variants() {
                for mask in masks {
                    sums.push(dosages.moments_within(simd, variant, mask));
                }
            });
            sums
        })
    } else {
        view.map_ranges(block, job, |variants, (buffers, row): &mut (StoreBuffers, Vec<f32>)| {
            row.resize(view.samples().next_multiple_of(16), 0.0);
            let mut sums = Vec::with_capacity(variants.len() * masks.len());
            for variant in variants {
                view.exact_dosages(variant, buffers, &mut row[..view.samples()])?;
                vectorized!(simd => for mask in masks {
                    sums.push(exact_moments(simd, row, mask));
                });
            }
            Ok(sums)
        })
    };
    Ok(blocks?.concat())
}

#[inline(always)]
fn exact_moments<S: Simd>(simd: S, dosages: &[f32], mask: &SampleMask) -> Moments {
    let (zero, mut totals) = (f32x16::splat(simd, 0.0), [[0.0f64; 16]; 3]);
    let members: &[u16] = bytemuck::cast_slice(&mask.lines);
    for (vectors, members) in dosages.as_chunks().0.chunks(RUN).zip(members.chunks(RUN)) {
        let mut sums = [zero; 3];
        for (vector, &members) in vectors.iter().zip(members) {
            let values = f32x16::load_array_ref(simd, vector);
            let counts = values.simd_eq(values) & mask32x16::from_bitmask(simd, members.into());
            let values = counts.select(values, zero);
            sums = [
                counts.select(sums[0] + 1.0, sums[0]),
                sums[1] + values,
                sums[2] + values * values,
            ];
        }
        for (totals, sums) in totals.iter_mut().zip(sums) {
            totals
                .iter_mut()
                .zip(sums.to_array())
                .for_each(|(total, sum)| *total += f64::from(sum));
        }
    }
    totals.map(|lanes| lanes.iter().sum())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::CachedStore;
    use crate::genotypes::testing::{EDGE_SIZES, dosage_source_of, random_dosages};

    #[test]
    fn moments_of_dosages_match_plain_sums() {
        for samples in EDGE_SIZES {
            let mut rows = random_dosages(samples, 3, 0.1, 2);
            rows.push(vec![2.0; samples]);
            let is_member = |sample: usize| sample % 29 != 1;
            let masks = [SampleMask::new(samples, is_member)];
            let cached = CachedStore::new(Arc::new(dosage_source_of(&rows)));
            let views = [View::whole(dosage_source_of(&rows)), View::whole(cached)];
            at_each_level(|| {
                for view in &views {
                    let found = moments_within(view, &masks, &Job::default()).unwrap();
                    for (row, found) in rows.iter().zip(found) {
                        let called = (0..samples).filter(|&s| is_member(s) && !row[s].is_nan());
                        for (power, found) in (0..).zip(found) {
                            let sum: f64 =
                                called.clone().map(|s| f64::from(row[s]).powi(power)).sum();
                            assert!((found - sum).abs() <= 1e-4 * samples as f64);
                        }
                    }
                }
            });
        }
    }
}
