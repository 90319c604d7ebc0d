//! The solver on a working set: Newton steps, each found by accelerated coordinate descent.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::{Cluster, MOST_MEMBERS, Member, Quadratic};
use super::likelihood::Likelihood;
use super::penalty::TermPenalty;
use super::problem::{BATCH, Problem, Solution, Term};
use super::values::Values;
use crate::Result;
use crate::stats::cholesky::Cholesky;

const MOST_NEWTON_STEPS: usize = 300;
const MOST_SWEEPS: usize = 200;
/// The sweeps whose results are combined in one extrapolation.
const MEMORY: usize = 5;
/// The weights are kept until some sample's predictor has moved this far.
const STALE: f64 = 0.5;
/// A step that moves no predictor further than this needs no line search.
pub const SAFE_STEP: f64 = 0.2;
/// A step that moves some predictor further than this may have overshot badly.
const LONG_STEP: f64 = 2.0;
/// A new term is compared with this many working terms on each side, within `REACH` variants.
const NEIGHBOURS: usize = 4;
const REACH: usize = 200;
const LEAST_SQUARED_CORRELATION: f64 = 0.25;
/// Unrelated terms are gathered this many to a cluster, so that they share its trips to memory.
const LEAST_MEMBERS: usize = 4;

#[derive(Clone)]
pub struct Descent<'a> {
    problem: &'a Problem<'a>,
    likelihood: &'a Likelihood,
    /// The coefficients of the intercept and covariates, now and when last committed.
    dense: Vec<f64>,
    dense_committed: Vec<f64>,
    /// Their information, factored unless rounding has made it singular, and its trace.
    dense_information: (Option<Arc<Cholesky>>, f64),
    clusters: Vec<Cluster>,
    /// The cluster of each working term.
    cluster_of: BTreeMap<usize, usize>,
    /// Of all samples, held-out ones included.
    predictor: Values,
    quadratic: Quadratic,
    /// The predictor at which the weights were computed.
    weighed_at: Values,
    pub converged: bool,
}

impl<'a> Descent<'a> {
    pub fn new(problem: &'a Problem<'a>, likelihood: &'a Likelihood) -> Self {
        let zeros = problem.dense[0].zeros_like();
        let residuals = likelihood.residuals(&zeros);
        let mut descent = Self {
            dense: vec![0.0; problem.dense.len()],
            dense_committed: vec![0.0; problem.dense.len()],
            dense_information: (None, 0.0),
            clusters: Vec::new(),
            cluster_of: BTreeMap::new(),
            quadratic: Quadratic { weights: zeros.clone(), total_weight: 0.0, residuals },
            weighed_at: zeros.clone(),
            predictor: zeros,
            converged: false,
            problem,
            likelihood,
        };
        descent.weigh();
        descent
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.clusters.iter().flat_map(|cluster| &cluster.members)
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.clusters.iter_mut().flat_map(|cluster| &mut cluster.members)
    }

    pub fn residuals(&self) -> &Values {
        &self.quadratic.residuals
    }

    pub fn predictor(&self) -> &Values {
        &self.predictor
    }

    /// What the variants add to each sample's predictor.
    pub fn genetic_scores(&self) -> Vec<f64> {
        let mut scores = self.predictor.clone();
        self.dense.iter().zip(&self.problem.dense).for_each(|(b, column)| scores.add(-b, column));
        self.problem.layout.to_vec(&scores)
    }

    /// The number of variants with a weight.
    pub fn variants(&self) -> usize {
        let active = self.members().filter(|member| member.coefficient != 0.0);
        let mut variants: Vec<usize> = active.map(|member| member.term.variant).collect();
        variants.sort_unstable();
        variants.dedup();
        variants.len()
    }

    pub fn solution(&self) -> Solution {
        let active = self.members().filter(|member| member.coefficient != 0.0);
        let coefficients = active.map(|member| (member.term.index, member.coefficient));
        self.problem.solution(self.dense.clone(), coefficients, self.converged)
    }

    /// The tolerance, or the least that single precision can reach if that is more.
    pub fn attainable(&self, tolerance: f64) -> f64 {
        // A call's value is looked up, but a dosage's is computed, and so rounded further.
        let rounding = if self.problem.layout.has_dosages { 1e-6 } else { 1e-7 };
        tolerance.max(rounding * self.residuals().norm() * self.likelihood.size.sqrt() + 1e-11)
    }

    /// Adds a term to the cluster of the neighbour most like it, or else to the newest.
    pub fn admit(&mut self, member: Member) -> Result<()> {
        let Quadratic { weights, total_weight, .. } = &self.quadratic;
        let (term, decoded) = (member.term, self.problem.decode(&member.term)?);
        let (mut chosen, mut closest) = (self.clusters.len(), LEAST_SQUARED_CORRELATION);
        let below = self.cluster_of.range(..term.index).rev().take(NEIGHBOURS);
        for (&other, &cluster) in below.chain(self.cluster_of.range(term.index..).take(NEIGHBOURS))
        {
            let other: Term = self.problem.term(other);
            let has_room = self.clusters[cluster].members.len() < MOST_MEMBERS;
            if has_room && cluster != chosen && other.variant.abs_diff(term.variant) <= REACH {
                let other_decoded = self.problem.decode(&other)?;
                let cross = term.column(&decoded).cross(&other.column(&other_decoded), weights);
                // The terms are standardised, so this is near enough to their correlation.
                if (cross / total_weight).powi(2) > closest {
                    (chosen, closest) = (cluster, (cross / total_weight).powi(2));
                }
            }
        }
        if chosen == self.clusters.len() {
            match self.clusters.last() {
                Some(last) if last.members.len() < LEAST_MEMBERS => chosen -= 1,
                _ => self.clusters.push(Cluster::default()),
            }
        }
        self.clusters[chosen].members.push(member);
        self.cluster_of.insert(term.index, chosen);
        Ok(())
    }

    /// Removes the zeros that are well clear of entering, and returns them.
    pub fn dismiss_idle(&mut self) -> Vec<Member> {
        let is_idle =
            |m: &Member| m.coefficient == 0.0 && m.gradient.abs() < 0.95 * m.penalty.lasso;
        let idle: Vec<Member> = self.members().filter(|member| is_idle(member)).cloned().collect();
        for member in &idle {
            let cluster =
                self.cluster_of.remove(&member.term.index).expect("each member has a cluster");
            self.clusters[cluster].retain(|other| other.term.index != member.term.index);
        }
        idle
    }

    /// Carries each coefficient on as it moved in the last step of the path, if that gains.
    pub fn extrapolate_path(&mut self) -> Result<()> {
        let mut target = self.dense.clone();
        for member in self.members_mut() {
            target.push(2.0 * member.coefficient - member.earlier);
            member.earlier = member.coefficient;
        }
        self.try_jump(target)
    }

    /// Minimises until no working term's optimality condition is out by more than `tolerance`.
    pub fn solve(&mut self, tolerance: f64) -> Result<()> {
        self.converged = false;
        for step in 1..=MOST_NEWTON_STEPS {
            let tolerance = self.attainable(tolerance);
            let violation = self.minimise_quadratic(tolerance)?;
            let model_error = self.refresh(if step % 4 == 0 { STALE / 25.0 } else { STALE })?;
            let rounding = self.attainable(0.0) * (self.cluster_of.len() as f64).sqrt();
            // A gradient feels only the part of the residuals' error that lies along its term.
            if violation <= tolerance && model_error <= 5.0 * tolerance + rounding {
                self.converged = true;
                break;
            }
        }
        Ok(())
    }

    /// A single sweep, unless it goes too far for the quadratic to be trusted. Returns the worst
    /// violation that it found.
    pub fn improve(&mut self, tolerance: f64) -> Result<f64> {
        let (violation, before) = (self.sweep(tolerance)?, self.predictor.clone());
        self.refresh(STALE)?;
        if self.predictor.farthest_from(&before) > LONG_STEP {
            self.solve(tolerance)?;
        }
        Ok(violation)
    }

    /// Takes the step and starts a new quadratic. Returns how far the old one's residuals were out.
    fn refresh(&mut self, stale: f64) -> Result<f64> {
        self.commit()?;
        let residuals = self.likelihood.residuals(&self.predictor);
        let model_error = residuals.distance(self.residuals()) * self.likelihood.size.sqrt();
        self.quadratic.residuals = residuals;
        if !self.likelihood.is_quadratic() && self.predictor.farthest_from(&self.weighed_at) > stale
        {
            self.weigh();
        }
        Ok(model_error)
    }

    fn weigh(&mut self) {
        let (weights, dense) = (self.likelihood.weights(&self.predictor), &self.problem.dense);
        let mut information = vec![0.0; dense.len() * dense.len()];
        for (row, entries) in information.chunks_mut(dense.len()).enumerate() {
            let weighted = dense[row].times(&weights);
            for (entry, column) in entries.iter_mut().zip(&dense[..=row]) {
                *entry = weighted.dot(column);
            }
            entries[row] = entries[row] * (1.0 + 1e-6) + self.dense_ridge(row);
        }
        self.quadratic.total_weight = weights.dot(&dense[0]);
        self.quadratic.weights = weights;
        let trace = information.iter().step_by(dense.len() + 1).sum();
        self.dense_information = (Cholesky::new(&information, dense.len()).map(Arc::new), trace);
        self.weighed_at.clone_from(&self.predictor);
        self.clusters.iter_mut().for_each(Cluster::forget_gram);
    }

    fn dense_ridge(&self, column: usize) -> f64 {
        TermPenalty::of_dense(column, self.likelihood.size).ridge
    }

    /// Far from the optimum the quadratic is a poor guide, so a tenfold gain is enough.
    fn minimise_quadratic(&mut self, tolerance: f64) -> Result<f64> {
        let mut violation = self.sweep(tolerance)?;
        let (enough, mut history) = (tolerance.max(violation / 10.0), Vec::new());
        for _ in 0..MOST_SWEEPS {
            if violation <= enough {
                break;
            }
            history.push(self.coefficients());
            if history.len() > MEMORY {
                if let Some(target) = extrapolate(&history) {
                    self.try_jump(target)?;
                }
                history.clear();
            }
            violation = self.sweep(tolerance)?;
        }
        Ok(violation)
    }

    /// Moves the intercept and covariates together, then each cluster.
    fn sweep(&mut self, tolerance: f64) -> Result<f64> {
        let gradient = |(index, column): (usize, &Values)| {
            column.dot(self.residuals()) - self.dense_ridge(index) * self.dense[index]
        };
        let mut step: Vec<f64> = self.problem.dense.iter().enumerate().map(gradient).collect();
        let mut worst = step.iter().fold(0f64, |worst, gradient| worst.max(gradient.abs()));
        match &self.dense_information {
            (Some(information), _) => information.solve(&mut step),
            // The trace bounds the curvature in every direction.
            (None, trace) => step.iter_mut().for_each(|step| *step /= trace),
        }
        let shift = self.shift(&step)?;
        self.quadratic.residuals.add(-1.0, &shift.times(&self.quadratic.weights));
        self.dense.iter_mut().zip(step).for_each(|(coefficient, step)| *coefficient += step);
        for cluster in self.clusters.iter_mut().filter(|cluster| !cluster.members.is_empty()) {
            self.problem.job.check()?;
            let intercept = &mut self.dense[0];
            worst = worst.max(cluster.descend(
                self.problem,
                &mut self.quadratic,
                intercept,
                tolerance,
            )?);
        }
        self.problem.job.check()?;
        Ok(worst)
    }

    /// Those of the intercept and covariates, then those of the members.
    pub fn coefficients(&self) -> Vec<f64> {
        self.dense.iter().copied().chain(self.members().map(|m| m.coefficient)).collect()
    }

    fn set_coefficients(&mut self, coefficients: &[f64]) {
        let (dense, sparse) = coefficients.split_at(self.dense.len());
        self.dense.copy_from_slice(dense);
        self.members_mut().zip(sparse).for_each(|(member, &value)| member.coefficient = value);
    }

    /// What a change of the coefficients, or of the dense ones alone, does to the predictor.
    fn shift(&self, change: &[f64]) -> Result<Values> {
        let mut shift = self.predictor.zeros_like();
        let (dense, sparse) = change.split_at(self.dense.len());
        let terms = self.members().map(|member| &member.term);
        let moved: Vec<_> = terms.zip(sparse).filter(|(_, change)| **change != 0.0).collect();
        for batch in moved.chunks(BATCH) {
            self.problem.job.check()?;
            let decoded = batch.iter().map(|(term, _)| self.problem.decode(term));
            let decoded = decoded.collect::<Result<Vec<_>>>()?;
            let pairs = batch.iter().zip(&decoded);
            let columns =
                pairs.map(|((term, by), decoded)| term.column(decoded).shifted(0.0, **by));
            shift.add_columns(&columns.collect::<Vec<_>>(), None);
        }
        dense
            .iter()
            .zip(&self.problem.dense)
            .for_each(|(&change, column)| shift.add(change, column));
        Ok(shift)
    }

    fn penalty(&self, coefficients: &[f64]) -> f64 {
        let (dense, sparse) = coefficients.split_at(self.dense.len());
        let ridge =
            dense.iter().enumerate().map(|(index, b)| self.dense_ridge(index) * b * b / 2.0);
        ridge.chain(self.members().zip(sparse).map(|(member, &b)| member.penalty.at(b))).sum()
    }

    /// Moves to `target`, letting no coefficient pass zero, if the quadratic is lower there.
    fn try_jump(&mut self, mut target: Vec<f64>) -> Result<()> {
        let now = self.coefficients();
        for (target, now) in target.iter_mut().zip(&now).skip(self.dense.len()) {
            *target = if *target * now > 0.0 { *target } else { 0.0 };
        }
        let shift = self.shift(&between(&now, &target))?;
        let pull = shift.times(&self.quadratic.weights);
        let gain = self.residuals().dot(&shift) - pull.dot(&shift) / 2.0;
        if gain > self.penalty(&target) - self.penalty(&now) {
            self.quadratic.residuals.add(-1.0, &pull);
            self.set_coefficients(&target);
        }
        Ok(())
    }

    /// Brings the predictor up to the coefficients, halving a long step until it gains.
    fn commit(&mut self) -> Result<()> {
        let committed = self.members().map(|member| member.committed);
        let start: Vec<f64> = self.dense_committed.iter().copied().chain(committed).collect();
        let mut reached = self.coefficients();
        let change = between(&start, &reached);
        let (shift, mut share) = (self.shift(&change)?, 1.0);
        let length = if self.likelihood.is_quadratic() { 0.0 } else { shift.largest() };
        let mut to_beat = None;
        self.predictor = loop {
            let mut moved = self.predictor.clone();
            moved.add(share, &shift);
            let objective = |predictor, at| self.likelihood.loss(predictor) + self.penalty(at);
            let is_long = share * length > SAFE_STEP && share > 1e-30;
            if !is_long
                || objective(&moved, &reached)
                    <= *to_beat.get_or_insert_with(|| objective(&self.predictor, &start))
            {
                break moved;
            }
            share /= 2.0;
            reached = start.iter().zip(&change).map(|(start, by)| start + share * by).collect();
        };
        self.set_coefficients(&reached);
        self.dense_committed.clone_from(&self.dense);
        self.members_mut().for_each(|member| member.committed = member.coefficient);
        Ok(())
    }
}

fn between(from: &[f64], to: &[f64]) -> Vec<f64> {
    to.iter().zip(from).map(|(to, from)| to - from).collect()
}

/// Anderson's extrapolation: the combination of the iterates whose steps come nearest to cancelling.
fn extrapolate(history: &[Vec<f64>]) -> Option<Vec<f64>> {
    let steps: Vec<_> = history.windows(2).map(|pair| between(&pair[0], &pair[1])).collect();
    let mut products = Vec::new();
    for (row, left) in steps.iter().enumerate() {
        products.extend(
            steps.iter().map(|right| left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>()),
        );
        products[row * steps.len() + row] *= 1.0 + 1e-9;
    }
    let mut shares = vec![1.0; steps.len()];
    Cholesky::new(&products, steps.len())?.solve(&mut shares);
    let total: f64 = shares.iter().sum();
    let combination =
        |place: usize| history[1..].iter().zip(&shares).map(|(b, s)| b[place] * s / total).sum();
    Some((0..history[0].len()).map(combination).collect())
}
