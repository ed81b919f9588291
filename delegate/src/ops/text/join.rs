//! Ops that join strings.

use alloc::vec::Vec;

use flexlite_device::KernelNode;
use flexlite_runtime::ops::view::distinct_axes;
use flexlite_runtime::shape::{self, Shape};
use flexlite_runtime::{Result, ensure};
use smallvec::SmallVec;

use crate::ops::irregular::{self, Elements, Indices, Pace, Scratch, group_by};

fn separator(node: &KernelNode) -> Result<Vec<u8>> {
    node.op.get::<&[u8]>("separator").map(Vec::from)
}

/// Joins the strings at one position of each input. A scalar stands for all positions.
pub fn elementwise(node: &mut KernelNode) -> Result<()> {
    let separator = separator(node)?;
    irregular::lower(node, move |call, Scratch { column, .. }| {
        let (mut shape, mut parts) = (&[][..], SmallVec::<[_; 8]>::new());
        for input in call.inputs.iter().flatten() {
            let is_scalar = input.shape().is_empty();
            shape = if shape.is_empty() { input.shape() } else { shape };
            ensure!(is_scalar || input.shape() == shape, "{input} does not have shape {shape:?}");
            parts.push((Elements::of(input)?, usize::from(!is_scalar)));
        }
        let (shape, mut pace) = (Shape::from_slice(shape), Pace::of(call));
        for position in 0..shape.iter().product() {
            pace.spend(parts.len())?;
            for (number, (strings, step)) in parts.iter().enumerate() {
                column.write(if number > 0 { &separator } else { &[] })?;
                column.write(strings.at(position * step))?;
            }
            column.end()?;
        }
        drop(parts);
        column.finish(call, 0, &shape)
    })
}

/// Joins along some axes, of which the first listed varies fastest.
pub fn reduce(node: &mut KernelNode) -> Result<()> {
    let (separator, keeps_axes) = (separator(node)?, node.op.get::<bool>("keep_dims")?);
    irregular::lower(node, move |call, Scratch { column, positions, .. }| {
        let input = call.input(0)?;
        let (sizes, strings) = (input.shape(), Elements::of(&input)?);
        let joined = distinct_axes(&call.input(1)?.ints()?, sizes.len())?;
        let kept: Shape = (0..sizes.len()).rev().filter(|axis| !joined.contains(axis)).collect();
        let strides = shape::strides(sizes);
        let count = |axes: &[usize]| axes.iter().map(|&axis| sizes[axis]).product::<usize>();
        let offset = |axes: &[usize], mut position: usize| -> usize {
            let step = |&axis: &usize| {
                let index = position % sizes[axis];
                position /= sizes[axis];
                index * strides[axis]
            };
            axes.iter().map(step).sum()
        };
        if input.count() == 0 {
            column.pad(count(&kept))?;
        } else {
            (0..count(&joined))
                .try_for_each(|part| positions.push(offset(&joined, part) as i64))?;
            for first in (0..count(&kept)).map(|position| offset(&kept, position)) {
                for (number, &part) in positions.iter().enumerate() {
                    column.write(if number > 0 { &separator } else { &[] })?;
                    column.write(strings.at(first + part as usize))?;
                }
                column.end()?;
            }
        }
        let size = |axis| match joined.contains(&axis) {
            true => keeps_axes.then_some(1),
            false => Some(sizes[axis]),
        };
        column.finish(call, 0, &(0..sizes.len()).filter_map(size).collect::<Shape>())
    })
}

/// Joins the rows that share an id. As in TensorFlow, no separator follows leading empty strings.
pub fn segments(node: &mut KernelNode) -> Result<()> {
    let separator = separator(node)?;
    irregular::lower(node, move |call, Scratch { column, splits, positions, .. }| {
        let (input, ids, count) = (call.input(0)?, call.input(1)?, call.input(2)?);
        ensure!(count.count() == 1, "expected one number of segments, not {count}");
        ensure!(input.shape().starts_with(ids.shape()), "ids {ids} do not match {input}");
        let mut shape = Shape::from_slice(&input.shape()[ids.shape().len()..]);
        let (width, strings) = (shape.iter().product(), Elements::of(&input)?);
        shape.insert(0, shape::size(Indices::of(&count)?.at(0))?);
        column.expect(shape::element_count(&shape)?)?;
        group_by(Indices::of(&ids)?.iter(), shape[0], splits, positions)?;
        for members in Indices::Wide(splits).rows() {
            for offset in 0..width {
                for &row in &positions[members.clone()] {
                    column.write(if column.unfinished().is_empty() { &[] } else { &separator })?;
                    column.write(strings.at(row as usize * width + offset))?;
                }
                column.end()?;
            }
        }
        column.finish(call, 0, &shape)
    })
}
