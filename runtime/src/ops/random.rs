//! Random values.
//!
//! Drawing is pure: it takes a *place* in a Philox stream, which is three `uint64` values laid out
//! as [`Philox`](flexlite_kernels::random::Philox). An op with state gets its place from [`Reserve`].

use half::{bf16, f16};

use crate::ElementType::{self, Bf16, F16, F32, F64, I32, I64, U32, U64};
use crate::shape::{self, Shape};
use crate::steps::random::{self as steps, Reservation};
use crate::{Error, Op, Planner, Result, Storage, ensure, kernel, with_element};

/// The type and shape of a place, and of the state of [`Reserve`].
pub const PLACE: (ElementType, &[usize]) = (U64, &[3]);

/// Takes the inputs of a random op and then its state. Gives the place to draw from, and moves the
/// state past what the op may use.
pub struct Reserve {
    /// The op's seeds. With two zeros, each interpreter has a stream of its own.
    pub seeds: [i64; 2],
    /// How many blocks the op takes for these inputs.
    pub blocks: fn(&mut Planner) -> Result<u64>,
}

impl Op for Reserve {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let seeds = self.seeds.map(i64::cast_unsigned);
        let reservation = Reservation { seeds, blocks: (self.blocks)(node)? };
        let state = node.state(node.input_count() - 1)?;
        let place = node.output(0, PLACE.0, PLACE.1)?;
        node.emit(kernel!(steps::reserve), &reservation, &[], &[place.storage, state.storage])
    }
}

/// The bytes of the place that is the input at this position.
pub fn place(node: &mut Planner, position: usize) -> Result<Storage> {
    let place = node.input(position)?;
    place.expect_element(PLACE.0)?;
    place.expect_shape(PLACE.1)?;
    Ok(place.storage)
}

/// Takes a shape and a place, and gives floats of that shape.
#[derive(Clone, Copy)]
pub enum Draw {
    /// From 0 up to but not including 1.
    Uniform,
    /// With a mean of 0 and a variance of 1.
    Normal,
}

impl Draw {
    /// The shape that the first input asks for.
    pub fn shape(node: &mut Planner) -> Result<Shape> {
        node.input(0)?.sizes::<1>()?;
        shape::from_ints(node.ints(0)?)
    }
}

impl Op for Draw {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (element, shape) = (node.output_info(0)?.element, Self::shape(node)?);
        let kernel = match (self, element) {
            (Self::Uniform, F16) => kernel!(steps::uniform::<f16, 4>),
            (Self::Uniform, Bf16) => kernel!(steps::uniform::<bf16, 4>),
            (Self::Uniform, F32) => kernel!(steps::uniform::<f32, 4>),
            (Self::Uniform, F64) => kernel!(steps::uniform::<f64, 2>),
            (Self::Normal, F16) => kernel!(steps::normal::<f16, 4>),
            (Self::Normal, Bf16) => kernel!(steps::normal::<bf16, 4>),
            (Self::Normal, F32) => kernel!(steps::normal::<f32, 4>),
            (Self::Normal, F64) => kernel!(steps::normal::<f64, 2>),
            _ => return Err(Error::unsupported_type(element)),
        };
        let (place, output) = (place(node, 1)?, node.output(0, element, &shape)?);
        node.emit(kernel, &(), &[place], &[output.storage])
    }
}

/// Takes rows of logits, a number of samples and a place. Gives that many classes for each row.
pub struct Multinomial;

impl Multinomial {
    /// The rows and the samples that the first two inputs ask for.
    pub fn shape(node: &mut Planner) -> Result<[usize; 2]> {
        let [rows, classes] = node.input(0)?.sizes()?;
        ensure!(classes > 0, "there are no classes to draw from");
        let shape = [rows, shape::size(node.int(1)?)?];
        shape::element_count(&shape).and(Ok(shape))
    }
}

impl Op for Multinomial {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (logits, shape) = (node.input(0)?, Self::shape(node)?);
        let element = node.output_info(0)?.element;
        let kernel = with_element!(element, [i32, i64], |I| {
            with_element!(logits.element, [f32, f64], |T| kernel!(steps::multinomial::<T, I>))?
        })?;
        let (place, output) = (place(node, 2)?, node.output(0, element, &shape)?);
        if output.count() == 0 {
            return Ok(());
        }
        let totals = node.temporary(F64, &logits.shape[1..])?;
        node.emit(kernel, &(), &[place, logits.storage], &[output.storage, totals.storage])
    }
}

/// Takes a generator's state. Gives its next state, and integers of the shape that the model states.
#[derive(Clone, Copy)]
pub enum RandomBits {
    /// The state is a key and a counter of one or two words.
    Philox,
    /// The state is a key and a counter.
    Threefry,
}

impl Op for RandomBits {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let state = node.input(0)?;
        state.expect_element(U64)?;
        let (kernel, longest) = match self {
            Self::Philox => (kernel!(steps::philox_bits), 3),
            Self::Threefry => (kernel!(steps::threefry_bits), 2),
        };
        let [len] = state.sizes()?;
        ensure!((2..=longest).contains(&len), "{state} is not a state of this generator");
        let stated = node.output_info(1)?;
        if ![I32, I64, U32, U64].contains(&stated.element) {
            return Err(Error::unsupported_type(stated.element));
        }
        let next = node.output(0, U64, &state.shape)?;
        let bits = node.output(1, stated.element, &stated.stated_shape)?;
        node.emit(kernel, &(), &[state.storage], &[next.storage, bits.storage])
    }
}
