//! Op forms, by family. They know nothing of how a file spells an op.

pub mod control;
pub mod identity;
pub mod reshape;
pub mod variable;
