#[pyo3::pymodule]
pub mod association {
    use genoprofile_core::Error;
    use genoprofile_core::association::estimate::{Estimate, Inheritance, Table};
    use genoprofile_core::association::regression::{self, Null, Test};
    use genoprofile_core::association::{exact, haplotypes, tables, thresholds};
    use genoprofile_core::stats::chi_square;
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
    use pyo3::prelude::*;

    use crate::arrays::{Matrix, Vector, matrix};
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, python_error, run};

    fn unknown(name: &str) -> PyErr {
        python_error(Error::Input(format!("unknown choice {name:?}")))
    }

    fn inheritance_named(name: &str) -> PyResult<Inheritance> {
        match name {
            "additive" => Ok(Inheritance::Additive),
            "dominant" => Ok(Inheritance::Dominant),
            "recessive" => Ok(Inheritance::Recessive),
            "codominant" => Ok(Inheritance::Codominant),
            _ => Err(unknown(name)),
        }
    }

    fn as_tables<'a>(counts: &'a PyReadonlyArray3<'_, u32>) -> PyResult<&'a [Table]> {
        Ok(counts.as_slice()?.as_chunks().0.as_chunks().0)
    }

    /// One row for each field.
    fn fields<'py>(py: Python<'py>, estimates: &[Estimate]) -> Matrix<'py, f64> {
        let mut values = vec![0.0; 8 * estimates.len()];
        for (variant, estimate) in estimates.iter().enumerate() {
            let Estimate { statistic, df, neg_log10_p, effects: [one, two], firth } = *estimate;
            let row =
                [statistic, df.into(), neg_log10_p, one[0], one[1], two[0], two[1], firth.into()];
            for (field, value) in row.into_iter().enumerate() {
                values[field * estimates.len() + variant] = value;
            }
        }
        matrix(py, values, [8, estimates.len()])
    }

    #[pyfunction]
    fn test_tables<'py>(
        task: &Task<'py>,
        counts: PyReadonlyArray3<'_, u32>,
        inheritance: &str,
        test: &str,
    ) -> PyResult<Matrix<'py, f64>> {
        let (counts, inheritance) = (as_tables(&counts)?, inheritance_named(inheritance)?);
        let test = match test {
            "logistic" => tables::wald,
            "score" | "filled score" => tables::score,
            "exact" => tables::exact,
            _ => return Err(unknown(test)),
        };
        Ok(fields(task.py(), &run(task, |job| test(counts, inheritance, job))?))
    }

    type NullArrays<'py> =
        (PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, bool>);

    #[pyfunction]
    fn regress<'py>(
        task: &Task<'py>,
        view: &View,
        counts: PyReadonlyArray3<'_, u32>,
        null: NullArrays<'_>,
        inheritance: &str,
        test: &str,
    ) -> PyResult<Matrix<'py, f64>> {
        let (counts, inheritance) = (as_tables(&counts)?, inheritance_named(inheritance)?);
        let test = match test {
            "logistic" => Test::Wald,
            "score" => Test::Score,
            "filled score" => Test::FilledScore,
            _ => return Err(unknown(test)),
        };
        let (coefficients, is_case) = (null.1.as_slice()?, null.2.as_slice()?);
        let columns: Vec<_> = null.0.as_slice()?.chunks(is_case.len().max(1)).collect();
        let null = Null { columns: &columns, coefficients, is_case };
        let scan = |job: &_| regression::scan(&view.0, counts, &null, inheritance, test, job);
        Ok(fields(task.py(), &run(task, scan)?))
    }

    #[pyfunction]
    fn nested_scores<'py>(
        task: &Task<'py>,
        view: &View,
        contributions: PyReadonlyArray2<'_, f64>,
        ends: Vec<usize>,
    ) -> PyResult<Matrix<'py, f64>> {
        let (amounts, _) = contributions.as_slice()?.as_chunks();
        let scores = run(task, |job| thresholds::nested_scores(&view.0, amounts, &ends, job))?;
        Ok(matrix(task.py(), scores, [ends.len(), view.0.samples()]))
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

    type Phasing<'py> =
        (Vector<'py, u32>, Vector<'py, f64>, Vec<f64>, bool, Matrix<'py, u32>, Vector<'py, f64>);

    #[pyfunction]
    fn phase<'py>(task: &Task<'py>, view: &View, starts: u64, seed: u64) -> PyResult<Phasing<'py>> {
        let (patterns, found) = run(task, |job| haplotypes::phase(&view.0, starts, seed, job))?;
        let (py, pairs) = (task.py(), &found.pairs);
        let rows = pairs.iter().flat_map(|p| [p.pattern, p.haplotypes[0], p.haplotypes[1]]);
        Ok((
            patterns.into_pyarray(py),
            found.frequencies.into_pyarray(py),
            found.log_likelihoods,
            found.converged,
            matrix(py, rows.collect(), [pairs.len(), 3]),
            pairs.iter().map(|pair| pair.probability).collect::<Vec<_>>().into_pyarray(py),
        ))
    }
}
