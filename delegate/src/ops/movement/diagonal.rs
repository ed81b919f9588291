//! Ops on diagonals. Diagonal 0 is the main one, and those above it have positive numbers.
//!
//! A band of them is packed from the highest to the lowest, each padded to the length of the longest.

use bytemuck::{Pod, Zeroable};
use flexlite_device::tensorflow::Operation;
use flexlite_runtime::kernels::strided::{self, Axis};
use flexlite_runtime::ops::view::{View, copy_for_update};
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{Call, Fault, Op, Operand, Planner, Result, ensure, invalid, kernel};

/// A tensor of twice the rank that has the input where both halves of an index agree, and zeros elsewhere.
pub struct Diag;

impl Op for Diag {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        ensure!(input.rank() > 0, "a scalar cannot be a diagonal");
        let output = node.output(0, input.element, &input.shape.repeat(2))?;
        let matrix = View::reshaped(&output, &[input.count(); 2])?;
        View::zero(node, input.element).copy_to(node, &matrix)?;
        View::reshaped(&input, &[input.count()])?.copy_to(node, &matrix.diagonal())
    }
}

/// The inverse of [`Diag`].
pub struct DiagPart;

impl Op for DiagPart {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let input = node.input(0)?;
        let (half, rest) = input.shape.split_at(input.rank() / 2);
        ensure!(!half.is_empty() && half == rest, "the shape of {input} is not one shape twice");
        View::reshaped(&input, &[half.iter().product(); 2])?.diagonal().into_output(node, 0, half)
    }
}

/// Whether a short diagonal has its padding first: above the main one, and below it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Alignment([u32; 2]);

impl Alignment {
    pub fn of(op: &Operation) -> Result<Self> {
        let name = op.get_or("align", "LEFT_LEFT")?;
        Ok(Self([name.starts_with("RIGHT"), name.ends_with("RIGHT")].map(u32::from)))
    }
}

/// Some neighbouring diagonals of each of some matrices.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Band {
    rows: i64,
    columns: i64,
    lowest: i64,
    highest: i64,
    /// The size of an element.
    width: i64,
    alignment: Alignment,
}

impl Band {
    /// The band of `matrices` that the input at this position names, and its shape when packed.
    fn new(
        node: &mut Planner,
        position: usize,
        matrices: &Operand,
        alignment: Alignment,
    ) -> Result<(Self, Shape)> {
        let [lowest, highest] = numbers(node, position)?;
        let (batch, [rows, columns]) = split_matrices(matrices)?;
        let width = matrices.element.size() as i64;
        let band = Self { rows, columns, lowest, highest, width, alignment };
        let mut packed = Shape::from_slice(batch);
        if lowest < highest {
            packed.push(shape::size(band.count())?);
        }
        packed.push(
            shape::size(band.longest())
                .map_err(|_| invalid!("{matrices} has no diagonals {lowest} to {highest}"))?,
        );
        Ok((band, packed))
    }

    /// Refuses a band that reaches beyond the corners of its matrices.
    fn expect_inside(&self) -> Result<()> {
        let &Self { rows, columns, lowest, highest, .. } = self;
        let exists = |number: i64| number == 0 || (-rows < number && number < columns);
        ensure!(
            exists(lowest) && exists(highest),
            "{rows} by {columns} matrices have no diagonals {lowest} to {highest}"
        );
        Ok(())
    }

    fn count(&self) -> i64 {
        self.highest - self.lowest + 1
    }

    fn longest(&self) -> i64 {
        (self.rows + self.highest.min(0)).min(self.columns - self.lowest.max(0))
    }

    /// Emits a step that writes the packed band to the matrices.
    fn unpack(&self, node: &mut Planner, packed: &Operand, matrices: &Operand) -> Result<()> {
        node.emit(kernel!(copy_band::<false>), self, &[packed.storage], &[matrices.storage])
    }
}

/// The lowest and the highest diagonal, from an input that has one number or two.
fn numbers(node: &mut Planner, position: usize) -> Result<[i64; 2]> {
    match node.ints(position)?[..] {
        [only] => Ok([only; 2]),
        [lowest, highest] if lowest <= highest => Ok([lowest, highest]),
        ref others => Err(invalid!("{others:?} is not a diagonal, or a lower and an upper one")),
    }
}

fn split_matrices<'a>(matrices: &'a Operand) -> Result<(&'a [usize], [i64; 2])> {
    let parts = matrices.shape.split_last_chunk();
    let (batch, sizes) = parts.ok_or_else(|| invalid!("expected matrices, not {matrices}"))?;
    Ok((batch, sizes.map(|size| size as i64)))
}

/// Copies the [`Band`] that is the parameters out of matrices if it `PACKS`, and otherwise into them.
fn copy_band<const PACKS: bool>(call: &mut Call) -> Result<(), Fault> {
    let (band, input, output) = (call.params::<Band>(), call.input::<u8>(0), call.output::<u8>(0));
    let &Band { rows, columns, width, .. } = band;
    if input.is_empty() {
        return Ok(());
    }
    // Each pair is for the input and the output, in bytes.
    let pair = |matrix: i64, packed: i64| {
        if PACKS { [matrix, packed] } else { [packed, matrix] }.map(|count| count * width)
    };
    let axis = |size, [from, to]: [i64; 2]| Axis { size, from, to };
    let each = pair(rows * columns, band.count() * band.longest());
    let batch = axis(input.len() as i64 / each[0], each);
    for number in band.lowest.max(1 - rows)..=band.highest.min(columns - 1) {
        let (row, column) = ((-number).max(0), number.max(0));
        let len = (rows - row).min(columns - column);
        let pads_first = band.alignment.0[usize::from(number < 0)] != 0;
        let padding = if pads_first { band.longest() - len } else { 0 };
        let packed = (band.highest - number) * band.longest() + padding;
        let [from, to] = pair(row * columns + column, packed).map(|start| start as usize);
        let axes = [batch, axis(len, pair(columns + 1, 1))];
        strided::copy(call.cpu, &axes, width as usize, input, from, &mut output[to..]);
    }
    Ok(())
}

/// Inputs: matrices, a band, and the value that pads its short diagonals.
pub struct TakeDiagonals(pub Alignment);

impl Op for TakeDiagonals {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, padding) = (node.input(0)?, View::scalar(&node.input(2)?)?);
        let (band, shape) = Band::new(node, 1, &input, self.0)?;
        band.expect_inside()?;
        let output = node.output(0, input.element, &shape)?;
        if band.count() > 1 {
            padding.copy_to(node, &View::of(&output))?;
        }
        node.emit(kernel!(copy_band::<true>), &band, &[input.storage], &[output.storage])
    }
}

/// Inputs: matrices, new diagonals for them, and their band.
pub struct SetDiagonals(pub Alignment);

impl Op for SetDiagonals {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, packed) = (node.input(0)?, node.input(1)?);
        let (band, shape) = Band::new(node, 2, &input, self.0)?;
        band.expect_inside()?;
        packed.expect_shape(&shape).map_err(|error| error.within("diagonals"))?;
        let output = copy_for_update(node, &input)?;
        band.unpack(node, &packed, &output)
    }
}

/// Inputs: diagonals, their band, the numbers of rows and of columns, and the value elsewhere. One of
/// those numbers may be -1 for the fewest, or both for a square.
pub struct FromDiagonals(pub Alignment);

impl Op for FromDiagonals {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (packed, [lowest, highest]) = (node.input(0)?, numbers(node, 1)?);
        let batch = packed.rank().checked_sub(if lowest < highest { 2 } else { 1 });
        let batch = batch.ok_or_else(|| invalid!("{packed} has too few axes for its diagonals"))?;
        let longest = packed.shape[packed.rank() - 1] as i64;
        let fewest = [longest - highest.min(0), longest + lowest.max(0)];
        let sizes = match [node.int(2)?, node.int(3)?] {
            [-1, -1] => [fewest[0].max(fewest[1]); 2],
            [-1, columns] => [fewest[0], columns],
            [rows, -1] => [rows, fewest[1]],
            sizes => sizes,
        };
        let mut shape = shape::from_ints(sizes)?;
        shape.insert_from_slice(0, &packed.shape[..batch]);
        let output = node.output(0, packed.element, &shape)?;
        View::scalar(&node.input(4)?)?.copy_to(node, &View::of(&output))?;
        let (band, shape) = Band::new(node, 1, &output, self.0)?;
        packed
            .expect_shape(&shape)
            .map_err(|error| error.within(format_args!("diagonals of {output}")))?;
        band.unpack(node, &packed, &output)
    }
}

/// Inputs: matrices, and how many diagonals to keep below the main one and above it; all, if negative.
/// The rest become zero.
pub struct BandPart;

impl Op for BandPart {
    fn plan(&self, node: &mut Planner) -> Result<()> {
        let (input, below, above) = (node.input(0)?, node.int(1)?, node.int(2)?);
        let [rows, columns] = split_matrices(&input)?.1;
        ensure!(below <= rows && above <= columns, "{input} has no band of {below} and {above}");
        let or_all = |kept: i64, all| if kept < 0 { all } else { kept };
        let width = input.element.size() as i64;
        let params = [rows, columns, or_all(below, rows), or_all(above, columns), width];
        let output = node.output(0, input.element, &input.shape)?;
        node.emit(
            kernel!(keep_band),
            &params.map(|size| size as u32),
            &[input.storage],
            &[output.storage],
        )
    }

    fn only_moves_elements(&self) -> bool {
        true
    }
}

fn keep_band(call: &mut Call) -> Result<(), Fault> {
    let [rows, columns, below, above, width] = call.params::<[u32; 5]>().map(|size| size as usize);
    let (input, line) = (call.input::<u8>(0), columns * width);
    call.cpu.split(call.output::<u8>(0), line, 1 + line / 8, |first, part| {
        let lines = part.chunks_exact_mut(line).zip(input[first * line..].chunks_exact(line));
        for ((output, input), row) in lines.zip((0..rows).cycle().skip(first % rows)) {
            let [start, end] = [row.saturating_sub(below), row + above + 1]
                .map(|column| column.min(columns) * width);
            output[..start].fill(0);
            output[start..end].copy_from_slice(&input[start..end]);
            output[end..].fill(0);
        }
    });
    Ok(())
}
