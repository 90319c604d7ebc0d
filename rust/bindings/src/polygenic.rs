#[pyo3::pymodule]
pub mod polygenic {
    use genoprofile_core::methods::polygenic::{self as core, individual, summary, thresholds};
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, run};

    type Floats<'py> = PyReadonlyArray1<'py, f64>;

    #[derive(FromPyObject)]
    struct Trait<'py> {
        people: PyReadonlyArray1<'py, u32>,
        values: Floats<'py>,
        covariates: PyReadonlyArray2<'py, f64>,
        variants: Option<PyReadonlyArray1<'py, bool>>,
        stream: u32,
    }

    #[derive(FromPyObject)]
    struct Gwas<'py> {
        z: Floats<'py>,
        sizes: Floats<'py>,
        chromosomes: PyReadonlyArray1<'py, u32>,
        full_size: f64,
    }

    #[derive(IntoPyObject)]
    struct Posterior<'py> {
        weights: Vector<'py, f64>,
        inclusion: Vector<'py, f64>,
        heritability: Matrix<'py, f64>,
        polygenicity: Matrix<'py, f64>,
    }

    impl<'py> Posterior<'py> {
        fn new(py: Python<'py>, found: core::Posterior, chains: usize) -> Self {
            let shape = [chains, found.heritability.len() / chains];
            Self {
                weights: found.weights.into_pyarray(py),
                inclusion: found.inclusion.into_pyarray(py),
                heritability: matrix(py, found.heritability, shape),
                polygenicity: matrix(py, found.polygenicity, shape),
            }
        }
    }

    #[derive(IntoPyObject)]
    struct SummaryFit<'py> {
        posterior: Posterior<'py>,
        expected_z: Vector<'py, f64>,
        is_contradicted: Vector<'py, bool>,
        blocks: usize,
        shrunk_blocks: usize,
    }

    #[pyfunction]
    #[pyo3(signature = (task, view, traits, chains=1, burn_in=20, draws=40, seed=0))]
    fn regress<'py>(
        task: &Task<'py>,
        view: &View,
        traits: Vec<Trait<'py>>,
        chains: usize,
        burn_in: usize,
        draws: usize,
        seed: u64,
    ) -> PyResult<Vec<Posterior<'py>>> {
        let borrowed = traits.iter().map(|given| {
            Ok(individual::Trait {
                people: given.people.as_slice()?,
                values: given.values.as_slice()?,
                covariates: given.covariates.as_slice()?,
                variants: given.variants.as_ref().map(|used| used.as_slice()).transpose()?,
                stream: given.stream,
            })
        });
        let traits = borrowed.collect::<PyResult<Vec<_>>>()?;
        let schedule = core::Schedule { chains, burn_in, draws, seed };
        let found = run(task, |job| individual::regress(&view.0, &traits, schedule, job))?;
        Ok(found.into_iter().map(|found| Posterior::new(task.py(), found, chains)).collect())
    }

    #[pyfunction]
    fn regress_summary<'py>(
        task: &Task<'py>,
        view: &View,
        gwas: Gwas<'py>,
        chains: usize,
        burn_in: usize,
        draws: usize,
        seed: u64,
    ) -> PyResult<SummaryFit<'py>> {
        let gwas = summary::Gwas {
            z: gwas.z.as_slice()?,
            sizes: gwas.sizes.as_slice()?,
            chromosomes: gwas.chromosomes.as_slice()?,
            full_size: gwas.full_size,
        };
        let (py, schedule) = (task.py(), core::Schedule { chains, burn_in, draws, seed });
        let fit = run(task, |job| summary::regress(&view.0, &gwas, schedule, job))?;
        let (expected_z, is_contradicted): (Vec<_>, Vec<_>) =
            fit.expectations.iter().map(|own| (own.z, own.is_contradicted)).unzip();
        Ok(SummaryFit {
            posterior: Posterior::new(py, fit.posterior, chains),
            expected_z: expected_z.into_pyarray(py),
            is_contradicted: is_contradicted.into_pyarray(py),
            blocks: fit.blocks,
            shrunk_blocks: fit.shrunk_blocks,
        })
    }

    #[pyfunction]
    fn nested_scores<'py>(
        task: &Task<'py>,
        view: &View,
        contributions: PyReadonlyArray2<'_, f64>,
        ends: Vec<usize>,
    ) -> PyResult<Matrix<'py, f64>> {
        let contributions = contributions.as_slice()?.as_chunks().0;
        let scores =
            run(task, |job| thresholds::nested_scores(&view.0, contributions, &ends, job))?;
        Ok(matrix(task.py(), scores, [ends.len(), view.0.samples()]))
    }
}
