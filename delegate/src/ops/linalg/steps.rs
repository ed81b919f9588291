//! Steps on batches of matrices. Each writes a record of results for each matrix, and has scratch.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use flexlite_runtime::kernels::{Cpu, number::Convert};
use flexlite_runtime::{Call, Fault};
use num_traits::Float;

use super::factor;
use super::matrix::{Rows, Scalar, View};
use super::substitute::{Diagonal, Triangle};

/// The parameters of every step: the size of the matrices in its first input, and how many results.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Problem {
    pub height: u32,
    pub width: u32,
    pub count: u32,
    pub flags: [u8; 4],
}

impl Problem {
    fn of(call: &Call) -> (usize, usize, [bool; 4]) {
        let Self { height, width, flags, .. } = *call.params();
        (height as usize, width as usize, flags.map(|flag| flag != 0))
    }
}

/// One axis of a broadcast batch, with its strides in matrices for the two operands.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BatchAxis {
    pub size: u32,
    pub strides: [u32; 2],
}

/// Takes the number of a matrix, its record and scratch.
type Work<'a, T> = &'a (dyn Fn(Cpu, usize, &mut [T], &mut [T]) + Sync);

fn each_matrix<T: Scalar>(call: &mut Call, work: Work<T>) -> Result<(), Fault> {
    const COST_OF_AN_ELEMENT: usize = 16;
    let ((height, width, _), count) = (Problem::of(call), call.params::<Problem>().count as usize);
    let (records, scratch) = (call.output::<T>(0), call.output::<u8>(1));
    let (cpu, len) =
        (if count > 1 { call.cpu } else { call.cpu.one_thread() }, records.len() / count);
    let parts = cpu.parts(count, (height * width).saturating_mul(COST_OF_AN_ELEMENT + height / 16));
    cpu.split_with_scratch(parts, records, len, scratch, &|first, part, scratch| {
        for (record, number) in part.chunks_exact_mut(len).zip(first..) {
            work(cpu.one_thread(), number, record, cast_slice_mut(scratch));
        }
    });
    Ok(())
}

fn nth<T>(matrices: &[T], number: usize, len: usize) -> &[T] {
    &matrices[number * len..][..len]
}

pub fn cholesky<T: Scalar>(call: &mut Call) -> Result<(), Fault> {
    let (input, size) = (call.input::<T>(0), Problem::of(call).0);
    each_matrix(call, &|cpu, number, lower: &mut [T], scratch| {
        let mut upper = Rows::new(scratch, size, size);
        if !factor::cholesky(cpu, View::new(nth(input, number, size * size), size), &mut upper) {
            upper.values.fill(f32::NAN.convert());
        }
        let factor = upper.view().adjoint();
        for (row, values) in lower.chunks_exact_mut(size).enumerate() {
            let (half, rest) = values.split_at_mut(row + 1);
            half.iter_mut().enumerate().for_each(|(column, value)| *value = factor.at(row, column));
            rest.fill(T::zero());
        }
    })
}

/// Factors a copy of `matrix` in `scratch`.
fn lu_of<'a, T: Scalar>(
    cpu: Cpu,
    matrix: &[T],
    size: usize,
    scratch: &'a mut [T],
    exchange: &mut dyn FnMut(usize, usize),
) -> View<'a, T> {
    let (factors, scratch) = scratch.split_at_mut(matrix.len());
    factors.copy_from_slice(matrix);
    factor::lu(cpu, &mut Rows::new(factors, size, size), scratch, exchange);
    View::new(factors, size)
}

/// A record of one is the value, and one of two is the sign and the logarithm.
pub fn determinant<T: Scalar>(call: &mut Call) -> Result<(), Fault> {
    let (input, size) = (call.input::<T>(0), Problem::of(call).0);
    each_matrix(call, &|cpu, number, record: &mut [T], scratch| {
        let (matrix, mut sign) = (nth(input, number, size * size), T::one());
        let factors = lu_of(cpu, matrix, size, scratch, &mut |_, _| sign = -sign);
        // The size is `product * e^log`, so that it cannot overflow on the way.
        let (mut product, mut log) = (1.0, 0.0);
        for pivot in (0..size).map(|row| factors.at(row, row)) {
            let magnitude: f64 = pivot.abs().convert();
            sign = sign * direction(pivot);
            if (product * magnitude).is_normal() {
                product *= magnitude;
            } else {
                (product, log) = (1.0, log + Float::ln(product) + Float::ln(magnitude));
            }
        }
        match record {
            [value] if log == 0.0 => *value = sign * product.convert(),
            [value] => *value = sign * Float::exp(log + Float::ln(product)).convert(),
            _ => record.copy_from_slice(&[sign, (log + Float::ln(product)).convert()]),
        }
    })
}

/// A number divided by its size, or 0 for 0.
fn direction<T: Scalar>(value: T) -> T {
    match value.is_zero() {
        true => T::zero(),
        false if T::PARTS == 1 => Float::signum(value.re()).convert(),
        false => {
            let mut direction = [value];
            value.abs().convert::<T>().divide(&mut direction);
            direction[0]
        }
    }
}

/// The flag asks for the inverse of the adjoint.
pub fn inverse<T: Scalar>(call: &mut Call) -> Result<(), Fault> {
    let (input, (size, _, [is_adjoint, ..])) = (call.input::<T>(0), Problem::of(call));
    let is_singular = AtomicBool::new(false);
    each_matrix(call, &|cpu, number, record: &mut [T], scratch| {
        let mut inverse = Rows::new(record, size, size);
        inverse.set_identity();
        let matrix = nth(input, number, size * size);
        let matrix = lu_of(cpu, matrix, size, scratch, &mut |a, b| inverse.swap(a, b));
        if (0..size).any(|row| matrix.at(row, row).is_zero()) {
            return is_singular.store(true, Relaxed);
        }
        Triangle { matrix, is_lower: true, diagonal: Diagonal::Ones }.solve(cpu, &mut inverse);
        Triangle { matrix, is_lower: false, diagonal: Diagonal::Stored }.solve(cpu, &mut inverse);
        if is_adjoint {
            scratch[..size * size].copy_from_slice(inverse.values);
            inverse.copy_from(View::new(scratch, size).adjoint());
        }
    })?;
    if is_singular.into_inner() { Err(Fault::new("a matrix is not invertible")) } else { Ok(()) }
}

/// Reads right-hand sides, triangles, and the axes of the batch from the innermost. The flags say
/// whether to solve with the adjoint, and whether the triangles are lower ones.
pub fn solve<T: Scalar>(call: &mut Call) -> Result<(), Fault> {
    let (size, width, [is_adjoint, is_lower, ..]) = Problem::of(call);
    let (sides, triangles, axes) =
        (call.input::<T>(0), call.input::<T>(1), call.input::<BatchAxis>(2));
    each_matrix(call, &|cpu, number, solution: &mut [T], _| {
        let (mut rest, mut triangle, mut side) = (number as u32, 0, 0);
        for BatchAxis { size, strides } in axes {
            triangle += rest % size * strides[0];
            side += rest % size * strides[1];
            rest /= size;
        }
        solution.copy_from_slice(nth(sides, side as usize, solution.len()));
        let matrix = View::new(nth(triangles, triangle as usize, size * size), size);
        let triangle = Triangle { matrix, is_lower, diagonal: Diagonal::Stored };
        let triangle = if is_adjoint { triangle.adjoint() } else { triangle };
        triangle.solve(cpu, &mut Rows::new(solution, size, width));
    })
}

/// A record is Q and then R. The flag asks for a square Q.
pub fn qr<T: Scalar>(call: &mut Call) -> Result<(), Fault> {
    let (input, (height, width, [is_full, ..])) = (call.input::<T>(0), Problem::of(call));
    let inner = if is_full { height } else { height.min(width) };
    each_matrix(call, &|cpu, number, record: &mut [T], scratch| {
        let (q, r) = record.split_at_mut(height * inner);
        let (mut q, mut r) = (Rows::new(q, height, inner), Rows::new(r, inner, width));
        super::qr::qr(cpu, nth(input, number, height * width), &mut q, &mut r, scratch);
    })
}

/// Parts records into two outputs. The parameters are the bytes of each part.
pub fn part(call: &mut Call) -> Result<(), Fault> {
    let [first, second] = call.params::<[u64; 2]>().map(|size| size as usize);
    for (position, start, size) in [(0, 0, first), (1, first, second)] {
        let records = call.input::<u8>(0).chunks_exact(first + second);
        for (part, record) in call.output::<u8>(position).chunks_exact_mut(size.max(1)).zip(records)
        {
            part.copy_from_slice(&record[start..][..size]);
        }
    }
    Ok(())
}
