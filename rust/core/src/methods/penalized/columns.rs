//! The products of columns of genotypes with one number for each sample.

use fearless_simd::{f32x16, prelude::*};

use super::readers::{CallReader, Column, DosageReader, Encoding, Reader, STRETCH};
use super::values::{Lanes, VECTORS, Values, reduce};
use crate::vectorized;

/// Runs a kernel, at the chosen vector level, with the reader of an encoding.
macro_rules! with_reader {
    ($encoding:expr, $kernel:ident($($argument:expr),*)) => {
        match $encoding {
            Encoding::Calls => vectorized!(s => $kernel::<_, CallReader<_>>(s, $($argument),*)),
            Encoding::PlainDosages => {
                vectorized!(s => $kernel::<_, DosageReader<_, true>>(s, $($argument),*))
            }
            Encoding::Dosages => {
                vectorized!(s => $kernel::<_, DosageReader<_, false>>(s, $($argument),*))
            }
        }
    };
}

impl Column<'_> {
    /// The weighted sums of the values and of their squares.
    pub fn moments(&self, weights: &Values) -> [f64; 2] {
        with_reader!(self.encoding, moments(self, weights))
    }

    /// The weighted sum of the products with another column.
    pub fn cross(&self, other: &Self, weights: &Values) -> f64 {
        with_reader!(self.encoding, cross(self, other, weights))
    }
}

/// Columns that are given together have one encoding.
impl Values {
    /// Adds the product with each column to its total.
    pub fn add_products(&self, columns: &[Column], totals: &mut [f64]) {
        let Some(first) = columns.first() else { return };
        columns.iter().for_each(Column::prefetch_start);
        with_reader!(first.encoding, add_products(self, columns, totals))
    }

    /// Adds the sum of the columns, times the weights if there are any.
    pub fn add_columns(&mut self, columns: &[Column], weights: Option<&Self>) {
        let Some(first) = columns.first() else { return };
        columns.iter().for_each(Column::prefetch_start);
        with_reader!(first.encoding, add_columns(self, columns, weights))
    }
}

#[inline(always)]
fn moments<'a, S: Simd, R: Reader<'a, S>>(
    simd: S,
    column: &Column<'a>,
    weights: &Values,
) -> [f64; 2] {
    let [mut first, mut second] = [[f32x16::splat(simd, 0.0); 4]; 2];
    for (line, weights) in weights.lines().iter().enumerate() {
        let mut reader = R::new(simd, column, line);
        for (group, weights) in weights.as_chunks::<4>().0.iter().enumerate() {
            for (index, &x) in reader.group(group).iter().enumerate() {
                let weighted = x * weights[index].load(simd);
                first[index] += weighted;
                second[index] = weighted.mul_add(x, second[index]);
            }
        }
    }
    [reduce(first), reduce(second)]
}

#[inline(always)]
fn cross<'a, S: Simd, R: Reader<'a, S>>(
    simd: S,
    left: &Column<'a>,
    right: &Column<'a>,
    weights: &Values,
) -> f64 {
    let mut sums = [f32x16::splat(simd, 0.0); 4];
    for (line, weights) in weights.lines().iter().enumerate() {
        let (mut left, mut right) = (R::new(simd, left, line), R::new(simd, right, line));
        for (group, weights) in weights.as_chunks::<4>().0.iter().enumerate() {
            let ([a, b, c, d], [e, f, g, h]) = (left.group(group), right.group(group));
            for (index, product) in [a * e, b * f, c * g, d * h].iter().enumerate() {
                sums[index] = product.mul_add(weights[index].load(simd), sums[index]);
            }
        }
    }
    reduce(sums)
}

#[inline(always)]
fn add_products<'a, S: Simd, R: Reader<'a, S>>(
    simd: S,
    values: &Values,
    columns: &[Column<'a>],
    totals: &mut [f64],
) {
    for (stretch, lines) in values.lines().chunks(STRETCH).enumerate() {
        for (column, total) in columns.iter().zip(&mut *totals) {
            let mut sums = [f32x16::splat(simd, 0.0); 4];
            for (line, values) in lines.iter().enumerate() {
                let mut reader = R::new(simd, column, stretch * STRETCH + line);
                for (group, values) in values.as_chunks::<4>().0.iter().enumerate() {
                    for (index, &x) in reader.group(group).iter().enumerate() {
                        sums[index] = x.mul_add(values[index].load(simd), sums[index]);
                    }
                }
            }
            *total += reduce(sums);
        }
    }
}

#[inline(always)]
fn add_columns<'a, S: Simd, R: Reader<'a, S>>(
    simd: S,
    sums: &mut Values,
    columns: &[Column<'a>],
    weights: Option<&Values>,
) {
    let (pairs, odd) = columns.as_chunks::<2>();
    for (line, sums) in sums.lines_mut().iter_mut().enumerate() {
        let weights = weights.map(|weights| &weights.lines()[line]);
        for [left, right] in pairs {
            add_line(simd, [R::new(simd, left, line), R::new(simd, right, line)], weights, sums);
        }
        for column in odd {
            add_line(simd, [R::new(simd, column, line)], weights, sums);
        }
    }
}

#[inline(always)]
fn add_line<'a, S: Simd, R: Reader<'a, S>, const COLUMNS: usize>(
    simd: S,
    mut readers: [R; COLUMNS],
    weights: Option<&[Lanes; VECTORS]>,
    sums: &mut [Lanes; VECTORS],
) {
    for group in 0..VECTORS / 4 {
        for half in 0..2 {
            let mut added = readers[0].pair(group, half);
            for reader in &mut readers[1..] {
                let [even, odd] = reader.pair(group, half);
                added = [added[0] + even, added[1] + odd];
            }
            for (place, &added) in (4 * group + 2 * half..).zip(&added) {
                let sum = sums[place].load(simd);
                sums[place].store(match weights {
                    Some(weights) => added.mul_add(weights[place].load(simd), sum),
                    None => added + sum,
                });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::at_each_level;
    use crate::genotypes::testing::{
        EDGE_SIZES, dosage_view_of, random_counts, random_dosages, view_of,
    };
    use crate::genotypes::{Dosages, Planes};
    use crate::methods::penalized::values::Layout;

    fn check(layout: Layout, [first, second]: [Column; 2], x: impl Fn(usize, usize) -> f64) {
        let weight = |sample: usize| (sample % 7) as f64;
        let sum = |term: &dyn Fn(usize) -> f64| (0..layout.samples).map(term).sum::<f64>();
        let close = |found: f64, exact: f64| assert!((found - exact).abs() <= 1e-5 * exact);
        let (weights, mut products) = (layout.values(weight), [0.0; 2]);
        weights.add_products(&[first, second], &mut products);
        close(products[0], sum(&|s| x(0, s) * weight(s)));
        close(products[1], sum(&|s| x(1, s) * weight(s)));
        close(first.moments(&weights)[0], products[0]);
        close(first.moments(&weights)[1], sum(&|s| x(0, s).powi(2) * weight(s)));
        close(first.cross(&second, &weights), sum(&|s| x(0, s) * x(1, s) * weight(s)));
        let mut sums = weights.zeros_like();
        sums.add_columns(&[first, second, first], None);
        sums.add_columns(&[second, second, second], Some(&weights));
        for (s, found) in layout.to_vec(&sums).into_iter().enumerate() {
            close(found, 2.0 * x(0, s) + x(1, s) + 3.0 * x(1, s) * weight(s));
        }
    }

    #[test]
    fn products_of_calls_match_plain_loops() {
        for samples in EDGE_SIZES {
            let (rows, mut planes) = (random_counts(samples, 2, 0.1, 4), Planes::default());
            view_of(&rows).decode(0..2, &mut planes).unwrap();
            let column = |row| Column::of_calls(planes.variant(row), [0.5, 1.0, 0.25, 3.0]);
            let x = |row: usize, s: usize| [0.5, 1.0, 3.0, 0.25][rows[row][s] as usize & 3];
            at_each_level(|| check(Layout { samples, has_dosages: false }, [0, 1].map(column), x));
        }
    }

    #[test]
    fn products_of_dosages_match_plain_loops() {
        let kinds = [(Encoding::PlainDosages, 0.0, 0.0), (Encoding::Dosages, 0.1, 1.5)];
        for samples in EDGE_SIZES {
            for (encoding, missing, bend) in kinds {
                let (rows, mut bytes) =
                    (random_dosages(samples, 2, missing, 4), Dosages::default());
                dosage_view_of(&rows).decode_dosages(0..2, &mut bytes).unwrap();
                let table = [0.5, 1.0, 0.25, 1.5 + bend];
                let column = |row| Column::of_dosages(bytes.variant(row), table, encoding);
                let x = |row: usize, s: usize| match rows[row][s] {
                    dosage if dosage.is_nan() => 0.25,
                    dosage => f64::from(0.5 + dosage / 2.0 + bend * (dosage - 1.0).max(0.0)),
                };
                let layout = Layout { samples, has_dosages: true };
                at_each_level(|| check(layout, [0, 1].map(column), x));
            }
        }
    }
}
