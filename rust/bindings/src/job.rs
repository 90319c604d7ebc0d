//! Runs core work on a pool of our own, while the calling thread watches for Ctrl-C.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use genoprofile_core::genotypes::verified;
use genoprofile_core::{Error, Job, Result};
use pyo3::import_exception;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

import_exception!(genoprofile.errors, InputError);
import_exception!(genoprofile.errors, ResourceError);

const POLL: Duration = Duration::from_millis(100);

/// A `genoprofile.runtime.Task`: the thread count, and where progress goes.
pub type Task<'py> = Bound<'py, PyAny>;

pub fn python_error(error: Error) -> PyErr {
    match error {
        Error::Input(message) => InputError::new_err(message),
        other => ResourceError::new_err(other.to_string()),
    }
}

/// Pools are kept by process, since a forked child inherits none of their threads.
fn pool(threads: usize) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<BTreeMap<(u32, usize), Arc<ThreadPool>>> = Mutex::new(BTreeMap::new());
    let mut pools = POOLS.lock().expect("nothing panics while it holds the pools");
    let key = (std::process::id(), threads);
    if let Some(pool) = pools.get(&key) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| {
        ResourceError::new_err(format!("{threads} threads could not be started: {error}"))
    })?;
    Ok(pools.entry(key).or_insert(Arc::new(pool)).clone())
}

pub fn run<T: Send>(task: &Task<'_>, work: impl FnOnce(&Job) -> Result<T> + Send) -> PyResult<T> {
    let pool = pool(task.getattr("threads")?.extract()?)?;
    let (job, reporter) = (&Job::default(), task.as_unbound());
    let outcome = task.py().detach(|| {
        let (sender, receiver) = mpsc::channel();
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(verified(|| work(job)))));
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(result) => return result.map_err(python_error),
                    // The worker panicked, and the scope is about to pass that on.
                    Err(mpsc::RecvTimeoutError::Disconnected) => {
                        return Err(python_error(Error::Cancelled));
                    }
                    Err(mpsc::RecvTimeoutError::Timeout) => Python::attach(|py| {
                        py.check_signals()?;
                        reporter.call_method1(py, "report", job.progress()).map(drop)
                    })
                    .inspect_err(|_| job.cancel())?,
                }
            }
        })
    });
    task.call_method0("close")?;
    outcome
}
