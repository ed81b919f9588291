//! The Rust API, used rightly and wrongly.

use flexlite::{ErrorKind, InstructionSet, Interpreter, Model, ModelFile, Options, Result, Tensor};

fn path(name: &str) -> String {
    format!("{}/tests/{name}.tflite", env!("CARGO_MANIFEST_DIR"))
}

fn load(name: &str, options: Options) -> Model {
    Model::open_with(path(name), &options.threads(1)).unwrap()
}

fn start(name: &str) -> Interpreter {
    Interpreter::new(&load(name, Options::default())).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect(words);
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

fn floats(interpreter: &mut Interpreter, index: usize) -> Option<Vec<f32>> {
    interpreter.tensor(index).unwrap().map(|tensor| tensor.as_slice().unwrap().to_vec())
}

fn overwrite(interpreter: &mut Interpreter, index: usize, values: &[f32]) {
    let bytes = interpreter.tensor_bytes_mut(index).unwrap().unwrap();
    bytes.copy_from_slice(bytemuck::cast_slice(values));
}

#[test]
fn a_callers_mistake_is_a_usage_error_and_changes_nothing() -> Result<()> {
    let mut it = start("data/signatures");
    it.use_signature("subtract")?;
    let left = String::from("left");
    it.set_input(&left, Tensor::of(&[2], &[5f32, 7.0])?)?;
    it.write_input(String::from("right"), &[1f32])?;
    it.invoke()?;
    let rows = [
        (it.write_input(&left, &[0f32; 3]), "input \"left\": float32[2] takes 2 values, not 3"),
        (it.write_reals(&left, &[0.0]), "takes 2 values, not 1"),
        (it.write_input(&left, &[0; 2]), "input \"left\": expected int32 elements, not float32[2]"),
        (it.input_mut::<u8>(&left).map(drop), "expected uint8 elements"),
        (it.set_input(&left, Tensor::of(&[], &[0])?), "input \"left\" takes float32, not int32[]"),
        (it.resize_input(2, &[1]), "there is no input 2"),
        (it.output(0)?.as_slice::<i8>().map(drop), "expected int8 elements"),
        (it.output(0)?.strings().map(drop), "expected string elements"),
        (it.output(0)?.scalar::<f32>().map(drop), "expected one value"),
        (it.output("sum").map(drop), "the outputs are [\"difference\"]"),
        (it.use_signature("add"), "there is no signature \"add\""),
        (Tensor::of(&[2, 2], &[0u8; 3]).map(drop), "uint8[2, 2] takes 4 bytes"),
        (Tensor::of_strings(&[2], &["one"]).map(drop), "takes 2 strings, not 1"),
    ];
    rows.into_iter().for_each(|(result, words)| assert_refused(result, ErrorKind::Usage, words));
    it.invoke()?;
    assert_eq!(it.read_reals("difference")?, [4.0, 6.0]);
    Ok(())
}

#[test]
fn a_wrong_type_inside_an_op_is_the_models_fault() {
    let options = Options::default().custom_op("KeepAbove", |node| {
        node.run_with(|call| call.input(0)?.as_slice::<i32>().map(drop))
    });
    let mut interpreter = Interpreter::new(&load("models/keep_above", options)).unwrap();
    assert_refused(interpreter.invoke(), ErrorKind::Invalid, "expected int32 elements");
}

#[test]
fn a_file_is_missing_or_too_large() {
    assert_refused(Model::open(path("absent")), ErrorKind::Io, "absent.tflite: ");
    let small = Options::default().memory_limit(100);
    assert_refused(ModelFile::read(path("models/gate"), &small), ErrorKind::OutOfMemory, "limit");
}

#[test]
fn models_for_other_chips_are_refused_by_name() {
    for (name, words) in [
        ("models/for_edge_tpu", "compiled for an Edge TPU, and needs its op edgetpu-custom-op"),
        ("models/for_ethos_u", "compiled for an Ethos-U, and needs its op ethos-u"),
    ] {
        assert_refused(Model::open(path(name)), ErrorKind::Unsupported, words);
    }
    // A caller may still bring the op.
    let pass = Options::default().custom_op("edgetpu-custom-op", |node| {
        node.run_with(|call| call.take_input(0).and_then(|input| call.set_output(0, input)))
    });
    assert_eq!(Interpreter::new(&load("models/for_edge_tpu", pass)).unwrap().invoke(), Ok(()));
}

#[test]
fn reals_round_away_from_zero_and_saturate() -> Result<()> {
    // The scale is 2⁻¹⁵.
    let (mut it, mut reals) = (start("models/tone_meter"), [0.0; 160]);
    reals[..6].copy_from_slice(&[0.5, -0.5, 2.5, -1.4, 1e9, f32::NEG_INFINITY]);
    it.write_reals(0, &reals.map(|real| real / 32768.0))?;
    assert_eq!(it.input(0)?.as_slice::<i16>()?[..7], [1, -1, 3, -1, i16::MAX, i16::MIN, 0]);

    // Both ports have the scale 0.05 and the zero point -9.
    let mut it = start("models/small_int8_cnn");
    it.write_reals(0, &[0.0, 1.0, -6.0, 7.0].repeat(24 * 24 * 3 / 4))?;
    assert_eq!(it.input(0)?.as_slice::<i8>()?[..4], [-9, 11, -128, 127]);
    it.invoke()?;
    let levels = it.output(0)?.as_slice::<i8>()?.iter();
    let expected = Vec::from_iter(levels.map(|&level| (f32::from(level) + 9.0) * 0.05));
    assert!(it.read_reals(0)? == expected && expected.iter().any(|&real| real != 0.0));

    assert_refused(start("models/spin").write_reals(0, &[1.0]), ErrorKind::Usage, "with no scale");
    Ok(())
}

#[test]
fn an_unprepared_interpreter_spends_nothing_on_stated_shapes() -> Result<()> {
    // The stated input alone takes 4096 bytes.
    let model = load("models/gate", Options::default().memory_limit(4000));
    assert_refused(Interpreter::new(&model), ErrorKind::OutOfMemory, "input 0");
    let mut it = Interpreter::unprepared(&model)?;
    assert_eq!(it.memory_use().total_bytes, 0);
    assert_refused(it.input(0), ErrorKind::Usage, "has no value");
    assert_refused(it.invoke(), ErrorKind::OutOfMemory, "input 0");
    it.resize_input(0, &[1, 2])?;
    it.write_input(0, &[0f32, -20.0])?;
    it.invoke()?;
    assert_eq!(it.read_reals(0)?, [0.0, 20.0]);

    // An input that is never set is zeros of its stated shape.
    let mut it = Interpreter::unprepared(&load("data/signatures", Options::default()))?;
    it.use_signature("subtract")?;
    assert_eq!(it.memory_use().total_bytes, 0);
    it.set_input("right", Tensor::of(&[2], &[1f32, 2.0])?)?;
    it.invoke()?;
    assert_eq!(it.read_reals(0)?, [-1.0, -2.0]);
    Ok(())
}

#[test]
fn a_signature_that_cannot_be_prepared_leaves_the_one_in_use() -> Result<()> {
    let mut it = start("data/signatures");
    it.write_input(0, &[1f32, 2.0])?;
    let mut all_that_is_left = flexlite::runtime::Lease::new(it.budget());
    let limit = usize::try_from(16u64 << 30).unwrap_or(usize::MAX);
    all_that_is_left.resize((limit - it.budget().used()) as u64)?;
    assert_refused(it.use_signature("subtract"), ErrorKind::OutOfMemory, "input 0");
    drop(all_that_is_left);
    it.invoke()?;
    assert_eq!((it.inputs().len(), it.read_reals(0)?), (1, vec![1.0, 2.0]));
    it.use_signature("subtract").and_then(|()| it.invoke())
}

#[test]
fn inputs_outputs_and_state_are_reached_by_their_index() -> Result<()> {
    let file = ModelFile::read(path("models/two_totals"), &Options::default())?;
    let tensors = file.schema()?.subgraphs().get(0).unwrap().tensors();
    let state = tensors.iter().position(|tensor| tensor.is_variable()).unwrap();
    let it = &mut start("models/two_totals");
    let (input, output) = (it.inputs()[0].tensor, it.outputs()[0].tensor);
    assert_eq!(floats(it, state).unwrap(), [0.0, 0.0]);

    overwrite(it, input, &[1.0, 2.0]);
    overwrite(it, state, &[10.0, 20.0]);
    it.invoke()?;
    let found = [input, state, output].map(|index| floats(it, index).unwrap());
    assert_eq!(found, [[1.0, 2.0], [11.0, 22.0], [11.0, 22.0]]);

    for index in [input, state, output] {
        let (clone, before) = (it.tensor(index)?.unwrap().clone(), floats(it, index).unwrap());
        overwrite(it, index, &[-1.0, -2.0]);
        assert_eq!(floats(it, index).unwrap(), [-1.0, -2.0]);
        assert_eq!(clone.as_slice::<f32>()?, before);
    }
    assert_eq!(it.output(0)?.as_slice::<f32>()?, [-1.0, -2.0]);
    for index in [tensors.len(), usize::MAX] {
        assert!(it.tensor(index)?.is_none() && it.tensor_bytes_mut(index)?.is_none());
    }
    Ok(())
}

#[test]
fn strings_cannot_be_changed_in_place() -> Result<()> {
    let mut it = start("data/signatures");
    it.use_signature("flatten")?;
    let words = Tensor::of_strings(&[1, 2], &["a", "b"])?;
    it.set_input(0, words.clone())?;
    assert_refused(it.tensor_bytes_mut(it.inputs()[0].tensor), ErrorKind::Usage, "be changed");
    assert_refused(it.input_bytes_mut(0), ErrorKind::Usage, "be changed");
    Ok(())
}

#[test]
fn intermediates_have_values_only_if_they_are_kept() -> Result<()> {
    // The model is x * erf(x / sqrt 2), whose three nodes would otherwise be fused.
    let file = ModelFile::read(path("models/gate"), &Options::default())?;
    let nodes = file.schema()?.subgraphs().get(0).unwrap().operators();
    let written = Vec::from_iter(nodes.iter().map(|node| node.outputs().get(0).unwrap() as usize));
    let at_two = [std::f32::consts::SQRT_2, 0.954_499_7, 1.908_999_4];
    for kernels in [InstructionSet::Reference, InstructionSet::best()] {
        for keeps in [false, true] {
            let options = Options::default().kernels(kernels).keep_intermediates(keeps);
            let it = &mut Interpreter::new(&load("models/gate", options))?;
            it.input_mut(0)?.fill(2f32);
            it.invoke()?;
            assert!(it.outputs().len() == 1 && it.output(1).is_err());
            for (node, (&index, expected)) in written.iter().zip(at_two).enumerate() {
                let is_right = floats(it, index).map(|found| (found[1023] - expected).abs() < 1e-6);
                assert_eq!(is_right, (keeps || node == 2).then_some(true), "node {node}");
            }
        }
    }
    Ok(())
}

#[test]
fn keeping_intermediates_changes_no_output() -> Result<()> {
    let names = ["small_int8_cnn", "blocks_int8", "two_totals", "counting_list", "sum_of_first"];
    for name in names.map(|name| format!("models/{name}")) {
        let [plain, kept] = [false, true].map(|keeps| -> Result<_> {
            let model = load(&name, Options::default().keep_intermediates(keeps));
            let mut it = Interpreter::new(&model)?;
            for position in 0..model.inputs().len() {
                let bytes = it.input_bytes_mut(position)?;
                bytes.iter_mut().step_by(4).zip((2..99).cycle()).for_each(|(to, byte)| *to = byte);
            }
            it.invoke().and_then(|()| it.invoke())?;
            Ok(it.output(0)?.bytes().to_vec())
        });
        assert_eq!(plain?, kept?, "{name}");
    }
    Ok(())
}

#[test]
fn debug_output_tells_what_a_value_is() {
    let (options, mut it) = (Options::default().threads(3), start("data/signatures"));
    it.use_signature("subtract").unwrap();
    assert!(format!("{options:?}").contains("threads: Some(3)"));
    assert!(format!("{:?}", it.model()).contains("key: \"flatten\""));
    assert!(format!("{it:?}").contains("key: \"subtract\""));
}
