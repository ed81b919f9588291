//! Spells float builtin ops as TensorFlow's, for drivers that know no others.

use alloc::{string::ToString, sync::Arc, vec, vec::Vec};
use core::any::{Any, TypeId};

use flexlite_runtime::ElementType::{self, F32, I32, I64};
use flexlite_runtime::kernels::{activation::Activation, window::Padding};
use flexlite_runtime::ops::conv::{Convolution, FilterOrder, Slide, Sweep};
use flexlite_runtime::ops::elementwise::{Binary, Unary, functions as f};
use flexlite_runtime::ops::pool::{Pool, Pooling, Window};
use flexlite_runtime::ops::reduce::{Mean, Reduce};
use flexlite_runtime::ops::reshape::{ExpandDims, Reshape, Squeeze};
use flexlite_runtime::ops::{
    fold::Reduction, join::Concat, normalize::Softmax, pad::Pad, rearrange::Transpose,
};
use flexlite_runtime::{
    Budget, Builder, Element, Error, Form, Graph, Node, Result, Tensor, TensorId, unsupported,
};

use super::{Attribute, Operation, definition};

macro_rules! by_function {
    ($($function:ident $name:literal)*) => { &[$((TypeId::of::<f::$function>(), $name)),*] };
}

const FUNCTIONS: &[(TypeId, &str)] = by_function! {
    Add "AddV2" Sub "Sub" Mul "Mul" Div "RealDiv" Pow "Pow" Maximum "Maximum" Minimum "Minimum"
    SquaredDifference "SquaredDifference" Atan2 "Atan2" FloorDiv "FloorDiv" FloorMod "FloorMod"
    Abs "Abs" Neg "Neg" Sign "Sign" Square "Square" Sqrt "Sqrt" Rsqrt "Rsqrt" Exp "Exp" Log "Log"
    Sin "Sin" Cos "Cos" Floor "Floor" Ceil "Ceil" Round "Round" Elu "Elu" Logistic "Sigmoid" Tanh "Tanh"
};

/// The TensorFlow ops that compute what one builtin node does. Each reads the one before it.
pub struct Twins(Vec<(Operation, Vec<Operand>)>);

enum Operand {
    /// A tensor of the graph.
    Given(TensorId),
    /// The result of the op before.
    Previous,
    Constant(Tensor),
    /// A constant with its first axis moved to the end, and then this shape.
    Filter(Tensor, [usize; 4]),
}

use Operand::{Given, Previous};

impl Twins {
    /// The twins of a node, or why it has none. This moves no weights yet.
    pub fn of(graph: &Graph, node: &Node) -> Result<Self> {
        let is = |id: &TensorId, types: &[ElementType]| types.contains(&graph[*id].element);
        let inputs = Vec::from_iter(node.reads());
        let is_float = matches!(&node.outputs[..], [output] if is(output, &[F32]))
            && node.inputs.first().is_some_and(|first| first.is_some_and(|id| is(&id, &[F32])))
            && inputs.iter().all(|id| is(id, &[F32, I32, I64]));
        if !is_float {
            return Err(unsupported!("only float32 builtin ops have TensorFlow twins"));
        }
        let mut chain = Chain { graph, inputs, twins: Self(Vec::new()) };
        chain.spell(&node.form)?;
        if chain.twins.0.is_empty() { Err(no_twin()) } else { Ok(chain.twins) }
    }

    /// The ops, in order.
    pub fn ops(&self) -> impl Iterator<Item = &Operation> {
        self.0.iter().map(|(op, _)| op)
    }

    /// Appends them to the graph, in place of the node that they were made for.
    pub fn append(self, graph: &mut Graph, node: Node, budget: &Budget) -> Result<()> {
        let mut builder = Builder::new(graph, node.inputs, node.outputs, node.origin, budget);
        let (mut previous, count) = (None, self.0.len());
        for (position, (op, operands)) in self.0.into_iter().enumerate() {
            let mut inputs = Vec::new();
            for operand in operands {
                inputs.push(match operand {
                    Given(id) => Some(id),
                    Previous => previous,
                    Operand::Constant(value) => Some(builder.constant(value)),
                    Operand::Filter(value, shape) => {
                        Some(builder.constant(outputs_last(&value, &shape, budget)?))
                    }
                });
            }
            let output =
                if position + 1 == count { builder.output(0)? } else { builder.tensor(F32) };
            builder.add(Form::Delegated(flexlite_runtime::widen!(Arc::new(op))), inputs, [output]);
            previous = Some(output);
        }
        Ok(())
    }
}

fn outputs_last(filter: &Tensor, shape: &[usize], budget: &Budget) -> Result<Tensor> {
    let (mut moved, rows) = (Tensor::zeros(F32, shape, budget)?, filter.shape()[0]);
    let values: &[f32] = filter.as_slice()?;
    for (column, slots) in moved.as_mut_slice()?.chunks_mut(rows.max(1)).enumerate() {
        let column = values[column..].iter().step_by(values.len() / rows);
        slots.iter_mut().zip(column).for_each(|(slot, value): (&mut f32, _)| *slot = *value);
    }
    Ok(moved)
}

fn no_twin() -> Error {
    unsupported!("it has no TensorFlow twin")
}

fn constant<T: Element>(shape: &[usize], values: &[T]) -> Result<Operand> {
    Tensor::from_slice(shape, values, &Budget::default()).map(Operand::Constant)
}

fn padding(down: Padding, across: Padding) -> Result<Attribute> {
    match (down, across) {
        (Padding::Same, Padding::Same) => Ok("SAME".into()),
        (Padding::Valid, Padding::Valid) => Ok("VALID".into()),
        _ => Err(no_twin()),
    }
}

struct Chain<'a> {
    graph: &'a Graph,
    /// Those that are present; there is at least one.
    inputs: Vec<TensorId>,
    twins: Twins,
}

impl Chain<'_> {
    fn push(
        &mut self,
        name: &str,
        operands: Vec<Operand>,
        set: &[(&str, Attribute)],
    ) -> Result<()> {
        let element = |operand: &Operand| match operand {
            Given(id) => self.graph[*id].element,
            Previous => F32,
            Operand::Constant(value) | Operand::Filter(value, _) => value.element(),
        };
        let types = Vec::from_iter(operands.iter().map(element));
        let set = set.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
        let definition = definition(name).ok_or_else(no_twin)?;
        let op = Operation::new(definition, set, &types, &Budget::default())?;
        self.twins.0.push((op, operands));
        Ok(())
    }

    /// An op with the node's own inputs.
    fn same(&mut self, name: &str, set: &[(&str, Attribute)]) -> Result<()> {
        self.push(name, self.inputs.iter().copied().map(Given).collect(), set)
    }

    /// The result so far.
    fn latest(&self) -> Operand {
        if self.twins.0.is_empty() { Given(self.inputs[0]) } else { Previous }
    }

    fn with_scalar(&mut self, name: &str, value: f32) -> Result<()> {
        self.push(name, vec![self.latest(), constant(&[], &[value])?], &[])
    }

    fn clamp(&mut self, activation: Activation) -> Result<()> {
        match activation {
            Activation::NONE => Ok(()),
            Activation::RELU => self.push("Relu", vec![self.latest()], &[]),
            Activation::RELU6 => self.push("Relu6", vec![self.latest()], &[]),
            Activation { min, max } => {
                self.with_scalar("Maximum", min)?;
                self.with_scalar("Minimum", max)
            }
        }
    }

    fn function(&mut self, function: &dyn Any) -> Result<()> {
        let row = FUNCTIONS.iter().find(|row| row.0 == function.type_id());
        self.same(row.ok_or_else(no_twin)?.1, &[])
    }

    fn spell(&mut self, form: &Form) -> Result<()> {
        if let Some(layer) = form.downcast::<Convolution>() {
            self.layer(layer)
        } else if let Some(binary) = form.downcast::<Binary>() {
            self.function(binary.function)?;
            self.clamp(binary.constants.activation)
        } else if let Some(unary) = form.downcast::<Unary>() {
            self.unary(unary)
        } else if let Some(pool) = form.downcast::<Pool>() {
            self.pool(pool)
        } else if let Some(&Softmax { beta, is_logarithmic }) = form.downcast() {
            if beta != 1.0 {
                self.with_scalar("Mul", beta)?;
            }
            self.push(
                if is_logarithmic { "LogSoftmax" } else { "Softmax" },
                vec![self.latest()],
                &[],
            )
        } else if let Some(&Mean { keep_dims }) = form.downcast() {
            self.same("Mean", &[("keep_dims", keep_dims.into())])
        } else if let Some(&Reduce { reduction, keep_dims }) = form.downcast() {
            let name = match reduction {
                Reduction::Sum => "Sum",
                Reduction::Product => "Prod",
                Reduction::Max => "Max",
                Reduction::Min => "Min",
                _ => return Err(no_twin()),
            };
            self.same(name, &[("keep_dims", keep_dims.into())])
        } else if let Some(Squeeze { axes }) = form.downcast() {
            let axes = Attribute::List(axes.iter().map(|&axis| axis.into()).collect());
            self.same("Squeeze", &[("squeeze_dims", axes)])
        } else if let Some(Pad) = form.downcast() {
            self.same(if self.inputs.len() == 3 { "PadV2" } else { "Pad" }, &[])
        } else if let Some(Reshape) = form.downcast() {
            self.same("Reshape", &[])
        } else if let Some(ExpandDims) = form.downcast() {
            self.same("ExpandDims", &[])
        } else if let Some(Transpose) = form.downcast() {
            self.same("Transpose", &[])
        } else if let Some(Concat) = form.downcast() {
            self.same("ConcatV2", &[])
        } else {
            Err(no_twin())
        }
    }

    fn unary(&mut self, unary: &Unary) -> Result<()> {
        if unary.is::<f::Clamp>() {
            self.clamp(unary.constants.activation)
        } else if unary.is::<f::LeakyRelu>() {
            self.same("LeakyRelu", &[("alpha", unary.constants.parameter.into())])
        } else if unary.is::<f::HardSwish>() {
            self.with_scalar("AddV2", 3.0)?;
            self.clamp(Activation::RELU6)?;
            self.push("Mul", vec![Previous, Given(self.inputs[0])], &[])?;
            self.with_scalar("RealDiv", 6.0)
        } else {
            self.function(unary.function)
        }
    }

    fn pool(&mut self, Pool { pooling, windows, activation }: &Pool) -> Result<()> {
        let name = match pooling {
            Pooling::Average => "AvgPool",
            Pooling::Max => "MaxPool",
            Pooling::RootMeanSquare => return Err(no_twin()),
        };
        let &[
            Window::POINT,
            down @ Window { dilation: 1, .. },
            across @ Window { dilation: 1, .. },
            Window::POINT,
        ] = &windows[..]
        else {
            return Err(no_twin());
        };
        let set = [
            ("ksize", [1, down.size, across.size, 1].into()),
            ("strides", [1, down.stride, across.stride, 1].into()),
            ("padding", padding(down.padding, across.padding)?),
        ];
        self.same(name, &set)?;
        self.clamp(*activation)
    }

    fn layer(&mut self, layer: &Convolution) -> Result<()> {
        let graph = self.graph;
        let &[input, filter, ..] = &self.inputs[..] else { return Err(no_twin()) };
        let (sizes, weights) = (&graph[input].stated_shape[..], &graph[filter].stated_shape[..]);
        match (layer.sweep, weights) {
            (Sweep::Image { order, slides }, _) => self.convolution(order, slides, filter)?,
            (Sweep::Rows { keeps_axes: true }, [_, _]) if sizes.len() > 2 => {
                let operands = vec![Given(input), Given(filter)];
                self.push("BatchMatMulV2", operands, &[("adj_y", true.into())])?
            }
            (Sweep::Rows { keeps_axes }, &[_, depth]) if !keeps_axes || sizes.len() == 2 => {
                if !matches!(sizes, &[_, own] if own == depth) {
                    let rows = constant(&[2], &[-1, depth as i32])?;
                    self.push("Reshape", vec![Given(input), rows], &[])?;
                }
                let operands = vec![self.latest(), Given(filter)];
                self.push("MatMul", operands, &[("transpose_b", true.into())])?
            }
            (Sweep::Matrices { transposes_input, transposes_filter }, _) => {
                let set = [("adj_x", transposes_input.into()), ("adj_y", transposes_filter.into())];
                self.push("BatchMatMulV2", vec![Given(input), Given(filter)], &set)?
            }
            _ => return Err(no_twin()),
        }
        if let Some(&bias) = self.inputs.get(2) {
            match graph[bias].stated_shape[..] {
                [0] => {}
                [_] => self.push("BiasAdd", vec![Previous, Given(bias)], &[])?,
                _ => return Err(no_twin()),
            }
        }
        self.clamp(layer.activation)
    }

    fn convolution(
        &mut self,
        order: FilterOrder,
        [down, across]: [Slide; 2],
        filter: TensorId,
    ) -> Result<()> {
        let (input, filter) = (self.inputs[0], self.graph[filter].constant.clone());
        let filter = filter.ok_or_else(|| unsupported!("its filter is not a constant"))?;
        let (name, shape) = match (order, filter.shape(), &self.graph[input].stated_shape[..]) {
            (FilterOrder::OutputsFirst, &[outputs, height, width, depth], &[_, _, _, channels])
                if depth == channels =>
            {
                ("Conv2D", [height, width, depth, outputs])
            }
            (
                FilterOrder::Depthwise,
                &[1, height, width, outputs],
                &[_, _, _, channels @ (1..)],
            ) if outputs % channels == 0 => {
                ("DepthwiseConv2dNative", [height, width, channels, outputs / channels])
            }
            _ => return Err(no_twin()),
        };
        let set = [
            ("strides", [1, down.stride, across.stride, 1].into()),
            ("dilations", [1, down.dilation, across.dilation, 1].into()),
            ("padding", padding(down.padding, across.padding)?),
        ];
        self.push(name, vec![Given(input), Operand::Filter(filter, shape)], &set)
    }
}
