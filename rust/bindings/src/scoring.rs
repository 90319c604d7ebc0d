#[pyo3::pymodule]
pub mod scoring {
    use genoprofile_core::genotypes::kernels::many_scores::{self, Terms};
    use genoprofile_core::genotypes::kernels::scoring as core;
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, run};

    #[pyfunction]
    fn score<'py>(
        task: &Task<'py>,
        view: &View,
        contributions: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<Vector<'py, f64>> {
        let (contributions, _) = contributions.as_slice()?.as_chunks();
        Ok(run(task, |job| core::score(&view.0, contributions, job))?.into_pyarray(task.py()))
    }

    /// Each score is its variants' places in the view, and their contributions.
    #[pyfunction]
    fn score_many<'py>(
        task: &Task<'py>,
        view: &View,
        scores: Vec<(PyReadonlyArray1<'_, u32>, PyReadonlyArray2<'_, f64>)>,
    ) -> PyResult<Matrix<'py, f64>> {
        let terms = scores.iter().map(|(variants, amounts)| {
            let contributions = amounts.as_slice()?.as_chunks().0;
            Ok(Terms { variants: variants.as_slice()?, contributions })
        });
        let terms = terms.collect::<PyResult<Vec<_>>>()?;
        let sums = run(task, |job| many_scores::score_many(&view.0, &terms, job))?;
        Ok(matrix(task.py(), sums, [terms.len(), view.0.samples()]))
    }
}
