//! SVDF: a fully connected layer over the last few inputs, factored into features and time.

use flexlite_kernels::{activation::Bounds, matvec::Size, rescale::Multiplier};

use super::scales::{multiplier, weight_scale};
use super::weights::{pack, stated_sizes};
use crate::ElementType::{F32, I8, I16, I32, U8};
use crate::steps::recurrent::svdf::{self as steps, Filters, FloatSvdf, IntegerSvdf};
use crate::steps::recurrent::{float::Squash, integer::Requantize, product::Matrix};
use crate::{Builder, Op, Planner, Result, Storage, ensure, kernel, unsupported};

/// Inputs: values `[batch, inputs]`, feature weights `[filters, inputs]`, time weights
/// `[filters, memory]`, an optional bias, and a variable tensor `[batch, filters * memory]`.
#[derive(Clone, Copy, Debug)]
pub struct Svdf {
    /// The filters that add up to one result.
    pub rank: usize,
    /// The activation of floats. Integers are only kept within their type.
    pub squash: Squash,
    /// Whether floats that meet integer weights are quantised with a zero point.
    pub is_asymmetric: bool,
}

impl Svdf {
    /// Adds the nodes that compute the op.
    pub fn lower(self, node: &mut Builder) -> Result<()> {
        node.expect_operands(5, 1)?;
        let features = node.input(1)?;
        let (element, shape @ [filters, _]) =
            (node.info(features).element, stated_sizes(node, features)?);
        ensure!(
            filters > 0 && self.rank > 0 && filters % self.rank == 0,
            "{filters} filters do not make units of rank {}",
            self.rank
        );
        let feature_scale = weight_scale(node, Some(&features))?;
        let (packed, size) = pack(node, &[features], element, shape)?;
        node.inputs[1] = packed;
        node.lower_to(PackedSvdf { op: self, size, feature_scale })
    }
}

struct PackedSvdf {
    op: Svdf,
    size: Size,
    feature_scale: f32,
}

impl Op for PackedSvdf {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (values, features, time) = (node.input(0)?, node.input(1)?, node.input(2)?);
        let ([batch, _], [_, memory]) = (values.sizes()?, time.sizes()?);
        let (filter_count, units) =
            (self.size.rows as usize, self.size.rows as usize / self.op.rank);
        values.expect_shape(&[batch, self.size.depth as usize])?;
        time.expect_shape(&[filter_count, memory])?;
        ensure!(memory > 0, "the filters have no memory");
        let is_float = values.element == F32;
        let bias = node.optional_input(3)?;
        if let Some(bias) = &bias {
            bias.expect_element(if is_float { F32 } else { I32 })?;
            bias.expect_shape(&[units])?;
        }
        let state_element = if is_float { F32 } else { time.element };
        let state = super::variable(node, 4, state_element, batch, time.count() as u32)?;
        let result = node.output(0, values.element, &[batch, units])?;
        if batch == 0 {
            return Ok(());
        }

        let matrix =
            Matrix { size: self.size, zero_point: 0, is_asymmetric: self.op.is_asymmetric.into() };
        let [batch_size, memory, rank] = [batch, memory, self.op.rank].map(|size| size as u32);
        let mut filters = Filters { matrix, batch: batch_size, memory, rank };
        let scratch = node.scratch(match features.element {
            F32 => matrix.scratch_size::<f32, f32>(batch),
            _ => matrix.scratch_size::<i8, i8>(batch),
        });
        let bias = bias.map_or(Storage::NONE, |bias| bias.storage);
        let inputs = [values.storage, features.storage, time.storage, bias];
        let outputs = [result.storage, state, scratch];
        let kernel = match (values.element, features.element, time.element) {
            (F32, F32, F32) => kernel!(steps::float::<f32>),
            (F32, I8 | U8, I8 | U8) => kernel!(steps::float::<i8>),
            (I8, I8, I8) => kernel!(steps::integer::<i8>),
            (I8, I8, I16) => kernel!(steps::integer::<i16>),
            (values, features, time) => {
                return Err(unsupported!("{values} cannot take {features} and {time} weights"));
            }
        };
        let time_scale = if time.element == F32 { 1.0 } else { time.affine()?.scale };
        if is_float {
            let scales = [self.feature_scale, time_scale];
            let params = FloatSvdf { filters, scales, squash: self.op.squash };
            return node.emit(kernel, &params, &inputs, &outputs);
        }
        let (input, state, result) = (values.affine()?, node.input(4)?.affine()?, result.affine()?);
        filters.matrix.zero_point = input.zero_point;
        // LiteRT works in doubles. TFLite Micro, which alone runs int8 time weights, in floats.
        let rescale = |values: f32, weights: f32, to: f32| match time.element {
            I8 => multiplier(values * weights / to),
            _ => Multiplier::from_real(f64::from(values) * f64::from(weights) / f64::from(to)),
        };
        let params = IntegerSvdf {
            filters,
            state_scale: rescale(input.scale, self.feature_scale, state.scale),
            state_zero_point: if time.element == I8 { state.zero_point } else { 0 },
            result: Requantize {
                scale: rescale(state.scale, time_scale, result.scale),
                zero_point: result.zero_point,
                clip: Bounds::signed(8),
            },
        };
        node.emit(kernel, &params, &inputs, &outputs)
    }
}
