//! Calls laid out person by person.

use std::ops::Range;

use fearless_simd::{prelude::*, u64x8};
use rayon::prelude::*;

use super::pairs::{Row, recode};
use crate::base::memory;
use crate::base::transpose::bit_squares;
use crate::genotypes::{Line, Planes, View};
use crate::{Job, Result, vectorized};

/// The lines of a person's calls that lie together.
const STAGE: usize = 4;
pub(super) const STAGE_VARIANTS: usize = STAGE * Line::BITS;

/// One person's `homozygous` and `two` planes.
pub(super) type Stretch = [[Line; STAGE]; 2];

/// For each stage of the variants, each person's calls.
pub(super) fn transposed(
    view: &View,
    variants: Range<usize>,
    job: &Job,
) -> Result<Vec<Vec<Stretch>>> {
    let firsts = variants.clone().into_par_iter().step_by(STAGE_VARIANTS);
    let stages = firsts.map_init(Planes::default, |planes, first| {
        let mut people = memory::zeroed::<Stretch>(view.samples())?;
        let end = variants.end.min(first + STAGE_VARIANTS);
        for (word, start) in (first..end).step_by(64).enumerate() {
            view.decode(start..end.min(start + 64), planes)?;
            vectorized!(simd => {
                recode(simd, planes, view.everyone());
                for (line, people) in people.chunks_mut(Line::BITS).enumerate() {
                    for plane in 0..2 {
                        let mut square = [u64x8::splat(simd, 0); 64];
                        for (variant, bits) in square.iter_mut().enumerate().take(planes.variants()) {
                            let row = Row::of(planes, variant);
                            *bits = [row.homozygous, row.two][plane][line].load(simd);
                        }
                        bit_squares(simd, &mut square);
                        for (person, calls) in people.iter_mut().enumerate() {
                            calls[plane][word / 8].0[word % 8] = square[person % 64][person / 64];
                        }
                    }
                }
            });
            job.check()?;
        }
        Ok(people)
    });
    stages.collect()
}
