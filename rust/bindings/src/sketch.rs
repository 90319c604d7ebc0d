#[pyo3::pymodule]
pub mod sketch {
    use genoprofile_core::structure::sketch;
    use numpy::{IntoPyArray, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, run};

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

    #[pyfunction]
    fn nearest<'py>(
        task: &Task<'py>,
        queries: PyReadonlyArray2<'_, u64>,
        stored: PyReadonlyArray2<'_, u64>,
        are_own: bool,
    ) -> PyResult<Vector<'py, u32>> {
        let (queries, stored) =
            (queries.as_slice()?.as_chunks().0, stored.as_slice()?.as_chunks().0);
        Ok(run(task, |job| sketch::nearest(queries, stored, are_own, job))?.into_pyarray(task.py()))
    }
}
