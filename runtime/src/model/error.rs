//! Why a file is not a model that can be read.

use core::fmt;

use super::Foreign;

/// Why a file was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The file has no bytes.
    #[error("the file is empty")]
    Empty,
    /// The file is of a kind that is often mistaken for a model.
    #[error("this is not a TFLite model: {0}")]
    Foreign(Foreign),
    /// The file is of no kind that is known here.
    #[error("this is not a TFLite model: bytes 4 to 7 are not \"TFL3\"")]
    NotTflite,
    /// Something lies outside the file.
    #[error(
        "the model is truncated or damaged: its {table} data does not fit in the {size} bytes \
         that are there; was the download complete?"
    )]
    Truncated {
        /// The schema's name for the table that refers to it.
        table: &'static str,
        /// The length of the file.
        size: usize,
    },
    /// Shared tables unfold into far more than the file could hold.
    #[error("the model is damaged: it refers to the same data an implausible number of times")]
    TooMuchSharing,
    /// The schema version is not 3.
    #[error("the model has schema version {0}, and only version 3 is supported")]
    Version(u32),
    /// There is nothing to run.
    #[error("the model has no subgraphs")]
    NoSubgraphs,
    /// An index names nothing.
    #[error("the model is damaged: {place} refers to {target} {index}, and there are {count}")]
    BadIndex {
        /// What holds the index.
        place: Place,
        /// What it is an index of.
        target: &'static str,
        /// The index.
        index: i64,
        /// How many there are.
        count: usize,
    },
    /// A shape has a negative size.
    #[error("the model is damaged: {place} has a dimension of {size}")]
    NegativeDimension {
        /// The tensor.
        place: Place,
        /// The size.
        size: i32,
    },
    /// The `TFLITE_METADATA` entry cannot be read.
    #[error("the model's TFLITE_METADATA is damaged")]
    Metadata,
}

/// A part of a model, by its position in the file's lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A subgraph.
    Subgraph(usize),
    /// A subgraph, and a tensor in it.
    Tensor(usize, usize),
    /// A subgraph, and a node in it.
    Node(usize, usize),
    /// A signature.
    Signature(usize),
    /// A metadata entry.
    Metadata(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subgraph(index) => write!(formatter, "subgraph {index}"),
            Self::Tensor(graph, index) => write!(formatter, "tensor {index} of subgraph {graph}"),
            Self::Node(graph, index) => write!(formatter, "node {index} of subgraph {graph}"),
            Self::Signature(index) => write!(formatter, "signature {index}"),
            Self::Metadata(index) => write!(formatter, "metadata entry {index}"),
        }
    }
}
