//! The two likelihood-ratio tests of a table of cells, and their p-values.

use super::deviance::{Row, maximize};
use super::{Classes, total};
use crate::stats::chi_square::neg_log10_p;

#[derive(Clone, Copy, PartialEq)]
pub enum Test {
    /// The cells against no effect at all.
    Joint,
    /// A pair's cells against both genotypic main effects.
    Interaction,
}

impl Test {
    /// The levels of a cell under the null. The second variant's zero copies are the reference.
    pub(super) fn null_levels(self, cell: usize) -> (usize, Option<usize>) {
        match self {
            Self::Joint => (0, None),
            Self::Interaction => (cell / 3, (!cell.is_multiple_of(3)).then_some(2 + cell % 3)),
        }
    }

    /// The effects of those levels that give every cell the same log odds.
    pub(super) fn null_start(self, log_odds: f64) -> Vec<f64> {
        match self {
            Self::Joint => vec![log_odds],
            Self::Interaction => vec![log_odds, log_odds, log_odds, 0.0, 0.0],
        }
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

    pub(super) fn statistic(self, cells: &[Classes]) -> f64 {
        let all = total(cells.iter().copied());
        let null = match self {
            Self::Joint => own_rate(all),
            Self::Interaction => {
                let row = |(cell, &classes)| Row {
                    classes,
                    levels: self.null_levels(cell),
                    covariates: &[],
                };
                let rows: Vec<_> = cells.iter().enumerate().map(row).collect();
                maximize(&rows, &mut self.null_start(log_odds(all)))
            }
        };
        (2.0 * (cells.iter().copied().map(own_rate).sum::<f64>() - null)).max(0.0)
    }
}

/// Always finite.
pub fn log_odds([controls, cases]: Classes) -> f64 {
    ((f64::from(cases) + 0.5) / (f64::from(controls) + 0.5)).ln()
}

/// The log-likelihood of a cell at its own case share.
fn own_rate(classes: Classes) -> f64 {
    let people = f64::from(classes[0] + classes[1]);
    classes.iter().filter(|&&n| n > 0).map(|&n| f64::from(n) * (f64::from(n) / people).ln()).sum()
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
