//! Ops that carry axes and sizes from one data format to another.

use alloc::vec::Vec;

use flexlite_device::KernelNode;
use flexlite_runtime::ops::elementwise::{Binary, functions::FloorMod};
use flexlite_runtime::ops::{gather::Gather, view::View};
use flexlite_runtime::{Result, ensure};

use crate::ops::compose::{Compose, planned};

/// The letters of the source and the destination.
fn formats(node: &KernelNode) -> Result<[Vec<u8>; 2]> {
    let [from, to]: [&[u8]; 2] = [node.op.get("src_format")?, node.op.get("dst_format")?];
    ensure!(matches!(from.len(), 4 | 5), "a format has 4 or 5 letters, not {}", from.len());
    let is_once_in =
        |list: &[u8], letter| list.iter().filter(|&other| other == letter).count() == 1;
    let is_permutation = from.len() == to.len()
        && from.iter().all(|letter| is_once_in(from, letter) && is_once_in(to, letter));
    ensure!(is_permutation, "the formats are not permutations of each other");
    Ok([from.into(), to.into()])
}

/// Where each of `letters` is in `format`.
fn positions(letters: &[u8], format: &[u8]) -> impl Iterator<Item = usize> {
    letters.iter().filter_map(|letter| format.iter().position(|other| other == letter))
}

pub fn map_axes(node: &mut KernelNode) -> Result<()> {
    let ([from, to], axes) = (formats(node)?, node.input(0)?);
    let table = Vec::from_iter(positions(&from, &to).map(|axis| axis as i32));
    let constants = [node.vector(&table)?, node.scalar(table.len() as i32)?];
    let element = node.info(axes).element;
    let [table, rank] = constants.map(|constant| node.cast(constant, element));
    let inputs = [table, node.apply(Binary::new(&FloorMod), &[axes, rank]), node.scalar(0i32)?];
    node.lower_with(Gather { batch_axes: 0 }, inputs)
}

/// The input has a value, or a pair of them, for each axis or for each spatial one.
pub fn permute(node: &mut KernelNode) -> Result<()> {
    let formats = formats(node)?;
    node.lower_to(planned(move |node| {
        let (input, [mut from, mut to]) = (node.input(0)?, formats.clone());
        ensure!(
            matches!(input.shape[..], [_] | [_, 2]),
            "{input} is not a vector or a list of pairs"
        );
        if input.shape[0] + 2 == from.len() {
            let spatial = &b"HWD"[..input.shape[0]];
            from.retain(|letter| spatial.contains(letter));
            to.retain(|letter| spatial.contains(letter));
        }
        ensure!(input.shape[0] == from.len(), "{input} does not fit the formats");
        let output = node.output(0, input.element, &input.shape)?;
        positions(&to, &from).enumerate().try_for_each(|(target, source)| {
            let target = View::of(&output).narrow(0, target, 1);
            View::of(&input).narrow(0, source, 1).copy_to(node, &target)
        })
    }))
}
