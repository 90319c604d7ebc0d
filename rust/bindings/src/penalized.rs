#[pyo3::pymodule]
pub mod penalized {
    use genoprofile_core::Result;
    use genoprofile_core::methods::penalized::priors::Prior as CorePrior;
    use genoprofile_core::methods::penalized::{self as core, Coding, modes, path};
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::Vector;
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, run};

    /// A `genoprofile.methods.weights.Inputs`.
    #[derive(FromPyObject)]
    struct Inputs<'py> {
        view: PyRef<'py, View>,
        is_case: PyReadonlyArray1<'py, bool>,
        covariates: PyReadonlyArray2<'py, f64>,
        triple: bool,
        factors: PyReadonlyArray1<'py, f64>,
    }

    impl Inputs<'_> {
        fn run<T: Send>(
            &self,
            task: &Task<'_>,
            work: impl FnOnce(&core::Problem) -> Result<T> + Send,
        ) -> PyResult<T> {
            let (view, is_case) = (&self.view.0, self.is_case.as_slice()?);
            let covariates: Vec<_> =
                self.covariates.as_slice()?.chunks(is_case.len().max(1)).collect();
            let coding = if self.triple { Coding::Triple } else { Coding::Additive };
            let factors = self.factors.as_slice()?;
            run(task, |job| {
                work(&core::Problem::new(view, is_case, &covariates, coding, factors, job)?)
            })
        }
    }

    /// The intercept and covariates' weights, the terms, their weights, and whether it converged.
    type Solution<'py> = (Vector<'py, f64>, Vector<'py, i64>, Vector<'py, f64>, bool);

    fn solution(py: Python<'_>, found: core::Solution) -> Solution<'_> {
        let (terms, weights): (Vec<_>, Vec<_>) =
            found.weights.into_iter().map(|(term, weight)| (term as i64, weight)).unzip();
        (
            found.dense.into_pyarray(py),
            terms.into_pyarray(py),
            weights.into_pyarray(py),
            found.converged,
        )
    }

    #[pyfunction]
    fn fit_fixed<'py>(
        task: &Task<'py>,
        inputs: Inputs<'_>,
        penalty: f64,
        alpha: f64,
    ) -> PyResult<(Solution<'py>, bool)> {
        let (found, is_exact) =
            inputs.run(task, |problem| path::fit_fixed(problem, penalty, alpha))?;
        Ok((solution(task.py(), found), is_exact))
    }

    /// Alpha, fold, penalty, variants, held-out loss, and whether it is the fold's best.
    type Point = (usize, usize, f64, usize, f64, bool);

    #[pyfunction]
    fn fit_averaged<'py>(
        task: &Task<'py>,
        inputs: Inputs<'_>,
        folds: PyReadonlyArray1<'_, u32>,
        alphas: Vec<f64>,
        while_gaining: bool,
    ) -> PyResult<(Vec<Solution<'py>>, usize, Vec<Point>)> {
        let folds = folds.as_slice()?;
        let found = inputs
            .run(task, |problem| path::fit_averaged(problem, folds, &alphas, while_gaining))?;
        let mut points = Vec::new();
        for (alpha, curves) in found.curves.iter().enumerate() {
            for (fold, curve) in curves.iter().enumerate() {
                points.extend(curve.points.iter().enumerate().map(|(step, point)| {
                    (
                        alpha,
                        fold,
                        point.lambda,
                        point.variants,
                        point.held_out_loss,
                        step == curve.best,
                    )
                }));
            }
        }
        let solutions = found.solutions.into_iter().map(|each| solution(task.py(), each));
        Ok((solutions.collect(), found.chosen, points))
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
    fn fit_mode<'py>(
        task: &Task<'py>,
        inputs: Inputs<'_>,
        prior: &Prior,
        scale: f64,
    ) -> PyResult<Solution<'py>> {
        let (prior, d) = (prior.0, prior.0.lasso_slope(scale));
        Ok(solution(task.py(), inputs.run(task, |problem| modes::fit_mode(problem, prior, d))?))
    }

    /// The prior's place in the list, its scale, and each fold's held-out loss and variants.
    type Trial = (usize, f64, Vec<f64>, Vec<usize>);

    #[pyfunction]
    fn try_priors(
        task: &Task<'_>,
        inputs: Inputs<'_>,
        folds: PyReadonlyArray1<'_, u32>,
        priors: Vec<PyRef<'_, Prior>>,
        scale: Option<f64>,
    ) -> PyResult<Vec<Trial>> {
        let (folds, priors) = (folds.as_slice()?, priors.iter().map(|p| p.0).collect::<Vec<_>>());
        let trials =
            inputs.run(task, |problem| modes::try_priors(problem, folds, &priors, scale))?;
        let row = |trial: modes::Trial| {
            let scale = scale.unwrap_or_else(|| priors[trial.prior].scale(trial.d));
            (trial.prior, scale, trial.held_out_losses, trial.variants)
        };
        Ok(trials.into_iter().map(row).collect())
    }
}
