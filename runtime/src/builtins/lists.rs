//! LiteRT's custom ops on tensor lists.

use crate::ElementType::{self, I32, Variant};
use crate::ops::list::ListOp;
use crate::{Form, Lowering, OpRow, Result, Types, ensure, invalid};

const LIST: Types = Types::of(&[Variant]);
const ITEM: Option<ElementType> = None;
const A_LIST: Option<ElementType> = Some(Variant);
const INTS: Option<ElementType> = Some(I32);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::custom("TensorListReserve", Types::of(&[I32]), |node| {
        // The options are no FlexBuffer, only the type's code.
        let code = node.custom_options().first();
        let element = code.and_then(|&code| ElementType::from_code(code.into()));
        let element = element.ok_or_else(|| invalid!("the options name no element type"))?;
        lower(node, ListOp::Reserve(element), &[INTS, INTS], &[A_LIST])
    }),
    OpRow::custom("TensorListFromTensor", Types::PLAIN.and(&[ElementType::String]), |node| {
        lower(node, ListOp::FromTensor, &[ITEM, INTS], &[A_LIST])
    }),
    OpRow::custom("TensorListStack", LIST, |node| {
        lower(node, ListOp::Stack { len: None }, &[A_LIST, INTS], &[ITEM])
    }),
    OpRow::custom("TensorListGetItem", LIST, |node| {
        lower(node, ListOp::GetItem, &[A_LIST, INTS, INTS], &[ITEM])
    }),
    OpRow::custom("TensorListSetItem", LIST, |node| {
        lower(node, ListOp::SetItem { grows: true }, &[A_LIST, INTS, ITEM], &[A_LIST])
    }),
    OpRow::custom("TensorListPushBack", LIST, |node| {
        lower(node, ListOp::PushBack, &[A_LIST, ITEM], &[A_LIST])
    }),
    OpRow::custom("TensorListPopBack", LIST, |node| {
        lower(node, ListOp::PopBack, &[A_LIST, INTS], &[A_LIST, ITEM])
    }),
    OpRow::custom("TensorListLength", LIST, |node| lower(node, ListOp::Length, &[A_LIST], &[INTS])),
    OpRow::custom("TensorListElementShape", LIST, |node| {
        lower(node, ListOp::ElementShape, &[A_LIST], &[INTS])
    }),
    OpRow::custom("VariantZerosLike", LIST, |node| {
        lower(node, ListOp::ZerosLike, &[A_LIST], &[A_LIST])
    }),
    OpRow::custom("VariantAddN", LIST, |node| {
        lower(node, ListOp::Sum, &alloc::vec![A_LIST; node.inputs.len()], &[A_LIST])
    }),
];

fn lower(
    node: &mut Lowering,
    op: ListOp,
    inputs: &[Option<ElementType>],
    outputs: &[Option<ElementType>],
) -> Result<()> {
    node.expect_operands(inputs.len(), outputs.len())?;
    let check = |side: &str, position, given: ElementType, needed: Option<ElementType>| {
        let needed = needed.unwrap_or(given);
        ensure!(given == needed, "{side} {position} must be {needed}, not {given}");
        Ok(())
    };
    for (position, &needed) in inputs.iter().enumerate() {
        check("input", position, node.input_info(position)?.element, needed)?;
    }
    for (position, &needed) in outputs.iter().enumerate() {
        check("output", position, node.output_info(position)?.element, needed)?;
    }
    node.lower_to(Form::dynamic(op))
}
