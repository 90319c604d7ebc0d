//! What a set's cells are worth: their log Bayes factor, and the area under their optimal ROC curve.

use super::partition::{Cell, Partition, Scratch};
use super::response::Response;
use super::{Classes, total};
use crate::Result;
use crate::genotypes::View;

/// The weights, in people, that the prior on a cell's effect may have.
const STRENGTHS: [f64; 4] = [2.0, 8.0, 32.0, 64.0];
/// Products are folded into their logarithms well before they overflow.
const LARGE: f64 = 1e250;
/// From this many factors, the gamma function is quicker than their product.
const MANY: u32 = 64;

#[derive(Clone, Copy)]
pub struct Assessment {
    /// Less the logarithm of the number of sets of its size.
    pub log_factor: f64,
    /// The strength of the prior that fits best.
    pub strength: f64,
    /// Of cases and controls alone.
    pub auc: Option<f64>,
    pub cells: usize,
    pub people: usize,
}

/// For each strength, a product of very many factors.
struct Product {
    logs: [f64; 4],
    rest: [f64; 4],
}

impl Product {
    const ONE: Self = Self { logs: [0.0; 4], rest: [1.0; 4] };

    /// Multiplies by s (s + step) (s + 2 step) ..., with `count` factors.
    fn rise(&mut self, count: u32, step: f64) {
        if count >= MANY {
            let (count, ln_step) = (f64::from(count), step.ln());
            for (log, strength) in self.logs.iter_mut().zip(STRENGTHS) {
                let start = strength / step;
                *log += count * ln_step + libm::lgamma(start + count) - libm::lgamma(start);
            }
            return;
        }
        let mut rest = self.rest;
        for done in (0..count).map(f64::from) {
            rest = std::array::from_fn(|s| rest[s] * (STRENGTHS[s] + done * step));
            if rest[3] > LARGE {
                (self.logs, rest) = (Self { rest, ..*self }.ln(), Self::ONE.rest);
            }
        }
        self.rest = rest;
    }

    fn ln(&self) -> [f64; 4] {
        std::array::from_fn(|s| self.logs[s] + self.rest[s].ln())
    }
}

/// The log Bayes factor of some cells, each with its expected numbers, and the best strength:
/// a beta prior centred on each cell's expected case share, against exactly that share.
fn beta_binomial(cells: impl Iterator<Item = (Classes, [f64; 2])>) -> (f64, f64) {
    let (mut above, mut below) = (Product::ONE, Product::ONE);
    for ([controls, cases], expected) in cells {
        let people = controls + cases;
        above.rise(controls, f64::from(people) / expected[0]);
        above.rise(cases, f64::from(people) / expected[1]);
        below.rise(people, 1.0);
    }
    let (above, below) = (above.ln(), below.ln());
    best_of(std::array::from_fn(|s| above[s] - below[s]))
}

fn best_of(log_factors: [f64; 4]) -> (f64, f64) {
    let factors = log_factors.into_iter().zip(STRENGTHS);
    factors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are strengths")
}

/// A cell is pooled over the strata, which only say how many cases to expect in it: kept apart,
/// they would cut the cells too fine for a set of four or five to be found.
fn of_classes(partition: &Partition) -> (f64, f64) {
    let mut margins = vec![[0; 2]; partition.strata()];
    for cell in &partition.cells {
        margins[cell.stratum] = total([margins[cell.stratum], cell.classes()]);
    }
    let shares: Vec<[f64; 2]> =
        margins.iter().map(|&[a, b]| [a, b].map(|n| f64::from(n) / f64::from(a + b))).collect();
    let pooled = partition.by_genotypes().map(|cells| {
        let expected = |class: usize| {
            cells.iter().map(|cell| cell.size() as f64 * shares[cell.stratum][class]).sum()
        };
        (total(cells.iter().map(Cell::classes)), [0, 1].map(expected))
    });
    let ((apart, strength), everyone) = (beta_binomial(pooled), total(margins));
    let (together, _) = beta_binomial([(everyone, everyone.map(f64::from))].into_iter());
    (apart - together, strength)
}

/// Each cell's mean has a normal prior about the mean of all, and the variance has Jeffreys's.
fn of_residuals(partition: &Partition, residuals: &[f64]) -> (f64, f64) {
    let cells = cell_sums(partition, |person| [1.0, residuals[person], residuals[person].powi(2)]);
    let [people, sum, squares] = overall(&cells);
    let (mean, spread) = (sum / people.max(1.0), squares - sum * sum / people.max(1.0));
    let (apart, strength) = best_of(STRENGTHS.map(|strength| {
        let explained = cells.iter().map(|[n, sum, _]| (sum - n * mean).powi(2) / (n + strength));
        let share = if spread > 1e-12 * squares { explained.sum::<f64>() / spread } else { 0.0 };
        let widening: f64 = cells.iter().map(|[n, ..]| (n / strength).ln_1p()).sum();
        -((people - 1.0) * (-share).ln_1p() + widening) / 2.0
    }));
    (apart + (people / STRENGTHS[3]).ln_1p() / 2.0, strength)
}

/// Each cell's ratio of events to expected events has a gamma prior about the ratio of all.
fn of_events(partition: &Partition, observed: &[bool], expected: &[f64]) -> (f64, f64) {
    let cells = cell_sums(partition, |person| [1.0, observed[person].into(), expected[person]]);
    let [people, events, exposure] = overall(&cells);
    if events == 0.0 || exposure <= 0.0 {
        return (0.0, STRENGTHS[3]);
    }
    let gamma_poisson = |cells: &[[f64; 3]]| {
        best_of(STRENGTHS.map(|strength| {
            let shape = strength * events / people;
            let of_cell = |&[_, observed, own]: &[f64; 3]| {
                let expected = own * events / exposure;
                libm::lgamma(shape + observed) - libm::lgamma(shape) + shape * shape.ln()
                    - (shape + observed) * (shape + expected).ln()
                    + expected
            };
            cells.iter().map(of_cell).sum()
        }))
    };
    let (apart, strength) = gamma_poisson(&cells);
    (apart - gamma_poisson(&[[people, events, exposure]]).0, strength)
}

fn cell_sums(partition: &Partition, values: impl Fn(usize) -> [f64; 3]) -> Vec<[f64; 3]> {
    let sums = |cell| sum(partition.people(cell, 0).iter().map(|&person| values(person as usize)));
    partition.cells.iter().map(sums).collect()
}

fn overall(cells: &[[f64; 3]]) -> [f64; 3] {
    sum(cells.iter().copied())
}

fn sum(values: impl Iterator<Item = [f64; 3]>) -> [f64; 3] {
    values.fold([0.0; 3], |sums, values| std::array::from_fn(|at| sums[at] + values[at]))
}

/// Weighs sets exactly, against one assignment of outcomes.
pub struct Assessor<'a> {
    pub everyone: Partition,
    view: &'a View,
    response: &'a Response,
    /// The number of variants that sets are chosen among.
    among: usize,
}

impl<'a> Assessor<'a> {
    pub fn new(view: &'a View, response: &'a Response, strata: &[u32], among: usize) -> Self {
        let everyone = match response {
            Response::Classes(is_case) => Partition::new(is_case, strata),
            _ => Partition::undivided(strata.len()),
        };
        Self { everyone, view, response, among }
    }

    /// The log Bayes factor, less the cost of choosing the set, and the best strength.
    pub fn log_factor(&self, set: &[u32], scratch: &mut Scratch) -> Result<(f64, f64)> {
        Ok(self.of_cells(&self.everyone.split(self.view, set, scratch)?, set.len()))
    }

    /// The AUC, unlike the Bayes factor, keeps the strata apart.
    pub fn assess(&self, set: &[u32]) -> Result<Assessment> {
        let partition = self.everyone.split(self.view, set, &mut Scratch::default())?;
        let (log_factor, strength) = self.of_cells(&partition, set.len());
        let ranked = partition.cells.iter().map(|cell| RankedCell::new(cell.classes()));
        let auc = matches!(self.response, Response::Classes(_))
            .then(|| optimal_auc(&mut ranked.collect::<Vec<_>>()));
        let (cells, people) = (partition.cells.len(), partition.size());
        Ok(Assessment { log_factor, strength, auc, cells, people })
    }

    fn of_cells(&self, partition: &Partition, order: usize) -> (f64, f64) {
        let (log_factor, strength) = match self.response {
            Response::Classes(_) => of_classes(partition),
            Response::Normal(residuals) => of_residuals(partition, residuals),
            Response::Events { observed, expected } => of_events(partition, observed, expected),
        };
        (log_factor - ln_choose(self.among, order), strength)
    }
}

pub fn ln_choose(variants: usize, order: usize) -> f64 {
    (0..order).map(|taken| ((variants - taken) as f64 / (taken + 1) as f64).ln()).sum()
}

pub struct RankedCell {
    /// The bits of the case share, which sort as it does.
    share: u64,
    pub classes: Classes,
}

impl RankedCell {
    pub fn new(classes: Classes) -> Self {
        let share = f64::from(classes[1]) / f64::from(classes[0] + classes[1]);
        Self { share: share.to_bits(), classes }
    }
}

/// The AUC of ranking people by their cell's likelihood ratio; 0.5 without both classes.
pub fn optimal_auc(cells: &mut [RankedCell]) -> f64 {
    cells.sort_unstable_by_key(|cell| cell.share);
    let (mut twice_the_wins, mut controls, mut cases) = (0, 0, 0);
    for cell in cells {
        let [its_controls, its_cases] = cell.classes.map(u64::from);
        twice_the_wins += its_cases * (2 * controls + its_controls);
        (controls, cases) = (controls + its_controls, cases + its_cases);
    }
    match cases * controls {
        0 => 0.5,
        pairs => twice_the_wins as f64 / (2 * pairs) as f64,
    }
}
