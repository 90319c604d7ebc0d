#[pyo3::pymodule]
pub mod epistasis {}
