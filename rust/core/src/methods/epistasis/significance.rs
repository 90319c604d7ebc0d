//! The two tests of a table of cells, and their p-values.

use super::deviance::{Term, maximize};
use super::{Classes, total};
use crate::stats::chi_square::neg_log10_p;
use crate::stats::family::Binomial;

/// A cell whose count of cases has less variance than this is sparse.
const AMPLE: f64 = 10.0;
/// Bartlett's factor, less one, rises no further in the sparsest cells.
const MOST_INFLATION: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub enum Test {
    /// The cells against no effect at all.
    Joint,
    /// A pair's cells against both genotypic main effects.
    Interaction,
}

impl Test {
    /// The null model of some rows, given each one's cell. `level` gives the starting level of a
    /// group of cells from their sum. The second variant's commonest genotype is the reference.
    pub(super) fn null_terms(
        self,
        rows: &[usize],
        cells: &[Classes],
        level: impl Fn(Classes) -> f64,
    ) -> Vec<Term> {
        if self == Self::Joint {
            return vec![Term::of_cells(rows, level(total(cells.iter().copied())), |_| true)];
        }
        let firsts = [0, 1, 2].map(|copies| total(cells[3 * copies..][..3].iter().copied()));
        let seconds = [0, 1, 2].map(|copies| total(cells[copies..].iter().step_by(3).copied()));
        let commonest = (0..3).max_by_key(|&copies| seconds[copies][0] + seconds[copies][1]);
        let reference = commonest.expect("there are genotypes");
        let shift = level(seconds[reference]) - level(total(firsts));
        let of_first = (0..3).filter(|&copies| firsts[copies] != [0, 0]).map(|copies| {
            Term::of_cells(rows, level(firsts[copies]) + shift, |cell| cell / 3 == copies)
        });
        let others = (0..3).filter(|&copies| copies != reference && seconds[copies] != [0, 0]);
        let of_second = others.map(|copies| {
            let start = level(seconds[copies]) - level(seconds[reference]);
            Term::of_cells(rows, start, |cell| cell % 3 == copies)
        });
        of_first.chain(of_second).collect()
    }

    /// The occupied cells, less the effects that the null can tell apart among them.
    pub(super) fn df(self, cells: &[Classes]) -> u32 {
        let occupied = (0..cells.len()).filter(|&cell| cells[cell] != [0, 0]);
        if self == Self::Joint {
            return (occupied.count() as u32).saturating_sub(1);
        }
        // Cells join their row to their column; each that closes a loop is one more than fits.
        let mut component = [0, 1, 2, 3, 4, 5];
        let closes_loop = |&cell: &usize| {
            let (row, column) = (component[cell / 3], component[3 + cell % 3]);
            component = component.map(|own| if own == column { row } else { own });
            row == column
        };
        occupied.filter(closes_loop).count() as u32
    }

    /// The likelihood-ratio statistic of a table of cases and controls, and its -log10 p.
    pub(super) fn of_classes(self, cells: &[Classes], df: u32) -> Option<(f64, f64)> {
        let risks = self.null_risks(cells)?;
        let occupied = cells.iter().zip(risks).filter(|(classes, _)| **classes != [0, 0]);
        let departures = occupied.map(|(classes, risk)| {
            let people = f64::from(classes[0] + classes[1]);
            Departure {
                observed: classes[1].into(),
                expected: people * risk,
                information: people * risk * (1.0 - risk),
                people: Some(people),
            }
        });
        let statistic = departures.clone().map(|cell| cell.deviance()).sum::<f64>().max(0.0);
        Some((statistic, sparse_p(statistic, df, departures)))
    }

    fn null_risks(self, cells: &[Classes]) -> Option<Vec<f64>> {
        let [controls, cases] = total(cells.iter().copied());
        if self == Self::Joint {
            return Some(vec![f64::from(cases) / f64::from(controls + cases); cells.len()]);
        }
        // A row for each class of each cell.
        let rows: [usize; 18] = std::array::from_fn(|row| row / 2);
        let is_case: [bool; 18] = std::array::from_fn(|row| row % 2 == 1);
        let people: [f64; 18] = std::array::from_fn(|row| cells[row / 2][row % 2].into());
        let family = Binomial { is_case: &is_case, people: Some(&people) };
        let terms = self.null_terms(&rows, cells, log_odds);
        let terms: Vec<&Term> = terms.iter().collect();
        let null = maximize(&family, &terms, None, (controls + cases) as usize)?;
        let risk = |(people, residuals): (&[f64], &[f64])| {
            (people[1] - residuals[0] - residuals[1]) / (people[0] + people[1])
        };
        Some(people.chunks(2).zip(null.residuals.chunks(2)).map(risk).collect())
    }
}

/// A cell's cases or events, against what the null model expects.
#[derive(Clone, Copy)]
pub struct Departure {
    pub observed: f64,
    pub expected: f64,
    /// The variance of `observed` under that model.
    pub information: f64,
    /// `None` for events, which have no upper limit.
    pub people: Option<f64>,
}

impl Departure {
    fn deviance(self) -> f64 {
        let part = |observed: f64, expected: f64| match observed > 0.0 {
            true => 2.0 * observed * (observed / expected.max(f64::MIN_POSITIVE)).ln(),
            false => 0.0,
        };
        let Self { observed, expected, people, .. } = self;
        let rest = people.map(|people| part(people - observed, people - expected));
        part(observed, expected) + rest.unwrap_or(2.0 * (expected - observed))
    }
}

/// The -log10 p of a likelihood-ratio statistic. A sparse cell's share of it runs higher than the
/// chi-square allows, by Bartlett's factor, and is scaled down; other cells keep theirs.
pub fn sparse_p(statistic: f64, df: u32, cells: impl Iterator<Item = Departure>) -> f64 {
    let surplus = cells.filter(|cell| cell.information < AMPLE).map(|cell| {
        let inflation = (6.0 * cell.information.max(0.0)).recip().min(MOST_INFLATION);
        cell.deviance().max(0.0) * inflation / (1.0 + inflation)
    });
    neg_log10_p(statistic - surplus.sum::<f64>(), df)
}

/// Always finite.
fn log_odds([controls, cases]: Classes) -> f64 {
    ((f64::from(cases) + 0.5) / (f64::from(controls) + 0.5)).ln()
}

/// A statistic, just short of the one with this -log10 p.
pub fn critical(wanted: f64, df: u32) -> f64 {
    if wanted <= 0.0 {
        return f64::NEG_INFINITY;
    }
    let (mut low, mut high) = (0.0, 10.0 * wanted + 4.0 * f64::from(df));
    for _ in 0..16 {
        let middle = (low + high) / 2.0;
        *(if neg_log10_p(middle, df) < wanted { &mut low } else { &mut high }) = middle;
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_fall_just_short() {
        for (statistic, df) in [(3.841459, 1), (9.487729, 4), (14.067140, 7), (38.885139, 26)] {
            assert!((0.0..1e-3).contains(&(statistic - critical(-0.05f64.log10(), df))));
        }
    }

    #[test]
    fn empty_cells_cost_degrees_of_freedom() {
        let df = |cells: [u32; 9]| Test::Interaction.df(&cells.map(|people| [people, 0]));
        assert_eq!(df([1, 1, 1, 1, 1, 1, 1, 1, 1]), 4);
        assert_eq!(df([1, 1, 1, 1, 1, 1, 1, 1, 0]), 3);
        assert_eq!(df([1, 1, 0, 1, 1, 0, 0, 0, 1]), 1);
        assert_eq!(df([1, 0, 0, 0, 1, 0, 0, 0, 1]), 0);
    }
}
