//! Ops that update a variable in place, in time proportional to the update.

use alloc::{sync::Arc, vec::Vec};

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{self, *};
use flexlite_runtime::ops::scatter::{UpdateNd, scatter_rows};
use flexlite_runtime::ops::variable::{AssignVariable, Variable};
use flexlite_runtime::steps::{locate::Outside, rows::Combine};
use flexlite_runtime::type_sets::{NUMBERS, REALS};
use flexlite_runtime::{DynamicCall, DynamicOp, Form, Graph, Instance, Node, Op, Operand, Planner};
use flexlite_runtime::{Result, Routine, TensorInfo, TypedBy, Types, ensure, shape::Shape};

use super::variable::read;
use crate::ops::movement::index::{UpdateRows, bad_indices, index_vectors};
use crate::ops::movement::slice::{UpdateStridedSlice, brackets};

const REPLACED: Types = Types::PLAIN.and(&[String]);
const VALUE: TypedBy = TypedBy::Input(1);
const UPDATES: TypedBy = TypedBy::Input(2);

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("AssignAddVariableOp", NUMBERS, |node| update(node, Whole(Combine::ADD))).typed_by(VALUE),
    KernelRow::new("AssignSubVariableOp", NUMBERS, |node| update(node, Whole(Combine::SUBTRACT))).typed_by(VALUE),
    KernelRow::new("ResourceScatterAdd", NUMBERS, |node| rows(node, Combine::ADD)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterSub", NUMBERS, |node| rows(node, Combine::SUBTRACT)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterMul", NUMBERS, |node| rows(node, Combine::MULTIPLY)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterDiv", NUMBERS, |node| rows(node, Combine::DIVIDE)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterMin", REALS, |node| rows(node, Combine::MIN)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterMax", REALS, |node| rows(node, Combine::MAX)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterUpdate", REPLACED, |node| rows(node, Combine::REPLACE)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterNdAdd", Types::PLAIN, |node| slices(node, Combine::ADD)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterNdSub", NUMBERS, |node| slices(node, Combine::SUBTRACT)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterNdMin", REALS, |node| slices(node, Combine::MIN)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterNdMax", REALS, |node| slices(node, Combine::MAX)).typed_by(UPDATES),
    KernelRow::new("ResourceScatterNdUpdate", REPLACED, |node| slices(node, Combine::REPLACE)).typed_by(UPDATES),
    KernelRow::new("ResourceStridedSliceAssign", REPLACED.and(&[F8E4M3, F8E5M2, Resource]), |node| update(node, UpdateStridedSlice(brackets(node.op)?))).typed_by(TypedBy::Input(4)),
];

fn rows(node: &mut KernelNode, combine: Combine) -> Result<()> {
    update(node, UpdateRows { combine, outside: Outside::FAIL })
}

fn slices(node: &mut KernelNode, combine: Combine) -> Result<()> {
    node.inputs[1] = Some(index_vectors(node, node.input(1)?));
    update(node, UpdateNd { combine, outside: bad_indices(node.op)? })
}

/// Applies an op that gives a changed copy of its first input to the variable in that place. The
/// last input has the variable's type.
fn update(node: &mut KernelNode, op: impl Op) -> Result<()> {
    let (form, mut inputs) = (Form::from(op), node.inputs.clone());
    let element = node.input_info(inputs.len() - 1)?.element;
    if element == String {
        inputs[0] = Some(read(node, element)?);
        let inputs = [node.input(0)?, node.compute(form, inputs, element)];
        return node.lower_with(Form::dynamic(AssignVariable), inputs);
    }
    let mut graph = Graph::default();
    inputs[0] = Some(graph.add_tensor(TensorInfo { state: Some(0), ..element.into() }));
    for id in inputs[1..].iter_mut().flatten() {
        *id = graph.add_tensor(node.info(*id).element);
        graph.inputs.push(*id);
    }
    graph.nodes.push(Node { form, inputs, outputs: Vec::new(), origin: node.origin.clone() });
    node.lower_to(Form::dynamic(InPlace { routine: Routine::new(graph), element }))
}

/// Runs a graph whose state is the variable that the first input names, on the other inputs.
struct InPlace {
    routine: Arc<Routine>,
    element: ElementType,
}

impl DynamicOp for InPlace {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let origin = call.origin();
        let checked = Variable::of(call, 0).and_then(|variable| {
            let (given, own) = (self.element, variable.assigned()?.element());
            ensure!(own == given, "a variable of {own} cannot take {given}");
            Ok(variable.value.take())
        });
        let mut value = checked.map_err(|error| error.within(origin))?;
        let start = || (Instance::new(self.routine.clone()), Vec::new());
        let result = call.with_state(start, |call, (instance, operands)| {
            operands.extend(call.inputs[1..].iter_mut().filter_map(Option::take));
            instance.run_on(&mut value, call.invocation, operands)
        });
        Variable::of(call, 0)?.value = value;
        result
    }

    fn rehearse(&self, _: &mut DynamicCall) -> Result<()> {
        Ok(())
    }

    fn is_transparent(&self) -> bool {
        true
    }
}

/// Inputs: state, and a tensor of the same shape to join to it.
struct Whole(Combine);

impl Op for Whole {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (state, value) = (node.state(0)?, node.input(1)?);
        value.expect_shape(&state.shape)?;
        let first =
            Operand { element: U32, shape: Shape::new(), storage: node.data(&[0u32]), info: None };
        scatter_rows(node, &value, &first, &state.shape, self.0, &state)
    }
}
