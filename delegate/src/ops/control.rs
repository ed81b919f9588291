//! Branches, assertions and printing.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::fmt::Write;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ops::control::Branch;
use flexlite_runtime::{Bool, Complex, DynamicCall, DynamicOp, ElementType, Form, Result, Routine};
use flexlite_runtime::{Tensor, TensorId, Types, ensure, invalid, unsupported, with_element};
use half::{bf16, f16};

use super::containers::scalars;
use super::irregular::scalar_string;
use crate::host::{Channel, Host};

/// A summary ends after about this many bytes.
const LONGEST: usize = 1 << 16;

/// The rows of this family.
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("NoOp", Types::ANY, |_| Ok(())),
    KernelRow::new("Case", Types::ANY, case),
    KernelRow::new("Assert", Types::ANY, assert),
    KernelRow::new("Print", Types::ANY, |node| {
        let print = Print {
            message: node.op.get::<&[u8]>("message")?.into(),
            times: limit(node, "first_n")?,
            entries: limit(node, "summarize")?,
        };
        node.lower_to(Form::dynamic(print))
    }),
    KernelRow::new("PrintV2", Types::ANY, print_string).note("Not to files."),
    KernelRow::new("Timestamp", Types::ANY, |node| scalars(node, timestamp)),
];

/// An attribute that sets no limit if it is negative.
fn limit(node: &KernelNode, name: &str) -> Result<usize> {
    Ok(node.op.get::<i64>(name)?.try_into().unwrap_or(usize::MAX))
}

fn case(node: &mut KernelNode) -> Result<()> {
    let branches: Vec<Arc<Routine>> = node.op.get("branches")?;
    let (inputs, outputs): (Vec<ElementType>, Vec<ElementType>) =
        (node.op.get("Tin")?, node.op.get("Tout")?);
    for (position, graph) in branches.iter().map(|branch| branch.graph()).enumerate() {
        let types = |ids: &[TensorId]| Vec::from_iter(ids.iter().map(|&id| graph[id].element));
        let fits = types(&graph.inputs) == inputs && types(&graph.outputs) == outputs;
        ensure!(fits, "branch {position} does not take and give the types of the op");
    }
    node.lower_to(Form::dynamic(Branch(branches)))
}

fn assert(node: &mut KernelNode) -> Result<()> {
    let entries = limit(node, "summarize")?;
    scalars(node, move |call| match call.input(0)?.scalar::<Bool>()?.into() {
        true => Ok(()),
        false => Err(invalid!("assertion failed: {}", summary(&call.inputs[1..], entries, " "))),
    })
}

/// Passes its first input on, and prints the others.
struct Print {
    message: Vec<u8>,
    times: usize,
    entries: usize,
}

impl DynamicOp for Print {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        call.with_state(usize::default, |call, printed| {
            if *printed < self.times {
                *printed += 1;
                let data = summary(&call.inputs[1..], self.entries, "");
                print(call, Channel::Log, &[&self.message, data.as_bytes(), b"\n"]);
            }
        });
        self.rehearse(call)
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        call.take_input(0).and_then(|input| call.set_output(0, input))
    }
}

fn print_string(node: &mut KernelNode) -> Result<()> {
    let channel = match node.op.get("output_stream")? {
        "stdout" => Channel::Output,
        "stderr" | "log(info)" | "log(warning)" | "log(error)" => Channel::Log,
        other => return Err(unsupported!("the output stream {other:?} is not supported")),
    };
    let end: Vec<u8> = node.op.get::<&[u8]>("end")?.into();
    scalars(node, move |call| {
        let text = call.input(0)?;
        print(call, channel, &[scalar_string(&text)?, &end]);
        Ok(())
    })
}

fn print(call: &mut DynamicCall, channel: Channel, parts: &[&[u8]]) {
    let Some(printer) = &call.invocation.session.shared::<Host>().printer else { return };
    let mut text = String::new();
    for part in parts {
        escape(part, &mut text, |text| printer(channel, &core::mem::take(text)));
    }
    printer(channel, &text);
}

/// Appends bytes from a model in a form that cannot steer a terminal. `flush` empties a long text.
fn escape(bytes: &[u8], text: &mut String, mut flush: impl FnMut(&mut String)) {
    let mut push = |letter| {
        text.push(letter);
        if text.len() > LONGEST {
            flush(text);
        }
    };
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match flexlite_runtime::steers_display(letter) && !matches!(letter, '\n' | '\t') {
                true => letter.escape_default().for_each(&mut push),
                false => push(letter),
            }
        }
        chunk.invalid().escape_ascii().map(char::from).for_each(&mut push);
    }
}

/// The first `entries` elements of each tensor in brackets, with more brackets around its rows.
fn summary(tensors: &[Option<Tensor>], entries: usize, separator: &str) -> String {
    let mut text = String::new();
    for (position, tensor) in tensors.iter().flatten().enumerate() {
        text.extend([if position > 0 { separator } else { "" }, "["]);
        let inner = tensor.shape().get(1..).unwrap_or_default();
        // How many rows, of any depth, start at this element.
        let starting = |at: usize| {
            let sizes = inner.iter().rev().scan(1, |size, &axis| {
                *size *= axis;
                Some(*size)
            });
            sizes.take_while(|&size| at.is_multiple_of(size)).count()
        };
        let mut shown = 0;
        while shown < tensor.count().min(entries) && text.len() < LONGEST {
            match starting(shown) {
                depth if shown == 0 => text += &"[".repeat(depth),
                0 => text.push(' '),
                depth => text.extend(["]".repeat(depth), "[".repeat(depth)]),
            }
            write_element(tensor, shown, &mut text);
            shown += 1;
        }
        if shown > 0 && !inner.is_empty() {
            text.extend([if starting(shown) == 0 { "..." } else { "" }, &"]".repeat(inner.len())]);
        }
        text += if shown < tensor.count() { "...]" } else { "]" };
    }
    text
}

fn write_element(tensor: &Tensor, at: usize, text: &mut String) {
    let mut write = || match tensor.element() {
        ElementType::String => {
            let string = tensor.strings()?.get(at).unwrap_or_default();
            Ok(write!(text, "{}", string[..string.len().min(LONGEST)].escape_ascii()))
        }
        ElementType::Bool => {
            Ok(write!(text, "{}", u8::from(bool::from(tensor.as_slice::<Bool>()?[at]))))
        }
        element @ (ElementType::Complex64 | ElementType::Complex128) => {
            with_element!(element, [Complex<f32>, Complex<f64>], |T| {
                let Complex { re, im } = tensor.as_slice::<T>()?[at];
                write!(text, "({re},{im})")
            })
        }
        element => with_element!(
            element,
            [f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64],
            |T| write!(text, "{}", tensor.as_slice::<T>()?[at])
        ),
    };
    let written: Result<_> = write();
    if written.is_err() {
        text.push('?');
    }
}

fn timestamp(call: &mut DynamicCall) -> Result<()> {
    let clock = call.invocation.session.shared::<Host>().clock;
    let seconds = clock.ok_or_else(|| unsupported!("the host has no clock"))?();
    call.output(0, &[]).map(|output| output.fill(seconds))
}

#[cfg(test)]
mod tests {
    use flexlite_runtime::Budget;

    use super::*;

    #[test]
    fn bytes_that_are_not_text_are_printed_in_pieces_too() {
        let (mut text, mut flushed) = (String::new(), 0);
        escape(&[0xff; LONGEST], &mut text, |text| flushed += core::mem::take(text).len());
        assert!(text.len() <= LONGEST);
        assert_eq!(flushed + text.len(), "\\xff".len() * LONGEST);
    }

    #[test]
    fn summaries_have_the_layout_of_tensorflow() {
        let rows: [(&[usize], usize, &str); 6] = [
            (&[], 3, "[1]"),
            (&[0], 3, "[]"),
            (&[4], 3, "[1 2 3...]"),
            (&[2, 2], 3, "[[1 2][3...]...]"),
            (&[2, 2], 2, "[[1 2]...]"),
            (&[2, 1, 2], 9, "[[[1 2]][[3 4]]]"),
        ];
        for (shape, entries, expected) in rows {
            let values = &[1, 2, 3, 4][..shape.iter().product()];
            let tensor = Tensor::from_slice(shape, values, &Budget::default()).unwrap();
            assert_eq!(summary(&[Some(tensor)], entries, " "), expected);
        }
    }
}
