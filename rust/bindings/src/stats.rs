#[pyo3::pymodule]
pub mod stats {
    use genoprofile_core::stats::family::{self, Cox};
    use genoprofile_core::stats::metrics::{self, Concordance};
    use genoprofile_core::stats::regression::Problem;
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::job::{InputError, Task, run};

    type Floats<'py> = PyReadonlyArray1<'py, f64>;

    /// What every solver takes in place of arrays of outcomes.
    #[pyclass(frozen)]
    pub struct Outcome(pub family::Outcome);

    #[derive(IntoPyObject)]
    struct Fit<'py> {
        coefficients: Vector<'py, f64>,
        covariance: Matrix<'py, f64>,
        log_likelihood: f64,
        converged: bool,
    }

    #[derive(IntoPyObject)]
    struct Slopes<'py> {
        gradient: Vector<'py, f64>,
        weights: Vector<'py, f64>,
    }

    #[derive(IntoPyObject)]
    struct Pairs<'py> {
        concordant: Vector<'py, f64>,
        comparable: Vector<'py, f64>,
    }

    impl Outcome {
        fn per_sample<'a>(&self, values: &'a Floats<'_>) -> PyResult<&'a [f64]> {
            match values.as_slice()? {
                values if values.len() == self.0.samples() => Ok(values),
                _ => Err(InputError::new_err("Each person with an outcome needs one value.")),
            }
        }

        fn cox(&self) -> PyResult<&Cox> {
            match &self.0 {
                family::Outcome::Survival(cox) => Ok(cox),
                _ => Err(InputError::new_err("This needs a survival outcome.")),
            }
        }
    }

    #[pymethods]
    impl Outcome {
        #[staticmethod]
        fn binary(is_case: PyReadonlyArray1<'_, bool>) -> Self {
            Self(family::Outcome::Binary(is_case.as_array().to_vec()))
        }

        #[staticmethod]
        fn quantitative(values: Floats<'_>) -> Self {
            Self(family::Outcome::Quantitative(values.as_array().to_vec()))
        }

        #[staticmethod]
        fn survival(
            exit: Floats<'_>,
            is_event: PyReadonlyArray1<'_, bool>,
            entry: Option<Floats<'_>>,
        ) -> Self {
            let (exit, is_event) = (exit.as_array().to_vec(), is_event.as_array().to_vec());
            let entry = entry.map(|entry| entry.as_array().to_vec());
            Self(family::Outcome::Survival(Cox::new(&exit, &is_event, entry.as_deref())))
        }

        fn loss(&self, predictor: Floats<'_>) -> PyResult<f64> {
            let predictor = self.per_sample(&predictor)?;
            Ok(self.0.with_family(|family| family.loss(predictor)))
        }

        fn slopes<'py>(&self, predictor: Floats<'py>) -> PyResult<Slopes<'py>> {
            let (py, predictor) = (predictor.py(), self.per_sample(&predictor)?);
            let [mut gradient, mut weights] = [(); 2].map(|()| vec![0.0; predictor.len()]);
            self.0.with_family(|f| f.gradient_and_weights(predictor, &mut gradient, &mut weights));
            Ok(Slopes { gradient: gradient.into_pyarray(py), weights: weights.into_pyarray(py) })
        }

        fn fit<'py>(
            &self,
            task: &Task<'py>,
            columns: PyReadonlyArray2<'_, f64>,
            offset: Floats<'_>,
            ridge: Vec<f64>,
            firth: bool,
        ) -> PyResult<Option<Fit<'py>>> {
            let offset = Some(self.per_sample(&offset)?);
            let columns: Vec<_> = columns.as_slice()?.chunks(self.0.samples().max(1)).collect();
            let solve = |family: &dyn family::Family| {
                Problem { family, columns: &columns, offset, ridge: &ridge, firth }.fit()
            };
            Ok(run(task, |_| Ok(self.0.with_family(solve)))?.map(|fit| Fit {
                coefficients: fit.coefficients.into_pyarray(task.py()),
                covariance: matrix(task.py(), fit.covariance, [columns.len(); 2]),
                log_likelihood: fit.log_likelihood,
                converged: fit.converged,
            }))
        }

        fn baseline_hazards<'py>(&self, predictor: Floats<'py>) -> PyResult<Vector<'py, f64>> {
            Ok(self
                .cox()?
                .baseline_hazards(self.per_sample(&predictor)?)
                .into_pyarray(predictor.py()))
        }

        fn pairs<'py>(&self, scores: Floats<'py>) -> PyResult<Pairs<'py>> {
            let (py, pairs) =
                (scores.py(), Concordance::new(self.per_sample(&scores)?, self.cox()?));
            Ok(Pairs {
                concordant: pairs.concordant.into_pyarray(py),
                comparable: pairs.comparable.into_pyarray(py),
            })
        }
    }

    #[pyfunction]
    fn placements<'py>(
        scores: Floats<'py>,
        is_case: PyReadonlyArray1<'py, bool>,
    ) -> PyResult<Vector<'py, f64>> {
        Ok(metrics::placements(scores.as_slice()?, is_case.as_slice()?).into_pyarray(scores.py()))
    }
}
