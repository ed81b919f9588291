//! Models of random layers, which use the whole range of their types.

use fastrand::Rng;
use flexlite_runtime::ElementType::{self, F32, I8, I16, I32, I64, U8};
use flexlite_runtime::model::schema::{BuiltinOperator as Code, TensorType};

use crate::writer::Node::{self, *};

/// An image of the model.
#[derive(Clone, Copy)]
pub struct Value {
    id: i32,
    shape: [usize; 4],
    scale: f32,
}

/// A size, a stride and a dilation.
pub type Slide = [usize; 3];

pub struct Model {
    pub random: Rng,
    element: ElementType,
    tensors: Vec<Node>,
    buffers: Vec<Node>,
    codes: Vec<Node>,
    operators: Vec<Node>,
    inputs: Vec<i32>,
    outputs: Vec<i32>,
}

fn ints(values: &[usize]) -> Node {
    Ints(values.iter().map(|&value| value as i32).collect())
}

/// Random values of a type, with floats in quarters so that their sums are exact at first.
pub fn values(random: &mut Rng, element: ElementType, count: usize) -> Vec<u8> {
    match element {
        F32 => {
            (0..count).flat_map(|_| (f32::from(random.i8(-4..=4)) / 4.0).to_le_bytes()).collect()
        }
        _ => (0..count * element.size()).map(|_| random.u8(..)).collect(),
    }
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let [tensors, codes, operators] = [vec![], vec![], vec![]];
        let (random, buffers) = (Rng::with_seed(seed), vec![Table(vec![])]);
        Self {
            random,
            element: I8,
            tensors,
            buffers,
            codes,
            operators,
            inputs: vec![],
            outputs: vec![],
        }
    }

    pub fn file(self) -> Vec<u8> {
        let graph =
            [Tables(self.tensors), Ints(self.inputs), Ints(self.outputs), Tables(self.operators)];
        let graph = Tables(vec![Table((0..).zip(graph).collect())]);
        Table(vec![(0, Int(3)), (1, Tables(self.codes)), (2, graph), (4, Tables(self.buffers))])
            .file()
    }

    fn tensor(
        &mut self,
        element: ElementType,
        shape: &[usize],
        (scales, zero): (&[f32], i64),
        data: Vec<u8>,
    ) -> i32 {
        let types = [
            (F32, TensorType::FLOAT32),
            (I8, TensorType::INT8),
            (U8, TensorType::UINT8),
            (I16, TensorType::INT16),
            (I32, TensorType::INT32),
            (I64, TensorType::INT64),
        ];
        let code = types.into_iter().find(|row| row.0 == element).unwrap().1;
        let mut fields =
            vec![(0, ints(shape)), (1, Byte(code.0 as u8)), (2, Int(self.buffers.len() as i32))];
        if element != F32 && !scales.is_empty() {
            let axis = shape.iter().position(|&size| size == scales.len()).unwrap_or(0);
            let (zeros, scales) = (vec![zero; scales.len()], bytemuck::cast_slice(scales).to_vec());
            fields.push((
                4,
                Table(vec![(2, Ints(scales)), (3, Longs(zeros)), (6, Int(axis as i32))]),
            ));
        }
        self.buffers.push(Table(vec![(0, Bytes(data))]));
        self.tensors.push(Table(fields));
        self.tensors.len() as i32 - 1
    }

    fn value(&mut self, shape: [usize; 4], scale: f32) -> Value {
        let zero = match (self.element, self.random.u8(..3)) {
            (I8, 0) => -128,
            (I8, _) => self.random.i64(-128..128),
            (U8, _) => self.random.i64(0..256),
            _ => 0,
        };
        Value { id: self.tensor(self.element, &shape, (&[scale], zero), vec![]), shape, scale }
    }

    fn operator(
        &mut self,
        code: Code,
        (tag, options): (u8, Vec<Node>),
        inputs: Vec<i32>,
        output: Value,
    ) -> Value {
        let fields = [
            Int(self.codes.len() as i32),
            Ints(inputs),
            Ints(vec![output.id]),
            Byte(tag),
            Table((0..).zip(options).collect()),
        ];
        self.operators.push(Table((0..).zip(fields).collect()));
        self.codes.push(Table(vec![(0, Byte(code.0 as u8)), (3, Int(code.0))]));
        output
    }

    /// None, ReLU or ReLU6.
    fn activation(&mut self) -> Node {
        Byte(self.random.choice([0, 0, 1, 1, 3]).unwrap())
    }

    pub fn input(&mut self, element: ElementType, shape: [usize; 4]) -> Value {
        self.element = element;
        let input = self.value(shape, 0.0625);
        self.inputs.push(input.id);
        input
    }

    pub fn output(&mut self, value: Value) {
        self.outputs.push(value.id);
    }

    /// A filter and a bias that keep the scale, with results that mostly spread over their range.
    fn weights(&mut self, shape: &[usize], outputs: usize) -> [i32; 2] {
        let (random, count) = (&mut self.random, shape.iter().product::<usize>());
        let element = if self.element == I16 { I8 } else { self.element };
        let mut data = values(random, element, count);
        // Converters leave out -128, and the kernels of the DSP extension make use of that.
        if element == I8 && random.u8(..8) > 0 {
            data.iter_mut().filter(|byte| **byte == 128).for_each(|byte| *byte = 129);
        }
        let (usual, is_odd) = (0.01 / ((count / outputs) as f32).sqrt(), random.u8(..4) == 0);
        let mut scale = || match random.u8(..if is_odd { 12 } else { 8 }) {
            0 => usual.log2().round().exp2(),
            8 | 9 => (-14.0 - 22.0 * random.f32()).exp2(),
            10 if random.u8(..8) == 0 => 3.0 * random.f32(),
            _ => usual * (0.3 + random.f32()),
        };
        let scales: Vec<f32> = (0..outputs).map(|_| scale()).collect();
        let scales = &scales[..if element == U8 || random.u8(..4) == 0 { 1 } else { outputs }];
        let bias = scales.iter().cycle().take(outputs).map(|scale| {
            // Half-way between two results, where even a tiny scale leaves a step.
            let sum = (f64::from(random.i8(-20..20)) + 0.5) / f64::from(*scale);
            sum.clamp(-2e9, 2e9) as i64
        });
        let (bias_type, bias) = match self.element {
            F32 => (F32, values(random, F32, outputs)),
            I16 => (I64, bias.flat_map(i64::to_le_bytes).collect()),
            _ => (I32, bias.flat_map(|sum| (sum as i32).to_le_bytes()).collect()),
        };
        let zero = if element == U8 { random.i64(100..156) } else { 0 };
        [
            self.tensor(element, shape, (scales, zero), data),
            self.tensor(bias_type, &[outputs], (&[], 0), bias),
        ]
    }

    /// The shape of the results, and the padding and the strides as options have them.
    fn slid(
        &mut self,
        input: Value,
        slides: [Slide; 2],
        outputs: usize,
        may_shrink: bool,
    ) -> ([usize; 4], Vec<Node>) {
        let [batches, height, width, _] = input.shape;
        let spans = slides.map(|[size, _, dilation]| (size - 1) * dilation + 1);
        let is_valid =
            may_shrink && spans[0] <= height && spans[1] <= width && self.random.u8(..3) == 0;
        let length = |axis: usize| {
            (input.shape[1 + axis] + 1 - if is_valid { spans[axis] } else { 1 })
                .div_ceil(slides[axis][1])
        };
        let options =
            vec![Byte(is_valid.into()), Int(slides[1][1] as i32), Int(slides[0][1] as i32)];
        ([batches, length(0), length(1), outputs], options)
    }

    /// A convolution with this many outputs, or else a depthwise one.
    pub fn convolve(
        &mut self,
        input: Value,
        slides: [Slide; 2],
        outputs: Option<usize>,
        may_shrink: bool,
    ) -> Value {
        let ([[height, ..], [width, ..]], depth) = (slides, input.shape[3]);
        let multiplier = if may_shrink && depth < 5 { self.random.usize(1..5) } else { 1 };
        let (code, tag, filter) = match outputs {
            Some(outputs) => (Code::CONV_2D, 1, [outputs, height, width, depth]),
            None => (Code::DEPTHWISE_CONV_2D, 2, [1, height, width, depth * multiplier]),
        };
        let channels = outputs.unwrap_or(filter[3]);
        let ([weights, bias], (shape, mut options)) =
            (self.weights(&filter, channels), self.slid(input, slides, channels, may_shrink));
        options.extend(outputs.is_none().then_some(Int(multiplier as i32)));
        options.extend([self.activation(), Int(slides[1][2] as i32), Int(slides[0][2] as i32)]);
        let output = self.value(shape, input.scale);
        self.operator(code, (tag, options), vec![input.id, weights, bias], output)
    }

    fn connect(&mut self, input: Value, outputs: usize) -> Value {
        let [batches, height, width, depth] = input.shape;
        let [weights, bias] = self.weights(&[outputs, depth], outputs);
        let (options, output) = (
            vec![self.activation(), Byte(0), Byte(1)],
            self.value([batches, height, width, outputs], input.scale),
        );
        self.operator(Code::FULLY_CONNECTED, (8, options), vec![input.id, weights, bias], output)
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        let scale =
            a.scale.max(b.scale) * if self.random.bool() { 1.0 } else { 0.7 + self.random.f32() };
        let (options, output) = (vec![self.activation(), Byte(0)], self.value(a.shape, scale));
        self.operator(Code::ADD, (11, options), vec![a.id, b.id], output)
    }

    fn pool(&mut self, input: Value, slides: [Slide; 2]) -> Value {
        let (shape, mut options) = self.slid(
            input,
            slides.map(|[size, stride, _]| [size, stride, 1]),
            input.shape[3],
            true,
        );
        options.extend([Int(slides[1][0] as i32), Int(slides[0][0] as i32)]);
        let Table(mut fields) = self.tensors[input.id as usize].clone() else { unreachable!() };
        fields[0].1 = ints(&shape);
        self.tensors.push(Table(fields));
        let output = Value { id: self.tensors.len() as i32 - 1, shape, ..input };
        let code = if self.random.bool() { Code::MAX_POOL_2D } else { Code::AVERAGE_POOL_2D };
        self.operator(code, (5, options), vec![input.id], output)
    }

    fn slides(&mut self, may_stride: bool) -> [Slide; 2] {
        let random = &mut self.random;
        let stride = if may_stride { random.choice([1, 1, 2]).unwrap() } else { 1 };
        match random.u8(..5) {
            0 => [[1, stride, 1]; 2],
            1 | 2 => [[3, stride, 1]; 2],
            _ => [(); 2].map(|()| {
                let stride = if may_stride { random.usize(1..=3) } else { 1 };
                [random.usize(1..=6), stride, random.choice([1, 1, 1, 2, 3]).unwrap()]
            }),
        }
    }

    fn channels(&mut self) -> usize {
        if self.random.bool() { 4 * self.random.usize(1..=4) } else { self.random.usize(1..=19) }
    }

    /// Adds an input, up to `layers` layers and their outputs.
    pub fn network(&mut self, layers: usize) {
        let element = self.random.choice([I8, I8, I8, I8, I8, U8, I16, F32]).unwrap();
        let (channels, random) = (self.channels(), &mut self.random);
        let shape = match random.u8(..8) {
            0 => [1, 1, 1, random.usize(1..700)],
            1 => [random.usize(1..=3), random.usize(1..30), 1, channels],
            2 => [random.usize(2..=3), random.usize(1..7), random.usize(1..7), channels],
            3 => [1, random.usize(1..5), random.usize(1..5), 4 * random.usize(8..60)],
            4 | 5 => [1, random.usize(20..40), random.usize(5..12), channels],
            _ => [1, random.usize(1..10), random.usize(1..10), channels],
        };
        let mut value = self.input(element, shape);
        for _ in 0..self.random.usize(1..=layers) {
            let (slides, outputs) = (self.slides(true), self.channels());
            if self.random.u8(..12) == 0 {
                self.output(value);
            }
            value = match self.random.u8(..10) {
                0 | 1 | 9 if value.shape[3] < 20 => {
                    self.convolve(value, slides, Some(outputs), true)
                }
                0 => self.convolve(value, [[1; 3]; 2], Some(outputs), true),
                1 | 6 => self.connect(value, outputs),
                2..=5 => self.convolve(value, slides, None, true),
                7 => self.pool(value, slides),
                _ => {
                    let (slides, mut branch) = (self.slides(false), value);
                    if value.shape[3] < 20 {
                        branch = self.convolve(value, [[1; 3]; 2], Some(outputs), false);
                        branch = self.convolve(branch, slides, None, false);
                        branch = self.connect(branch, value.shape[3]);
                    }
                    // A new scale, so that the two inputs of the sum differ.
                    let doubled = self.add(branch, branch);
                    if self.random.bool() {
                        self.add(value, doubled)
                    } else {
                        self.add(doubled, value)
                    }
                }
            };
        }
        self.output(value);
    }
}
