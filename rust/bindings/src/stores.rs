#[pyo3::pymodule]
pub mod stores {}
