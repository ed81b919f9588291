//! The link driver, with its server in this process.

mod board;
mod faults;
#[cfg(unix)]
mod transports;

use std::sync::Arc;

use flexlite::eager::{Context, ContextOptions, Mirroring};
use flexlite::profile::Profile;
use flexlite::{ElementType, InstructionSet, Interpreter, Model, Options, Result, Tensor};
use flexlite::{conformance, link::Repertoire};

use self::board::{Board, KERNELS, MEMORY, options_with};

fn path(name: &str) -> String {
    let folder = if name == "common_layers" { "boards/serve" } else { "tests/models" };
    format!("{folder}/{name}.tflite")
}

fn load(name: &str, options: &Options) -> Result<Interpreter> {
    Interpreter::new(&Model::open_with(path(name), options)?)
}

/// Has the kernels that the board has.
fn on_cpu(name: &str) -> Interpreter {
    load(name, &Options::default().threads(1).kernels(InstructionSet::Portable)).unwrap()
}

/// The outputs for inputs that follow from the seed.
fn invoke(interpreter: &mut Interpreter, seed: u64) -> Result<Vec<Tensor>> {
    let mut random = fastrand::Rng::with_seed(seed);
    for position in 0..interpreter.inputs().len() {
        match interpreter.inputs()[position].element {
            ElementType::F32 => interpreter.input_mut(position)?.fill_with(|| random.f32() - 0.5),
            _ => random.fill(interpreter.input_bytes_mut(position)?),
        }
    }
    interpreter.invoke()?;
    (0..interpreter.outputs().len()).map(|it| interpreter.output(it).cloned()).collect()
}

#[track_caller]
fn assert_same(actual: &[Tensor], expected: &[Tensor]) {
    assert_eq!(actual.len(), expected.len());
    for (position, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(actual.to_string(), expected.to_string());
        // Floats may be summed in another order where ops are fused otherwise.
        let is_same = match (actual.as_slice::<f32>(), expected.as_slice::<f32>()) {
            (Ok(a), Ok(b)) => a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-5),
            _ => actual.bytes() == expected.bytes(),
        };
        assert!(is_same, "output {position} differs");
    }
}

/// Checks a model against the CPU, and gives why each op that is not on the board is not.
fn reasons(name: &str, board: &Board) -> Vec<String> {
    let mut interpreter = load(name, &board.options()).unwrap();
    assert_same(&invoke(&mut interpreter, 1).unwrap(), &invoke(&mut on_cpu(name), 1).unwrap());
    let fallbacks = interpreter.model().fallbacks().iter();
    fallbacks.map(|it| format!("{}: {}", it.origin.op, it.reason)).collect()
}

fn without(kernel: &str) -> Board {
    let kernels = Vec::from_iter(KERNELS.iter().copied().filter(|it| !it.path.contains(kernel)));
    assert!(kernels.len() < KERNELS.len(), "no kernel is called {kernel}");
    Board::with(kernels.leak(), MEMORY)
}

#[test]
fn whole_models_run_on_the_board() {
    for name in ["common_layers", "small_int8_cnn"] {
        assert_eq!(reasons(name, &Board::new()), [""; 0], "{name}");
    }
    let board = Board::new();
    assert!(reasons("all_flex_cnn", &board).len() < 6);
    let description = &flexlite::catalog::devices(&board.options()).unwrap()[0].description;
    assert_eq!(description.name, "test ?[2J, with portable kernels");
    assert_eq!(description.allocator.unwrap().in_use, 0);
}

#[test]
fn what_the_firmware_lacks_stays_on_the_cpu() {
    let [reason] = &reasons("small_int8_cnn", &without("rounded_average"))[..] else { panic!() };
    assert!(reason.starts_with("AVERAGE_POOL_2D: "), "{reason}");
    assert!(reason.ends_with("lacks the kernel pool::rounded_average<i8>"), "{reason}");
}

#[test]
fn ops_run_one_by_one_if_the_firmware_lacks_their_fusion() {
    assert_eq!(reasons("common_layers", &without("bands::")), [""; 0]);
}

#[test]
fn what_does_not_fit_stays_on_the_cpu() {
    let (mut counts, mut all) = (Vec::new(), String::new());
    for memory in [0, 1 << 10, 16 << 10, 32 << 10, 64 << 10, 1 << 20] {
        let reasons = reasons("blocks_int8", &Board::with(&KERNELS, memory));
        counts.push(reasons.len());
        all.extend(reasons);
    }
    assert!(counts.is_sorted_by(|a, b| a >= b) && counts[5] == 0, "{counts:?}");
    assert!(counts.iter().any(|&count| 0 < count && count < counts[0]), "{counts:?}");
    assert!(all.contains("does not fit the device's"), "{all}");
}

#[test]
fn models_share_the_memory_and_give_it_back() {
    let board = Board::with(&KERNELS, 128 << 10);
    let mut loaded = Vec::new();
    let is_whole = |it: &Interpreter| it.model().fallbacks().is_empty();
    while loaded.last().is_none_or(is_whole) {
        loaded.push(load("blocks_int8", &board.options()).unwrap());
        assert!(loaded.len() < 20);
    }
    let reason = loaded.last().unwrap().model().fallbacks()[0].reason.to_string();
    assert!(loaded.len() > 1 && reason.contains("other ops have filled"), "{reason}");
    let expected = invoke(&mut on_cpu("blocks_int8"), 1).unwrap();
    loaded.iter_mut().for_each(|it| assert_same(&invoke(it, 1).unwrap(), &expected));
    loaded.clear();
    assert_eq!(reasons("blocks_int8", &board), [""; 0]);
}

#[test]
fn weights_cross_once_for_all_interpreters_shapes_and_hosts() -> Result<()> {
    let board = Board::new();
    let mut first = load("blocks_int8", &board.options())?;
    let mut second = Interpreter::new(first.model())?;
    let written_by = |board: &Board, interpreter: &mut Interpreter| {
        let before = board.platform.counters().written as usize;
        invoke(interpreter, 0).unwrap();
        board.platform.counters().written as usize - before - interpreter.input(0).unwrap().count()
    };
    let weights = written_by(&board, &mut first);
    assert!(weights > 5000, "{weights}");
    assert_eq!([written_by(&board, &mut first), written_by(&board, &mut second)], [0, 0]);

    let mut cpu = on_cpu("blocks_int8");
    for size in (7..20).chain([7]) {
        second.resize_input(0, &[1, size, 9, 3])?;
        cpu.resize_input(0, &[1, size, 9, 3])?;
        let plan = written_by(&board, &mut second);
        assert!(0 < plan && plan < weights / 3, "{plan} of {weights}");
        assert_same(&invoke(&mut second, 2)?, &invoke(&mut cpu, 2)?);
    }
    second.resize_input(0, &[1, 1000, 1000, 3])?;
    assert_eq!(invoke(&mut second, 0).unwrap_err().kind(), flexlite::ErrorKind::OutOfMemory);

    let next = board.with_new_host();
    let again = written_by(&next, &mut load("blocks_int8", &next.options())?);
    assert!(again < weights / 3, "{again} of {weights}");
    Ok(())
}

fn with_mirroring(board: &Board, mirroring: Mirroring) -> Options {
    board.options().context(ContextOptions {
        mirroring,
        offers_builtins: true,
        ..Default::default()
    })
}

#[test]
fn mirrors_keep_a_models_tensor_between_partitions() -> Result<()> {
    for (mirroring, tensors) in [(Mirroring::None, 3), (Mirroring::All, 2)] {
        let board = Board::new();
        let mut interpreter = load("gate", &with_mirroring(&board, mirroring))?;
        assert_same(&invoke(&mut interpreter, 0)?, &invoke(&mut on_cpu("gate"), 0)?);
        let before = board.platform.counters().written;
        invoke(&mut interpreter, 1)?;
        assert_eq!(board.platform.counters().written - before, tensors * 4096);
        assert_eq!(interpreter.model().traffic().to_device as u64, 2 * tensors * 4096);
    }
    Ok(())
}

#[test]
fn mirrors_live_as_long_as_their_handles() -> Result<()> {
    for (mirroring, sent) in [(Mirroring::None, 10 * 4096 + 128), (Mirroring::All, 4096 + 128)] {
        let board = Board::new();
        let mut context = Context::new(&with_mirroring(&board, mirroring))?;
        let in_use = |context: &Context| context.devices()[0].description.allocator.unwrap().in_use;
        let matrix = context.tensor(&[32, 32], &[1f32 / 16.0; 1024])?;
        let mut vector = context.tensor(&[1, 32], &[1f32; 32])?;
        for _ in 0..10 {
            vector = context.call("MatMul", &[&vector, &matrix], &[])?;
        }
        assert_eq!(context.read(&vector)?.as_slice::<f32>()?, [1024.0; 32]);
        assert_eq!((context.traffic().to_device, context.traffic().to_host), (sent, 128));
        let before = in_use(&context);
        drop(matrix);
        assert_eq!(before - in_use(&context), if mirroring == Mirroring::All { 4096 } else { 0 });
    }
    Ok(())
}

#[test]
fn a_profile_has_the_boards_steps() -> Result<()> {
    let steps = |mut interpreter: Interpreter| {
        let mut profile = Profile::default();
        interpreter.invoke_profiled(&mut profile).unwrap();
        Vec::from_iter(
            profile.steps().iter().map(|it| (it.origin.node, it.kernel.clone(), it.calls)),
        )
    };
    let remote = load("small_int8_cnn", &Board::new().options())?;
    assert_eq!(steps(remote), steps(on_cpu("small_int8_cnn")));
    Ok(())
}

#[test]
fn the_driver_conforms() -> Result<()> {
    // A first run, in which nothing can pass, finds the kernels that the suite needs.
    let repertoire =
        Repertoire::new(InstructionSet::Portable, flexlite::delegate::ops::ALL, |_| true);
    conformance::run(&options_with(Arc::new(repertoire.clone())))?;
    let report = conformance::run(&Board::with(repertoire.kernels().leak(), MEMORY).options())?;
    assert!(report.passed() && report.cases.len() > 500, "{report}");
    Ok(())
}
