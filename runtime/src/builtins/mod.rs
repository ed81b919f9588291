//! The op table: one row for each op, which reads its options and lowers it to op forms.

pub mod activation;
pub mod control;
pub mod hashing;
pub mod lists;
pub mod movement;
pub mod sparse;

use crate::OpRow;

/// Every family of rows.
#[rustfmt::skip]
pub const ALL: &[&[OpRow]] = &[
    control::ROWS,
    hashing::ROWS,
    lists::ROWS,
    movement::ROWS,
    sparse::ROWS,
];
