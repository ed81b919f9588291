//! LiteRT's dictionaries about tensors and operators.

use flexlite::runtime::model::schema::{self, DimensionType};
use flexlite::runtime::op_name;
use flexlite_bindings::Interpreter;
use numpy::{PyArray1, PyArrayDescrMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays;
use crate::errors::accessing;

type Dict<'py> = Bound<'py, PyDict>;

macro_rules! dict {
    ($py:expr, { $($key:literal: $value:expr),* $(,)? }) => {{
        let dict = PyDict::new($py);
        $(dict.set_item(pyo3::intern!($py, $key), $value)?;)*
        dict
    }};
}

pub fn tensor<'py>(
    py: Python<'py>,
    interpreter: &mut Interpreter,
    subgraph: usize,
    index: i32,
) -> PyResult<Dict<'py>> {
    let shape = accessing(|| interpreter.shape(subgraph, index))?;
    let description = interpreter.description.clone();
    let details = accessing(|| description.tensor(subgraph, index))?;
    // The file has no signature for a shape that is fixed, and LiteRT then follows a resize.
    let signature =
        if details.shape_signature.contains(&-1) { &details.shape_signature } else { &shape };
    let parameters = dict!(py, {
        "scales": PyArray1::from_slice(py, &details.scales),
        "zero_points": PyArray1::from_slice(py, &details.zero_points),
        "quantized_dimension": details.quantized_axis,
        "block_size": 0,
    });
    let mut sparsity = PyDict::new(py);
    if details.is_sparse || details.has_blocks {
        let file = accessing(|| interpreter.source.file().cloned())?;
        let graph = accessing(|| file.schema())?.subgraphs().get(subgraph).unwrap_or_default();
        let stated = graph.tensors().get(index as usize).unwrap_or_default();
        sparsity = stated.sparsity().map_or(Ok(sparsity), |it| sparse_layout(py, it))?;
        let quantization = stated.quantization().unwrap_or_default();
        if let Some(blocks) = quantization.details::<schema::BlockwiseQuantization>() {
            parameters.set_item("block_size", blocks.block_size())?;
            parameters.set_item("quantized_dimension", quantization.quantized_dimension())?;
            for (key, index) in [("scales", blocks.scales()), ("zero_points", blocks.zero_points())]
            {
                if index >= 0 {
                    let values =
                        arrays::copy(py, &accessing(|| interpreter.value(subgraph, index))?)?;
                    parameters.set_item(key, values.call_method0("ravel")?)?;
                }
            }
        }
    }
    Ok(dict!(py, {
        "name": details.name.to_string_lossy(),
        "index": index,
        "shape": PyArray1::from_slice(py, &shape),
        "shape_signature": PyArray1::from_slice(py, signature),
        "dtype": arrays::dtype(py, details.element)?.typeobj(),
        "quantization": details.affine(),
        "quantization_parameters": parameters,
        "sparsity_parameters": sparsity,
    }))
}

fn sparse_layout<'py>(
    py: Python<'py>,
    sparsity: schema::SparsityParameters,
) -> PyResult<Dict<'py>> {
    let level = |level: schema::DimensionMetadata| {
        Ok(match level.format() {
            DimensionType::DENSE => dict!(py, { "format": 0, "dense_size": level.dense_size() }),
            _ => dict!(py, {
                "format": 1,
                "array_segments": PyArray1::from_iter(py, level.segments().map(u32::cast_signed)),
                "array_indices": PyArray1::from_iter(py, level.indices().map(u32::cast_signed)),
            }),
        })
    };
    let layout =
        dict!(py, { "traversal_order": PyArray1::from_iter(py, sparsity.traversal_order()) });
    if !sparsity.block_map().is_empty() {
        layout.set_item("block_map", PyArray1::from_iter(py, sparsity.block_map()))?;
    }
    let levels = sparsity.dim_metadata().iter().map(level);
    layout.set_item("dim_metadata", levels.collect::<PyResult<Vec<_>>>()?)?;
    Ok(layout)
}

/// The main subgraph's, as the file has them.
pub fn operators<'py>(py: Python<'py>, interpreter: &mut Interpreter) -> PyResult<Vec<Dict<'py>>> {
    let file = accessing(|| interpreter.source.file().cloned())?;
    let model = accessing(|| file.schema())?;
    let types = |indices: flexlite::runtime::model::Vector<i32>| {
        let tensors = indices.iter().flat_map(|index| interpreter.description.tensor(0, index));
        tensors.map(|it| Ok(arrays::dtype(py, it.element)?.typeobj())).collect::<PyResult<Vec<_>>>()
    };
    let describe = |(index, operator): (usize, schema::Operator)| {
        Ok(dict!(py, {
            "index": index,
            "op_name": op_name(model.operator_code(operator)),
            "inputs": PyArray1::from_iter(py, operator.inputs()),
            "outputs": PyArray1::from_iter(py, operator.outputs()),
            "operand_types": types(operator.inputs())?,
            "result_types": types(operator.outputs())?,
        }))
    };
    model
        .subgraphs()
        .get(0)
        .unwrap_or_default()
        .operators()
        .iter()
        .enumerate()
        .map(describe)
        .collect()
}
