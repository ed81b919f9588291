//! The op table: one row for each op, which reads its options and lowers it to op forms.

mod activation;
mod compressed;
mod control;
mod conv;
mod detection;
mod elementwise;
mod frontend;
mod hashing;
mod indexing;
mod lists;
mod movement;
pub mod named_options;
mod normalize;
mod pool;
mod random;
mod recurrent;
mod reduce;
pub mod regrouped;
mod resize;
mod sparse;
mod spectral;
mod streaming;
mod verify;
mod weights;

use crate::OpRow;

/// Every family of rows.
#[rustfmt::skip]
pub const ALL: &[&[OpRow]] = &[
    compressed::ROWS,
    control::ROWS,
    conv::ROWS,
    detection::ROWS,
    elementwise::ROWS,
    frontend::ROWS,
    hashing::ROWS,
    indexing::ROWS,
    lists::ROWS,
    movement::ROWS,
    normalize::ROWS,
    pool::ROWS,
    random::ROWS,
    recurrent::ROWS,
    reduce::ROWS,
    resize::ROWS,
    regrouped::ROWS,
    sparse::ROWS,
    spectral::ROWS,
    streaming::ROWS,
    verify::ROWS,
];
