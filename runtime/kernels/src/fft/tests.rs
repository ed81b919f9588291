use std::{vec, vec::Vec};

use num_complex::Complex64;

use super::*;
use crate::InstructionSet;

/// One row by the definition. Complex numbers are pairs.
fn expected(fft: RowFft, row: &[f64]) -> Vec<f64> {
    let (length, number) = (fft.length, |at: usize| row.get(at).copied().unwrap_or(0.0));
    let pair = |at: usize| Complex64::new(number(2 * at), number(2 * at + 1));
    let point = |at: usize| match (fft.is_real, fft.is_inverse) {
        (true, false) => number(at).into(),
        (true, true) if at > length / 2 => pair(length - at).conj(),
        _ => pair(at),
    };
    let (turn, scale) = if fft.is_inverse { (TAU, 1.0 / length as f64) } else { (-TAU, 1.0) };
    let results = (0..length).map(|bin| {
        let angle = |at: usize| turn * (at * bin % length) as f64 / length as f64;
        (0..length).map(|at| point(at) * Complex64::cis(angle(at))).sum::<Complex64>() * scale
    });
    let parts = if fft.is_real && fft.is_inverse { 1 } else { 2 };
    let numbers = results.flat_map(|sum| [sum.re, sum.im].into_iter().take(parts));
    numbers.take(fft.widths()[1] / fft.planes()).collect()
}

#[test]
fn spectrograms_follow_the_definition() {
    let mut random = fastrand::Rng::with_seed(2);
    for width in [2usize, 3, 16, 20, 33, 50] {
        let length = width.next_power_of_two();
        let fft = RowFft { length, is_real: true, is_inverse: false, is_double: true };
        let (frames, stride, is_squared) =
            (random.usize(1..40), random.usize(1..60), random.bool());
        let window: Vec<f64> = (0..width).map(|_| random.f64()).collect();
        let samples: Vec<f32> = (0..(frames - 1) * stride + width).map(|_| random.f32()).collect();
        let spectra = samples.windows(width).step_by(stride).flat_map(|frame| {
            let weighted = frame.iter().zip(&window).map(|(&a, b)| f64::from(a) * b);
            expected(fft, &weighted.collect::<Vec<_>>())
        });
        let spectra: Vec<f64> = spectra.collect();
        let (mut tables, mut scratch) = (dirty(fft.tables_size()), dirty(fft.scratch_size()));
        let tables = &mut cast_slice_mut(&mut tables)[..fft.tables_size()];
        fft.write_tables(tables);
        let spectrogram = Spectrogram { fft, tables, window: &window, stride, is_squared };
        for cpu in InstructionSet::ALL.into_iter().filter_map(Cpu::serial) {
            let mut output = vec![f32::NAN; spectra.len() / 2];
            spectrogram.run(cpu, &samples, &mut output, cast_slice_mut(&mut scratch));
            for (&found, bin) in output.iter().zip(cast_slice::<_, Complex64>(&spectra)) {
                let wanted = if is_squared { bin.norm_sqr() } else { bin.norm() };
                assert!((f64::from(found) - wanted).abs() <= 2e-7 * wanted, "{width} on {cpu:?}");
            }
        }
    }
}

fn dirty(size: usize) -> Vec<Line> {
    vec![Line([0xff; 64]); size.div_ceil(64)]
}

#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Line([u8; 64]);

#[test]
fn every_kind_follows_the_definition() {
    let mut random = fastrand::Rng::with_seed(1);
    for (length, kind) in (0..=64).chain([120]).flat_map(|len| (0..8).map(move |kind| (len, kind)))
    {
        let [is_real, is_inverse, is_double] = [1, 2, 4].map(|bit| kind & bit != 0);
        let fft = RowFft { length, is_real, is_inverse, is_double };
        if !fft.is_supported() {
            continue;
        }
        let (rows, wanted) = (random.usize(1..20), fft.widths()[0] / fft.planes());
        let width = if random.bool() { wanted } else { 2 * random.usize(..wanted) };
        let singles: Vec<f32> = (0..rows * width).map(|_| random.f32() - 0.5).collect();
        let doubles: Vec<f64> = singles.iter().map(|&value| value.into()).collect();
        let wanted: Vec<f64> =
            (0..rows).flat_map(|row| expected(fft, &doubles[row * width..][..width])).collect();
        let mut tables = dirty(fft.tables_size());
        let tables = &mut cast_slice_mut(&mut tables)[..fft.tables_size()];
        fft.write_tables(tables);
        for cpu in InstructionSet::ALL.into_iter().filter_map(Cpu::serial) {
            let size = 4 * fft.planes() * wanted.len();
            let (mut output, mut scratch) = (dirty(size), dirty(fft.scratch_size()));
            let output = &mut cast_slice_mut(&mut output)[..size];
            let input = if is_double { cast_slice(&doubles) } else { cast_slice(&singles) };
            fft.run(cpu, tables, input, output, cast_slice_mut(&mut scratch));
            for (at, wanted) in wanted.iter().enumerate() {
                let (found, tolerance) = match is_double {
                    true => (cast_slice::<_, f64>(output)[at], 1e-13),
                    false => (cast_slice::<_, f32>(output)[at].into(), 1e-5),
                };
                assert!((found - wanted).abs() < tolerance, "{fft:?} on {cpu:?}, at {at}");
            }
        }
    }
}
