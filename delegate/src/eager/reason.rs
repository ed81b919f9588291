//! Why an op stays on the CPU.

use alloc::string::String;
use core::fmt;

use flexlite_runtime::Error;

/// Why no other device runs a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It is a builtin op, and no device was asked to run those.
    NotOffered,
    /// It is a builtin op that does more than compute its outputs.
    NotPure,
    /// A device was asked, and would not.
    Refused {
        /// The full name of the best such device.
        device: String,
        /// What its driver said.
        cause: Error,
    },
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotOffered => f.write_str("no device is offered builtin ops"),
            Self::NotPure => {
                f.write_str("only the runtime runs builtin ops with state, effects or subgraphs")
            }
            Self::Refused { cause, .. } => cause.fmt(f),
        }
    }
}
