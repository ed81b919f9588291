//! The op table: one row for each op, which reads its options and lowers it to op forms.

pub mod activation;
pub mod control;
pub mod hashing;
pub mod lists;
pub mod movement;
pub mod normalize;
pub mod pool;
pub mod reduce;
pub mod resize;
pub mod sparse;

use crate::OpRow;

/// Every family of rows.
#[rustfmt::skip]
pub const ALL: &[&[OpRow]] = &[
    control::ROWS,
    hashing::ROWS,
    lists::ROWS,
    movement::ROWS,
    normalize::ROWS,
    pool::ROWS,
    reduce::ROWS,
    resize::ROWS,
    sparse::ROWS,
];
