#[pyo3::pymodule]
pub mod mixed {}
