#[pyo3::pymodule]
pub mod epistasis {
    use genoprofile_core::base::random::stream;
    use genoprofile_core::methods::epistasis::{self as core, Baseline, Criterion, Hit, Set};
    use genoprofile_core::stats::exchange::Exchange;
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{InputError, Task, run};
    use crate::stats::stats::Outcome;

    #[pymodule_export]
    const MAX_ORDER: usize = core::MAX_ORDER;

    type Flags<'py> = PyReadonlyArray1<'py, bool>;
    type Floats<'py> = PyReadonlyArray1<'py, f64>;
    type Numbers<'py> = PyReadonlyArray1<'py, u32>;

    #[pyclass(frozen)]
    struct Response(core::Response);

    #[pymethods]
    impl Response {
        #[staticmethod]
        fn classes(is_case: Flags<'_>) -> Self {
            Self(core::Response::Classes(is_case.as_array().to_vec()))
        }

        #[staticmethod]
        fn normal(residuals: Floats<'_>) -> Self {
            Self(core::Response::Normal(residuals.as_array().to_vec()))
        }

        #[staticmethod]
        fn events(observed: Flags<'_>, expected: Floats<'_>) -> Self {
            let (observed, expected) = (observed.as_array().to_vec(), expected.as_array().to_vec());
            Self(core::Response::Events { observed, expected })
        }
    }

    #[pyclass(frozen, eq, from_py_object, rename_all = "UPPERCASE")]
    #[derive(Clone, Copy, PartialEq)]
    enum Test {
        Joint,
        Interaction,
    }

    impl From<Test> for core::Test {
        fn from(test: Test) -> Self {
            match test {
                Test::Joint => Self::Joint,
                Test::Interaction => Self::Interaction,
            }
        }
    }

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct Options {
        max_order: usize,
        auc_delta: Option<f64>,
        starts: usize,
        pairs: u64,
        triples: u64,
        quadruples: u64,
        among: usize,
    }

    impl From<Options> for core::Options {
        fn from(options: Options) -> Self {
            let Options { max_order, starts, pairs, triples, quadruples, among, .. } = options;
            let criterion =
                options.auc_delta.map_or(Criterion::BayesFactor, |delta| Criterion::Auc { delta });
            Self { max_order, criterion, starts, pairs, triples, quadruples, among }
        }
    }

    #[pyclass(frozen, get_all)]
    struct Assessed {
        variants: Set,
        losses: Vec<f64>,
        log_factor: f64,
        strength: f64,
        auc: Option<f64>,
        cells: usize,
        people: usize,
    }

    fn assessed(variants: Set, assessment: core::Assessment, losses: Vec<f64>) -> Assessed {
        let core::Assessment { log_factor, strength, auc, cells, people } = assessment;
        Assessed { variants, losses, log_factor, strength, auc, cells, people }
    }

    #[derive(IntoPyObject)]
    struct Findings {
        sets: Vec<Assessed>,
        spare: Vec<Assessed>,
        paths: Vec<Vec<Assessed>>,
        coverage: Vec<Option<usize>>,
    }

    #[pyfunction]
    fn search(
        task: &Task<'_>,
        view: &View,
        response: &Response,
        strata: Numbers<'_>,
        options: Options,
    ) -> PyResult<Findings> {
        let (strata, options) = (strata.as_slice()?, options.into());
        let found = run(task, |job| core::search(&view.0, &response.0, strata, &options, job))?;
        let [sets, spare] = [found.sets, found.spare].map(|sets| {
            sets.into_iter().map(|one| assessed(one.set, one.assessment, one.losses)).collect()
        });
        let curve = |path: Vec<_>| path.into_iter().map(|(s, a)| assessed(s, a, vec![])).collect();
        let paths = found.paths.into_iter().map(curve).collect();
        Ok(Findings { sets, spare, paths, coverage: found.coverage })
    }

    #[pyfunction]
    fn donors<'py>(
        strata: Numbers<'py>,
        groups: Numbers<'_>,
        seed: u64,
        permutations: Vec<u64>,
    ) -> PyResult<Matrix<'py, u32>> {
        let (py, strata, groups) = (strata.py(), strata.as_slice()?, groups.as_slice()?);
        if strata.len() != groups.len() {
            return Err(InputError::new_err("Each person needs a stratum and a group."));
        }
        let exchange = Exchange::new(strata, groups);
        let row = |&index: &u64| exchange.donors(&mut stream(seed, "permutation", index));
        let donors = permutations.iter().flat_map(row).collect();
        Ok(matrix(py, donors, [permutations.len(), strata.len()]))
    }

    #[pyfunction]
    fn permuted_best(
        task: &Task<'_>,
        view: &View,
        response: &Response,
        strata: Numbers<'_>,
        options: Options,
        donors: PyReadonlyArray2<'_, u32>,
    ) -> PyResult<Vec<f64>> {
        let (strata, options, donors) = (strata.as_slice()?, options.into(), donors.as_slice()?);
        run(task, |job| core::permuted_best(&view.0, &response.0, strata, &options, donors, job))
    }

    #[pyfunction]
    fn assess(
        task: &Task<'_>,
        view: &View,
        response: &Response,
        strata: Numbers<'_>,
        set: Set,
    ) -> PyResult<Assessed> {
        let strata = strata.as_slice()?;
        let assessment = run(task, |_| core::assess(&view.0, &response.0, strata, &set))?;
        Ok(assessed(set, assessment, vec![]))
    }

    #[pyfunction]
    fn marginal_scores<'py>(
        task: &Task<'py>,
        view: &View,
        levels: PyReadonlyArray2<'_, i8>,
    ) -> PyResult<Matrix<'py, f32>> {
        let (rows, levels) = (levels.as_array().nrows(), levels.as_slice()?);
        let scores = run(task, |job| core::marginal_scores(&view.0, levels, job))?;
        Ok(matrix(task.py(), scores, [view.0.variants(), rows]))
    }

    #[derive(IntoPyObject)]
    struct Hits<'py> {
        sets: Matrix<'py, u32>,
        people: Vector<'py, u32>,
        statistic: Vector<'py, f64>,
        df: Vector<'py, u32>,
        neg_log10_p: Vector<'py, f64>,
    }

    fn columns<'py>(py: Python<'py>, hits: &[Hit], order: usize) -> Hits<'py> {
        let sets = hits.iter().flat_map(|hit| hit.set.iter().copied()).collect();
        let whole = |of: fn(&Hit) -> u32| hits.iter().map(of).collect::<Vec<_>>().into_pyarray(py);
        let real = |of: fn(&Hit) -> f64| hits.iter().map(of).collect::<Vec<_>>().into_pyarray(py);
        Hits {
            sets: matrix(py, sets, [hits.len(), order]),
            people: whole(|hit| hit.people),
            statistic: real(|hit| hit.statistic),
            df: whole(|hit| hit.df),
            neg_log10_p: real(|hit| hit.neg_log10_p),
        }
    }

    #[pyfunction]
    fn scan<'py>(
        task: &Task<'py>,
        view: &View,
        response: &Response,
        order: usize,
        test: Test,
        firsts: usize,
        top: usize,
    ) -> PyResult<Hits<'py>> {
        let kind = (order, test.into());
        let hits = run(task, |job| core::scan(&view.0, &response.0, kind, 0..firsts, top, job))?;
        Ok(columns(task.py(), &hits, order))
    }

    #[pyfunction]
    fn refit<'py>(
        task: &Task<'py>,
        view: &View,
        outcome: &Outcome,
        covariates: PyReadonlyArray2<'_, f64>,
        predictor: Floats<'_>,
        test: Test,
        sets: PyReadonlyArray2<'_, u32>,
    ) -> PyResult<Hits<'py>> {
        let baseline =
            Baseline { columns: covariates.as_slice()?, predictor: predictor.as_slice()? };
        let (sets, test) = (sets.as_array(), test.into());
        let rows = sets.rows().into_iter().map(|row| row.to_vec()).collect();
        let hits = run(task, |job| core::refit(&view.0, &outcome.0, baseline, test, rows, job))?;
        Ok(columns(task.py(), &hits, sets.ncols()))
    }
}
