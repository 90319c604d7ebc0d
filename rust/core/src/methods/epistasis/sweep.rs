//! Counts the cells of a few variants, the base, against every further variant.

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::Set;
use super::counter::{Counter, Table, copy, subtract};
use super::partition::{Cell, Partition, Scratch};
use super::response::Levels;
use crate::base::memory;
use crate::genotypes::View;
use crate::genotypes::kernels::tables::{TILE, Tile};
use crate::{Job, Result};

/// This many bases meet one tile while it is in the cache.
pub const BATCH: usize = 48;

/// The genotypes, with one assignment of outcomes.
pub struct Sweep<'a> {
    pub view: &'a View,
    pub job: &'a Job,
    pub everyone: Partition,
    /// `None` for cases and controls.
    pub levels: Option<Levels>,
    tiles: &'a [Tile],
    /// The table of each stratum, tile after tile.
    totals: Vec<Table>,
}

pub struct Base {
    pub variants: Set,
    /// The first variant to be tried with it.
    pub from: usize,
}

/// One base against one tile.
pub struct Block<'a, 'b> {
    /// The base's place in its batch.
    pub base: usize,
    /// The variant in lane 0.
    pub first: usize,
    pub lanes: Range<usize>,
    pub partition: &'a Partition,
    tile: &'a Tile,
    totals: &'a [Table],
    /// One table for each stratum, and one more.
    scratch: &'a mut [Table],
    counter: &'a mut Counter<'b>,
}

/// One stratum's share of a cell, or of the margin, which is the sum of all cells.
#[derive(Clone, Copy)]
pub struct Part {
    /// `None` for the margin.
    pub genotypes: Option<u32>,
    pub stratum: usize,
    /// Among the shares of this cell.
    pub is_first: bool,
    pub is_last: bool,
}

impl<'a> Sweep<'a> {
    pub fn new(
        view: &'a View,
        tiles: &'a [Tile],
        everyone: Partition,
        job: &'a Job,
    ) -> Result<Self> {
        Self { view, job, everyone, levels: None, tiles, totals: vec![] }.with_totals()
    }

    pub fn of_levels(
        view: &'a View,
        tiles: &'a [Tile],
        levels: Levels,
        job: &'a Job,
    ) -> Result<Self> {
        let everyone = Partition::new(&levels.upper_half(), &vec![0; view.samples()]);
        Self { view, job, everyone, levels: Some(levels), tiles, totals: vec![] }.with_totals()
    }

    fn with_totals(self) -> Result<Self> {
        let Self { everyone, tiles, job, .. } = &self;
        let strata = everyone.strata();
        let mut totals: Vec<Table> = memory::zeroed(tiles.len() * strata)?;
        totals.par_chunks_mut(strata).zip(*tiles).try_for_each(|(tables, tile)| {
            let mut counter = Counter::new(self.levels.as_ref());
            for cell in &everyone.cells {
                let people = [0, 1].map(|class| everyone.people(cell, class));
                counter.count(tile, people, &(0..TILE), &mut tables[cell.stratum]);
            }
            job.check()
        })?;
        Ok(Self { totals, ..self })
    }

    pub fn variants(&self) -> usize {
        self.view.variants()
    }

    /// Visits every block of a batch of bases, on this thread, tile after tile.
    pub fn run(&self, batch: &[Base], mut visit: impl FnMut(&mut Block)) -> Result<()> {
        let partitions = self.partitions(batch)?;
        let mut scratch = vec![Table::zeroed(); self.everyone.strata() + 1];
        let mut counter = Counter::new(self.levels.as_ref());
        let totals = self.totals.chunks(self.everyone.strata());
        for (first, (tile, totals)) in (0..).step_by(TILE).zip(self.tiles.iter().zip(totals)) {
            for (base, partition) in partitions.iter().enumerate() {
                let lanes =
                    batch[base].from.saturating_sub(first)..TILE.min(self.variants() - first);
                if !lanes.is_empty() {
                    let (scratch, counter) = (&mut *scratch, &mut counter);
                    visit(&mut Block {
                        base,
                        first,
                        lanes,
                        partition,
                        tile,
                        totals,
                        scratch,
                        counter,
                    });
                    self.job.check()?;
                }
            }
        }
        Ok(())
    }

    /// Neighbours that differ in their last variant alone share the work on the others.
    fn partitions(&self, batch: &[Base]) -> Result<Vec<Partition>> {
        fn parts(base: &Base) -> (&[u32], &[u32]) {
            base.variants.split_at(base.variants.len().saturating_sub(1))
        }
        let (mut partitions, scratch) = (Vec::new(), &mut Scratch::default());
        for siblings in batch.chunk_by(|a, b| parts(a).0 == parts(b).0) {
            let parent = self.everyone.split(self.view, parts(&siblings[0]).0, scratch)?;
            for base in siblings {
                partitions.push(parent.split(self.view, parts(base).1, scratch)?);
                self.job.check()?;
            }
        }
        Ok(partitions)
    }
}

/// Calls `work`, in parallel, with batches of bases that between them reach every pair or triple
/// whose first variant is in `firsts`, each once.
pub fn exhaust(
    order: usize,
    firsts: Range<usize>,
    variants: usize,
    work: impl Fn(&[Base]) -> Result<()> + Sync,
) -> Result<()> {
    let run = |prefix: &[u32], lasts: Range<usize>| {
        let end = lasts.end.min(variants.saturating_sub(1));
        (lasts.start..end).into_par_iter().step_by(BATCH).try_for_each(|start| {
            let base = |last| Base { variants: super::with(prefix, last), from: last + 1 };
            work(&(start..end.min(start + BATCH)).map(base).collect::<Vec<_>>())
        })
    };
    match order {
        2 => run(&[], firsts),
        _ => firsts.into_par_iter().try_for_each(|first| run(&[first as u32], first + 1..variants)),
    }
}

impl Block<'_, '_> {
    /// Shows `visit` the margin and then each occupied cell, stratum by stratum.
    pub fn tables(&mut self, mut visit: impl FnMut(Part, &Table)) {
        let (partition, lanes, counter) = (self.partition, &self.lanes, &mut *self.counter);
        let (table, rests) = self.scratch.split_first_mut().expect("there is a spare table");
        // The largest cell is never counted: it is what the others leave.
        let size = |cells: &&[Cell]| cells.iter().map(Cell::size).sum::<usize>();
        let Some(largest) = partition.by_genotypes().max_by_key(size) else { return };
        let part = |genotypes, stratum, place, places| Part {
            genotypes,
            stratum,
            is_first: place == 0,
            is_last: place + 1 == places,
        };
        for (stratum, (rest, lost)) in rests.iter_mut().zip(&partition.lost).enumerate() {
            copy(&self.totals[stratum], lanes, rest);
            if lost.iter().any(|people| !people.is_empty()) {
                counter.count(self.tile, [&lost[0], &lost[1]], lanes, table);
                subtract(table, lanes, rest);
            }
            visit(part(None, stratum, stratum, partition.strata()), rest);
        }
        for cells in partition.by_genotypes().filter(|c| c[0].genotypes != largest[0].genotypes) {
            for (place, cell) in cells.iter().enumerate() {
                counter.count(
                    self.tile,
                    [0, 1].map(|class| partition.people(cell, class)),
                    lanes,
                    table,
                );
                subtract(table, lanes, &mut rests[cell.stratum]);
                visit(part(Some(cell.genotypes), cell.stratum, place, cells.len()), table);
            }
        }
        for (place, cell) in largest.iter().enumerate() {
            let last = part(Some(cell.genotypes), cell.stratum, place, largest.len());
            visit(last, &rests[cell.stratum]);
        }
    }
}
