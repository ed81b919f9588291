//! Layers with weights, and pools.

use flexlite::ElementType::*;
use flexlite::runtime::model::Member;
use flexlite::runtime::model::schema::{self, BuiltinOperator as Op};

use super::{Builder, Value};

const SAME: i64 = 0;

/// Taps, strides, dilations and outputs, each for rows and columns.
struct Window {
    padding: i64,
    taps: [usize; 2],
    strides: [i64; 2],
    dilations: [i64; 2],
    outputs: [usize; 2],
}

impl Builder<'_> {
    /// Only the first may have dynamic range: it rounds its input, which must be the same floats.
    pub(super) fn layer(&mut self, x: &Value, is_first: bool) -> Option<Value> {
        let is_dynamic = x.element == F32 && is_first && self.one_in(3);
        match self.below(12) {
            0..4 => self.convolution(x, is_dynamic),
            4..7 => self.depthwise(x, is_dynamic),
            7 | 8 => self.fully_connected(x, is_dynamic),
            9 => self.transposed(x),
            10 => self.product(x),
            _ => self.pool(x),
        }
    }

    fn window(&mut self, x: &Value, is_dilated: bool) -> Window {
        let [_, rows, columns, _] = x.sizes();
        let usual = self.pick(&[Some(3), Some(3), Some(1), Some(5), None, None]);
        let taps = [(); 2].map(|()| usual.unwrap_or_else(|| 1 + self.below(7)));
        let stride = self.pick(&[1, 1, 2]);
        let strides =
            [(); 2].map(|()| if usual.is_some() { stride } else { self.pick(&[1, 1, 2, 3, 5]) });
        let is_dilated = is_dilated && self.one_in(5);
        let dilations = [(); 2].map(|()| if is_dilated { self.pick(&[1, 2, 3, 7]) } else { 1 });
        let spans = [0, 1].map(|axis| (taps[axis] - 1) * dilations[axis] as usize);
        let is_valid = self.one_in(2) && spans[0] < rows && spans[1] < columns;
        let output = |axis: usize| {
            let lost = if is_valid { spans[axis] } else { 0 };
            ([rows, columns][axis] - lost).div_ceil(strides[axis] as usize)
        };
        Window { padding: is_valid.into(), taps, strides, dilations, outputs: [0, 1].map(output) }
    }

    /// Outputs, as many as the limit on work allows if each takes this many products.
    fn channels(&mut self, work: usize) -> Option<usize> {
        let most = self.most_work / work;
        (most > 0).then(|| self.size(most.min(100)))
    }

    /// Weights and biases for channels along `axis`, which keep results of the order of 1.
    fn weights(
        &mut self,
        x: &Value,
        shape: Vec<usize>,
        axis: usize,
        is_dynamic: bool,
    ) -> [Value; 2] {
        let (channels, is_constant) = (shape[axis], !self.one_in(12));
        let most = ((channels as f32) / shape.iter().product::<usize>() as f32).sqrt();
        let element = match x.element {
            F32 if !is_dynamic => F32,
            U8 => U8,
            _ => I8,
        };
        let is_per_channel = element == I8 && (axis == 3 && is_dynamic || !self.one_in(3));
        let scale = self.factor() * most / 128.0;
        let mut scales = vec![scale; if is_per_channel { channels } else { 1 }];
        if is_per_channel {
            scales.iter_mut().for_each(|scale| *scale *= 0.5 + self.random.f32());
            // Training kills some channels.
            scales[self.random.usize(..channels)] *= self.pick(&[1.0, 1.0, 1.0, 1e-6, 300.0]);
        }
        let zero = if element == U8 { self.zero_point(U8) } else { 0 };
        let weights = self.tensor(element, shape, &scales, zero, axis as i64);
        let (element, most_bias) = match x.element {
            F32 => (F32, 1.0),
            I16 => (I64, self.pick(&[1e6, 1e6, 1e9])),
            _ => (I32, self.pick(&[2e4, 2e4, 2e4, 0.0, 1e9])),
        };
        scales.iter_mut().for_each(|scale| *scale *= x.scale);
        let bias = self.tensor(element, vec![channels], &scales, 0, 0);
        [self.fill_up_to(weights, most, is_constant), self.fill_up_to(bias, most_bias, is_constant)]
    }

    fn convolution(&mut self, x: &Value, is_dynamic: bool) -> Option<Value> {
        let ([batch, _, _, depth], w) = (x.sizes(), self.window(x, true));
        let groups =
            Some(self.pick(&[1, 1, 1, 1, 1, 2, 3])).filter(|it| depth % it == 0 && !is_dynamic);
        let (groups, [rows, columns]) = (groups.unwrap_or(1), w.outputs);
        let channels =
            groups * self.channels(batch * rows * columns * w.taps[0] * w.taps[1] * depth)?;
        let [weights, bias] =
            self.weights(x, vec![channels, w.taps[0], w.taps[1], depth / groups], 0, is_dynamic);
        let fields = [
            w.padding,
            w.strides[1],
            w.strides[0],
            self.activation(),
            w.dilations[1],
            w.dilations[0],
        ];
        let output = self.result(x.element, vec![batch, rows, columns, channels]);
        self.op(Op::CONV_2D, &[x, &weights, &bias], (schema::Conv2DOptions::TAG, &fields), output)
    }

    fn depthwise(&mut self, x: &Value, is_dynamic: bool) -> Option<Value> {
        let ([batch, _, _, depth], w) = (x.sizes(), self.window(x, true));
        let (multiplier, [rows, columns]) = (self.pick(&[1, 1, 1, 1, 1, 1, 2, 3]), w.outputs);
        let channels = depth * multiplier;
        self.channels(batch * rows * columns * w.taps[0] * w.taps[1] * channels)?;
        let [weights, bias] =
            self.weights(x, vec![1, w.taps[0], w.taps[1], channels], 3, is_dynamic);
        let (activation, [down, across]) = (self.activation(), w.dilations);
        let fields =
            [w.padding, w.strides[1], w.strides[0], multiplier as i64, activation, across, down];
        let output = self.result(x.element, vec![batch, rows, columns, channels]);
        let options = (schema::DepthwiseConv2DOptions::TAG, &fields[..]);
        self.op(Op::DEPTHWISE_CONV_2D, &[x, &weights, &bias], options, output)
    }

    fn fully_connected(&mut self, x: &Value, is_dynamic: bool) -> Option<Value> {
        let ([batch, rows, columns, depth], channels) = (x.sizes(), self.channels(x.count())?);
        let [weights, bias] = self.weights(x, vec![channels, depth], 0, is_dynamic);
        let fields = [self.activation(), 0, 1, self.below(2) as i64];
        let output = self.result(x.element, vec![batch, rows, columns, channels]);
        let inputs = &[x, &weights, &bias][..2 + self.below(2)];
        self.op(Op::FULLY_CONNECTED, inputs, (schema::FullyConnectedOptions::TAG, &fields), output)
    }

    fn transposed(&mut self, x: &Value) -> Option<Value> {
        let ([batch, rows, columns, depth], w) = (x.sizes(), self.window(x, false));
        let size = |axis: usize| match (w.padding, w.strides[axis] as usize) {
            (SAME, stride) => [rows, columns][axis] * stride,
            (_, stride) => ([rows, columns][axis] - 1) * stride + w.taps[axis],
        };
        let channels = self.channels(batch * size(0) * size(1) * w.taps[0] * w.taps[1] * depth)?;
        let [weights, bias] =
            self.weights(x, vec![channels, w.taps[0], w.taps[1], depth], 0, false);
        let shape = vec![batch, size(0), size(1), channels];
        let (sizes, output) = (self.ints(&[4], shape.clone()), self.result(x.element, shape));
        let options =
            (schema::TransposeConvOptions::TAG, &[w.padding, w.strides[1], w.strides[0]][..]);
        self.op(Op::TRANSPOSE_CONV, &[&sizes, &weights, x, &bias], options, output)
    }

    fn product(&mut self, x: &Value) -> Option<Value> {
        let (mut shape, flips) = (x.sizes(), [self.one_in(4), self.one_in(2)]);
        let channels = self.channels(x.count()).filter(|_| x.element != U8)?;
        if flips[0] {
            shape.swap(2, 3);
        }
        let mut other = [shape[0], self.pick(&[1, shape[1]]), shape[3], channels];
        if flips[1] {
            other.swap(2, 3);
        }
        let most = (shape[3] as f32).sqrt().recip();
        let (first, scale) =
            (self.pick(&[0, 2]), most / if x.element == I16 { 32768.0 } else { 128.0 });
        let (zero, is_constant) = (self.zero_point(x.element), self.one_in(2));
        let other = self.tensor(x.element, other[first..].into(), &[scale], zero, 0);
        let other = self.fill_up_to(other, most, is_constant);
        let output = self.result(x.element, vec![shape[0], shape[1], shape[2], channels]);
        let options = (schema::BatchMatMulOptions::TAG, &flips.map(i64::from)[..]);
        self.op(Op::BATCH_MATMUL, &[x, &other], options, output)
    }

    fn pool(&mut self, x: &Value) -> Option<Value> {
        let ([batch, _, _, depth], w) = (x.sizes(), self.window(x, false));
        let ops = [Op::MAX_POOL_2D, Op::AVERAGE_POOL_2D, Op::L2_POOL_2D];
        let op = self.pick(&ops[..if x.element == F32 { 3 } else { 2 }]);
        let [down, across] = w.taps.map(|taps| taps as i64);
        let fields = [w.padding, w.strides[1], w.strides[0], across, down, self.activation()];
        let output = self.like(x, vec![batch, w.outputs[0], w.outputs[1], depth]);
        self.op(op, &[x], (schema::Pool2DOptions::TAG, &fields), output)
    }
}
