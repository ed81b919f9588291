//! Writes small files that describe much.

use flexlite::runtime::model::schema::{BuiltinOperator as Code, TensorType};

pub use crate::writer::Node::{self, *};

/// A model under construction. Its operator codes are all the builtins, in order.
#[derive(Default)]
pub struct File {
    pub buffers: Vec<Node>,
    pub subgraphs: Vec<Node>,
    /// Fields of the root table, in place of its own.
    pub fields: Vec<(u16, Node)>,
    tensors: Vec<Node>,
    inputs: Vec<i32>,
    operators: Vec<Node>,
}

pub fn repeat(count: usize, fields: Vec<(u16, Node)>) -> Node {
    Repeat(count, Table(fields).into())
}

/// The fields of an operator for options of this type.
pub fn options(kind: u8, fields: Vec<(u16, Node)>) -> Vec<(u16, Node)> {
    vec![(3, Byte(kind)), (4, Table(fields))]
}

/// The same for StableHLO's ops.
pub fn options_2(kind: u8, fields: Vec<(u16, Node)>) -> Vec<(u16, Node)> {
    vec![(11, Byte(kind)), (12, Table(fields))]
}

impl File {
    pub fn tensor(&mut self, kind: TensorType, shape: &[i32], more: &[(u16, Node)]) -> i32 {
        let own = [(0, Ints(shape.into())), (1, Byte(kind.0 as u8))];
        self.tensors.push(Table([&own, more].concat()));
        self.tensors.len() as i32 - 1
    }

    pub fn input(&mut self, kind: TensorType, shape: &[i32]) -> i32 {
        let input = self.tensor(kind, shape, &[]);
        self.inputs.push(input);
        input
    }

    pub fn constant<T: flexlite::Element>(&mut self, shape: &[i32], values: &[T]) -> i32 {
        let kind = (0..).find(|&code| flexlite::ElementType::from_code(code) == Some(T::TYPE));
        self.buffers.push(Table(vec![(0, Bytes(bytemuck::cast_slice(values).into()))]));
        self.tensor(TensorType(kind.unwrap() as i8), shape, &[(2, Int(self.buffers.len() as i32))])
    }

    /// Adds an operator with outputs of these types, and gives the last.
    pub fn op_to(
        &mut self,
        code: Code,
        inputs: &[i32],
        kinds: &[TensorType],
        mut fields: Vec<(u16, Node)>,
    ) -> i32 {
        let outputs = kinds.iter().map(|&kind| self.tensor(kind, &[], &[])).collect();
        fields.extend([(0, Int(code.0)), (1, Ints(inputs.into())), (2, Ints(outputs))]);
        self.operators.push(Table(fields));
        self.tensors.len() as i32 - 1
    }

    pub fn op(&mut self, code: Code, inputs: &[i32], fields: Vec<(u16, Node)>) -> i32 {
        self.op_to(code, inputs, &[TensorType::FLOAT32], fields)
    }

    /// A FILL with ones.
    pub fn ones(&mut self, shape: &[i32]) -> i32 {
        let inputs = [self.constant(&[shape.len() as i32], shape), self.constant(&[], &[1f32])];
        self.op(Code::FILL, &inputs, vec![])
    }

    /// Ends a subgraph, so that the next begins.
    pub fn end(&mut self, outputs: &[i32]) -> &mut Self {
        use std::mem::take;
        self.subgraphs.push(Table(vec![
            (0, Tables(take(&mut self.tensors))),
            (1, Ints(take(&mut self.inputs))),
            (2, Ints(outputs.into())),
            (3, Tables(take(&mut self.operators))),
        ]));
        self
    }

    /// The file. Its one signature is the first subgraph.
    pub fn bytes(&self) -> Vec<u8> {
        let own = [
            (0, Int(3)),
            (1, Tables((0..210).map(|code| Table(vec![(3, Int(code))])).collect())),
            (2, Tables(self.subgraphs.clone())),
            (4, Tables([&[Table(vec![])], &self.buffers[..]].concat())),
            (7, repeat(1, vec![])),
        ];
        let kept = own.into_iter().filter(|own| self.fields.iter().all(|other| other.0 != own.0));
        Table(kept.chain(self.fields.clone()).collect()).file()
    }
}

/// The file, with enough zeros after it for the reader to accept all its sharing.
pub fn padded(mut bytes: Vec<u8>, len: usize) -> Vec<u8> {
    bytes.resize(len, 0);
    bytes
}

/// Negates a float inside this many subgraphs, each of which calls the next with `code`.
pub fn nested(code: Code, depth: i32, branches: usize) -> Vec<u8> {
    let mut file = File::default();
    for next in 1..depth {
        let value = file.input(TensorType::FLOAT32, &[1]);
        let result = match code {
            Code::WHILE => {
                file.op(code, &[value], options(93, vec![(0, Int(depth)), (1, Int(next))]))
            }
            Code::STABLEHLO_CASE => {
                let chooser = file.op_to(Code::CAST, &[value], &[TensorType::INT32], vec![]);
                file.op(
                    code,
                    &[chooser, value],
                    options_2(23, vec![(0, Ints(vec![next; branches]))]),
                )
            }
            _ => file.op(code, &[value], options_2(21, vec![(1, Int(next))])),
        };
        file.end(&[result]);
    }
    let value = file.input(TensorType::FLOAT32, &[1]);
    let result = file.op(Code::NEG, &[value], vec![]);
    file.end(&[result]);
    // The condition of every loop.
    let operands = [file.input(TensorType::FLOAT32, &[1]), file.constant(&[], &[0f32])];
    let is_positive = file.op_to(Code::GREATER, &operands, &[TensorType::BOOL], vec![]);
    file.end(&[is_positive]).bytes()
}
