//! What Cox's partial likelihood knows less about a variant than the Poisson model with the same
//! expected events does, for having to estimate the baseline hazard.

use super::tiles::{Tile, values};
use crate::stats::cholesky::Cholesky;
use crate::stats::cox::Cox;
use crate::stats::dense::{add_multiple, dot};
use crate::stats::regression::weighted_products;

/// Someone who is at risk at the event times `start..end`.
struct Spell {
    sample: u32,
    start: u32,
    end: u32,
    hazard: f32,
}

/// One event, with the share of its ties that Efron takes to have gone before it.
struct Event {
    time: usize,
    gone: f64,
    /// One over the hazard of its risk set.
    share: f64,
}

pub(super) struct RiskSets {
    /// Those that end in an event come first, one for each of `events`.
    spells: Vec<Spell>,
    events: Vec<Event>,
    times: usize,
    is_delayed: bool,
    /// For each covariate, its mean in each event's risk set.
    covariates: Vec<Vec<f64>>,
    information: Option<Cholesky>,
}

impl RiskSets {
    /// `columns` are the covariates of the `people`, without ones, and `tiles` the same by sample.
    pub fn new(
        cox: &Cox,
        people: &[u32],
        predictor: &[f64],
        weights: &[f64],
        columns: &[&[f64]],
        tiles: &[Vec<Tile>],
    ) -> Self {
        let highest = predictor.iter().copied().fold(f64::MIN, f64::max);
        let (failing, censored): (Vec<usize>, Vec<_>) =
            (0..people.len()).partition(|&member| cox.is_event()[member]);
        let spells = failing.into_iter().chain(censored).map(|member| {
            let ([start, end], gap) = (cox.at_risk()[member], predictor[member] - highest);
            Spell { sample: people[member], start, end, hazard: gap.max(-60.0).exp() as f32 }
        });
        let events = cox.events().iter().enumerate().flat_map(|(time, &ties)| {
            (0..ties).map(move |rank| Event {
                time,
                gone: f64::from(rank) / f64::from(ties),
                share: 1.0,
            })
        });
        let mut sets = Self {
            spells: spells.filter(|spell| spell.start < spell.end).collect(),
            events: events.collect(),
            times: cox.events().len(),
            is_delayed: cox.at_risk().iter().any(|&[start, _]| start > 0),
            covariates: Vec::new(),
            information: None,
        };
        let totals = sets.means(|_| 1.0);
        sets.events.iter_mut().zip(totals).for_each(|(event, total)| event.share = 1.0 / total);
        sets.covariates = tiles.iter().map(|column| sets.means(|s| values(column)[s])).collect();
        let mut information = weighted_products(columns, weights);
        for (entries, means) in information.chunks_mut(columns.len().max(1)).zip(&sets.covariates) {
            let products: Vec<f64> =
                sets.covariates.iter().map(|other| dot(means, other)).collect();
            add_multiple(entries, -1.0, &products);
        }
        sets.information = Cholesky::new(&information, columns.len());
        sets
    }

    /// For a term that is orthogonal to the covariates under the Poisson model's weights.
    pub fn lost_information(&self, term: &[Tile]) -> f64 {
        let means = self.means(|sample| values(term)[sample]);
        crate::vectorized!(_ => {
            let mut between: Vec<f64> = self.covariates.iter().map(|c| dot(c, &means)).collect();
            let shared = self.information.as_ref().map_or(0.0, |information| {
                information.whiten(&mut between);
                dot(&between, &between)
            });
            dot(&means, &means) + shared
        })
    }

    /// In each event's risk set, weighted by hazard.
    fn means(&self, value: impl Fn(usize) -> f32) -> Vec<f64> {
        let (mut failing, mut at_risk) = (vec![0.0; self.times + 1], vec![0.0; self.times + 1]);
        let weighted = |spell: &Spell| f64::from(value(spell.sample as usize) * spell.hazard);
        let (failures, censored) = self.spells.split_at(self.events.len());
        failures.iter().for_each(|spell| failing[spell.end as usize] += weighted(spell));
        censored.iter().for_each(|spell| at_risk[spell.end as usize] += weighted(spell));
        if self.is_delayed {
            self.spells.iter().for_each(|spell| at_risk[spell.start as usize] -= weighted(spell));
        }
        let mut later = 0.0;
        for (sum, failing) in at_risk.iter_mut().zip(&failing).rev() {
            later += *sum + failing;
            *sum = later;
        }
        let mean = |e: &Event| (at_risk[e.time + 1] - e.gone * failing[e.time + 1]) * e.share;
        self.events.iter().map(mean).collect()
    }
}
