//! Steps that move data. They count in the largest unit that their runs of bytes allow.

use flexlite_runtime::ElementType::{self, I32, U8};
use flexlite_runtime::executor::MAX_INPUTS;
use flexlite_runtime::kernels::strided::Axis;
use flexlite_runtime::steps::locate::{Coordinate, Outside};
use flexlite_runtime::steps::{copy::Strided, rows::Tables};
use flexlite_runtime::{Result, unsupported};

use super::check_turns;
use crate::dispatch::{Code, Value, Writes};
use crate::flow::Step;

/// The bytes of a vector, a word or a byte: the most that divide all these lengths.
pub fn unit(lengths: impl IntoIterator<Item = u64>) -> u32 {
    match lengths.into_iter().fold(0, |bits, length| bits | length).trailing_zeros() {
        0..2 => 1,
        2..4 => 4,
        _ => 16,
    }
}

/// The type that a unit is moved as.
pub fn carrier(unit: u32) -> ElementType {
    if unit == 1 { U8 } else { I32 }
}

/// Code that fills the output from `value_at(index)`, which reads the input by `fetch(index)`. If
/// `is_aligned`, each call stands for a whole group.
pub fn picking(own: &str, input: Value, element: ElementType, is_aligned: bool) -> Code {
    Code::new(&[include_str!("../wgsl/pick.wgsl"), own])
        .constant("IS_ALIGNED", is_aligned)
        .declare(format_args!("alias Input = vec4<{}>;", crate::source::scalar(element)))
        .input("input", input, element)
}

/// [`picking`] for runs of this many bytes. Also gives the type that they are moved as.
pub fn picking_runs(own: &str, input: Value, run: u64) -> (Code, ElementType) {
    let element = carrier(unit([run]));
    (picking(own, input, element, unit([run]) == 16), element)
}

pub fn copy(step: &mut Step) -> Result<()> {
    let input = step.input(0);
    step.copy(input);
    Ok(())
}

pub fn join(step: &mut Step) -> Result<()> {
    let mut to = 0;
    for position in 0..MAX_INPUTS as u8 {
        let run = step.input_len(position) as u64;
        if run > 0 {
            let input = step.input(position);
            emit_copy(step, input, Strided { from: 0, to, run, width: 0 }, &[], None)?;
            to += run;
        }
    }
    Ok(())
}

pub fn strided(step: &mut Step) -> Result<()> {
    let is_shifted = step.input_len(2) + step.input_len(3) > 0;
    let (input, shifts) = (step.input(0), is_shifted.then(|| [2, 3].map(|it| step.input(it))));
    emit_copy(step, input, step.params()?, &step.list(1)?, shifts)
}

fn emit_copy(
    step: &mut Step,
    input: Value,
    Strided { from, to, run, width }: Strided,
    axes: &[Axis],
    shifts: Option<[Value; 2]>,
) -> Result<()> {
    let width = if shifts.is_some() { width } else { 0 };
    let strides = axes.iter().flat_map(|axis| [axis.from, axis.to].map(i64::unsigned_abs));
    let unit = unit(strides.chain([from, to, run, width]));
    let units = |bytes: u64| (bytes / u64::from(unit)) as u32;
    let mut loops = vec![[units(run), 1, 1, 0]];
    loops.extend(axes.iter().rev().map(|axis| {
        let [from, to] = [axis.from, axis.to].map(|stride| (stride / i64::from(unit)) as u32);
        [axis.size as u32, from, to, 0]
    }));
    let [from_shift, to_shift] = shifts.unwrap_or([(); 2].map(|()| Value::data(&[0u32])));
    let (read, writes) = if unit == 16 { (4, Writes::Groups) } else { (1, Writes::Elements) };
    let code = Code::new(&[include_str!("../wgsl/strided.wgsl")])
        .declare(format_args!("fn copy(a: u32, b: u32) {{ store(b, input_{read}(a)); }}"))
        .sizes([("source", units(from)), ("destination", units(to)), ("width", units(width))])
        .field("rank", loops.len() as u32)
        .input("input", input, carrier(unit))
        .input("loops", Value::data(&loops), I32)
        .input("source_shift", from_shift, I32)
        .input("destination_shift", to_shift, I32);
    let threads = loops.iter().fold(1, |count: u32, [size, ..]| count.wrapping_mul(*size));
    let output = step.updated_output()?;
    step.emit(("copy", code), threads, (output, carrier(unit), writes));
    Ok(())
}

pub fn locate(step: &mut Step, index: ElementType) -> Result<()> {
    let (indices, count) = (step.input(0), step.count(I32));
    let offsets = step.output(I32, count);
    emit_locate(step, (indices, index), count, offsets)
}

fn emit_locate(
    step: &mut Step,
    (indices, index): (Value, ElementType),
    count: u32,
    offsets: usize,
) -> Result<()> {
    let coordinates = step.list::<Coordinate>(1)?;
    check_turns(coordinates.len() as u64)?;
    if coordinates.iter().any(|coordinate| coordinate.outside == Outside::CYCLE) {
        return Err(unsupported!("the GPU has no shader for indices that go round"));
    }
    let code_of = bytemuck::cast::<Outside, u32>;
    let entries = coordinates
        .iter()
        .map(|it| [it.count.min(i32::MAX as u32), it.stride, code_of(it.outside), 0]);
    let code = Code::new(&[include_str!("../wgsl/locate.wgsl")])
        .constant("WRAP", code_of(Outside::WRAP))
        .constant("CLAMP", code_of(Outside::CLAMP))
        .constant("SKIP", code_of(Outside::SKIP))
        .field("entries", coordinates.len() as u32)
        .input("indices", indices, index)
        .input("coordinates", Value::data(&Vec::from_iter(entries)), I32);
    step.emit(("locate", code), count, (offsets, I32, Writes::Elements)).fault =
        Some("an index is out of range");
    Ok(())
}

pub fn take_rows(step: &mut Step, index: ElementType) -> Result<()> {
    let row: u32 = step.params()?;
    let (indices, picks) = (step.input(0), step.count(U8) / row);
    let offsets = step.temporary(4 * u64::from(picks));
    emit_locate(step, (indices, index), picks, offsets)?;
    let tables = Tables { tables: 1, rows: 0, row: row.into(), picks: picks.into() };
    let input = step.input(2);
    emit_gather(step, input, Value::Computed(offsets), tables);
    Ok(())
}

pub fn gather(step: &mut Step) -> Result<()> {
    let (input, offsets) = (step.input(0), step.input(1));
    emit_gather(step, input, offsets, step.params()?);
    Ok(())
}

fn emit_gather(step: &mut Step, input: Value, offsets: Value, layout: Tables) {
    let Tables { tables, rows, row, picks } = layout;
    let (code, element) = picking_runs(include_str!("../wgsl/gather.wgsl"), input, row);
    let row = row / element.size() as u64;
    let sizes = [("tables", tables), ("rows", rows), ("row", row), ("picks", picks)];
    let code = code.sizes(sizes.map(|(name, size)| (name, size as u32)));
    step.fill(("gather", code.input("offsets", offsets, I32)), element);
}

pub fn keep_band(step: &mut Step) -> Result<()> {
    let [rows, columns, below, above, width] = step.params::<[u32; 5]>()?;
    let (code, element) =
        picking_runs(include_str!("../wgsl/band.wgsl"), step.input(0), width.into());
    let code =
        code.sizes([("rows", rows), ("columns", columns), ("below", below), ("above", above)]);
    step.fill(("band", code.field("width", width / element.size() as u32)), element);
    Ok(())
}
