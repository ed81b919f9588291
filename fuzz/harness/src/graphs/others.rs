//! What stands between layers, and may be fused into them.

use flexlite::ElementType::*;
use flexlite::runtime::model::Member;
use flexlite::runtime::model::schema::{self, BuiltinOperator as Op};

use super::{Builder, Options, Value};

const NONE: Options = (0, &[]);

impl Builder<'_> {
    /// A binary op may take an earlier result of the chain, as a residual sum does.
    pub(super) fn elementwise(&mut self, x: &Value, earlier: &[Value]) -> Option<Value> {
        if self.one_in(2) {
            return self.unary(x);
        }
        let mut alike = earlier.iter().filter(|it| it.shape == x.shape && it.element == x.element);
        let (residual, activation) = (alike.next().filter(|_| self.one_in(3)), [self.activation()]);
        let (op, options) = self.pick(&[
            (Op::ADD, (schema::AddOptions::TAG, &activation[..])),
            (Op::ADD, (schema::AddOptions::TAG, &[0, 0][..])),
            (Op::SUB, (schema::SubOptions::TAG, &[0, 0][..])),
            (Op::MUL, (schema::MulOptions::TAG, &activation[..])),
            (Op::MUL, NONE),
            (Op::PRELU, NONE),
            (Op::MAXIMUM, NONE),
            (Op::MINIMUM, NONE),
            (Op::SQUARED_DIFFERENCE, NONE),
        ]);
        let other = residual.cloned().unwrap_or_else(|| self.broadcast(x));
        let inputs = if op != Op::PRELU && self.one_in(2) { [&other, x] } else { [x, &other] };
        let output = self.result(x.element, x.shape.clone());
        self.op(op, &inputs, options, output)
    }

    /// An operand that has some of the axes of `x`.
    fn broadcast(&mut self, x: &Value) -> Value {
        let (any, is_constant) = (self.below(16), !self.one_in(3));
        let kept = self.pick(&[8, 8, 15, 0, any]);
        let shape = (0..4).map(|axis| if kept >> axis & 1 == 1 { x.shape[axis] } else { 1 });
        let is_short = self.one_in(2);
        let value =
            self.result(x.element, shape.skip_while(|&size| size == 1 && is_short).collect());
        self.fill(value, is_constant)
    }

    fn unary(&mut self, x: &Value) -> Option<Value> {
        let ops = [
            Op::RELU,
            Op::RELU6,
            Op::RELU_N1_TO_1,
            Op::LEAKY_RELU,
            Op::HARD_SWISH,
            Op::LOGISTIC,
            Op::TANH,
            Op::QUANTIZE,
            Op::ABS,
            Op::GELU,
            Op::ELU,
            Op::NEG,
            Op::SQUARE,
            Op::SIN,
        ];
        let op = self.pick(&ops[..if x.element == F32 { ops.len() } else { 9 }]);
        let alpha = [self.pick(&[0.2f32, 0.01, -0.5, 1.5]).to_bits().into()];
        let (options, output) = match op {
            Op::LEAKY_RELU => (
                (schema::LeakyReluOptions::TAG, &alpha[..]),
                self.result(x.element, x.shape.clone()),
            ),
            Op::LOGISTIC | Op::TANH => (NONE, self.bounded(x, op == Op::TANH)),
            // Rounding would make much of a float's last bit.
            Op::QUANTIZE if x.element == F32 && !self.operators.is_empty() => return None,
            Op::QUANTIZE => {
                let element = self.pick(&[I8, U8]);
                (NONE, self.result(if x.element == I16 { I8 } else { element }, x.shape.clone()))
            }
            _ => (NONE, self.result(x.element, x.shape.clone())),
        };
        self.op(op, &[x], options, output)
    }

    /// A result from 0 or -1 to 1, which has one way to be quantised.
    fn bounded(&mut self, x: &Value, is_signed: bool) -> Value {
        let (steps, zero) = match (x.element, is_signed) {
            (I16, _) => (32768.0, 0),
            (U8, true) => (128.0, 128),
            (U8, false) => (256.0, 0),
            (_, true) => (128.0, 0),
            (_, false) => (256.0f32, -128),
        };
        self.tensor(x.element, x.shape.clone(), &[steps.recip()], zero, 0)
    }

    pub(super) fn other(&mut self, x: &Value) -> Option<Value> {
        let mut shape = x.shape.clone();
        match self.below(10) {
            0 | 1 => {
                let is_usual = !self.one_in(4);
                let is_padded = |at: usize| (2..6).contains(&at) || !is_usual && at >= 6;
                let margins =
                    Vec::from_iter((0..8).map(|at| if is_padded(at) { self.below(4) } else { 0 }));
                margins.iter().enumerate().for_each(|(at, margin)| shape[at / 2] += margin);
                let (margins, output) = (self.ints(&[4, 2], margins), self.like(x, shape));
                self.op(Op::PAD, &[x, &margins], NONE, output)
            }
            2 | 3 => {
                let op = self.pick(&[Op::MEAN, Op::MEAN, Op::SUM, Op::REDUCE_MAX, Op::REDUCE_MIN]);
                let axes = self.pick(&[&[1, 2][..], &[3], &[1], &[2], &[0, 3], &[2, 3]]);
                axes.iter().for_each(|&axis| shape[axis] = 1);
                let is_sum = [Op::MEAN, Op::SUM].contains(&op);
                let output =
                    if is_sum { self.result(x.element, shape) } else { self.like(x, shape) };
                let axes = self.ints(&[axes.len()], axes.iter().copied());
                self.op(op, &[x, &axes], (schema::ReducerOptions::TAG, &[1]), output)
            }
            4 => {
                let (beta, output) = (self.pick(&[1f32, 1.0, 0.3, 4.0]), self.bounded(x, false));
                self.op(
                    Op::SOFTMAX,
                    &[x],
                    (schema::SoftmaxOptions::TAG, &[beta.to_bits().into()]),
                    output,
                )
            }
            5 => {
                for size in &mut shape[1..3] {
                    let any = 1 + self.below(2 * *size);
                    *size = self.pick(&[any, 2 * *size]);
                }
                let [corners, centres] = self.pick(&[[0, 0], [1, 0], [0, 1]]);
                let (sizes, output) = (self.ints(&[2], [shape[1], shape[2]]), self.like(x, shape));
                let bilinear = (schema::ResizeBilinearOptions::TAG, &[0, 0, corners, centres][..]);
                let nearest = (schema::ResizeNearestNeighborOptions::TAG, &[corners, centres][..]);
                let (op, options) = self.pick(&[
                    (Op::RESIZE_BILINEAR, bilinear),
                    (Op::RESIZE_NEAREST_NEIGHBOR, nearest),
                ]);
                self.op(op, &[x, &sizes], options, output)
            }
            6 => {
                let mut order = [0, 1, 2, 3];
                (1..4).for_each(|axis| order.swap(axis, self.below(axis + 1)));
                let output = self.like(x, order.map(|axis| shape[axis]).into());
                let order = self.ints(&[4], order);
                self.op(Op::TRANSPOSE, &[x, &order], NONE, output)
            }
            7 => {
                let axis = self.below(4);
                shape[axis] *= 2;
                let output = self.like(x, shape);
                self.op(
                    Op::CONCATENATION,
                    &[x, x],
                    (schema::ConcatenationOptions::TAG, &[axis as i64]),
                    output,
                )
            }
            8 if x.element == F32 => {
                let (op, output) =
                    (self.pick(&[Op::L2_NORMALIZATION, Op::LOG_SOFTMAX]), self.like(x, shape));
                self.op(op, &[x], NONE, output)
            }
            8 => {
                let output = self.result(F32, shape);
                self.op(Op::DEQUANTIZE, &[x], NONE, output)
            }
            _ => {
                let shape = vec![1, 1, shape[0] * shape[1], shape[2] * shape[3]];
                let (sizes, output) = (self.ints(&[4], shape.clone()), self.like(x, shape));
                self.op(Op::RESHAPE, &[x, &sizes], NONE, output)
            }
        }
    }
}
