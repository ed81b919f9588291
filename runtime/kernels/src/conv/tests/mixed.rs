//! Dynamic-range and 16-bit convolutions against their references.

use super::*;
use crate::dynamic_range::RowScale;

#[test]
fn dynamic_range_matches_the_reference_to_the_bit() {
    for_random_problems(|problem| {
        let (geometry, outputs) = (problem.geometry, problem.geometry.filter.outputs as usize);
        let input = random_bytes(problem, geometry.input_count(), -128);
        let weights = random_bytes(problem, geometry.filter.count(), -20);
        let image =
            |random: &mut Rng| RowScale { scale: random.f32(), zero_point: random.i8(..).into() };
        let images = problem.values(geometry.batches as usize, image);
        let scales = problem.values(outputs, |random| random.f32() * 1e-4);
        let bias_count = if problem.random.bool() { outputs } else { 0 };
        let bias = problem.values(bias_count, |random| random.f32() - 0.5);
        let (afterwards, residual, slopes) = problem.afterwards();
        let layer = DynamicRange {
            input: cast_slice(&input),
            images: &images,
            scales: &scales,
            bias: &bias,
            finish: FloatFinish { afterwards, residual: &residual, slopes: &slopes },
        };
        let [mut expected, mut actual] =
            [0.0, f32::NAN].map(|stale| vec![stale; geometry.output_count()]);
        layer.convolve_plainly(&geometry, cast_slice(&weights), &mut expected);

        let (schedule, mut packed, mut scratch) = problem.plan(Numbers::Bytes(0));
        DynamicRange::pack(
            problem.cpu,
            &schedule.layout,
            cast_slice(&weights),
            cast_slice_mut(&mut packed),
        );
        let (packed, scratch) = (cast_slice(&packed), cast_slice_mut(&mut scratch));
        if problem.is_emulated {
            layer.convolve_with((problem.cpu, EMULATED), &schedule, packed, &mut actual, scratch);
        } else {
            layer.convolve(problem.cpu, &schedule, packed, &mut actual, scratch);
        }
        let wrong = actual.iter().zip(&expected).position(|(a, b)| a != b);
        assert_eq!(
            wrong.map(|index| (index, actual[index], expected[index])),
            None,
            "{}",
            problem.name
        );
    });
}

#[test]
fn wide_values_match_the_reference() {
    for_random_problems(|problem| {
        let (geometry, random) = (problem.geometry, &mut problem.random);
        let (outputs, products) = (geometry.filter.outputs as usize, geometry.filter.products());
        // Values at one end of their range overflow 32-bit sums, and small ones meet ties.
        let (is_lopsided, is_small, has_extremes) =
            (random.u8(..4) == 0, random.bool(), random.u8(..4) == 0);
        let quantized = WideQuantized {
            filter_zero: 0,
            output_zero: random.choice([0, 0, -7]).unwrap(),
            bounds: random.choice([Bounds::signed(16), Bounds { min: 0, max: 9000 }]).unwrap(),
            rounding: random
                .choice([WideRounding::TWICE, WideRounding::ONCE, WideRounding::SHORT])
                .unwrap(),
        };
        let usual = match (is_lopsided, is_small) {
            (true, _) => -9 - (products + 1).ilog2() as i32,
            (_, true) => -3,
            _ => -8 - (products + 1).ilog2() as i32 / 2,
        };
        let scales = problem.values(outputs, |random| {
            let exponent =
                if has_extremes { random.i32(-36..4) } else { usual + random.i32(-2..2) };
            quantized
                .rounding
                .scale(2f64.powi(exponent) * if random.bool() { 1.0 } else { 1.0 + random.f64() })
        });
        let bias = problem.values(outputs, |random| {
            random.i64(..) >> if has_extremes { random.u32(..64) } else { 50 }
        });
        let input = problem.values(geometry.input_count(), |random| match is_lopsided {
            true => i16::MIN + random.i16(0..3),
            false => random.i16(..) >> if is_small { 11 } else { 0 },
        });
        let weights = problem.values(geometry.filter.count(), |random| {
            if is_lopsided { i8::MIN } else { random.i8(..) }
        });
        let layer = Wide { input: &input, scales: &scales, bias: &bias, quantized };
        let [mut expected, mut actual] =
            [0, 0x555].map(|stale: i16| vec![stale; geometry.output_count()]);
        layer.convolve_plainly(&geometry, &weights, &mut expected);

        let (schedule, mut packed, mut scratch) = problem.plan(Numbers::Shorts);
        Wide::pack(problem.cpu, &schedule.layout, &weights, cast_slice_mut(&mut packed));
        let (packed, scratch) = (cast_slice(&packed), cast_slice_mut(&mut scratch));
        if problem.is_emulated {
            layer.convolve_with((problem.cpu, EMULATED), &schedule, packed, &mut actual, scratch);
        } else {
            layer.convolve(problem.cpu, &schedule, packed, &mut actual, scratch);
        }
        let wrong = actual.iter().zip(&expected).position(|(a, b)| a != b);
        assert_eq!(
            wrong.map(|index| (index, actual[index], expected[index])),
            None,
            "{} {quantized:?}",
            problem.name
        );
    });
}
