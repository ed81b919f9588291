//! Comparisons, choices and checks that take more than one function.

use alloc::string::String;

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::number::Convert;
use flexlite_runtime::ops::elementwise::functions::{Equal, NotEqual};
use flexlite_runtime::ops::elementwise::{Binary, Select, StringsEqual};
use flexlite_runtime::{
    Bool, DynamicCall, DynamicOp, ElementType, Form, Op, Planner, Result, Tensor,
};
use flexlite_runtime::{ensure, shape, with_element};
use half::{bf16, f16};

use super::element;

pub fn equality(node: &mut KernelNode, is_negated: bool) -> Result<()> {
    let (numbers, strings) =
        (Binary::new(if is_negated { &NotEqual } else { &Equal }), StringsEqual { is_negated });
    let form = match (element(node)?, node.op.get("incompatible_shape_error")?) {
        (ElementType::String, true) => Form::dynamic(strings),
        (ElementType::String, false) => Form::dynamic(IfShapesFit(strings, is_negated.into())),
        (_, true) => numbers.into(),
        (_, false) => IfShapesFit(numbers, is_negated.into()).into(),
    };
    node.lower_to(form)
}

/// A comparison, and the scalar that it gives for shapes that do not broadcast.
struct IfShapesFit<Comparison>(Comparison, Bool);

impl Op for IfShapesFit<Binary> {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        match shape::broadcast(&node.input(0)?.shape, &node.input(1)?.shape) {
            Ok(_) => self.0.plan(node),
            Err(_) => node.known_output(0, Tensor::from_slice(&[], &[self.1], node.budget())?),
        }
    }

    fn takes_linear_time(&self) -> bool {
        true
    }
}

impl DynamicOp for IfShapesFit<StringsEqual> {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        match shape::broadcast(call.input(0)?.shape(), call.input(1)?.shape()) {
            Ok(_) => self.0.run(call),
            Err(_) => call.output(0, &[]).map(|output| output.fill(self.1)),
        }
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }

    fn is_pure(&self) -> bool {
        true
    }
}

pub fn select(node: &mut KernelNode, broadcasts: bool) -> Result<()> {
    if node.input_info(1)?.element != ElementType::Variant {
        return node.lower_to(if broadcasts { Select::Broadcasting } else { Select::ByRows });
    }
    // A variant holds one object, so it is chosen whole.
    node.run_with(|call| {
        let is_first = bool::from(call.input(0)?.scalar::<Bool>()?);
        let chosen = call.take_input(if is_first { 1 } else { 2 })?;
        call.set_output(0, chosen)
    })
}

pub fn check_numerics(node: &mut KernelNode) -> Result<()> {
    let message = String::from_utf8_lossy(node.op.get("message")?).into();
    node.lower_to(Form::dynamic(CheckFinite { message }))
}

/// Passes its input on, unless that has an infinity or a NaN.
struct CheckFinite {
    message: String,
}

impl DynamicOp for CheckFinite {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let input = call.take_input(0)?;
        let culprit = with_element!(input.element(), [f16, bf16, f32, f64], |T| {
            let mut values = input.as_slice::<T>()?.iter();
            // Without an early exit, the first look is a vector loop.
            let is_sound =
                values.clone().fold(true, |is_sound, value| is_sound & value.is_finite());
            let found = if is_sound { None } else { values.find(|value| !value.is_finite()) };
            found.map_or(0.0, |value| value.convert::<f32>())
        })?;
        ensure!(culprit.is_finite(), "{:?}: the tensor has a value of {culprit}", self.message);
        call.set_output(0, input)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        let input = call.take_input(0)?;
        call.set_output(0, input)
    }
}
