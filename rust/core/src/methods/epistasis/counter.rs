//! Counts one cell against a tile of variants.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::{mask32x16, prelude::*, u32x16};

use super::response::Levels;
use crate::genotypes::kernels::tables::{Counts, GROUP, Tile, groups};
use crate::vectorized;

/// Controls and cases by copies, for each lane. With levels, the second holds their sum and the
/// first the people less that sum, so that the two add up to the people either way.
pub type Table = [[Counts; 3]; 2];

/// Room that one thread reuses from cell to cell.
pub struct Counter<'a> {
    levels: Option<&'a Levels>,
    /// Each person of the cell, with their level in the lowest byte.
    keys: Vec<u32>,
    chosen: Vec<u32>,
    of_chosen: Box<[Counts; 3]>,
}

impl<'a> Counter<'a> {
    pub fn new(levels: Option<&'a Levels>) -> Self {
        Self { levels, keys: vec![], chosen: vec![], of_chosen: Box::new(Zeroable::zeroed()) }
    }

    pub fn count(
        &mut self,
        tile: &Tile,
        people: [&[u32]; 2],
        lanes: &Range<usize>,
        table: &mut Table,
    ) {
        for (people, counts) in people.iter().zip(&mut *table) {
            count(tile, people, lanes, counts);
        }
        let Some(levels) = self.levels else { return };
        *self.of_chosen = table[1];
        add_to_sums(&self.of_chosen, (1 << (levels.bits - 1)) - 1, lanes, table);
        self.keys.clear();
        for people in people {
            let key = |&person: &u32| person << 8 | u32::from(levels.of_person[person as usize]);
            self.keys.extend(people.iter().map(key));
        }
        self.keys.resize(self.keys.len().next_multiple_of(GROUP), 0);
        self.chosen.resize(self.chosen.len().max(self.keys.len()), 0);
        for bit in 0..levels.bits - 1 {
            let size = vectorized!(simd => with_bit(simd, &self.keys, bit, &mut self.chosen));
            count(tile, &self.chosen[..size], lanes, &mut self.of_chosen);
            add_to_sums(&self.of_chosen, 1 << bit, lanes, table);
        }
    }
}

fn count(tile: &Tile, people: &[u32], lanes: &Range<usize>, counts: &mut [Counts; 3]) {
    vectorized!(simd => tile.count(simd, people, groups(lanes), counts));
}

/// Writes out the people whose level has this bit, and returns their number.
#[inline(always)]
fn with_bit<S: Simd>(simd: S, keys: &[u32], bit: u32, chosen: &mut [u32]) -> usize {
    let mut size = 0;
    for keys in keys.as_chunks::<GROUP>().0 {
        let keys = u32x16::load_array_ref(simd, keys);
        let has_bit: mask32x16<S> = (keys & (1u32 << bit)).simd_ne(0);
        (keys >> 8u32).compress(has_bit).store_slice(&mut chosen[size..][..GROUP]);
        size += has_bit.to_bitmask().count_ones() as usize;
    }
    size
}

fn add_to_sums(counts: &[Counts; 3], each: i32, lanes: &Range<usize>, [rests, sums]: &mut Table) {
    vectorized!(simd => for ((counts, rests), sums) in counts.iter().zip(rests).zip(sums) {
        for group in groups(lanes) {
            let added = counts.load(simd, group) * each;
            rests.store(group, rests.load(simd, group) - added);
            sums.store(group, sums.load(simd, group) + added);
        }
    });
}

pub fn copy(source: &Table, lanes: &Range<usize>, target: &mut Table) {
    vectorized!(simd => for (index, target) in target.as_flattened_mut().iter_mut().enumerate() {
        for group in groups(lanes) {
            target.store(group, source.as_flattened()[index].load(simd, group));
        }
    });
}

pub fn subtract(part: &Table, lanes: &Range<usize>, rest: &mut Table) {
    vectorized!(simd => for (index, rest) in rest.as_flattened_mut().iter_mut().enumerate() {
        for group in groups(lanes) {
            rest.store(group, rest.load(simd, group) - part.as_flattened()[index].load(simd, group));
        }
    });
}
