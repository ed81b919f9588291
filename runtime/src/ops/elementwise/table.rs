//! Any function of one 8-bit tensor is a table, however many nodes spell it out.

use alloc::vec::Vec;
use core::array;

use super::apply::expect_operands;
use super::{Binary, Cast, Dequantize, Destination, Quantize, Select, Unary, emit};
use crate::ElementType::{I8, U8};
use crate::steps::elementwise::quantized as steps;
use crate::{Form, Node, Op, Operand, Planner, Result, Rewriter, Tensor, TensorId, TensorInfo};
use crate::{ensure, kernel};

/// The most nodes that one table replaces at a time.
const MAX_NODES: usize = 24;

/// Looks up each element of an int8 or uint8 input. The output may have either type.
#[derive(Clone)]
pub struct Table {
    /// The bits of the output, indexed by the bits of the input.
    pub values: [u8; 256],
    /// The output has at least this rank, from the single values that were broadcast.
    pub min_rank: usize,
}

impl Table {
    pub(super) fn emit<'g>(&self, node: &mut Planner<'_, 'g>, input: &Operand<'g>) -> Result<()> {
        let output = node.output_info(0)?;
        ensure!(
            input.info.is_some_and(is_bytes) && is_bytes(output),
            "a table takes 8-bit integers"
        );
        let (mut input, offset) = (input.clone(), self.values[0]);
        input.shape.insert_many(0, (input.rank()..self.min_rank).map(|_| 1));
        let destination = Destination::Output(output.element);
        // As when only the zero point changes, between int8 and uint8.
        if self.values == array::from_fn(|byte| offset.wrapping_add(byte as u8)) {
            return emit(node, kernel!(steps::offset), &offset, &[&input], destination).map(drop);
        }
        emit(node, kernel!(steps::look_up), &self.values, &[&input], destination).map(drop)
    }
}

impl Op for Table {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        expect_operands(node, 1)?;
        let input = node.input(0)?;
        self.emit(node, &input)
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        let input = node.input(0)?;
        let Some(writer) = node.writer(input).filter(|_| node.is_read_once(input)) else {
            return Ok(());
        };
        let Some(first) = writer.form.downcast::<Self>() else { return Ok(()) };
        let values = first.values.map(|byte| self.values[usize::from(byte)]);
        let table = Self { values, min_rank: self.min_rank.max(first.min_rank) };
        let source = writer.inputs.clone();
        node.lower_with(table, source)
    }
}

/// Whether each result of the form depends on one element of each input.
pub fn is_elementwise(form: &Form) -> bool {
    macro_rules! is_any {
        ($($form:ty),*) => { $(form.downcast::<$form>().is_some())||* };
    }
    is_any!(Unary, Binary, Select, Cast, Quantize, Dequantize, Table)
}

/// Replaces a node by a table, if its output is a function of the elements of one 8-bit tensor.
pub(super) fn tabulate(node: &mut Rewriter) -> Result<()> {
    let found = Chain::ending_at(node).and_then(|chain| Some((chain.table(node)?, chain.source)));
    found.map_or(Ok(()), |(table, source)| node.lower_with(table, [source]))
}

fn is_bytes(info: &TensorInfo) -> bool {
    matches!(info.element, I8 | U8)
}

/// Element-wise nodes that read only each other, single constants and one source.
struct Chain<'a> {
    /// Last first.
    nodes: Vec<&'a Node>,
    source: TensorId,
}

impl<'a> Chain<'a> {
    /// The shortest chain from an 8-bit source.
    fn ending_at(rewriter: &'a Rewriter) -> Option<Self> {
        let mut node = rewriter.node();
        let &[output] = &node.outputs[..] else { return None };
        is_bytes(rewriter.info(output)).then_some(())?;
        let (mut nodes, mut open) = (Vec::new(), Vec::new());
        while nodes.len() < MAX_NODES && is_elementwise(&node.form) {
            for id in node.reads().chain(node.outputs.iter().copied()) {
                let info = rewriter.info(id);
                let has_one_scale = info.quantization.is_none() || info.affine().is_ok();
                let is_single = info.constant.as_ref().is_none_or(|value| value.count() == 1);
                (has_one_scale && is_single && info.state.is_none()).then_some(())?;
            }
            nodes.push(node);
            open.extend(node.reads().filter(|&id| rewriter.info(id).constant.is_none()));
            // The tensor that is written last cannot be the source of the others.
            crate::sort::by_key(&mut open, |&id| (rewriter.writer_position(id), id));
            open.dedup();
            let latest = open.pop()?;
            if open.is_empty() && is_bytes(rewriter.info(latest)) {
                return Some(Self { nodes, source: latest });
            }
            node = rewriter.writer(latest)?;
        }
        None
    }

    /// Runs the nodes on every byte. There is no table if one fails, as a division may.
    fn table(&self, rewriter: &Rewriter) -> Option<Table> {
        let bytes: [u8; 256] = array::from_fn(|byte| byte as u8);
        let element = rewriter.info(self.source).element;
        let mut result = Tensor::from_bytes(element, &[256], &bytes, rewriter.budget).ok()?;
        let (mut known, mut min_rank) = (Vec::from([(self.source, result.clone())]), 0);
        for node in self.nodes.iter().rev() {
            let constant = |id: TensorId| rewriter.info(id).constant.as_ref();
            let value = |id| constant(id).or_else(|| Some(&known.iter().find(|it| it.0 == id)?.1));
            let inputs: Vec<_> = node.inputs.iter().map(|&id| value(id?).cloned()).collect();
            result = rewriter.evaluate(node, &inputs).ok()?.pop()?;
            known.push((node.outputs[0], result.clone()));
            let ranks = node.reads().filter_map(constant).map(|value| value.shape().len());
            let earlier = node.form.downcast::<Table>().map(|table| table.min_rank);
            min_rank = ranks.chain(earlier).fold(min_rank, usize::max);
        }
        Some(Table { values: result.bytes().try_into().ok()?, min_rank })
    }
}
