//! Ops on what holds tensors: variables, lists, arrays, stacks, maps, optionals and tables.

pub mod list;
pub mod variable;
