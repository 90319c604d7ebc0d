#[pyo3::pymodule]
pub mod forest {}
