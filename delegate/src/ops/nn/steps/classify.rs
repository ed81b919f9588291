//! Steps on rows of scores. Their parameter is the number of classes.

use flexlite_runtime::kernels::number::Number;
use flexlite_runtime::{Bool, Call, Fault};

/// Inputs: a valid class for each row, and log-probabilities. Gives minus that of the class.
pub fn label_losses<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let rows = call.input::<T>(1).chunks(*call.params::<u32>() as usize);
    for ((loss, row), &label) in call.output::<T>(0).iter_mut().zip(rows).zip(call.input::<u32>(0))
    {
        *loss = T::ZERO.minus(row[label as usize]);
    }
    Ok(())
}

/// Subtracts 1 from each row of the output, at the valid class that the input gives.
pub fn subtract_labels<T: Number>(call: &mut Call) -> Result<(), Fault> {
    let rows = call.output::<T>(0).chunks_mut(*call.params::<u32>() as usize);
    for (row, &label) in rows.zip(call.input::<u32>(0)) {
        row[label as usize] = row[label as usize].minus(T::ONE);
    }
    Ok(())
}

/// Inputs: scores, a class for each row, and `k`. Tells whether the row is finite, and has that
/// class with fewer than `k` others above it.
pub fn in_top_k(call: &mut Call) -> Result<(), Fault> {
    let (classes, scores) = (*call.params::<u32>() as usize, call.input::<f32>(0));
    let (targets, k) = (call.input::<i64>(1), call.input::<i64>(2)[0]);
    for (index, (verdict, &target)) in call.output::<Bool>(0).iter_mut().zip(targets).enumerate() {
        let row = &scores[index * classes..][..classes];
        let is_in_top = |own: &f32| {
            let above: u32 = row.iter().map(|score| u32::from(score > own)).sum();
            i64::from(above) < k && row.iter().fold(true, |all, score| all & score.is_finite())
        };
        *verdict =
            usize::try_from(target).ok().and_then(|it| row.get(it)).is_some_and(is_in_top).into();
    }
    Ok(())
}
