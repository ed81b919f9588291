//! Keeps C's tensors and the interpreter's in step.

use std::collections::BTreeMap;

use flexlite::runtime::shape;
use flexlite::{ElementType, Result, Tensor};
use flexlite_bindings::{Interpreter, Kind};

use crate::{mirror::Mirror, report::Reporter};

/// What an interpreter and its signature runners change.
pub struct Session {
    interpreter: Interpreter,
    reporter: Reporter,
    /// By subgraph and index: the tensors that C has asked for. It holds pointers to them.
    mirrors: BTreeMap<(usize, i32), *mut Mirror>,
}

impl Session {
    pub fn new(interpreter: Interpreter, reporter: Reporter) -> Self {
        Self { interpreter, reporter, mirrors: BTreeMap::new() }
    }

    pub fn tensor(&mut self, subgraph: usize, index: i32) -> Result<*mut Mirror> {
        if let Some(&mirror) = self.mirrors.get(&(subgraph, index)) {
            return Ok(mirror);
        }
        let details = self.interpreter.description.tensor(subgraph, index)?;
        let mirror = Mirror::new(details, self.interpreter.budget(), self.reporter);
        self.mirrors.insert((subgraph, index), mirror);
        self.visit((subgraph, index), (subgraph, index), read).map(|()| mirror)
    }

    pub fn resize(
        &mut self,
        subgraph: usize,
        index: i32,
        dims: &[i32],
        is_strict: bool,
    ) -> Result<()> {
        // Programs may pass a tensor's own sizes, which are about to change.
        let dims = &dims.to_vec();
        self.interpreter.resize(subgraph, index, dims, is_strict)?;
        self.visit((subgraph, index), (subgraph, index), |_, _, _, mirror| {
            if mirror.dims() != dims {
                mirror.forget(dims);
            }
            Ok(())
        })
    }

    pub fn allocate(&mut self, subgraph: usize) -> Result<()> {
        let plans_anew = !self.interpreter.is_ready(subgraph);
        self.interpreter.allocate(subgraph)?;
        self.read_all(subgraph, |mirror| {
            mirror.data().is_none() || plans_anew && is_written(mirror)
        })
    }

    pub fn invoke(&mut self, subgraph: usize) -> Result<()> {
        self.interpreter.ready(subgraph)?;
        self.visit((subgraph, 0), (subgraph, i32::MAX), write)?;
        let result = self.interpreter.ready(subgraph)?.invoke();
        // After a failure the outputs stay where they are, for programs that kept their pointers.
        self.read_all(subgraph, |mirror| {
            is_written(mirror) && (result.is_ok() || mirror.kind == Kind::Variable)
        })?;
        result
    }

    pub fn reset_variables(&mut self) -> Result<()> {
        self.interpreter.reset_variables();
        self.visit((0, 0), (usize::MAX, 0), |interpreter, subgraph, index, mirror| {
            match mirror.kind {
                Kind::Variable => read(interpreter, subgraph, index, mirror),
                _ => Ok(()),
            }
        })
    }

    fn read_all(&mut self, subgraph: usize, is_stale: impl Fn(&Mirror) -> bool) -> Result<()> {
        self.visit((subgraph, 0), (subgraph, i32::MAX), |interpreter, subgraph, index, mirror| {
            if is_stale(mirror) { read(interpreter, subgraph, index, mirror) } else { Ok(()) }
        })
    }

    fn visit(
        &mut self,
        first: (usize, i32),
        last: (usize, i32),
        work: impl Fn(&mut Interpreter, usize, i32, &mut Mirror) -> Result<()>,
    ) -> Result<()> {
        self.mirrors.range(first..=last).try_for_each(|(&(subgraph, index), &mirror)| {
            // SAFETY: the session owns it, and C leaves tensors alone during a call on their interpreter.
            work(&mut self.interpreter, subgraph, index, unsafe { &mut *mirror })
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: each came from a box, and only the session frees it.
        self.mirrors.values().for_each(|&mirror| drop(unsafe { Box::from_raw(mirror) }));
    }
}

/// Whether an invoke changes it.
fn is_written(mirror: &Mirror) -> bool {
    matches!(mirror.kind, Kind::Computed | Kind::Variable)
}

fn read(
    interpreter: &mut Interpreter,
    subgraph: usize,
    index: i32,
    mirror: &mut Mirror,
) -> Result<()> {
    let constant;
    let value = match mirror.kind {
        Kind::Constant(_) => {
            constant = interpreter.value(subgraph, index)?;
            Some(&constant)
        }
        _ => interpreter.live(subgraph, index)?,
    };
    let Some(value) = value else {
        return interpreter.shape(subgraph, index).map(|dims| mirror.forget(&dims));
    };
    // SAFETY: the bytes are a slice.
    unsafe { mirror.set_data(value.bytes())? };
    mirror.set_dims(value.shape().iter().map(|&size| size as i32));
    Ok(())
}

fn write(
    interpreter: &mut Interpreter,
    subgraph: usize,
    index: i32,
    mirror: &mut Mirror,
) -> Result<()> {
    let (Kind::Input | Kind::Variable, Some(data)) = (&mirror.kind, mirror.data()) else {
        return Ok(());
    };
    let shape = shape::from_ints(mirror.dims().iter().copied())?;
    if mirror.element == ElementType::String {
        let strings = Tensor::from_bytes(ElementType::String, &shape, data, &interpreter.budget());
        let strings = strings.map_err(|error| error.within(format_args!("tensor {index}")))?;
        return interpreter.set_input(subgraph, index, strings);
    }
    interpreter.bytes_mut(subgraph, index, &shape)?.copy_from_slice(data);
    Ok(())
}
