//! Ops between tensors whose last axis holds the members of a set.

use alloc::vec::Vec;

use flexlite_device::KernelNode;
use flexlite_runtime::kernels::number::Convert;
use flexlite_runtime::shape::Ints;
use flexlite_runtime::{Result, Tensor, ensure, invalid};

use super::{Sparse, parts};
use crate::ops::irregular::{self, Elements, Scratch, number_reader};

/// Sorts by set, then by value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member<'a> {
    /// The set's place in row-major order.
    set: i64,
    /// 0 for a string.
    number: i64,
    bytes: &'a [u8],
    is_second: bool,
}

enum Side {
    Dense(Tensor),
    Sparse([Tensor; 3]),
}

impl Side {
    fn count(&self) -> usize {
        let (Self::Dense(values) | Self::Sparse([_, values, _])) = self;
        values.count()
    }

    /// Visits each value with the place of its set, and gives the shape that the sets have.
    fn visit<'a>(
        &'a self,
        checks_order: bool,
        visit: &mut dyn FnMut(i64, &'a [u8]),
    ) -> Result<Ints> {
        let mut shape: Ints = match self {
            Self::Dense(values) => values.shape().iter().map(|&size| size as i64).collect(),
            Self::Sparse(parts) => Sparse::new(parts)?.shape.into(),
        };
        ensure!(shape.len() >= 2, "sets need at least two axes, not shape {shape:?}");
        let width = shape.pop().unwrap_or(1);
        let count = shape.iter().try_fold(1i64, |count, &size| count.checked_mul(size));
        ensure!(count.is_some(), "shape {shape:?} has too many sets");
        match self {
            Self::Dense(values) => {
                let elements = Elements::of(values)?;
                (0..values.count()).for_each(|at| visit(at as i64 / width, elements.at(at)));
            }
            Self::Sparse(parts) => {
                let sparse = Sparse::new(parts)?;
                for at in 0..sparse.count {
                    let index = sparse.index(at);
                    let is_inside =
                        index.iter().zip(sparse.shape).all(|(i, &n)| (0..n).contains(i));
                    ensure!(is_inside, "index {index:?} is outside shape {:?}", sparse.shape);
                    let is_in_order = !checks_order || at == 0 || sparse.index(at - 1) < index;
                    ensure!(is_in_order, "index {index:?} is out of order or repeated");
                    let set = index.iter().zip(&shape).fold(0, |set, (at, size)| set * size + at);
                    visit(set, sparse.values.at(at));
                }
            }
        }
        Ok(shape)
    }
}

/// The result is a sparse tensor with the members of each set in order.
pub fn lower(node: &mut KernelNode, is_sparse: [bool; 2]) -> Result<()> {
    let keeps: fn(bool, bool) -> bool =
        match &*node.op.get::<&str>("set_operation")?.to_ascii_lowercase() {
            "a-b" => |a, b| a && !b,
            "b-a" => |a, b| b && !a,
            "intersection" => |a, b| a && b,
            "union" => |a, b| a || b,
            other => return Err(invalid!("there is no set operation {other}")),
        };
    let (checks_order, element) = (node.op.get("validate_indices")?, node.output_info(1)?.element);
    let read = number_reader(element).ok();
    irregular::lower(node, move |call, Scratch { column, positions, .. }| {
        let side = |is_sparse, first| match is_sparse {
            true => parts(call, first).map(Side::Sparse),
            false => call.input(first).map(Side::Dense),
        };
        let sides = [side(is_sparse[0], 0)?, side(is_sparse[1], if is_sparse[0] { 3 } else { 1 })?];
        let mut members: Vec<Member> = call.budget().vec(sides[0].count() + sides[1].count())?;
        let [shape, other] = [false, true].map(|is_second| {
            sides[usize::from(is_second)].visit(checks_order, &mut |set, bytes| {
                let number = read.map_or(0, |read| i64::narrow(read(bytes)));
                members.push(Member { set, number, bytes, is_second });
            })
        });
        let (mut shape, other) = (shape?, other?);
        ensure!(shape == other, "the sets have shapes {shape:?} and {other:?}");
        members.sort_unstable();

        column.start(element);
        let (mut index, mut widest) = (shape.clone(), 0);
        for set in members.chunk_by(|a, b| a.set == b.set) {
            let mut place = set[0].set;
            for (slot, size) in index.iter_mut().zip(&shape).rev() {
                (*slot, place) = (place % size, place / size);
            }
            let kept = (set.chunk_by(|a, b| a.bytes == b.bytes))
                .filter(|equal| keeps(!equal[0].is_second, equal[equal.len() - 1].is_second));
            for (equal, number) in kept.zip(0..) {
                positions.extend_from_slice(&index)?;
                positions.push(number)?;
                column.push(equal[0].bytes)?;
                widest = widest.max(number + 1);
            }
        }
        shape.push(widest);
        super::edit::finish(call, column, positions, &shape)
    })
}
