//! Inputs that ask for far more time or memory than they take themselves.

use alloc::{sync::Arc, vec, vec::Vec};
use core::cell::Cell;

use flexlite_device::tensorflow::Attribute;
use flexlite_device::{CpuPlatform, Factory, FactoryRegistry};
use flexlite_runtime::ElementType::{F32, I64};
use flexlite_runtime::kernels::Cpu;
use flexlite_runtime::list::Bundle;
use flexlite_runtime::{Budget, Compiler, Element, Error, ErrorKind, Invocation, OpTable, Pool};
use flexlite_runtime::{Session, Target, Tensor};

use crate::eager::{Context, ContextOptions, KernelCache};

type Attributes<'a> = &'a [(&'a str, Attribute)];

/// Runs an op within a memory limit, and cancels it once it has looked for that a few times.
fn run(
    op: &str,
    inputs: &[Tensor],
    attributes: Attributes,
    memory: usize,
) -> Result<Tensor, ErrorKind> {
    const LOOKS: usize = 8;
    let (budget, looks) = (&Budget::new(memory), Cell::new(0));
    let interrupt = || match looks.replace(looks.get() + 1) {
        ..LOOKS => Ok(()),
        _ => Err(Error::new(ErrorKind::Cancelled, "")),
    };
    let work = || {
        let (mut factories, mut kernels) = (FactoryRegistry::default(), KernelCache::default());
        factories.register(Factory { platform: Arc::new(CpuPlatform(super::ALL)), priority: 0 })?;
        let context = Context::new(&factories, ContextOptions::default())?;
        let (ops, target) = (&OpTable::new(&[]), Target::from(Cpu::REFERENCE));
        let compiler = Compiler { ops, delegate: None, target, budget, keeps_file: false };
        let types = inputs.iter().map(Tensor::element);
        let cached = kernels.get(&context, &compiler, op, types, attributes)?;
        let session = &mut Session::new(budget.clone());
        let invocation = &mut Invocation::new(session, Cpu::REFERENCE);
        invocation.interrupt = Some(&interrupt);
        for input in inputs {
            context.feed(
                &cached.kernel,
                &mut cached.state,
                &mut input.clone().into(),
                invocation,
            )?;
        }
        let mut outputs = context.launch(&cached.kernel, &mut cached.state, invocation)?;
        context.resolve(&mut outputs.next().expect("the op has outputs"), invocation.session)
    };
    work().map_err(|error: Error| error.kind())
}

const PLENTY: usize = 1 << 26;

fn strings(shape: &[usize], each: &[u8]) -> Tensor {
    let all = core::iter::repeat_n(each, shape.iter().product());
    Tensor::from_strings(shape, all, &Budget::default()).unwrap()
}

fn numbers<T: Element>(shape: &[usize], each: T) -> Tensor {
    Tensor::from_slice(shape, &vec![each; shape.iter().product()], &Budget::default()).unwrap()
}

fn none() -> Attribute {
    Attribute::List(Vec::new())
}

fn crossing(columns: usize, width: usize) -> Vec<Tensor> {
    [vec![strings(&[1, width], b""); columns], vec![strings(&[], b"")]].concat()
}

/// A vector whose elements are all one ragged tensor with this many empty rows.
fn ragged_batch(count: usize, rows: usize) -> Tensor {
    let parts = [numbers(&[rows + 1], 0i64), numbers(&[0], 0f32)];
    let one = run("RaggedTensorToVariant", &parts, &[("batched_input", false.into())], PLENTY);
    let pool = &mut Pool::new(Budget::default());
    Bundle::batch(&[count], core::iter::repeat(one.as_ref().ok()), pool).unwrap()
}

fn stacking() -> [(&'static str, Attribute); 3] {
    [("input_ragged_rank", 1.into()), ("output_ragged_rank", 2.into()), ("Tvalues", F32.into())]
}

#[test]
fn work_that_outgrows_the_inputs_can_be_cancelled() {
    let (long, zeros) = (strings(&[], &[b'a'; 1 << 14]), numbers(&[32], 0i32));
    // A field that no reader knows, of 2^14 bytes.
    let record = strings(&[], &[&b"\x7a\x80\x80\x01"[..], &[0; 1 << 14]].concat());
    let parsing = [
        ("num_sparse", 32.into()),
        ("sparse_keys", ["k"; 32].into()),
        ("sparse_types", [I64; 32].into()),
        ("dense_keys", none()),
        ("dense_shapes", none()),
    ];
    let rows: [(_, Vec<Tensor>, Attributes); _] = [
        ("Add", vec![long.clone(), strings(&[32], b"")], &[]),
        ("Substr", vec![long, zeros.clone(), zeros], &[("unit", "UTF8_CHAR".into())]),
        ("StringJoin", vec![strings(&[512], b""); 512], &[]),
        (
            "AsString",
            vec![numbers(&[64], 1f32)],
            &[("precision", 10_000.into()), ("shortest", true.into())],
        ),
        ("SparseCrossV2", crossing(15, 2), &[("N", 0.into()), ("sparse_types", none())]),
        ("ParseSingleExample", vec![record], &parsing),
        (
            "RaggedTensorToVariant",
            vec![numbers(&[1000, 0], 0f32)],
            &[("batched_input", true.into())],
        ),
        ("RaggedTensorFromVariant", vec![ragged_batch(16, 1 << 14)], &stacking()),
        (
            "CTCBeamSearchDecoder",
            vec![numbers(&[32, 1, 2], f32::NAN), numbers(&[1], 32i32)],
            &[("beam_width", 2.into()), ("top_paths", 1.into())],
        ),
        #[cfg(feature = "regex")]
        ("RegexFullMatch", vec![strings(&[16], &[b'a'; 1 << 14]), strings(&[], b"a*")], &[]),
    ];
    for (op, inputs, attributes) in rows {
        assert_eq!(run(op, &inputs, attributes, PLENTY).err(), Some(ErrorKind::Cancelled), "{op}");
    }
    let short = run("Add", &[strings(&[], b"a"), strings(&[32], b"b")], &[], PLENTY).unwrap();
    assert_eq!(short.strings().unwrap().joined(), b"ab".repeat(32));
}

#[test]
fn too_many_strings_are_refused_before_any_is_made() {
    let (column, row) = (strings(&[1 << 15, 1], b""), numbers(&[1 << 15], 0i32));
    let segments = vec![strings(&[0], b""), numbers(&[0], 0i32), numbers(&[], 1i32 << 30)];
    let rows: [(_, Vec<Tensor>, Attributes); _] = [
        ("Add", vec![column.clone(), strings(&[1 << 15], b"")], &[]),
        ("Substr", vec![column, row.clone(), row], &[]),
        ("ReduceJoin", vec![strings(&[0, 1 << 30], b""), numbers(&[], 0i32)], &[]),
        ("UnsortedSegmentJoin", segments, &[]),
        ("SparseCrossV2", crossing(2, 1 << 15), &[("N", 0.into()), ("sparse_types", none())]),
    ];
    for (op, inputs, attributes) in rows {
        assert_eq!(run(op, &inputs, attributes, PLENTY).err(), Some(ErrorKind::Invalid), "{op}");
    }
}

#[test]
fn what_is_built_from_small_inputs_counts_against_the_budget() {
    let rows: [(_, Vec<Tensor>, Attributes); _] = [
        ("RaggedTensorFromVariant", vec![ragged_batch(1000, 0)], &stacking()),
        #[cfg(feature = "regex")]
        ("RegexFullMatch", vec![strings(&[], b""), strings(&[], b"(?:a{1000}){4}")], &[]),
    ];
    for (op, inputs, attributes) in rows {
        assert!(run(op, &inputs, attributes, PLENTY).is_ok(), "{op}");
        assert_eq!(
            run(op, &inputs, attributes, 1 << 16).err(),
            Some(ErrorKind::OutOfMemory),
            "{op}"
        );
    }
}
