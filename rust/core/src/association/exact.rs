//! Exact tests: the p-value is the probability of all outcomes no likelier than the one observed.
//! Sums are relative to that one, so nothing underflows, and stop once their terms are negligible.

use std::f64::consts::{LN_2, LN_10};

use super::tables::each;
use crate::genotypes::kernels::counts::GenotypeCounts;
use crate::{Job, Result};

const NEGLIGIBLE: f64 = 1e-13;
/// Within this of the mode's log probability, the tails hold over 4% and the middle is shorter.
const NEAR_MODE: f64 = 2.0;

/// Their logarithms.
pub(super) struct Factorials {
    logs: Vec<f64>,
    /// Log probabilities this close are equal but for rounding.
    tie: f64,
}

/// The -log10 p-values of Hardy-Weinberg equilibrium; NaN where nobody is called.
pub fn hardy_weinberg(counts: &[GenotypeCounts], job: &Job) -> Result<Vec<f64>> {
    let most = counts.iter().map(|counts| counts[..3].iter().sum::<u32>()).max();
    let factorials = Factorials::up_to(2 * most.unwrap_or(0) as usize);
    each(counts, job, |counts| factorials.test_equilibrium(counts))
}

impl Factorials {
    pub fn up_to(most: usize) -> Self {
        let logs: Vec<f64> = (0..=most).map(|n| libm::lgamma(n as f64 + 1.0)).collect();
        Self { tie: (4e-15 * logs[most]).max(1e-9), logs }
    }

    fn choose(&self, of: usize, taken: usize) -> f64 {
        self.logs[of] - self.logs[taken] - self.logs[of - taken]
    }

    /// Outcomes are numbered by their rare homozygotes, given the allele counts.
    fn test_equilibrium(&self, &[zero, one, two, _]: &GenotypeCounts) -> f64 {
        let (people, rare) = ((zero + one + two) as usize, (one + 2 * zero.min(two)) as usize);
        if people == 0 {
            return f64::NAN;
        }
        let logs = &self.logs;
        let constant = logs[people] - self.choose(2 * people, rare);
        let outcomes = Unimodal {
            ends: (0, rare / 2),
            near_mode: rare * rare / (4 * people),
            log_probability: |both: usize| {
                let one = rare - 2 * both;
                constant + one as f64 * LN_2 - logs[both] - logs[one] - logs[people - one - both]
            },
            rise: |both: f64| {
                let one = rare as f64 - 2.0 * both;
                (one * (one - 1.0), 4.0 * (both + 1.0) * (people as f64 - one - both + 1.0))
            },
        };
        let observed = (outcomes.log_probability)(zero.min(two) as usize);
        neg_log10(observed, outcomes.tails(observed, 0.0, self.tie))
    }

    /// The cases of the smallest column fix a row of outcomes, in which one cell is left free.
    pub fn test_table(&self, [controls, cases]: [[u32; 3]; 2]) -> f64 {
        let mut columns = [0, 1, 2].map(|c| ((controls[c] + cases[c]) as usize, cases[c] as usize));
        columns.sort_unstable();
        let [small, middle, large] = columns.map(|(people, _)| people);
        let cases: usize = columns.iter().map(|(_, cases)| cases).sum();
        let all = self.choose(small + middle + large, cases);
        let observed = columns.iter().map(|&(n, cases)| self.choose(n, cases)).sum::<f64>() - all;
        let (mut sum, faint) = (0.0, observed + (NEGLIGIBLE / 100.0).ln());
        for first in cases.saturating_sub(middle + large)..=small.min(cases) {
            let (left, constant) = (cases - first, self.choose(small, first) - all);
            let whole_row = constant + self.choose(middle + large, left);
            if whole_row <= observed {
                sum += if whole_row > faint { (whole_row - observed).exp() } else { 0.0 };
                continue;
            }
            let row = Unimodal {
                ends: (left.saturating_sub(large), middle.min(left)),
                near_mode: (left + 1) * (middle + 1) / (middle + large + 2),
                log_probability: |second: usize| {
                    constant + self.choose(middle, second) + self.choose(large, left - second)
                },
                rise: |second: f64| {
                    let third = left as f64 - second;
                    (
                        (middle as f64 - second) * third,
                        (second + 1.0) * (large as f64 - third + 1.0),
                    )
                },
            };
            sum += row.tails(observed, whole_row, self.tie);
        }
        neg_log10(observed, sum)
    }
}

fn neg_log10(observed: f64, relative_sum: f64) -> f64 {
    (-(observed + relative_sum.ln()) / LN_10).max(0.0)
}

/// Probabilities that rise to a mode and then fall.
struct Unimodal<P, R> {
    ends: (usize, usize),
    near_mode: usize,
    log_probability: P,
    /// The next outcome's probability over this one's, as a numerator and a denominator.
    rise: R,
}

impl<P: Fn(usize) -> f64, R: Fn(f64) -> (f64, f64)> Unimodal<P, R> {
    /// The sum of the probabilities of at most `exp(observed)`, as a multiple of that. All
    /// of them sum to `exp(whole)`.
    fn tails(&self, observed: f64, whole: f64, tie: f64) -> f64 {
        let ((low, high), log_probability) = (self.ends, &self.log_probability);
        let mut mode = self.near_mode.saturating_sub(1).clamp(low, high);
        while mode < high && log_probability(mode + 1) > log_probability(mode) {
            mode += 1;
        }
        let is_rare = |outcome| log_probability(outcome) <= observed + tie;
        let below = first_where(low, mode + 1, |outcome| !is_rare(outcome));
        let above = first_where(mode + 1, high + 1, is_rare);
        if below < above && log_probability(mode) - observed < NEAR_MODE {
            let ratios = (below..above - 1).map(|at| (self.rise)(at as f64));
            let middle = run(log_probability(below) - observed, ratios.map(|(up, down)| up / down));
            return (whole - observed).exp() - middle;
        }
        let mut sum = 0.0;
        if below > low {
            let ratios = (low..below - 1).rev().map(|at| (self.rise)(at as f64));
            sum += run(log_probability(below - 1) - observed, ratios.map(|(up, down)| down / up));
        }
        if above <= high {
            let ratios = (above..high).map(|at| (self.rise)(at as f64));
            sum += run(log_probability(above) - observed, ratios.map(|(up, down)| up / down));
        }
        sum
    }
}

/// The sum of terms, each a ratio times the last, until they fall to nothing.
#[inline(always)]
fn run(log_first: f64, ratios: impl Iterator<Item = f64>) -> f64 {
    let mut term = log_first.exp();
    let mut sum = term;
    for ratio in ratios {
        term *= ratio;
        sum += term;
        if term < NEGLIGIBLE {
            break;
        }
    }
    sum
}

/// The first of `low..end` from which on the condition holds, or `end`.
fn first_where(mut low: usize, mut end: usize, holds: impl Fn(usize) -> bool) -> usize {
    while low < end {
        let middle = low.midpoint(end);
        (low, end) = if holds(middle) { (low, middle) } else { (middle + 1, end) };
    }
    low
}
