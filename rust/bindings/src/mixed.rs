#[pyo3::pymodule]
pub mod mixed {
    use genoprofile_core::association::kinship::Kinship;
    use numpy::{PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, run};

    #[derive(FromPyObject)]
    struct Variants<'py> {
        means: PyReadonlyArray1<'py, f64>,
        weights: PyReadonlyArray1<'py, f64>,
        chromosomes: PyReadonlyArray1<'py, i64>,
    }

    /// Samples x columns, from columns x samples.
    #[pyfunction]
    fn kinship_times<'py>(
        task: &Task<'py>,
        view: &View,
        variants: Variants<'_>,
        columns: PyReadonlyArray2<'_, f64>,
        left_out: PyReadonlyArray1<'_, i64>,
    ) -> PyResult<Matrix<'py, f64>> {
        let kinship = Kinship {
            view: &view.0,
            means: variants.means.as_slice()?,
            weights: variants.weights.as_slice()?,
            chromosomes: variants.chromosomes.as_slice()?,
        };
        let columns: Vec<_> = columns.as_slice()?.chunks(view.0.samples().max(1)).collect();
        let left_out = left_out.as_slice()?;
        let products = run(task, |job| kinship.times(&columns, left_out, job))?;
        Ok(matrix(task.py(), products, [view.0.samples(), columns.len()]))
    }
}
