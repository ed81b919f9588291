//! The graphs of a model, as its file lists them.

use std::sync::Arc;

use flexlite_delegate::PREFIX;
use flexlite_runtime::ElementType;
use flexlite_runtime::model::{self, Vector, schema};
use flexlite_runtime::op_name;

/// The ops of a model, and how they are connected.
pub struct Outline {
    pub(crate) subgraphs: Vec<Subgraph>,
}

pub struct Subgraph {
    pub name: String,
    /// The ops in the file's order, then the inputs that they read and the outputs that they write.
    pub vertices: Vec<Vertex>,
    /// How many of those are ops.
    pub op_count: usize,
}

pub struct Vertex {
    /// The op's name, or the tensor's.
    pub name: Arc<str>,
    /// Its first result, or the subgraphs that it calls.
    pub detail: String,
    /// The vertices whose results it reads.
    pub sources: Vec<usize>,
}

impl Outline {
    /// Reads it from a file.
    pub fn of(file: &model::Model<'_>) -> Self {
        let names: Vec<Arc<str>> =
            file.operator_codes().iter().map(|code| op_name(code).into()).collect();
        Self {
            subgraphs: file.subgraphs().iter().map(|graph| Subgraph::of(graph, &names)).collect(),
        }
    }

    /// Each op, with the index of its subgraph and its own.
    pub fn ops(&self) -> Vec<(usize, usize, &str)> {
        let mut ops = Vec::new();
        for (subgraph, graph) in self.subgraphs.iter().enumerate() {
            for (node, op) in graph.vertices[..graph.op_count].iter().enumerate() {
                ops.push((subgraph, node, &*op.name));
            }
        }
        ops
    }

    /// The names of the ops that only the delegate has.
    pub fn flex_ops(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for (.., op) in self.ops().into_iter().filter(|(.., op)| op.starts_with(PREFIX)) {
            if let Err(position) = names.binary_search(&op) {
                names.insert(position, op);
            }
        }
        names
    }
}

impl Subgraph {
    fn of(graph: schema::SubGraph<'_>, names: &[Arc<str>]) -> Self {
        let tensor = |id: usize| graph.tensors().get(id).unwrap_or_default();
        let present = |ids: Vector<'_, i32>| -> Vec<usize> {
            ids.iter().map(|id| id as usize).filter(|&id| id < graph.tensors().len()).collect()
        };
        let port = |id: usize, sources| Vertex {
            name: shortened(tensor(id).name()).into(),
            detail: describe(tensor(id)),
            sources,
        };
        let op_count = graph.operators().len();
        let (mut vertices, mut ports) = (Vec::new(), Vec::new());
        let mut writers = vec![None; graph.tensors().len()];
        let mut is_input = vec![false; writers.len()];
        present(graph.inputs()).into_iter().for_each(|id| is_input[id] = true);
        for operator in graph.operators() {
            let mut sources = Vec::new();
            for id in present(operator.inputs()) {
                if is_input[id] && writers[id].is_none() {
                    writers[id] = Some(op_count + ports.len());
                    ports.push(port(id, Vec::new()));
                }
                sources.extend(writers[id]);
            }
            let (name, outputs) =
                (&names[operator.opcode_index() as usize], present(operator.outputs()));
            outputs.iter().for_each(|&id| writers[id] = Some(vertices.len()));
            let detail =
                calls(name, operator).or_else(|| Some(describe(tensor(*outputs.first()?))));
            vertices.push(Vertex {
                name: name.clone(),
                detail: detail.unwrap_or_default(),
                sources,
            });
        }
        vertices.append(&mut ports);
        for id in present(graph.outputs()) {
            if let Some(writer) = writers[id].take().filter(|&writer| writer < op_count) {
                vertices.push(port(id, vec![writer]));
            }
        }
        Self { name: shortened(graph.name()).into(), vertices, op_count }
    }
}

/// Any number of tensors may share one long name.
fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(200)]
}

/// As in `float32 1×?×8`.
fn describe(tensor: schema::Tensor<'_>) -> String {
    let element = ElementType::from_code(tensor.r#type().0.into());
    let mut text = element.map_or("", ElementType::name).to_owned();
    let open = Some(tensor.shape_signature()).filter(|sizes| !sizes.is_empty());
    for (axis, size) in open.unwrap_or(tensor.shape()).iter().take(8).enumerate() {
        text.push(if axis == 0 { ' ' } else { '×' });
        text += &if size < 0 { "?".into() } else { size.to_string() };
    }
    text
}

fn calls(op: &str, operator: schema::Operator<'_>) -> Option<String> {
    let (first, second) = match op {
        "WHILE" => {
            let options: schema::WhileOptions = operator.options();
            (options.cond_subgraph_index(), Some(options.body_subgraph_index()))
        }
        "IF" => {
            let options: schema::IfOptions = operator.options();
            (options.then_subgraph_index(), Some(options.else_subgraph_index()))
        }
        "CALL_ONCE" => (operator.options::<schema::CallOnceOptions>().init_subgraph_index(), None),
        "STABLEHLO_COMPOSITE" => {
            let options: schema::StableHLOCompositeOptions = operator.options();
            (options.decomposition_subgraph_index(), None)
        }
        _ => return None,
    };
    Some(match second {
        Some(second) => format!("runs subgraphs {first} and {second}"),
        None => format!("runs subgraph {first}"),
    })
}
