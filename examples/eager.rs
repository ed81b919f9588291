//! Trains with TensorFlow's ops, one at a time and with no model: `cargo run --example eager`.

use flexlite::eager::{Context, ShapeAttribute};
use flexlite::{ElementType, Options, Result};

/// Finds the factors by which `x` becomes `y`.
fn fit(context: &mut Context, x: [f32; 3], y: [f32; 3]) -> Result<Vec<f32>> {
    let (x, minus_y) = (context.tensor(&[3], &x)?, context.tensor(&[3], &y.map(|y| -y))?);
    let (zeros, rate) = (context.tensor(&[3], &[0f32; 3])?, context.scalar(0.1f32)?);

    // Attributes that the inputs do not imply are given by name.
    let float = || ("dtype", ElementType::F32.into());
    let shape = ("shape", ShapeAttribute(Some(vec![3])).into());
    let factors =
        context.call("VarHandleOp", &[], &[float(), shape, ("shared_name", "factors".into())])?;
    context.execute("AssignVariableOp", &[&factors, &zeros], &[])?;

    for _ in 0..200 {
        let current = context.call("ReadVariableOp", &[&factors], &[float()])?;
        let guess = context.call("Mul", &[&current, &x], &[])?;
        let error = context.call("AddV2", &[&guess, &minus_y], &[])?;
        let gradient = context.call("Mul", &[&error, &x], &[])?;
        // With no other handle to its value, the variable is updated in place.
        drop(current);
        context.execute("ResourceApplyGradientDescent", &[&factors, &rate, &gradient], &[])?;
    }
    let fitted = context.call("ReadVariableOp", &[&factors], &[float()])?;
    Ok(context.read(&fitted)?.as_slice()?.to_vec())
}

fn main() -> Result<()> {
    let mut context = Context::new(&Options::default())?;
    for device in context.devices() {
        println!("{} has kernels for {} ops", device.name, device.kernels);
    }
    println!("{:.3?}", fit(&mut context, [1.0, 2.0, 3.0], [5.0, -4.0, 1.5])?);
    Ok(())
}

#[test]
fn descent_finds_the_factors() {
    let mut context = Context::new(&Options::default()).unwrap();
    let factors = fit(&mut context, [1.0, 2.0, 3.0], [5.0, -4.0, 1.5]).unwrap();
    assert_eq!(format!("{factors:.3?}"), "[5.000, -2.000, 0.500]");
}
