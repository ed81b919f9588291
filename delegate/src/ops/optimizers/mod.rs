//! Optimisers, which update variables in place. A dense op and its sparse twin share one rule.

mod job;
mod number;
mod rules;

use alloc::vec::Vec;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ops::variable::Variable;
use flexlite_runtime::{
    Complex, DynamicCall, DynamicOp, Element, Form, Result, Tensor, TypedBy, Types, ensure,
    invalid, with_element,
};
use half::{bf16, f16};
use smallvec::SmallVec;

use self::job::{Job, MOST_VARIABLES};
use self::number::Stored;

type Rule = fn(&Job, &mut [Tensor]) -> Result<()>;

/// Each line is a rule, its number of variables, its types, and the ops that apply it.
macro_rules! rows {
    ($($rule:ident, $variables:literal, $types:ident: $($name:literal),+;)*) => {
        &[$($(rows!(@$types $rule $name).typed_by(TypedBy::Input($variables))),+),*]
    };
    (@wide $($row:tt)*) => { rows!(@[f32, f64] $($row)*) };
    (@real $($row:tt)*) => { rows!(@[f32, f64, f16, bf16] $($row)*) };
    (@any $($row:tt)*) => { rows!(@[f32, f64, f16, bf16, Complex<f32>, Complex<f64>] $($row)*) };
    (@[$($rust:ty),*] $rule:ident $name:literal) => {
        KernelRow::new(concat!("Resource", $name), Types::of(&[$(<$rust>::TYPE),*]), |node| {
            let rule = with_element!(node.op.get("T")?, [$($rust),*], |T| {
                rules::$rule::<<T as Stored>::Number> as Rule
            })?;
            Optimizer::lower(node, rule)
        })
    };
}

/// The rows of this family.
pub const ROWS: &[KernelRow] = rows! {
    gradient_descent, 1, any: "ApplyGradientDescent";
    proximal_descent, 1, wide: "ApplyProximalGradientDescent", "SparseApplyProximalGradientDescent";
    momentum, 2, any: "ApplyMomentum", "SparseApplyMomentum";
    keras_momentum, 2, any: "ApplyKerasMomentum", "SparseApplyKerasMomentum";
    adagrad, 2, any: "ApplyAdagrad", "SparseApplyAdagrad", "ApplyAdagradV2", "SparseApplyAdagradV2";
    proximal_adagrad, 2, wide: "ApplyProximalAdagrad", "SparseApplyProximalAdagrad";
    dual_averaging, 3, wide: "ApplyAdagradDA", "SparseApplyAdagradDA";
    adadelta, 3, any: "ApplyAdadelta", "SparseApplyAdadelta";
    rms_prop, 3, any: "ApplyRMSProp", "SparseApplyRMSProp";
    centered_rms_prop, 4, any: "ApplyCenteredRMSProp", "SparseApplyCenteredRMSProp";
    adam, 3, any: "ApplyAdam";
    amsgrad, 4, real: "ApplyAdamWithAmsgrad";
    adamax, 3, real: "ApplyAdaMax";
    ftrl, 3, real: "ApplyFtrl", "SparseApplyFtrl", "ApplyFtrlV2", "SparseApplyFtrlV2";
    add_sign, 2, real: "ApplyAddSign";
    power_sign, 2, real: "ApplyPowerSign";
};

/// Inputs: handles to variables, then a gradient, scalars and perhaps indices in the op's order.
struct Optimizer {
    rule: Rule,
    variables: usize,
    gradient: usize,
    indices: Option<usize>,
    scalars: Vec<usize>,
    option: bool,
}

impl Optimizer {
    fn lower(node: &mut KernelNode, rule: Rule) -> Result<()> {
        let op = node.op;
        let arguments = &op.definition().input_arg;
        let find = |name| arguments.iter().position(|argument| argument.name == name);
        let variables =
            arguments.iter().take_while(|argument| argument.type_attr.is_empty()).count();
        let gradient =
            find("grad").or(find("delta")).ok_or_else(|| invalid!("it has no gradient"))?;
        let indices = find("indices");
        let scalars =
            (variables..arguments.len()).filter(|&at| at != gradient && Some(at) != indices);
        let option = op.get_or("use_nesterov", false)?
            || op.get_or("update_slots", false)?
            || op.get_or("multiply_linear_by_lr", false)?;
        let scalars = scalars.collect();
        node.lower_to(Form::dynamic(Self { rule, variables, gradient, indices, scalars, option }))
    }

    fn job<'a>(&self, call: &mut DynamicCall<'_, 'a>) -> Result<Job<'a>> {
        let scalar = |&position: &usize| {
            let value = call.input(position)?;
            ensure!(value.shape().is_empty(), "input {position} must be a scalar, not {value}");
            Ok(value)
        };
        let scalars = self.scalars.iter().map(scalar).collect::<Result<_>>()?;
        let gradient = call.input(self.gradient)?;
        let indices = self.indices.map(|position| call.input(position)).transpose()?;
        if let Some(indices) = &indices {
            ensure!(
                Some(indices.shape()) == gradient.shape().get(..1),
                "the indices must be a vector with one for each row of {gradient}, not {indices}"
            );
        }
        Ok(Job { cpu: call.invocation.cpu, scalars, gradient, indices, option: self.option })
    }
}

impl DynamicOp for Optimizer {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let job = self.job(call)?;
        // The values leave their variables while they change, and return even after an error.
        let mut values = SmallVec::<[Tensor; MOST_VARIABLES]>::new();
        let taken =
            (0..self.variables).try_for_each(|position| {
                let value = Variable::of(call, position)?.value.take();
                values.push(value.ok_or_else(|| {
                    invalid!("variable {position} has no value, or is given twice")
                })?);
                call.pool().make_unique(&mut values[position])
            });
        let result =
            taken.and_then(|()| job.check(&values)).and_then(|()| (self.rule)(&job, &mut values));
        for (position, value) in values.into_iter().enumerate() {
            Variable::of(call, position)?.value = Some(value);
        }
        result
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.job(call).map(drop)
    }
}
