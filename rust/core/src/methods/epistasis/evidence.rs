//! What a set's cells are worth: their evidence, and the area under their optimal ROC curve.

use super::partition::{Cell, Partition};
use super::{Classes, total};

/// The weights, in people, that the prior on a cell's case probability may have.
const STRENGTHS: [f64; 4] = [2.0, 8.0, 32.0, 64.0];
/// Products are folded into their logarithms well before they overflow.
const LARGE: f64 = 1e250;
/// From this many factors, the gamma function is quicker than their product.
const MANY: u32 = 64;

#[derive(Clone, Copy)]
pub struct Assessment {
    pub evidence: f64,
    /// The strength of the prior that fits best.
    pub strength: f64,
    pub auc: f64,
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
fn bayes_factor(cells: impl Iterator<Item = (Classes, [f64; 2])>) -> (f64, f64) {
    let (mut above, mut below) = (Product::ONE, Product::ONE);
    for ([controls, cases], expected) in cells {
        let people = controls + cases;
        above.rise(controls, f64::from(people) / expected[0]);
        above.rise(cases, f64::from(people) / expected[1]);
        below.rise(people, 1.0);
    }
    let (above, below) = (above.ln(), below.ln());
    let factors = (0..4).map(|s| (above[s] - below[s], STRENGTHS[s]));
    factors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are strengths")
}

/// The evidence of the `order` variants, among `variants`, that made a partition, and the best
/// strength. A cell is pooled over the strata, which only say how many cases to expect in it:
/// kept apart, they would cut the cells too fine for a set of four or five to be found.
pub fn evidence(partition: &Partition, order: usize, variants: usize) -> (f64, f64) {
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
    let ((apart, strength), everyone) = (bayes_factor(pooled), total(margins));
    let (together, _) = bayes_factor([(everyone, everyone.map(f64::from))].into_iter());
    (apart - together - ln_choose(variants, order), strength)
}

/// The AUC, unlike the evidence, keeps the strata apart.
pub fn assess(partition: &Partition, order: usize, variants: usize) -> Assessment {
    let (evidence, strength) = evidence(partition, order, variants);
    let mut cells: Vec<_> = partition.cells.iter().map(|c| RankedCell::new(c.classes())).collect();
    let (auc, people) = (optimal_auc(&mut cells), partition.size());
    Assessment { evidence, strength, auc, cells: cells.len(), people }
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
