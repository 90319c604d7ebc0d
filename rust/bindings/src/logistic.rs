#[pyo3::pymodule]
pub mod logistic {
    use genoprofile_core::logistic::Problem;
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::job::{Task, run};

    type Fit<'py> = (Vector<'py, f64>, Matrix<'py, f64>, f64, bool);

    #[pyfunction]
    fn fit<'py>(
        task: &Task<'py>,
        columns: PyReadonlyArray2<'_, f64>,
        is_case: PyReadonlyArray1<'_, bool>,
        ridge: Vec<f64>,
        firth: bool,
    ) -> PyResult<Option<Fit<'py>>> {
        let is_case = is_case.as_slice()?;
        let columns: Vec<_> = columns.as_slice()?.chunks(is_case.len().max(1)).collect();
        let problem = Problem { columns: &columns, is_case, ridge: &ridge, firth };
        Ok(run(task, |_| Ok(problem.fit()))?.map(|fit| {
            let covariance = matrix(task.py(), fit.covariance, [columns.len(); 2]);
            (
                fit.coefficients.into_pyarray(task.py()),
                covariance,
                fit.log_likelihood,
                fit.converged,
            )
        }))
    }
}
