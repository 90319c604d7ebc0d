//! Joint genotype counts of several variants.
//!
//! The genotypes are turned so that one line holds one person's calls at 512 variants. Adding the
//! lines of the people in a cell, with carry-save adders, counts that cell against all 512 at
//! once. The cost follows the number of people, however many cells they are cut into, and needs
//! no popcount instruction.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};
use fearless_simd::{i32x16, prelude::*, u32x16};

use crate::genotypes::{Line, Planes, View};
use crate::{Job, Result, memory, vectorized};

/// The variants of one tile, which are its lanes.
pub const TILE: usize = Line::BITS;
/// The lanes of one vector of counts.
pub const GROUP: usize = 16;
/// Whole blocks of 16 people whose sum fits in eight bits.
const RUN: usize = 240;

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
}

/// The vectors that cover some lanes.
#[inline(always)]
pub fn groups(lanes: &Range<usize>) -> Range<usize> {
    lanes.start / GROUP..lanes.end.div_ceil(GROUP)
}

/// Up to 512 variants, person by person. Lane `16 * bit + word` is that bit of that 32-bit word.
/// Each plane ends in a line of zeros, which pads a list of people.
pub struct Tile {
    one: Vec<Line>,
    two: Vec<Line>,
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
        Ok(Self {
            one: turn(simd, planes, |any, two| any & !two)?,
            two: turn(simd, planes, |any, two| any & two)?,
            missing: match has_missing {
                true => Some(turn(simd, planes, |any, two| !any & two)?),
                false => None,
            },
        })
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
        add(simd, &self.one, people, &groups, one);
        add(simd, &self.two, people, &groups, two);
        match &self.missing {
            Some(missing) => add(simd, missing, people, &groups, zero),
            None => add(simd, &self.one, &[], &groups, zero),
        }
        for group in groups {
            let others = zero.load(simd, group) + one.load(simd, group) + two.load(simd, group);
            zero.store(group, i32x16::splat(simd, people.len() as i32) - others);
        }
    }
}

#[inline(always)]
fn turn<S: Simd>(simd: S, planes: &Planes, pick: impl Fn(u32, u32) -> u32) -> Result<Vec<Line>> {
    let mut lines: Vec<Line> = memory::zeroed(planes.samples() + 1)?;
    let mut squares = vec![[[0; GROUP]; 32]; 16];
    for (line, people) in lines[..planes.samples()].chunks_mut(Line::BITS).enumerate() {
        for variant in 0..planes.variants() {
            let calls = planes.variant(variant);
            let (any, two): (&[u32], &[u32]) =
                (cast_slice(&calls.any[line].0), cast_slice(&calls.two[line].0));
            for ((square, &any), &two) in squares.iter_mut().zip(any).zip(two) {
                square[variant / GROUP][variant % GROUP] = pick(any, two);
            }
        }
        for (square, people) in squares.iter().zip(people.chunks_mut(32)) {
            let mut bits = [u32x16::splat(simd, 0); 32];
            for (bits, words) in bits.iter_mut().zip(square) {
                *bits = u32x16::load_array_ref(simd, words);
            }
            transpose(&mut bits);
            for (person, bits) in people.iter_mut().zip(bits) {
                *person = bytemuck::cast(bits.to_array());
            }
        }
    }
    Ok(lines)
}

/// Transposes every square of N vectors by N adjacent bits.
#[inline(always)]
fn transpose<S: Simd, const N: usize>(rows: &mut [u32x16<S>; N]) {
    for step in 0..N.ilog2() {
        let width = 1u32 << step;
        let low = u32::MAX / ((1 << width) + 1);
        for pair in 0..N / 2 {
            let first = (pair >> step << (step + 1)) + pair % width as usize;
            let second = first + width as usize;
            let (upper, lower) = (rows[first], rows[second]);
            rows[first] = (upper & low) | ((lower << width) & !low);
            rows[second] = ((upper >> width) & low) | (lower & !low);
        }
    }
}

/// Adds two vectors of bits to `digit`, and returns the carry.
#[inline(always)]
fn carry<S: Simd>(digit: &mut u32x16<S>, left: u32x16<S>, right: u32x16<S>) -> u32x16<S> {
    let odd = *digit ^ left;
    let carried = (*digit & left) | (odd & right);
    *digit = odd ^ right;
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
    let mut carried = carry(&mut digits[3], eights, more_eights);
    for digit in &mut digits[4..] {
        (*digit, carried) = (*digit ^ carried, *digit & carried);
    }
}

/// Sets `counts` to the sum of these people's lines.
#[inline(always)]
fn add<S: Simd>(
    simd: S,
    lines: &[Line],
    people: &[u32],
    groups: &Range<usize>,
    counts: &mut Counts,
) {
    for group in groups.start / 8 * 8..groups.end.next_multiple_of(8) {
        counts.store(group, i32x16::splat(simd, 0));
    }
    let lines: &[[u32; GROUP]] = cast_slice(lines);
    for run in people.chunks(RUN) {
        let (blocks, rest) = run.as_chunks::<16>();
        let mut padded = [lines.len() as u32 - 1; 16];
        for (place, person) in padded.iter_mut().enumerate() {
            *person = *rest.get(place).unwrap_or(person);
        }
        let mut digits = [u32x16::splat(simd, 0); 8];
        for block in 0..run.len().div_ceil(16) {
            add_sixteen(simd, lines, blocks.get(block).unwrap_or(&padded), &mut digits);
        }
        transpose(&mut digits);
        for byte in groups.start / 8..groups.end.div_ceil(8) {
            for (bit, &sums) in digits.iter().enumerate() {
                let (group, sums) = (8 * byte + bit, (sums >> (8 * byte as u32)) & 255);
                counts.store(group, counts.load(simd, group) + sums.bitcast::<i32x16<S>>());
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
    fn counts_match_a_plain_tally() {
        for (samples, variants, missing) in [(1, 3, 0.0), (513, 530, 0.1), (70_001, 17, 0.0)] {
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
