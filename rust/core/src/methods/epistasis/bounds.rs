//! The statistics of sixteen sets at once, or upper bounds on them.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::{f32x16, prelude::*};

use super::Classes;
use super::counter::{Table, copy};
use super::lanes::{called, classes, ln};
use super::response::Levels;
use super::significance::Test;
use super::sweep::Part;

/// The tables of one block.
pub struct Tables<'a> {
    /// One for each cell of the base, and then their sum.
    tables: Vec<Table>,
    occupied: Vec<usize>,
    levels: Option<&'a Levels>,
}

impl<'a> Tables<'a> {
    pub fn new(order: usize, levels: Option<&'a Levels>) -> Self {
        let cells = 3usize.pow(order as u32 - 1);
        Self { tables: vec![Table::zeroed(); cells + 1], occupied: Vec::new(), levels }
    }

    /// The margin comes first, and begins a new block.
    pub fn keep(&mut self, part: Part, table: &Table, lanes: &Range<usize>) {
        let place = part.genotypes.map_or(self.tables.len() - 1, |genotypes| genotypes as usize);
        match part.genotypes {
            Some(_) => self.occupied.push(place),
            None => self.occupied.clear(),
        }
        copy(table, lanes, &mut self.tables[place]);
    }

    /// With levels, everyone counts as a control.
    pub fn cells(&self, lane: usize) -> Vec<Classes> {
        let mut cells = vec![[0; 2]; 3 * (self.tables.len() - 1)];
        for &cell in &self.occupied {
            for copies in 0..3 {
                let [first, second] = [0, 1].map(|c| self.tables[cell][c][copies].lanes()[lane]);
                let counts =
                    if self.levels.is_some() { [first + second, 0] } else { [first, second] };
                cells[3 * cell + copies] = counts.map(i32::cast_unsigned);
            }
        }
        cells
    }

    /// Chi-square statistics, and lower bounds on their degrees of freedom. For cases and controls
    /// they are upper bounds, up to rounding; with levels they are close to the F test's.
    #[inline(always)]
    pub fn statistics<S: Simd>(&self, simd: S, test: Test, group: usize) -> (f32x16<S>, f32x16<S>) {
        match (test, self.levels) {
            (Test::Joint, None) => self.joint(simd, group),
            (Test::Interaction, None) => self.interaction(simd, group),
            (Test::Joint, Some(levels)) => self.between_cells(simd, levels, group),
            (Test::Interaction, Some(levels)) => self.beyond_additive(simd, levels, group),
        }
    }

    /// The levels' sum of squares between the cells.
    #[inline(always)]
    fn between_cells<S: Simd>(
        &self,
        simd: S,
        levels: &Levels,
        group: usize,
    ) -> (f32x16<S>, f32x16<S>) {
        let [rest, sum] = called(simd, &self.tables[self.tables.len() - 1], group);
        let mean = sum / (rest + sum).max(1.0);
        let (mut squares, mut df) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, -1.0));
        for &cell in &self.occupied {
            for copies in 0..3 {
                let [rest, sum] = classes(simd, &self.tables[cell], copies, group);
                squares += departure(rest + sum, sum, mean, levels);
                df += (rest + sum).min(1.0);
            }
        }
        (squares * levels.precision, df)
    }

    /// Their sum of squares about the least-squares fit of both main effects. With the rows'
    /// effects eliminated, two equations are left for those of one copy and of two.
    #[inline(always)]
    fn beyond_additive<S: Simd>(
        &self,
        simd: S,
        levels: &Levels,
        group: usize,
    ) -> (f32x16<S>, f32x16<S>) {
        let (zero, margin) = (f32x16::splat(simd, 0.0), &self.tables[self.tables.len() - 1]);
        let [rest, sum] = called(simd, margin, group);
        // The ridge settles the effect of a genotype that nobody has.
        let ridge = (rest + sum) * 1e-6 + 1e-4;
        let (mut own, mut shared, mut excess) = ([ridge; 2], zero, [zero; 2]);
        for &cell in &self.occupied {
            let [rest, row_sum] = called(simd, &self.tables[cell], group);
            let each = (rest + row_sum).max(1.0).recip();
            let mut sizes = [zero; 2];
            for column in 0..2 {
                let [rest, sum] = classes(simd, &self.tables[cell], column + 1, group);
                sizes[column] = rest + sum;
                own[column] += sizes[column] - sizes[column] * sizes[column] * each;
                excess[column] += sum - sizes[column] * row_sum * each;
            }
            shared += sizes[0] * sizes[1] * each;
        }
        let scale = (own[0] * own[1] - shared * shared).max(ridge * ridge).recip();
        let one = (excess[0] * own[1] + excess[1] * shared) * scale;
        let effects = [zero, one, (excess[1] * own[0] + excess[0] * shared) * scale];

        let (mut squares, mut df) = (zero, f32x16::splat(simd, 1.0));
        for copies in 0..3 {
            let [rest, sum] = classes(simd, margin, copies, group);
            df -= (rest + sum).min(1.0);
        }
        for &cell in &self.occupied {
            let [rest, mut level] = called(simd, &self.tables[cell], group);
            let people = rest + level;
            for (copies, &effect) in effects.iter().enumerate() {
                let [rest, sum] = classes(simd, &self.tables[cell], copies, group);
                level -= (rest + sum) * effect;
            }
            level /= people.max(1.0);
            df -= people.min(1.0);
            for (copies, &effect) in effects.iter().enumerate() {
                let [rest, sum] = classes(simd, &self.tables[cell], copies, group);
                squares += departure(rest + sum, sum, level + effect, levels);
                df += (rest + sum).min(1.0);
            }
        }
        (squares * levels.precision, df)
    }

    /// The statistic, up to rounding, and the degrees of freedom.
    #[inline(always)]
    fn joint<S: Simd>(&self, simd: S, group: usize) -> (f32x16<S>, f32x16<S>) {
        let margin = called(simd, &self.tables[self.tables.len() - 1], group);
        let (mut half, mut df) = (-own_rate(margin), f32x16::splat(simd, -1.0));
        for &cell in &self.occupied {
            for copies in 0..3 {
                let cell = classes(simd, &self.tables[cell], copies, group);
                half += own_rate(cell);
                df += (cell[0] + cell[1]).min(1.0);
            }
        }
        (half * 2.0, df)
    }

    /// No main-effects model fits better than the best, so the deviance of the one that
    /// multiplies the two marginal odds ratios is an upper bound. The degrees of freedom are a
    /// lower bound.
    #[inline(always)]
    fn interaction<S: Simd>(&self, simd: S, group: usize) -> (f32x16<S>, f32x16<S>) {
        let margin = &self.tables[self.tables.len() - 1];
        let [controls, cases] = called(simd, margin, group);
        let (mut half, mut df) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let mut ratios = [half; 3];
        for (copies, ratio) in ratios.iter_mut().enumerate() {
            let column = classes(simd, margin, copies, group);
            *ratio = (column[1] + 0.1) * (controls + 0.1) / ((column[0] + 0.1) * (cases + 0.1));
            df -= (column[0] + column[1]).min(1.0);
        }
        for &cell in &self.occupied {
            let row = called(simd, &self.tables[cell], group);
            let row_odds = (row[1] + 0.1) / (row[0] + 0.1);
            df -= (row[0] + row[1]).min(1.0);
            for (copies, &ratio) in ratios.iter().enumerate() {
                let [controls, cases] = classes(simd, &self.tables[cell], copies, group);
                let odds = row_odds * ratio;
                let per_case = (odds + 1.0) / ((controls + cases).max(1.0) * odds);
                half += controls * ln(controls * per_case * odds) + cases * ln(cases * per_case);
                df += (controls + cases).min(1.0);
            }
        }
        (half * 2.0, df)
    }
}

#[inline(always)]
fn own_rate<S: Simd>([controls, cases]: [f32x16<S>; 2]) -> f32x16<S> {
    let each = (controls + cases).max(1.0).recip();
    controls * ln(controls * each) + cases * ln(cases * each)
}

#[inline(always)]
fn departure<S: Simd>(
    people: f32x16<S>,
    sum: f32x16<S>,
    mean: f32x16<S>,
    levels: &Levels,
) -> f32x16<S> {
    let excess = sum - people * mean;
    excess * excess / (people + levels.padding).max(1.0)
}
