#[pyo3::pymodule]
pub mod association {
    use genoprofile_core::association::estimate::{self, Estimate};
    use genoprofile_core::association::tables::{self, Table};
    use genoprofile_core::association::{exact, haplotypes, scan};
    use genoprofile_core::stats::chi_square;
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{InputError, Task, run};
    use crate::stats::stats::Outcome;

    type Floats<'py> = PyReadonlyArray1<'py, f64>;

    #[pyclass(frozen, eq, from_py_object, rename_all = "SCREAMING_SNAKE_CASE")]
    #[derive(Clone, Copy, PartialEq)]
    enum Statistic {
        Wald,
        Score,
        Classical,
        FirstStep,
    }

    impl From<Statistic> for estimate::Statistic {
        fn from(statistic: Statistic) -> Self {
            match statistic {
                Statistic::Wald => Self::Wald,
                Statistic::Score => Self::Score,
                Statistic::Classical => Self::Classical,
                Statistic::FirstStep => Self::FirstStep,
            }
        }
    }

    /// Each is traits x variants.
    #[derive(IntoPyObject)]
    struct Estimates<'py> {
        n: Matrix<'py, i64>,
        statistic: Matrix<'py, f64>,
        df: Matrix<'py, i64>,
        neg_log10_p: Matrix<'py, f64>,
        beta: Matrix<'py, f64>,
        se: Matrix<'py, f64>,
        beta_two: Matrix<'py, f64>,
        se_two: Matrix<'py, f64>,
        firth: Matrix<'py, bool>,
        saddlepoint: Matrix<'py, bool>,
        mean: Matrix<'py, f64>,
        mean_controls: Matrix<'py, f64>,
        mean_cases: Matrix<'py, f64>,
    }

    impl<'py> Estimates<'py> {
        /// In each run of variants, the traits vary fastest.
        fn new(py: Python<'py>, runs: &[Vec<Estimate>], traits: usize) -> Self {
            let variants = runs.iter().map(|run| run.len() / traits).sum();
            macro_rules! gathered {
                ($e:ident => $($field:ident: $value:expr),+) => {{
                    $(let mut $field = vec![Default::default(); traits * variants];)+
                    let mut first = 0;
                    for run in runs {
                        for place in 0..traits {
                            let own = run.iter().skip(place).step_by(traits);
                            for ($e, at) in own.zip(place * variants + first..) {
                                $($field[at] = $value;)+
                            }
                        }
                        first += run.len() / traits;
                    }
                    Self { $($field: matrix(py, $field, [traits, variants])),+ }
                }};
            }
            gathered!(e =>
                n: e.people.into(),
                statistic: e.statistic,
                df: e.df.into(),
                neg_log10_p: e.neg_log10_p,
                beta: e.effects[0][0],
                se: e.effects[0][1],
                beta_two: e.effects[1][0],
                se_two: e.effects[1][1],
                firth: e.firth,
                saddlepoint: e.saddlepoint,
                mean: e.means[0],
                mean_controls: e.means[1],
                mean_cases: e.means[2]
            )
        }
    }

    fn as_tables<'a>(counts: &'a PyReadonlyArray3<'_, u32>) -> PyResult<&'a [Table]> {
        Ok(counts.as_slice()?.as_chunks().0.as_chunks().0)
    }

    fn checked(coding: &[[f64; 3]]) -> PyResult<&[[f64; 3]]> {
        match coding.len() {
            1 | 2 => Ok(coding),
            _ => Err(InputError::new_err("A coding has one term or two.")),
        }
    }

    #[pyfunction]
    fn regress_tables<'py>(
        task: &Task<'py>,
        counts: PyReadonlyArray3<'_, u32>,
        coding: Vec<[f64; 3]>,
        statistic: Statistic,
    ) -> PyResult<Estimates<'py>> {
        let (counts, coding) = (as_tables(&counts)?, checked(&coding)?);
        let found = run(task, |job| tables::regress(counts, coding, statistic.into(), job))?;
        Ok(Estimates::new(task.py(), &[found], 1))
    }

    #[pyfunction]
    fn exact_tables<'py>(
        task: &Task<'py>,
        counts: PyReadonlyArray3<'_, u32>,
        coding: Vec<[f64; 3]>,
    ) -> PyResult<Estimates<'py>> {
        let (counts, coding) = (as_tables(&counts)?, checked(&coding)?);
        let found = run(task, |job| tables::exact(counts, coding, job))?;
        Ok(Estimates::new(task.py(), &[found], 1))
    }

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct Group<'py> {
        people: PyReadonlyArray1<'py, u32>,
        columns: PyReadonlyArray2<'py, f64>,
        directions: PyReadonlyArray2<'py, f64>,
        traits: Vec<Trait<'py>>,
        statistic: Statistic,
    }

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct Trait<'py> {
        outcome: Bound<'py, Outcome>,
        predictor: Floats<'py>,
        random_effect: Option<RandomEffect<'py>>,
    }

    #[derive(FromPyObject)]
    struct RandomEffect<'py> {
        residuals: Floats<'py>,
        precisions: Floats<'py>,
        bulk: f64,
    }

    impl Group<'_> {
        fn borrowed(&self) -> PyResult<scan::Group<'_>> {
            let people = self.people.as_slice()?;
            Ok(scan::Group {
                people,
                columns: self.columns.as_slice()?.chunks(people.len().max(1)).collect(),
                directions: self.directions.as_slice()?.chunks(people.len().max(1)).collect(),
                traits: self.traits.iter().map(Trait::borrowed).collect::<PyResult<_>>()?,
                statistic: self.statistic.into(),
            })
        }
    }

    impl Trait<'_> {
        fn borrowed(&self) -> PyResult<scan::Trait<'_>> {
            let random_effect = match &self.random_effect {
                None => None,
                Some(effect) => Some(scan::RandomEffect {
                    residuals: effect.residuals.as_slice()?,
                    precisions: effect.precisions.as_slice()?,
                    bulk: effect.bulk,
                }),
            };
            let (outcome, predictor) = (&self.outcome.get().0, self.predictor.as_slice()?);
            Ok(scan::Trait { outcome, predictor, random_effect })
        }
    }

    #[pyfunction]
    fn regress<'py>(
        task: &Task<'py>,
        view: &View,
        groups: Vec<Group<'py>>,
        coding: Vec<[f64; 3]>,
    ) -> PyResult<Estimates<'py>> {
        let groups = groups.iter().map(Group::borrowed).collect::<PyResult<Vec<_>>>()?;
        let (traits, coding) = (groups.iter().map(|g| g.traits.len()).sum(), checked(&coding)?);
        if traits == 0 {
            return Err(InputError::new_err("A test needs an outcome."));
        }
        let runs = run(task, |job| scan::scan(&view.0, &groups, coding, job))?;
        Ok(Estimates::new(task.py(), &runs, traits))
    }

    #[pyfunction]
    fn hardy_weinberg<'py>(
        task: &Task<'py>,
        counts: PyReadonlyArray2<'_, u32>,
    ) -> PyResult<Vector<'py, f64>> {
        let (counts, _) = counts.as_slice()?.as_chunks();
        Ok(run(task, |job| exact::hardy_weinberg(counts, job))?.into_pyarray(task.py()))
    }

    #[pyfunction]
    fn chi_square_tail<'py>(
        statistics: PyReadonlyArray1<'py, f64>,
        df: PyReadonlyArray1<'py, u32>,
    ) -> Vector<'py, f64> {
        let pairs = statistics.as_array().into_iter().zip(df.as_array());
        let tails: Vec<_> = pairs.map(|(&x, &df)| chi_square::neg_log10_p(x, df)).collect();
        tails.into_pyarray(statistics.py())
    }

    #[derive(IntoPyObject)]
    struct Phasing<'py> {
        patterns: Vector<'py, u32>,
        frequencies: Vector<'py, f64>,
        log_likelihoods: Vec<f64>,
        converged: bool,
        pairs: Matrix<'py, u32>,
        probabilities: Vector<'py, f64>,
    }

    #[pyfunction]
    fn phase<'py>(task: &Task<'py>, view: &View, starts: u64, seed: u64) -> PyResult<Phasing<'py>> {
        let (patterns, found) = run(task, |job| haplotypes::phase(&view.0, starts, seed, job))?;
        let (py, pairs) = (task.py(), &found.pairs);
        let rows = pairs.iter().flat_map(|p| [p.pattern, p.haplotypes[0], p.haplotypes[1]]);
        Ok(Phasing {
            patterns: patterns.into_pyarray(py),
            frequencies: found.frequencies.into_pyarray(py),
            log_likelihoods: found.log_likelihoods,
            converged: found.converged,
            pairs: matrix(py, rows.collect(), [pairs.len(), 3]),
            probabilities: pairs.iter().map(|p| p.probability).collect::<Vec<_>>().into_pyarray(py),
        })
    }
}
