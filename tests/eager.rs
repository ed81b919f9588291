//! Ops by name, with no model.

use flexlite::eager::{Attribute, Context, Handle, ShapeAttribute};
use flexlite::{ElementType, ErrorKind, Options, Result};

fn context(threads: usize) -> Context {
    Context::new(&Options::default().threads(threads)).unwrap()
}

fn floats(context: &mut Context, handle: &Handle) -> Result<Vec<f32>> {
    Ok(context.read(handle)?.as_slice()?.to_vec())
}

fn float() -> (&'static str, Attribute) {
    ("dtype", ElementType::F32.into())
}

fn variable(context: &mut Context, name: &str, value: &Handle) -> Result<Handle> {
    let attributes =
        [float(), ("shape", ShapeAttribute(None).into()), ("shared_name", name.into())];
    let handle = context.call("VarHandleOp", &[], &attributes)?;
    context.execute("AssignVariableOp", &[&handle, value], &[]).map(|_| handle)
}

fn value(context: &mut Context, variable: &Handle) -> Result<Vec<f32>> {
    let value = context.call("ReadVariableOp", &[variable], &[float()])?;
    floats(context, &value)
}

#[test]
fn one_op_serves_many_shapes_and_types() -> Result<()> {
    let context = &mut context(1);
    let (row, column) =
        (context.tensor(&[2], &[1f32, 2.0])?, context.tensor(&[2, 1], &[10f32, 20.0])?);
    let sum = context.call("AddV2", &[&row, &column], &[])?;
    let twice = context.call("AddV2", &[&row, &row], &[])?;
    let seven = context.scalar(7i64)?;
    let whole = context.call("AddV2", &[&seven, &seven], &[])?;
    assert_eq!((sum.shape(), floats(context, &sum)?), (&[2, 2][..], vec![11.0, 12.0, 21.0, 22.0]));
    assert_eq!(
        (floats(context, &twice)?, floats(context, &row)?),
        (vec![2.0, 4.0], vec![1.0, 2.0])
    );
    assert_eq!(context.read(&whole)?.scalar::<i64>()?, 14);
    assert_eq!((row.device(), sum.device()), (None, Some(&*context.devices()[0].name)));

    let both = context.execute("IdentityN", &[&seven, &sum], &[])?;
    assert_eq!(format!("{both:?}"), "[int64[], float32[2, 2]]");
    Ok(())
}

#[test]
fn memory_is_reused_but_never_a_result_that_is_held() -> Result<()> {
    let context = &mut context(1);
    let ones = context.tensor(&[1000], &[1f32; 1000])?;
    let first = context.call("AddV2", &[&ones, &ones], &[])?;
    let (mut sum, mut used) = (first.clone(), 0);
    for step in 0..300 {
        sum = context.call("AddV2", &[&sum, &ones], &[])?;
        used = if step == 5 { context.budget().used() } else { used };
    }
    assert!(context.budget().used() <= used);
    assert_eq!((floats(context, &first)?[999], floats(context, &sum)?[999]), (2.0, 302.0));
    Ok(())
}

#[test]
fn mistakes_are_named_and_leave_the_context_usable() -> Result<()> {
    let (context, other) = (&mut context(1), context(1));
    let (two, three) = (context.tensor(&[2], &[1f32; 2])?, context.tensor(&[3], &[1f32; 3])?);
    let (whole, foreign) = (context.scalar(1i32)?, other.scalar(1f32)?);
    let rows: [(_, &[_], &[_], _); 6] = [
        ("Add3", &[], &[], "Add3: there is no such op"),
        ("AddV2", &[&two, &whole], &[], "AddV2: input 1 must be float32, not int32"),
        ("AddV2", &[&two, &three], &[], "AddV2: shapes [2] and [3] do not broadcast"),
        ("AddV2", &[&two, &foreign], &[], "AddV2: a handle belongs to another context"),
        (
            "Erf",
            &[&two],
            &[("fast", false.into())],
            "Erf: there is no attribute fast; the op has [\"T\"]",
        ),
        ("VarHandleOp", &[], &[], "VarHandleOp: attribute dtype is missing"),
    ];
    for (op, inputs, attributes, message) in rows {
        assert_eq!(context.execute(op, inputs, attributes).unwrap_err().to_string(), message);
        let sum = context.call("AddV2", &[&two, &two], &[])?;
        assert_eq!(floats(context, &sum)?, [2.0; 2]);
    }
    assert_eq!(context.read(&foreign).unwrap_err().kind(), ErrorKind::Usage);
    Ok(())
}

#[test]
fn an_optimiser_changes_its_variables_alone_or_nothing() -> Result<()> {
    let context = &mut context(1);
    let (ones, half) = (context.tensor(&[2], &[1f32; 2])?, context.scalar(0.5f32)?);
    let (weights, speed) = (variable(context, "w", &ones)?, variable(context, "speed", &ones)?);
    context.execute("ResourceApplyMomentum", &[&weights, &speed, &half, &ones, &half], &[])?;

    let twice = [&weights, &weights, &half, &ones, &half];
    assert!(context.execute("ResourceApplyMomentum", &twice, &[]).is_err());
    let rows = context.tensor(&[2], &[0, 2])?;
    let outside = [&weights, &speed, &half, &ones, &rows, &half];
    assert!(context.execute("ResourceSparseApplyMomentum", &outside, &[]).is_err());
    assert_eq!((value(context, &weights)?, value(context, &speed)?), (vec![0.25; 2], vec![1.5; 2]));
    assert_eq!(floats(context, &ones)?, [1.0; 2]);
    Ok(())
}

#[test]
fn threads_do_not_change_an_update() -> Result<()> {
    let train = |threads| {
        let context = &mut context(threads);
        let wave = Vec::from_iter((0..1001 * 77).map(|position| 2.0 + (position as f32).sin()));
        let (first, rate) = (context.tensor(&[1001, 77], &wave)?, context.scalar(0.5f32)?);
        let rows =
            context.tensor(&[1001], &Vec::from_iter((0..1001i64).map(|row| row * row % 1001)))?;
        let (weights, squares) = (variable(context, "w", &first)?, variable(context, "s", &first)?);
        context.execute("ResourceApplyAdagrad", &[&weights, &squares, &rate, &first], &[])?;
        context.execute(
            "ResourceSparseApplyAdagrad",
            &[&weights, &squares, &rate, &first, &rows],
            &[],
        )?;
        value(context, &weights)
    };
    assert!(train(1)? == train(3)?);
    Ok(())
}
