#[pyo3::pymodule]
pub mod formats {
    use std::fs::File;
    use std::path::PathBuf;

    use genoprofile_core::Error;
    use genoprofile_core::formats::{self as core, calls};
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;
    use pyo3::types::PyBytes;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::Source;
    use crate::job::{Task, python_error, run};

    /// `counts` are samples x variants, contiguous in either order.
    #[pyfunction]
    fn pack(task: &Task<'_>, counts: PyReadonlyArray2<'_, i8>) -> PyResult<Source> {
        let pack = match counts.is_fortran_contiguous() {
            true => core::pack_by_variant,
            false => core::pack_by_sample,
        };
        let ((samples, variants), counts) = (counts.as_array().dim(), counts.as_slice()?);
        run(task, |job| pack(counts, samples, variants, job)).map(Source::from)
    }

    #[pyfunction]
    fn hard_calls<'py>(
        dosages: PyReadonlyArray1<'py, f32>,
        threshold: f32,
    ) -> PyResult<Vector<'py, i8>> {
        Ok(calls::from_dosages(dosages.as_slice()?, threshold).into_pyarray(dosages.py()))
    }

    /// Each cell's code, and for each distinct cell its column, its first place and its count.
    #[pyfunction]
    fn number_cells<'py>(
        task: &Task<'py>,
        keys: PyReadonlyArray1<'_, u64>,
        length: usize,
    ) -> PyResult<(Vector<'py, u32>, Matrix<'py, i64>)> {
        let keys = keys.as_slice()?;
        let (codes, columns) = run(task, |_| Ok(core::number_cells(keys, length)))?;
        let rows = columns.iter().enumerate().flat_map(|(column, found)| {
            found.iter().flat_map(move |cell| [column, cell.first, cell.count].map(|n| n as i64))
        });
        let rows: Vec<_> = rows.collect();
        let shape = [rows.len() / 3, 3];
        Ok((codes.into_pyarray(task.py()), matrix(task.py(), rows, shape)))
    }

    #[pyclass]
    struct Rows(core::Rows);

    impl Rows {
        fn add<T>(
            &mut self,
            values: &[T],
            push: impl Fn(&mut core::Rows, &[T]) -> genoprofile_core::Result<()>,
        ) -> PyResult<()> {
            let samples = self.0.samples().max(1);
            if !values.len().is_multiple_of(samples) {
                return Err(PyValueError::new_err("a variant has another number of samples"));
            }
            values.chunks(samples).try_for_each(|row| push(&mut self.0, row)).map_err(python_error)
        }
    }

    #[pymethods]
    impl Rows {
        #[new]
        fn new(samples: usize) -> Self {
            Self(core::Rows::new(samples))
        }

        fn add_calls(&mut self, calls: PyReadonlyArray1<'_, i8>) -> PyResult<()> {
            self.add(calls.as_slice()?, core::Rows::push)
        }

        /// One variant after another.
        fn add_dosages(&mut self, dosages: PyReadonlyArray1<'_, f32>) -> PyResult<()> {
            self.add(dosages.as_slice()?, |rows, row| rows.push_dosages(row, None))
        }

        /// The genotypes, and the numbers of half, polyploid and uncertain calls.
        fn finish(&mut self) -> PyResult<(Source, [u64; 3])> {
            let rows = std::mem::replace(&mut self.0, core::Rows::new(0));
            let lost = rows.lost;
            Ok((rows.into_source().map_err(python_error)?.into(), lost))
        }
    }

    #[derive(IntoPyObject)]
    struct Vcf<'py> {
        rows: Rows,
        samples: Vec<String>,
        contigs: Vec<String>,
        variants: Bound<'py, PyBytes>,
        records: Vec<(&'static str, u64)>,
        skipped: u64,
        unread: u64,
    }

    #[pyfunction]
    fn read_vcf<'py>(
        task: &Task<'py>,
        path: PathBuf,
        threshold: Option<f32>,
        memory: usize,
    ) -> PyResult<Vcf<'py>> {
        let core::Vcf { samples, contigs, variants, rows, tally } = run(task, |job| {
            let file = File::open(&path).map_err(|error| Error::Input(error.to_string()))?;
            job.expect(file.metadata().map_or(0, |about| about.len() as usize));
            core::read_vcf(file, threshold, memory, job)
        })?;
        Ok(Vcf {
            rows: Rows(rows),
            samples,
            contigs,
            variants: PyBytes::new(task.py(), &variants),
            records: core::Field::KEYS.into_iter().zip(tally.records).collect(),
            skipped: tally.skipped,
            unread: tally.unread,
        })
    }
}
