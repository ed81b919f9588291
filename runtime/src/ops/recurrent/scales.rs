//! Chooses a layer's arithmetic by its types, and works out the scales for it. Which products are
//! taken in f32 and which in f64 decides the last bits of the multipliers.

use bytemuck::Zeroable;
use flexlite_kernels::activation::{Activation, Bounds};
use flexlite_kernels::rescale::Multiplier;

use super::{Elements, PackedLayer, Recurrent};
use crate::ElementType::{F32, I8, I16, I32, I64, U8};
use crate::ops::elementwise::power_of_two;
use crate::steps::recurrent::float::{self, Float};
use crate::steps::recurrent::integer::{Cells, GateScales, Integer, Requantize};
use crate::steps::recurrent::narrow::{Narrow, Term};
use crate::steps::recurrent::wide::Wide;
use crate::{Affine, Builder, Result, TensorId, ensure, invalid, unsupported};

/// For each gate, its place in the order of a model's intermediates.
const STATED_ORDER: [usize; 4] = [2, 1, 3, 0];
/// The scale of a gate before its activation, unless it is normalised first.
const LEVEL: f32 = 1.0 / 4096.0;
/// The scale of a gate after its activation.
const UNIT: f64 = 1.0 / 32768.0;

pub fn choose(
    layer: &Recurrent,
    node: &Builder,
    result: TensorId,
    is_diagonal: bool,
) -> Result<PackedLayer> {
    let (scales, axes) = (Scales { layer, node, result }, layer.settings.axes);
    let (value, weight) =
        (node.info(layer.input).element, node.info(layer.weights.input[0]).element);
    let floats = Elements { value, level: F32, bias: F32, peephole: weight };
    let integers = Elements { value, level: I16, bias: I32, peephole: I16 };
    let is_plain_lstm = layer.cells.is_some() && layer.auxiliary.is_none() && !is_diagonal;
    let (mut form, hidden_zero_point) = match (value, weight, layer.settings.intermediates.len()) {
        (F32, F32, _) => {
            return Ok(PackedLayer::new(Float::<f32>::from(scales.float()?), floats, axes));
        }
        (F32, I8 | U8, _) => {
            return Ok(PackedLayer::new(Float::<i8>::from(scales.float()?), floats, axes));
        }
        (I8, I8, 5) if is_plain_lstm => {
            let integer = scales.integer()?;
            (PackedLayer::new(integer, integers, axes), integer.hidden.zero_point)
        }
        (I8, I8, 12) if is_plain_lstm => (PackedLayer::new(scales.narrow()?, integers, axes), 0),
        (I8, I8, count) if is_plain_lstm => {
            return Err(invalid!("an int8 LSTM needs 5 or 12 intermediates, not {count}"));
        }
        (I16, I8, _) if is_plain_lstm => {
            return Ok(PackedLayer::new(scales.wide()?, Elements { bias: I64, ..integers }, axes));
        }
        _ => return Err(unsupported!("this layer cannot take {value} with {weight} weights")),
    };
    let [input, _, recurrent, projection] = &mut form.layer.matrices;
    input.zero_point = scales.of(layer.input)?.zero_point;
    recurrent.zero_point = scales.of(layer.state)?.zero_point;
    projection.zero_point = hidden_zero_point;
    Ok(form)
}

/// The scale of weights; 1 if they are floats or absent.
pub fn weight_scale(node: &Builder, weights: Option<&TensorId>) -> Result<f32> {
    match weights.map(|&id| node.info(id)) {
        Some(info) if info.element != F32 => Ok(info.affine()?.scale),
        _ => Ok(1.0),
    }
}

/// The multiplier for a scale that was worked out in f32.
pub fn multiplier(real: f32) -> Multiplier {
    Multiplier::from_real(real.into())
}

struct Scales<'a, 'g> {
    layer: &'a Recurrent,
    node: &'a Builder<'g>,
    result: TensorId,
}

impl Scales<'_, '_> {
    fn float(&self) -> Result<float::Settings> {
        let (weights, settings) = (&self.layer.weights, &self.layer.settings);
        let mut gate_scales = [[1.0; 4]; 4];
        for (gate, scales) in gate_scales.iter_mut().enumerate() {
            let [input, auxiliary, recurrent] =
                [&weights.input, &weights.auxiliary, &weights.recurrent]
                    .map(|parts| self.weight(parts, gate));
            *scales = [input?, auxiliary?, recurrent?, self.peephole(gate)?];
        }
        let clip = |size: f32| {
            if size > 0.0 { Activation { min: -size, max: size } } else { Activation::NONE }
        };
        Ok(float::Settings {
            gate_scales,
            projection_scale: self.projection_weight()?,
            squash: settings.squash,
            cell_clip: clip(settings.cell_clip),
            projection_clip: clip(settings.projection_clip),
        })
    }

    fn integer(&self) -> Result<Integer> {
        let (weights, cells) = (&self.layer.weights, self.cells()?);
        let cell_scale = UNIT * f64::from(1 << cells.integer_bits);
        let mut gates = [GateScales::default(); 4];
        for (gate, scales) in gates.iter_mut().enumerate().take(weights.input.len()) {
            let level = match weights.norms[..] {
                [] => LEVEL,
                _ => self.intermediate(STATED_ORDER[gate])?.scale,
            };
            let ([input, recurrent], norm) = (self.sums(gate)?, self.weight(&weights.norms, gate)?);
            let peephole = cell_scale * f64::from(self.peephole(gate)?) / f64::from(level);
            *scales = GateScales {
                input: multiplier(input / level),
                recurrent: multiplier(recurrent / level),
                peephole: multiplier(peephole as f32),
                norm: multiplier(norm / LEVEL),
                least_variance: ((10_000.0 * norm) as i32).max(1),
            };
        }
        let hidden = self.intermediate(4)?;
        ensure!(i8::try_from(hidden.zero_point).is_ok(), "intermediate 4 is not int8");
        // Before a projection, LiteRT takes the zero point off where it would otherwise add it.
        let sign = if weights.projection.is_some() { -1 } else { 1 };
        let projected = self.projection_weight()? * hidden.scale / self.of(self.layer.state)?.scale;
        Ok(Integer {
            gates,
            cells,
            hidden: Requantize {
                scale: multiplier((UNIT / f64::from(hidden.scale) * UNIT) as f32),
                zero_point: sign * hidden.zero_point,
                clip: Bounds::signed(8),
            },
            projection: self.projection(projected)?,
        })
    }

    fn narrow(&self) -> Result<Narrow> {
        let weights = &self.layer.weights;
        if weights.norms.len() != 3 || weights.projection.is_none() || !weights.peepholes.is_empty()
        {
            return Err(unsupported!(
                "an LSTM with 12 intermediates needs a coupled input gate, layer normalisation and \
                 a projection, and takes no peepholes"
            ));
        }
        let mut narrow = Narrow { cells: self.cells()?, ..Zeroable::zeroed() };
        ensure!(narrow.cells.integer_bits == 0, "the cells' scale must be 2^-15");
        if self.layer.settings.cell_clip >= 1.0 {
            narrow.cells.clip = Bounds::signed(16);
        }
        for (gate, terms) in narrow.terms.iter_mut().enumerate() {
            let (first, sums) = (3 * STATED_ORDER[gate], self.sums(gate)?);
            for (side, term) in terms.iter_mut().enumerate() {
                let Affine { scale, zero_point } = self.intermediate(first + 1 + side)?;
                let (to_narrow, clip) = (multiplier(sums[side] / scale), Bounds::signed(8));
                *term = Term {
                    narrow: Requantize {
                        scale: to_narrow,
                        zero_point: zero_point as i8 as i32,
                        clip,
                    },
                    widen: multiplier(scale / self.intermediate(first)?.scale),
                };
            }
            narrow.norm_scales[gate] = self.weight(&weights.norms, gate)?;
        }
        let state = f64::from(self.of(self.layer.state)?.scale);
        let projected = f64::from(self.projection_weight()?) * UNIT / state;
        Ok(Narrow { projection: self.projection(projected as f32)?, ..narrow })
    }

    fn wide(&self) -> Result<Wide> {
        let (weights, state) = (&self.layer.weights, self.of(self.layer.state)?);
        if weights.projection.is_some()
            || !weights.norms.is_empty()
            || !weights.peepholes.is_empty()
        {
            return Err(unsupported!(
                "an int16 LSTM takes no projection, peepholes or layer normalisation"
            ));
        }
        let zero_points = [self.of(self.layer.input)?.zero_point, state.zero_point];
        ensure!(zero_points == [0, 0], "int16 values cannot have a zero point");
        let mut gates = [[Multiplier::default(); 2]; 4];
        for (gate, scales) in gates.iter_mut().enumerate() {
            // Unlike the 8-bit layers, this one multiplies its scales as doubles.
            *scales = self.factors(gate)?.map(|[weight, value]| {
                Multiplier::from_real(f64::from(weight) * f64::from(value) / f64::from(LEVEL))
            });
        }
        let over = |scale: f32| Multiplier::from_real(UNIT * UNIT / f64::from(scale));
        Ok(Wide {
            gates,
            cells: self.cells()?,
            kept: Multiplier::from_real(UNIT),
            added: over(self.cell_scale()?),
            hidden: Requantize {
                scale: over(state.scale),
                zero_point: 0,
                clip: Bounds::signed(16),
            },
        })
    }

    fn cell_scale(&self) -> Result<f32> {
        Ok(self.of(self.layer.cells.ok_or_else(|| invalid!("the layer has no cells"))?)?.scale)
    }

    fn cells(&self) -> Result<Cells> {
        let scale = self.cell_scale()?;
        let power =
            power_of_two(scale).filter(|power| (-15..=-9).contains(power)).ok_or_else(|| {
                invalid!("the cells' scale must be a power of two from 2^-15 to 2^-9, not {scale}")
            })?;
        let clip = clip(self.layer.settings.cell_clip / scale, 16);
        Ok(Cells { integer_bits: (15 + power) as u32, clip })
    }

    fn projection(&self, scale: f32) -> Result<Requantize> {
        Ok(Requantize {
            scale: multiplier(scale),
            zero_point: self.of(self.layer.state)?.zero_point,
            clip: clip(self.layer.settings.projection_clip / self.of(self.result)?.scale, 8),
        })
    }

    /// The scales of a gate's sums with the input and with the state.
    fn sums(&self, gate: usize) -> Result<[f32; 2]> {
        Ok(self.factors(gate)?.map(|[weight, value]| weight * value))
    }

    /// The scales of the weights and of the values in each of those sums.
    fn factors(&self, gate: usize) -> Result<[[f32; 2]; 2]> {
        let Recurrent { input, state, weights, .. } = self.layer;
        Ok([
            [self.weight(&weights.input, gate)?, self.of(*input)?.scale],
            [self.weight(&weights.recurrent, gate)?, self.of(*state)?.scale],
        ])
    }

    fn weight(&self, parts: &[TensorId], gate: usize) -> Result<f32> {
        weight_scale(self.node, parts.get(gate))
    }

    fn peephole(&self, gate: usize) -> Result<f32> {
        self.weight(&self.layer.weights.peepholes, gate.wrapping_sub(1))
    }

    fn projection_weight(&self) -> Result<f32> {
        weight_scale(self.node, self.layer.weights.projection.as_ref())
    }

    fn intermediate(&self, position: usize) -> Result<Affine> {
        let affine = self.layer.settings.intermediates[position];
        affine.ok_or_else(|| invalid!("intermediate {position} has no valid scale and zero point"))
    }

    fn of(&self, id: TensorId) -> Result<Affine> {
        self.node.info(id).affine()
    }
}

/// Bounds of this many steps about 0. Under one step, there are only those of the type.
fn clip(steps: f32, bits: usize) -> Bounds {
    let limits = Bounds::signed(bits);
    match limits.apply(steps as i32) {
        0 => limits,
        steps => Bounds { min: -steps, max: steps },
    }
}
