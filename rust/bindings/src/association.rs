#[pyo3::pymodule]
pub mod association {}
