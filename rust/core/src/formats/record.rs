//! From the fields of a record, in VCF or BCF, to each sample's call or dosage.

use super::Rows;
use super::calls::{HALF, POLYPLOID, copy_probabilities, from_dosage, likeliest};
use super::header::Header;
use super::sites::{Site, Sites};
use crate::genotypes::MISSING;
use crate::{Error, Result};

/// The per-sample fields that are read. The first four hold genotypes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Genotype,
    Dosage,
    Haplotypes,
    Probabilities,
    Depth,
    LeastDepth,
    Quality,
}

impl Field {
    pub const KEYS: [&str; 7] = ["GT", "DS", "HDS", "GP", "DP", "MIN_DP", "GQ"];

    /// Its place in [`Self::KEYS`].
    pub fn place_of(key: &[u8]) -> Option<usize> {
        Self::KEYS.iter().position(|known| known.as_bytes() == key)
    }

    /// What it must hold, for a message.
    pub fn expected(self, alleles: usize) -> String {
        match self {
            Self::Genotype => format!("a genotype (GT) of alleles 0 to {}", alleles - 1),
            Self::Dosage => "a dosage (DS) from 0 to 2 for each alternate allele".into(),
            Self::Haplotypes => "a dosage (HDS) from 0 to 1 for each haplotype".into(),
            _ => "a list of probabilities (GP), from 0 to 1 or phred-scaled".into(),
        }
    }
}

/// What a quick look at a dosage gives when it needs a careful one.
pub const UNREAD: f32 = f32::INFINITY;
/// Dosages are written to a few digits, and their sums may pass the limit by this much.
const ROUNDING: f32 = 0.01;

/// The samples' cells of one record.
pub trait Cells {
    fn has(&self, field: Field) -> bool;

    /// Each sample's copies of an allele, by GT.
    fn calls(&self, alternate: usize, calls: &mut [i8]) -> Result<()>;

    /// Each DS that is plainly one diploid dosage; NaN or [`UNREAD`] for the other samples.
    fn plain_dosages(&self, dosages: &mut [f32]) -> Result<()>;

    /// A sample's values, with NaN for a missing one; `None` if they are no numbers.
    fn numbers(&self, field: Field, sample: usize, values: &mut Vec<f32>) -> Option<()>;

    /// The number of alleles in a sample's GT, if that shows it.
    fn ploidy(&self, sample: usize) -> Option<usize>;

    /// Samples with an unphased GT, among whom are all those with a depth of 0.
    fn perhaps_unread(&self) -> Vec<usize>;

    /// What a sample has in place of the field's values, to begin a message.
    fn fault(&self, field: Field, sample: usize) -> String;
}

/// Turns records into rows, and keeps its buffers from one to the next.
pub struct Reader<'a> {
    pub header: &'a Header,
    /// With one, dosages and probabilities become calls, and GT goes before them.
    threshold: Option<f32>,
    pub sites: Sites,
    calls: Vec<i8>,
    other_calls: Vec<i8>,
    dosages: Vec<f32>,
    values: Vec<f32>,
}

impl<'a> Reader<'a> {
    pub fn new(header: &'a Header, threshold: Option<f32>) -> Self {
        let samples = header.samples.len();
        Self {
            header,
            threshold,
            sites: Sites::new(Rows::new(samples)),
            calls: vec![0; samples],
            other_calls: Vec::new(),
            dosages: Vec::new(),
            values: Vec::new(),
        }
    }

    pub fn add(&mut self, site: &Site, cells: &impl Cells) -> Result<()> {
        use Field::{Dosage, Genotype, Haplotypes, Probabilities};
        // HDS has no agreed layout for several alternates, and a block has none to dose.
        let is_usable = |field| field != Haplotypes || site.alleles.len() <= 2;
        let order = match self.threshold.is_some() || site.alternates().next().is_none() {
            true => [Genotype, Probabilities, Dosage, Haplotypes],
            false => [Dosage, Haplotypes, Probabilities, Genotype],
        };
        let Some(field) = order.into_iter().find(|&field| cells.has(field) && is_usable(field))
        else {
            self.sites.tally.skipped += 1;
            return Ok(());
        };
        site.check()?;
        self.sites.tally.records[field as usize] += 1;
        let lacks_ploidy = field == Dosage
            && !site.is_autosomal()
            && ![Genotype, Haplotypes, Probabilities].iter().any(|&field| cells.has(field));
        let mut alternates: Vec<_> = site.alternates().map(Some).collect();
        if alternates.is_empty() {
            alternates.push(None);
        }
        for &alternate in &alternates {
            if field == Genotype {
                self.add_calls(site, cells, alternate, alternate == alternates[0])?;
            } else {
                self.add_dosages(site, cells, field, alternate)?;
            }
            self.sites.describe(site, alternate, lacks_ploidy)?;
        }
        Ok(())
    }

    fn add_calls(
        &mut self,
        site: &Site,
        cells: &impl Cells,
        alternate: Option<usize>,
        is_first: bool,
    ) -> Result<()> {
        cells.calls(alternate.unwrap_or(1), &mut self.calls)?;
        // A call may be of an allele that the record does not name.
        if alternate.is_none() {
            self.calls.iter_mut().filter(|call| **call > 0).for_each(|call| *call = HALF);
        }
        if let Some(unnamed) = site.unnamed_allele().filter(|_| alternate.is_some()) {
            self.other_calls.resize(self.calls.len(), 0);
            cells.calls(unnamed, &mut self.other_calls)?;
            let pairs = self.calls.iter_mut().zip(&self.other_calls);
            pairs.filter(|(_, other)| **other > 0).for_each(|(call, _)| *call = HALF);
        }
        if cells.has(Field::Depth) || cells.has(Field::LeastDepth) {
            for sample in cells.perhaps_unread() {
                if self.calls[sample] >= 0 && self.has_no_reads(cells, sample) {
                    self.calls[sample] = MISSING;
                    self.sites.tally.unread += u64::from(is_first);
                }
            }
        }
        self.sites.rows.push(&self.calls)
    }

    /// Some releases of GATK write a no-call as `0/0` with a depth and a quality of 0.
    fn has_no_reads(&mut self, cells: &impl Cells, sample: usize) -> bool {
        let mut value = |field| {
            cells.numbers(field, sample, &mut self.values)?;
            self.values.first().copied()
        };
        (value(Field::Depth) == Some(0.0) || value(Field::LeastDepth) == Some(0.0))
            && !value(Field::Quality).is_some_and(|quality| quality > 0.0)
    }

    fn add_dosages(
        &mut self,
        site: &Site,
        cells: &impl Cells,
        field: Field,
        alternate: Option<usize>,
    ) -> Result<()> {
        let (allele, samples) = (alternate.unwrap_or(1), self.calls.len());
        self.dosages.resize(samples, UNREAD);
        // Every reader of cells finds them all here, and so refuses a ragged row.
        cells.plain_dosages(&mut self.dosages)?;
        let needs_lengths = !(cells.has(Field::Genotype) || site.is_autosomal())
            && (cells.has(Field::Haplotypes) || cells.has(Field::Probabilities));
        if field != Field::Dosage || site.alleles.len() > 2 || needs_lengths {
            self.dosages.fill(UNREAD);
        }
        self.calls.fill(MISSING);
        let (mut haploids, mut has_gaps) = (Vec::new(), false);
        let is_plain = self.dosages.iter().fold(true, |all, &dosage| all & (dosage <= 2.0));
        for sample in 0..if is_plain { 0 } else { samples } {
            if self.dosages[sample] == UNREAD {
                let found = self.dosage(site, cells, field, allele, sample, &mut haploids);
                self.dosages[sample] = found.ok_or_else(|| {
                    let (name, due) = (&self.header.samples[sample], site.allele_numbers());
                    let (fault, due) = (cells.fault(field, sample), field.expected(due));
                    Error::Input(format!("sample '{name}' {fault} {due}."))
                })?;
            }
            has_gaps |= self.dosages[sample].is_nan();
        }
        // A haploid DS runs to 1, unless the file shows that it has been doubled already.
        if haploids.iter().all(|&sample| self.dosages[sample] <= 1.0 + ROUNDING) {
            haploids.iter().for_each(|&at| self.dosages[at] = (2.0 * self.dosages[at]).min(2.0));
        }
        if has_gaps && cells.has(Field::Genotype) {
            self.fill_from_calls(cells, allele)?;
        }
        if alternate.is_none() {
            let pairs = self.dosages.iter_mut().zip(&mut self.calls);
            pairs
                .filter(|pair| *pair.0 > 0.0)
                .for_each(|pair| (*pair.0, *pair.1) = (f32::NAN, HALF));
        }
        self.push_dosages(field)
    }

    /// PLINK 2 leaves out a dosage that equals its call.
    fn fill_from_calls(&mut self, cells: &impl Cells, alternate: usize) -> Result<()> {
        self.other_calls.resize(self.calls.len(), 0);
        cells.calls(alternate, &mut self.other_calls)?;
        let known = self.dosages.iter_mut().zip(&mut self.calls).zip(&self.other_calls);
        for ((dosage, call), &written) in known.filter(|((dosage, _), _)| dosage.is_nan()) {
            *call = written;
            *dosage = if written < 0 { f32::NAN } else { f32::from(written) };
        }
        Ok(())
    }

    fn push_dosages(&mut self, field: Field) -> Result<()> {
        let (rows, has_classes) = (&mut self.sites.rows, field == Field::Probabilities);
        if let Some(threshold) = self.threshold {
            let pairs = self.calls.iter_mut().zip(&self.dosages);
            for (call, &dosage) in pairs.filter(|(_, dosage)| !has_classes && !dosage.is_nan()) {
                *call = from_dosage(dosage, threshold);
            }
            return rows.push(&self.calls);
        }
        if !has_classes && self.calls.iter().fold(0, |least, &call| call.min(least)) < MISSING {
            for (lost, cause) in rows.lost.iter_mut().zip([HALF, POLYPLOID]) {
                *lost += self.calls.iter().filter(|&&call| call == cause).count() as u64;
            }
        }
        rows.push_dosages(&self.dosages, has_classes.then_some(&self.calls))
    }

    /// One sample's dosage, or `None` if its values cannot be the field's. Sets its call where
    /// that does not follow from the dosage, and lists it if its dosage may need doubling.
    fn dosage(
        &mut self,
        site: &Site,
        cells: &impl Cells,
        field: Field,
        alternate: usize,
        sample: usize,
        haploids: &mut Vec<usize>,
    ) -> Option<f32> {
        let alleles = site.allele_numbers();
        let ploidy = if field == Field::Dosage { self.ploidy(cells, alleles, sample) } else { 2 };
        let (values, call) = (&mut self.values, &mut self.calls[sample]);
        cells.numbers(field, sample, values)?;
        // One DS for several alternates is their sum, and only GT can share it out.
        let is_pooled = field == Field::Dosage && values.len() == 1 && alleles > 2;
        if values.iter().all(|value| value.is_nan()) || (is_pooled && cells.has(Field::Genotype)) {
            return Some(f32::NAN);
        }
        let is_within = |most: f32| !values.iter().any(|&v| v < 0.0 || v > most + ROUNDING);
        let dosage = match field {
            Field::Dosage if ploidy > 2 => None,
            Field::Dosage => {
                (values.len() == alleles - 1 && is_within(2.0)).then_some(())?;
                haploids.extend((ploidy == 1 && !values[alternate - 1].is_nan()).then_some(sample));
                Some(values[alternate - 1])
            }
            Field::Haplotypes => match *is_within(1.0).then_some(&values[..])? {
                [one] => Some(2.0 * one),
                [one, two] if two.is_nan() && cells.ploidy(sample) != Some(2) => Some(2.0 * one),
                [one, two] => Some(one + two),
                _ => None,
            },
            _ => {
                to_probabilities(values, self.header.has_phred_probabilities)?;
                copy_probabilities(values, alleles, alternate).map(|copies| {
                    *call = likeliest(copies, self.threshold);
                    (copies[1] + 2.0 * copies[2]) / copies.iter().sum::<f32>()
                })
            }
        };
        if dosage.is_none() {
            *call = POLYPLOID;
        }
        Some(dosage.unwrap_or(f32::NAN).clamp(0.0, 2.0))
    }

    /// DS does not show it, but GT does, and so does the length of HDS or GP.
    fn ploidy(&mut self, cells: &impl Cells, alleles: usize, sample: usize) -> usize {
        cells.ploidy(sample).unwrap_or_else(|| {
            let mut has_length = |field, length| {
                cells.numbers(field, sample, &mut self.values).is_some()
                    && self.values.iter().filter(|value| !value.is_nan()).count() == length
            };
            let is_haploid =
                has_length(Field::Haplotypes, 1) || has_length(Field::Probabilities, alleles);
            2 - usize::from(is_haploid)
        })
    }
}

/// VCF 4.1 and 4.2 define GP as phred-scaled, and later versions and imputers as probabilities.
fn to_probabilities(values: &mut [f32], is_declared_phred: bool) -> Option<()> {
    (!values.iter().any(|&value| value < 0.0)).then_some(())?;
    if values.iter().any(|&value| value > 1.0 + ROUNDING) {
        values.iter_mut().for_each(|value| *value = libm::exp10f(-*value / 10.0));
        let total: f32 = values.iter().sum();
        // Percentages, such as 100,0,0, would give a sum far from 1.
        (total > 0.8 && (total < 1.25 || is_declared_phred)).then_some(())?;
        values.iter_mut().for_each(|value| *value /= total);
    }
    Some(())
}
