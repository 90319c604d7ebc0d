#[pyo3::pymodule]
pub mod epistasis {
    use genoprofile_core::methods::epistasis::{self as core, Criterion, Hit, Set, Test};
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, run};

    #[pymodule_export]
    const MAX_ORDER: usize = core::MAX_ORDER;

    type Flags<'py> = PyReadonlyArray1<'py, bool>;
    type Strata<'py> = PyReadonlyArray1<'py, u32>;

    /// The attributes of a `genoprofile.OptimalAUC`.
    #[derive(FromPyObject)]
    struct Method {
        max_order: usize,
        criterion: String,
        delta: f64,
        starts: usize,
        pairs: u64,
        triples: u64,
        seed: u64,
    }

    impl Method {
        fn options(&self) -> core::Options {
            let Self { max_order, delta, starts, pairs, triples, .. } = *self;
            let by_auc = self.criterion == "auc";
            let criterion = if by_auc { Criterion::Auc { delta } } else { Criterion::Evidence };
            core::Options { max_order, criterion, starts, pairs, triples }
        }
    }

    #[pyclass(frozen, get_all)]
    struct Assessed {
        variants: Set,
        losses: Vec<f64>,
        evidence: f64,
        strength: f64,
        auc: f64,
        cells: usize,
        people: usize,
    }

    fn assessed(variants: Set, assessment: core::Assessment, losses: Vec<f64>) -> Assessed {
        let core::Assessment { evidence, strength, auc, cells, people } = assessment;
        Assessed { variants, losses, evidence, strength, auc, cells, people }
    }

    type Findings = (Vec<Assessed>, Vec<Assessed>, Vec<Vec<Assessed>>, Vec<Option<usize>>);

    #[pyfunction]
    fn search(
        task: &Task<'_>,
        view: &View,
        is_case: Flags<'_>,
        strata: Strata<'_>,
        method: Method,
    ) -> PyResult<Findings> {
        let (is_case, strata) = (is_case.as_slice()?, strata.as_slice()?);
        let found =
            run(task, |job| core::search(&view.0, is_case, strata, &method.options(), job))?;
        let [sets, spare] = [found.sets, found.spare].map(|sets| {
            sets.into_iter().map(|one| assessed(one.set, one.assessment, one.losses)).collect()
        });
        let curve = |path: Vec<_>| path.into_iter().map(|(s, a)| assessed(s, a, vec![])).collect();
        Ok((sets, spare, found.paths.into_iter().map(curve).collect(), found.coverage))
    }

    #[pyfunction]
    fn permuted_best(
        task: &Task<'_>,
        view: &View,
        is_case: Flags<'_>,
        blocks: (Strata<'_>, Strata<'_>),
        method: Method,
        start: u64,
        stop: u64,
    ) -> PyResult<Vec<f64>> {
        let (is_case, blocks) = (is_case.as_slice()?, (blocks.0.as_slice()?, blocks.1.as_slice()?));
        let (options, draws) = (method.options(), (method.seed, start..stop));
        run(task, |job| core::permuted_best(&view.0, is_case, blocks, &options, draws, job))
    }

    #[pyfunction]
    fn assess(
        task: &Task<'_>,
        view: &View,
        is_case: Flags<'_>,
        strata: Strata<'_>,
        set: Set,
    ) -> PyResult<Assessed> {
        let (is_case, strata) = (is_case.as_slice()?, strata.as_slice()?);
        let assessment = run(task, |_| core::assess(&view.0, is_case, strata, &set))?;
        Ok(assessed(set, assessment, vec![]))
    }

    type Hits<'py> =
        (Matrix<'py, u32>, Vector<'py, u32>, Vector<'py, f64>, Vector<'py, u32>, Vector<'py, f64>);

    fn columns<'py>(py: Python<'py>, hits: &[Hit], order: usize) -> Hits<'py> {
        let sets = hits.iter().flat_map(|hit| hit.set.iter().copied()).collect();
        let whole = |of: fn(&Hit) -> u32| hits.iter().map(of).collect::<Vec<_>>().into_pyarray(py);
        let real = |of: fn(&Hit) -> f64| hits.iter().map(of).collect::<Vec<_>>().into_pyarray(py);
        let (people, df) = (whole(|hit| hit.people), whole(|hit| hit.df));
        let sets = matrix(py, sets, [hits.len(), order]);
        (sets, people, real(|hit| hit.statistic), df, real(|hit| hit.neg_log10_p))
    }

    fn test_named(name: &str) -> Test {
        if name == "interaction" { Test::Interaction } else { Test::Joint }
    }

    #[pyfunction]
    fn scan<'py>(
        task: &Task<'py>,
        view: &View,
        is_case: Flags<'_>,
        order: usize,
        test: &str,
        firsts: usize,
        top: usize,
    ) -> PyResult<Hits<'py>> {
        let (is_case, kind) = (is_case.as_slice()?, (order, test_named(test)));
        let hits = run(task, |job| core::scan(&view.0, is_case, kind, 0..firsts, top, job))?;
        Ok(columns(task.py(), &hits, order))
    }

    #[pyfunction]
    fn retest<'py>(
        task: &Task<'py>,
        view: &View,
        is_case: Flags<'_>,
        design: PyReadonlyArray2<'_, f64>,
        baseline: Vec<f64>,
        test: &str,
        sets: PyReadonlyArray2<'_, u32>,
    ) -> PyResult<Hits<'py>> {
        let (is_case, design, sets) = (is_case.as_slice()?, design.as_slice()?, sets.as_array());
        let (test, rows) =
            (test_named(test), sets.rows().into_iter().map(|r| r.to_vec()).collect());
        let hits =
            run(task, |job| core::retest(&view.0, is_case, (design, &baseline), test, rows, job))?;
        Ok(columns(task.py(), &hits, sets.ncols()))
    }
}
