//! The people, cut into cells by stratum and by their genotypes at a few variants.

use std::ops::Range;

use fearless_simd::{mask32x16, prelude::*, u32x16};

use super::Classes;
use super::response::stratum_count;
use crate::genotypes::{Planes, View};
use crate::{Result, vectorized};

const MISSING: u32 = 3;
const VECTOR: usize = 16;

#[derive(Clone)]
pub struct Cell {
    /// The genotypes as digits in base 3, the first variant's highest.
    pub genotypes: u32,
    pub stratum: usize,
    people: [Range<u32>; 2],
}

impl Cell {
    pub fn classes(&self) -> Classes {
        [0, 1].map(|class| self.people[class].len() as u32)
    }

    pub fn size(&self) -> usize {
        self.people[0].len() + self.people[1].len()
    }
}

#[derive(Clone)]
pub struct Partition {
    /// Only the occupied ones, by genotypes and then by stratum.
    pub cells: Vec<Cell>,
    /// For each stratum, the controls and the cases who are in no cell, for a missing call.
    pub lost: Vec<[Vec<u32>; 2]>,
    people: Vec<u32>,
}

/// Room that one thread reuses from split to split.
#[derive(Default)]
pub struct Scratch {
    planes: Planes,
    calls: Vec<[u8; 64]>,
    has_missing: bool,
    /// Each person of a partition, with their call in the two lowest bits.
    keys: Vec<u32>,
}

impl Partition {
    /// One cell for each stratum. A stratum of one class says nothing, and stays empty.
    pub fn new(is_case: &[bool], strata: &[u32]) -> Self {
        let count = stratum_count(strata);
        let mut members = vec![[Vec::new(), Vec::new()]; count];
        for (person, (&case, &stratum)) in is_case.iter().zip(strata).enumerate() {
            members[stratum as usize][usize::from(case)].push(person as u32);
        }
        let mut whole =
            Self { cells: vec![], lost: vec![Default::default(); count], people: vec![] };
        for (stratum, [controls, cases]) in members.iter().enumerate() {
            if !controls.is_empty() && !cases.is_empty() {
                let people = [whole.append(controls), whole.append(cases)];
                whole.cells.push(Cell { genotypes: 0, stratum, people });
            }
        }
        whole
    }

    /// One cell, in which everyone stands where controls do.
    pub fn undivided(people: usize) -> Self {
        let all = people as u32;
        let cell = Cell { genotypes: 0, stratum: 0, people: [0..all, all..all] };
        Self { cells: vec![cell], lost: vec![Default::default()], people: (0..all).collect() }
    }

    pub fn strata(&self) -> usize {
        self.lost.len()
    }

    /// For each occupied combination of genotypes, its cells in the strata.
    pub fn by_genotypes(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunk_by(|a, b| a.genotypes == b.genotypes)
    }

    pub fn people(&self, cell: &Cell, class: usize) -> &[u32] {
        &self.people[cell.people[class].start as usize..cell.people[class].end as usize]
    }

    /// The number of people in cells.
    pub fn size(&self) -> usize {
        self.people.len()
    }

    /// Cuts every cell by the genotypes of further variants.
    pub fn split(&self, view: &View, variants: &[u32], scratch: &mut Scratch) -> Result<Self> {
        let mut finer = None;
        for &variant in variants {
            scratch.read(view, variant)?;
            let coarser = finer.as_ref().unwrap_or(self);
            finer = Some(vectorized!(simd => coarser.split_once(simd, scratch)));
        }
        Ok(finer.unwrap_or_else(|| self.clone()))
    }

    #[inline(always)]
    fn split_once<S: Simd>(&self, simd: S, scratch: &mut Scratch) -> Self {
        let (calls, keys) = (scratch.calls.as_flattened(), &mut scratch.keys);
        keys.resize(self.size() + VECTOR, 0);
        for (key, &person) in keys.iter_mut().zip(&self.people) {
            *key = person << 2 | u32::from(calls[person as usize]);
        }
        let (mut people, mut top) = (vec![0; self.size() + VECTOR], 0);
        let mut cells = Vec::with_capacity(3 * self.cells.len());
        for coarser in self.by_genotypes() {
            for copies in 0..3 {
                for cell in coarser {
                    let middle = pick(simd, keys, &cell.people[0], copies, &mut people, top);
                    let end = pick(simd, keys, &cell.people[1], copies, &mut people, middle);
                    if end > top {
                        let genotypes = 3 * cell.genotypes + copies;
                        cells.push(Cell { genotypes, people: [top..middle, middle..end], ..*cell });
                    }
                    top = end;
                }
            }
        }
        let mut lost = self.lost.clone();
        for cell in if scratch.has_missing { &self.cells[..] } else { &[] } {
            for (lost, among) in lost[cell.stratum].iter_mut().zip(&cell.people) {
                let end = pick(simd, keys, among, MISSING, &mut people, top);
                lost.extend_from_slice(&people[top as usize..end as usize]);
            }
        }
        people.truncate(top as usize);
        Self { cells, lost, people }
    }

    fn append(&mut self, people: &[u32]) -> Range<u32> {
        let start = self.people.len() as u32;
        self.people.extend_from_slice(people);
        start..self.people.len() as u32
    }
}

impl Scratch {
    fn read(&mut self, view: &View, variant: u32) -> Result<()> {
        view.decode([variant as usize].into_iter(), &mut self.planes)?;
        let (any, two) = self.planes.variant(0).words();
        self.has_missing = any.iter().zip(two).any(|(any, two)| !any & two != 0);
        self.calls.resize(any.len(), [0; 64]);
        vectorized!(_ => for ((calls, &any), &two) in self.calls.iter_mut().zip(any).zip(two) {
            let (any, two) = ((any ^ two).to_le_bytes(), two.to_le_bytes());
            for (byte, calls) in calls.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                *calls = (spread(any[byte]) | spread(two[byte]) << 1).to_le_bytes();
            }
        });
        Ok(())
    }
}

/// Writes those of `keys[among]` who have this call to `people`, from `top`, and returns their end.
/// Both slices have a vector to spare.
#[inline(always)]
fn pick<S: Simd>(
    simd: S,
    keys: &[u32],
    among: &Range<u32>,
    call: u32,
    people: &mut [u32],
    mut top: u32,
) -> u32 {
    let (mut next, end) = (among.start as usize, among.end as usize);
    while next < end {
        let keys = u32x16::from_slice(simd, &keys[next..next + VECTOR]);
        let matches: mask32x16<S> = (keys & 3).simd_eq(call);
        (keys >> 2u32).compress(matches).store_slice(&mut people[top as usize..][..VECTOR]);
        top += (matches.to_bitmask() & ((1 << VECTOR.min(end - next)) - 1)).count_ones();
        next += VECTOR;
    }
    top
}

/// Moves each bit to the foot of a byte of its own.
#[inline(always)]
fn spread(bits: u8) -> u64 {
    const FEET: u64 = 0x0101_0101_0101_0101;
    ((((u64::from(bits) * FEET) & 0x8040_2010_0804_0201) + 0x7f * FEET) >> 7) & FEET
}
