//! The samplers that have no builtin twin.

use flexlite_runtime::ElementType::{self, F16, F32, F64, I32, I64};
use flexlite_runtime::ops::random::{Draw, place};
use flexlite_runtime::{Error, Op, Planner, Result, Storage, ensure, kernel};
use half::f16;

use super::steps::{self, Distribution};

/// Takes a shape and a place. Gives normal values that lie within two standard deviations.
pub struct TruncatedNormal;

impl Op for TruncatedNormal {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (element, shape) = (node.output_info(0)?.element, Draw::shape(node)?);
        let kernel = match element {
            F32 => kernel!(steps::truncated_normal::<f32, 4>),
            F64 => kernel!(steps::truncated_normal::<f64, 2>),
            other => return Err(Error::unsupported_type(other)),
        };
        let (place, output) = (place(node, 1)?, node.output(0, element, &shape)?);
        node.emit(kernel, &(), &[place], &[output.storage])
    }
}

/// Takes a shape, a place, and perhaps a least value and a bound above. Gives uniform integers.
pub struct Integers;

impl Op for Integers {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (element, shape) = (node.output_info(0)?.element, Draw::shape(node)?);
        let mut inputs = [place(node, 1)?, Storage::NONE, Storage::NONE];
        for position in 2..node.input_count() {
            let bound = node.input(position)?;
            bound.expect_shape(&[])?;
            inputs[position - 1] = bound.storage;
        }
        let kernel = match (node.input_count(), element) {
            (2, _) => kernel!(steps::bits),
            (_, I32) => kernel!(steps::integers::<i32, u32, 4>),
            (_, I64) => kernel!(steps::integers::<i64, u64, 2>),
            (_, other) => return Err(Error::unsupported_type(other)),
        };
        let output = node.output(0, element, &shape)?;
        node.emit(kernel, &(), &inputs, &[output.storage])
    }
}

/// Takes a shape, a place and `float64` parameters. Gives `float64` samples, whose last axes are
/// those of the parameters.
pub struct Parametric {
    pub distribution: Distribution,
    /// Whether the shape leaves out the axes of the parameters.
    pub appends_axes: bool,
    /// The type that the samples must fit.
    pub element: ElementType,
}

impl Op for Parametric {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (mut shape, parameters) = (Draw::shape(node)?, node.input(2)?);
        if self.appends_axes {
            shape.extend_from_slice(&parameters.shape);
        }
        let fits = shape.ends_with(&parameters.shape);
        ensure!(fits, "shape {:?} does not end with {:?}", &shape[..], &parameters.shape[..]);
        let greatest: f64 = match self.element {
            F16 => f16::MAX.into(),
            F32 => f32::MAX.into(),
            I32 => i32::MAX.into(),
            I64 => i64::MAX as f64,
            _ => f64::MAX,
        };
        let kernel = match self.distribution {
            Distribution::Gamma => kernel!(steps::gamma),
            Distribution::Poisson => kernel!(steps::poisson),
        };
        let (place, output) = (place(node, 1)?, node.output(0, F64, &shape)?);
        node.emit(kernel, &greatest, &[place, parameters.storage], &[output.storage])
    }
}

/// Takes a tensor and a place. Gives the tensor in a random order along its first axis.
pub struct Shuffle;

impl Op for Shuffle {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, place) = (node.input(0)?, place(node, 1)?);
        let rows = input.shape.first().map_or(1, |&rows| rows as u32);
        let output = node.output(0, input.element, &input.shape)?;
        node.emit(kernel!(steps::shuffle), &rows, &[place, input.storage], &[output.storage])
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}
