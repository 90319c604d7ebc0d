//! A file has one record for each site, and a store one variant for each alternate allele.

use crate::{Result, require};

pub struct Alternates {
    /// The first variant of each site, and the number of variants.
    firsts: Vec<u32>,
    is_biallelic: bool,
}

impl Alternates {
    /// From the number of alternate alleles at each site.
    pub fn new(counts: &[u32]) -> Result<Self> {
        let total: u64 = counts.iter().map(|&count| u64::from(count)).sum();
        require!(total <= u32::MAX.into(), "{total} variants are too many");
        let mut firsts = Vec::with_capacity(counts.len() + 1);
        firsts.push(0);
        counts.iter().for_each(|count| firsts.push(firsts[firsts.len() - 1] + count));
        Ok(Self { firsts, is_biallelic: counts.iter().all(|&count| count == 1) })
    }

    pub fn variants(&self) -> usize {
        self.firsts[self.firsts.len() - 1] as usize
    }

    pub fn at(&self, site: usize) -> usize {
        (self.firsts[site + 1] - self.firsts[site]) as usize
    }

    /// A variant's site, and its allele there, counted from the reference's 0.
    #[inline]
    pub fn locate(&self, variant: usize) -> (usize, usize) {
        if self.is_biallelic {
            return (variant, 1);
        }
        let site = self.firsts.partition_point(|&first| first as usize <= variant) - 1;
        (site, variant + 1 - self.firsts[site] as usize)
    }
}
