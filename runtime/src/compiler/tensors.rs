//! Describes the tensors of a model file to the graph.

use alloc::{sync::Arc, vec::Vec};

use super::{import::Importer, sparse::densify};
use crate::graph::{Blocks, Quantization, TensorInfo};
use crate::model::schema;
use crate::{ElementType, Result, Tensor, ensure, invalid, shape, unsupported};

impl<'m> Importer<'m> {
    pub(super) fn tensor_info(
        &self,
        tensor: schema::Tensor<'m>,
        subgraph: schema::SubGraph<'m>,
    ) -> Result<TensorInfo> {
        let mut info = TensorInfo::from(element_type(tensor)?);
        self.hold(tensor.shape().len(), size_of::<usize>())?;
        info.stated_shape = shape::from_ints(tensor.shape().iter())?;
        info.quantization = self.quantization(tensor, subgraph)?.map(Arc::new);
        if tensor.is_variable() {
            let data = self.model.buffer(tensor.buffer());
            self.require(data.len() as u64)?;
            ensure!(
                data.iter().all(|&byte| byte == 0),
                "a variable tensor cannot have a first value"
            );
            info.state = Some(self.next_state());
        } else {
            info.constant = self.constant(tensor)?;
        }
        Ok(info)
    }

    fn constant(&self, tensor: schema::Tensor<'m>) -> Result<Option<Tensor>> {
        let (element, shape) = (element_type(tensor)?, shape::from_ints(tensor.shape().iter())?);
        let external = self.external_data(tensor)?;
        let (file, bytes) = match &external {
            Some((file, range)) => (file, &(**file).as_ref()[range.clone()]),
            None => (self.file, self.model.buffer(tensor.buffer())),
        };
        if let Some(sparsity) = tensor.sparsity() {
            self.require(element.bytes_for(shape::element_count(&shape)?))?;
            return densify((element, &shape), sparsity, bytes, self.compiler.budget).map(Some);
        }
        if bytes.is_empty() || matches!(element, ElementType::Resource | ElementType::Variant) {
            return Ok(None);
        }
        // Converters pad some buffers, and LiteRT ignores the excess.
        let len = match element {
            ElementType::String => bytes.len(),
            _ => element.bytes_for(shape::element_count(&shape)?).min(bytes.len() as u64) as usize,
        };
        self.require(len as u64)?;
        let start = bytes.as_ptr().addr() - (**file).as_ref().as_ptr().addr();
        Tensor::sharing(element, &shape, (file, start..start + len), self.compiler.budget).map(Some)
    }

    fn quantization(
        &self,
        tensor: schema::Tensor<'m>,
        subgraph: schema::SubGraph<'m>,
    ) -> Result<Option<Quantization>> {
        let Some(stated) = tensor.quantization() else { return Ok(None) };
        if stated.details::<schema::MultiAxisQuantization>().is_some() {
            return Err(unsupported!("multi-axis quantisation is not supported"));
        }
        let blocks = stated.details().map(|blocks| self.blocks(blocks, subgraph)).transpose()?;
        self.hold(stated.scale().len(), size_of::<(f32, i32)>())?;
        let scales: Vec<f32> = stated.scale().iter().collect();
        if scales.is_empty() && blocks.is_none() {
            return Ok(None);
        }
        let mut zero_points = (stated.zero_point().iter().take(scales.len()))
            .map(|value| {
                i32::try_from(value).map_err(|_| invalid!("zero point {value} is out of range"))
            })
            .collect::<Result<Vec<i32>>>()?;
        if zero_points.len() < scales.len() {
            ensure!(
                zero_points.len() == 1,
                "has {} scales, but {} zero points",
                scales.len(),
                zero_points.len()
            );
            zero_points.resize(scales.len(), zero_points[0]);
        }
        Ok(Some(Quantization {
            scales,
            zero_points,
            axis: shape::size(stated.quantized_dimension())?,
            blocks,
        }))
    }

    fn blocks(
        &self,
        stated: schema::BlockwiseQuantization<'m>,
        subgraph: schema::SubGraph<'m>,
    ) -> Result<Blocks> {
        let constant = |index: i32| {
            let tensor =
                usize::try_from(index).ok().and_then(|index| subgraph.tensors().get(index));
            tensor
                .map_or(Ok(None), |tensor| self.constant(tensor))?
                .map(|value| value.detached(self.compiler.budget))
                .transpose()
        };
        Ok(Blocks {
            size: shape::size(stated.block_size())?,
            shape: shape::from_ints(stated.block_shape().iter())?,
            scales: constant(stated.scales())?
                .ok_or_else(|| invalid!("its block scales are not a constant"))?,
            zero_points: constant(stated.zero_points())?,
        })
    }
}

fn element_type(tensor: schema::Tensor) -> Result<ElementType> {
    let code = tensor.r#type().0.into();
    ElementType::from_code(code).ok_or_else(|| unsupported!("tensor type {code} is unknown"))
}
