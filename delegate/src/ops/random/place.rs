//! Where in a Philox stream a sampler draws from.

use bytemuck::{Zeroable, bytes_of, cast};
use flexlite_device::KernelNode;
use flexlite_runtime::ElementType::U64;
use flexlite_runtime::kernels::random::Philox;
use flexlite_runtime::ops::random::PLACE;
use flexlite_runtime::steps::random::Reservation;
use flexlite_runtime::{Call, DynamicCall, DynamicOp, Fault, Form, Op, Planner, Result, TensorId};
use flexlite_runtime::{ensure, kernel, shape, with_element};

use super::argument;

/// TensorFlow's numbers for algorithms. Its CPU kernels have only Philox.
pub const PHILOX: i32 = 1;
const ANY_ALGORITHM: i32 = 3;

/// The blocks that TensorFlow sets aside for each value of a stateful op, whatever it needs.
pub const BLOCKS_PER_VALUE: u64 = 256;

/// How far an invoke of a stateful op moves its stream.
type Blocks = fn(&DynamicCall) -> Result<u64>;

pub fn is_stateful(node: &KernelNode) -> bool {
    argument(node, "seed").or(argument(node, "key")).is_none()
}

/// The op's place: from its own state, from a seed, or from a key and a counter.
pub fn of(node: &mut KernelNode, blocks: Blocks) -> Result<TensorId> {
    if is_stateful(node) {
        let seeds = [node.op.get("seed")?, node.op.get("seed2")?].map(i64::cast_unsigned);
        let inputs = node.inputs.clone();
        return Ok(node.compute(Form::dynamic(Advance { seeds, blocks }), inputs, PLACE.0));
    }
    let mut inputs = ["key", "counter", "alg"].map(|name| argument(node, name));
    if let Some(seed) = argument(node, "seed") {
        let (key, counter) = (node.tensor(U64), node.tensor(U64));
        node.add(KeyAndCounter, [seed], [key, counter]);
        inputs = [key, counter, node.scalar(PHILOX)?].map(Some);
    }
    Ok(node.compute(Join, inputs, PLACE.0))
}

pub fn blocks_for_shape(call: &DynamicCall) -> Result<u64> {
    let count = shape::element_count(&shape::from_ints(call.input(0)?.ints()?)?)?;
    Ok(count as u64 * BLOCKS_PER_VALUE)
}

pub fn blocks_for_parameters(call: &DynamicCall) -> Result<u64> {
    Ok(blocks_for_shape(call)?.wrapping_mul(call.input(1)?.count() as u64))
}

pub fn blocks_for_classes(call: &DynamicCall) -> Result<u64> {
    let samples = shape::size(call.input(1)?.scalar::<i32>()?)? as u64;
    Ok(rows(call)?.wrapping_mul(samples.next_multiple_of(4) * 2 * BLOCKS_PER_VALUE))
}

pub fn blocks_for_rows(call: &DynamicCall) -> Result<u64> {
    Ok(if call.input(0)?.count() == 0 { 0 } else { (rows(call)? - 1).div_ceil(4) })
}

fn rows(call: &DynamicCall) -> Result<u64> {
    Ok(call.input(0)?.shape().first().map_or(1, |&rows| rows as u64))
}

/// Takes the inputs of a stateful op. Gives where its stream stands, and moves that on.
struct Advance {
    seeds: [u64; 2],
    blocks: Blocks,
}

impl DynamicOp for Advance {
    fn run(&self, call: &mut DynamicCall) -> Result<()> {
        let reservation = Reservation { seeds: self.seeds, blocks: (self.blocks)(call)? };
        let place = call.with_state(Philox::zeroed, |_, state| reservation.take(state));
        call.output_bytes(0, PLACE.0, PLACE.1)?.copy_from_slice(bytes_of(&place));
        Ok(())
    }

    fn rehearse(&self, call: &mut DynamicCall) -> Result<()> {
        call.placeholder(0, PLACE.0, PLACE.1)
    }
}

/// Scrambles a seed of two integers into a key and a counter.
pub struct KeyAndCounter;

impl Op for KeyAndCounter {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let seed = node.input(0)?;
        ensure!(seed.shape[..] == [2], "a seed has two values, unlike {seed}");
        let kernel = with_element!(seed.element, [i32, i64], |T| kernel!(scramble::<T>))?;
        let (key, counter) = (node.output(0, U64, &[1])?, node.output(1, U64, &[2])?);
        node.emit(kernel, &(), &[seed.storage], &[key.storage, counter.storage])
    }
}

fn scramble<T: bytemuck::Pod + Into<i64>>(call: &mut Call) -> Result<(), Fault> {
    const SCRAMBLING_KEY: u64 = 0x0246_1E29_3EC8_F720;
    let counter = call.input::<[T; 2]>(0)[0].map(|half| half.into().cast_unsigned());
    let [key, high]: [u64; 2] = cast(Philox { key: SCRAMBLING_KEY, counter }.block());
    (call.output(0)[0], call.output(1)[0]) = (key, [0, high]);
    Ok(())
}

/// Takes a key, a counter and the number of an algorithm, and gives the place.
struct Join;

impl Op for Join {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (key, counter, algorithm) = (node.input(0)?, node.input(1)?, node.input(2)?);
        ensure!(key.shape[..] == [1], "a key has one value, unlike {key}");
        ensure!(matches!(counter.shape[..], [(2..)]), "a counter has two values, unlike {counter}");
        algorithm.expect_shape(&[])?;
        let place = node.output(0, PLACE.0, PLACE.1)?;
        let inputs = [key.storage, counter.storage, algorithm.storage];
        node.emit(kernel!(join), &(), &inputs, &[place.storage])
    }
}

fn join(call: &mut Call) -> Result<(), Fault> {
    let (key, counter, algorithm) = (call.input(0)[0], call.input(1), call.input::<i32>(2)[0]);
    if algorithm != PHILOX && algorithm != ANY_ALGORITHM {
        return Err(Fault::at("the random algorithm is not Philox", algorithm.into()));
    }
    call.output(0)[0] = Philox { key, counter: [counter[0], counter[1]] };
    Ok(())
}
