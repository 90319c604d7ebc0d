//! Cox's partial likelihood, with delayed entry and Efron's treatment of ties.

use super::family::Family;

/// The predictor is held within this of its largest value, so that no risk set sums to zero.
const WIDEST_RANGE: f64 = 300.0;

pub struct Cox {
    /// For each sample, the distinct event times at which it is at risk: `entry < time <= exit`.
    /// An event falls on the last of them.
    at_risk: Vec<[u32; 2]>,
    is_event: Vec<bool>,
    /// The events at each distinct time.
    events: Vec<u32>,
}

/// Sums of one value of each sample, at each event time.
struct RiskSums {
    at_risk: Vec<f64>,
    failing: Vec<f64>,
}

impl RiskSums {
    /// Efron's sum, from which the share `gone` of the tied failures has left.
    fn efron(&self, time: usize, gone: f64) -> f64 {
        self.at_risk[time] - gone * self.failing[time]
    }
}

impl Cox {
    /// Each entry must come before its exit.
    pub fn new(exit: &[f64], is_event: &[bool], entry: Option<&[f64]>) -> Self {
        let failures = exit.iter().zip(is_event).filter(|(_, event)| **event);
        let mut times: Vec<f64> = failures.map(|(&time, _)| time).collect();
        times.sort_unstable_by(f64::total_cmp);
        times.dedup();
        let passed = |time: f64| times.partition_point(|&event| event <= time) as u32;
        let span = |s: usize| [entry.map_or(0, |entry| passed(entry[s])), passed(exit[s])];
        Self::of_spans((0..exit.len()).map(span).collect(), is_event.to_vec(), times.len())
    }

    fn of_spans(at_risk: Vec<[u32; 2]>, is_event: Vec<bool>, times: usize) -> Self {
        let mut events = vec![0; times];
        for (&[_, end], _) in at_risk.iter().zip(&is_event).filter(|(_, event)| **event) {
            events[end as usize - 1] += 1;
        }
        Self { at_risk, is_event, events }
    }

    /// The samples at these positions. Some of the event times may then have no event.
    pub fn select(&self, samples: &[usize]) -> Self {
        let at_risk = samples.iter().map(|&sample| self.at_risk[sample]).collect();
        let is_event = samples.iter().map(|&sample| self.is_event[sample]).collect();
        Self::of_spans(at_risk, is_event, self.events.len())
    }

    pub fn is_event(&self) -> &[bool] {
        &self.is_event
    }

    /// For each sample, the range of distinct event times at which it is at risk.
    pub fn at_risk(&self) -> &[[u32; 2]] {
        &self.at_risk
    }

    /// The events at each distinct time.
    pub fn events(&self) -> &[u32] {
        &self.events
    }

    /// Breslow's hazard at each distinct event time, for a predictor of zero.
    pub fn baseline_hazards(&self, predictor: &[f64]) -> Vec<f64> {
        let (hazards, shift) = relative_hazards(predictor);
        let sums = self.sums(hazards.iter().copied());
        let hazard = |(&events, sum): (&u32, f64)| f64::from(events) / sum * (-shift).exp();
        self.events.iter().zip(sums.at_risk).map(hazard).collect()
    }

    fn sums(&self, values: impl Iterator<Item = f64>) -> RiskSums {
        let times = self.events.len();
        let (mut at_risk, mut failing) = (vec![0.0; times + 1], vec![0.0; times]);
        for ((value, &[start, end]), &event) in values.zip(&self.at_risk).zip(&self.is_event) {
            if start < end {
                at_risk[end as usize] += value;
                at_risk[start as usize] -= value;
            }
            if event {
                failing[end as usize - 1] += value;
            }
        }
        // From the last time back, so that without delayed entry nothing is ever subtracted.
        at_risk.remove(0);
        for time in (1..times).rev() {
            at_risk[time - 1] += at_risk[time];
        }
        RiskSums { at_risk, failing }
    }

    /// The sums of hazards. Rounding must not leave a risk set smaller than its own failures.
    fn hazard_sums(&self, hazards: &[f64]) -> RiskSums {
        let mut sums = self.sums(hazards.iter().copied());
        sums.at_risk.iter_mut().zip(&sums.failing).for_each(|(sum, least)| *sum = sum.max(*least));
        sums
    }

    /// For each event, its time and the share of its ties that Efron takes to have gone before.
    fn ranks(&self) -> impl Iterator<Item = (usize, f64)> {
        self.events.iter().enumerate().flat_map(|(time, &ties)| {
            (0..ties).map(move |rank| (time, f64::from(rank) / f64::from(ties)))
        })
    }
}

fn relative_hazards(predictor: &[f64]) -> (Vec<f64>, f64) {
    let shift = predictor.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (predictor.iter().map(|value| (value - shift).max(-WIDEST_RANGE).exp()).collect(), shift)
}

impl Family for Cox {
    fn samples(&self) -> usize {
        self.is_event.len()
    }

    fn loss(&self, predictor: &[f64]) -> f64 {
        let (hazards, shift) = relative_hazards(predictor);
        let sums = self.hazard_sums(&hazards);
        let failures = predictor.iter().zip(&self.is_event).filter(|(_, event)| **event);
        self.ranks().map(|(time, gone)| sums.efron(time, gone).ln()).sum::<f64>()
            - failures.map(|(value, _)| value - shift).sum::<f64>()
    }

    /// The gradient is the martingale residual, and the weight is the expected number of events.
    fn gradient_and_weights(&self, predictor: &[f64], gradient: &mut [f64], weights: &mut [f64]) {
        let (hazards, _) = relative_hazards(predictor);
        let (sums, times) = (self.hazard_sums(&hazards), self.events.len());
        let (mut cumulative, mut spared) = (vec![0.0; times + 1], vec![0.0; times]);
        for (time, gone) in self.ranks() {
            let hazard = 1.0 / sums.efron(time, gone);
            cumulative[time + 1] += hazard;
            spared[time] += gone * hazard;
        }
        for time in 0..times {
            cumulative[time + 1] += cumulative[time];
        }
        for (sample, (&[start, end], &event)) in self.at_risk.iter().zip(&self.is_event).enumerate()
        {
            let own = if event { spared[end as usize - 1] } else { 0.0 };
            let exposure = cumulative[end as usize] - cumulative[start as usize] - own;
            weights[sample] = hazards[sample] * exposure.max(0.0);
            gradient[sample] = f64::from(event) - weights[sample];
        }
    }

    /// Takes off the outer product of each risk set's mean row.
    fn correct_information(&self, predictor: &[f64], columns: &[&[f64]], matrix: &mut [f64]) {
        let (hazards, _) = relative_hazards(predictor);
        let totals = self.hazard_sums(&hazards);
        let weighted = |column: &&[f64]| self.sums(column.iter().zip(&hazards).map(|(x, h)| x * h));
        let sums: Vec<RiskSums> = columns.iter().map(weighted).collect();
        let mut means = vec![0.0; columns.len()];
        for (time, gone) in self.ranks() {
            let share = 1.0 / totals.efron(time, gone);
            means.iter_mut().zip(&sums).for_each(|(m, sum)| *m = sum.efron(time, gone) * share);
            for (row, entries) in matrix.chunks_mut(columns.len()).enumerate() {
                super::dense::add_multiple(&mut entries[..=row], -means[row], &means);
            }
        }
    }

    /// That of the Poisson model with the same expected events.
    fn skewness(&self, _predictor: f64) -> f64 {
        1.0
    }
}
