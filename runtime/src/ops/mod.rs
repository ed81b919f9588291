//! Op forms, by family. They know nothing of how a file spells an op.

pub mod control;
pub mod identity;
pub mod list;
pub mod lsh;
pub mod reshape;
pub mod skip_gram;
pub mod table;
pub mod variable;
