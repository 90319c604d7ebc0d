//! KING-robust kinship (Manichaikul et al. 2010), in its form for pairs from any two populations.
//!
//! All pairs are screened on a random panel of variants, and each is let go as soon as it is
//! clearly under the threshold. Those that remain are counted on every variant.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::{prelude::*, u64x8};
use rayon::prelude::*;

use super::pairs::{PairSums, Row, recode};
use crate::genotypes::{Line, Planes, View};
use crate::{Job, Result, memory, require, vectorized};

/// The lines of a person's calls that lie together, and that one stage of the screen reads.
const STAGE: usize = 4;
const STAGE_VARIANTS: usize = STAGE * Line::BITS;
/// Over the root of the heterozygous calls seen, this is over four standard errors of an estimate.
const MARGIN: f64 = 2.2;
const MOST_PAIRS: usize = 20_000_000;
const PEOPLE_IN_CACHE: usize = 48;

pub struct Relation {
    pub people: [u32; 2],
    pub kinship: f64,
    /// Called in both.
    pub variants: u32,
    pub both_heterozygous: u32,
    pub opposite: u32,
}

/// One person's `homozygous` and `two` planes.
type Stretch = [[Line; STAGE]; 2];

#[inline(always)]
fn sums_of<S: Simd>(simd: S, left: &Stretch, right: &Stretch) -> PairSums {
    let left = Row { homozygous: &left[0], two: &left[1] };
    PairSums::of(simd, left, Row { homozygous: &right[0], two: &right[1] })
}

/// The sum of squared differences, and the smaller number of heterozygous calls.
#[inline(always)]
fn distance(sums: &PairSums, variants: usize) -> (f64, f64) {
    let [first, second] = sums.homozygous;
    let squares = first + second + 4 * sums.opposite - 2 * sums.both_homozygous;
    (f64::from(squares), f64::from(variants as u32 - sums.missing - first.max(second)))
}

/// The pairs with a kinship of at least `threshold`. `panel` holds a random choice of the view's
/// variants, in random order.
pub fn relations(view: &View, panel: &View, threshold: f64, job: &Job) -> Result<Vec<Relation>> {
    require!(panel.samples() == view.samples(), "the panel has other samples");
    let pairs = screen(panel, view.variants(), threshold, job)?;
    let mut involved: Vec<u32> = pairs.as_flattened().to_vec();
    involved.par_sort_unstable();
    involved.dedup();
    if involved.is_empty() {
        return Ok(Vec::new());
    }
    let mut place_of = vec![0; view.samples()];
    involved.iter().enumerate().for_each(|(place, &person)| place_of[person as usize] = place);
    let view = view.select_samples(involved.iter().map(|&person| person as usize));
    let mut totals = vec![PairSums::default(); pairs.len()];
    let stages = ((32 << 20) / size_of::<Stretch>() / view.samples()).clamp(1, 64);
    job.expect(view.variants());
    for first in (0..view.variants()).step_by(stages * STAGE_VARIANTS) {
        let variants = first..view.variants().min(first + stages * STAGE_VARIANTS);
        let stages = transposed(&view, variants.clone(), job)?;
        totals.par_chunks_mut(1024).zip(pairs.par_chunks(1024)).try_for_each(
            |(totals, pairs)| {
                vectorized!(simd => for stage in &stages {
                    for (total, pair) in totals.iter_mut().zip(pairs) {
                        let [left, right] = pair.map(|person| &stage[place_of[person as usize]]);
                        *total += sums_of(simd, left, right);
                    }
                });
                job.check()
            },
        )?;
        job.advance(variants.len())?;
    }
    let relations = pairs.into_iter().zip(totals).map(|(people, sums)| {
        let (squares, heterozygous) = distance(&sums, view.variants());
        let variants = view.variants() as u32 - sums.missing;
        Relation {
            people,
            kinship: 0.5 - squares / (4.0 * heterozygous),
            variants,
            both_heterozygous: variants + sums.both_homozygous
                - sums.homozygous.iter().sum::<u32>(),
            opposite: sums.opposite,
        }
    });
    Ok(relations.filter(|relation| relation.kinship >= threshold).collect())
}

fn screen(panel: &View, variants: usize, threshold: f64, job: &Job) -> Result<Vec<[u32; 2]>> {
    let (stages, people) = (transposed(panel, 0..panel.variants(), job)?, panel.samples());
    // The variants seen after each stage, and the squared margin, which shrinks as they near all.
    let seen = (1..=stages.len()).map(|stage| panel.variants().min(stage * STAGE_VARIANTS));
    let unseen = |seen: usize| (1.0 - seen as f64 / variants as f64).max(1e-12);
    let checks: Vec<_> = seen.map(|seen| (seen, (4.0 * MARGIN).powi(2) * unseen(seen))).collect();
    let kept = AtomicUsize::new(0);
    job.expect(people);
    let bands = (0..people).into_par_iter().step_by(PEOPLE_IN_CACHE).with_max_len(1).map(|first| {
        let (last, mut pairs) = (people.min(first + PEOPLE_IN_CACHE), Vec::new());
        vectorized!(simd => for right in first + 1..people {
            'pairs: for left in first..last.min(right) {
                let mut sums = PairSums::default();
                for (stage, &(seen, margin)) in stages.iter().zip(&checks) {
                    sums += sums_of(simd, &stage[left], &stage[right]);
                    let (squares, heterozygous) = distance(&sums, seen);
                    let excess = squares - (2.0 - 4.0 * threshold) * heterozygous;
                    if excess * excess.abs() > margin * heterozygous {
                        continue 'pairs;
                    }
                }
                pairs.push([left as u32, right as u32]);
            }
        });
        require!(
            kept.fetch_add(pairs.len(), Relaxed) + pairs.len() <= MOST_PAIRS,
            "Over {MOST_PAIRS} pairs may have a kinship of {threshold} or more. \
             Raise the threshold, or use more variants or fewer samples."
        );
        job.advance(last - first).map(|()| pairs)
    });
    Ok(bands.collect::<Result<Vec<_>>>()?.concat())
}

/// For each stage of the variants, each person's calls.
fn transposed(view: &View, variants: Range<usize>, job: &Job) -> Result<Vec<Vec<Stretch>>> {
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
                        transpose(&mut square);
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

/// Transposes the 64 x 64 bits of each lane, by swapping ever smaller off-diagonal squares.
#[inline(always)]
fn transpose<S: Simd>(rows: &mut [u64x8<S>; 64]) {
    for width in [32, 16, 8, 4, 2, 1] {
        let low_halves = u64::MAX / ((1 << width) + 1);
        for square in rows.chunks_mut(2 * width) {
            let (upper, lower) = square.split_at_mut(width);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = ((*upper >> width as u32) ^ *lower) & low_halves;
                *upper ^= differing << width as u32;
                *lower ^= differing;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genotypes::testing::{random_counts, view_of};
    use crate::simd::at_each_level;

    #[test]
    fn kinship_matches_its_definition() {
        let rows = random_counts(515, STAGE_VARIANTS + 70, 0.1, 5);
        let view = view_of(&rows);
        at_each_level(|| {
            let found = relations(&view, &view, -10.0, &Job::default()).unwrap();
            assert_eq!(found.len(), 515 * 514 / 2);
            for relation in found.iter().step_by(211) {
                let calls = rows.iter().map(|row| relation.people.map(|p| row[p as usize]));
                let calls: Vec<_> = calls.filter(|calls| !calls.contains(&-1)).collect();
                let squares: f64 = calls.iter().map(|[a, b]| f64::from((a - b).pow(2))).sum();
                let ones = |side: usize| calls.iter().filter(|calls| calls[side] == 1).count();
                assert_eq!(relation.kinship, 0.5 - squares / (4 * ones(0).min(ones(1))) as f64);
            }
        });
    }
}
