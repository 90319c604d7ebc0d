//! The one coding of a call, whatever its format: the copies of one alternate allele, with a
//! haploid call counted twice. Negative codes are all missing, and say why.

use crate::genotypes::MISSING;
use crate::vectorized;

pub const HALF: i8 = -2;
pub const POLYPLOID: i8 = -3;
pub const UNCERTAIN: i8 = -4;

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

/// From the probabilities of all genotypes, in the order that VCF and BGEN share; their number
/// shows the ploidy. The dosage would not do: a guess of a third each has a dosage of exactly 1.
#[inline]
pub fn from_probabilities(genotypes: &[f32], alleles: usize, alternate: usize, limit: f32) -> i8 {
    if let (&[zero, one, two], 2) = (genotypes, alleles) {
        return likeliest([zero, one, two], limit);
    }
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
    } else {
        return if genotypes.iter().any(|&p| p > 0.0) { POLYPLOID } else { MISSING };
    }
    likeliest(copies, limit)
}

/// From the probabilities of all alleles, on one haplotype after another.
#[inline]
pub fn from_haplotypes(haplotypes: &[f32], alleles: usize, alternate: usize, limit: f32) -> i8 {
    if haplotypes.len() == 2 * alleles {
        let (one, two) = (haplotypes[alternate], haplotypes[alleles + alternate]);
        let (neither, both) = ((1.0 - one) * (1.0 - two), one * two);
        likeliest([neither, 1.0 - neither - both, both], limit)
    } else if haplotypes.len() == alleles {
        from_probabilities(haplotypes, alleles, alternate, limit)
    } else {
        POLYPLOID
    }
}

#[inline(always)]
fn likeliest(copies: [f32; 3], threshold: f32) -> i8 {
    let [zero, one, two] = copies.map(|probability| probability >= 1.0 - threshold - ROUNDING);
    if u8::from(zero) + u8::from(one) + u8::from(two) == 1 {
        i8::from(one) + 2 * i8::from(two)
    } else if copies.iter().sum::<f32>() > 0.0 {
        UNCERTAIN
    } else {
        MISSING
    }
}
