//! The GPU driver on whatever adapter the machine has. With none, every test fails.

use std::process::Command;
use std::sync::Arc;

use flexlite::device::{Device, Factory, Platform};
use flexlite::eager::{Attribute, Context};
use flexlite::gpu::GpuPlatform;
use flexlite::profile::Profile;
use flexlite::{
    ElementType, ErrorKind, InstructionSet, Interpreter, Model, Options, Result, Tensor,
};

/// A driver of the test's own, so that it can watch the device and lose it.
struct Rig {
    platform: Arc<GpuPlatform>,
    device: Arc<dyn Device>,
    options: Options,
}

impl Rig {
    fn new() -> Self {
        let platform = GpuPlatform::new(flexlite::delegate::ops::ALL).named("WATCHED", "WATCHED");
        let platform = Arc::new(platform);
        let factory = Factory { platform: platform.clone(), priority: GpuPlatform::PRIORITY };
        let options = Options::default().threads(1).factory(factory).device("WATCHED");
        Self { device: platform.open(0).expect("a Vulkan adapter"), platform, options }
    }

    fn uploaded(&self) -> u64 {
        self.device.describe().copied.unwrap().to_device
    }

    /// The names of the submissions that `work` makes.
    fn submissions(&self, work: impl FnOnce()) -> Vec<String> {
        self.device.start_profiling().unwrap();
        work();
        self.device.stop_profiling().unwrap().into_iter().map(|event| event.name).collect()
    }
}

fn open(name: &str, options: &Options) -> Interpreter {
    let model = Model::open_with(format!("tests/models/{name}.tflite"), options).unwrap();
    Interpreter::new(&model).unwrap()
}

fn reference(name: &str) -> Interpreter {
    open(name, &Options::default().kernels(InstructionSet::Reference))
}

fn run(interpreter: &mut Interpreter, seed: u64) -> Result<Tensor> {
    let mut random = fastrand::Rng::with_seed(seed);
    match interpreter.inputs()[0].element {
        ElementType::F32 => interpreter.input_mut(0)?.fill_with(|| random.f32() - 0.5),
        _ => random.fill(interpreter.input_bytes_mut(0)?),
    }
    interpreter.invoke()?;
    interpreter.output(0).cloned()
}

/// Integers must be equal, and floats near.
fn assert_agree(found: &Tensor, wanted: &Tensor) {
    assert_eq!(found.shape(), wanted.shape());
    let (Ok(found), Ok(wanted)) = (found.as_slice::<f32>(), wanted.as_slice::<f32>()) else {
        return assert_eq!(found.bytes(), wanted.bytes());
    };
    let allowed = 1e-5 * wanted.iter().fold(0.0, |largest, value| value.abs().max(largest));
    assert!(
        found.iter().zip(wanted).all(|(a, b)| (a - b).abs() <= allowed),
        "{found:?} {wanted:?}"
    );
}

#[test]
fn a_network_is_one_submission_and_its_weights_cross_once() {
    let rig = Rig::new();
    for name in ["small_int8_cnn", "blocks_int8", "blocks_f32", "all_flex_cnn"] {
        let (mut first, mut cpu) = (open(name, &rig.options), reference(name));
        assert!(first.model().fallbacks().is_empty(), "{name}: {:?}", first.model().fallbacks());
        let mut second = None;
        let made = rig.submissions(|| second = Interpreter::new(first.model()).ok());
        assert!(made.is_empty(), "{name}: another interpreter submitted {made:?}");
        for (interpreter, seed) in [&mut first, &mut second.unwrap()].into_iter().zip(0..) {
            let (before, wanted) = (rig.uploaded(), run(&mut cpu, seed).unwrap());
            let made = rig.submissions(|| assert_agree(&run(interpreter, seed).unwrap(), &wanted));
            assert_eq!(made, ["partition"], "{name}");
            let input = interpreter.input(0).unwrap().bytes().len();
            assert_eq!(rig.uploaded() - before, input as u64, "{name}");
        }
    }
}

#[test]
fn a_new_shape_keeps_the_weights_and_an_old_one_its_plan() {
    let rig = Rig::new();
    let (mut gpu, mut cpu) = (open("all_flex_cnn", &rig.options), reference("all_flex_cnn"));
    let mut shape = gpu.input(0).unwrap().shape().to_vec();
    for (batch, is_known) in [(3, false), (2, false), (3, true)] {
        shape[0] = batch;
        let before = rig.uploaded();
        let made = rig.submissions(|| {
            let [found, wanted] = [&mut gpu, &mut cpu].map(|interpreter| {
                interpreter.resize_input(0, &shape).unwrap();
                run(interpreter, 0).unwrap()
            });
            assert_agree(&found, &wanted);
        });
        assert_eq!(made, ["partition"]);
        let input = gpu.input(0).unwrap().bytes().len() as u64;
        assert_eq!(rig.uploaded() - before == input, is_known);
    }
}

#[test]
fn interpreters_on_several_threads_share_a_device() {
    let model = open("small_int8_cnn", &Rig::new().options).model().clone();
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let mut interpreter = Interpreter::new(&model).unwrap();
            scope.spawn(move || {
                let wanted = run(&mut reference("small_int8_cnn"), seed).unwrap();
                (0..10).for_each(|_| assert_agree(&run(&mut interpreter, seed).unwrap(), &wanted));
            });
        }
    });
}

#[test]
fn a_profile_names_each_dispatch() {
    let (mut interpreter, mut profile) =
        (open("blocks_int8", &Rig::new().options), Profile::default());
    let wanted = run(&mut interpreter, 0).unwrap();
    interpreter.invoke_profiled(&mut profile).unwrap();
    assert_agree(interpreter.output(0).unwrap(), &wanted);
    let mut steps = profile.steps().iter();
    assert!(
        steps.any(|step| step.kernel == "depthwise" && &*step.origin.op == "DEPTHWISE_CONV_2D")
    );
}

#[test]
fn a_lost_device_is_an_error_until_the_model_is_loaded_again() {
    let rig = Rig::new();
    let mut interpreter = open("small_int8_cnn", &rig.options);
    let wanted = run(&mut interpreter, 0).unwrap();
    rig.platform.close();
    for _ in 0..2 {
        let error = run(&mut interpreter, 0).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io);
        assert!(error.to_string().contains("the GPU was lost"), "{error}");
    }
    assert_agree(&run(&mut open("small_int8_cnn", &rig.options), 0).unwrap(), &wanted);
}

#[test]
fn a_tensor_over_the_limit_is_an_error_and_the_device_goes_on() -> Result<()> {
    let mut context = Context::new(&Rig::new().options)?;
    let (huge, value) = (context.tensor(&[2], &[1 << 15, 1 << 15])?, context.scalar(7f32)?);
    let error = context.call("Fill", &[&huge, &value], &[]).err().expect("it takes 4 GiB");
    assert!(error.to_string().contains("4294967296 bytes is over the GPU's limit"), "{error}");
    let filled = context.call("Fill", &[&context.tensor(&[1], &[3])?, &value], &[])?;
    assert_eq!(context.read(&filled)?.as_slice::<f32>()?, [7.0; 3]);
    Ok(())
}

#[test]
fn a_tensor_that_is_stated_to_be_over_the_limit_stays_on_the_cpu() {
    use flexlite::runtime::ops::elementwise::{Unary, functions::Abs};
    use flexlite::runtime::{Graph, Node, Origin, TensorInfo};

    let device = Rig::new().device;
    let verdict = |length: usize| {
        let mut graph = Graph::default();
        let info = TensorInfo { stated_shape: [length][..].into(), ..ElementType::F32.into() };
        let (inputs, outputs) =
            (vec![Some(graph.add_tensor(info.clone()))], vec![graph.add_tensor(info)]);
        let origin = Origin { subgraph: 0, node: 0, op: "ABS".into() };
        device.accepts(&graph, &Node { form: Unary::new(&Abs).into(), inputs, outputs, origin })
    };
    assert_eq!(verdict(1 << 20), Ok(()));
    assert!(verdict(1 << 30).unwrap_err().to_string().contains("over the GPU's limit"));
}

#[test]
fn more_threads_than_one_axis_of_workgroups_holds_all_run() -> Result<()> {
    const COUNT: usize = 65536 * 64 + 3;
    let mut context = Context::new(&Rig::new().options)?;
    let (shape, value) = (context.tensor(&[1], &[COUNT as i32])?, context.scalar(7f32)?);
    let filled = context.call("Fill", &[&shape, &value], &[])?;
    assert!(filled.device().unwrap().ends_with("WATCHED:0"));
    assert!(context.read(&filled)?.as_slice::<f32>()? == vec![7.0; COUNT]);
    Ok(())
}

#[test]
fn empty_tensors_reach_no_step_that_divides_by_a_size() -> Result<()> {
    let ints = |values: [i64; 4]| Attribute::List(values.map(Attribute::Int).into());
    let (strides, padding) = (("strides", ints([1; 4])), ("padding", "SAME".into()));
    let window = [strides.clone(), padding.clone(), ("ksize", ints([1, 2, 2, 1]))];
    let floats = |shape: &[usize]| Tensor::of(shape, &vec![1f32; shape.iter().product()]).unwrap();
    let (first, layer) = (Tensor::of(&[1], &[0])?, [strides, padding]);
    let rows: [(_, _, &[_]); 10] = [
        ("Softmax", vec![floats(&[0, 3])], &[]),
        ("LogSoftmax", vec![floats(&[3, 0])], &[]),
        ("AvgPool", vec![floats(&[0, 4, 4, 2])], &window),
        ("AvgPool", vec![floats(&[1, 0, 4, 2])], &window),
        ("Gather", vec![floats(&[3, 0]), first.clone()], &[]),
        ("Sum", vec![floats(&[0, 3]), first.clone()], &[]),
        ("Sum", vec![floats(&[3, 0]), first], &[]),
        ("Conv2D", vec![floats(&[1, 4, 4, 1]), floats(&[1, 1, 1, 0])], &layer),
        ("MatMul", vec![floats(&[2, 0]), floats(&[0, 3])], &[]),
        ("MatMul", vec![floats(&[2, 3]), floats(&[3, 0])], &[]),
    ];
    let (mut gpu, mut cpu) =
        (Context::new(&Rig::new().options)?, Context::new(&Options::default())?);
    for (op, inputs, attributes) in rows {
        let [found, wanted] =
            [(&mut gpu, "WATCHED:0"), (&mut cpu, "CPU:0")].map(|(context, device)| {
                let inputs = Vec::from_iter(inputs.iter().map(|it| context.handle(it.clone())));
                let result = context.call(op, &Vec::from_iter(&inputs), attributes).expect(op);
                assert!(
                    device == "CPU:0" || result.device().is_some_and(|it| it.ends_with(device)),
                    "{op}"
                );
                context.read(&result).expect(op)
            });
        assert_agree(&found, &wanted);
    }
    Ok(())
}

#[test]
fn quotients_have_the_bits_of_the_cpu() -> Result<()> {
    let (mut context, mut random) =
        (Context::new(&Rig::new().options)?, fastrand::Rng::with_seed(0));
    // Either sign and any fraction, with exponents that keep the quotient normal.
    let mut number = || f32::from_bits(random.u32(..) & 0x807f_ffff | random.u32(70..190) << 23);
    let [a, b] = [(); 2].map(|()| Vec::from_iter((0..100_000).map(|_| number())));
    let operands = [&context.tensor(&[a.len()], &a)?, &context.tensor(&[b.len()], &b)?];
    let quotients = context.call("RealDiv", &operands, &[])?;
    assert!(quotients.device().unwrap().ends_with("WATCHED:0"));
    for ((a, b), found) in a.iter().zip(&b).zip(context.read(&quotients)?.as_slice::<f32>()?) {
        assert_eq!(*found, a / b, "{a} / {b}");
    }
    Ok(())
}

#[test]
fn a_bad_index_is_named_and_the_next_launch_works() -> Result<()> {
    let mut context = Context::new(&Rig::new().options)?;
    let table = context.tensor(&[3], &[10f32, 11.0, 12.0])?;
    let error = context.call("Gather", &[&table, &context.tensor(&[2], &[1, 99])?], &[]).err();
    let message = error.expect("99 is out of range").to_string();
    assert!(message.contains("WATCHED:0") && message.ends_with("out of range (99)"), "{message}");
    let found = context.call("Gather", &[&table, &context.tensor(&[2], &[2, 0])?], &[])?;
    assert_eq!(context.read(&found)?.as_slice::<f32>()?, [12.0, 10.0]);
    Ok(())
}

#[test]
fn a_plugin_may_take_over_the_type_gpu() {
    let platforms = |priority| {
        let platform =
            Arc::new(GpuPlatform::new(flexlite::delegate::ops::ALL).named("OTHER", "GPU"));
        let devices =
            flexlite::catalog::devices(&Options::default().factory(Factory { platform, priority }));
        devices.map(|devices| Vec::from_iter(devices.into_iter().map(|device| device.platform)))
    };
    let found = platforms(Factory::PLUGIN_PRIORITY).unwrap();
    assert!(found[0] == "OTHER" && !found.contains(&"VULKAN".into()), "{found:?}");
    assert!(platforms(GpuPlatform::PRIORITY).is_err());
}

/// What the command prints on both streams.
fn command(arguments: &[&str], (variable, value): (&str, &str)) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_flexlite"));
    let output = command.args(arguments).env(variable, value).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

const BENCH: [&str; 4] = ["bench", "tests/models/all_flex_cnn.tflite", "--runs", "1"];

#[test]
fn vulkan_is_loaded_only_when_a_gpu_is_asked_for() {
    let loads =
        |arguments: &[&str]| command(arguments, ("LD_DEBUG", "files")).contains("libvulkan");
    assert!(!loads(&BENCH));
    assert!(loads(&["devices"]));
}

#[test]
fn without_an_adapter_there_is_no_gpu_to_ask_for() {
    let nothing = ("VK_ICD_FILENAMES", "/nonexistent");
    let listed = command(&["devices"], nothing);
    assert!(listed.contains("CPU:0") && !listed.contains("GPU:0"), "{listed}");
    let refused = command(&[&BENCH[..], &["--device", "gpu"]].concat(), nothing);
    assert!(refused.contains("there is no device gpu"), "{refused}");
}

#[test]
fn every_report_says_whether_the_adapter_is_software() {
    let description = Rig::new().device.describe();
    assert!(description.is_software || !description.name.contains("llvmpipe"));
    let with = |flags: &[&'static str]| [&BENCH[..], flags].concat();
    for arguments in [vec!["devices"], with(&["--device", "gpu"]), with(&["--compare"])] {
        let report = command(&arguments, ("NO_COLOR", "1"));
        assert_eq!(report.contains("software"), description.is_software, "{report}");
    }
}
