//! The tuned kernels against the reference, on random problems.

mod mixed;

use super::source::Floats;
use super::*;
use crate::activation::Activation;
use crate::pool::ThreadPool;
use crate::simd::Array;
use crate::window::Padding;
use crate::{Cpu, InstructionSet};
use bytemuck::{cast_slice, cast_slice_mut};
use fastrand::Rng;
use std::{format, string::String, vec, vec::Vec};

/// A convolution, and where to run it.
struct Problem<'a> {
    geometry: Geometry,
    cpu: Cpu<'a>,
    /// Whether arrays of 16 lanes stand in for AVX-512.
    is_emulated: bool,
    random: Rng,
    name: String,
}

const EMULATED: Array<16> = Array;

fn random_axis(random: &mut Rng, longest: u32, is_plain: Option<u32>) -> Axis {
    let (size, stride, dilation) = match is_plain {
        Some(size) => (size, 1, 1),
        None if random.bool() => {
            (random.choice([3, 5]).unwrap(), random.u32(1..=2), random.choice([1, 1, 2]).unwrap())
        }
        None => (random.u32(1..=5), random.u32(1..=3), random.choice([1, 1, 2, 3]).unwrap()),
    };
    let explicit = Padding::Explicit(random.u32(..4), random.u32(..4));
    let padding = random.choice([Padding::Same, Padding::Same, Padding::Valid, explicit]).unwrap();
    Axis::new(random.u32(..=longest), size, stride, dilation, padding).unwrap()
}

fn random_geometry(random: &mut Rng) -> Geometry {
    let plain = random.choice([None, None, Some(1), Some(3)]).unwrap();
    let [height, width] =
        random.choice([[3, 3], [9, 9], [9, 9], [30, 30], [1, 500], [90, 2]]).unwrap();
    let (rows, columns) = (random_axis(random, height, plain), random_axis(random, width, plain));
    let (groups, depth, group_outputs) = match random.u8(..8) {
        0 | 1 => (random.u32(1..100), 1, 1),
        2 => (random.u32(1..20), 1, random.u32(1..6)),
        3 => (random.u32(2..4), random.u32(1..12), random.u32(1..24)),
        4 if height < 30 && width < 30 => (1, random.u32(..300), random.u32(1..200)),
        5 => (1, random.u32(1..40), random.choice([1, 2, 3, 4, 6, 8, 12, 16]).unwrap()),
        _ => (1, random.u32(..40), random.u32(1..80)),
    };
    let order = if random.bool() { Filter::outputs_first } else { Filter::outputs_last };
    let filter = Filter { groups, ..order(groups * group_outputs, rows.size, columns.size, depth) };
    Geometry { batches: random.u32(1..=3), rows, columns, filter }
}

/// Calls `check` with problems for every instruction set of the host. `FLEXLITE_SEED` repeats a run, and
/// `FLEXLITE_ROUNDS` sets its length.
fn for_random_problems(check: impl Fn(&mut Problem)) {
    let first = std::env::var("FLEXLITE_SEED")
        .map_or_else(|_| fastrand::u64(..1 << 48), |seed| seed.parse().unwrap());
    let pools = [1, 2, 3].map(|threads| ThreadPool::new(threads).unwrap());
    let rounds = std::env::var("FLEXLITE_ROUNDS").map_or(400, |rounds| rounds.parse().unwrap());
    for seed in first..first + rounds {
        for set in InstructionSet::ALL.into_iter().filter(|set| set.is_available()) {
            let mut random = Rng::with_seed(seed);
            let (geometry, cpu) = (
                random_geometry(&mut random),
                Cpu::new(set, random.choice(&pools).unwrap()).unwrap(),
            );
            let name = format!("seed {seed} on {cpu:?}: {geometry:?}");
            check(&mut Problem {
                geometry,
                cpu,
                is_emulated: set == InstructionSet::Reference,
                random,
                name,
            });
        }
    }
}

impl Problem<'_> {
    fn values<T>(&mut self, count: usize, mut value: impl FnMut(&mut Rng) -> T) -> Vec<T> {
        (0..count).map(|_| value(&mut self.random)).collect()
    }

    /// Any of the things that can happen to float results, with its residual and slopes.
    fn afterwards(&mut self) -> (Afterwards, Vec<f32>, Vec<f32>) {
        let (outputs, random) = (self.geometry.filter.outputs, &mut self.random);
        let [first, second] = [(); 2].map(|()| {
            random.choice([Activation::NONE, Activation::RELU, Activation::RELU_N1_TO_1]).unwrap()
        });
        let some = random.u32(..=outputs);
        let residual_channels = random.choice([0, 0, outputs, some]).unwrap();
        let (has_hard_swish, slopes) =
            (u32::from(random.u8(..4) == 0), outputs * u32::from(random.u8(..4) == 0));
        let second = if residual_channels == 0 { Activation::NONE } else { second };
        let residual = self.values(self.geometry.pixels() * residual_channels as usize, |random| {
            random.f32() - 0.5
        });
        let slopes = self.values(slopes as usize, Rng::f32);
        (Afterwards { first, residual_channels, second, has_hard_swish }, residual, slopes)
    }

    /// The schedule, with stale space for the packed filter and for scratch.
    fn plan(&self, numbers: Numbers) -> (Schedule, Vec<u32>, Vec<u32>) {
        let registers = if self.is_emulated {
            Array::<16>::REGISTERS
        } else {
            self.cpu.instruction_set().registers()
        };
        let layout = Layout::new(&self.geometry, numbers, registers);
        let schedule = Schedule::new(&self.geometry, layout, self.cpu.threads()).unwrap();
        let stale = |bytes: u64| vec![f32::NAN.to_bits() | 0x1234; bytes.div_ceil(4) as usize];
        (
            schedule,
            stale(layout.bytes()),
            stale(schedule.scratch_bytes() * self.cpu.threads() as u64),
        )
    }
}

#[test]
fn floats_match_the_reference() {
    for_random_problems(|problem| {
        let geometry = problem.geometry;
        let real = |random: &mut Rng| random.f32() * 2.0 - 1.0;
        let (input, weights) = (
            problem.values(geometry.input_count(), real),
            problem.values(geometry.filter.count(), real),
        );
        let bias_count = if problem.random.bool() { geometry.filter.outputs as usize } else { 0 };
        let bias = problem.values(bias_count, real);
        let (afterwards, residual, slopes) = problem.afterwards();
        let finish = FloatFinish { afterwards, residual: &residual, slopes: &slopes };
        let [mut expected, mut actual] =
            [0.0, f32::NAN].map(|stale| vec![stale; geometry.output_count()]);
        reference::convolve_f32(
            &geometry,
            Activation::NONE,
            (&input, &weights),
            &bias,
            &mut expected,
        );
        finish.apply_plainly(geometry.filter.outputs as usize, &mut expected);

        let (schedule, mut packed, mut scratch) = problem.plan(Numbers::F32);
        pack_f32(problem.cpu, &schedule.layout, &weights, &bias, cast_slice_mut(&mut packed));
        let (packed, scratch) = (cast_slice(&packed), cast_slice_mut(&mut scratch));
        if problem.is_emulated {
            drive(
                (problem.cpu, EMULATED),
                &schedule,
                (Floats(&input), packed, &finish),
                &mut actual,
                scratch,
            );
        } else {
            convolve_f32(problem.cpu, (&schedule, &finish), (&input, packed), &mut actual, scratch);
        }
        // Rounding errors add up like a random walk, on sums that grow like one.
        let tolerance = 4.0 * f32::EPSILON * (geometry.filter.products() + 1) as f32;
        let wrong =
            actual.iter().zip(&expected).position(|(a, b)| a.is_nan() || (a - b).abs() > tolerance);
        assert_eq!(
            wrong.map(|index| (index, actual[index], expected[index])),
            None,
            "{}",
            problem.name
        );
    });
}

/// Bytes of the whole range, of its two ends, or mostly near `center` as activations are.
fn random_bytes(problem: &mut Problem, count: usize, center: i32) -> Vec<u8> {
    let style = problem.random.u8(..4);
    problem.values(count, |random| match style {
        0 => random.choice([0, 127, 128, 255]).unwrap(),
        1 | 2 if random.u8(..50) > 0 => (center + random.i32(0..40)) as u8,
        _ => random.u8(..),
    })
}

#[test]
fn bytes_match_the_reference() {
    for_random_problems(|problem| {
        let (geometry, random) = (problem.geometry, &mut problem.random);
        let (unsigned, centered_filter) = (random.bool(), random.u8(..3) > 0);
        let limits = if unsigned { Bounds::unsigned(8) } else { Bounds::signed(8) };
        let [input_zero, filter_zero, output_zero, low, high] = [(); 5].map(|()| {
            if random.u8(..4) == 0 { limits.min } else { random.i32(limits.min..=limits.max) }
        });
        let clamps = [
            limits,
            Bounds { min: output_zero, ..limits },
            Bounds { min: low.min(high), max: low.max(high) },
        ];
        let quantized = Quantized {
            input_zero,
            filter_zero: if centered_filter { limits.min + 128 } else { filter_zero },
            output_zero,
            bounds: random.choice(clamps).unwrap(),
            rounding: random.choice([Rounding::TWICE, Rounding::TWICE, Rounding::ONCE]).unwrap(),
        };
        let (outputs, has_extremes) = (geometry.filter.outputs as usize, random.u8(..4) == 0);
        let are_dead = random.u8(..4) == 0;
        let scale_count = if random.bool() { outputs } else { 1 };
        let usual = -7 - (geometry.filter.products() + 1).ilog2() as i32 / 2;
        let scales = problem.values(scale_count, |random| {
            let exponent = match (has_extremes, are_dead) {
                (true, _) => random.i32(-36..4),
                (_, true) => random.i32(-28..-21),
                _ => usual + random.i32(-2..4),
            };
            // Powers of two meet ties.
            Scale::new(
                2f64.powi(exponent) * if random.bool() { 1.0 } else { 1.0 + random.f64() },
                quantized.rounding,
            )
        });
        // A dead channel's bias is huge, and here lies at a step of its results.
        let mut channels = 0..;
        let bias = problem.values(outputs, |random| {
            let scale = of_channel(&scales, channels.next().unwrap());
            let target = random.i32(-3..4);
            let step = (0..31).rev().fold(-(1 << 30), |sum, bit| {
                sum + (i32::from(scale.apply(sum + (1 << bit), quantized.rounding) < target) << bit)
            });
            match (has_extremes, are_dead) {
                (true, _) => random.i32(..) >> random.u32(..32),
                (_, true) => step,
                _ => random.i32(..) >> 18,
            }
        });
        let input = random_bytes(problem, geometry.input_count(), input_zero);
        let weights = random_bytes(problem, geometry.filter.count(), quantized.filter_zero - 20);
        let [mut expected, mut actual] =
            [0, 0x55].map(|stale| vec![stale; geometry.output_count()]);
        if unsigned {
            reference::convolve_bytes::<u8>(
                &geometry,
                &quantized,
                (&input, &weights),
                (&bias, &scales),
                &mut expected,
            );
        } else {
            let operands = (cast_slice(&input), cast_slice(&weights));
            reference::convolve_bytes::<i8>(
                &geometry,
                &quantized,
                operands,
                (&bias, &scales),
                cast_slice_mut(&mut expected),
            );
        }

        let table: [u8; 256] = core::array::from_fn(|_| problem.random.u8(..));
        let table = problem.random.bool().then_some(&table);
        table.inspect(|table| {
            expected.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)])
        });

        let filter_zero = (quantized.filter_zero - limits.min - 128) as i8;
        let (schedule, mut packed, mut scratch) = problem.plan(Numbers::Bytes(filter_zero));
        let (cpu, channels) = (problem.cpu, (&bias[..], &scales[..]));
        pack_bytes(
            cpu,
            &schedule.layout,
            (&quantized, unsigned),
            &weights,
            channels,
            cast_slice_mut(&mut packed),
        );
        let (packed, scratch) = (cast_slice(&packed), cast_slice_mut(&mut scratch));
        let layer = ByteLayer { input: &input, is_unsigned: unsigned, quantized, table };
        if problem.is_emulated {
            layer.convolve_with((cpu, EMULATED), &schedule, packed, &mut actual, scratch);
        } else {
            layer.convolve(cpu, &schedule, packed, &mut actual, scratch);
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

#[test]
fn thin_tiles_count_an_infinity_once() {
    let axis = Axis::pointwise(5);
    let filter = Filter::outputs_first(2, 1, 1, 21);
    let geometry = Geometry { batches: 1, rows: axis, columns: axis, filter };
    let input: Vec<f32> =
        (0..25 * 21).map(|at| if at % 22 == 0 { f32::INFINITY } else { 1.0 }).collect();
    let weights = [[1.0; 21], [-1.0; 21]].concat();
    let [mut expected, mut actual] = [[0.0; 50]; 2];
    reference::convolve_f32(&geometry, Activation::NONE, (&input, &weights), &[], &mut expected);
    let (cpu, random, name) = (Cpu::REFERENCE, Rng::with_seed(0), String::new());
    let (schedule, mut packed, mut scratch) =
        Problem { geometry, cpu, is_emulated: true, random, name }.plan(Numbers::F32);
    assert_eq!(schedule.layout.step_words, 4);
    pack_f32(cpu, &schedule.layout, &weights, &[], cast_slice_mut(&mut packed));
    let layer = (Floats(&input), cast_slice(&packed), &FloatFinish::from(Activation::NONE));
    drive((cpu, EMULATED), &schedule, layer, &mut actual, cast_slice_mut(&mut scratch));
    assert_eq!(actual, expected);
}

#[test]
fn depthwise_tiles_refuse_a_schedule_that_no_planner_makes() {
    let axis = Axis::new(9, 3, 1, 1, Padding::Same).unwrap();
    let filter = Filter { groups: 8, ..Filter::outputs_last(8, 3, 3, 1) };
    let geometry = Geometry { batches: 1, rows: axis, columns: axis, filter };
    let layout = Layout::new(&geometry, Numbers::Bytes(-128), Array::<16>::REGISTERS);
    let planned = Schedule::new(&geometry, layout, 1).unwrap();
    assert!(depthwise::is_sound(&planned));
    let changes: [fn(&mut Schedule); 6] = [
        |schedule| schedule.layout.step_words = 0,
        |schedule| schedule.layout.runs = 1 << 31,
        |schedule| schedule.layout.passes = 1 << 31,
        |schedule| schedule.rows.input = 1 << 30,
        |schedule| schedule.rows.dilation = 1 << 31,
        |schedule| schedule.columns.stride = 1 << 29,
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let mut schedule = planned;
        change(&mut schedule);
        assert!(!depthwise::is_sound(&schedule), "change {number}");
    }
}

#[test]
fn the_reference_gives_a_worked_example() {
    let axis = Axis::new(2, 2, 1, 1, Padding::Same).unwrap();
    let geometry = Geometry {
        batches: 1,
        rows: axis,
        columns: axis,
        filter: Filter::outputs_first(1, 2, 2, 1),
    };
    let (operands, mut output) =
        ((&[1.0, 2.0, 3.0, 4.0][..], &[1.0, 10.0, 100.0, 1000.0][..]), [0.0; 4]);
    reference::convolve_f32(&geometry, Activation::NONE, operands, &[0.5], &mut output);
    assert_eq!(output, [4321.5, 402.5, 43.5, 4.5]);
}
