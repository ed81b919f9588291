//! The CPU's kernels for TensorFlow's ops: one row for each, which lowers it to op forms.

pub mod containers;
#[cfg(feature = "files")]
pub mod files;
pub mod math;
pub mod movement;
pub mod nn;

use flexlite_device::KernelRegistry;

/// Every family of rows.
#[rustfmt::skip]
pub const ALL: KernelRegistry = KernelRegistry(&[
    containers::list::ROWS,
    containers::variable::ROWS,
    #[cfg(feature = "files")]
    files::ROWS,
    math::ROWS,
    movement::ROWS,
    nn::ROWS,
]);
