#[pyo3::pymodule]
pub mod penalized {}
