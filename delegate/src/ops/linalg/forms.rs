//! Checks the operands of each op, and sizes its results and scratch.

use alloc::vec::Vec;

use flexlite_runtime::executor::ALIGNMENT;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{Complex, Kernel, Op, Operand, Planner, Result, Storage};
use flexlite_runtime::{ensure, invalid, kernel, with_element};

use super::factor::PANEL;
use super::qr;
use super::steps::{self, BatchAxis, Problem};

macro_rules! kernel_for {
    ($operand:expr, $step:ident) => {
        with_element!($operand.element, [f32, f64, Complex<f32>, Complex<f64>], |T| kernel!(steps::$step::<T>))
    };
}

/// An input as a batch of matrices.
struct Matrices<'g> {
    operand: Operand<'g>,
    batch: Shape,
    height: usize,
    width: usize,
}

impl<'g> Matrices<'g> {
    fn at(node: &mut Planner<'_, 'g>, position: usize) -> Result<Self> {
        let operand = node.input(position)?;
        let split = operand.shape.split_last_chunk();
        let (batch, &[height, width]) =
            split.ok_or_else(|| invalid!("{operand} is not matrices"))?;
        Ok(Self { batch: batch.into(), height, width, operand })
    }

    fn square(node: &mut Planner<'_, 'g>) -> Result<Self> {
        let matrices = Self::at(node, 0)?;
        ensure!(
            matrices.height == matrices.width,
            "the matrices of {} are not square",
            matrices.operand
        );
        Ok(matrices)
    }

    /// Emits a step that gives results of these shapes for each matrix, with `scratch` elements to
    /// work in. Two results are written side by side, so that threads can share them out, and then parted.
    fn emit(
        &self,
        node: &mut Planner,
        kernel: Kernel,
        job: Job,
        results: &[&[usize]],
    ) -> Result<()> {
        let (element, count) = (self.operand.element, shape::element_count(&self.batch)?);
        let (mut outputs, mut lens) = ([Storage::NONE; 2], [0; 2]);
        for (position, result) in results.iter().enumerate() {
            outputs[position] =
                node.output(position, element, &[&self.batch, *result].concat())?.storage;
            lens[position] = result.iter().product();
        }
        let record = lens[0] + lens[1];
        if count == 0 || record == 0 {
            return Ok(());
        }
        let records = match results.len() {
            1 => outputs[0],
            _ => node.temporary(element, &[count, record])?.storage,
        };
        let share = (job.scratch * element.size() as u64).max(1).next_multiple_of(ALIGNMENT as u64);
        let scratch =
            node.scratch(share * if count > 1 { node.target().threads as u64 } else { 1 });
        let problem = Problem {
            height: self.height as u32,
            width: self.width as u32,
            count: count as u32,
            flags: [job.flags[0].into(), job.flags[1].into(), 0, 0],
        };
        let inputs = [self.operand.storage, job.more_inputs[0], job.more_inputs[1]];
        node.emit(kernel, &problem, &inputs, &[records, scratch])?;
        if results.len() == 2 {
            let sizes = lens.map(|len| element.bytes_for(len));
            node.emit(kernel!(steps::part), &sizes, &[records], &outputs)?;
        }
        Ok(())
    }

    /// The scratch for the LU factors of one.
    fn lu_scratch(&self) -> u64 {
        self.height as u64 * (self.height + PANEL.min(self.height)) as u64
    }
}

/// What a step needs besides its matrices.
struct Job {
    scratch: u64,
    flags: [bool; 2],
    more_inputs: [Storage; 2],
}

impl Job {
    fn new(scratch: u64, flag: bool) -> Self {
        Self { scratch, flags: [flag, false], more_inputs: [Storage::NONE; 2] }
    }
}

/// Gives the lower factor of Hermitian matrices, of which it reads the lower half. One that is not
/// positive definite gives NaN.
pub struct Cholesky;

impl Op for Cholesky {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = Matrices::square(node)?;
        let job = Job::new((input.height * input.width) as u64, false);
        input.emit(node, kernel_for!(input.operand, cholesky)?, job, &[&[input.height; 2]])
    }
}

/// Gives the determinant of each matrix.
pub enum Determinant {
    Value,
    /// As a number of size 1, and the logarithm of its size.
    SignAndLog,
}

impl Op for Determinant {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = Matrices::square(node)?;
        let results: &[&[usize]] = if matches!(self, Self::Value) { &[&[]] } else { &[&[], &[]] };
        let job = Job::new(input.lu_scratch(), false);
        input.emit(node, kernel_for!(input.operand, determinant)?, job, results)
    }
}

/// Gives the inverse of each matrix, or of its adjoint.
pub struct Inverse {
    pub is_adjoint: bool,
}

impl Op for Inverse {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = Matrices::square(node)?;
        let job = Job::new(input.lu_scratch(), self.is_adjoint);
        input.emit(node, kernel_for!(input.operand, inverse)?, job, &[&[input.height; 2]])
    }
}

/// Takes triangular matrices and right-hand sides, whose batches broadcast. Gives the solutions.
pub struct TriangularSolve {
    pub is_lower: bool,
    pub is_adjoint: bool,
}

impl Op for TriangularSolve {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (triangles, sides) = (Matrices::square(node)?, Matrices::at(node, 1)?);
        ensure!(
            triangles.height == sides.height,
            "{} does not fit {}",
            sides.operand,
            triangles.operand
        );
        let batch = shape::broadcast(&triangles.batch, &sides.batch)?;
        let strides = [&triangles.batch, &sides.batch].map(|own| (own, shape::strides(own)));
        let axis = |(from_end, &size): (usize, &usize)| BatchAxis {
            size: size as u32,
            strides: strides.each_ref().map(|(own, strides)| {
                let axis = own.len().checked_sub(from_end + 1).filter(|&axis| own[axis] > 1);
                axis.map_or(0, |axis| strides[axis] as u32)
            }),
        };
        let axes: Vec<_> =
            batch.iter().rev().enumerate().map(axis).filter(|axis| axis.size > 1).collect();
        let job = Job {
            scratch: 0,
            flags: [self.is_adjoint, self.is_lower],
            more_inputs: [triangles.operand.storage, node.data(&axes)],
        };
        let (kernel, result) = (kernel_for!(sides.operand, solve)?, [sides.height, sides.width]);
        Matrices { batch, ..sides }.emit(node, kernel, job, &[&result])
    }
}

/// Gives the unitary and the upper triangular factor of each matrix.
pub struct Qr {
    /// Whether the first is square even for a tall matrix.
    pub is_full: bool,
}

impl Op for Qr {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input @ Matrices { height, width, .. } = Matrices::at(node, 0)?;
        let inner = if self.is_full { height } else { height.min(width) };
        let job = Job::new(qr::scratch_len(height, width, inner), self.is_full);
        input.emit(node, kernel_for!(input.operand, qr)?, job, &[&[height, inner], &[inner, width]])
    }
}
