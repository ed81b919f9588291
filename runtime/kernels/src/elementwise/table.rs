//! Any function of one byte, as a table.

use crate::Cpu;

/// Writes the entry of `table` for each input.
pub fn look_up(_cpu: Cpu, table: &[u8; 256], input: &[u8], output: &mut [u8]) {
    for (result, &index) in output.iter_mut().zip(input) {
        *result = table[usize::from(index)];
    }
}
