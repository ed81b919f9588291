//! Fourier transforms, and the audio features made of them.

use flexlite_device::KernelRow;
use flexlite_runtime::ops::mfcc::Mfcc;
use flexlite_runtime::{ElementType::F32, Types};

/// The rows that need no transform.
pub const ROWS: &[KernelRow] = &[KernelRow::new("Mfcc", Types::of(&[F32]), |node| {
    let mfcc = Mfcc {
        lowest: node.op.get::<f32>("lower_frequency_limit")?.into(),
        highest: node.op.get::<f32>("upper_frequency_limit")?.into(),
        bands: node.op.get("filterbank_channel_count")?,
        coefficients: node.op.get("dct_coefficient_count")?,
    };
    node.lower_to(mfcc)
})];

/// The rows that need the `fft` feature.
#[cfg(feature = "fft")]
pub const TRANSFORMS: &[KernelRow] = {
    use flexlite_device::KernelNode;
    use flexlite_runtime::ElementType::{Complex64, Complex128, F64};
    use flexlite_runtime::ops::fft::{Fft, Kind, Kind::*, Spectrogram};
    use flexlite_runtime::{Form, Result};

    const NOTE: &str = "Needs the `fft` feature.";
    const REAL: Types = Types::of(&[F32, F64]);
    const COMPLEX: Types = Types::of(&[Complex64, Complex128]);

    fn fft(node: &mut KernelNode, kind: Kind, axes: usize) -> Result<()> {
        node.lower_to(Form::dynamic(Fft { kind, axes }))
    }

    fn spectrogram(node: &mut KernelNode) -> Result<()> {
        let spectrogram = Spectrogram {
            window: node.op.get("window_size")?,
            stride: node.op.get("stride")?,
            is_squared: node.op.get("magnitude_squared")?,
        };
        node.lower_to(Form::dynamic(spectrogram))
    }

    &[
        KernelRow::new("AudioSpectrogram", Types::of(&[F32]), spectrogram).note(NOTE),
        KernelRow::new("FFT", COMPLEX, |node| fft(node, Forward, 1)).note(NOTE),
        KernelRow::new("FFT2D", COMPLEX, |node| fft(node, Forward, 2)).note(NOTE),
        KernelRow::new("FFT3D", COMPLEX, |node| fft(node, Forward, 3)).note(NOTE),
        KernelRow::new("IFFT", COMPLEX, |node| fft(node, Inverse, 1)).note(NOTE),
        KernelRow::new("IFFT2D", COMPLEX, |node| fft(node, Inverse, 2)).note(NOTE),
        KernelRow::new("IFFT3D", COMPLEX, |node| fft(node, Inverse, 3)).note(NOTE),
        KernelRow::new("IRFFT", COMPLEX, |node| fft(node, RealInverse, 1)).note(NOTE),
        KernelRow::new("IRFFT2D", COMPLEX, |node| fft(node, RealInverse, 2)).note(NOTE),
        KernelRow::new("IRFFT3D", COMPLEX, |node| fft(node, RealInverse, 3)).note(NOTE),
        KernelRow::new("RFFT", REAL, |node| fft(node, RealForward, 1)).note(NOTE),
        KernelRow::new("RFFT2D", REAL, |node| fft(node, RealForward, 2)).note(NOTE),
        KernelRow::new("RFFT3D", REAL, |node| fft(node, RealForward, 3)).note(NOTE),
    ]
};
