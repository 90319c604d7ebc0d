#[pyo3::pymodule]
pub mod forest {
    use genoprofile_core::methods::forest::{self as core, Node, Tree};
    use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
    use pyo3::prelude::*;

    use crate::arrays::Vector;
    use crate::genotypes::genotypes::View;
    use crate::job::{Task, python_error, run};

    #[pymodule_export]
    const CUTS: usize = core::CUTS;

    #[pyclass(frozen, eq, from_py_object, rename_all = "UPPERCASE")]
    #[derive(Clone, Copy, PartialEq)]
    enum Target {
        Votes,
        Shares,
        Means,
    }

    #[pyclass(frozen, eq, from_py_object, rename_all = "UPPERCASE")]
    #[derive(Clone, Copy, PartialEq)]
    enum Importance {
        Gini,
        Permutation,
        Corrected,
    }

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct Features<'py> {
        variants: PyRef<'py, View>,
        shares: PyReadonlyArray2<'py, f32>,
        covariates: PyRef<'py, View>,
    }

    impl Features<'_> {
        fn borrowed(&self) -> PyResult<core::Features<'_>> {
            let shares = self.shares.as_slice()?.as_chunks().0;
            core::Features::new(&self.variants.0, shares, &self.covariates.0).map_err(python_error)
        }
    }

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct People<'py> {
        levels: PyReadonlyArray1<'py, u8>,
        classes: PyReadonlyArray1<'py, bool>,
        groups: PyReadonlyArray1<'py, u32>,
        strata: PyReadonlyArray1<'py, u32>,
    }

    #[derive(FromPyObject)]
    #[pyo3(from_item_all)]
    struct Options {
        target: Target,
        trees: usize,
        mtry: usize,
        min_leaf: u32,
        max_depth: u32,
        balanced: bool,
        importance: Importance,
        seed: u64,
    }

    impl From<Options> for core::Options {
        fn from(options: Options) -> Self {
            let Options { trees, mtry, min_leaf, max_depth, balanced, seed, .. } = options;
            let target = match options.target {
                Target::Votes => core::Target::Votes,
                Target::Shares => core::Target::Shares,
                Target::Means => core::Target::Means,
            };
            let importance = match options.importance {
                Importance::Gini => core::Importance::Gini,
                Importance::Permutation => core::Importance::Permutation,
                Importance::Corrected => core::Importance::Corrected,
            };
            Self { target, trees, mtry, min_leaf, max_depth, balanced, importance, seed }
        }
    }

    #[derive(IntoPyObject)]
    struct Columns<'py> {
        sizes: Vec<usize>,
        values: Vector<'py, u32>,
        links: Vector<'py, u32>,
    }

    #[pyclass(frozen)]
    struct Trees {
        trees: Vec<Tree>,
        #[pyo3(get)]
        highest_leaf: u32,
    }

    #[pymethods]
    impl Trees {
        #[new]
        fn new(
            sizes: Vec<usize>,
            values: PyReadonlyArray1<'_, u32>,
            links: PyReadonlyArray1<'_, u32>,
            features: usize,
            highest_leaf: u32,
        ) -> PyResult<Self> {
            let pairs = values.as_slice()?.iter().zip(links.as_slice()?);
            let mut nodes = pairs.map(|(&value, &link)| Node { value, link });
            let trees = sizes.iter().map(|&size| {
                Tree::checked(nodes.by_ref().take(size).collect(), features, highest_leaf)
            });
            Ok(Self { trees: trees.collect::<Result<_, _>>().map_err(python_error)?, highest_leaf })
        }

        fn columns<'py>(&self, py: Python<'py>) -> Columns<'py> {
            let nodes = self.trees.iter().flat_map(|tree| &tree.nodes);
            let (values, links): (Vec<_>, Vec<_>) =
                nodes.map(|node| (node.value, node.link)).unzip();
            let sizes = self.trees.iter().map(|tree| tree.nodes.len()).collect();
            Columns { sizes, values: values.into_pyarray(py), links: links.into_pyarray(py) }
        }

        fn renamed(&self, names: PyReadonlyArray1<'_, u32>) -> PyResult<Self> {
            let (names, mut trees) = (names.as_slice()?, self.trees.clone());
            trees.iter_mut().for_each(|tree| tree.rename(|feature| names[feature as usize]));
            Ok(Self { trees, ..*self })
        }

        fn predict<'py>(&self, task: &Task<'py>, features: Features) -> PyResult<Vector<'py, f64>> {
            let features = features.borrowed()?;
            let sums =
                run(task, |job| core::predict(&self.trees, self.highest_leaf, &features, job))?;
            let most = f64::from(self.highest_leaf) * self.trees.len() as f64;
            Ok(sums
                .iter()
                .map(|&sum| f64::from(sum) / most)
                .collect::<Vec<_>>()
                .into_pyarray(task.py()))
        }
    }

    #[derive(IntoPyObject)]
    struct Grown<'py> {
        trees: Trees,
        importance: Vector<'py, f64>,
        oob_scores: Vector<'py, f64>,
    }

    #[pyfunction]
    fn grow<'py>(
        task: &Task<'py>,
        features: Features,
        people: People,
        options: Options,
    ) -> PyResult<Grown<'py>> {
        let (features, options) = (features.borrowed()?, core::Options::from(options));
        let people = core::People {
            levels: people.levels.as_slice()?,
            classes: people.classes.as_slice()?,
            groups: people.groups.as_slice()?,
            strata: people.strata.as_slice()?,
        };
        let forest = run(task, |job| core::grow(&features, people, options, job))?;
        Ok(Grown {
            trees: Trees { trees: forest.trees, highest_leaf: options.target.highest_leaf() },
            importance: forest.importance.into_pyarray(task.py()),
            oob_scores: forest.oob_scores.into_pyarray(task.py()),
        })
    }
}
