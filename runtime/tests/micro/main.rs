//! The kernels and the plans of microcontrollers against the reference: emulated, and under QEMU.

mod networks;
#[path = "../../src/model/tests/writer.rs"]
mod writer;

use std::collections::BTreeSet;
use std::{env, fs, path::Path, process::Command, sync::Arc};

use flexlite_runtime::executor::ALIGNMENT;
use flexlite_runtime::firmware::{Image, Request};
use flexlite_runtime::kernels::{Cpu, InstructionSet};
use flexlite_runtime::{Budget, Compiler, ElementType, Entry, OpTable, Target, builtins};
use flexlite_runtime::{Source, Stage, Tensor, TensorId, Written};

use self::networks::Model;

const SETS: [InstructionSet; 3] =
    [InstructionSet::Scalar, InstructionSet::Dsp, InstructionSet::Helium];

fn compile(file: &[u8], instruction_set: InstructionSet) -> (Entry, Image) {
    let (ops, budget) = (&OpTable::new(builtins::ALL), &Budget::default());
    let target = Target { instruction_set, threads: 1 };
    let compiler = Compiler { ops, delegate: None, target, budget, keeps_file: true };
    let entry = compiler.compile(Arc::new(file.to_vec())).unwrap().main;
    let shapes = entry.inputs.iter().map(|port| port.shape.clone()).collect();
    let image = Image::new(&[Request { entry: &entry, shapes }], target, budget).unwrap();
    (entry, image)
}

fn run(image: &Image, inputs: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let mut memory = vec![0xa5; image.arena_size + ALIGNMENT];
    let start = memory.as_ptr().align_offset(ALIGNMENT);
    let arena = &mut memory[start..][..image.arena_size];
    image.with_program(|program| {
        let entry = program.entries[0];
        for (place, input) in entry.inputs.iter().zip(inputs) {
            arena[place.clone()].copy_from_slice(input);
        }
        program.plan.execute(Cpu::REFERENCE, &[], &mut [&mut *arena]).unwrap();
        entry.outputs.iter().map(|place| arena[place.clone()].to_vec()).collect()
    })
}

/// Runs a stage whose inputs and outputs lie outside its arena, as on a board with a heap.
fn run_stage(entry: &Entry, instruction_set: InstructionSet, inputs: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let (graph, budget) = (entry.routine.graph(), &Budget::default());
    let mut values = vec![None; graph.tensors.len()];
    for ((id, port), bytes) in graph.inputs.iter().zip(&entry.inputs).zip(inputs) {
        values[id.0] = Tensor::from_bytes(port.element, &port.shape, bytes, budget).ok();
    }
    let target = Target { instruction_set, threads: 1 };
    let stage = Stage::new(&entry.routine, 0, &values, false, target, budget).unwrap();
    let mut buffers = vec![budget.allocate(stage.arena_size as u64).unwrap()];
    let mut written = vec![];
    for output in &stage.written {
        let Written::Output { id, layout, .. } = output else { unreachable!("there is no state") };
        buffers.push(budget.allocate(layout.size()).unwrap());
        written.push(*id);
    }
    let given = |id: TensorId| values[id.0].as_ref().unwrap().bytes();
    let sources = Vec::from_iter(stage.sources.iter().map(|source| match source {
        Source::Known(value) => value.bytes(),
        Source::Given(id) => given(*id),
    }));
    let mut slices = Vec::from_iter(buffers.iter_mut().map(|buffer| &mut buffer[..]));
    stage.plan().execute(Cpu::REFERENCE, &sources, &mut slices).unwrap();
    let output = |id: &TensorId| match written.iter().position(|other| other == id) {
        Some(position) => slices[1 + position].to_vec(),
        None => given(*id).to_vec(),
    };
    graph.outputs.iter().map(output).collect()
}

/// A model, with inputs and the reference's outputs.
struct Case {
    file: Vec<u8>,
    entry: Entry,
    inputs: Vec<Vec<u8>>,
    outputs: Vec<Vec<u8>>,
}

impl Case {
    fn new(model: Model) -> Self {
        let (mut random, file) = (model.random.clone(), model.file());
        let (entry, image) = compile(&file, InstructionSet::Reference);
        let inputs: Vec<_> = (entry.inputs.iter())
            .map(|port| networks::values(&mut random, port.element, port.shape.iter().product()))
            .collect();
        Self { outputs: run(&image, &inputs), file, entry, inputs }
    }

    /// Integers must be the same. Floats may be summed in another order.
    fn check(&self, outputs: &[Vec<u8>], name: &str) {
        assert_eq!(outputs.len(), self.outputs.len());
        for (index, (got, expected)) in outputs.iter().zip(&self.outputs).enumerate() {
            let floats = |bytes: &[u8]| {
                Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)))
            };
            let is_right = if self.entry.outputs[index].element == ElementType::F32 {
                let largest =
                    floats(expected).iter().fold(1.0, |most: f32, value| most.max(value.abs()));
                floats(got)
                    .iter()
                    .zip(floats(expected))
                    .all(|(got, expected)| (got - expected).abs() <= 1e-5 * largest)
            } else {
                got == expected
            };
            assert!(is_right, "output {index} of {name}: {:?}", self.entry.outputs[index]);
        }
    }
}

#[test]
fn random_networks_give_the_results_of_the_reference() {
    let (mut kernels, mut banded) = (BTreeSet::new(), 0);
    for seed in 0..300 {
        let mut model = Model::new(seed);
        model.network(4);
        let case = Case::new(model);
        for set in SETS {
            let (entry, image) = compile(&case.file, set);
            case.check(
                &run(&image, &case.inputs),
                &format!("seed {seed} on {set:?}: {:?}", image.kernel_paths),
            );
            if seed % 3 == 0 {
                case.check(
                    &run_stage(&entry, set, &case.inputs),
                    &format!("stage {seed} on {set:?}"),
                );
            }
            banded += usize::from(image.steps.len() > 2 * entry.routine.graph().nodes.len());
            kernels.extend(image.kernel_paths);
        }
    }
    let count = |name: &str| kernels.iter().filter(|path| path.contains(name)).count();
    assert_eq!(["::tuned::", "::plain::", "::floats::"].map(count), [8, 18, 6]);
    assert!(banded > 30, "only {banded} plans have bands");
}

#[test]
fn blocks_need_far_less_than_their_whole_tensors() {
    const WINDOW: [networks::Slide; 2] = [[3, 1, 1]; 2];
    const POINT: [networks::Slide; 2] = [[1; 3]; 2];
    let separable = |model: &mut Model, input| {
        let filtered = model.convolve(input, WINDOW, None, false);
        model.convolve(filtered, POINT, Some(8), false)
    };
    let residual = |model: &mut Model, input| {
        let first = model.convolve(input, WINDOW, Some(8), false);
        let second = model.convolve(first, WINDOW, Some(8), false);
        model.add(input, second)
    };
    let expanding = |model: &mut Model, input| {
        let wide = model.convolve(input, POINT, Some(24), false);
        separable(model, wide)
    };
    let blocks: [&dyn Fn(&mut Model, _) -> _; 3] = [&separable, &residual, &expanding];
    for (seed, block) in (0..).zip(blocks) {
        let mut model = Model::new(seed);
        let input = model.input(ElementType::I8, [1, 96, 24, 8]);
        let output = block(&mut model, input);
        model.output(output);
        let case = Case::new(model);
        let whole = compile(&case.file, InstructionSet::Reference).1.arena_size;
        for set in SETS {
            let (_, image) = compile(&case.file, set);
            assert!(
                image.arena_size < whole * 3 / 5,
                "block {seed} takes {} on {set:?}",
                image.arena_size
            );
            case.check(&run(&image, &case.inputs), &format!("block {seed} on {set:?}"));
        }
    }
}

fn npy(element: ElementType, shape: &[usize], bytes: &[u8]) -> Vec<u8> {
    let kind = match element {
        ElementType::F32 => "<f4",
        ElementType::I16 => "<i2",
        ElementType::U8 => "|u1",
        _ => "|i1",
    };
    let shape: String = shape.iter().map(|size| format!("{size},")).collect();
    let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape})}}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), bytes].concat()
}

/// `MICRO_MODELS` says how many models each board runs.
#[test]
#[ignore = "needs QEMU and the Cortex-M targets: .ci/micro runs it"]
fn the_assembly_gives_the_results_of_the_reference() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("micro");
    fs::create_dir_all(&folder).unwrap();
    for seed in 0..env::var("MICRO_MODELS").map_or(1, |count| count.parse().unwrap()) {
        let mut model = Model::new(seed);
        (0..250).for_each(|_| model.network(2));
        let case = Case::new(model);
        fs::write(folder.join("model.tflite"), &case.file).unwrap();
        let mut arguments = vec![];
        for (index, (port, bytes)) in case.entry.inputs.iter().zip(&case.inputs).enumerate() {
            fs::write(folder.join(format!("{index}.npy")), npy(port.element, &port.shape, bytes))
                .unwrap();
            arguments.push(format!("--input={index}.npy"));
        }
        for board in ["mps2-an386", "mps3-an547"] {
            let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../boards/run"));
            command.args([board, "run", "model.tflite", "--output-dir", board]).args(&arguments);
            let done = command.current_dir(&folder).output().unwrap();
            assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
            let read = |(index, expected): (usize, &Vec<u8>)| {
                let file = fs::read(folder.join(format!("{board}/output_{index}.npy"))).unwrap();
                file[file.len() - expected.len()..].to_vec()
            };
            case.check(
                &Vec::from_iter(case.outputs.iter().enumerate().map(read)),
                &format!("seed {seed} on {board}"),
            );
        }
    }
}
