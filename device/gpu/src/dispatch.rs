//! Describes a shader's work, before any buffer or pipeline exists.

use std::fmt::Display;
use std::sync::Arc;

use flexlite_runtime::kernels::elementwise::tiles::{Axis, Walk};
use flexlite_runtime::kernels::{activation::Bounds, rescale::Multiplier, window};
use flexlite_runtime::{ElementType, TensorId};

/// Bytes that a shader reads.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    /// A constant of the graph.
    Constant(TensorId),
    /// A table, or a value that follows from shapes.
    Data(Arc<[u8]>),
    /// A tensor that exists before the stage runs.
    Given(TensorId),
    /// What dispatches write, by its number.
    Computed(usize),
}

impl Value {
    pub fn data<T: bytemuck::Pod>(values: &[T]) -> Self {
        Self::Data(bytemuck::cast_slice(values).into())
    }
}

/// A member of the uniform `p`.
#[derive(Clone, Copy)]
pub enum Field {
    /// Its type in WGSL, and its bits.
    Scalar(&'static str, u32),
    /// Its type in WGSL, and its bits.
    Vector(&'static str, [u32; 4]),
}

macro_rules! fields {
    ($($rust:ty => $kind:ident($wgsl:literal), |$value:ident| $bits:expr;)*) => {$(
        impl From<$rust> for Field {
            fn from($value: $rust) -> Self {
                Self::$kind($wgsl, bytemuck::cast($bits))
            }
        }
    )*};
}

fields! {
    u32 => Scalar("u32"), |value| value;
    i32 => Scalar("i32"), |value| value;
    f32 => Scalar("f32"), |value| value;
    [u32; 4] => Vector("vec4u"), |value| value;
    Multiplier => Vector("vec4i"), |value| [value.multiplier, value.shift, 0, 0];
}

/// WGSL, with the uniforms and the inputs that it names.
///
/// An input `x` is read by `x_1(index)` and `x_4(group)`, where a group is four neighbouring
/// elements. Floats come as `f32`, and all other types as `i32`. A line with `#` in it stands for
/// four, with the numbers 0 to 3 in its place.
#[derive(Clone, Default)]
pub struct Code {
    pub text: String,
    pub fields: Vec<(String, Field)>,
    pub inputs: Vec<(String, Value, ElementType)>,
}

impl Code {
    pub fn new(parts: &[&str]) -> Self {
        Self { text: parts.concat(), ..Self::default() }
    }

    /// Adds a declaration. Each that differs makes another pipeline, which a field does not.
    pub fn declare(mut self, declaration: impl Display) -> Self {
        self.text += &format!("{declaration}\n");
        self
    }

    pub fn constant(self, name: &str, value: impl Display) -> Self {
        self.declare(format_args!("const {name} = {value};"))
    }

    pub fn field(mut self, name: &str, value: impl Into<Field>) -> Self {
        self.fields.push((name.into(), value.into()));
        self
    }

    pub fn sizes<const N: usize>(self, sizes: [(&str, u32); N]) -> Self {
        sizes.into_iter().fold(self, |code, (name, size)| code.field(name, size))
    }

    /// Adds the fields `min` and `max`.
    pub fn bounds(self, bounds: Bounds) -> Self {
        self.field("min", bounds.min).field("max", bounds.max)
    }

    /// Adds a field for each number of a window's axis, such as `rows_stride`.
    pub fn axis(self, name: &str, axis: window::Axis) -> Self {
        let window::Axis { input, output, size, stride, dilation, padding } = axis;
        let names = ["input", "output", "size", "stride", "dilation", "padding"];
        let parts = names.into_iter().zip([input, output, size, stride, dilation, padding]);
        parts.fold(self, |code, (part, value)| code.field(&format!("{name}_{part}"), value))
    }

    pub fn input(mut self, name: &str, value: Value, element: ElementType) -> Self {
        self.inputs.push((name.into(), value, element));
        self
    }
}

/// What a [`Map`] reads for each result.
#[derive(Clone)]
pub struct Operand {
    /// `None` is what the shader has just computed.
    pub value: Option<Value>,
    pub element: ElementType,
    /// `None` if it has an element for each result, in order.
    pub walk: Option<Walk>,
}

impl Operand {
    pub fn dense(value: Value, element: ElementType) -> Self {
        Self { value: Some(value), element, walk: None }
    }

    /// The elements from `start` on, along at most three axes of a size and a stride each,
    /// innermost first.
    pub fn walked(value: Value, element: ElementType, start: usize, axes: &[[u32; 2]]) -> Self {
        let axes = axes.iter().map(|&[size, stride]| Axis { size, stride });
        let walk = Walk::new(start, &Vec::from_iter(axes.filter(|axis| axis.size > 1)));
        Self { value: Some(value), element, walk: Some(walk.expect("three axes always fit")) }
    }
}

/// An element-wise function, which a shader applies to its results before it stores them.
#[derive(Clone)]
pub struct Map {
    /// Its fields and inputs. The expression puts `$` before their names.
    pub code: Code,
    /// The results for `group`, from vectors `a`, `b`, `c` and `d` of the operands.
    pub expression: String,
    pub operands: Vec<Operand>,
    pub result: ElementType,
}

/// How a shader writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    /// Every group of its output, by `store(group, vector)`. Maps can follow.
    Everything,
    /// Some groups, in the same way.
    Groups,
    /// Some elements, by `store(index, scalar)`.
    Elements,
}

/// One call of a shader.
pub struct Dispatch {
    /// Defines `run(thread)`, which may be called for more threads than `p.threads`.
    pub code: Code,
    pub threads: u32,
    pub writes: Writes,
    /// The type of what the code computes.
    pub element: ElementType,
    pub maps: Vec<Map>,
    /// The number of the [`Value::Computed`] that it writes.
    pub output: usize,
    /// The error that the code raises by `fail(value)`.
    pub fault: Option<&'static str>,
    /// Whether it lays out weights, and so runs only once if those are constant.
    pub packs: bool,
    /// What it is called in a profile.
    pub name: &'static str,
    /// The step of the plan that it stands for.
    pub step: usize,
}

impl Dispatch {
    /// What it reads, once for each time that it does.
    pub fn reads(&self) -> impl Iterator<Item = &Value> {
        let codes = [&self.code].into_iter().chain(self.maps.iter().map(|map| &map.code));
        let operands = self.maps.iter().flat_map(|map| &map.operands);
        let inputs = codes.flat_map(|code| &code.inputs).map(|(_, value, _)| value);
        inputs.chain(operands.filter_map(|operand| operand.value.as_ref()))
    }

    /// The type of what it stores.
    pub fn result(&self) -> ElementType {
        self.maps.last().map_or(self.element, |map| map.result)
    }
}
