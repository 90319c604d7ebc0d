//! The best few of a stream of sets, in bounded memory, whatever order they come in.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Set;

pub struct Scored<T> {
    pub set: Set,
    pub score: f64,
    pub about: T,
}

pub struct Best<T> {
    most: usize,
    kept: Mutex<Vec<Scored<T>>>,
    floor: AtomicU64,
}

impl<T> Best<T> {
    pub fn new(most: usize) -> Self {
        Self::above(most, f64::MIN)
    }

    /// Keeps nothing under `floor`, and so may end with fewer than `most`.
    pub fn above(most: usize, floor: f64) -> Self {
        Self { most: most.max(1), kept: Mutex::default(), floor: AtomicU64::new(floor.to_bits()) }
    }

    /// No lower score can be among the best.
    pub fn floor(&self) -> f64 {
        f64::from_bits(self.floor.load(Relaxed))
    }

    pub fn offer(&self, set: Set, score: f64, about: T) {
        if score >= self.floor() {
            let mut kept = self.kept.lock().expect("nothing panics while it holds the sets");
            kept.push(Scored { set, score, about });
            if kept.len() >= 2 * self.most {
                self.trim(&mut kept);
            }
        }
    }

    /// Best first; of equals, the one with the lower variants. A set offered twice is kept once.
    pub fn finish(self) -> Vec<Scored<T>> {
        let mut kept = std::mem::take(&mut *self.kept.lock().expect("nothing panicked"));
        self.trim(&mut kept);
        kept
    }

    fn trim(&self, kept: &mut Vec<Scored<T>>) {
        kept.sort_unstable_by(|a, b| a.set.cmp(&b.set).then(b.score.total_cmp(&a.score)));
        kept.dedup_by(|a, b| a.set == b.set);
        kept.sort_by(|a, b| b.score.total_cmp(&a.score));
        kept.truncate(self.most);
        if let Some(last) = kept.get(self.most - 1) {
            self.floor.store(last.score.to_bits(), Relaxed);
        }
    }
}
