//! The protocol buffers in checkpoints. The numbers are those of TensorFlow's .proto files.

use alloc::vec::Vec;

pub use flexlite_device::tensorflow::proto::Message;
use flexlite_device::tensorflow::proto::{Dim, TensorShapeProto};
use flexlite_runtime::{Lease, Result, unsupported};

use super::damaged;
use super::slice::Slice;

/// Decodes a message, and adds to the lease the most memory that it can take.
pub fn decode<T: Message + Default>(bytes: &[u8], lease: &mut Lease) -> Result<T> {
    /// Two bytes can stand for an empty struct, in a vector that has just doubled.
    const GROWTH: u64 = size_of::<Listing>() as u64;
    lease.resize(lease.bytes() + size_of::<T>() as u64 + bytes.len() as u64 * GROWTH)?;
    T::decode(bytes).map_err(|_| damaged("a record cannot be decoded"))
}

pub fn shape(sizes: &[i64]) -> Option<TensorShapeProto> {
    Some(TensorShapeProto {
        dim: sizes.iter().map(|&size| Dim { size }).collect(),
        unknown_rank: false,
    })
}

#[derive(Clone, PartialEq, Message)]
pub struct Version {
    #[prost(int32, tag = "1")]
    producer: i32,
    #[prost(int32, tag = "2")]
    min_consumer: i32,
}

impl Version {
    /// Each format has had only this one.
    pub const CURRENT: Option<Self> = Some(Self { producer: 1, min_consumer: 0 });

    pub fn check(stated: &Option<Self>) -> Result<()> {
        match stated.as_ref().map_or(0, |version| version.min_consumer) {
            ..=1 => Ok(()),
            version => Err(unsupported!("version {version} of the checkpoint format is unknown")),
        }
    }
}

/// TensorFlow's `SavedSliceMeta`.
#[derive(Clone, PartialEq, Message)]
pub struct Listing {
    #[prost(bytes = "vec", tag = "1")]
    pub name: Vec<u8>,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<TensorShapeProto>,
    #[prost(int32, tag = "3")]
    pub dtype: i32,
    #[prost(message, repeated, tag = "4")]
    pub slices: Vec<Slice>,
}

/// TensorFlow's `SavedTensorSliceMeta`.
#[derive(Clone, PartialEq, Message)]
pub struct Contents {
    #[prost(message, repeated, tag = "1")]
    pub tensors: Vec<Listing>,
    #[prost(message, optional, tag = "2")]
    pub version: Option<Version>,
}

#[derive(Clone, PartialEq, Message)]
pub struct BundleHeader {
    #[prost(int32, tag = "1")]
    pub shards: i32,
    #[prost(bool, tag = "2")]
    pub is_big_endian: bool,
    #[prost(message, optional, tag = "3")]
    pub version: Option<Version>,
}

/// Where a tensor's data is, or if it has slices, which other entries have that.
#[derive(Clone, PartialEq, Message)]
pub struct BundleEntry {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<TensorShapeProto>,
    #[prost(int32, tag = "3")]
    pub shard: i32,
    #[prost(uint64, tag = "4")]
    pub offset: u64,
    #[prost(uint64, tag = "5")]
    pub size: u64,
    #[prost(fixed32, tag = "6")]
    pub checksum: u32,
    #[prost(message, repeated, tag = "7")]
    pub slices: Vec<Slice>,
}
