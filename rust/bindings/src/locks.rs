#[pyo3::pymodule]
pub mod locks {
    use std::fs::{File, TryLockError};
    use std::path::PathBuf;

    use pyo3::prelude::*;

    /// An advisory lock on a file, which the system lifts when the process ends, however it ends.
    #[pyclass]
    pub struct Lock(Option<File>);

    #[pymethods]
    impl Lock {
        /// `None` if another holds the lock. A file system without locks refuses nobody.
        #[staticmethod]
        fn take(path: PathBuf) -> PyResult<Option<Self>> {
            let file = File::options().append(true).read(true).create(true).open(path)?;
            Ok(match file.try_lock() {
                Err(TryLockError::WouldBlock) => None,
                Ok(()) | Err(TryLockError::Error(_)) => Some(Self(Some(file))),
            })
        }

        fn release(&mut self) {
            self.0.take();
        }
    }
}
