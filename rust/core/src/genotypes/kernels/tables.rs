//! Joint genotype counts of several variants.
//!
//! The genotypes are turned so that one line holds one person's calls at 256 variants. Adding the
//! lines of the people in a cell, with carry-save adders, counts that cell against all 256 at
//! once. The cost follows the number of people, however many cells they are cut into, and needs
//! no popcount instruction.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};
use fearless_simd::{i32x16, prelude::*, u32x16};

use crate::base::memory;
use crate::base::transpose::bit_squares;
use crate::genotypes::{Line, Planes, View};
use crate::{Job, Result, vectorized};

/// The variants of one tile, which are its lanes.
pub const TILE: usize = Line::BITS;
/// The lanes of one vector of counts.
pub const GROUP: usize = 16;
/// Whole blocks of 16 people whose sum, with 15 more, fits in eight bits.
const RUN: usize = 240;
const HALF: usize = TILE / 2;

type HalfCounts = [[i32; GROUP]; HALF / GROUP];

/// One count for each lane.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Counts([[i32; GROUP]; TILE / GROUP]);

impl Counts {
    #[inline(always)]
    pub fn lanes(&self) -> &[i32; TILE] {
        bytemuck::cast_ref(&self.0)
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, group: usize) -> i32x16<S> {
        i32x16::load_array_ref(simd, &self.0[group])
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, group: usize, counts: i32x16<S>) {
        counts.store_array(&mut self.0[group]);
    }

    #[inline(always)]
    fn halves(&mut self) -> &mut [HalfCounts; 2] {
        bytemuck::cast_mut(&mut self.0)
    }
}

/// The vectors that cover some lanes.
#[inline(always)]
pub fn groups(lanes: &Range<usize>) -> Range<usize> {
    lanes.start / GROUP..lanes.end.div_ceil(GROUP)
}

/// Up to 512 variants, person by person. Place `16 * bit + word` of a line is that bit of that
/// 32-bit word.
pub struct Tile {
    /// For each 256 variants: one copy in the low places, and two copies in the high.
    halves: Vec<Vec<Line>>,
    missing: Option<Vec<Line>>,
}

/// A working copy of a whole view.
pub fn tiles(view: &View, job: &Job) -> Result<Vec<Tile>> {
    let tiles =
        view.map_blocks(TILE, job, |_, planes| vectorized!(simd => Tile::new(simd, planes)))?;
    tiles.into_iter().collect()
}

impl Tile {
    #[inline(always)]
    fn new<S: Simd>(simd: S, planes: &Planes) -> Result<Self> {
        let has_missing = (0..planes.variants()).any(|variant| {
            let (any, two) = planes.variant(variant).words();
            any.iter().zip(two).fold(0, |found, (any, two)| found | !any & two) != 0
        });
        let mut halves = Vec::new();
        for first in (0..planes.variants()).step_by(HALF) {
            let variant_at = |place| first + place % HALF;
            let pick = |place, any: u32, two: u32| any & if place < HALF { !two } else { two };
            halves.push(turn(simd, planes, variant_at, pick)?);
        }
        let missing = match has_missing {
            true => Some(turn(simd, planes, |place| place, |_, any, two| !any & two)?),
            false => None,
        };
        Ok(Self { halves, missing })
    }

    /// How many of `people` have 0, 1 and 2 copies. Only the vectors `groups` are meaningful.
    #[inline(always)]
    pub fn count<S: Simd>(
        &self,
        simd: S,
        people: &[u32],
        groups: Range<usize>,
        counts: &mut [Counts; 3],
    ) {
        let [zero, one, two] = counts;
        for (half, lines) in self.halves.iter().enumerate() {
            if (groups.start * GROUP / HALF..(groups.end * GROUP).div_ceil(HALF)).contains(&half) {
                add(simd, lines, people, [&mut one.halves()[half], &mut two.halves()[half]]);
            }
        }
        if let Some(missing) = &self.missing {
            add(simd, missing, people, zero.halves().each_mut());
        }
        let everyone = i32x16::splat(simd, people.len() as i32);
        for group in groups {
            let mut rest = everyone - one.load(simd, group) - two.load(simd, group);
            if self.missing.is_some() {
                rest -= zero.load(simd, group);
            }
            zero.store(group, rest);
        }
    }
}

/// One line for each person. `pick` makes a place's bits from the two planes of its variant.
#[inline(always)]
fn turn<S: Simd>(
    simd: S,
    planes: &Planes,
    variant_at: impl Fn(usize) -> usize,
    pick: impl Fn(usize, u32, u32) -> u32,
) -> Result<Vec<Line>> {
    let mut lines: Vec<Line> = memory::zeroed(planes.samples())?;
    let mut squares = vec![[[0; GROUP]; 32]; 16];
    for (line, people) in lines.chunks_mut(Line::BITS).enumerate() {
        for place in (0..TILE).filter(|&place| variant_at(place) < planes.variants()) {
            let calls = planes.variant(variant_at(place));
            let (any, two): (&[u32], &[u32]) =
                (cast_slice(&calls.any[line].0), cast_slice(&calls.two[line].0));
            for ((square, &any), &two) in squares.iter_mut().zip(any).zip(two) {
                square[place / GROUP][place % GROUP] = pick(place, any, two);
            }
        }
        for (square, people) in squares.iter().zip(people.chunks_mut(32)) {
            let mut bits = [u32x16::splat(simd, 0); 32];
            for (bits, words) in bits.iter_mut().zip(square) {
                *bits = u32x16::load_array_ref(simd, words);
            }
            bit_squares(simd, &mut bits);
            for (person, bits) in people.iter_mut().zip(bits) {
                *person = bytemuck::cast(bits.to_array());
            }
        }
    }
    Ok(lines)
}

/// Adds two vectors of bits to `digit`, and returns the carry.
#[inline(always)]
fn carry<S: Simd>(digit: &mut u32x16<S>, left: u32x16<S>, right: u32x16<S>) -> u32x16<S> {
    // In this form the digit, which every addition waits for, takes one instruction.
    let odd = left ^ right;
    let carried = left ^ (odd & (left ^ *digit));
    *digit ^= odd;
    carried
}

/// Adds the lines of four people to the two lowest digits, and returns the carry.
#[inline(always)]
fn add_four<S: Simd>(
    simd: S,
    lines: &[[u32; GROUP]],
    people: &[u32],
    digits: &mut [u32x16<S>; 8],
) -> u32x16<S> {
    let first = u32x16::load_array_ref(simd, &lines[people[0] as usize]);
    let second = u32x16::load_array_ref(simd, &lines[people[1] as usize]);
    let third = u32x16::load_array_ref(simd, &lines[people[2] as usize]);
    let fourth = u32x16::load_array_ref(simd, &lines[people[3] as usize]);
    let twos = (carry(&mut digits[0], first, second), carry(&mut digits[0], third, fourth));
    carry(&mut digits[1], twos.0, twos.1)
}

#[inline(always)]
fn add_sixteen<S: Simd>(
    simd: S,
    lines: &[[u32; GROUP]],
    people: &[u32; 16],
    digits: &mut [u32x16<S>; 8],
) {
    let left = add_four(simd, lines, &people[0..4], digits);
    let right = add_four(simd, lines, &people[4..8], digits);
    let eights = carry(&mut digits[2], left, right);
    let left = add_four(simd, lines, &people[8..12], digits);
    let right = add_four(simd, lines, &people[12..16], digits);
    let more_eights = carry(&mut digits[2], left, right);
    let sixteens = carry(&mut digits[3], eights, more_eights);
    ripple(&mut digits[4..], sixteens);
}

#[inline(always)]
fn ripple<S: Simd>(digits: &mut [u32x16<S>], mut carried: u32x16<S>) {
    for digit in digits {
        (*digit, carried) = (*digit ^ carried, *digit & carried);
    }
}

/// Sets the counts of the low and of the high places to the sum of these people's lines.
#[inline(always)]
fn add<S: Simd>(simd: S, lines: &[Line], people: &[u32], mut counts: [&mut HalfCounts; 2]) {
    let lines: &[[u32; GROUP]] = cast_slice(lines);
    let (blocks, rest) = people.as_chunks::<16>();
    let (first, further) = blocks.split_at(blocks.len().min(RUN / 16));
    let mut digits = [u32x16::splat(simd, 0); 8];
    for &person in rest {
        ripple(&mut digits[..4], u32x16::load_array_ref(simd, &lines[person as usize]));
    }
    add_run::<S, true>(simd, lines, first, digits, &mut counts);
    for run in further.chunks(RUN / 16) {
        add_run::<S, false>(simd, lines, run, [u32x16::splat(simd, 0); 8], &mut counts);
    }
}

#[inline(always)]
fn add_run<S: Simd, const IS_FIRST: bool>(
    simd: S,
    lines: &[[u32; GROUP]],
    blocks: &[[u32; 16]],
    mut digits: [u32x16<S>; 8],
    counts: &mut [&mut HalfCounts; 2],
) {
    for people in blocks {
        add_sixteen(simd, lines, people, &mut digits);
    }
    bit_squares(simd, &mut digits);
    for byte in 0..4 {
        for (counts, sums) in counts[byte / 2][8 * (byte % 2)..].iter_mut().zip(digits) {
            let sums: i32x16<S> = ((sums >> (8 * byte as u32)) & 255).bitcast();
            let total = if IS_FIRST { sums } else { sums + i32x16::load_array_ref(simd, counts) };
            total.store_array(counts);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{random_counts, view_of};

    #[test]
    fn counts_match_a_plain_tally() {
        for (samples, variants, missing) in
            [(1, 3, 0.0), (264, 300, 0.0), (513, 530, 0.1), (70_001, 17, 0.0)]
        {
            let mut rows = random_counts(samples, variants, missing, 3);
            rows[1] = vec![2; samples];
            let people: Vec<u32> = (0..samples as u32).filter(|person| person % 29 != 1).collect();
            at_each_level(|| {
                let tiles = tiles(&view_of(&rows), &Job::default()).unwrap();
                for (tile, rows) in tiles.iter().zip(rows.chunks(TILE)) {
                    let mut counts = [Counts::zeroed(); 3];
                    let all = groups(&(0..rows.len()));
                    vectorized!(simd => tile.count(simd, &people, all, &mut counts));
                    for (lane, row) in rows.iter().enumerate() {
                        let tally = |copies| {
                            people.iter().filter(|&&p| row[p as usize] == copies).count() as i32
                        };
                        assert_eq!(counts.map(|c| c.lanes()[lane]), [0, 1, 2].map(tally));
                    }
                }
            });
        }
    }
}
