#[pyo3::pymodule]
pub mod metrics {
    use genoprofile_core::{metrics as core, sketch};
    use numpy::{IntoPyArray, PyReadonlyArray1};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, run};

    #[pyfunction]
    fn placements<'py>(
        scores: PyReadonlyArray1<'py, f64>,
        is_case: PyReadonlyArray1<'py, bool>,
    ) -> PyResult<Vector<'py, f64>> {
        Ok(core::placements(scores.as_slice()?, is_case.as_slice()?).into_pyarray(scores.py()))
    }

    #[pyfunction]
    fn sketches<'py>(
        task: &Task<'py>,
        panel: &View,
        frequencies: Vec<f64>,
        ids: Vec<String>,
        salt: u64,
    ) -> PyResult<Matrix<'py, u64>> {
        let sketches = run(task, |job| sketch::sketch(&panel.0, &frequencies, &ids, salt, job))?;
        let words = sketches.iter().flat_map(|&sketch::Sketch { bucket, mask, signs }| {
            [bucket, mask as u64, (mask >> 64) as u64, signs as u64, (signs >> 64) as u64]
        });
        Ok(matrix(task.py(), words.collect(), [ids.len(), 5]))
    }
}
