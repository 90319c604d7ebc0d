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
        fn push(&mut self, calls: &[i8]) -> PyResult<()> {
            if calls.len() != self.0.samples() {
                return Err(PyValueError::new_err("a variant has another number of samples"));
            }
            self.0.push(calls).map_err(python_error)
        }
    }

    #[pymethods]
    impl Rows {
        #[new]
        fn new(samples: usize) -> Self {
            Self(core::Rows::new(samples))
        }

        fn add_calls(&mut self, calls: PyReadonlyArray1<'_, i8>) -> PyResult<()> {
            calls.as_slice()?.chunks(self.0.samples().max(1)).try_for_each(|row| self.push(row))
        }

        /// `table` has a row for each sample, of which the first `lengths` entries count.
        fn add_probabilities(
            &mut self,
            table: PyReadonlyArray2<'_, f32>,
            lengths: PyReadonlyArray1<'_, i64>,
            alleles: usize,
            is_phased: bool,
            threshold: f32,
        ) -> PyResult<()> {
            let (width, lengths) = (table.shape()[1].max(1), lengths.as_slice()?);
            for alternate in 1..alleles {
                let call = |(row, &length): (&[f32], &i64)| {
                    let row = &row[..width.min(length as usize)];
                    match is_phased {
                        true => calls::from_haplotypes(row, alleles, alternate, threshold),
                        false => calls::from_probabilities(row, alleles, alternate, threshold),
                    }
                };
                let rows = table.as_slice()?.chunks(width).zip(lengths);
                self.push(&rows.map(call).collect::<Vec<_>>())?;
            }
            Ok(())
        }

        /// The genotypes, and the numbers of half, polyploid and uncertain calls.
        fn finish(&mut self) -> PyResult<(Source, [u64; 3])> {
            let rows = std::mem::replace(&mut self.0, core::Rows::new(0));
            let lost = rows.lost;
            Ok((rows.into_source().map_err(python_error)?.into(), lost))
        }
    }

    #[pyfunction]
    fn read_vcf<'py>(
        task: &Task<'py>,
        path: PathBuf,
        threshold: f32,
    ) -> PyResult<(Rows, Vec<String>, Bound<'py, PyBytes>, u64)> {
        let vcf = run(task, |job| {
            let file = File::open(&path).map_err(|error| Error::Input(error.to_string()))?;
            job.expect(file.metadata().map_or(0, |about| about.len() as usize));
            core::read_vcf(file, threshold, job)
        })?;
        Ok((Rows(vcf.rows), vcf.samples, PyBytes::new(task.py(), &vcf.variants), vcf.skipped))
    }
}
