#[pyo3::pymodule]
pub mod genotypes {
    use std::path::PathBuf;
    use std::sync::Arc;

    use genoprofile_core::formats::Rows;
    use genoprofile_core::genotypes::files::Identity;
    use genoprofile_core::genotypes::kernels::counts::count_view;
    use genoprofile_core::genotypes::kernels::moments::moments_within;
    use genoprofile_core::genotypes::{self as core, SampleMask, VariantRef};
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::job::{Task, python_error, run};

    /// Sets the bytes of genotypes that stay in memory, of those that could lie in a temporary file.
    #[pyfunction]
    fn set_memory_budget(bytes: usize) {
        genoprofile_core::base::memory::set_budget(bytes);
    }

    /// What is said of a file that is not what it was.
    #[pyfunction]
    fn changed_message(path: PathBuf) -> String {
        core::files::changed(&path).to_string()
    }

    #[pyclass(frozen)]
    pub struct Source(pub Arc<dyn core::Store>);

    impl<S: core::Store + 'static> From<S> for Source {
        fn from(source: S) -> Self {
            Self(Arc::new(source))
        }
    }

    #[pymethods]
    impl Source {
        #[staticmethod]
        fn map(path: PathBuf, samples: usize, variants: usize) -> PyResult<Self> {
            core::PackedStore::map(&path, samples, variants).map(Self::from).map_err(python_error)
        }

        #[staticmethod]
        fn from_rows(rows: &[u8], samples: usize, variants: usize) -> PyResult<Self> {
            core::PackedStore::from_rows(rows.to_vec(), samples, variants)
                .map(Self::from)
                .map_err(python_error)
        }

        #[getter]
        fn samples(&self) -> usize {
            self.0.samples()
        }

        #[getter]
        fn variants(&self) -> usize {
            self.0.variants()
        }

        #[staticmethod]
        fn from_records(records: &[u8], samples: usize, variants: usize) -> PyResult<Self> {
            let store = core::RecordStore::from_records(records.to_vec(), samples, variants);
            store.map(Self::from).map_err(python_error)
        }

        #[staticmethod]
        fn open_records(path: PathBuf, samples: usize, variants: usize) -> PyResult<Self> {
            core::RecordStore::open(&path, samples, variants).map(Self::from).map_err(python_error)
        }

        /// From a C-ordered matrix of variants x samples.
        #[staticmethod]
        fn from_dosages(task: &Task<'_>, dosages: PyReadonlyArray2<'_, f32>) -> PyResult<Self> {
            let ((variants, samples), dosages) = (dosages.as_array().dim(), dosages.as_slice()?);
            run(task, |job| Rows::of_dosages(dosages, samples, variants, job)?.into_source())
                .map(Self::from)
        }

        /// The calls in doubt by at most `threshold`, and the number of the others.
        fn hard_called(&self, task: &Task<'_>, threshold: f32) -> PyResult<(Self, u64)> {
            run(task, |job| {
                let rows = Rows::of_certain_calls(&*self.0, threshold, job)?;
                let [_, _, uncertain] = rows.lost;
                Ok((rows.into_source()?.into(), uncertain))
            })
        }

        fn cached(&self) -> Self {
            core::CachedStore::new(self.0.clone()).into()
        }

        fn picked(&self, samples: PyReadonlyArray1<'_, u32>) -> PyResult<Self> {
            let store = core::PickedStore::new(self.0.clone(), samples.as_slice()?.to_vec());
            store.map(Self::from).map_err(python_error)
        }

        fn verify(&self) -> PyResult<()> {
            self.0.file().map_or(Ok(()), |file| file.verify()).map_err(python_error)
        }

        #[getter]
        fn identity(&self) -> Option<Identity> {
            self.0.file().map(|file| file.identity)
        }

        #[getter]
        fn is_streamed(&self) -> bool {
            self.0.is_streamed()
        }

        #[getter]
        fn has_dosages(&self) -> bool {
            self.0.has_dosages()
        }
    }

    #[pyclass(frozen)]
    pub struct View(pub core::View);

    impl View {
        fn masks(&self, masks: &PyReadonlyArray2<'_, bool>) -> Vec<SampleMask> {
            let masks = masks.as_array();
            let rows = masks.rows().into_iter();
            rows.map(|row| SampleMask::new(self.0.samples(), |sample| row[sample])).collect()
        }
    }

    #[pymethods]
    impl View {
        /// `variants` counts through the sources, one after another; a negative one is absent.
        #[new]
        fn new(
            sources: Vec<PyRef<'_, Source>>,
            samples: PyReadonlyArray1<'_, u32>,
            variants: PyReadonlyArray1<'_, i64>,
            flipped: PyReadonlyArray1<'_, bool>,
        ) -> PyResult<Self> {
            let sources: Vec<_> = sources.iter().map(|source| source.0.clone()).collect();
            let mut starts = vec![0];
            for source in &sources {
                starts.push(starts[starts.len() - 1] + source.variants() as i64);
            }
            let locate = |(&variant, &flipped): (&i64, &bool)| match starts
                .partition_point(|&start| start <= variant)
                .checked_sub(1)
            {
                None => VariantRef::Absent,
                Some(source) => {
                    let row = (variant - starts[source]) as u32;
                    VariantRef::Stored { source: source as u32, row, flipped }
                }
            };
            let variants =
                variants.as_slice()?.iter().zip(flipped.as_slice()?).map(locate).collect();
            core::View::new(sources, samples.as_slice()?.to_vec(), variants)
                .map(Self)
                .map_err(python_error)
        }

        fn to_counts<'py>(&self, task: &Task<'py>) -> PyResult<Matrix<'py, i8>> {
            let counts = run(task, |job| self.0.to_counts(job))?;
            Ok(matrix(task.py(), counts, [self.0.variants(), self.0.samples()]))
        }

        fn to_dosages<'py>(&self, task: &Task<'py>) -> PyResult<Matrix<'py, f32>> {
            let dosages = run(task, |job| self.0.to_dosages(job))?;
            Ok(matrix(task.py(), dosages, [self.0.variants(), self.0.samples()]))
        }

        fn moments<'py>(
            &self,
            task: &Task<'py>,
            masks: PyReadonlyArray2<'_, bool>,
        ) -> PyResult<Matrix<'py, f64>> {
            let masks = self.masks(&masks);
            let sums = run(task, |job| moments_within(&self.0, &masks, job))?;
            Ok(matrix(task.py(), sums.into_flattened(), [self.0.variants(), 3 * masks.len()]))
        }

        fn to_records<'py>(&self, task: &Task<'py>) -> PyResult<Vector<'py, u8>> {
            Ok(run(task, |job| self.0.to_records(job))?.into_pyarray(task.py()))
        }

        fn to_bed_rows<'py>(&self, task: &Task<'py>) -> PyResult<Vector<'py, u8>> {
            Ok(run(task, |job| self.0.to_bed_rows(job))?.into_pyarray(task.py()))
        }

        fn count<'py>(
            &self,
            task: &Task<'py>,
            masks: PyReadonlyArray2<'_, bool>,
        ) -> PyResult<Matrix<'py, u32>> {
            let masks = self.masks(&masks);
            let counts = run(task, |job| count_view(&self.0, &masks, job))?;
            Ok(matrix(task.py(), counts.into_flattened(), [self.0.variants(), 4 * masks.len()]))
        }
    }
}
