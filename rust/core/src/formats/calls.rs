//! The one coding of a call, whatever its format: the copies of one alternate allele, with a
//! haploid call counted twice. Negative codes are all missing, and say why.

use crate::genotypes::{MISSING, UNCERTAIN};
use crate::vectorized;

pub const HALF: i8 = -2;
pub const POLYPLOID: i8 = -3;

/// Formats keep dosages to a few digits, and 1.1 must not miss a threshold of 0.1 by rounding.
const ROUNDING: f32 = 1e-4;

/// From the numbers of a sample's alleles, of which 0 is the reference.
#[inline]
pub fn from_alleles(alleles: impl Iterator<Item = Option<usize>>, alternate: usize) -> i8 {
    let (mut ploidy, mut known, mut copies) = (0usize, 0usize, 0usize);
    for allele in alleles {
        ploidy += 1;
        known += usize::from(allele.is_some());
        copies += usize::from(allele == Some(alternate));
    }
    match (ploidy, known) {
        (_, 0) => MISSING,
        (1, _) => 2 * copies as i8,
        (2, 2) => copies as i8,
        (2, _) => HALF,
        _ => POLYPLOID,
    }
}

/// NaN, -1 and -9 are missing dosages.
#[inline(always)]
pub fn from_dosage(dosage: f32, threshold: f32) -> i8 {
    let is_near = |count: f32| (dosage - count).abs() <= threshold + ROUNDING;
    let otherwise = if dosage > -1.0 { UNCERTAIN } else { MISSING };
    let otherwise = if is_near(0.0) { 0 } else { otherwise };
    let otherwise = if is_near(1.0) { 1 } else { otherwise };
    if is_near(2.0) { 2 } else { otherwise }
}

pub fn from_dosages(dosages: &[f32], threshold: f32) -> Vec<i8> {
    let mut calls = vec![0; dosages.len()];
    vectorized!(_ => for (call, &dosage) in calls.iter_mut().zip(dosages) {
        *call = from_dosage(dosage, threshold);
    });
    calls
}

/// The probabilities of 0, 1 and 2 copies, from those of all genotypes in VCF's order; `None` if
/// their number shows a ploidy past 2.
#[inline]
pub fn copy_probabilities(genotypes: &[f32], alleles: usize, alternate: usize) -> Option<[f32; 3]> {
    let mut copies = [0.0; 3];
    if genotypes.len() == alleles {
        for (allele, probability) in genotypes.iter().enumerate() {
            copies[2 * usize::from(allele == alternate)] += probability;
        }
    } else if genotypes.len() == alleles * (alleles + 1) / 2 {
        let pairs = (0..alleles).flat_map(|high| (0..=high).map(move |low| [low, high]));
        for (pair, probability) in pairs.zip(genotypes) {
            copies[pair.iter().filter(|&&allele| allele == alternate).count()] += probability;
        }
    } else if genotypes.iter().any(|&probability| probability > 0.0) {
        return None;
    }
    Some(copies)
}

/// A threshold applies to the probability, and not to the dosage: a guess of a third each has a
/// dosage of exactly 1.
#[inline]
pub fn likeliest(copies: [f32; 3], threshold: Option<f32>) -> i8 {
    let best = if copies[1] >= copies[0].max(copies[2]) {
        1
    } else {
        2 * usize::from(copies[2] > copies[0])
    };
    if copies.iter().sum::<f32>() > 0.0 {
        let is_sure = threshold.is_none_or(|limit| copies[best] >= 1.0 - limit - ROUNDING);
        if is_sure { best as i8 } else { UNCERTAIN }
    } else {
        MISSING
    }
}
