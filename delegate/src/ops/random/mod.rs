//! Random samplers. Each draws from a place in a Philox stream, and its stateful and stateless ops
//! differ only in where that place comes from.

mod forms;
pub(crate) mod place;
mod rejection;
mod steps;

use alloc::vec::Vec;

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::ElementType::{self, F16, F32, F64, I32, I64, String, U32, U64};
use flexlite_runtime::ops::elementwise::Cast;
use flexlite_runtime::ops::random::{Draw, Multinomial};
use flexlite_runtime::type_sets::FLOATS;
use flexlite_runtime::{Result, TensorId, TypedBy, Types};

use crate::ops::compose::lower_through;
use forms::{Integers, Parametric, Shuffle, TruncatedNormal};
use place::{KeyAndCounter, PHILOX};

const SIGNED: Types = Types::of(&[I32, I64]);
const WORDS: Types = SIGNED.and(&[U32, U64]);
const GAMMAS: Types = Types::of(&[F16, F32, F64]);
const COUNTS: Types = GAMMAS.and(&[I32, I64]);

const fn giving(
    name: &'static str,
    types: Types,
    lower: fn(&mut KernelNode) -> Result<()>,
) -> KernelRow {
    KernelRow::new(name, types, lower).typed_by(TypedBy::Output(0))
}

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("Multinomial", FLOATS, multinomial),
    giving("RandomGamma", GAMMAS, gamma),
    giving("RandomPoissonV2", COUNTS, poisson),
    KernelRow::new("RandomShuffle", Types::PLAIN.and(&[String]), shuffle),
    giving("RandomStandardNormal", FLOATS, normal),
    giving("RandomUniform", FLOATS, uniform),
    giving("RandomUniformInt", SIGNED, integers),
    KernelRow::new("StatelessMultinomial", FLOATS, multinomial),
    giving("StatelessRandomGammaV2", GAMMAS, gamma),
    giving("StatelessRandomGammaV3", GAMMAS, gamma),
    giving("StatelessRandomGetAlg", Types::of(&[I32]), |node| algorithm(node, 0)),
    KernelRow::new("StatelessRandomGetKeyCounter", SIGNED, |node| node.lower_to(KeyAndCounter)),
    KernelRow::new("StatelessRandomGetKeyCounterAlg", SIGNED, key_counter_and_algorithm),
    giving("StatelessRandomNormal", FLOATS, normal),
    giving("StatelessRandomNormalV2", FLOATS, normal),
    giving("StatelessRandomPoisson", COUNTS, poisson),
    giving("StatelessRandomUniform", FLOATS, uniform),
    giving("StatelessRandomUniformFullInt", WORDS, integers),
    giving("StatelessRandomUniformFullIntV2", WORDS, integers),
    giving("StatelessRandomUniformInt", SIGNED, integers),
    giving("StatelessRandomUniformIntV2", SIGNED, integers),
    giving("StatelessRandomUniformV2", FLOATS, uniform),
    giving("StatelessTruncatedNormal", FLOATS, truncated_normal),
    giving("StatelessTruncatedNormalV2", FLOATS, truncated_normal),
    giving("TruncatedNormal", FLOATS, truncated_normal),
];

/// The input of this name, if the op has one.
fn argument(node: &KernelNode, name: &str) -> Option<TensorId> {
    // No sampler takes a list, so arguments and inputs have the same positions.
    let arguments = &node.op.definition().input_arg;
    node.optional_input(arguments.iter().position(|argument| argument.name == name)?)
}

fn algorithm(node: &mut KernelNode, position: usize) -> Result<()> {
    let (algorithm, output) = (node.scalar(PHILOX)?, node.output(position)?);
    node.forward(algorithm, output)
}

fn key_counter_and_algorithm(node: &mut KernelNode) -> Result<()> {
    let (seed, outputs) = (node.input(0)?, [node.output(0)?, node.output(1)?]);
    node.add(KeyAndCounter, [seed], outputs);
    algorithm(node, 2)
}

fn shape_and_place(node: &mut KernelNode) -> Result<Vec<TensorId>> {
    Ok([node.input(0)?, place::of(node, place::blocks_for_shape)?].into())
}

fn at_least_f32(element: ElementType) -> ElementType {
    if element == F64 { F64 } else { F32 }
}

fn uniform(node: &mut KernelNode) -> Result<()> {
    shape_and_place(node).and_then(|inputs| node.lower_with(Draw::Uniform, inputs))
}

fn normal(node: &mut KernelNode) -> Result<()> {
    let (inputs, drawn) = (shape_and_place(node)?, at_least_f32(node.output_info(0)?.element));
    lower_through(node, Draw::Normal.into(), &inputs, drawn)
}

fn truncated_normal(node: &mut KernelNode) -> Result<()> {
    let (inputs, drawn) = (shape_and_place(node)?, at_least_f32(node.output_info(0)?.element));
    lower_through(node, TruncatedNormal.into(), &inputs, drawn)
}

fn integers(node: &mut KernelNode) -> Result<()> {
    let mut inputs = shape_and_place(node)?;
    inputs.extend(["minval", "maxval"].into_iter().filter_map(|name| argument(node, name)));
    node.lower_with(Integers, inputs)
}

fn gamma(node: &mut KernelNode) -> Result<()> {
    parametric(node, steps::Distribution::Gamma)
}

fn poisson(node: &mut KernelNode) -> Result<()> {
    parametric(node, steps::Distribution::Poisson)
}

/// The parameters are the last input. Only a stateful op adds their axes to the shape it is given.
fn parametric(node: &mut KernelNode, distribution: steps::Distribution) -> Result<()> {
    let parameters = node.input(node.inputs.len() - 1)?;
    let place = place::of(node, place::blocks_for_parameters)?;
    let inputs = [node.input(0)?, place, node.compute(Cast, [parameters], F64)];
    let (appends_axes, element) = (place::is_stateful(node), node.output_info(0)?.element);
    lower_through(node, Parametric { distribution, appends_axes, element }.into(), &inputs, F64)
}

fn multinomial(node: &mut KernelNode) -> Result<()> {
    let place = place::of(node, place::blocks_for_classes)?;
    let (logits, element) = (node.input(0)?, at_least_f32(node.input_info(0)?.element));
    let inputs = [node.compute(Cast, [logits], element), node.input(1)?, place];
    node.lower_with(Multinomial, inputs)
}

fn shuffle(node: &mut KernelNode) -> Result<()> {
    let inputs = [node.input(0)?, place::of(node, place::blocks_for_rows)?];
    node.lower_with(Shuffle, inputs)
}
