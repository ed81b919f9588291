//! Sparse ops that add or drop values.

use core::cmp::Ordering;

use bytemuck::{bytes_of, pod_read_unaligned};
use flexlite_device::KernelNode;
use flexlite_runtime::kernels::number::{Convert, Number, Wide};
use flexlite_runtime::shape::{self, Ints};
use flexlite_runtime::{Bool, Complex, DynamicCall, Result, ensure, with_element};

use super::{Sparse, parts};
use crate::ops::irregular::{self, Column, Elements, Indices, Scratch, group_by, number_reader};

/// Sets the first three outputs to the parts of a sparse tensor.
pub fn finish(
    call: &mut DynamicCall,
    values: &mut Column,
    indices: &[i64],
    shape: &[i64],
) -> Result<()> {
    call.output(0, &[values.count(), shape.len()])?.copy_from_slice(indices);
    call.output(2, &[shape.len()])?.copy_from_slice(shape);
    values.finish_vector(call, 1)
}

/// Gives each empty row one default value. Also tells which those are, and where each value went.
pub fn fill_empty_rows(node: &mut KernelNode) -> Result<()> {
    irregular::lower(node, |call, Scratch { column, splits, positions: order, .. }| {
        let (parts, default) = (parts(call, 0)?, call.input(3)?);
        let input = Sparse::new(&parts)?;
        ensure!(default.shape().is_empty(), "expected one default value, not {default}");
        let (rows, rank) = (shape::size(input.shape[0])?, input.shape.len());
        group_by(input.rows(), rows, splits, order)?;
        let (splits, mut count) = (Indices::Wide(splits), input.count);
        for (flag, row) in call.output::<Bool>(2, &[rows])?.iter_mut().zip(splits.rows()) {
            *flag = row.is_empty().into();
            count += usize::from(row.is_empty());
        }
        let (places, mut filled) = (call.output::<i64>(3, &[input.count])?, 0);
        for row in splits.rows() {
            filled += usize::from(row.is_empty());
            row.for_each(|next| places[order[next] as usize] = (next + filled) as i64);
        }
        if count == input.count && order.is_sorted() {
            let [indices, values, _] = parts;
            call.set_output(0, indices)?;
            return call.set_output(1, values);
        }

        column.start(default.element());
        let default = Elements::of(&default)?.at(0);
        let mut indices = call.output::<i64>(0, &[count, rank])?.chunks_exact_mut(rank);
        for (row, members) in splits.rows().enumerate() {
            if members.is_empty()
                && let Some(index) = indices.next()
            {
                index.fill(0);
                index[0] = row as i64;
                column.push(default)?;
            }
            for (&member, index) in order[members].iter().zip(&mut indices) {
                index.copy_from_slice(input.index(member as usize));
                column.push(input.values.at(member as usize))?;
            }
        }
        column.finish_vector(call, 1)
    })
}

/// The part from the start in input 3 of at most the size in input 4.
pub fn slice(node: &mut KernelNode) -> Result<()> {
    irregular::lower(node, |call, Scratch { column, positions, .. }| {
        let (parts, start, size) = (parts(call, 0)?, call.input(3)?, call.input(4)?);
        let input = Sparse::new(&parts)?;
        let fits = start.shape() == parts[2].shape() && size.shape() == start.shape();
        ensure!(fits, "start {start} and size {size} do not match shape {}", parts[2]);
        let (start, size) = (start.as_slice::<i64>()?, size.as_slice::<i64>()?);
        let is_negative = [input.shape, start, size].iter().any(|all| all.iter().any(|&n| n < 0));
        ensure!(!is_negative, "a start or a size is negative");
        let left = |axis: usize| (input.shape[axis] - start[axis]).clamp(0, size[axis]);
        let shape: Ints = (0..start.len()).map(left).collect();
        column.start(parts[1].element());
        for position in 0..input.count {
            let mut moved = input
                .index(position)
                .iter()
                .zip(start)
                .map(|(at, &start)| at.saturating_sub(start));
            if moved.clone().zip(size).all(|(at, &size)| (0..size).contains(&at)) {
                moved.try_for_each(|at| positions.push(at))?;
                column.push(input.values.at(position))?;
            }
        }
        finish(call, column, positions, &shape)
    })
}

/// Merges two sorted tensors. A sum whose magnitude is below the threshold is dropped.
pub fn add(node: &mut KernelNode) -> Result<()> {
    fn push_sum<T: Number>(terms: [&[u8]; 2], least: f64, column: &mut Column) -> Result<bool> {
        let sum = pod_read_unaligned::<T>(terms[0]).plus(pod_read_unaligned(terms[1]));
        let is_kept = least <= value_or_norm(sum.widen()).abs();
        column.write(if is_kept { bytes_of(&sum) } else { &[] }).map(|()| is_kept)
    }
    let push_sum = with_element!(
        node.input_info(1)?.element,
        [f32, f64, i8, i16, i32, i64, Complex<f32>, Complex<f64>],
        |T| push_sum::<T> as fn([&[u8]; 2], f64, &mut Column) -> Result<bool>
    )?;
    let read = number_reader(node.input_info(6)?.element)?;
    irregular::lower(node, move |call, Scratch { column, positions, .. }| {
        let (left_parts, right_parts, least) = (parts(call, 0)?, parts(call, 3)?, call.input(6)?);
        let (left, right) = (Sparse::new(&left_parts)?, Sparse::new(&right_parts)?);
        ensure!(left.shape == right.shape, "shapes {:?} and {:?} differ", left.shape, right.shape);
        ensure!(least.shape().is_empty(), "expected one threshold, not {least}");
        let least = value_or_norm(read(least.bytes()));
        let (mut i, mut j) = (0, 0);
        column.start(left_parts[1].element());
        while i < left.count || j < right.count {
            let order = match (i < left.count, j < right.count) {
                (true, true) => left.index(i).cmp(right.index(j)),
                (has_left, has_right) => has_right.cmp(&has_left),
            };
            let (side, at) = if order.is_le() { (left, i) } else { (right, j) };
            let is_kept = match order {
                Ordering::Equal => {
                    push_sum([left.values.at(i), right.values.at(j)], least, column)?
                }
                _ => column.write(side.values.at(at)).map(|()| true)?,
            };
            if is_kept {
                positions.extend_from_slice(side.index(at))?;
            }
            (i, j) = (i + usize::from(order.is_le()), j + usize::from(order.is_ge()));
        }
        finish(call, column, positions, left.shape)
    })
}

fn value_or_norm(number: Wide) -> f64 {
    match number {
        Wide::Complex(value) => value.norm(),
        real => f64::narrow(real),
    }
}
