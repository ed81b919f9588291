//! The op table: one row for each op, which reads its options and lowers it to op forms.

pub mod activation;
pub mod compressed;
pub mod control;
pub mod conv;
pub mod detection;
pub mod elementwise;
pub mod frontend;
pub mod hashing;
pub mod indexing;
pub mod lists;
pub mod movement;
pub mod named_options;
pub mod normalize;
pub mod pool;
pub mod random;
pub mod recurrent;
pub mod reduce;
pub mod regrouped;
pub mod resize;
pub mod sparse;
pub mod spectral;
pub mod streaming;
pub mod verify;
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
