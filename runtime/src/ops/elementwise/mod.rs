//! Ops in which each result depends on one element of each operand.
//!
//! [`Unary`] and [`Binary`] apply one of the [`functions`], or any other that
//! [`functions!`](crate::functions) declares.

mod apply;
mod cast;
mod compose;
mod emit;
mod formula;
mod formula_step;
pub(super) mod patterns;
mod quantize;
mod quantized_binary;
mod quantized_unary;
mod select;
mod strings;
mod table;
mod tuning;

pub(super) use self::apply::operands;
pub use self::apply::{Apply, Binary, Unary};
pub use self::cast::{Bucketize, Cast, wider};
pub use self::compose::{lower_power, lower_sum};
pub use self::emit::{Destination, emit};
pub use self::quantize::{Dequantize, FakeQuantize, Quantize};
pub(crate) use self::quantized_binary::power_of_two;
pub use self::select::Select;
pub use self::strings::{StringsEqual, string_pairs};
pub use self::table::{Table, is_elementwise};
pub use self::tuning::is_threshold;
pub use crate::steps::elementwise::functions;
