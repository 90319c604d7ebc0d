//! KING-robust kinship (Manichaikul et al. 2010), in its form for pairs from any two populations.
//!
//! All pairs are screened on a panel of variants, and each is let go as soon as it is
//! clearly under the threshold. Those that remain are counted on every variant.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::pairs::{PairSums, Row};
use super::people::{STAGE_VARIANTS, Stretch, transposed};
use super::prefilter::{GROUP, Prefilter};
use crate::base::simd::prefetch;
use crate::genotypes::View;
use crate::{Job, Result, require, vectorized};

/// Over the root of the heterozygous calls seen, these are over four and over three standard
/// errors of an estimate near the threshold.
const MARGIN: f64 = 2.2;
const PREFILTER_MARGIN: f64 = 1.7;
/// Over the squared threshold, the words of variants that tell it from no kinship.
const PREFILTER_WORDS: f64 = 0.25;
const MOST_PAIRS: usize = 20_000_000;
const GROUPS_IN_CACHE: usize = 16;
/// The candidates that go through the stages together, and how early their calls are asked for.
const BATCH: usize = 4096;
const AHEAD: usize = 12;

pub struct Relation {
    pub people: [u32; 2],
    pub kinship: f64,
    /// Called in both.
    pub variants: u32,
    pub both_heterozygous: u32,
    pub opposite: u32,
}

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

/// The pairs with a kinship of at least `threshold`. `panel` holds some of the view's variants,
/// from all over the genome in any stretch of it.
pub fn relations(view: &View, panel: &View, threshold: f64, job: &Job) -> Result<Vec<Relation>> {
    require!(panel.samples() == view.samples(), "the panel has other samples");
    require!((1..=view.variants()).contains(&panel.variants()), "the panel is not of the view");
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
    // A margin shrinks as the variants seen near all.
    let margin = |of: f64, seen: usize| 4.0 * of * (1.0 - seen as f64 / variants as f64).sqrt();
    let slope = 2.0 - 4.0 * threshold;
    let words = (PREFILTER_WORDS / threshold.max(0.01).powi(2)).ceil().max(4.0) as usize;
    let first = (64 * words).min(STAGE_VARIANTS).min(panel.variants());
    let prefilter = Prefilter::new(&stages[0], first, |heterozygous| {
        slope * (heterozygous + 1.0) + margin(PREFILTER_MARGIN, first) * heterozygous.sqrt()
    })?;
    let seen = (1..=stages.len()).map(|stage| panel.variants().min(stage * STAGE_VARIANTS));
    let checks: Vec<_> = seen.map(|seen| (seen, margin(MARGIN, seen).powi(2) + 1e-9)).collect();
    let (kept, groups) = (AtomicUsize::new(0), people.div_ceil(GROUP));
    job.expect(groups * (groups + 1) / 2);
    let bands = (0..groups).into_par_iter().step_by(GROUPS_IN_CACHE).with_max_len(1).map(|start| {
        let band = start..groups.min(start + GROUPS_IN_CACHE);
        let (mut candidates, mut pairs) = (Vec::new(), Vec::new());
        vectorized!(simd => for second in start..groups {
            for first in band.start..band.end.min(second + 1) {
                let mut passing = prefilter.passing(simd, first, second);
                while passing != 0 {
                    let bit = passing.trailing_zeros() as usize;
                    passing &= passing - 1;
                    let (left, right) = (GROUP * first + bit / GROUP, GROUP * second + bit % GROUP);
                    if left < right && right < people {
                        candidates.push(([left as u32, right as u32], PairSums::default()));
                    }
                }
            }
            if candidates.len() >= BATCH || second + 1 == groups {
                for (stage, &(seen, margin)) in stages.iter().zip(&checks) {
                    sift(simd, stage, &mut candidates, |sums| {
                        let (squares, heterozygous) = distance(sums, seen);
                        let excess = squares - slope * heterozygous;
                        excess * excess.abs() > margin * heterozygous
                    });
                }
                pairs.extend(candidates.drain(..).map(|(pair, _)| pair));
            }
        });
        require!(
            kept.fetch_add(pairs.len(), Relaxed) + pairs.len() <= MOST_PAIRS,
            "Over {MOST_PAIRS} pairs may have a kinship of {threshold} or more. \
             Raise the threshold, or use more variants or fewer samples."
        );
        job.advance(band.map(|first| groups - first).sum()).map(|()| pairs)
    });
    Ok(bands.collect::<Result<Vec<_>>>()?.concat())
}

/// Adds a stage to each candidate's sums, and drops those that are then too far apart.
#[inline(always)]
fn sift<S: Simd>(
    simd: S,
    stage: &[Stretch],
    candidates: &mut Vec<([u32; 2], PairSums)>,
    is_far: impl Fn(&PairSums) -> bool,
) {
    let mut kept = 0;
    for place in 0..candidates.len() {
        if let Some(([_, coming], _)) = candidates.get(place + AHEAD) {
            stage[*coming as usize].as_flattened().iter().for_each(prefetch);
        }
        let (pair, mut sums) = candidates[place];
        sums += sums_of(simd, &stage[pair[0] as usize], &stage[pair[1] as usize]);
        candidates[kept] = (pair, sums);
        kept += usize::from(!is_far(&sums));
    }
    candidates.truncate(kept);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{random_counts, view_of};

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

    #[test]
    fn the_screen_loses_no_pair_of_a_small_panel() {
        let view = view_of(&random_counts(203, 70, 0.05, 8));
        at_each_level(|| {
            let above = |threshold| relations(&view, &view, threshold, &Job::default()).unwrap();
            let expected = above(-10.0).iter().filter(|pair| pair.kinship >= 0.15).count();
            assert!(expected > 20 && above(0.15).len() == expected);
        });
    }
}
