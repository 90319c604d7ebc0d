#[pyo3::pymodule]
pub mod simulate {
    use genoprofile_core::simulate::{self as core, Design, Link, People, Term};
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray3, PyUntypedArrayMethods};
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    use crate::arrays::Vector;
    use crate::genotypes::genotypes::{Source, View};
    use crate::job::{Task, run};

    /// The attributes of a `genoprofile.simulate.genome.Genome`.
    #[derive(FromPyObject)]
    struct Genome<'py> {
        numbers: PyReadonlyArray1<'py, u32>,
        lags: PyReadonlyArray1<'py, u32>,
        chances: PyReadonlyArray3<'py, f64>,
        missing: PyReadonlyArray1<'py, f64>,
        shares: Vec<f64>,
    }

    impl Genome<'_> {
        fn borrowed(&self) -> PyResult<core::Genome<'_>> {
            Ok(core::Genome {
                numbers: self.numbers.as_slice()?,
                lags: self.lags.as_slice()?,
                chances: self.chances.as_slice()?,
                missing: self.missing.as_slice()?,
                populations: self.chances.shape()[1],
            })
        }
    }

    type Terms = Vec<(Vec<usize>, Vec<f64>)>;

    fn terms_of(terms: Terms) -> Vec<Term> {
        terms.into_iter().map(|(variants, values)| Term { variants, values }).collect()
    }

    fn link_named(name: &str) -> PyResult<Link> {
        match name {
            "log" => Ok(Link::Log),
            "logit" => Ok(Link::Logit),
            "probit" => Ok(Link::Probit),
            _ => Err(PyValueError::new_err(format!("unknown link {name}"))),
        }
    }

    #[pyfunction]
    fn draw(
        task: &Task<'_>,
        genome: Genome<'_>,
        seed: u64,
        populations: PyReadonlyArray1<'_, u8>,
        candidates: PyReadonlyArray1<'_, u64>,
        screened: Vec<u32>,
    ) -> PyResult<Source> {
        let (populations, candidates) = (populations.as_slice()?, candidates.as_slice()?);
        let (shares, screened) = (&genome.shares[..], &screened[..]);
        let people = People { seed, populations, candidates, shares, screened };
        let genome = genome.borrowed()?;
        run(task, |job| genome.draw(&people, job)).map(Source::from)
    }

    #[pyfunction]
    fn ascertain<'py>(
        task: &Task<'py>,
        genome: Genome<'py>,
        seed: u64,
        counts: (usize, usize),
        causal: Vec<u32>,
        model: (Terms, String, Vec<f64>),
    ) -> PyResult<(Vector<'py, u64>, Vector<'py, u8>, Vector<'py, bool>)> {
        let ((cases, controls), (terms, link, intercepts)) = (counts, model);
        let design = Design {
            seed,
            cases,
            controls,
            causal: &causal,
            terms: &terms_of(terms),
            link: link_named(&link)?,
            shares: &genome.shares,
            intercepts: &intercepts,
        };
        let borrowed = genome.borrowed()?;
        let (taken, py) = (run(task, |job| core::ascertain(&borrowed, &design, job))?, task.py());
        let (candidates, populations, is_case): (Vec<_>, Vec<_>, Vec<_>) =
            taken.iter().map(|one| (one.candidate, one.population, one.is_case)).collect();
        Ok((candidates.into_pyarray(py), populations.into_pyarray(py), is_case.into_pyarray(py)))
    }

    #[pyfunction]
    fn scores<'py>(task: &Task<'py>, view: &View, terms: Terms) -> PyResult<Vector<'py, f64>> {
        let terms = terms_of(terms);
        Ok(run(task, |job| core::scores(&view.0, &terms, job))?.into_pyarray(task.py()))
    }

    #[pyfunction]
    fn risks<'py>(link: &str, scores: PyReadonlyArray1<'py, f64>) -> PyResult<Vector<'py, f64>> {
        let link = link_named(link)?;
        Ok(scores.as_array().mapv(|score| link.risk(score)).into_pyarray(scores.py()))
    }
}
