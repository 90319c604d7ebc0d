//! NumPy arrays on their way in and out.

use numpy::ndarray::Array2;
use numpy::{Element, IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;
pub type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

/// Hands row-major values to NumPy without a copy.
pub fn matrix<T: Element>(py: Python<'_>, values: Vec<T>, shape: [usize; 2]) -> Matrix<'_, T> {
    Array2::from_shape_vec(shape, values).expect("the core fills the shape").into_pyarray(py)
}
