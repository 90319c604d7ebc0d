#[pyo3::pymodule]
pub mod penalized {
    use genoprofile_core::Result;
    use genoprofile_core::methods::penalized::priors::Prior as CorePrior;
    use genoprofile_core::methods::penalized::{
        self as core, Effort, Penalty, Problem, Worth, modes, path,
    };
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, run};
    use crate::stats::stats::Outcome;

    /// This and the next two mirror the classes of `genoprofile.methods.penalized.inputs`.
    #[derive(FromPyObject)]
    struct TrainingSet<'py> {
        samples: PyReadonlyArray1<'py, u32>,
        variants: PyReadonlyArray1<'py, u32>,
        family: PyRef<'py, Outcome>,
        covariates: PyReadonlyArray2<'py, f64>,
        factors: PyReadonlyArray1<'py, f64>,
    }

    #[derive(FromPyObject)]
    struct Inputs<'py> {
        view: PyRef<'py, View>,
        sets: Vec<TrainingSet<'py>>,
        coding: Vec<[f64; 3]>,
        cache_bytes: usize,
        is_fast: bool,
    }

    #[derive(FromPyObject)]
    struct Folds<'py> {
        labels: PyReadonlyArray1<'py, u32>,
        fitted: u32,
    }

    impl TrainingSet<'_> {
        fn borrowed(&self) -> PyResult<core::TrainingSet<'_>> {
            let samples = self.samples.as_slice()?;
            Ok(core::TrainingSet {
                samples,
                variants: self.variants.as_slice()?,
                outcome: &self.family.0,
                covariates: self.covariates.as_slice()?.chunks(samples.len().max(1)).collect(),
                factors: self.factors.as_slice()?,
            })
        }
    }

    impl Folds<'_> {
        fn borrowed(&self) -> PyResult<core::Folds<'_>> {
            Ok(core::Folds { labels: self.labels.as_slice()?, fitted: self.fitted })
        }
    }

    impl Inputs<'_> {
        fn run<T: Send>(
            &self,
            task: &Task<'_>,
            work: impl FnOnce(&[Problem]) -> Result<T> + Send,
        ) -> PyResult<T> {
            let sets = self.sets.iter().map(TrainingSet::borrowed).collect::<PyResult<Vec<_>>>()?;
            let coding: Vec<_> =
                self.coding.iter().map(|&[_, one, two]| Worth { one, two }).collect();
            let (view, cache_bytes) = (&self.view.0, self.cache_bytes);
            let effort = if self.is_fast { Effort::FAST } else { Effort::FULL };
            run(task, |job| {
                let shared = core::Genotypes { view, coding: &coding, job };
                work(&Problem::all(&shared, &sets, &effort, cache_bytes)?)
            })
        }
    }

    #[derive(IntoPyObject)]
    struct Solution<'py> {
        dense: Vector<'py, f64>,
        terms: Vector<'py, i64>,
        weights: Vector<'py, f64>,
        means: Vector<'py, f64>,
        converged: bool,
    }

    fn solution(py: Python<'_>, found: core::Solution) -> Solution<'_> {
        Solution {
            dense: found.dense.into_pyarray(py),
            terms: found.terms.iter().map(|&term| term as i64).collect::<Vec<_>>().into_pyarray(py),
            weights: found.weights.into_pyarray(py),
            means: found.means.into_pyarray(py),
            converged: found.converged,
        }
    }

    #[derive(IntoPyObject)]
    struct Fixed<'py> {
        solution: Solution<'py>,
        is_exact: bool,
    }

    #[pyfunction]
    fn fit_fixed<'py>(
        task: &Task<'py>,
        inputs: Inputs<'_>,
        penalties: Vec<f64>,
        alpha: f64,
    ) -> PyResult<Vec<Fixed<'py>>> {
        let found: Vec<_> = inputs.run(task, |problems| {
            let each = problems.iter().zip(penalties);
            each.map(|(problem, lambda)| path::fit_fixed(problem, Penalty { lambda, alpha }))
                .collect()
        })?;
        let fixed = |(found, is_exact)| Fixed { solution: solution(task.py(), found), is_exact };
        Ok(found.into_iter().map(fixed).collect())
    }

    /// The columns of a table, with a row for each point of each fold.
    #[derive(Default, IntoPyObject)]
    struct Curve {
        fold: Vec<usize>,
        penalty: Vec<f64>,
        variants: Vec<usize>,
        held_out_loss: Vec<f64>,
        best: Vec<bool>,
    }

    fn curve(folds: &[path::Curve]) -> Curve {
        let mut table = Curve::default();
        for (fold, curve) in (1..).zip(folds) {
            for (step, point) in curve.points.iter().enumerate() {
                table.fold.push(fold);
                table.penalty.push(point.lambda);
                table.variants.push(point.variants);
                table.held_out_loss.push(point.held_out_loss);
                table.best.push(step == curve.best);
            }
        }
        table
    }

    #[derive(IntoPyObject)]
    struct Averaged<'py> {
        curves: Vec<Curve>,
        chosen: usize,
        solutions: Vec<Solution<'py>>,
        genetic_scores: Matrix<'py, f64>,
    }

    #[pyfunction]
    fn fit_averaged<'py>(
        task: &Task<'py>,
        inputs: Inputs<'_>,
        folds: Vec<Folds<'_>>,
        alphas: Vec<f64>,
        while_gaining: bool,
    ) -> PyResult<Vec<Averaged<'py>>> {
        let (py, search) = (task.py(), path::Search { alphas: &alphas, while_gaining });
        let folds = folds.iter().map(Folds::borrowed).collect::<PyResult<Vec<_>>>()?;
        let found = inputs.run(task, |problems| path::fit_averaged(problems, &folds, &search))?;
        let averaged =
            |path::Averaged { curves, chosen, solutions, genetic_scores: scores }| Averaged {
                curves: curves.iter().map(|folds| curve(folds)).collect(),
                chosen,
                solutions: solutions.into_iter().map(|each| solution(py, each)).collect(),
                genetic_scores: matrix(py, scores.concat(), [scores.len(), scores[0].len()]),
            };
        Ok(found.into_iter().map(averaged).collect())
    }

    #[pyclass(frozen)]
    struct Prior(CorePrior);

    #[pymethods]
    impl Prior {
        #[staticmethod]
        fn normal_gamma(shape: f64) -> Self {
            Self(CorePrior::NormalGamma { shape })
        }

        #[staticmethod]
        fn normal_exponential_gamma(shape: f64) -> Self {
            Self(CorePrior::normal_exponential_gamma(shape))
        }

        fn slope(&self, scale: f64, size: f64) -> f64 {
            self.0.slope(self.0.lasso_slope(scale), size)
        }
    }

    #[pyfunction]
    fn fit_modes<'py>(
        task: &Task<'py>,
        inputs: Inputs<'_>,
        priors: Vec<PyRef<'_, Prior>>,
        scales: Vec<f64>,
    ) -> PyResult<Vec<Solution<'py>>> {
        let priors: Vec<_> = priors.iter().map(|prior| prior.0).zip(scales).collect();
        let found = inputs.run(task, |problems| modes::fit_modes(problems, &priors))?;
        Ok(found.into_iter().map(|each| solution(task.py(), each)).collect())
    }

    #[derive(IntoPyObject)]
    struct Trial<'py> {
        prior: usize,
        scale: f64,
        held_out_losses: Vec<f64>,
        variants: Vec<usize>,
        held_out_scores: Vector<'py, f32>,
    }

    #[pyfunction]
    fn try_priors<'py>(
        task: &Task<'py>,
        inputs: Inputs<'_>,
        folds: Vec<Folds<'_>>,
        priors: Vec<PyRef<'_, Prior>>,
        scale: Option<f64>,
    ) -> PyResult<Vec<Vec<Trial<'py>>>> {
        let folds = folds.iter().map(Folds::borrowed).collect::<PyResult<Vec<_>>>()?;
        let priors: Vec<_> = priors.iter().map(|prior| prior.0).collect();
        let found =
            inputs.run(task, |problems| modes::try_priors(problems, &folds, &priors, scale))?;
        let trial =
            |modes::Trial { prior, scale, held_out_losses, variants, held_out_scores }| Trial {
                prior,
                scale,
                held_out_losses,
                variants,
                held_out_scores: held_out_scores.into_pyarray(task.py()),
            };
        Ok(found.into_iter().map(|trials| trials.into_iter().map(trial).collect()).collect())
    }
}
