//! Transforms into frequencies, and the audio features made of them.

use super::named_options::NamedOptions;
use crate::ops::{hadamard::HadamardRotation, mfcc::Mfcc};
use crate::{ElementType, Lowering, OpRow, Result, Types};
#[cfg(feature = "fft")]
use crate::{
    Form,
    model::schema::BuiltinOperator as Code,
    ops::fft::{Fft, Kind, Spectrogram},
};

const FLOAT: Types = Types::of(&[ElementType::F32]);

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    #[cfg(feature = "fft")]
    OpRow::builtin(Code::RFFT2D, FLOAT, |node| {
        node.lower_to(Form::dynamic(Fft { kind: Kind::RealForward, axes: 2 }))
    })
    .note("Any length. Needs the `fft` feature."),
    #[cfg(feature = "fft")]
    OpRow::custom("AudioSpectrogram", FLOAT, |node| {
        let options = NamedOptions::of(node)?;
        node.lower_to(Form::dynamic(Spectrogram {
            window: options.size("window_size")?,
            stride: options.size("stride")?,
            is_squared: options.flag("magnitude_squared")?,
        }))
    })
    .note("Needs the `fft` feature."),
    OpRow::custom("Mfcc", FLOAT, mfcc),
    OpRow::custom("aeq.hadamard_rotation", FLOAT, |node| {
        let size = NamedOptions::of(node)?.size("hadamard_size")?;
        node.lower_to(HadamardRotation { size })
    }),
];

fn mfcc(node: &mut Lowering) -> Result<()> {
    let options = NamedOptions::of(node)?;
    // LiteRT reads the limits as integers, though the converter writes floats.
    let hertz = |name| options.float(name).map(|limit| libm::trunc(limit.into()));
    node.lower_to(Mfcc {
        lowest: hertz("lower_frequency_limit")?,
        highest: hertz("upper_frequency_limit")?,
        bands: options.size("filterbank_channel_count")?,
        coefficients: options.size("dct_coefficient_count")?,
    })
}
