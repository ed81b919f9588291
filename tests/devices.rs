//! The eager context with a driver beside the CPU: one that has its own memory and queues its work.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock};

use flexlite::delegate::Fallback;
use flexlite::delegate::eager::{ContextOptions, PlacementPolicy, Reason};
use flexlite::device::tensorflow::Operation;
use flexlite::device::{
    Device, DeviceTensor, Event, Executable, Factory, Platform, Reach, Stream, Task,
};
use flexlite::runtime::{Compiler, Graph, Invocation, Node, Pool};
use flexlite::{ElementType, Error, ErrorKind, Interpreter, Model, Options, Result, Tensor};

const CPU: &str = "/job:localhost/replica:0/task:0/device:CPU:0";
const TOY: &str = "/job:localhost/replica:0/task:0/device:TOY:0";
/// The bytes of the one tensor that the model's Sigmoid reads.
const SIGMOID_BYTES: usize = 16 * 16 * 16 * 4;

/// A platform, and its devices, with a kernel for Sigmoid alone.
#[derive(Clone)]
struct Toy {
    name: &'static str,
    device_type: &'static str,
}

/// Device memory, which holds nothing until the queue has been worked through.
type Cell = OnceLock<Vec<f32>>;

#[derive(Clone, Default)]
struct Queue(Arc<Mutex<Vec<Job>>>);

type Job = Box<dyn FnOnce() + Send>;

struct Sigmoid;

impl Platform for Toy {
    fn name(&self) -> &str {
        self.name
    }

    fn device_type(&self) -> &str {
        self.device_type
    }

    fn device_count(&self) -> Result<usize> {
        match self.name {
            "BROKEN" => Err(Error::new(ErrorKind::Io, "no power")),
            _ => Ok(2),
        }
    }

    fn open(&self, _: usize) -> Result<Arc<dyn Device>> {
        Ok(Arc::new(self.clone()))
    }

    fn is_on_demand(&self) -> bool {
        self.name == "SHY"
    }
}

impl Device for Toy {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn ops(&self) -> Vec<&str> {
        vec!["Sigmoid"]
    }

    fn accepts(&self, _: &Graph, node: &Node) -> Result<()> {
        match node.form.downcast::<Operation>() {
            Some(op) if self.has_op(op.name()) => Ok(()),
            _ => Err(Error::new(ErrorKind::Unsupported, "it has only Sigmoid")),
        }
    }

    fn compile(&self, partition: Graph, _: &Compiler) -> Result<Box<dyn Executable>> {
        assert_eq!(partition.nodes.len(), 1);
        Ok(Box::new(Sigmoid))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Queue::default()))
    }
}

fn own(shape: &[usize], cell: Arc<Cell>) -> DeviceTensor {
    DeviceTensor::Own { element: ElementType::F32, shape: shape.into(), memory: cell }
}

fn parts(tensor: &DeviceTensor) -> (&[usize], Arc<Cell>) {
    let DeviceTensor::Own { shape, memory, .. } = tensor else {
        panic!("a host tensor reached the device")
    };
    (shape, memory.clone().downcast().unwrap())
}

impl Stream for Queue {
    fn copy_to_device(&mut self, tensor: &Tensor) -> Result<DeviceTensor> {
        Ok(own(tensor.shape(), Arc::new(tensor.as_slice()?.to_vec().into())))
    }

    fn copy_to_host(&mut self, tensor: &DeviceTensor, pool: &mut Pool) -> Result<Tensor> {
        self.synchronize()?;
        let (shape, cell) = parts(tensor);
        Tensor::from_slice(shape, cell.get().unwrap(), pool.budget())
    }

    fn record_event(&mut self) -> Result<Box<dyn Event>> {
        Ok(Box::new(self.clone()))
    }
}

impl Event for Queue {
    fn wait(&self) -> Result<()> {
        self.0.lock().unwrap().drain(..).for_each(|work| work());
        Ok(())
    }
}

impl Executable for Sigmoid {
    fn instantiate(&self) -> Box<dyn Task> {
        Box::new(Self)
    }
}

impl Task for Sigmoid {
    fn launch(
        &mut self,
        stream: &mut dyn Stream,
        _: &mut Invocation,
        operands: &mut Vec<DeviceTensor>,
    ) -> Result<()> {
        let ((shape, input), output) = (parts(&operands[0]), Arc::<Cell>::default());
        operands[0] = own(shape, output.clone());
        let sigmoid = |x: &f32| 1.0 / (1.0 + (-x).exp());
        let work = move || output.set(input.get().unwrap().iter().map(sigmoid).collect()).unwrap();
        (stream as &mut dyn Any)
            .downcast_mut::<Queue>()
            .unwrap()
            .0
            .lock()
            .unwrap()
            .push(Box::new(work));
        Ok(())
    }
}

fn with(name: &'static str, device_type: &'static str, priority: i32) -> Options {
    Options::default()
        .threads(1)
        .factory(Factory { platform: Arc::new(Toy { name, device_type }), priority })
}

fn with_toy() -> Options {
    with("TOY_PLATFORM", "TOY", Factory::PLUGIN_PRIORITY)
}

fn run(options: &Options) -> Result<(Model, Vec<f32>)> {
    let model = Model::open_with("tests/models/all_flex_cnn.tflite", options)?;
    let mut interpreter = Interpreter::new(&model)?;
    for (position, value) in interpreter.input_mut::<f32>(0)?.iter_mut().enumerate() {
        *value = (position as f32).sin();
    }
    interpreter.invoke()?;
    Ok((model, interpreter.output(0)?.as_slice()?.to_vec()))
}

fn ops_on<'a>(model: &'a Model, device: &str) -> Vec<&'a str> {
    model
        .placements()
        .iter()
        .filter(|placed| placed.device == device)
        .map(|placed| &*placed.origin.op)
        .collect()
}

#[test]
fn an_op_runs_on_the_best_device_that_has_it() {
    let (plain, expected) = run(&Options::default()).unwrap();
    assert_eq!((ops_on(&plain, CPU).len(), plain.traffic()), (23, Default::default()));

    for is_asynchronous in [false, true] {
        let (model, output) =
            run(&with_toy().context(ContextOptions { is_asynchronous, ..Default::default() }))
                .unwrap();
        assert_eq!((ops_on(&model, TOY), ops_on(&model, CPU).len()), (vec!["FlexSigmoid"], 22));
        assert_eq!(
            (model.traffic().to_device, model.traffic().to_host),
            (SIGMOID_BYTES, SIGMOID_BYTES)
        );
        assert!(
            output.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5),
            "{output:?} {expected:?}"
        );
    }
}

#[test]
fn priority_and_visibility_decide_placement() {
    let second = TOY.replace("TOY:0", "TOY:1");
    let rows = [
        (with("TOY_PLATFORM", "TOY", Factory::CPU_PRIORITY - 1), CPU),
        (with_toy().device("cpu"), CPU),
        (with("SHY", "TOY", Factory::PLUGIN_PRIORITY), CPU),
        (with("SHY", "TOY", Factory::PLUGIN_PRIORITY).device("toy"), TOY),
        (with_toy().device("toy"), TOY),
        (with_toy().device("TOY:1"), &second),
        (with_toy().device(&second), &second),
        (with("BROKEN", "TOY", Factory::PLUGIN_PRIORITY).device("CPU"), CPU),
    ];
    for (options, device) in rows {
        assert!(ops_on(&run(&options).unwrap().0, device).contains(&"FlexSigmoid"), "{device}");
    }
    let shy = with("SHY", "TOY", Factory::PLUGIN_PRIORITY);
    let listed = flexlite::catalog::devices(&shy).unwrap().into_iter();
    let names = Vec::from_iter(listed.filter(|it| it.device_type != "GPU").map(|it| it.name));
    assert_eq!(names, [TOY, &second, CPU]);
}

#[test]
fn the_placement_policy_governs_copies_between_devices() {
    let under =
        |placement| run(&with_toy().context(ContextOptions { placement, ..Default::default() }));
    assert_eq!(under(PlacementPolicy::Warn).unwrap().0.traffic().warnings, 2);
    for policy in [PlacementPolicy::Explicit, PlacementPolicy::SilentForInt32] {
        let message = under(policy).err().unwrap().to_string();
        assert!(
            message.ends_with(&format!("forbids copying an input from {CPU} to {TOY}")),
            "{message}"
        );
    }
}

#[test]
fn bad_factories_and_devices_are_named() {
    let types = if cfg!(feature = "gpu") { "TOY, GPU, CPU" } else { "TOY, CPU" };
    let absent = &format!("there is no device TOY:2; the types are {types}");
    let rows = [
        (with("HOST", "TOY", 0), "platform HOST: it is registered already"),
        (with("OTHER", "CPU", 0), "platform OTHER: device type CPU belongs to platform HOST"),
        (
            with("OTHER", "Toy2", 0),
            "platform OTHER: device type \"Toy2\" is not capital letters and underscores",
        ),
        (with("BROKEN", "TOY", 0), "platform BROKEN: no power"),
        (with_toy().device("TOY:2"), absent),
    ];
    for (options, message) in rows {
        assert_eq!(flexlite::catalog::devices(&options).unwrap_err().to_string(), message);
    }
}

#[test]
fn eager_results_stay_on_their_device_until_they_are_read() -> Result<()> {
    let mut context = flexlite::eager::Context::new(&with_toy())?;
    let zeros = context.tensor(&[4], &[0f32; 4])?;
    let halves = context.call("Sigmoid", &[&zeros], &[])?;
    context.call("Sigmoid", &[&zeros], &[])?;
    let again = context.call("Sigmoid", &[&halves], &[])?;
    assert_eq!((again.device(), again.shape()), (Some(TOY), &[4][..]));
    assert_eq!((context.traffic().to_device, context.traffic().to_host), (16, 0));

    let sum = context.call("AddV2", &[&halves, &halves], &[])?;
    assert_eq!((sum.device(), context.read(&sum)?.as_slice()?), (Some(CPU), &[1f32; 4][..]));
    assert_eq!(context.read(&halves)?.as_slice::<f32>()?, [0.5; 4]);
    assert_eq!((context.traffic().to_device, context.traffic().to_host), (16, 16));
    Ok(())
}

#[test]
fn a_model_says_why_ops_stay_on_the_cpu() {
    let (model, _) = run(&with_toy()).unwrap();
    let is_refused =
        |it: &Fallback| matches!(&it.reason, Reason::Refused { device, .. } if device == TOY);
    assert!(model.fallbacks().len() == 22 && model.fallbacks().iter().all(is_refused));
    let mut partitions = Vec::from_iter(model.placements().iter().map(|it| it.partition));
    partitions.dedup();
    assert_eq!(partitions, [0, 1, 2]);

    let reasons = |options: Options| {
        let model = Model::open_with("tests/data/signatures.tflite", &options).unwrap();
        let of = |op| model.fallbacks().iter().find(|it| &*it.origin.op == op);
        ["SUB", "ASSIGN_VARIABLE"].map(|op| of(op).map(|it| it.reason.clone()))
    };
    assert_eq!(reasons(with_toy()), [Some(Reason::NotOffered), Some(Reason::NotOffered)]);
    let offered = reasons(with_toy().device("TOY"));
    assert!(matches!(offered, [Some(Reason::Refused { .. }), Some(Reason::NotPure)]));
    let all =
        ContextOptions { offers_builtins: true, cpu_takes_builtins: true, ..Default::default() };
    assert_eq!(reasons(Options::default().context(all)), [None, Some(Reason::NotPure)]);
}
