#[pyo3::pymodule]
pub mod simulate {}
