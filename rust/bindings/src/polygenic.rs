#[pyo3::pymodule]
pub mod polygenic {}
