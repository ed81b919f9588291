//! The CPU's kernels for TensorFlow's ops: one row for each, which lowers it to op forms.

#[cfg(feature = "files")]
pub mod checkpoints;
mod compose;
pub mod containers;
pub mod control;
pub mod ctc;
pub mod example;
#[cfg(feature = "files")]
pub mod files;
pub mod image;
mod irregular;
pub mod linalg;
pub mod math;
pub mod movement;
pub mod nn;
pub mod optimizers;
pub mod ragged;
pub mod random;
pub mod sparse;
pub mod spectral;
#[cfg(test)]
mod tests;
pub mod text;
pub mod wav;

use flexlite_device::KernelRegistry;

/// The families that need an operating system or a large library, and so are not on boards.
pub const HOSTED: KernelRegistry = KernelRegistry(&[
    #[cfg(feature = "files")]
    checkpoints::ROWS,
    #[cfg(feature = "files")]
    containers::table_file::ROWS,
    #[cfg(feature = "files")]
    files::ROWS,
    #[cfg(feature = "codecs")]
    image::codecs::ROWS,
    #[cfg(feature = "regex")]
    text::regex::ROWS,
]);

/// The families whose ops read or write files.
#[cfg(feature = "files")]
pub const WITH_FILES: KernelRegistry =
    KernelRegistry(&[checkpoints::ROWS, containers::table_file::ROWS, files::ROWS]);

/// Every family of rows.
#[rustfmt::skip]
pub const ALL: KernelRegistry = KernelRegistry(&[
    #[cfg(feature = "files")]
    checkpoints::ROWS,
    containers::array::ROWS,
    containers::list::ROWS,
    containers::map::ROWS,
    containers::optional::ROWS,
    containers::stack::ROWS,
    containers::table::ROWS,
    #[cfg(feature = "files")]
    containers::table_file::ROWS,
    containers::update::ROWS,
    containers::variable::ROWS,
    control::ROWS,
    ctc::ROWS,
    example::ROWS,
    #[cfg(feature = "files")]
    files::ROWS,
    #[cfg(feature = "codecs")]
    image::codecs::ROWS,
    image::colour::ROWS,
    image::crop::ROWS,
    image::distort::ROWS,
    image::patches::ROWS,
    image::resize::ROWS,
    image::suppression::ROWS,
    image::warp::ROWS,
    linalg::ROWS,
    math::elementwise::ROWS,
    math::quantize::ROWS,
    math::reduce::ROWS,
    math::sequences::ROWS,
    movement::ROWS,
    nn::ROWS,
    optimizers::ROWS,
    random::ROWS,
    spectral::ROWS,
    #[cfg(feature = "fft")]
    spectral::TRANSFORMS,
    ragged::ROWS,
    sparse::ROWS,
    text::ROWS,
    #[cfg(feature = "regex")]
    text::regex::ROWS,
    wav::ROWS,
]);
