//! The people, cut into cells by stratum and by their genotypes at a few variants.

use std::ops::Range;

use super::Classes;
use crate::genotypes::{Planes, View};
use crate::{Result, vectorized};

const MISSING: usize = 3;

#[derive(Clone)]
pub struct Cell {
    /// The genotypes as digits in base 3, the first variant's highest.
    pub genotypes: u32,
    people: [Range<u32>; 2],
}

impl Cell {
    pub fn classes(&self) -> Classes {
        [0, 1].map(|class| self.people[class].len() as u32)
    }
}

#[derive(Clone, Default)]
pub struct Stratum {
    /// Only the occupied ones.
    pub cells: Vec<Cell>,
    /// The controls and the cases who are in no cell, for a missing call.
    pub lost: [Vec<u32>; 2],
}

#[derive(Clone)]
pub struct Partition {
    pub strata: Vec<Stratum>,
    people: Vec<u32>,
}

/// Room that one thread reuses from split to split.
#[derive(Default)]
pub struct Scratch {
    planes: Planes,
    calls: Vec<[u8; 64]>,
    sorted: Vec<u32>,
}

impl Partition {
    /// One cell for each stratum. A stratum of one class says nothing, and stays empty.
    pub fn new(is_case: &[bool], strata: &[u32]) -> Self {
        let count = strata.iter().max().map_or(0, |&last| last as usize + 1);
        let mut members = vec![[Vec::new(), Vec::new()]; count];
        for (person, (&case, &stratum)) in is_case.iter().zip(strata).enumerate() {
            members[stratum as usize][usize::from(case)].push(person as u32);
        }
        let mut whole = Self { strata: vec![Stratum::default(); count], people: Vec::new() };
        for (stratum, [controls, cases]) in members.iter().enumerate() {
            if !controls.is_empty() && !cases.is_empty() {
                let people = [whole.append(controls), whole.append(cases)];
                whole.strata[stratum].cells.push(Cell { genotypes: 0, people });
            }
        }
        whole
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
            finer = Some(finer.as_ref().unwrap_or(self).split_once(scratch));
        }
        Ok(finer.unwrap_or_else(|| self.clone()))
    }

    fn split_once(&self, scratch: &mut Scratch) -> Self {
        let mut finer = Self { strata: Vec::new(), people: Vec::with_capacity(self.size()) };
        scratch.sorted.resize(scratch.sorted.len().max(4 * self.size()), 0);
        for stratum in &self.strata {
            let mut cells = Vec::with_capacity(3 * stratum.cells.len());
            let mut lost = stratum.lost.clone();
            for cell in &stratum.cells {
                let [controls, cases] = [0, 1].map(|class| {
                    let by_call = scratch.sort(self.people(cell, class));
                    lost[class].extend_from_slice(by_call[MISSING]);
                    [0, 1, 2].map(|copies| finer.append(by_call[copies]))
                });
                for (copies, (controls, cases)) in (0..).zip(controls.into_iter().zip(cases)) {
                    if !controls.is_empty() || !cases.is_empty() {
                        let genotypes = 3 * cell.genotypes + copies;
                        cells.push(Cell { genotypes, people: [controls, cases] });
                    }
                }
            }
            finer.strata.push(Stratum { cells, lost });
        }
        finer
    }

    #[inline]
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
        self.calls.resize(any.len(), [0; 64]);
        vectorized!(_ => for ((calls, &any), &two) in self.calls.iter_mut().zip(any).zip(two) {
            let (any, two) = ((any ^ two).to_le_bytes(), two.to_le_bytes());
            for (byte, calls) in calls.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                *calls = (spread(any[byte]) | spread(two[byte]) << 1).to_le_bytes();
            }
        });
        Ok(())
    }

    /// Those of `people` with 0, 1 and 2 copies, and with a missing call.
    #[inline]
    fn sort(&mut self, people: &[u32]) -> [&[u32]; 4] {
        let (calls, sorted) = (self.calls.as_flattened(), &mut self.sorted[..]);
        let mut ends = [0, 1, 2, 3].map(|call| call * people.len());
        for &person in people {
            let end = &mut ends[usize::from(calls[person as usize] & 3)];
            sorted[*end] = person;
            *end += 1;
        }
        [0, 1, 2, 3].map(|call| &self.sorted[call * people.len()..ends[call]])
    }
}

/// Moves each bit to the foot of a byte of its own.
#[inline(always)]
fn spread(bits: u8) -> u64 {
    const FEET: u64 = 0x0101_0101_0101_0101;
    ((((u64::from(bits) * FEET) & 0x8040_2010_0804_0201) + 0x7f * FEET) >> 7) & FEET
}
