// A program that `tests/firmware.rs` builds around two compiled models.

flexlite_embedded::include_model!(cnn);
flexlite_embedded::include_model!(totals);

fn main() -> Result<(), cnn::Error> {
    let mut arena = cnn::Arena::new();
    let mut model = cnn::Model::new(&mut arena)?;
    assert_eq!(model.input_0().len(), cnn::Model::INPUT_0.shape.iter().product());
    model.input_0().iter_mut().enumerate().for_each(|(at, level)| *level = (at * at / 7) as i8);
    model.invoke()?;
    println!("{:?}", model.output_0());

    let mut arena = totals::Arena::new();
    let mut model = totals::Model::new(&mut arena)?;
    accumulate(&mut model)?;
    let mut subtract = model.signature_subtract();
    *subtract.input_left() = [10.0, 9.0, 8.0];
    *subtract.input_right() = [1.0];
    subtract.invoke()?;
    print!("{:?} ", subtract.output_difference());
    accumulate(&mut model)?;
    model.reset();
    accumulate(&mut model)
}

fn accumulate(model: &mut totals::Model) -> Result<(), totals::Error> {
    let mut accumulate = model.signature_accumulate();
    *accumulate.input_step() = [1.0, 2.0];
    accumulate.invoke()?;
    print!("{:?} ", accumulate.output_total());
    Ok(())
}
