//! The crate's one error type.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's data or options are at fault, and the message says how.
    #[error("{0}")]
    Input(String),
    #[error("{} MB of memory could not be allocated. Use fewer samples or variants.", .0 >> 20)]
    Memory(usize),
    /// The machine lacks something other than memory, such as disk space.
    #[error("{0}")]
    Resource(String),
    #[error("cancelled")]
    Cancelled,
}

/// Returns an [`Error::Input`] with a formatted message unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Input(format!($($message)+)));
        }
    };
}
