//! Progress and cancellation, shared by workers and the thread that waits for them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

#[derive(Default)]
pub struct Job {
    done: AtomicU64,
    total: AtomicU64,
    cancelled: AtomicBool,
}

impl Job {
    /// Announces more steps to come.
    pub fn expect(&self, steps: usize) {
        self.total.fetch_add(steps as u64, Relaxed);
    }

    /// Records finished steps, and fails once the job is cancelled.
    pub fn advance(&self, steps: usize) -> Result<()> {
        self.done.fetch_add(steps as u64, Relaxed);
        self.check()
    }

    /// Fails once the job is cancelled. Workers ask at least every few tenths of a second.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// The steps done, and the steps expected.
    pub fn progress(&self) -> (u64, u64) {
        (self.done.load(Relaxed), self.total.load(Relaxed))
    }
}
