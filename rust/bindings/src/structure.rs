#[pyo3::pymodule]
pub mod structure {
    use genoprofile_core::genotypes::kernels::cross_product::Columns;
    use genoprofile_core::genotypes::kernels::product::centred_product;
    use genoprofile_core::structure::ld::{self, Measure};
    use genoprofile_core::structure::{kinship, survey as core_survey};
    use numpy::{Element, IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, python_error, run};

    #[pyfunction]
    fn product<'py>(
        task: &Task<'py>,
        view: &View,
        means: PyReadonlyArray1<'_, f64>,
        weights: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<Matrix<'py, f64>> {
        let width = weights.as_array().ncols();
        let (means, weights) = (means.as_slice()?, weights.as_slice()?);
        let sums = run(task, |job| centred_product(&view.0, means, weights, width, job))?;
        Ok(matrix(task.py(), sums, [view.0.samples(), width]))
    }

    #[pyfunction]
    fn cross_product<'py>(
        task: &Task<'py>,
        view: &View,
        columns: PyReadonlyArray2<'_, f64>,
        digits: usize,
    ) -> PyResult<Matrix<'py, f64>> {
        let columns: Vec<_> = columns.as_slice()?.chunks(view.0.samples().max(1)).collect();
        let sums = run(task, |job| Columns::new(&columns, digits)?.centred(&view.0, job))?;
        Ok(matrix(task.py(), sums, [view.0.variants(), columns.len()]))
    }

    #[derive(IntoPyObject)]
    struct Survey<'py> {
        counts: Matrix<'py, u32>,
        heterozygous: Vector<'py, u32>,
        missing: Vector<'py, u32>,
    }

    #[derive(IntoPyObject)]
    struct Relations<'py> {
        first: Vector<'py, u32>,
        second: Vector<'py, u32>,
        kinship: Vector<'py, f64>,
        variants: Vector<'py, u32>,
        both_heterozygous: Vector<'py, u32>,
        opposite: Vector<'py, u32>,
    }

    fn column<'py, R, T: Element>(
        py: Python<'py>,
        rows: &[R],
        field: impl Fn(&R) -> T,
    ) -> Vector<'py, T> {
        rows.iter().map(field).collect::<Vec<_>>().into_pyarray(py)
    }

    #[pyfunction]
    fn survey<'py>(task: &Task<'py>, view: &View) -> PyResult<Survey<'py>> {
        let (py, found) = (task.py(), run(task, |job| core_survey::survey(&view.0, job))?);
        Ok(Survey {
            counts: matrix(py, found.variants.into_flattened(), [view.0.variants(), 4]),
            heterozygous: column(py, &found.samples, |sample| sample[0]),
            missing: column(py, &found.samples, |sample| sample[1]),
        })
    }

    #[pyfunction]
    fn relations<'py>(
        task: &Task<'py>,
        view: &View,
        panel: &View,
        threshold: f64,
    ) -> PyResult<Relations<'py>> {
        let found = run(task, |job| kinship::relations(&view.0, &panel.0, threshold, job))?;
        let py = task.py();
        Ok(Relations {
            first: column(py, &found, |pair| pair.people[0]),
            second: column(py, &found, |pair| pair.people[1]),
            kinship: column(py, &found, |pair| pair.kinship),
            variants: column(py, &found, |pair| pair.variants),
            both_heterozygous: column(py, &found, |pair| pair.both_heterozygous),
            opposite: column(py, &found, |pair| pair.opposite),
        })
    }

    #[pyclass(frozen)]
    struct Links(ld::Links);

    #[pymethods]
    impl Links {
        #[new]
        fn new(
            task: &Task<'_>,
            view: &View,
            ends: PyReadonlyArray1<'_, u32>,
            threshold: f64,
            haplotypes: bool,
        ) -> PyResult<Self> {
            let measure = if haplotypes { Measure::Haplotypes } else { Measure::Genotypes };
            let ends = ends.as_slice()?;
            run(task, |job| ld::Links::find(&view.0, ends, threshold, measure, job)).map(Self)
        }

        fn clump<'py>(&self, order: PyReadonlyArray1<'py, u32>) -> PyResult<Vector<'py, i64>> {
            Ok(self.0.clump(order.as_slice()?).map_err(python_error)?.into_pyarray(order.py()))
        }
    }
}
