//! What a model's file says of its tensors and signatures.

use std::ffi::CString;
use std::ops::Range;

use flexlite::runtime::model::{Model, Vector, schema};
use flexlite::runtime::{check_limits, unsupported};
use flexlite::{ElementType, Result};

use crate::misuse;

/// A model's subgraphs and signatures.
pub struct Description {
    /// The first is the main one.
    pub subgraphs: Vec<Subgraph>,
    /// In the order of the file.
    pub signatures: Vec<Signature>,
}

/// A subgraph's tensors. Its other lists hold indices of these.
#[allow(missing_docs)]
pub struct Subgraph {
    pub tensors: Vec<Details>,
    pub inputs: Vec<i32>,
    pub outputs: Vec<i32>,
    pub variables: Vec<i32>,
}

/// A named way into a subgraph. Its operands are sorted by name, as in TFLite.
#[allow(missing_docs)]
pub struct Signature {
    pub key: CString,
    pub subgraph: usize,
    pub inputs: Vec<(CString, i32)>,
    pub outputs: Vec<(CString, i32)>,
}

/// One tensor.
#[allow(missing_docs)]
pub struct Details {
    pub name: CString,
    pub kind: Kind,
    pub element: ElementType,
    pub shape: Vec<i32>,
    /// The shape, with -1 for each size that is meant to change.
    pub shape_signature: Vec<i32>,
    pub scales: Vec<f32>,
    pub zero_points: Vec<i32>,
    pub quantized_axis: i32,
    pub is_sparse: bool,
    pub has_blocks: bool,
}

/// Where a tensor's value comes from.
#[derive(Clone, PartialEq)]
pub enum Kind {
    /// The caller.
    Input,
    /// These bytes of the file.
    Constant(Range<usize>),
    /// The last invoke: it is the state of a recurrent op.
    Variable,
    /// An operator.
    Computed,
}

impl Description {
    /// Describes a verified file.
    pub fn new(model: &Model) -> Result<Self> {
        check_limits(model)?;
        let subgraphs = model.subgraphs().iter().map(|subgraph| Subgraph::new(model, subgraph));
        let signatures = model.signature_defs().iter().map(Signature::new).collect();
        Ok(Self { subgraphs: subgraphs.collect::<Result<_>>()?, signatures })
    }

    /// The subgraph at an index from the caller.
    pub fn subgraph(&self, index: usize) -> Result<&Subgraph> {
        let count = self.subgraphs.len();
        let missing = || misuse!("there is no subgraph {}; the model has {count}", index as isize);
        self.subgraphs.get(index).ok_or_else(missing)
    }

    /// The tensor at an index from the caller.
    pub fn tensor(&self, subgraph: usize, index: i32) -> Result<&Details> {
        let tensors = &self.subgraph(subgraph)?.tensors;
        let found = usize::try_from(index).ok().and_then(|index| tensors.get(index));
        found.ok_or_else(|| {
            misuse!("there is no tensor {index}; the subgraph has {}", tensors.len())
        })
    }
}

impl Subgraph {
    fn new(model: &Model, subgraph: schema::SubGraph) -> Result<Self> {
        let tensors = subgraph.tensors().iter().map(|tensor| Details::new(model, tensor));
        let mut tensors: Vec<_> = tensors.collect::<Result<_>>()?;
        for index in subgraph.inputs().iter() {
            if let Some(input) = tensors.get_mut(index as usize) {
                input.kind = Kind::Input;
            }
        }
        let variables = (0..).zip(&tensors).filter(|(_, tensor)| tensor.kind == Kind::Variable);
        Ok(Self {
            inputs: subgraph.inputs().iter().collect(),
            outputs: subgraph.outputs().iter().collect(),
            variables: variables.map(|(index, _)| index).collect(),
            tensors,
        })
    }
}

impl Signature {
    fn new(signature: schema::SignatureDef) -> Self {
        let sorted = |operands: Vector<schema::TensorMap>| {
            let pair = |it: schema::TensorMap| (c_string(it.name()), it.tensor_index() as i32);
            let mut operands: Vec<_> = operands.iter().map(pair).collect();
            flexlite::runtime::sort::by(&mut operands, Ord::cmp);
            operands
        };
        Self {
            key: c_string(signature.signature_key()),
            subgraph: signature.subgraph_index() as usize,
            inputs: sorted(signature.inputs()),
            outputs: sorted(signature.outputs()),
        }
    }
}

impl Details {
    fn new(model: &Model, tensor: schema::Tensor) -> Result<Self> {
        let code = tensor.r#type().0.into();
        let element = ElementType::from_code(code)
            .ok_or_else(|| unsupported!("tensor type {code} is unknown"))?;
        let kind = match model.buffer(tensor.buffer()) {
            _ if tensor.is_variable() => Kind::Variable,
            [] => Kind::Computed,
            data => {
                let start = data.as_ptr().addr() - model.bytes().as_ptr().addr();
                Kind::Constant(start..start + data.len())
            }
        };
        let signature = Some(tensor.shape_signature()).filter(|sizes| !sizes.is_empty());
        let quantization = tensor.quantization().unwrap_or_default();
        let scales: Vec<f32> = quantization.scale().iter().collect();
        let mut zero_points: Vec<_> =
            quantization.zero_point().iter().map(|it| it as i32).collect();
        zero_points.resize(scales.len(), zero_points.first().copied().unwrap_or(0));
        Ok(Self {
            name: c_string(tensor.name()),
            kind,
            element,
            shape: tensor.shape().iter().collect(),
            shape_signature: signature.unwrap_or(tensor.shape()).iter().collect(),
            quantized_axis: if scales.is_empty() { 0 } else { quantization.quantized_dimension() },
            scales,
            zero_points,
            is_sparse: tensor.sparsity().is_some(),
            has_blocks: quantization.details::<schema::BlockwiseQuantization>().is_some(),
        })
    }

    /// The scale and zero point, or zeros unless the whole tensor has one of each.
    pub fn affine(&self) -> (f32, i32) {
        match (&self.scales[..], &self.zero_points[..]) {
            (&[scale], &[zero_point]) => (scale, zero_point),
            _ => (0.0, 0),
        }
    }
}

/// TFLite's names end at their first zero byte.
fn c_string(name: &str) -> CString {
    CString::new(name.split('\0').next().unwrap_or_default()).unwrap_or_default()
}
