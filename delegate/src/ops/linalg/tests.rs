//! Matrices of several blocks, which are too large to store as conformance cases.

use alloc::{vec, vec::Vec};

use flexlite_runtime::Complex;
use flexlite_runtime::kernels::number::Convert;
use flexlite_runtime::kernels::{Cpu, InstructionSet};

use super::matrix::{Rows, Scalar, View};
use super::substitute::{Diagonal, Triangle};
use super::{factor, qr};

fn noise<T: Scalar>(height: usize, width: usize, diagonal: f64) -> Vec<T> {
    let value = |at: usize| {
        let bias = if at / width == at % width { diagonal } else { 0.0 };
        Complex::new(libm::sin((at * at + 1) as f64) + bias, libm::sin((at * at * 3) as f64))
    };
    (0..height * width).map(|at| value(at).convert()).collect()
}

/// A copy with zeros outside one triangle.
fn half<T: Scalar>(matrix: &[T], size: usize, is_lower: bool) -> Vec<T> {
    let is_kept = |at: usize| at / size == at % size || (at / size > at % size) == is_lower;
    matrix
        .iter()
        .enumerate()
        .map(|(at, &value)| if is_kept(at) { value } else { T::zero() })
        .collect()
}

fn assert_product<T: Scalar>(
    left: View<T>,
    right: View<T>,
    wanted: &[T],
    [height, depth, width]: [usize; 3],
) {
    let size = |value: T| value.abs().convert::<f64>();
    let epsilon: f64 = <T::Real as num_traits::Float>::epsilon().convert();
    let allowed = 100.0 * epsilon * wanted.iter().copied().map(size).fold(0.0, f64::max);
    for (row, column) in (0..height * width).map(|at| (at / width, at % width)) {
        let found =
            (0..depth).fold(T::zero(), |sum, at| sum + left.at(row, at) * right.at(at, column));
        assert!(size(found - wanted[row * width + column]) <= allowed, "{height}x{depth}x{width}");
    }
}

fn check_cholesky<T: Scalar>(cpu: Cpu, size: usize) {
    let mut matrix = half(&noise::<T>(size, size, 2.0 * size as f64), size, true);
    for (row, column) in (0..size).flat_map(|row| (0..=row).map(move |column| (row, column))) {
        let below = matrix[row * size + column];
        matrix[column * size + row] =
            if row == column { below.re().convert() } else { below.conj() };
    }
    let mut upper = vec![f32::NAN.convert(); size * size];
    assert!(factor::cholesky(
        cpu,
        View::new(&matrix, size),
        &mut Rows::new(&mut upper, size, size)
    ));
    let upper = half(&upper, size, false);
    assert_product(View::new(&upper, size).adjoint(), View::new(&upper, size), &matrix, [size; 3]);
}

fn check_lu<T: Scalar>(cpu: Cpu, size: usize) {
    let (mut factors, mut permuted) = (noise::<T>(size, size, 0.0), noise(size, size, 0.0));
    let scratch = &mut vec![f32::NAN.convert(); size * factor::PANEL];
    let exchange = &mut |a, b| Rows::new(&mut permuted, size, size).swap(a, b);
    factor::lu(cpu, &mut Rows::new(&mut factors, size, size), scratch, exchange);
    let (mut lower, upper) = (half(&factors, size, true), half(&factors, size, false));
    lower.iter_mut().step_by(size + 1).for_each(|value| *value = T::one());
    assert_product(View::new(&lower, size), View::new(&upper, size), &permuted, [size; 3]);
}

fn check_solve<T: Scalar>(cpu: Cpu, size: usize, width: usize) {
    let (full, sides) = (noise::<T>(size, size, size as f64), noise::<T>(size, width, 0.0));
    for (is_lower, is_adjoint) in [(true, false), (true, true), (false, false), (false, true)] {
        let (kept, mut solution) = (half(&full, size, is_lower), sides.clone());
        let [given, meant] = [&full, &kept].map(|values| {
            let triangle =
                Triangle { matrix: View::new(values, size), is_lower, diagonal: Diagonal::Stored };
            if is_adjoint { triangle.adjoint() } else { triangle }
        });
        given.solve(cpu, &mut Rows::new(&mut solution, size, width));
        assert_product(meant.matrix, View::new(&solution, width), &sides, [size, size, width]);
    }
}

fn check_qr<T: Scalar>(cpu: Cpu, [height, inner, width]: [usize; 3]) {
    let (matrix, stale) =
        (noise::<T>(height, width, 0.0), |len| vec![f32::NAN.convert::<T>(); len]);
    let (mut q, mut r, mut identity) =
        (stale(height * inner), stale(inner * width), stale(inner * inner));
    let scratch = &mut stale(qr::scratch_len(height, width, inner) as usize);
    qr::qr(
        cpu,
        &matrix,
        &mut Rows::new(&mut q, height, inner),
        &mut Rows::new(&mut r, inner, width),
        scratch,
    );
    Rows::new(&mut identity, inner, inner).set_identity();
    let q = View::new(&q, inner);
    assert_product(q, View::new(&r, width), &matrix, [height, inner, width]);
    assert_product(q.adjoint(), q, &identity, [inner, height, inner]);
    assert!(r.iter().enumerate().all(|(at, value)| at / width <= at % width || value.is_zero()));
}

fn check_all<T: Scalar>() {
    let cpu = Cpu::serial(InstructionSet::best()).unwrap();
    for size in [12, 25, 53] {
        check_cholesky::<T>(cpu, size);
        check_lu::<T>(cpu, size);
    }
    for (size, width) in [(40, 1), (13, 35), (113, 3)] {
        check_solve::<T>(cpu, size, width);
    }
    for sizes in [[50, 50, 50], [101, 26, 26], [30, 30, 25], [26, 26, 45], [20, 1, 1], [9, 9, 1]] {
        check_qr::<T>(cpu, sizes);
    }
}

#[test]
fn factors_multiply_back_to_their_matrix() {
    check_all::<f32>();
    check_all::<f64>();
    check_all::<Complex<f32>>();
    check_all::<Complex<f64>>();
}
