//! TFLite Micro's ops that turn sound into features.

use core::ops::RangeInclusive;

use super::named_options::NamedOptions;
use crate::ElementType::{F32, I16, I32, U32, U64};
use crate::ops::frontend::{
    AutoScale, ControlGain, Energy, FilterBank, Log, RealFft, SquareRoot, SubtractNoise, Window,
};
use crate::steps::frontend::Subtraction;
use crate::{Lowering, OpRow, Result, Types};

const ANY: RangeInclusive<u32> = 0..=u32::MAX;

/// The rows of this family.
pub const ROWS: &[OpRow] = &[
    OpRow::custom("SignalWindow", Types::of(&[I16]), |node| {
        let shift = NamedOptions::of(node)?.within("shift", 0..=31)?;
        node.lower_to(Window { shift })
    }),
    OpRow::custom("SignalFftAutoScale", Types::of(&[I16]), |node| node.lower_to(AutoScale)),
    OpRow::custom("SignalRfft", Types::of(&[I16, I32, F32]), |node| transform(node, false)),
    OpRow::custom("SignalIrfft", Types::of(&[I16, I32, F32]), |node| transform(node, true)),
    OpRow::custom("SignalEnergy", Types::of(&[I16]), |node| {
        let options = NamedOptions::of(node)?;
        let bins = options.within("start_index", ANY)?..options.within("end_index", ANY)?;
        node.lower_to(Energy { bins })
    }),
    OpRow::custom("SignalFilterBank", Types::of(&[U32]), |node| {
        let channels = NamedOptions::of(node)?.size("num_channels")?;
        node.lower_to(FilterBank { channels })
    }),
    OpRow::custom("SignalFilterBankSquareRoot", Types::of(&[U64]), |node| {
        node.lower_to(SquareRoot)
    }),
    OpRow::custom("SignalFilterBankSpectralSubtraction", Types::of(&[U32]), subtract_noise),
    OpRow::custom("SignalPCAN", Types::of(&[U32]), |node| {
        let shift = NamedOptions::of(node)?.within("snr_shift", 0..=63)?;
        node.lower_to(ControlGain { shift })
    }),
    OpRow::custom("SignalFilterBankLog", Types::of(&[U32]), |node| {
        let options = NamedOptions::of(node)?;
        let shift = options.within("input_correction_bits", 0..=31)?;
        node.lower_to(Log { shift, scale: options.within("output_scale", ANY)? })
    }),
];

fn transform(node: &mut Lowering, is_inverse: bool) -> Result<()> {
    let length = NamedOptions::of(node)?.size("fft_length")?;
    node.lower_to(RealFft { length, is_inverse })
}

fn subtract_noise(node: &mut Lowering) -> Result<()> {
    let options = NamedOptions::of(node)?;
    let weight = |name| options.within(name, ANY);
    let subtraction = Subtraction {
        smoothing: [
            [weight("smoothing")?, weight("one_minus_smoothing")?],
            [weight("alternate_smoothing")?, weight("alternate_one_minus_smoothing")?],
        ],
        floor: weight("min_signal_remaining")?,
        weight_bits: options.within("spectral_subtraction_bits", 0..=63)?,
        noise_bits: options.within("smoothing_bits", 0..=31)?,
        clamps: options.flag("clamping")?.into(),
    };
    let (input, noise) = (node.input(0)?, node.add_state(U32, &[options.size("num_channels")?])?);
    node.lower_with(SubtractNoise(subtraction), [input, noise])
}
