//! Finds the z-scores that their neighbours contradict, as a flipped allele's is.

use super::gibbs::Ld;
use crate::stats::cholesky::Cholesky;
use crate::stats::dense::dot;

const NEIGHBOURS: usize = 6;
const LEAST_CORRELATION: f32 = 0.3;
/// The chi-square past which a z-score is dropped.
const LIMIT: f64 = 20.0;

#[derive(Clone, Copy)]
pub struct Expectation {
    /// The z-score that the neighbours predict; NaN if there are none.
    pub z: f64,
    pub is_contradicted: bool,
}

struct Prediction {
    z: f64,
    chi_square: f64,
    neighbours: Vec<usize>,
}

pub fn expectations(ld: &Ld, coupling: f32, z: &[f64]) -> Vec<Expectation> {
    let mut is_dropped = vec![false; ld.size];
    let mut found: Vec<_> =
        (0..ld.size).map(|v| predict(ld, coupling, z, v, &is_dropped)).collect();
    loop {
        // A faulty variant makes its neighbours look faulty too, so the worst goes first. Where
        // two contradict each other and nothing else has a say, both go.
        let is_worst = |variant: usize| {
            let Prediction { chi_square, neighbours, .. } = &found[variant];
            let is_worse = |&other: &usize| found[other].chi_square > 1.001 * chi_square;
            !is_dropped[variant] && *chi_square > LIMIT && !neighbours.iter().any(is_worse)
        };
        let worst: Vec<_> = (0..ld.size).filter(|&variant| is_worst(variant)).collect();
        if worst.is_empty() {
            let pairs = found.iter().zip(is_dropped);
            return pairs
                .map(|(own, is_contradicted)| Expectation { z: own.z, is_contradicted })
                .collect();
        }
        worst.into_iter().for_each(|variant| is_dropped[variant] = true);
        for (variant, own) in found.iter_mut().enumerate() {
            if !is_dropped[variant] && own.neighbours.iter().any(|&other| is_dropped[other]) {
                *own = predict(ld, coupling, z, variant, &is_dropped);
            }
        }
    }
}

fn predict(ld: &Ld, coupling: f32, z: &[f64], variant: usize, is_dropped: &[bool]) -> Prediction {
    let (row, least) = (ld.row(variant), (LEAST_CORRELATION * f32::from(i16::MAX)) as u16);
    let is_near = |&other: &usize| row[other].unsigned_abs() > least && !is_dropped[other];
    let mut neighbours: Vec<_> = (0..ld.size).filter(is_near).collect();
    if neighbours.len() > NEIGHBOURS {
        neighbours.select_nth_unstable_by_key(NEIGHBOURS, |&other| !row[other].unsigned_abs());
        neighbours.truncate(NEIGHBOURS);
    }
    let of = |a: usize, b: usize| if a == b { 1.0 } else { f64::from(coupling * ld.get(a, b)) };
    let among: Vec<_> =
        neighbours.iter().flat_map(|&a| neighbours.iter().map(move |&b| of(a, b))).collect();
    let factor = (!among.is_empty()).then(|| Cholesky::new(&among, neighbours.len())).flatten();
    let Some(factor) = factor else {
        return Prediction { z: f64::NAN, chi_square: 0.0, neighbours };
    };
    let mut links: Vec<_> = neighbours.iter().map(|&other| of(variant, other)).collect();
    let mut theirs: Vec<_> = neighbours.iter().map(|&other| z[other]).collect();
    let largest = theirs.iter().fold(z[variant].abs(), |most, z| most.max(z.abs()));
    factor.whiten(&mut links);
    factor.whiten(&mut theirs);
    let (expected, rest) = (dot(&links, &theirs), 1.0 - dot(&links, &links));
    // A causal variant outdoes its neighbours' prediction by `rest` times its effect. An effect of
    // the size of the z-scores around it is therefore no contradiction.
    let variance = rest + (rest * largest).powi(2);
    Prediction { z: expected, chi_square: (z[variant] - expected).powi(2) / variance, neighbours }
}
