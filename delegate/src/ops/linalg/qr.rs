//! The QR factorisation by Householder reflections, with the signs that LAPACK and TensorFlow choose.

use flexlite_runtime::kernels::{Cpu, number::Convert};
use num_traits::{Float, Zero};

use super::factor::PANEL;
use super::matrix::{Rows, Scalar, View, dot, subtract_multiple};
use super::product::subtract_product;
use super::substitute::{Diagonal, Triangle};

/// The elements of scratch for a matrix of this size and a Q of this width.
pub fn scratch_len(height: usize, width: usize, q_width: usize) -> u64 {
    let [height, width, q_width, panel] = [height, width, q_width, PANEL].map(|size| size as u64);
    let count = height.min(width);
    height * width + count * (height + panel) + count.min(panel) * width.max(q_width)
}

/// Writes the factors of the dense matrix `input`, which is as high as `q` and as wide as `r`.
pub fn qr<T: Scalar>(cpu: Cpu, input: &[T], q: &mut Rows<T>, r: &mut Rows<T>, scratch: &mut [T]) {
    let (height, width, count) = (q.height, r.width, q.height.min(r.width));
    let (rest, scratch) = scratch.split_at_mut(input.len());
    let (vectors, scratch) = scratch.split_at_mut(count * height);
    let (overlaps, scratch) = scratch.split_at_mut(count * PANEL);
    rest.copy_from_slice(input);
    let mut rest = Rows::new(rest, height, width);
    let (mut vectors, mut overlaps) =
        (Rows::new(vectors, count, height), Rows::new(overlaps, count, PANEL));

    for start in (0..count).step_by(PANEL) {
        let mut panel = Reflections::starting_at(start, &mut vectors, &mut overlaps);
        panel.find(cpu, &mut rest.corner(start, start));
        panel.apply(cpu, &mut rest.corner(start, start + panel.vectors.height), scratch, false);
    }
    r.values.fill(T::zero());
    (0..count).for_each(|row| r.row(row)[row..].copy_from_slice(&rest.row(row)[row..]));
    q.set_identity();
    for start in (0..count).step_by(PANEL).rev() {
        let panel = Reflections::starting_at(start, &mut vectors, &mut overlaps);
        panel.apply(cpu, &mut q.corner(start, start), scratch, true);
    }
}

/// A run of reflections, each `1 - scale * v * adjoint(v)`.
struct Reflections<'a, T> {
    /// Each `v` as a row: zeros, a one, and the rest.
    vectors: Rows<'a, T>,
    /// Their inner products below the diagonal, and their scales on it.
    overlaps: Rows<'a, T>,
}

impl<'a, T: Scalar> Reflections<'a, T> {
    fn starting_at(start: usize, vectors: &'a mut Rows<T>, overlaps: &'a mut Rows<T>) -> Self {
        let count = PANEL.min(vectors.height - start);
        Self {
            vectors: vectors.corner(start, start).split(count).0,
            overlaps: overlaps.corner(start, 0),
        }
    }

    /// Finds those that make the first columns of `matrix` triangular, and writes that triangle.
    fn find(&mut self, cpu: Cpu, matrix: &mut Rows<T>) {
        let Self { vectors, overlaps } = self;
        vectors.copy_from(matrix.view().transposed());
        for column in 0..vectors.height {
            let vector = vectors.row(column);
            let scale = reflect(cpu, &mut vector[column..]);
            for (row, value) in vector[..=column].iter_mut().enumerate() {
                matrix.row(row)[column] = core::mem::replace(value, T::zero());
            }
            (vector[column], overlaps.row(column)[column]) = (T::one(), scale);
            for other in (0..vectors.height).filter(|&other| other != column) {
                let [vector, target] = vectors.pair(column, other).map(|row| &mut row[column..]);
                let overlap = dot(cpu, vector, target, true);
                match other < column {
                    true => overlaps.row(column)[other] = overlap,
                    false => subtract_multiple(cpu, target, scale * overlap, vector),
                }
            }
        }
    }

    /// Applies them all to `matrix` in order, or undoes that.
    fn apply(&self, cpu: Cpu, matrix: &mut Rows<T>, scratch: &mut [T], undoes: bool) {
        let (vectors, count): (View<T>, _) = (self.vectors.view(), self.vectors.height);
        let mut amounts = Rows::new(&mut scratch[..count * matrix.width], count, matrix.width);
        amounts.values.fill(T::zero());
        subtract_product(cpu, &mut amounts, vectors.conjugate(), matrix.view(), matrix.height);
        amounts.values.iter_mut().for_each(|amount| *amount = -*amount);
        let overlaps = Triangle {
            matrix: self.overlaps.view(),
            is_lower: true,
            diagonal: Diagonal::Reciprocals,
        };
        if undoes { overlaps.adjoint() } else { overlaps }.solve(cpu, &mut amounts);
        subtract_product(cpu, matrix, vectors.transposed(), amounts.view(), count);
    }
}

/// Gives the scale of the reflection that leaves only the first element of `column`. Replaces that
/// by what it becomes, and the others by the rest of the reflection's vector.
fn reflect<T: Scalar>(cpu: Cpu, column: &mut [T]) -> T {
    let (head, tail) = column.split_at_mut(1);
    let (first, tail_square) = (head[0], dot(cpu, tail, tail, true).re());
    let tiny = T::Real::min_positive_value();
    if tail_square <= tiny && first.im() * first.im() <= tiny {
        head[0] = first.re().convert();
        tail.fill(T::zero());
        return T::zero();
    }
    let norm = Float::sqrt((first.conj() * first).re() + tail_square);
    let image = if first.re() >= T::Real::zero() { -norm } else { norm };
    head[0] = image.convert();
    (first - head[0]).divide(tail);
    let mut scale = [head[0] - first.conj()];
    head[0].divide(&mut scale);
    scale[0]
}
