//! Allocations that grow with the input, and so must fail with an error and not an abort.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use memmap2::MmapMut;

use crate::{Error, Result};

pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::Memory(len.saturating_mul(size_of::<T>())))
}

/// A zeroed, page-aligned array on huge pages where the system has them, for large working copies.
pub struct Pages<T> {
    map: MmapMut,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Pages<T> {
    const HUGE_PAGE: usize = 2 << 20;

    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>());
        // Only whole huge pages are aligned as such, and a small array should not pay for one.
        let unit = if bytes < Self::HUGE_PAGE / 4 { 1 } else { Self::HUGE_PAGE };
        let rounded = bytes.checked_next_multiple_of(unit).ok_or(Error::Memory(bytes))?;
        let map = MmapMut::map_anon(rounded).map_err(|_| Error::Memory(bytes))?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self { map, len, element: PhantomData })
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
