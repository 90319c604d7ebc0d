#[pyo3::pymodule]
pub mod structure {}
