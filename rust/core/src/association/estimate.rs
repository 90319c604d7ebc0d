//! What a test of one variant looks at, and what it finds.

use crate::genotypes::kernels::counts::GenotypeCounts;
use crate::stats::chi_square::neg_log10_p;

/// The genotype counts of the controls, and of the cases.
pub type Table = [GenotypeCounts; 2];

#[derive(Clone, Copy, PartialEq)]
pub enum Inheritance {
    Additive,
    Dominant,
    Recessive,
    Codominant,
}

/// The one or two columns that a variant adds to a model, centred among the people called.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// For 0, 1 and 2 copies; zeros if the term is not used.
    pub values: [[f64; 3]; 2],
    pub count: usize,
    /// The one term of a codominant model is for two copies, when only two genotypes were seen.
    is_second: bool,
}

impl Terms {
    /// `None` if the people called are of one class, or alike in the terms.
    pub fn new(table: &Table, inheritance: Inheritance) -> Option<Self> {
        const HETEROZYGOUS: [f64; 3] = [0.0, 1.0, 0.0];
        const RECESSIVE: [f64; 3] = [0.0, 0.0, 1.0];
        let people = called(table);
        let is_full = people.iter().all(|&people| people > 0.0);
        let is_codominant = inheritance == Inheritance::Codominant;
        let is_second = is_codominant && !is_full && people[2] > 0.0;
        let first = match inheritance {
            Inheritance::Additive => [0.0, 1.0, 2.0],
            Inheritance::Dominant => [0.0, 1.0, 1.0],
            Inheritance::Codominant if !is_second => HETEROZYGOUS,
            _ => RECESSIVE,
        };
        let count = 1 + usize::from(is_codominant && is_full);
        let values = [first, if count == 2 { RECESSIVE } else { [0.0; 3] }].map(|values| {
            let mean = dot(values, people) / people.iter().sum::<f64>();
            values.map(|value| value - mean)
        });
        let varies = dot(values[0].map(f64::abs), people) > 0.0;
        let has_both = table.iter().all(|class| class[..3] != [0; 3]);
        (varies && has_both).then_some(Self { values, count, is_second })
    }

    /// The sums of the terms' products, given each genotype's total weight.
    pub fn products(&self, weights: [f64; 3]) -> Symmetric {
        let [a, b] = self.values;
        let sum = |x: [f64; 3], y: [f64; 3]| dot([x[0] * y[0], x[1] * y[1], x[2] * y[2]], weights);
        Symmetric([sum(a, a), sum(a, b), sum(b, b)])
    }

    /// Whether the genotypes alone drive an estimate to infinity.
    pub fn separates(&self, table: &Table) -> bool {
        if self.count == 2 {
            return table.iter().any(|class| class[..3].contains(&0));
        }
        let [controls, cases] = table.map(|class| {
            let seen = (0..3).filter(|&copies| class[copies] > 0).map(|c| self.values[0][c]);
            seen.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
        });
        controls.1 <= cases.0 || cases.1 <= controls.0
    }

    pub fn invert(&self, matrix: Symmetric) -> Symmetric {
        let [a, b, c] = matrix.0;
        let inverse = [c, -b, a].map(|entry| entry / (a * c - b * b));
        Symmetric(if self.count == 1 { [1.0 / a, 0.0, 0.0] } else { inverse })
    }

    /// The Wald test of the terms' coefficients. After one step from the null it is the score test.
    pub fn estimate(&self, beta: [f64; 2], covariance: Symmetric, firth: bool) -> Estimate {
        let scaled = self.invert(covariance).times(beta);
        let statistic = beta[0] * scaled[0] + beta[1] * scaled[1];
        let mut effects = [[f64::NAN; 2]; 2];
        for (term, beta) in beta.into_iter().enumerate().take(self.count) {
            effects[term + usize::from(self.is_second)] = [beta, covariance.0[2 * term].sqrt()];
        }
        let df = self.count as u32;
        Estimate { statistic, df, neg_log10_p: neg_log10_p(statistic, df), effects, firth }
    }

    /// The same, from a model whose last columns are the terms.
    pub fn of_fit(&self, coefficients: &[f64], covariance: &[f64], firth: bool) -> Estimate {
        let (size, last) = (coefficients.len(), covariance.len() - 1);
        let (beta, covariance) = match self.count {
            1 => ([coefficients[size - 1], 0.0], [covariance[last], 0.0, 0.0]),
            _ => (
                [coefficients[size - 2], coefficients[size - 1]],
                [covariance[last - size - 1], covariance[last - 1], covariance[last]],
            ),
        };
        self.estimate(beta, Symmetric(covariance), firth)
    }
}

/// The lower triangle of a 2 x 2 matrix.
#[derive(Clone, Copy)]
pub(super) struct Symmetric(pub [f64; 3]);

impl Symmetric {
    pub fn times(self, [x, y]: [f64; 2]) -> [f64; 2] {
        [self.0[0] * x + self.0[1] * y, self.0[1] * x + self.0[2] * y]
    }
}

#[derive(Clone, Copy)]
pub struct Estimate {
    /// A chi-square.
    pub statistic: f64,
    pub df: u32,
    pub neg_log10_p: f64,
    /// The log odds ratio and its standard error; then those of two copies in a codominant model.
    pub effects: [[f64; 2]; 2],
    pub firth: bool,
}

impl Estimate {
    pub const UNTESTED: Self = Self {
        statistic: f64::NAN,
        df: 0,
        neg_log10_p: f64::NAN,
        effects: [[f64::NAN; 2]; 2],
        firth: false,
    };
}

/// The people with 0, 1 and 2 copies.
pub(super) fn called(table: &Table) -> [f64; 3] {
    std::array::from_fn(|copies| f64::from(table[0][copies] + table[1][copies]))
}

pub(super) fn dot(left: [f64; 3], right: [f64; 3]) -> f64 {
    left[0] * right[0] + left[1] * right[1] + left[2] * right[2]
}
