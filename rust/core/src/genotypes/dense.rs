//! Dosages at rest in memory, two bytes each.

use super::{Store, StoreBuffers};
use crate::{Result, require};

/// The code of one copy. Dosages written with up to four decimals are exact.
const UNIT: f32 = 30_000.0;
const MISSING_CODE: u16 = u16::MAX;

pub struct DosageStore {
    codes: Vec<u16>,
    samples: usize,
    variants: usize,
}

impl DosageStore {
    /// From dosages variant after variant, in which NaN is missing.
    pub fn new(dosages: &[f32], samples: usize, variants: usize) -> Result<Self> {
        require!(dosages.len() == samples * variants, "the dosages do not fill their shape");
        let is_valid = |dosage: &f32| dosage.is_nan() || (0.0..=2.0).contains(dosage);
        require!(dosages.iter().all(is_valid), "a dosage must lie between 0 and 2");
        let code = |x: &f32| if x.is_nan() { MISSING_CODE } else { (x * UNIT + 0.5) as u16 };
        Ok(Self { codes: dosages.iter().map(code).collect(), samples, variants })
    }
}

impl Store for DosageStore {
    fn samples(&self) -> usize {
        self.samples
    }

    fn variants(&self) -> usize {
        self.variants
    }

    fn has_dosages(&self) -> bool {
        true
    }

    fn dosages(&self, variant: usize, _: &mut StoreBuffers, dosages: &mut [f32]) -> Result<()> {
        for (dosage, &code) in dosages.iter_mut().zip(&self.codes[variant * self.samples..]) {
            *dosage = if code == MISSING_CODE { f32::NAN } else { f32::from(code) / UNIT };
        }
        Ok(())
    }
}
