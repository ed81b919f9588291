//! Reads, compiles and executes TFLite models.
//!
//! The [`model`] reader, the [`executor`] and its [`steps`] need no heap. The `alloc` feature adds
//! the compiler, the planner and dynamic models.
#![no_std]
#![forbid(unsafe_code)]

#[cfg(all(any(test, feature = "alloc"), target_has_atomic = "ptr"))]
extern crate alloc;
#[cfg(all(feature = "alloc", not(target_has_atomic = "ptr")))]
extern crate flexlite_alloc as alloc;
#[cfg(any(test, feature = "std"))]
extern crate std;

pub mod element;
pub mod executor;
pub mod firmware;
#[cfg(feature = "defmt")]
mod logging;
pub mod model;
pub mod steps;
pub mod type_sets;

#[cfg(all(feature = "alloc", not(target_has_atomic = "ptr")))]
pub use alloc::{AtomicUsize, widen};
/// A counter that every target can add to.
#[cfg(target_has_atomic = "ptr")]
pub use core::sync::atomic::AtomicUsize;

/// Turns an `Arc` into one of a trait object, also on targets whose `Arc` is not the standard one.
#[cfg(target_has_atomic = "ptr")]
#[macro_export]
macro_rules! widen {
    ($arc:expr) => {
        $arc
    };
}

pub use element::{Bool, Element, ElementType, Types};
pub use executor::{Call, Fault, Kernel};
pub use flexlite_kernels as kernels;
pub use half::{bf16, f16};
pub use num_complex::Complex;

#[cfg(feature = "alloc")]
pub mod builtins;
#[cfg(feature = "alloc")]
mod compiler;
#[cfg(feature = "alloc")]
pub mod delegate;
#[cfg(feature = "alloc")]
mod error;
#[cfg(feature = "alloc")]
mod graph;
#[cfg(feature = "alloc")]
pub mod list;
#[cfg(feature = "alloc")]
mod machine;
#[cfg(feature = "alloc")]
mod memory;
#[cfg(feature = "alloc")]
mod op;
#[cfg(feature = "alloc")]
pub mod ops;
#[cfg(feature = "alloc")]
mod planner;
#[cfg(feature = "alloc")]
pub mod resources;
#[cfg(feature = "alloc")]
mod runner;
#[cfg(feature = "alloc")]
pub mod shape;
#[cfg(feature = "alloc")]
pub mod sort;
#[cfg(feature = "alloc")]
pub mod table;
#[cfg(feature = "alloc")]
mod tensor;

#[cfg(feature = "alloc")]
pub use {
    compiler::{
        Compiler, Entry, Lower, Lowering, OpKey, OpRow, OpTable, Port, Program, ReadFile, Request,
        Rewriter, TypedBy, check_limits, op_name,
    },
    error::{Error, ErrorKind, Result, steers_display},
    graph::{
        Affine, Blocks, Builder, Excerpt, Graph, Node, Origin, Quantization, TensorId, TensorInfo,
    },
    machine::{
        DynamicCall, Inputs, Instance, Interrupt, Invocation, Observer, Routine, Session,
        StepReport,
    },
    memory::{Budget, Buffer, CountedVec, Lease},
    op::{DynamicOp, Form, Mobility, Op},
    planner::{Operand, Planner, Source, Stage, Storage, Target, Written},
    runner::Runner,
    tensor::{Layout, Pool, SharedBytes, Strings, Tensor},
};
