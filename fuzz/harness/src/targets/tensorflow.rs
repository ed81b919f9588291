//! TensorFlow's messages and specs, from a model or from a plugin.

use std::sync::Arc;

use flexlite::device::tensorflow::proto::{Dim, NodeDef, OpDef, TensorProto, TensorShapeProto};
use flexlite::device::tensorflow::xspace::{XEvent, XEventMetadata, XLine, XPlane, XSpace};
use flexlite::device::tensorflow::{self, Attribute, Attributes, Operation};
use flexlite::device::{CpuPlatform, Platform};
use flexlite::runtime::{
    self, Compiler, Form, Graph, OpTable, Origin, TensorId, invalid, model::Model,
};
use flexlite::{Budget, ElementType, InstructionSet, Result, Tensor};
use flexlite_plugin::replies;
use prost::Message;

use crate::{Target, cases, mutate};

/// The attributes of a Flex operator, up to the compiling of its kernel.
pub const NODE_DEF: Target = Target {
    name: "node_def",
    run: |bytes| node_def(bytes).is_ok(),
    seeds: || cases::stored().iter().filter_map(|file| first_node_def(file)).collect(),
    mutate: mutate::proto::message,
};

/// A tensor in an attribute.
pub const TENSOR_PROTO: Target = Target {
    name: "tensor_proto",
    run: |bytes| {
        let proto = TensorProto::decode(bytes);
        proto.is_ok_and(|proto| tensorflow::tensor_from_proto(&proto, &budget()).is_ok())
    },
    seeds: || (1..=23).flat_map(tensor_protos).map(|proto| proto.encode_to_vec()).collect(),
    mutate: mutate::proto::message,
};

/// The graph that a plugin's optimizer hands back, up to its compiling.
pub const GRAPH_DEF: Target = Target {
    name: "graph_def",
    run: |bytes| {
        let budget = budget();
        let graph = partition(&budget).expect("it is sound");
        replies::optimized(graph, bytes, cpu(), &budget).and_then(|it| compile(it, &budget)).is_ok()
    },
    seeds: || {
        let budget = budget();
        vec![
            partition(&budget).and_then(|it| replies::graph_def(it, &budget)).expect("it is sound"),
        ]
    },
    mutate: mutate::proto::message,
};

/// The events that a plugin's profiler hands back.
pub const XSPACE: Target = Target {
    name: "xspace",
    run: |bytes| replies::profile(bytes).is_ok(),
    seeds: || {
        let event = |metadata_id| XEvent { metadata_id, offset_ps: Some(5000), duration_ps: 7000 };
        let line = XLine {
            id: 1,
            name: "queue".into(),
            timestamp_ns: 9,
            events: vec![event(1), event(2)],
        };
        let event_metadata =
            [1, 2].map(|id| (id, XEventMetadata { id, name: "é".repeat(130) })).into();
        let planes =
            vec![XPlane { name: "/device:NPU:0".into(), lines: vec![line], event_metadata }];
        vec![XSpace { planes }.encode_to_vec()]
    },
    mutate: mutate::proto::message,
};

/// The definition of a plugin's op, and a use of it. Lines are specs, and blank ones end a kind.
pub const OP_SPEC: Target = Target {
    name: "op_spec",
    run: |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let mut kinds = text.split("\n\n").map(|kind| kind.lines().map(String::from).collect());
        let Ok(definition) = replies::op([(); 3].map(|()| kinds.next().unwrap_or_default())) else {
            return false;
        };
        for count in 0..4 {
            let inputs = vec![ElementType::F32; count];
            let op = Operation::new(definition.clone(), Attributes::new(), &inputs, &budget());
            _ = op.and_then(|op| op.output_types());
        }
        true
    },
    seeds: || {
        let specs = [
            "T: {half, float} = DT_FLOAT\nN: int >= 2\n\nvalues: N * T\n\nsum: T",
            "T: list(type) >= 0\nmode: list({'a,b', \"c=d\"}) >= 1 = ['c=d']\n\nx: T\n\ny: T",
            "s: shape = { dim { size: 2 } dim { size: -1 } }\nr: float = 1e-3f\n\nx: Ref(float)",
            "T: numbertype\nb: bool = true\nk: list(int) = [1, 2]\nf: func\nt: tensor\n\nx: T\n\ny: int32",
        ];
        specs.map(Vec::from).into()
    },
    mutate: mutate::text,
};

/// A field after a `NodeDef`, with the types of the node's inputs.
#[derive(Message)]
struct Inputs {
    #[prost(int32, repeated, tag = "15")]
    types: Vec<i32>,
}

fn budget() -> Budget {
    Budget::new(1 << 20)
}

fn cpu() -> Arc<dyn Platform> {
    Arc::new(CpuPlatform(flexlite::delegate::ops::ALL))
}

fn first_node_def(file: &[u8]) -> Option<Vec<u8>> {
    let model = Model::read(file).ok()?;
    let main = model.subgraphs().get(0)?;
    let node = main.operators().iter().next_back()?;
    let node_def = mutate::model::node_def(model.custom_options(node))?;
    let tensors = node.inputs().iter().filter_map(|index| main.tensors().get(index as usize));
    let inputs = Inputs { types: tensors.map(|tensor| tensor.r#type().0.into()).collect() };
    Some([node_def, &inputs.encode_to_vec()].concat())
}

fn node_def(bytes: &[u8]) -> Result<()> {
    let damaged = |error| invalid!("{error}");
    let (node, inputs) =
        (NodeDef::decode(bytes).map_err(damaged)?, Inputs::decode(bytes).map_err(damaged)?);
    let (budget, mut graph) = (budget(), Graph::default());
    let attributes =
        tensorflow::decode_attributes(node.stated(), &budget, &|_| Err(invalid!("no subgraph")))?;
    let types = inputs.types.into_iter().filter_map(ElementType::from_code);
    let inputs = Vec::from_iter(types.map(|element| graph.add_tensor(element)));
    let definition = tensorflow::definition(&node.op).ok_or_else(|| invalid!("no such op"))?;
    graph.outputs = append(&mut graph, definition, attributes, &inputs, &budget)?;
    graph.inputs = inputs;
    compile(graph, &budget)
}

fn append(
    graph: &mut Graph,
    definition: OpDef,
    attributes: Attributes,
    inputs: &[TensorId],
    budget: &Budget,
) -> Result<Vec<TensorId>> {
    let types = Vec::from_iter(inputs.iter().map(|&id| graph[id].element));
    let op = Operation::new(definition, attributes, &types, budget)?;
    let types = op.output_types()?;
    // In a model, the file would have to list them.
    runtime::ensure!(types.len() < 1000, "it has too many outputs");
    let outputs = Vec::from_iter(types.into_iter().map(|element| graph.add_tensor(element)));
    let origin = Origin { subgraph: 0, node: graph.nodes.len(), op: op.name().into() };
    let (form, inputs) =
        (Form::Delegated(Arc::new(op)), inputs.iter().copied().map(Some).collect());
    graph.nodes.push(runtime::Node { form, inputs, outputs: outputs.clone(), origin });
    Ok(outputs)
}

fn compile(graph: Graph, budget: &Budget) -> Result<()> {
    let target = runtime::Target { instruction_set: InstructionSet::best(), threads: 1 };
    let compiler =
        Compiler { ops: &OpTable::new(&[]), delegate: None, target, budget, keeps_file: false };
    cpu().open(0)?.compile(graph, &compiler).map(drop)
}

/// A layer with constants, a list of results and an effect.
fn partition(budget: &Budget) -> Result<Graph> {
    let mut graph = Graph::default();
    let image = graph.add_tensor(ElementType::F32);
    let values = [
        Tensor::from_slice(&[1, 1, 2, 2], &[1f32, 2.0, 3.0, 4.0], budget)?,
        Tensor::from_slice(&[], &[3], budget)?,
        Tensor::from_strings(&[], ["halves"], budget)?,
    ];
    let [filter, axis, text] = values.map(|value| {
        let (stated_shape, element) = (value.shape().into(), value.element());
        graph.add_tensor(runtime::TensorInfo {
            stated_shape,
            constant: Some(value),
            ..element.into()
        })
    });
    let mut add = |name: &str, attributes: &[(&str, Attribute)], inputs: &[TensorId]| {
        let attributes = attributes.iter().map(|(name, value)| (name.to_string(), value.clone()));
        let definition = tensorflow::definition(name).expect("the table has it");
        append(&mut graph, definition, attributes.collect(), inputs, budget)
    };
    let sums =
        add("Conv2D", &[("strides", [1; 4].into()), ("padding", "SAME".into())], &[image, filter])?;
    let halves = add("Split", &[("num_split", 2.into())], &[axis, sums[0]])?;
    add("PrintV2", &[], &[text])?;
    let joined = add("ConcatV2", &[], &[halves[1], halves[0], axis])?;
    let outputs = [add("Relu", &[], &joined)?, add("AddN", &[], &halves)?].concat();
    Ok(Graph { inputs: vec![image], outputs, ..graph })
}

/// A tensor of this type with listed values, and one with raw bytes.
fn tensor_protos(dtype: i32) -> [TensorProto; 2] {
    let dim = vec![Dim { size: 2 }, Dim { size: 3 }];
    let tensor_shape = Some(TensorShapeProto { dim, unknown_rank: false });
    let blank = TensorProto { dtype, tensor_shape, ..Default::default() };
    let size = tensorflow::DataType(dtype).element().map_or(0, ElementType::size);
    let listed = TensorProto {
        float_val: vec![1.5],
        double_val: vec![1.5, 2.0],
        int_val: vec![1, -2],
        string_val: vec![b"a".into(), b"bc".into()],
        scomplex_val: vec![1.0; 4],
        int64_val: vec![7],
        bool_val: vec![true, false],
        half_val: vec![0x3c00],
        ..blank.clone()
    };
    [listed, TensorProto { tensor_content: vec![1; 6 * size], ..blank }]
}
