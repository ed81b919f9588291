//! Builds well-formed chains of layers with odd shapes, options and quantisation. Each choice takes
//! one byte of the input, so a fuzzer can steer them one by one.

mod layers;
mod others;

use fastrand::Rng;
use flexlite::ElementType::{self, *};
use flexlite::runtime::model::schema::BuiltinOperator as Op;

use crate::cases;
use crate::tree::Node::{self, List, Number, Numbers};
use crate::tree::slot::*;

/// A tensor of the graph.
#[derive(Clone)]
struct Value {
    index: i64,
    element: ElementType,
    shape: Vec<usize>,
    /// With the zero point, what its integers stand for.
    scale: f32,
    zero: i64,
}

/// A tag of the options' union, and the table's fields in the order of their slots.
type Options<'a> = (u8, &'a [i64]);

struct Builder<'a> {
    choices: &'a [u8],
    /// For data, of which there is too much to choose.
    random: Rng,
    model: Node,
    tensors: Vec<Node>,
    operators: Vec<Node>,
    inputs: Vec<i64>,
    /// The most products of one layer.
    most_work: usize,
}

/// The model file that these choices describe.
pub fn build(choices: &[u8]) -> Vec<u8> {
    let (model, random) = (Node::table([(0, Number(4, 3))]), Rng::with_seed(0));
    let (tensors, operators, inputs) = Default::default();
    let mut b = Builder { choices, random, model, tensors, operators, inputs, most_work: 0 };
    b.random = Rng::with_seed(b.below(256) as u64);
    // Only much work is shared among threads, or run in bands.
    let is_large = b.one_in(24);
    b.most_work = if is_large { 3 << 20 } else { 1 << 16 };
    let element = b.pick(&[F32, F32, F32, I8, I8, I8, U8, I16]);
    let (most, most_count) = if is_large { (64, 1 << 17) } else { (18, 1 << 12) };
    let mut shape = vec![b.pick(&[1, 1, 1, 2, 3]), b.size(most), b.size(most), b.size(80)];
    if is_large {
        (shape[1], shape[2], shape[3]) = (shape[1] + 16, shape[2] + 16, shape[3] + 8);
    }
    while shape.iter().product::<usize>() > most_count {
        let axis = b.random.usize(..4);
        shape[axis] = shape[axis].div_ceil(2);
    }
    let input = b.result(element, shape);
    let mut chain = vec![b.fill(input, false)];
    for _ in 0..b.pick(&[1, 2, 2, 3, 3, 4, 6]) {
        let last = chain.last().expect("it has the input").clone();
        let next = match b.below(5) {
            0 | 1 => b.layer(&last, chain.len() == 1),
            2 | 3 => b.elementwise(&last, &chain),
            _ => b.other(&last),
        };
        chain.extend(next.filter(|next| next.count() <= 2 * most_count));
    }
    let mut outputs = vec![chain[chain.len() - 1].index];
    // A result that is needed outside must stop a fusion.
    if b.one_in(8) && chain.len() > 2 {
        outputs.push(b.pick(&chain[1..chain.len() - 1]).index);
    }
    let (inputs, outputs) = (Node::of_ints(b.inputs), Node::of_ints(outputs));
    let (tensors, operators) = (List(b.tensors), List(b.operators));
    let main = [(TENSORS, tensors), (INPUTS, inputs), (OUTPUTS, outputs), (OPERATORS, operators)];
    b.model.list(SUBGRAPHS).push(Node::table(main));
    b.model.file()
}

impl Value {
    fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn sizes(&self) -> [usize; 4] {
        self.shape[..].try_into().expect("every tensor of a chain is an image")
    }
}

impl Builder<'_> {
    /// Zero, once the choices have run out.
    fn below(&mut self, count: usize) -> usize {
        self.choices.split_off_first().map_or(0, |&choice| usize::from(choice) % count)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Often tiny, or near a multiple of a vector's width.
    fn size(&mut self, most: usize) -> usize {
        let size = match self.below(4) {
            0 => 1 + self.below(4),
            1 => self.pick(&[4, 8, 16, 16, 32, 48, 64]) + self.pick(&[1, 1, 0, 2]) - 1,
            _ => 1 + self.below(most),
        };
        size.min(most.max(1))
    }

    fn activation(&mut self) -> i64 {
        self.pick(&[0, 0, 0, 1, 2, 3])
    }

    /// About 1, and now and then far from it, or a power of two, whose ties show how things round.
    fn factor(&mut self) -> f32 {
        match self.below(16) {
            0 => 2f32.powi(self.below(40) as i32 - 20) * (1.0 + self.random.f32()),
            1..5 => self.pick(&[1.0, 0.5, 2.0, 0.25]),
            _ => 0.4 + 1.6 * self.random.f32(),
        }
    }

    fn zero_point(&mut self, element: ElementType) -> i64 {
        let any = self.below(256) as i64;
        let unsigned = self.pick(&[any, any, 128, 0, 255]);
        match element {
            U8 => unsigned,
            I8 => unsigned - 128,
            _ => 0,
        }
    }

    /// A tensor whose real values are of the order of 1.
    fn result(&mut self, element: ElementType, shape: Vec<usize>) -> Value {
        let scale = self.factor() / if element == I16 { 8192.0 } else { 32.0 };
        let zero = self.zero_point(element);
        self.tensor(element, shape, &[scale], zero, 0)
    }

    /// A tensor that is quantised as this one is.
    fn like(&mut self, x: &Value, shape: Vec<usize>) -> Value {
        self.tensor(x.element, shape, &[x.scale], x.zero, 0)
    }

    fn tensor(
        &mut self,
        element: ElementType,
        shape: Vec<usize>,
        scales: &[f32],
        zero: i64,
        axis: i64,
    ) -> Value {
        let sizes = Node::of_ints(shape.iter().map(|&size| size as i64));
        let mut tensor = Node::table([(SHAPE, sizes), (TYPE, Number(1, element as i64))]);
        if element.is_integer() && !scales.is_empty() {
            let zeros = Numbers(8, zero.to_le_bytes().repeat(scales.len()));
            let scales = Numbers(4, bytemuck::cast_slice(scales).into());
            let fields = [(SCALE, scales), (ZERO_POINT, zeros), (6, Number(4, axis))];
            tensor.set(QUANTIZATION, Node::table(fields));
        }
        self.tensors.push(tensor);
        let (index, scale) = (self.tensors.len() as i64 - 1, scales.first().map_or(1.0, |&it| it));
        Value { index, element, shape, scale, zero }
    }

    /// Makes it a constant or an input, with these values.
    fn store(&mut self, value: Value, data: Vec<u8>, is_constant: bool) -> Value {
        let buffer = cases::add_buffer(&mut self.model, data);
        if is_constant {
            self.tensors[value.index as usize].set(BUFFER, Number(4, buffer));
        } else {
            cases::attach(&mut self.model, value.index as usize, buffer);
            self.inputs.push(value.index);
        }
        value
    }

    fn fill(&mut self, value: Value, is_constant: bool) -> Value {
        self.fill_up_to(value, 2.0, is_constant)
    }

    /// `most` bounds floats and wide integers. Others take their whole range, or only its ends.
    fn fill_up_to(&mut self, value: Value, most: f32, is_constant: bool) -> Value {
        let mut data = vec![0; value.element.bytes_for(value.count()) as usize];
        let (has_ends, size, random) =
            (self.one_in(6), value.element.size().max(1), &mut self.random);
        for item in data.chunks_exact_mut(size) {
            let real = most * (2.0 * random.f32() - 1.0);
            let bits = match value.element {
                F32 => real.to_bits().into(),
                I32 | I64 => real as i64,
                U8 if has_ends => -random.i64(0..2),
                _ if has_ends => (1 << (8 * size - 1)) - random.i64(0..2),
                _ => random.i64(..),
            };
            item.copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        self.store(value, data, is_constant)
    }

    fn ints(&mut self, shape: &[usize], values: impl IntoIterator<Item = usize>) -> Value {
        let data = Node::of_ints(values.into_iter().map(|value| value as i64)).bytes().into();
        let value = self.tensor(I32, shape.into(), &[], 0, 0);
        self.store(value, data, true)
    }

    /// Every field is written 8 bytes wide, of which a narrower one is the first.
    fn op(
        &mut self,
        op: Op,
        inputs: &[&Value],
        (tag, fields): Options,
        output: Value,
    ) -> Option<Value> {
        let codes = self.model.list(OPERATOR_CODES);
        codes.push(Node::table([(3, Number(4, op.0.into()))]));
        self.operators.push(Node::table([
            (OPCODE_INDEX, Number(4, codes.len() as i64 - 1)),
            (INPUTS, Node::of_ints(inputs.iter().map(|input| input.index))),
            (OUTPUTS, Node::of_ints([output.index])),
            (OPTIONS_TYPE, Number(1, tag.into())),
            (OPTIONS, Node::table((0..).zip(fields.iter().map(|&field| Number(8, field))))),
        ]));
        Some(output)
    }
}
