//! The area under the ROC curve, and Harrell's C. Higher scores mean more risk; ties count half.

use super::cox::Cox;

/// For a case, the share of controls below it; for a control, the share of cases above it.
/// Either class's mean is the AUC, and their spread gives DeLong's variance.
pub fn placements(scores: &[f64], is_case: &[bool]) -> Vec<f64> {
    let mut order: Vec<(f64, usize)> = scores.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let cases = is_case.iter().filter(|&&case| case).count() as f64;
    let controls = is_case.len() as f64 - cases;
    let (mut cases_below, mut controls_below) = (0.0, 0.0);
    let mut placements = vec![0.0; scores.len()];
    for tied in order.chunk_by(|a, b| a.0 == b.0) {
        let tied_cases = tied.iter().filter(|(_, sample)| is_case[*sample]).count() as f64;
        let tied_controls = tied.len() as f64 - tied_cases;
        let of_case = (controls_below + tied_controls / 2.0) / controls;
        let of_control = 1.0 - (cases_below + tied_cases / 2.0) / cases;
        for &(_, sample) in tied {
            placements[sample] = if is_case[sample] { of_case } else { of_control };
        }
        cases_below += tied_cases;
        controls_below += tied_controls;
    }
    placements
}

/// NaN unless both classes are present.
pub fn auc(scores: &[f64], is_case: &[bool]) -> f64 {
    let placements = placements(scores, is_case);
    let of_cases = || placements.iter().zip(is_case).filter(|(_, case)| **case);
    of_cases().map(|(placement, _)| placement).sum::<f64>() / of_cases().count() as f64
}

/// The pairs that each person is in, counting those where one fails while the other is at risk.
pub struct Concordance {
    pub concordant: Vec<f64>,
    pub comparable: Vec<f64>,
}

impl Concordance {
    /// Two events at one time are not compared; censoring at an event's time counts as later.
    pub fn new(scores: &[f64], cox: &Cox) -> Self {
        let mut levels = scores.to_vec();
        levels.sort_unstable_by(f64::total_cmp);
        let rank = |sample: usize| levels.partition_point(|&level| level < scores[sample]);
        let ranks: Vec<usize> = (0..scores.len()).map(rank).collect();
        // Who joins the survivors before each time's events, who fails then, and who has left.
        let mut moves = vec![[const { Vec::new() }; 3]; cox.events().len() + 1];
        for (sample, (&[start, end], &event)) in
            cox.at_risk().iter().zip(cox.is_event()).enumerate()
        {
            let last = (end - u32::from(event)) as usize;
            if event {
                moves[last][1].push(sample);
            }
            if (start as usize) < last {
                moves[start as usize][0].push(sample);
                moves[last][2].push(sample);
            }
        }
        let (mut concordant, mut comparable) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        let (mut survivors, mut failures) =
            (RankCounts::new(ranks.len()), RankCounts::new(ranks.len()));
        for [joining, failing, leaving] in moves {
            for (samples, sign) in [(joining, 1.0), (leaving, -1.0)] {
                for sample in samples {
                    survivors.add(ranks[sample], sign);
                    concordant[sample] -= sign * (failures.total - failures.below(ranks[sample]));
                    comparable[sample] -= sign * failures.total;
                }
            }
            for sample in failing {
                concordant[sample] += survivors.below(ranks[sample]);
                comparable[sample] += survivors.total;
                failures.add(ranks[sample], 1.0);
            }
        }
        Self { concordant, comparable }
    }

    /// NaN if no pair can be compared.
    pub fn c_index(&self) -> f64 {
        self.concordant.iter().sum::<f64>() / self.comparable.iter().sum::<f64>()
    }
}

/// A Fenwick tree of counts by rank.
struct RankCounts {
    sums: Vec<f64>,
    total: f64,
}

impl RankCounts {
    fn new(ranks: usize) -> Self {
        Self { sums: vec![0.0; ranks + 1], total: 0.0 }
    }

    fn add(&mut self, rank: usize, count: f64) {
        self.total += count;
        let mut node = rank + 1;
        while node < self.sums.len() {
            self.sums[node] += count;
            node += node.isolate_lowest_one();
        }
    }

    /// The count of lower ranks, and half that of this rank.
    fn below(&self, rank: usize) -> f64 {
        let before = |end: usize| {
            let nodes =
                std::iter::successors(Some(end), |&node| (node > 0).then(|| node & (node - 1)));
            nodes.map(|node| self.sums[node]).sum::<f64>()
        };
        (before(rank) + before(rank + 1)) / 2.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_count_half() {
        assert_eq!(auc(&[0.0, 1.0, 1.0, 2.0], &[false, false, true, true]), 0.875);
        assert_eq!(auc(&[0.0, -0.0], &[false, true]), 0.5);
    }
}
