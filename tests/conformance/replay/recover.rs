//! Makes a case's first invoke fail in every way that it can, and checks the invoke after it.

use std::cell::Cell;

use flexlite::runtime::Lease;
use flexlite::{ErrorKind, Interpreter, Model, Options, Tensor};

use super::compare;
use super::container::{Case, Invoke};

const MEMORY_LIMIT: usize = 4 << 20;

/// After this many failures of one kind, the rest are sampled ever more thinly.
const ALL_OF_THE_FIRST: usize = 48;

struct Subject<'a> {
    model: Model,
    invoke: &'a Invoke,
    /// What a second invoke gives. Variables and generators that a failed one has moved on stay so.
    second: Vec<Tensor>,
}

/// How many failures were recovered from.
pub fn check(case: &Case, options: &Options) -> Result<usize, String> {
    let Some(subject) = Subject::new(case, &options.clone().memory_limit(MEMORY_LIMIT)) else {
        return Ok(0);
    };
    Ok(subject.cancel_at_each_step()? + subject.run_out_at_each_size()? + subject.resize_badly()?)
}

impl<'a> Subject<'a> {
    /// `None` if the case cannot run twice in the memory.
    fn new(case: &'a Case, options: &Options) -> Option<Self> {
        let model = Model::from_bytes(case.model.clone(), options).ok()?;
        let mut subject = Self { model, invoke: case.invokes.first()?, second: Vec::new() };
        let mut interpreter = subject.start().ok()?;
        interpreter.invoke().ok()?;
        subject.second = subject.outputs(&mut interpreter).ok()?;
        Some(subject)
    }

    fn start(&self) -> Result<Interpreter, String> {
        let mut interpreter = Interpreter::unprepared(&self.model).map_err(|it| it.to_string())?;
        self.invoke.set_up(&mut interpreter).map_err(|error| error.to_string())?;
        Ok(interpreter)
    }

    fn outputs(&self, interpreter: &mut Interpreter) -> flexlite::Result<Vec<Tensor>> {
        interpreter.reset_state();
        self.invoke.set_up(interpreter)?;
        interpreter.invoke()?;
        (0..self.invoke.outputs.len())
            .map(|position| interpreter.output(position).cloned())
            .collect()
    }

    fn check_after(&self, failure: &str, interpreter: &mut Interpreter) -> Result<(), String> {
        let outputs = self.outputs(interpreter).map_err(|error| format!("{failure}: {error}"))?;
        let mut rows = outputs.iter().zip(&self.invoke.outputs).zip(&self.second);
        rows.try_for_each(|((actual, (first, tolerance)), second)| {
            compare::tensors(actual, second, *tolerance)
                .or_else(|_| compare::tensors(actual, first, *tolerance))
                .map_err(|why| format!("{failure}: {why}"))
        })
    }

    fn cancel_at_each_step(&self) -> Result<usize, String> {
        let (mut failures, mut step) = (0, 0);
        loop {
            let (mut interpreter, asked) = (self.start()?, Cell::new(0));
            match interpreter.invoke_while(|| asked.replace(asked.get() + 1) < step) {
                Ok(()) if asked.get() <= step => return Ok(failures),
                Err(error) if error.kind() == ErrorKind::Cancelled => failures += 1,
                other => return Err(format!("cancelling at step {step} gave {other:?}")),
            }
            self.check_after(&format!("after cancelling at step {step}"), &mut interpreter)?;
            step += if failures < ALL_OF_THE_FIRST { 1 } else { step / 4 };
        }
    }

    /// Each round has just enough room for the allocation that failed in the last.
    fn run_out_at_each_size(&self) -> Result<usize, String> {
        let (mut failures, mut room) = (0, 0);
        loop {
            let mut interpreter = self.start()?;
            let mut others = Lease::new(interpreter.budget());
            let left = MEMORY_LIMIT - interpreter.budget().used();
            others.resize(left.saturating_sub(room) as u64).map_err(|error| error.to_string())?;
            let Err(error) = interpreter.invoke() else { return Ok(failures) };
            drop(others);
            let lacking = shortfall(&error.to_string()).filter(|_| room < left);
            let lacking = lacking.filter(|_| error.kind() == ErrorKind::OutOfMemory);
            let lacking = lacking.ok_or_else(|| format!("{room} bytes of room gave {error:?}"))?;
            self.check_after(&format!("after {error}"), &mut interpreter)?;
            failures += 1;
            room += lacking + if failures < ALL_OF_THE_FIRST { 0 } else { room / 4 };
        }
    }

    fn resize_badly(&self) -> Result<usize, String> {
        let (mut interpreter, mut failures) = (self.start()?, 0);
        for position in 0..self.invoke.inputs.len() {
            for shape in [&[1 << 30][..], &[3, 1, 7, 1, 1, 2], &[400, 1000]] {
                let resized = interpreter.resize_input(position, shape);
                failures += usize::from(resized.and_then(|()| interpreter.prepare()).is_err());
            }
        }
        self.check_after("after resizing", &mut interpreter).map(|()| failures)
    }
}

/// How many bytes were lacking, by a budget's message.
fn shortfall(message: &str) -> Option<usize> {
    let words = message.split([' ', ':']).rev();
    let numbers: Vec<usize> = words.filter_map(|word| word.parse().ok()).take(3).collect();
    let &[limit, used, needed] = &numbers[..] else { return None };
    (used + needed).checked_sub(limit).filter(|&lacking| lacking > 0)
}
