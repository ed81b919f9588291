//! Steps that find the largest or smallest elements.

use bytemuck::{Pod, Zeroable};
use flexlite_kernels::rank::{self, Candidate, Ranked};

use crate::{Call, Fault};

/// Writes the position of the best element along an axis.
pub fn best_positions<T: Ranked>(call: &mut Call) -> Result<(), Fault> {
    rank::best_positions::<T>(call.cpu, call.params(), call.input(0), call.output(0));
    Ok(())
}

/// The parameters of [`largest`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Largest {
    /// The elements in a row.
    pub length: u32,
    /// How many of them to keep.
    pub count: u32,
}

/// Writes the largest values of each row, and their positions in any width. Output 2 is scratch.
pub fn largest<T: Ranked>(call: &mut Call) -> Result<(), Fault> {
    let &Largest { length, count } = call.params();
    let (values, positions) = (call.output::<T>(0), call.output::<u8>(1));
    let (scratch, width) = (call.output::<Candidate>(2), positions.len() / values.len());
    let mut outputs = values.iter_mut().zip(positions.chunks_mut(width));
    for row in call.input::<T>(0).chunks(length as usize) {
        let found = rank::largest(row, count as usize, scratch);
        for (found, (value, position)) in found.iter().zip(&mut outputs) {
            *value = row[found.position as usize];
            position.copy_from_slice(&found.position.to_le_bytes()[..width]);
        }
    }
    Ok(())
}
