//! Ops that draw random values.

use alloc::vec::Vec;

use crate::ElementType::{F32, I32, I64, U32, U64};
use crate::model::schema::{
    BuiltinOperator as Code, RandomOptions, RngAlgorithm, StablehloRngBitGeneratorOptions,
};
use crate::ops::random::{Draw, Multinomial, PLACE, RandomBits, Reserve};
use crate::{Lowering, Op, OpRow, Planner, Result, TypedBy, Types, invalid, shape};

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::builtin(Code::RANDOM_UNIFORM, Types::of(&[F32]), |node| {
        seeded(node, Draw::Uniform, 1, blocks_of_floats)
    })
    .typed_by(TypedBy::Output(0)),
    OpRow::builtin(Code::RANDOM_STANDARD_NORMAL, Types::of(&[F32]), |node| {
        seeded(node, Draw::Normal, 1, blocks_of_floats)
    })
    .typed_by(TypedBy::Output(0)),
    OpRow::builtin(Code::MULTINOMIAL, Types::of(&[F32]), |node| {
        seeded(node, Multinomial, 2, blocks_of_classes)
    }),
    OpRow::builtin(Code::STABLEHLO_RNG_BIT_GENERATOR, Types::of(&[I32, I64, U32, U64]), bits)
        .typed_by(TypedBy::Output(1)),
];

fn seeded(
    node: &mut Lowering,
    form: impl Op,
    input_count: usize,
    blocks: fn(&mut Planner) -> Result<u64>,
) -> Result<()> {
    let options: RandomOptions = node.options();
    let inputs =
        (0..input_count).map(|position| node.input(position)).collect::<Result<Vec<_>>>()?;
    let with = |last| inputs.iter().copied().chain([last]);
    let state = node.add_state(PLACE.0, PLACE.1)?;
    // LiteRT keeps only the low half of each seed.
    let seeds = [options.seed(), options.seed2()].map(|seed| (seed as i32).into());
    let reserve = Reserve { seeds, blocks };
    let place = node.compute(reserve, with(state), PLACE.0);
    node.lower_with(form, with(place))
}

fn blocks_of_floats(node: &mut Planner) -> Result<u64> {
    Ok(shape::element_count(&Draw::shape(node)?)?.div_ceil(4) as u64)
}

/// Far more than are used, but later invokes match LiteRT only by skipping as many.
fn blocks_of_classes(node: &mut Planner) -> Result<u64> {
    let [rows, samples] = Multinomial::shape(node)?;
    Ok(rows as u64 * (samples as u64).next_multiple_of(4) * 512)
}

fn bits(node: &mut Lowering) -> Result<()> {
    match node.options::<StablehloRngBitGeneratorOptions>().algorithm() {
        RngAlgorithm::DEFAULT | RngAlgorithm::PHILOX => node.lower_to(RandomBits::Philox),
        RngAlgorithm::THREEFRY => node.lower_to(RandomBits::Threefry),
        other => Err(invalid!("there is no random algorithm {}", other.0)),
    }
}
