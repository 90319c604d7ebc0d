#[pyo3::pymodule]
pub mod forest {
    use genoprofile_core::methods::forest::{
        self as core, Features, Importance, Node, Options, People, Tree,
    };
    use numpy::{IntoPyArray, PyReadonlyArray1};
    use pyo3::prelude::*;

    use crate::arrays::Vector;
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, python_error, run};

    #[pymodule_export]
    const CUTS: usize = core::CUTS;

    /// The variants, their fills, and the covariates' levels.
    type Inputs<'py> = (PyRef<'py, View>, PyReadonlyArray1<'py, u8>, PyRef<'py, View>);
    /// The outcomes, groups and strata.
    type Labels<'py> =
        (PyReadonlyArray1<'py, bool>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>);

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct Settings {
        trees: usize,
        mtry: usize,
        min_leaf: u32,
        max_depth: u32,
        balanced: bool,
        importance: String,
        seed: u64,
    }

    impl Settings {
        fn options(self) -> Options {
            let Self { trees, mtry, min_leaf, max_depth, balanced, importance, seed } = self;
            let importance = match importance.as_str() {
                "permutation" => Importance::Permutation,
                "corrected" => Importance::Corrected,
                _ => Importance::Gini,
            };
            Options { trees, mtry, min_leaf, max_depth, balanced, importance, seed }
        }
    }

    fn features<'a>(inputs: &'a Inputs<'_>) -> PyResult<Features<'a>> {
        Features::new(&inputs.0.0, inputs.1.as_slice()?, &inputs.2.0).map_err(python_error)
    }

    fn people<'a>(labels: &'a Labels<'_>) -> PyResult<People<'a>> {
        Ok(People {
            is_case: labels.0.as_slice()?,
            groups: labels.1.as_slice()?,
            strata: labels.2.as_slice()?,
        })
    }

    #[pyclass(frozen)]
    struct Trees(Vec<Tree>);

    #[pymethods]
    impl Trees {
        #[new]
        fn new(
            sizes: Vec<usize>,
            values: PyReadonlyArray1<'_, u32>,
            links: PyReadonlyArray1<'_, u32>,
            features: usize,
        ) -> PyResult<Self> {
            let pairs = values.as_slice()?.iter().zip(links.as_slice()?);
            let mut nodes = pairs.map(|(&value, &link)| Node { value, link });
            let trees = sizes
                .iter()
                .map(|&size| Tree::checked(nodes.by_ref().take(size).collect(), features));
            trees.collect::<Result<_, _>>().map(Self).map_err(python_error)
        }

        fn columns<'py>(
            &self,
            py: Python<'py>,
        ) -> (Vec<usize>, Vector<'py, u32>, Vector<'py, u32>) {
            let nodes = self.0.iter().flat_map(|tree| &tree.nodes);
            let (values, links): (Vec<_>, Vec<_>) =
                nodes.map(|node| (node.value, node.link)).unzip();
            let sizes = self.0.iter().map(|tree| tree.nodes.len()).collect();
            (sizes, values.into_pyarray(py), links.into_pyarray(py))
        }

        fn renamed(&self, names: PyReadonlyArray1<'_, u32>) -> PyResult<Self> {
            let (names, mut trees) = (names.as_slice()?, self.0.clone());
            trees.iter_mut().for_each(|tree| tree.rename(|feature| names[feature as usize]));
            Ok(Self(trees))
        }

        fn predict<'py>(&self, task: &Task<'py>, inputs: Inputs<'_>) -> PyResult<Vector<'py, f64>> {
            let features = features(&inputs)?;
            Ok(run(task, |job| core::predict(&self.0, &features, job))?.into_pyarray(task.py()))
        }
    }

    #[pyfunction]
    fn grow<'py>(
        task: &Task<'py>,
        inputs: Inputs<'_>,
        labels: Labels<'_>,
        settings: Settings,
    ) -> PyResult<(Trees, Vector<'py, f64>, Vector<'py, f64>)> {
        let (features, people, py) = (features(&inputs)?, people(&labels)?, task.py());
        let forest = run(task, |job| core::grow(&features, people, settings.options(), job))?;
        Ok((
            Trees(forest.trees),
            forest.importance.into_pyarray(py),
            forest.oob_scores.into_pyarray(py),
        ))
    }

    #[pyfunction]
    fn corrected_p_values<'py>(
        task: &Task<'py>,
        observed: PyReadonlyArray1<'_, f64>,
        null_forests: usize,
        inputs: Inputs<'_>,
        labels: Labels<'_>,
        settings: Settings,
    ) -> PyResult<Vector<'py, f64>> {
        let (features, people, observed) =
            (features(&inputs)?, people(&labels)?, observed.as_slice()?);
        let p_values = run(task, |job| {
            core::corrected_p_values(
                observed,
                null_forests,
                &features,
                people,
                settings.options(),
                job,
            )
        });
        Ok(p_values?.into_pyarray(task.py()))
    }
}
