//! A mapped file that may be truncated without ending the process.

use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

use super::files::Watched;
use crate::{Error, Result};

pub struct MappedFile {
    // Dropped first, so that no guard outlives its pages.
    #[cfg(unix)]
    _guard: bus_errors::Guard,
    map: Mmap,
    pub watched: Arc<Watched>,
}

impl MappedFile {
    pub fn open(path: &Path) -> Result<Self> {
        let (file, watched) = Watched::open(path)?;
        // SAFETY: the map is only read, and any bytes are valid genotypes. If another program
        // changes the file, the job's result is thrown away. Windows lets nobody truncate it.
        let map = unsafe { Mmap::map(&file) }
            .map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
        Ok(Self {
            #[cfg(unix)]
            _guard: bus_errors::Guard::new(&map, &watched.has_changed),
            map,
            watched,
        })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.watched.note_read();
        &self.map
    }
}

/// Reading a mapped page past a file's new end raises SIGBUS. The handler puts zeros in the place of
/// the file and marks it, so that the job runs to its end and fails there with a message.
#[cfg(unix)]
mod bus_errors {
    use std::ptr::{from_ref, null_mut};
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};

    use libc::{c_int, c_void, siginfo_t};

    /// Entries are reused and never freed, so that the handler can walk them without a lock.
    #[derive(Default)]
    struct Entry {
        is_taken: AtomicBool,
        start: AtomicUsize,
        length: AtomicUsize,
        has_changed: AtomicPtr<AtomicBool>,
        next: OnceLock<&'static Entry>,
    }

    static FIRST: OnceLock<&'static Entry> = OnceLock::new();
    static EARLIER_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

    pub struct Guard(&'static Entry);

    impl Guard {
        /// `map` and `has_changed` must outlive the guard.
        pub fn new(map: &[u8], has_changed: &AtomicBool) -> Self {
            EARLIER_HANDLER.get_or_init(install);
            let fresh = || &*Box::leak(Box::<Entry>::default());
            let mut entry = *FIRST.get_or_init(fresh);
            while entry.is_taken.swap(true, SeqCst) {
                entry = entry.next.get_or_init(fresh);
            }
            entry.has_changed.store(from_ref(has_changed).cast_mut(), SeqCst);
            entry.start.store(map.as_ptr() as usize, SeqCst);
            entry.length.store(map.len(), SeqCst);
            Self(entry)
        }
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.length.store(0, SeqCst);
            self.0.is_taken.store(false, SeqCst);
        }
    }

    fn install() -> libc::sigaction {
        // SAFETY: zeros are a valid `sigaction`, and `handle` has the form that SA_SIGINFO asks for.
        unsafe {
            let [mut ours, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
            ours.sa_sigaction = handle as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGBUS, &ours, &mut earlier);
            earlier
        }
    }

    extern "C" fn handle(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes a valid `siginfo_t`.
        let address = unsafe { (*info).si_addr() } as usize;
        for entry in std::iter::successors(FIRST.get(), |entry| entry.next.get()) {
            let (length, start) = (entry.length.load(SeqCst), entry.start.load(SeqCst));
            if address.wrapping_sub(start) < length {
                let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
                // SAFETY: the faulting thread borrows this map, so the map and its flag are alive,
                // and the new pages cover exactly the old ones.
                let zeros = unsafe {
                    (*entry.has_changed.load(SeqCst)).store(true, SeqCst);
                    libc::mmap(start as *mut c_void, length, libc::PROT_READ, flags, -1, 0)
                };
                if zeros != libc::MAP_FAILED {
                    return;
                }
            }
        }
        if let Some(earlier) = EARLIER_HANDLER.get() {
            // SAFETY: the signal is not ours, and goes to the handler that was there before.
            unsafe {
                libc::sigaction(signal, earlier, null_mut());
                libc::raise(signal);
            }
        }
    }
}
