//! Control flow and resource variables.

use alloc::{sync::Arc, vec::Vec};

use crate::ElementType::{self, Bool, I32, Resource};
use crate::model::Vector;
use crate::model::schema::{self, BuiltinOperator as Code};
use crate::ops::control::{Branch, CallOnce, CallSubgraph, While};
use crate::ops::variable::{AssignVariable, ReadVariable, VariableHandle};
use crate::resources::Name;
use crate::{
    Form, Graph, Lowering, OpRow, Result, Routine, TensorId, TypedBy, Types, ensure, invalid,
};

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::WHILE, Types::ANY, lower_while),
    OpRow::builtin(Code::IF, Types::ANY, |node| {
        let options: schema::IfOptions = node.options();
        branch(node, Bool, [options.then_subgraph_index(), options.else_subgraph_index()])
    }),
    OpRow::builtin(Code::STABLEHLO_CASE, Types::ANY, |node| {
        let options: schema::StablehloCaseOptions = node.options();
        branch(node, I32, options.branch_subgraph_indices())
    }),
    OpRow::builtin(Code::STABLEHLO_COMPOSITE, Types::ANY, composite)
        .note("Runs its decomposition."),
    OpRow::builtin(Code::CALL_ONCE, Types::ANY, |node| {
        node.expect_operands(0, 0)?;
        let index = node.options::<schema::CallOnceOptions>().init_subgraph_index();
        let routine = callee(node, index, &[], &[])?;
        node.lower_to(Form::dynamic(CallOnce(routine)))
    }),
    OpRow::builtin(Code::VAR_HANDLE, Types::of(&[Resource]), |node| {
        node.expect_operands(0, 1)?;
        let options: schema::VarHandleOptions = node.options();
        let (container, name) = (options.container().into(), options.shared_name().into());
        node.lower_to(Form::dynamic(VariableHandle(Name::Shared { container, name })))
    })
    .typed_by(TypedBy::Output(0)),
    OpRow::builtin(Code::READ_VARIABLE, Types::ANY, |node| {
        expect_handle(node)?.expect_operands(1, 1)?;
        let shape = node.fixed_shape(node.output(0)?);
        node.lower_to(Form::dynamic(ReadVariable { shape }))
    }),
    OpRow::builtin(Code::ASSIGN_VARIABLE, Types::ANY, |node| {
        expect_handle(node)?.expect_operands(2, 0)?;
        node.lower_to(Form::dynamic(AssignVariable))
    }),
];

fn lower_while(node: &mut Lowering) -> Result<()> {
    let options: schema::WhileOptions = node.options();
    let (carried, results) = operand_types(node)?;
    ensure!(carried == results, "the outputs must have the types of the inputs");
    let condition = callee(node, options.cond_subgraph_index(), &carried, &[Bool])?;
    let body = callee(node, options.body_subgraph_index(), &carried, &carried)?;
    node.lower_to(Form::dynamic(While { condition, body }))
}

fn branch(
    node: &mut Lowering,
    chooser: ElementType,
    subgraphs: impl IntoIterator<Item = i32>,
) -> Result<()> {
    let given = node.input_info(0)?.element;
    ensure!(given == chooser, "input 0 must be {chooser}, not {given}");
    let (inputs, outputs) = operand_types(node)?;
    let branches = subgraphs.into_iter().map(|index| callee(node, index, &inputs[1..], &outputs));
    let branches: Vec<_> = branches.collect::<Result<_>>()?;
    ensure!(!branches.is_empty(), "there are no branches");
    node.lower_to(Form::dynamic(Branch(branches)))
}

fn composite(node: &mut Lowering) -> Result<()> {
    let index = node.options::<schema::StableHLOCompositeOptions>().decomposition_subgraph_index();
    let (inputs, outputs) = operand_types(node)?;
    if let Some(graph) = node.subgraph_to_inline(index)? {
        check_types(&graph, index, &inputs, &outputs)?;
        return node.inline(graph);
    }
    let routine = callee(node, index, &inputs, &outputs)?;
    node.lower_to(Form::dynamic(CallSubgraph(routine)))
}

fn expect_handle<'a, 'b, 'm>(node: &'a Lowering<'b, 'm>) -> Result<&'a Lowering<'b, 'm>> {
    let element = node.input_info(0)?.element;
    ensure!(matches!(element, Resource | I32), "input 0 must be a resource, not {element}");
    Ok(node)
}

fn operand_types(node: &Lowering) -> Result<(Vec<ElementType>, Vec<ElementType>)> {
    let inputs = (0..node.inputs.len()).map(|position| Ok(node.input_info(position)?.element));
    let outputs = node.outputs.iter().map(|&id| node.info(id).element);
    Ok((inputs.collect::<Result<_>>()?, outputs.collect()))
}

/// The operators of a subgraph that only names a function, and is never compiled.
pub fn operators<'m>(
    node: &Lowering<'_, 'm>,
    index: i32,
) -> Result<Vector<'m, schema::Operator<'m>>> {
    let body = usize::try_from(index).ok().and_then(|index| node.model().subgraphs().get(index));
    Ok(body.ok_or_else(|| invalid!("there is no subgraph {index}"))?.operators())
}

/// A subgraph that must take and give these types.
fn callee(
    node: &Lowering,
    index: i32,
    inputs: &[ElementType],
    outputs: &[ElementType],
) -> Result<Arc<Routine>> {
    let routine = node.subgraph(index)?;
    check_types(routine.graph(), index, inputs, outputs)?;
    Ok(routine)
}

fn check_types(
    graph: &Graph,
    index: i32,
    inputs: &[ElementType],
    outputs: &[ElementType],
) -> Result<()> {
    let check = |side: &str, ids: &[TensorId], types: &[ElementType]| {
        let (count, needed) = (ids.len(), types.len());
        ensure!(count == needed, "subgraph {index} must have {needed} {side}s, not {count}");
        for (position, (&id, &needed)) in ids.iter().zip(types).enumerate() {
            let element = graph[id].element;
            ensure!(
                element == needed,
                "{side} {position} of subgraph {index} must be {needed}, not {element}"
            );
        }
        Ok(())
    };
    check("input", &graph.inputs, inputs)?;
    check("output", &graph.outputs, outputs)
}
