//! The matrix product that factorisations spend their time in. Unlike that of a layer, it updates a
//! window of a matrix in place, and serves doubles and complex numbers.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use flexlite_runtime::kernels::Cpu;

use super::matrix::{Rows, Scalar, View, dot};

/// The lines of sums that fit in registers. A complex row takes two: one for each part of `left`.
const TILE: usize = 6;
/// How many terms of each sum are taken at a time.
const DEPTH: usize = 96;

type Factors<T> = [<T as num_complex::ComplexFloat>::Real; TILE];

/// `target -= left * right`, where `right` is plain rows, `depth` of them.
pub fn subtract_product<T: Scalar>(
    cpu: Cpu,
    target: &mut Rows<T>,
    left: View<T>,
    right: View<T>,
    depth: usize,
) {
    if depth == 0 || target.height == 0 || target.width == 0 {
        return;
    }
    if right.strides[0] == 1 && left.strides[1] == 1 {
        for row in 0..target.height {
            let factors = &left.corner(row, 0).values[..depth];
            let value = &mut target.row(row)[0];
            *value = *value - dot(cpu, factors, &right.values[..depth], left.is_conjugate);
        }
        return;
    }
    let mut packed = [Factors::<T>::zeroed(); DEPTH];
    for start in (0..depth).step_by(DEPTH) {
        let packed = &mut packed[..DEPTH.min(depth - start)];
        let right = right.corner(start, 0);
        for first in (0..target.height).step_by(TILE / T::PARTS) {
            let height = (TILE / T::PARTS).min(target.height - first);
            for row in 0..height {
                for (term, factors) in packed.iter_mut().enumerate() {
                    cast_slice_mut(factors)[row] = left.at(first + row, start + term);
                }
            }
            let mut strip = target.corner(first, 0).split(height).0;
            cpu.vectorized(
                #[inline(always)]
                || subtract_strip(&mut strip, packed, right),
            );
        }
    }
}

#[inline(always)]
fn subtract_strip<T: Scalar>(strip: &mut Rows<T>, left: &[Factors<T>], right: View<T>) {
    let lanes = size_of::<T::Line>() / size_of::<T>();
    for first in (0..strip.width).step_by(lanes) {
        let sums = tile::<T>(left, cast_slice(&right.values[first..]), right.strides[0] * T::PARTS);
        for (row, sums) in sums.chunks_exact(T::PARTS).enumerate().take(strip.height) {
            let mut total = sums[0];
            let total: &mut [T] = cast_slice_mut(total.as_mut());
            if let Some(imaginary) = sums.get(1) {
                for (sum, part) in total.iter_mut().zip(cast_slice::<_, T>(imaginary.as_ref())) {
                    *sum = *sum + part.turned();
                }
            }
            // A length that the compiler knows makes this a few vector instructions.
            match &mut strip.row(row)[first..] {
                values if values.len() >= lanes => subtract(&mut values[..lanes], total),
                values => subtract(values, total),
            }
        }
    }
}

#[inline(always)]
fn subtract<T: Scalar>(values: &mut [T], sums: &[T]) {
    for (value, &sum) in values.iter_mut().zip(sums) {
        *value = *value - sum;
    }
}

/// Reads whole lines even past the end of a row, since nobody looks at those lanes of the sums.
#[inline(always)]
fn tile<T: Scalar>(left: &[Factors<T>], right: &[T::Real], stride: usize) -> [T::Line; TILE] {
    let mut sums = [T::Line::zeroed(); TILE];
    let lanes = size_of::<T::Line>() / size_of::<T::Real>();
    let mut term = 0;
    while let (Some(factors), Some(line)) =
        (left.get(term), right.get(term * stride..term * stride + lanes))
    {
        accumulate::<T>(&mut sums, factors, line);
        term += 1;
    }
    for (term, factors) in left.iter().enumerate().skip(term) {
        let (mut line, rest) = (T::Line::zeroed(), &right[term * stride..]);
        line.as_mut()[..rest.len()].copy_from_slice(rest);
        accumulate::<T>(&mut sums, factors, line.as_ref());
    }
    sums
}

/// The rows are written out, or the compiler would vectorise across them, with gathers.
#[inline(always)]
fn accumulate<T: Scalar>(sums: &mut [T::Line; TILE], factors: &Factors<T>, line: &[T::Real]) {
    let [a, b, c, d, e, f] = sums;
    add_multiple::<T>(a, factors[0], line);
    add_multiple::<T>(b, factors[1], line);
    add_multiple::<T>(c, factors[2], line);
    add_multiple::<T>(d, factors[3], line);
    add_multiple::<T>(e, factors[4], line);
    add_multiple::<T>(f, factors[5], line);
}

#[inline(always)]
fn add_multiple<T: Scalar>(sums: &mut T::Line, factor: T::Real, line: &[T::Real]) {
    for (sum, &value) in sums.as_mut().iter_mut().zip(line) {
        *sum = *sum + factor * value;
    }
}
