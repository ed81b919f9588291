//! Convolutions and matrix products, as one form: a filter that sweeps over an input.

mod arithmetic;
mod bands;
mod blockwise;
mod chain;
mod fusion;
mod micro;
mod mixed;
mod packed;
mod regroup;
mod small;
mod sweep;
mod tail;
mod unshuffle;

pub use self::arithmetic::{Arithmetic, Rescaling, filter_quantization};
pub use self::blockwise::{BlockwiseProduct, InputRounding};
pub use self::mixed::{Mixed, Products};
pub use self::regroup::{Regrouped, RegroupedInputs, WeightOrder};
pub use self::sweep::{FilterOrder, Problem, Slide, Sweep};
pub use self::unshuffle::Unshuffle;

use flexlite_kernels::InstructionSet;
use flexlite_kernels::activation::Activation;

use crate::steps::conv as steps;
use crate::{
    ElementType, Op, Operand, Planner, Result, Rewriter, Storage, ensure, invalid, kernel,
};

/// Inputs: the input, the filter, and perhaps a bias with one value for each output channel.
#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    /// How the filter meets the input.
    pub sweep: Sweep,
    /// The clamp on the results.
    pub activation: Activation,
    /// How quantised sums become results.
    pub rescaling: Rescaling,
}

/// With no activation, and the rescaling of the builtin op that sweeps this way.
impl From<Sweep> for Convolution {
    fn from(sweep: Sweep) -> Self {
        let rescaling = match sweep {
            Sweep::Image { .. } => Rescaling::Convolution,
            Sweep::Rows { .. } => Rescaling::FullyConnected,
            Sweep::Matrices { .. } => Rescaling::MatMul,
        };
        Self { sweep, activation: Activation::NONE, rescaling }
    }
}

impl Op for Convolution {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, filter, bias) = (node.input(0)?, node.input(1)?, node.optional_input(2)?);
        let problem = self.sweep.problem(&input.shape, &filter.shape)?;
        let outputs = problem.geometry.filter.outputs as usize;
        let infos =
            input.info.zip(filter.info).ok_or_else(|| invalid!("an input has no description"))?;
        let arithmetic = Arithmetic::new(self, [infos.0, infos.1, node.output_info(0)?], outputs)?;
        let weights = [filter.storage, checked_bias(bias, arithmetic.bias_element(), outputs)?];
        let input = self.sweep.arranged(node, &input, &problem.geometry.filter)?;
        let output = node.output(0, input.element, &problem.output_shape)?.storage;
        if problem.output_shape.contains(&0) {
            return Ok(());
        }

        let instruction_set = node.target().instruction_set;
        if instruction_set != InstructionSet::Reference && !InstructionSet::HERE_IS_MICRO {
            let ending = tail::Ending::plain(self.activation, output);
            if input.element == ElementType::F32
                && small::emit(
                    node,
                    &problem,
                    input.storage,
                    small::Weights::Plain(weights),
                    &ending,
                )?
            {
                return Ok(());
            }
            let pack = packed::Pack::new(
                self,
                &problem.geometry,
                &filter.shape,
                arithmetic,
                instruction_set,
            );
            let packed = node.scratch(pack.bytes());
            pack.emit(node, weights, packed)?;
            let threads = node.threads_for(pack.cost(&problem));
            return pack.emit_convolution(
                node,
                (&problem, threads),
                [input.storage, packed],
                &ending,
            );
        }
        let kernel = match input.element {
            ElementType::I8 => kernel!(steps::reference_bytes::<i8>),
            ElementType::U8 => kernel!(steps::reference_bytes::<u8>),
            _ => kernel!(steps::reference_f32),
        };
        let (stacks, scales) = (node.data(&problem.stacks), node.data(&arithmetic.scales));
        let params = steps::Reference { geometry: problem.geometry, finish: arithmetic.finish };
        node.emit(
            kernel,
            &params,
            &[input.storage, weights[0], stacks, weights[1], scales],
            &[output],
        )
    }

    fn fuse(&self, node: &mut Rewriter) -> Result<()> {
        fusion::fuse(*self, node, Convolution::into)
    }

    fn tune(&self, node: &mut Rewriter) -> Result<()> {
        if micro::tune_plain(self, node)? || InstructionSet::HERE_IS_MICRO {
            Ok(())
        } else {
            packed::split_off_packing(self, node)
        }
    }
}

/// The storage of a bias for `outputs` channels, if there is one. An empty tensor counts as none.
pub fn checked_bias(
    bias: Option<Operand>,
    element: ElementType,
    outputs: usize,
) -> Result<Storage> {
    let Some(bias) = bias.filter(|bias| bias.count() > 0) else { return Ok(Storage::NONE) };
    ensure!(
        bias.element == element && bias.count() == outputs,
        "the bias must be {outputs} values of {element}, not {bias}"
    );
    Ok(bias.storage)
}
