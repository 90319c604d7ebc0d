//! The forward search: start, step, prune, and the same again on permuted outcomes.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::Set;
use super::bayes_factor::{Assessment, Assessor};
use super::counter::Table;
use super::partition::Scratch;
use super::response::{Levels, Response, stratum_count};
use super::starts::{self, Starts};
use super::step::{Criterion, step};
use super::sweep::Sweep;
use crate::genotypes::View;
use crate::genotypes::kernels::tables::{Tile, tiles};
use crate::{Job, Result, require};

pub const MAX_ORDER: usize = 8;
/// What each variant must add to a set's log Bayes factor. A rare one barely changes the cells, so
/// with no margin the luckiest of them often rides along with a true set.
const MARGIN: f64 = 3.0;
/// The memory that the totals of simultaneous permutations may take.
const ROUND_BYTES: usize = 128 << 20;
/// These keep 98% of a normal trait's variance, which is plenty to rank sets by.
const BITS: u32 = 4;
/// With more risk strata, summing residuals is quicker than counting in each stratum.
const MOST_COUNTED_STRATA: usize = 4;

pub struct Options {
    pub max_order: usize,
    pub criterion: Criterion,
    /// The paths begun at each order.
    pub starts: usize,
    /// The most sets of each order that are ranked to find starts.
    pub pairs: u64,
    pub triples: u64,
    pub quadruples: u64,
    /// The variants that the view's were chosen among, which is the choice that a set pays for.
    pub among: usize,
}

/// A set that pruning has left.
pub struct Found {
    pub set: Set,
    pub assessment: Assessment,
    /// The log Bayes factor that is lost without each variant.
    pub losses: Vec<f64>,
}

pub struct Findings {
    /// Best first.
    pub sets: Vec<Found>,
    /// Single variants that began no path. None is better than the best of `sets`.
    pub spare: Vec<Found>,
    pub paths: Vec<Vec<(Set, Assessment)>>,
    /// From pairs up: how many smaller sets were tried with every variant, or `None` for all.
    pub coverage: Vec<Option<usize>>,
}

fn check(view: &View, response: &Response, strata: &[u32], among: usize) -> Result<()> {
    let people = view.samples();
    require!(people > 0 && view.variants() > 0, "there are no genotypes to search");
    require!([response.samples(), strata.len()] == [people; 2], "one outcome a person is needed");
    require!(among >= view.variants(), "the variants cannot be chosen among fewer");
    Ok(())
}

/// The genotypes and what is asked of them, whichever way the outcomes are assigned.
struct Setting<'a> {
    view: &'a View,
    tiles: Vec<Tile>,
    strata: &'a [u32],
    options: &'a Options,
    job: &'a Job,
}

impl<'a> Setting<'a> {
    fn new(
        view: &'a View,
        (response, strata): (&Response, &'a [u32]),
        options: &'a Options,
        job: &'a Job,
    ) -> Result<Self> {
        check(view, response, strata, options.among)?;
        let has_auc = matches!(response, Response::Classes(_));
        require!(
            has_auc || options.criterion == Criterion::BayesFactor,
            "an AUC needs two classes"
        );
        Ok(Self { view, tiles: tiles(view, job)?, strata, options, job })
    }

    fn against<'b>(&'b self, response: &'b Response) -> Result<(Sweep<'b>, Assessor<'b>)> {
        let Self { view, tiles, strata, options, job } = self;
        let assessor = Assessor::new(view, response, strata, options.among);
        let is_counted = matches!(response, Response::Classes(_))
            && (stratum_count(strata) <= MOST_COUNTED_STRATA
                || options.criterion != Criterion::BayesFactor);
        let sweep = match is_counted {
            true => Sweep::new(view, tiles, assessor.everyone.clone(), job),
            false => {
                Sweep::of_levels(view, tiles, Levels::new(&response.residuals(strata), BITS), job)
            }
        };
        Ok((sweep?, assessor))
    }
}

pub fn search(
    view: &View,
    response: &Response,
    strata: &[u32],
    options: &Options,
    job: &Job,
) -> Result<Findings> {
    let setting = Setting::new(view, (response, strata), options, job)?;
    let (sweep, assessor) = setting.against(response)?;
    let mut search = Search::new(&sweep, &assessor);
    let starts = starts::starts(&sweep, options)?;
    let paths = search.walk(&starts, options)?;
    let kept = search.prune(&paths)?;
    search.learn(starts.spare.iter().cloned())?;
    let best = kept.first().map_or(0.0, |set| search.known[set]);
    let spare =
        starts.spare.into_par_iter().filter(|set| search.known[set] <= best && !kept.contains(set));
    let spare: Vec<Set> = spare.collect();

    let assess = |set: &Set| job.check().and_then(|()| assessor.assess(set));
    let found = |set: Set| {
        let losses = smaller(&set).map(|less| search.known[&set] - search.known[&less]).collect();
        Ok(Found { assessment: assess(&set)?, losses, set })
    };
    let curve = |path: Vec<Set>| path.into_iter().map(|s| assess(&s).map(|a| (s, a))).collect();
    let orders = 2..=starts::highest_order(options, view.variants());
    Ok(Findings {
        sets: kept.into_par_iter().map(found).collect::<Result<_>>()?,
        spare: spare.into_par_iter().map(found).collect::<Result<_>>()?,
        paths: paths.into_par_iter().map(curve).collect::<Result<_>>()?,
        coverage: orders.map(|order| starts::bases(options, view.variants(), order)).collect(),
    })
}

/// The best log Bayes factor that the whole search finds under each permutation of the outcomes.
/// `donors` has a row for each, which says whose outcome each person takes.
pub fn permuted_best(
    view: &View,
    response: &Response,
    strata: &[u32],
    options: &Options,
    donors: &[u32],
    job: &Job,
) -> Result<Vec<f64>> {
    let setting = Setting::new(view, (response, strata), options, job)?;
    let are_people = donors.iter().all(|&donor| (donor as usize) < strata.len());
    require!(are_people && donors.len().is_multiple_of(strata.len()), "each person needs a donor");
    let best = |donors: &&[u32]| {
        let response = response.permuted(donors);
        let (sweep, assessor) = setting.against(&response)?;
        let mut search = Search::new(&sweep, &assessor);
        let paths = search.walk(&starts::starts(&sweep, options)?, options)?;
        Ok(search.prune(&paths)?.first().map_or(0.0, |set| search.known[set]))
    };
    // A thread that waits takes up other work, so only rounds can bound the searches in memory.
    let rows: Vec<_> = donors.chunks(strata.len()).collect();
    let each = setting.tiles.len() * stratum_count(strata) * size_of::<Table>();
    let rounds = rows.chunks((ROUND_BYTES / each).clamp(1, rayon::current_num_threads()));
    let rounds = rounds.map(|round| round.par_iter().map(best).collect());
    Ok(rounds.collect::<Result<Vec<Vec<f64>>>>()?.concat())
}

/// One set, as if it had been chosen among all the view's variants.
pub fn assess(view: &View, response: &Response, strata: &[u32], set: &[u32]) -> Result<Assessment> {
    let are_variants = set.iter().all(|&variant| (variant as usize) < view.variants());
    require!(are_variants && set.len() <= MAX_ORDER.min(view.variants()), "not a set of variants");
    check(view, response, strata, view.variants())?;
    Assessor::new(view, response, strata, view.variants()).assess(set)
}

/// The set without each of its variants in turn.
fn smaller(set: &[u32]) -> impl Iterator<Item = Set> {
    (0..set.len()).map(|place| [&set[..place], &set[place + 1..]].concat())
}

struct Search<'a> {
    sweep: &'a Sweep<'a>,
    assessor: &'a Assessor<'a>,
    /// The log Bayes factor of every set met so far.
    known: BTreeMap<Set, f64>,
    strengths: BTreeMap<Set, f64>,
}

impl<'a> Search<'a> {
    fn new(sweep: &'a Sweep<'a>, assessor: &'a Assessor<'a>) -> Self {
        Self {
            sweep,
            assessor,
            known: BTreeMap::from([(Set::new(), 0.0)]),
            strengths: BTreeMap::new(),
        }
    }

    fn learn(&mut self, sets: impl Iterator<Item = Set>) -> Result<()> {
        let new: BTreeSet<Set> = sets.filter(|set| !self.known.contains_key(set)).collect();
        let learnt = new.into_par_iter().map_init(Scratch::default, |scratch, set| {
            self.sweep.job.check()?;
            Ok((self.assessor.log_factor(&set, scratch)?, set))
        });
        for ((log_factor, strength), set) in learnt.collect::<Result<Vec<_>>>()? {
            self.strengths.insert(set.clone(), strength);
            self.known.insert(set, log_factor);
        }
        Ok(())
    }

    /// All paths advance together, one order at a time, so those that meet step once. A path goes
    /// on while its Bayes factor rises, or while it is among the best of its order.
    fn walk(&mut self, starts: &Starts, options: &Options) -> Result<Vec<Vec<Set>>> {
        self.learn(starts.sets.iter().flatten().cloned())?;
        let mut next: BTreeMap<Set, Set> = BTreeMap::new();
        let mut tips: Vec<Set> = Vec::new();
        for order in 1..options.max_order {
            tips.extend(starts.sets.get(order - 1).into_iter().flatten().cloned());
            tips.sort_unstable();
            tips.dedup();
            let strength_of = |set: &Set| self.strengths[set];
            let offers = step(self.sweep, options.criterion, &starts.varies, &tips, strength_of)?;
            self.learn(offers.iter().flatten().cloned())?;
            let best = |(from, offers): (Set, Vec<Set>)| {
                let to = offers.into_iter().min_by(|a, b| self.known[b].total_cmp(&self.known[a]));
                Some((from, to?))
            };
            let mut steps: Vec<_> = tips.into_iter().zip(offers).filter_map(best).collect();
            steps.sort_by(|a, b| self.known[&b.1].total_cmp(&self.known[&a.1]));
            let goes_on = |&(rank, (from, to)): &(usize, &(Set, Set))| {
                rank < options.starts.div_ceil(2) || self.known[to] > self.known[from]
            };
            tips =
                steps.iter().enumerate().filter(goes_on).map(|(_, (_, to))| to.clone()).collect();
            next.extend(steps);
        }
        let follow = |start| std::iter::successors(Some(start), |set| next.get(set).cloned());
        Ok(starts.sets.iter().flatten().cloned().map(|start| follow(start).collect()).collect())
    }

    /// From every set on a path, drops variants that add less than the margin. Returns the
    /// distinct results, best first, but none that holds a better one.
    fn prune(&mut self, paths: &[Vec<Set>]) -> Result<Vec<Set>> {
        let mut open: BTreeSet<Set> = paths.iter().flatten().cloned().collect();
        let mut pruned = BTreeSet::new();
        while !open.is_empty() {
            self.learn(open.iter().flat_map(|set| smaller(set)))?;
            for set in std::mem::take(&mut open) {
                // The margin may trim a finding, but never turn it into none.
                let needed = (self.known[&set] - MARGIN).max(MARGIN).min(self.known[&set]);
                match smaller(&set).max_by(|a, b| self.known[a].total_cmp(&self.known[b])) {
                    Some(less) if self.known[&less] >= needed => open.insert(less),
                    Some(_) => pruned.insert(set),
                    None => continue,
                };
            }
        }
        let mut ranked: Vec<Set> = pruned.into_iter().filter(|set| self.known[set] > 0.0).collect();
        ranked.sort_by(|a, b| self.known[b].total_cmp(&self.known[a]));
        let mut kept: Vec<Set> = Vec::new();
        for set in ranked {
            if !kept.iter().any(|better| better.iter().all(|variant| set.contains(variant))) {
                kept.push(set);
            }
        }
        Ok(kept)
    }
}
