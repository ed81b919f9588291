//! TensorFlow's ops as data: their definitions, and their attributes.

mod attribute;
mod data_type;
mod definitions;
mod operation;
pub mod proto;
pub mod twins;
pub mod xspace;

pub use attribute::{
    Attribute, Attributes, FromAttribute, ShapeAttribute, decode_attributes, tensor_from_proto,
};
pub use data_type::DataType;
pub use definitions::{definition, definitions};
pub use operation::Operation;
