//! One number for each sample, in single precision.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::{f32x16, prelude::*};

use crate::genotypes::Line;
use crate::vectorized;

/// The vectors that hold the samples of one line.
pub const VECTORS: usize = Line::BITS / 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes([f32; 16]);

impl Lanes {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, values: f32x16<S>) {
        self.0 = values.to_array();
    }
}

/// Padded to whole lines.
#[derive(Clone)]
pub struct Values(pub Vec<Lanes>);

/// The order of the samples among [`Values`]: that in which shifts bring their genotypes to the
/// foot of a vector's lanes.
#[derive(Clone, Copy)]
pub struct Layout {
    pub samples: usize,
    pub has_dosages: bool,
}

impl Layout {
    #[inline]
    pub fn place(self, sample: usize) -> usize {
        match self.has_dosages {
            true => sample / 64 * 64 + sample % 4 * 16 + sample % 64 / 4,
            false => sample / Line::BITS * Line::BITS + sample % 32 * 16 + sample % Line::BITS / 32,
        }
    }

    pub fn values(self, value: impl Fn(usize) -> f64) -> Values {
        let mut values = Values(vec![Lanes::zeroed(); VECTORS * self.samples.div_ceil(Line::BITS)]);
        let flat = values.flat_mut();
        (0..self.samples).for_each(|sample| flat[self.place(sample)] = value(sample) as f32);
        values
    }

    /// In the samples' own order.
    pub fn to_vec(self, values: &Values) -> Vec<f64> {
        (0..self.samples).map(|sample| f64::from(values.flat()[self.place(sample)])).collect()
    }
}

impl Values {
    pub fn zeros_like(&self) -> Self {
        Self(vec![Lanes::zeroed(); self.0.len()])
    }

    pub fn flat(&self) -> &[f32] {
        cast_slice(&self.0)
    }

    pub fn flat_mut(&mut self) -> &mut [f32] {
        cast_slice_mut(&mut self.0)
    }

    #[inline(always)]
    pub fn lines(&self) -> &[[Lanes; VECTORS]] {
        self.0.as_chunks().0
    }

    #[inline(always)]
    pub fn lines_mut(&mut self) -> &mut [[Lanes; VECTORS]] {
        self.0.as_chunks_mut().0
    }

    pub fn dot(&self, other: &Self) -> f64 {
        let mut total = 0.0;
        vectorized!(simd => for (left, right) in self.lines().iter().zip(other.lines()) {
            let mut sums = [f32x16::splat(simd, 0.0); 4];
            for (index, (left, right)) in left.iter().zip(right).enumerate() {
                sums[index % 4] = left.load(simd).mul_add(right.load(simd), sums[index % 4]);
            }
            total += reduce(sums);
        });
        total
    }

    pub fn norm(&self) -> f64 {
        self.dot(self).sqrt()
    }

    /// The Euclidean distance.
    pub fn distance(&self, other: &Self) -> f64 {
        vectorized!(simd => {
            let mut squares = f32x16::splat(simd, 0.0);
            for (own, other) in self.0.iter().zip(&other.0) {
                let difference = own.load(simd) - other.load(simd);
                squares += difference * difference;
            }
            f64::from(squares.reduce_sum()).sqrt()
        })
    }

    /// The largest difference in any sample.
    pub fn farthest_from(&self, other: &Self) -> f64 {
        vectorized!(simd => {
            let mut largest = f32x16::splat(simd, 0.0);
            for (own, other) in self.0.iter().zip(&other.0) {
                largest = largest.max((own.load(simd) - other.load(simd)).abs());
            }
            f64::from(largest.reduce_max())
        })
    }

    /// The largest magnitude.
    pub fn largest(&self) -> f64 {
        self.farthest_from(&self.zeros_like())
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        vectorized!(simd => for (sum, other) in self.0.iter_mut().zip(&other.0) {
            sum.store(other.load(simd).mul_add(factor as f32, sum.load(simd)));
        });
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = self.clone();
        vectorized!(simd => for (product, other) in product.0.iter_mut().zip(&other.0) {
            product.store(product.load(simd) * other.load(simd));
        });
        product
    }
}

#[inline(always)]
pub fn reduce<S: Simd>([a, b, c, d]: [f32x16<S>; 4]) -> f64 {
    f64::from(((a + b) + (c + d)).reduce_sum())
}
