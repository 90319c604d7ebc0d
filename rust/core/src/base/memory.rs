//! Allocations that grow with the input, and so must fail with an error and not an abort.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable};
use memmap2::{MmapMut, MmapRaw};

use crate::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    let mut values = bytemuck::try_zeroed_vec(len).map_err(|()| Error::Memory(bytes))?;
    prefer_huge_pages(&mut values);
    Ok(values)
}

pub fn reserve(bytes: &mut Vec<u8>, more: usize) -> Result<()> {
    bytes.try_reserve(more).map_err(|_| Error::Memory(bytes.len().saturating_add(more)))
}

static BUDGET: AtomicUsize = AtomicUsize::new(usize::MAX);
static LEASED: AtomicUsize = AtomicUsize::new(0);

/// The bytes of genotypes that the process keeps in memory, of those that could lie in a file.
pub fn budget() -> usize {
    BUDGET.load(Relaxed)
}

pub fn set_budget(bytes: usize) {
    BUDGET.store(bytes, Relaxed);
}

/// A share of the [`budget`], which goes back when it is dropped.
#[derive(Default)]
pub struct Lease(AtomicUsize);

impl Lease {
    /// Takes more, if that much is left.
    pub fn extend(&self, bytes: usize) -> bool {
        let is_granted = LEASED.fetch_add(bytes, Relaxed) + bytes <= budget();
        match is_granted {
            true => self.0.fetch_add(bytes, Relaxed),
            false => LEASED.fetch_sub(bytes, Relaxed),
        };
        is_granted
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        LEASED.fetch_sub(*self.0.get_mut(), Relaxed);
    }
}

/// Faulting in small pages takes as long as most passes over a fresh array.
fn prefer_huge_pages<T>(values: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        let start = values.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let whole = size_of_val(values).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole > 0 {
            // SAFETY: the range lies inside `values`, and this advice changes none of its bytes.
            unsafe { libc::madvise(start.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = values;
}

/// A zeroed, page-aligned array on huge pages where the system has them, for large working copies.
pub struct Pages<T> {
    map: MmapMut,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        // Only whole huge pages are aligned as such, and a small array should not pay for one.
        let unit = if bytes < HUGE_PAGE / 4 { 1 } else { HUGE_PAGE };
        let rounded = bytes.checked_next_multiple_of(unit).ok_or(Error::Memory(bytes))?;
        let mut map = MmapMut::map_anon(rounded).map_err(|_| Error::Memory(bytes))?;
        prefer_huge_pages(&mut map);
        Ok(Self { map, len, element: PhantomData })
    }

    /// For threads that each write their own part.
    pub fn into_raw(self) -> MmapRaw {
        self.map.into()
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[..self.len * size_of::<T>()])
    }
}
