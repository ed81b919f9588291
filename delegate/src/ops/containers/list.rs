//! Tensor lists.

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ops::list::ListOp;
use flexlite_runtime::{Form, Result, Types};

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("TensorListReserve", Types::ANY, |node| lower(node, ListOp::Reserve(node.op.get("element_dtype")?))),
    KernelRow::new("TensorListFromTensor", Types::ANY, |node| lower(node, ListOp::FromTensor)),
    KernelRow::new("TensorListStack", Types::ANY, |node| lower(node, ListOp::Stack { len: None })),
    KernelRow::new("TensorListGetItem", Types::ANY, |node| lower(node, ListOp::GetItem)),
    KernelRow::new("TensorListSetItem", Types::ANY, |node| lower(node, ListOp::SetItem { grows: node.op.get("resize_if_index_out_of_bounds")? })),
    KernelRow::new("TensorListPushBack", Types::ANY, |node| lower(node, ListOp::PushBack)),
    KernelRow::new("TensorListPopBack", Types::ANY, |node| lower(node, ListOp::PopBack)),
    KernelRow::new("TensorListLength", Types::ANY, |node| lower(node, ListOp::Length)),
    KernelRow::new("TensorListElementShape", Types::ANY, |node| lower(node, ListOp::ElementShape)),
];

fn lower(node: &mut KernelNode, op: ListOp) -> Result<()> {
    node.lower_to(Form::dynamic(op))
}
