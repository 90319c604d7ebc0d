//! What a set's cells are worth: their evidence, and the area under their optimal ROC curve.

use super::Classes;
use super::partition::Partition;

/// The weights, in people, that the prior on a cell's case probability may have.
const STRENGTHS: [f64; 4] = [2.0, 8.0, 32.0, 64.0];

/// One log likelihood for each strength.
pub type ByStrength = [f64; 4];

/// A stratum's beta-binomial likelihood, as tables of logs of rising factorials.
pub struct Prior {
    pub controls: Vec<ByStrength>,
    pub cases: Vec<ByStrength>,
    pub people: Vec<ByStrength>,
}

impl Prior {
    fn new([controls, cases]: Classes) -> Self {
        let people = controls + cases;
        let rising = |count: u32| {
            let share = f64::from(count) / f64::from(people);
            let mut sums = vec![[0.0; 4]];
            for done in 0..count as usize {
                let next = |s: usize| sums[done][s] + (STRENGTHS[s] * share + done as f64).ln();
                sums.push(std::array::from_fn(next));
            }
            sums
        };
        Self { controls: rising(controls), cases: rising(cases), people: rising(people) }
    }

    fn add(&self, [controls, cases]: Classes, sums: &mut ByStrength) {
        let (controls, cases) = (controls as usize, cases as usize);
        for (s, sum) in sums.iter_mut().enumerate() {
            *sum += self.controls[controls][s] + self.cases[cases][s];
            *sum -= self.people[controls + cases][s];
        }
    }
}

#[derive(Clone, Copy)]
pub struct Assessment {
    pub evidence: f64,
    /// The strength of the prior that fits best.
    pub strength: f64,
    pub auc: f64,
    pub cells: usize,
    pub people: usize,
}

/// Permuting outcomes within strata changes none of this.
pub struct Evidence {
    pub priors: Vec<Prior>,
    variants: usize,
}

impl Evidence {
    pub fn new(everyone: &Partition, variants: usize) -> Self {
        let sizes = everyone.strata.iter().map(|s| s.cells.first().map(|cell| cell.classes()));
        Self { priors: sizes.map(|size| Prior::new(size.unwrap_or_default())).collect(), variants }
    }

    /// The evidence of the `order` variants that made a partition, and the best strength.
    pub fn of(&self, partition: &Partition, order: usize) -> (f64, f64) {
        let (mut apart, mut together) = ([0.0; 4], [0.0; 4]);
        for (stratum, prior) in partition.strata.iter().zip(&self.priors) {
            let mut margin = [0; 2];
            for classes in stratum.cells.iter().map(|cell| cell.classes()) {
                prior.add(classes, &mut apart);
                margin = [margin[0] + classes[0], margin[1] + classes[1]];
            }
            prior.add(margin, &mut together);
        }
        let best = apart.iter().position(|&sum| sum == highest(&apart)).unwrap_or(0);
        (apart[best] - highest(&together) - ln_choose(self.variants, order), STRENGTHS[best])
    }

    pub fn assess(&self, partition: &Partition, order: usize) -> Assessment {
        let (evidence, strength) = self.of(partition, order);
        let cells = partition.strata.iter().flat_map(|stratum| &stratum.cells);
        let mut cells: Vec<_> = cells.map(|cell| RankedCell::new(cell.classes())).collect();
        let (auc, people) = (optimal_auc(&mut cells), partition.size());
        Assessment { evidence, strength, auc, cells: cells.len(), people }
    }
}

pub fn highest(sums: &ByStrength) -> f64 {
    sums[0].max(sums[1]).max(sums[2].max(sums[3]))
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
