//! Gives strings to every op that only moves elements, by running it on numbers in their place.
//!
//! The strings of the op's inputs are numbered from 1, one input after another; 0 is the empty
//! string, so that padding with zeros means the same.

use alloc::vec::Vec;
use core::mem;

use smallvec::SmallVec;

use crate::graph::{Graph, Node, TensorId};
use crate::{DynamicCall, DynamicOp, ElementType, Form, Result, Tensor, invalid};

pub fn stand_in(graph: &mut Graph) {
    for mut node in mem::take(&mut graph.nodes) {
        let is_string = |graph: &Graph, id: TensorId| graph[id].element == ElementType::String;
        let moves = matches!(&node.form, Form::Planned(op) if op.only_moves_elements());
        if !(moves && node.outputs.iter().any(|&id| is_string(graph, id))) {
            graph.nodes.push(node);
            continue;
        }
        let swap = |graph: &mut Graph, ids: &mut dyn Iterator<Item = &mut TensorId>| {
            let mut swapped = (Vec::new(), Vec::new());
            for id in ids {
                if is_string(graph, *id) {
                    swapped.0.push(mem::replace(id, graph.add_tensor(ElementType::I32)));
                    swapped.1.push(*id);
                }
            }
            swapped
        };
        let (strings, numbers) = swap(graph, &mut node.inputs.iter_mut().flatten());
        let (results, moved) = swap(graph, &mut node.outputs.iter_mut());
        let beside = |form, inputs: &[&[TensorId]], outputs| Node {
            form,
            inputs: inputs.concat().into_iter().map(Some).collect(),
            outputs,
            origin: node.origin.clone(),
        };
        let before = beside(Form::dynamic(Number), &[&strings], numbers);
        let after = beside(Form::dynamic(LookUp), &[&moved, &strings], results);
        graph.nodes.extend([before, node, after]);
    }
}

/// Whether this is one of the ops that [`stand_in`] adds.
pub fn is_stand_in(form: &Form) -> bool {
    form.downcast::<Number>().is_some() || form.downcast::<LookUp>().is_some()
}

/// Strings to their numbers.
struct Number;

impl DynamicOp for Number {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let mut next = 1i32;
        for position in 0..call.inputs.len() {
            let input = call.input(position)?;
            let end = next
                .checked_add(input.count() as i32)
                .ok_or_else(|| invalid!("too many strings"))?;
            let numbers = call.output::<i32>(position, input.shape())?;
            numbers.iter_mut().zip(next..end).for_each(|(slot, number)| *slot = number);
            next = end;
        }
        Ok(())
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        self.run(call)
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// One tensor of numbers for each output, then the tensors that were numbered, back to strings.
struct LookUp;

impl DynamicOp for LookUp {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let sources: SmallVec<[Tensor; 4]> =
            call.inputs[call.output_count()..].iter().flatten().cloned().collect();
        let mut first = 1;
        let mut ranges = SmallVec::<[_; 4]>::new();
        for source in &sources {
            ranges.push((first, source.strings()?));
            first += source.count();
        }
        let string = |&number: &i32| {
            let (first, strings) =
                ranges[..ranges.partition_point(|range| range.0 <= number as usize)].last()?;
            strings.get(number as usize - first)
        };
        for position in 0..call.output_count() {
            let numbers = call.input(position)?;
            let strings =
                numbers.as_slice()?.iter().map(|number| string(number).unwrap_or_default());
            let strings = call.pool().strings(numbers.shape(), strings)?;
            call.set_output(position, strings)?;
        }
        Ok(())
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        (0..call.output_count()).try_for_each(|position| {
            let empty =
                Tensor::zeros(ElementType::String, call.input(position)?.shape(), call.budget())?;
            call.set_output(position, empty)
        })
    }

    fn is_pure(&self) -> bool {
        true
    }
}
