#[pyo3::pymodule]
pub mod stores {
    use std::path::PathBuf;

    use genoprofile_core::formats::bgen::{self, BgenStore, Header};
    use genoprofile_core::formats::pgen::{self, PgenStore};
    use genoprofile_core::formats::vcf_writer;
    use genoprofile_core::genotypes::files::OpenFile;
    use numpy::{IntoPyArray, PyReadonlyArray1};
    use pyo3::prelude::*;

    use crate::arrays::Vector;
    use crate::genotypes::genotypes::{Source, View};
    use crate::job::{Task, python_error, run};

    #[pyfunction]
    fn open_pgen(
        path: PathBuf,
        samples: usize,
        alternates: PyReadonlyArray1<'_, u32>,
    ) -> PyResult<Source> {
        PgenStore::open(&path, samples, alternates.as_slice()?)
            .map(Source::from)
            .map_err(python_error)
    }

    #[pyfunction]
    fn open_bgen(
        path: PathBuf,
        starts: PyReadonlyArray1<'_, u64>,
        alternates: PyReadonlyArray1<'_, u32>,
    ) -> PyResult<Source> {
        let store = BgenStore::open(&path, starts.as_slice()?, alternates.as_slice()?);
        store.map(Source::from).map_err(python_error)
    }

    #[pyfunction]
    fn shows_polyploidy(task: &Task<'_>, source: &Source) -> PyResult<bool> {
        let store: &dyn std::any::Any = &*source.0;
        let store = store.downcast_ref::<BgenStore>();
        run(task, |_| Ok(store.is_some_and(BgenStore::shows_polyploidy)))
    }

    /// A BGEN whose header has been read.
    #[pyclass(frozen)]
    struct BgenFile(OpenFile, Header);

    #[derive(IntoPyObject)]
    struct SiteList<'py> {
        table: Vec<u8>,
        starts: Vector<'py, u64>,
        alternates: Vector<'py, u32>,
    }

    fn site_list(py: Python<'_>, list: bgen::SiteList) -> SiteList<'_> {
        let (starts, alternates) = (list.starts.into_pyarray(py), list.alternates.into_pyarray(py));
        SiteList { table: list.table, starts, alternates }
    }

    #[pymethods]
    impl BgenFile {
        #[new]
        fn new(path: PathBuf) -> PyResult<Self> {
            let file = OpenFile::open(&path).map_err(python_error)?;
            Header::read(&file).map(|header| Self(file, header)).map_err(python_error)
        }

        #[getter]
        fn samples(&self) -> usize {
            self.1.samples
        }

        #[getter]
        fn sites(&self) -> usize {
            self.1.sites
        }

        #[getter]
        fn first_site(&self) -> u64 {
            self.1.first_site
        }

        fn names(&self) -> PyResult<Option<Vec<String>>> {
            self.1.names(&self.0).map_err(python_error)
        }

        fn list_all<'py>(&self, task: &Task<'py>) -> PyResult<SiteList<'py>> {
            Ok(site_list(task.py(), run(task, |job| self.1.list_all(&self.0, job))?))
        }

        fn list_some<'py>(
            &self,
            task: &Task<'py>,
            sites: PyReadonlyArray1<'_, i64>,
            starts: PyReadonlyArray1<'_, u64>,
        ) -> PyResult<SiteList<'py>> {
            let pairs = sites.as_slice()?.iter().zip(starts.as_slice()?);
            let sites: Vec<_> = pairs.map(|(&site, &start)| (site as usize, start)).collect();
            Ok(site_list(task.py(), run(task, |job| self.1.list_some(&self.0, &sites, job))?))
        }
    }

    #[derive(IntoPyObject)]
    struct PgenRecords<'py> {
        records: Vector<'py, u8>,
        lengths: Vector<'py, u32>,
    }

    #[pyfunction]
    fn pgen_records<'py>(task: &Task<'py>, view: &View) -> PyResult<PgenRecords<'py>> {
        let (found, py) = (run(task, |job| pgen::pgen_records(&view.0, job))?, task.py());
        let (records, lengths) = (found.bytes.into_pyarray(py), found.lengths.into_pyarray(py));
        Ok(PgenRecords { records, lengths })
    }

    #[pyfunction]
    fn pgen_header(samples: usize, lengths: PyReadonlyArray1<'_, u32>) -> PyResult<Vec<u8>> {
        Ok(pgen::pgen_header(samples, lengths.as_slice()?))
    }

    /// `sites` has a line for each variant, with its fields up to INFO.
    #[pyfunction]
    fn vcf_records<'py>(
        task: &Task<'py>,
        view: &View,
        sites: &[u8],
        with_dosages: bool,
    ) -> PyResult<Vector<'py, u8>> {
        let sites: Vec<_> = sites.split(|&byte| byte == b'\n').collect();
        let blocks = run(task, |job| vcf_writer::vcf_records(&view.0, &sites, with_dosages, job))?;
        Ok(blocks.into_pyarray(task.py()))
    }

    #[pyfunction]
    fn bgzf_blocks(text: &[u8]) -> Vec<u8> {
        vcf_writer::bgzf_blocks(text)
    }

    #[pyfunction]
    fn bgzf_end() -> Vec<u8> {
        vcf_writer::bgzf_end()
    }
}
