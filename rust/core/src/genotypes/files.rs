//! Genotype files in use: each is known by its [`Identity`], which every job checks as it ends.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::UNIX_EPOCH;

use siphasher::sip::SipHasher13;

use crate::{Error, Result};

/// The places at which a file's bytes enter its identity, and the bytes at each.
const PROBES: u64 = 8;
const PROBE_BYTES: usize = 1024;
/// So many files keep a handle, by which they are checked even after they were moved.
const MOST_HANDLES: usize = 64;
/// Short records that are wanted one after another are fetched this many bytes at a time.
const READ_AHEAD: u64 = 64 << 10;

/// Counts the jobs that have begun.
static JOBS: AtomicU64 = AtomicU64::new(0);
static IN_USE: Mutex<Vec<Weak<Watched>>> = Mutex::new(Vec::new());

/// A hash of a file's length, its time of change and some of its bytes. It leaves out the device
/// and the inode, which differ between the machines that share a file system.
pub type Identity = u64;

fn identity_of(file: &File) -> io::Result<Identity> {
    let (about, mut hasher) = (file.metadata()?, SipHasher13::new());
    hasher.write_u64(about.len());
    hasher.write_u128(about.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos());
    let probe = &mut [0; PROBE_BYTES][..about.len().min(PROBE_BYTES as u64) as usize];
    for place in 0..PROBES {
        read_at(file, probe, (about.len() - probe.len() as u64) * place / (PROBES - 1))?;
        hasher.write(probe);
    }
    Ok(hasher.finish())
}

/// A file as it was when it was opened.
pub struct Watched {
    /// As the user gave it, for messages.
    name: PathBuf,
    path: PathBuf,
    handle: Option<File>,
    pub identity: Identity,
    /// The count of jobs when it was last read.
    last_read: AtomicU64,
    /// Set for good once a check has failed, or a mapped page could not be read.
    pub(super) has_changed: AtomicBool,
}

impl Watched {
    pub(super) fn open(path: &Path) -> Result<(File, Arc<Self>)> {
        let opened = || {
            let file = File::open(path)?;
            let watched = Self {
                name: path.into(),
                path: path.canonicalize()?,
                handle: None,
                identity: identity_of(&file)?,
                last_read: 0.into(),
                has_changed: false.into(),
            };
            io::Result::Ok((file, watched))
        };
        let (file, mut watched) =
            opened().map_err(|error| Error::Input(format!("{}: {error}", path.display())))?;
        let mut in_use = IN_USE.lock().expect("nothing panics while it holds the list");
        in_use.retain(|other| other.strong_count() > 0);
        if in_use.len() < MOST_HANDLES {
            watched.handle = file.try_clone().ok();
        }
        let watched = Arc::new(watched);
        in_use.push(Arc::downgrade(&watched));
        Ok((file, watched))
    }

    #[inline]
    pub(super) fn note_read(&self) {
        let now = JOBS.load(Relaxed);
        if self.last_read.load(Relaxed) < now {
            self.last_read.fetch_max(now, Relaxed);
        }
    }

    /// A file that was deleted passes: its bytes stay as they were while it is open.
    pub fn verify(&self) -> Result<()> {
        let differs = |file: &File| !identity_of(file).is_ok_and(|now| now == self.identity);
        if self.handle.iter().chain(&File::open(&self.path)).any(differs) {
            self.has_changed.store(true, Relaxed);
        }
        if self.has_changed.load(Relaxed) { Err(changed(&self.name)) } else { Ok(()) }
    }
}

pub fn changed(path: &Path) -> Error {
    Error::Input(format!(
        "{} has changed since it was read: it was replaced, overwritten or truncated while in \
         use. Read it again, and leave it as it is until the work is done.",
        path.display()
    ))
}

/// Runs a job, and then fails if a file that was read meanwhile has changed. That outranks the
/// job's own error, which it has probably caused.
pub fn verified<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = JOBS.fetch_add(1, Relaxed);
    let result = job();
    let in_use = IN_USE.lock().expect("nothing panics while it holds the list").clone();
    let files = in_use.iter().filter_map(Weak::upgrade);
    files.filter(|file| file.last_read.load(Relaxed) > start).try_for_each(|file| file.verify())?;
    result
}

/// A file that is read by place and never mapped, so that it takes no address space.
pub struct OpenFile {
    file: File,
    /// Tells apart the files whose bytes a thread keeps.
    pub serial: u64,
    /// None for a temporary file, which has no name that another program could write to.
    watched: Option<Arc<Watched>>,
    /// How far it is safe to read ahead.
    length: u64,
}

/// The bytes that one thread last read.
#[derive(Default)]
pub struct Window {
    bytes: Vec<u8>,
    serial: u64,
    held: Range<u64>,
}

impl OpenFile {
    pub fn open(path: &Path) -> Result<Self> {
        let (file, watched) = Watched::open(path)?;
        let length = file.metadata().map_or(0, |about| about.len());
        Ok(Self::new(file, Some(watched), length))
    }

    /// It is in TMPDIR, and goes when it is dropped or the process ends.
    pub fn temporary() -> Result<Self> {
        Ok(Self::new(tempfile::tempfile().map_err(no_room)?, None, 0))
    }

    fn new(file: File, watched: Option<Arc<Watched>>, length: u64) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        Self { file, serial: SERIALS.fetch_add(1, Relaxed), watched, length }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn watched(&self) -> Option<&Watched> {
        self.watched.as_deref()
    }

    /// An error about this file.
    pub fn fault(&self, what: impl std::fmt::Display) -> Error {
        match &self.watched {
            Some(watched) => Error::Input(format!("{}: {what}", watched.name.display())),
            None => Error::Resource(format!("A temporary file of genotypes failed: {what}")),
        }
    }

    pub fn write(&self, bytes: &[u8], start: u64) -> Result<()> {
        write_at(&self.file, bytes, start).map_err(no_room)
    }

    pub fn read<'a>(&self, range: Range<u64>, window: &'a mut Window) -> Result<&'a [u8]> {
        self.watched.iter().for_each(|watched| watched.note_read());
        if range.is_empty() {
            return Ok(&[]);
        } else if self.watched.is_some() && range.end > self.length {
            return Err(self.fault("it is truncated."));
        }
        let (held, is_same) = (window.held.clone(), window.serial == self.serial);
        if !is_same || range.start < held.start || range.end > held.end {
            let is_next = is_same && (held.start..=held.end).contains(&range.start);
            let ahead = if is_next { self.length.min(range.start + READ_AHEAD) } else { 0 };
            let length = (range.end.max(ahead) - range.start) as usize;
            window.serial = 0;
            if window.bytes.len() < length {
                window.bytes = crate::base::memory::zeroed(length)?;
            }
            read_at(&self.file, &mut window.bytes[..length], range.start).map_err(|error| {
                match error.kind() {
                    ErrorKind::UnexpectedEof => self.fault("it is truncated."),
                    _ => self.fault(error),
                }
            })?;
            (window.serial, window.held) = (self.serial, range.start..range.start + length as u64);
        }
        let first = (range.start - window.held.start) as usize;
        Ok(&window.bytes[first..][..(range.end - range.start) as usize])
    }
}

fn no_room(error: io::Error) -> Error {
    Error::Resource(format!(
        "The genotypes do not fit in memory, and could not be written to {}: {error}. Set TMPDIR \
         to a folder with more room.",
        std::env::temp_dir().display()
    ))
}

#[cfg(unix)]
fn read_at(file: &File, bytes: &mut [u8], start: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, start)
}

#[cfg(unix)]
fn write_at(file: &File, bytes: &[u8], start: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, start)
}

#[cfg(windows)]
fn read_at(file: &File, bytes: &mut [u8], start: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    in_full(bytes.len(), |done| file.seek_read(&mut bytes[done..], start + done as u64))
}

#[cfg(windows)]
fn write_at(file: &File, bytes: &[u8], start: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    in_full(bytes.len(), |done| file.seek_write(&bytes[done..], start + done as u64))
}

#[cfg(windows)]
fn in_full(length: usize, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match step(done)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            more => done += more,
        }
    }
    Ok(())
}
