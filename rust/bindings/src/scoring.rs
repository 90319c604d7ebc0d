#[pyo3::pymodule]
pub mod scoring {
    use genoprofile_core::genotypes::kernels::scoring as core;
    use numpy::{IntoPyArray, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::Vector;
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
}
