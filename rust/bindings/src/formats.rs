#[pyo3::pymodule]
pub mod formats {}
