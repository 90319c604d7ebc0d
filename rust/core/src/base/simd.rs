//! Run-time choice of the vector instructions.
//!
//! A kernel is one `#[inline(always)]` function, generic over [`Simd`]. Enter it through
//! [`vectorized!`] inside each rayon task: target features do not pass into other closures.

use std::sync::LazyLock;

pub use fearless_simd::{Level, Simd, dispatch};

/// The levels that this processor has, best first.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    let mut levels = Vec::new();
    #[cfg(target_arch = "x86_64")]
    {
        levels.extend(best.as_avx512().map(|token| ("avx512", Level::Avx512(token))));
        levels.extend(best.as_avx2().map(|token| ("avx2", Level::Avx2(token))));
        levels.extend(best.as_sse4_2().map(|token| ("sse4.2", Level::Sse4_2(token))));
    }
    #[cfg(target_arch = "aarch64")]
    levels.extend(best.as_neon().map(|token| ("neon", Level::Neon(token))));
    levels.push(("baseline", Level::baseline()));
    levels
}

/// The best level, or the one that `GENOPROFILE_SIMD` names if the processor has it.
pub static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let (levels, wanted) = (levels(), std::env::var("GENOPROFILE_SIMD").unwrap_or_default());
    *levels.iter().find(|(name, _)| *name == wanted).unwrap_or(&levels[0])
});

#[inline]
pub fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = FORCED.get() {
        return level;
    }
    CHOSEN.1
}

/// Evaluates an expression, compiled for every level, at the chosen one.
#[macro_export]
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        $crate::base::simd::dispatch!($crate::base::simd::level(), $simd => $body)
    };
}

/// Asks for the cache line of `value` ahead of its use.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch has no effect that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

#[cfg(test)]
thread_local!(static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) });

/// Runs a check once at every level, on a pool whose threads all use that level.
#[cfg(test)]
pub fn at_each_level(check: impl Fn() + Sync) {
    for (_, level) in levels() {
        let pool = rayon::ThreadPoolBuilder::new().start_handler(move |_| FORCED.set(Some(level)));
        pool.num_threads(2).build().unwrap().install(&check);
    }
}
