//! The targets.

mod checkpoint;
mod formats;
mod kernels;
mod link;
mod run;
mod tensorflow;
mod text;

pub use self::{
    checkpoint::CHECKPOINT,
    formats::{FLEXBUFFER, METADATA, MODEL, STRINGS},
    kernels::{GRAPHS, VARIANTS},
    link::{LINK_HOST, LINK_SERVER},
    run::{CORPUS, RUN},
    tensorflow::{GRAPH_DEF, NODE_DEF, OP_SPEC, TENSOR_PROTO, XSPACE},
    text::{LABELS, NPY},
};
use crate::Target;

/// Every target that has seeds of its own.
pub const ALL: &[Target] = &[
    MODEL,
    FLEXBUFFER,
    STRINGS,
    METADATA,
    NODE_DEF,
    TENSOR_PROTO,
    GRAPH_DEF,
    XSPACE,
    OP_SPEC,
    CHECKPOINT,
    LINK_SERVER,
    LINK_HOST,
    NPY,
    LABELS,
    RUN,
    GRAPHS,
    VARIANTS,
];

/// The target with this name.
pub fn named(name: &str) -> Option<&'static Target> {
    ALL.iter().chain([&CORPUS]).find(|target| target.name == name)
}
