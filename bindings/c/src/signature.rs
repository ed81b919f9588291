//! `TfLiteSignatureRunner`.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use flexlite::Result;
use flexlite_bindings::abi::TfLiteStatus;
use flexlite_bindings::{Signature, misuse};

use crate::arguments::{Text, item, slice};
use crate::interpreter::{Handle, Interpreter};
use crate::{mirror::Mirror, report::Reporter};

/// C may delete it after its interpreter, so it holds no reference.
pub struct Runner {
    interpreter: *const Interpreter,
    position: usize,
}

type Operands = [(CString, i32)];

impl Runner {
    fn interpreter(&self) -> &Interpreter {
        // SAFETY: the header asks that the interpreter outlive every use of the runner.
        unsafe { &*self.interpreter }
    }

    fn signature(&self) -> &Signature {
        &self.interpreter().description.signatures[self.position]
    }

    fn tensor(&self, operands: &Operands, name: Text, what: &str) -> Result<*mut Mirror> {
        let index = find(operands, name, what)?;
        self.interpreter().with(|session| session.tensor(self.signature().subgraph, index))
    }
}

impl Handle for Runner {
    const NAME: &str = "signature runner";

    fn reporter(&self) -> Reporter {
        self.interpreter().reporter()
    }
}

fn find(operands: &Operands, name: Text, what: &str) -> Result<i32> {
    let name = name.get("name")?;
    let found = operands.iter().find(|(own, _)| **own == *name).map(|&(_, index)| index);
    found.ok_or_else(|| misuse!("the signature has no {what} {name:?}"))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureCount(interpreter: Option<&Interpreter>) -> i32 {
    Handle::value(interpreter, |it| Ok(it.description.signatures.len() as i32)).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureKey(
    interpreter: Option<&Interpreter>,
    position: i32,
) -> *const c_char {
    let key = |it: &Interpreter| {
        Ok(item(&it.description.signatures, position, "signature")?.key.as_ptr())
    };
    Handle::value(interpreter, key).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetSignatureRunner(
    interpreter: Option<&Interpreter>,
    key: Text,
) -> Option<Box<Runner>> {
    Handle::value(interpreter, |interpreter| {
        // A null key names the first.
        let key = key.get("key").ok();
        let mut signatures = interpreter.description.signatures.iter();
        let position = signatures.position(|it| key.is_none_or(|key| *it.key == *key));
        let position = position
            .ok_or_else(|| misuse!("there is no signature {:?}", key.unwrap_or_default()))?;
        Ok(Box::new(Runner { interpreter, position }))
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerDelete(_: Option<Box<Runner>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetInputCount(runner: Option<&Runner>) -> usize {
    Handle::value(runner, |it| Ok(it.signature().inputs.len())).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetOutputCount(runner: Option<&Runner>) -> usize {
    Handle::value(runner, |it| Ok(it.signature().outputs.len())).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetInputName(
    runner: Option<&Runner>,
    position: i32,
) -> *const c_char {
    let name = |it: &Runner| Ok(item(&it.signature().inputs, position, "input")?.0.as_ptr());
    Handle::value(runner, name).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetOutputName(
    runner: Option<&Runner>,
    position: i32,
) -> *const c_char {
    let name = |it: &Runner| Ok(item(&it.signature().outputs, position, "output")?.0.as_ptr());
    Handle::value(runner, name).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetInputTensor(
    runner: Option<&Runner>,
    name: Text,
) -> *mut Mirror {
    Handle::value(runner, |it| it.tensor(&it.signature().inputs, name, "input")).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerGetOutputTensor(
    runner: Option<&Runner>,
    name: Text,
) -> *mut Mirror {
    Handle::value(runner, |it| it.tensor(&it.signature().outputs, name, "output"))
        .unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteSignatureRunnerResizeInputTensor(
    runner: Option<&Runner>,
    name: Text,
    dims: *const c_int,
    rank: i32,
) -> TfLiteStatus {
    Handle::status(runner, |it| {
        let Signature { subgraph, inputs, .. } = it.signature();
        // SAFETY: the header asks for `rank` sizes.
        let (index, dims) = (find(inputs, name, "input")?, unsafe { slice(dims, rank, "shape")? });
        it.interpreter().with(|session| session.resize(*subgraph, index, dims, true))
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerAllocateTensors(runner: Option<&Runner>) -> TfLiteStatus {
    Handle::status(runner, |it| {
        it.interpreter().with(|session| session.allocate(it.signature().subgraph))
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerInvoke(runner: Option<&Runner>) -> TfLiteStatus {
    Handle::status(runner, |it| {
        it.interpreter().with(|session| session.invoke(it.signature().subgraph))
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteSignatureRunnerCancel(runner: Option<&Runner>) -> TfLiteStatus {
    Handle::status(runner, |it| it.interpreter().cancel())
}
