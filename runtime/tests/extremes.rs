//! Ops on operands that cost a file next to nothing: empty, of huge stated sizes, or left out.

use std::sync::Arc;

use flexlite_runtime::ElementType::{self, F32, I8, I16, I32};
use flexlite_runtime::firmware::{Image, Request};
use flexlite_runtime::kernels::dynamic_range::Symmetry;
use flexlite_runtime::kernels::window::Padding;
use flexlite_runtime::kernels::{Cpu, InstructionSet};
use flexlite_runtime::ops::control::CallSubgraph;
use flexlite_runtime::ops::conv::{
    BlockwiseProduct, Convolution, FilterOrder, InputRounding, Regrouped, RegroupedInputs, Slide,
    Sweep, WeightOrder,
};
use flexlite_runtime::ops::rearrange::{BroadcastTo, Tile};
use flexlite_runtime::ops::variable::AssignVariable;
use flexlite_runtime::ops::{lsh::LshProjection, mfcc::Mfcc, recurrent::basic};
use flexlite_runtime::shape::{MAX_ELEMENTS, MAX_RANK};
use flexlite_runtime::{
    Budget, Builder, Compiler, Entry, ErrorKind, Form, Graph, Instance, Invocation, OpTable,
    Origin, Quantization, Result, Routine, Session, Stage, Target, Tensor, TensorId, TensorInfo,
};

const ROWS: Sweep = Sweep::Rows { keeps_axes: false };
const STILL: Slide = Slide { stride: 1, dilation: 1, padding: Padding::Valid };

/// A graph whose inputs are of these types and shapes, and whose outputs `lower` computes.
fn graph(
    inputs: &[(ElementType, &[usize])],
    outputs: &[ElementType],
    budget: &Budget,
    lower: impl FnOnce(&mut Builder) -> Result<()>,
) -> Result<Graph> {
    let mut graph = Graph::default();
    for &(element, shape) in inputs {
        let id = graph.add_tensor(TensorInfo { stated_shape: shape.into(), ..element.into() });
        graph.inputs.push(id);
    }
    graph.outputs = outputs.iter().map(|&element| graph.add_tensor(element)).collect();
    let (inputs, outputs) =
        (graph.inputs.iter().copied().map(Some).collect(), graph.outputs.clone());
    let origin = Origin { subgraph: 0, node: 0, op: "TEST".into() };
    lower(&mut Builder::new(&mut graph, inputs, outputs, origin, budget)).map(|()| graph)
}

fn target(instruction_set: InstructionSet) -> Target {
    Target { instruction_set, threads: 1 }
}

fn compile(graph: Graph, set: InstructionSet, budget: &Budget) -> Result<Arc<Routine>> {
    let ops = &OpTable::new(&[]);
    Compiler { ops, delegate: None, target: target(set), budget, keeps_file: true }.finish(graph)
}

/// Runs one op on zeros, in a megabyte.
fn run(
    inputs: &[(ElementType, &[usize])],
    output: ElementType,
    lower: impl FnOnce(&mut Builder) -> Result<()>,
) -> Result<Tensor> {
    let (budget, set) = (&Budget::new(1 << 20), InstructionSet::Portable);
    let routine = compile(graph(inputs, &[output], budget, lower)?, set, budget)?;
    let zeros = inputs.iter().map(|&(element, shape)| Tensor::zeros(element, shape, budget));
    let (mut operands, session) =
        (zeros.collect::<Result<_>>()?, &mut Session::new(budget.clone()));
    let invocation = &mut Invocation::new(session, Cpu::serial(set).unwrap());
    Instance::new(routine).run(invocation, &mut operands).map(|()| operands.remove(0))
}

fn zeros(node: &mut Builder, element: ElementType, shape: &[usize]) -> Result<TensorId> {
    Ok(node.constant(Tensor::zeros(element, shape, node.budget)?))
}

/// Why a graph with no operands cannot become firmware.
fn firmware_error(graph: Graph) -> String {
    let (routine, [inputs, outputs]) = (Routine::new(graph), [vec![], vec![]]);
    let entry =
        &Entry { key: String::new(), subgraph: 0, routine, inputs, outputs, results: vec![] };
    let requests = [Request { entry, shapes: vec![] }];
    let image = Image::new(&requests, target(InstructionSet::Scalar), &Budget::default());
    image.err().unwrap().to_string()
}

#[test]
fn the_highest_rank_can_be_tiled_and_no_higher_can_be_made() {
    let tiled = run(&[(F32, &[1; MAX_RANK])], F32, |node| {
        let inputs = [node.input(0)?, node.vector(&[1; MAX_RANK])?];
        node.lower_with(Tile, inputs)
    });
    assert_eq!(tiled.unwrap().shape(), [1; MAX_RANK]);
    let higher = run(&[(F32, &[])], F32, |node| {
        let inputs = [node.input(0)?, node.vector(&[1; MAX_RANK + 1])?];
        node.lower_with(BroadcastTo, inputs)
    });
    assert!(higher.unwrap_err().to_string().contains("255 axes are over the limit"));
}

#[test]
fn empty_features_are_not_hashed() {
    let inputs = [(F32, &[1, 32][..]), (I32, &[MAX_ELEMENTS, 0])];
    let result = run(&inputs, I32, |node| node.lower_to(LshProjection { is_sparse: true }));
    assert!(result.unwrap_err().to_string().contains("has no features"));
}

#[test]
fn an_empty_spectrogram_needs_no_table_of_its_bins() {
    let result = run(&[(F32, &[1, 0, MAX_ELEMENTS])], F32, |node| {
        let inputs = [node.input(0)?, node.scalar(16_000)?];
        node.lower_with(Mfcc { lowest: 20.0, highest: 4000.0, bands: 40, coefficients: 13 }, inputs)
    });
    assert_eq!(result.unwrap().shape(), [1, 0, 13]);
}

#[test]
fn an_empty_filter_is_not_packed() {
    let result = run(&[(F32, &[0, 0])], F32, |node| {
        let inputs = [node.input(0)?, zeros(node, F32, &[1 << 24, 0])?];
        node.lower_with(Convolution::from(ROWS), inputs)
    });
    assert_eq!(result.unwrap().shape(), [0, 1 << 24]);
}

#[test]
fn blocks_of_no_wide_weights_sum_to_zero() {
    let result = run(&[(F32, &[2, 0]), (I16, &[3, 0]), (F32, &[1, 1])], F32, |node| {
        let rounding = InputRounding::Bytes(Symmetry::Symmetric);
        node.inputs.insert(2, None);
        node.lower_to(BlockwiseProduct { block: [1, 32], rounding, layer: ROWS.into() })
    });
    assert_eq!(result.unwrap().as_slice::<f32>().unwrap(), [0.0; 6]);
}

#[test]
fn a_stated_shape_may_be_too_large_to_count() {
    let budget = &Budget::default();
    let graph = graph(&[(F32, &[MAX_ELEMENTS; 3])], &[F32], budget, |node| {
        let inputs = [node.input(0)?, zeros(node, F32, &[2, 2])?];
        node.lower_with(Convolution::from(ROWS), inputs)
    });
    assert!(compile(graph.unwrap(), InstructionSet::Scalar, budget).is_ok());
}

#[test]
fn a_plan_does_not_list_the_bands_of_a_huge_batch() {
    let (budget, set, shape) = (&Budget::default(), InstructionSet::Portable, [1 << 18, 1, 1, 64]);
    let graph = graph(&[(F32, &[])], &[F32], budget, |node| {
        let layer = |order| Convolution::from(Sweep::Image { order, slides: [STILL; 2] });
        let image = || TensorInfo { stated_shape: shape[..].into(), ..F32.into() };
        let inputs = [node.input(0)?, node.vector(&shape.map(|size| size as i32))?];
        let inputs =
            [node.compute(BroadcastTo, inputs, image()), zeros(node, F32, &[1, 1, 1, 64])?];
        let middle = node.compute(layer(FilterOrder::Depthwise), inputs, image());
        let inputs = [middle, zeros(node, F32, &[2, 1, 1, 64])?];
        node.lower_with(layer(FilterOrder::OutputsFirst), inputs)
    });
    let routine = compile(graph.unwrap(), set, budget).unwrap();
    let mut values = vec![None; routine.graph().tensors.len()];
    values[0] = Tensor::zeros(F32, &[], budget).ok();
    let stage = Stage::new(&routine, 0, &values, false, target(set), budget).unwrap();
    assert!(stage.plan().data.len() < 1 << 16);
}

#[test]
fn scales_that_are_repeated_for_each_phase_count_against_the_budget() {
    let result = graph(&[(I8, &[1; 4]), (I32, &[4])], &[I8], &Budget::new(1 << 20), |node| {
        let quantization =
            Quantization { scales: vec![1.0; 2], zero_points: vec![0; 2], axis: 0, blocks: None };
        let weights =
            node.tensor(TensorInfo { quantization: Some(quantization.into()), ..I8.into() });
        let (input, output_shape) = (node.input(0)?, node.optional_input(1));
        (0..100).try_for_each(|_| {
            let inputs = RegroupedInputs { input, weights, bias: None, output_shape };
            let (slides, order) =
                ([Slide { stride: 100, ..STILL }; 2], WeightOrder::OutputsWindowInputs);
            Regrouped::lower(node, slides, order, inputs, |sweep| Convolution::from(sweep).into())
        })
    });
    assert_eq!(result.err().unwrap().kind(), ErrorKind::OutOfMemory);
}

#[test]
fn the_basic_lstm_takes_no_signed_integers() {
    for element in [I8, I16] {
        let inputs = [
            (element, &[1, 1][..]),
            (element, &[1, 1]),
            (F32, &[4, 2]),
            (I32, &[4]),
            (I16, &[1, 1]),
        ];
        let result = graph(&inputs, &[element, I16, element, I16], &Budget::default(), basic::add);
        assert_eq!(result.err().unwrap().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn firmware_refuses_calls_that_unfold_without_adding_anything() {
    let mut calls = Graph::default();
    for _ in 0..30 {
        let callee = Routine::new(calls);
        calls = graph(&[], &[], &Budget::default(), |node| {
            (0..4).try_for_each(|_| node.lower_to(Form::dynamic(CallSubgraph(callee.clone()))))
        })
        .unwrap();
    }
    assert!(firmware_error(calls).contains("it unfolds to over"));
}

#[test]
fn firmware_refuses_to_assign_an_omitted_value() {
    let graph = graph(&[], &[], &Budget::default(), |node| {
        let handle = node.scalar(0)?;
        node.lower_with(Form::dynamic(AssignVariable), [Some(handle), None])
    });
    assert!(firmware_error(graph.unwrap()).contains("needs a handle and a value"));
}
