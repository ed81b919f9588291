//! `TfLiteInterpreter`.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use flexlite::runtime::unsupported;
use flexlite::{Canceller, Result};
use flexlite_bindings::abi::TfLiteStatus;
use flexlite_bindings::{Description, Subgraph, misuse};

use crate::arguments::{item, present, slice};
use crate::options::{NO_DELEGATES, Options};
use crate::{mirror::Mirror, model::Model, report::Reporter, session::Session};

pub struct Interpreter {
    pub description: Arc<Description>,
    reporter: Reporter,
    canceller: Option<Canceller>,
    /// Functions that take a `const` interpreter may change it.
    session: Mutex<Session>,
}

impl Interpreter {
    fn new(model: &Model, options: &Options) -> Result<Self> {
        if options.has_delegate || options.uses_nnapi {
            let asked =
                if options.has_delegate { "TfLiteInterpreterOptionsAddDelegate" } else { "NNAPI" };
            return Err(unsupported!("{asked}: {NO_DELEGATES}"));
        }
        let mut interpreter = model.start(&options.settings)?;
        let engine = interpreter.engine().expect("it has been started");
        engine.set_timeout(options.timeout);
        Ok(Self {
            canceller: options.can_cancel.then(|| engine.canceller()),
            description: interpreter.description.clone(),
            reporter: options.reporter,
            session: Mutex::new(Session::new(interpreter, options.reporter)),
        })
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        work(&mut self.session.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn cancel(&self) -> Result<()> {
        let is_off = || misuse!("cancelling needs TfLiteInterpreterOptionsEnableCancellation");
        self.canceller.as_ref().map(Canceller::cancel).ok_or_else(is_off)
    }

    fn main(&self) -> &Subgraph {
        &self.description.subgraphs[0]
    }
}

/// An object that C calls functions on, which may be null.
pub trait Handle: Sized {
    const NAME: &str;

    fn reporter(&self) -> Reporter;

    fn status(this: Option<&Self>, work: impl FnOnce(&Self) -> Result<()>) -> TfLiteStatus {
        this.map(Self::reporter).unwrap_or_default().status(|| work(present(this, Self::NAME)?))
    }

    fn value<T>(this: Option<&Self>, work: impl FnOnce(&Self) -> Result<T>) -> Option<T> {
        this.map(Self::reporter)
            .unwrap_or_default()
            .attempt(|| work(present(this, Self::NAME)?))
            .ok()
    }
}

impl Handle for Interpreter {
    const NAME: &str = "interpreter";

    fn reporter(&self) -> Reporter {
        self.reporter
    }
}

fn count(interpreter: Option<&Interpreter>, list: fn(&Subgraph) -> &[i32]) -> i32 {
    Handle::value(interpreter, |it| Ok(list(it.main()).len() as i32)).unwrap_or(0)
}

fn tensor(
    interpreter: Option<&Interpreter>,
    index: impl FnOnce(&Subgraph) -> Result<i32>,
) -> *mut Mirror {
    let find = |it: &Interpreter| it.with(|session| session.tensor(0, index(it.main())?));
    Handle::value(interpreter, find).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCreate(
    model: Option<&Model>,
    options: Option<&Options>,
) -> Option<Box<Interpreter>> {
    let options = options.cloned().unwrap_or_default();
    let interpreter =
        options.reporter.attempt(|| Interpreter::new(present(model, "model")?, &options));
    interpreter.ok().map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterDelete(interpreter: Option<Box<Interpreter>>) {
    // A driver's teardown is the only part that can fail.
    Reporter::default().status(|| {
        drop(interpreter);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetInputTensorCount(interpreter: Option<&Interpreter>) -> i32 {
    count(interpreter, |main| &main.inputs)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetOutputTensorCount(interpreter: Option<&Interpreter>) -> i32 {
    count(interpreter, |main| &main.outputs)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetVariableTensorCount(interpreter: Option<&Interpreter>) -> i32 {
    count(interpreter, |main| &main.variables)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterInputTensorIndices(
    interpreter: Option<&Interpreter>,
) -> *const c_int {
    Handle::value(interpreter, |it| Ok(it.main().inputs.as_ptr())).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOutputTensorIndices(
    interpreter: Option<&Interpreter>,
) -> *const c_int {
    Handle::value(interpreter, |it| Ok(it.main().outputs.as_ptr())).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetInputTensorIndex(
    interpreter: Option<&Interpreter>,
    position: i32,
) -> i32 {
    Handle::value(interpreter, |it| item(&it.main().inputs, position, "input").copied())
        .unwrap_or(-1)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetOutputTensorIndex(
    interpreter: Option<&Interpreter>,
    position: i32,
) -> i32 {
    Handle::value(interpreter, |it| item(&it.main().outputs, position, "output").copied())
        .unwrap_or(-1)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetInputTensor(
    interpreter: Option<&Interpreter>,
    position: i32,
) -> *mut Mirror {
    tensor(interpreter, |main| item(&main.inputs, position, "input").copied())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetOutputTensor(
    interpreter: Option<&Interpreter>,
    position: i32,
) -> *mut Mirror {
    tensor(interpreter, |main| item(&main.outputs, position, "output").copied())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetVariableTensor(
    interpreter: Option<&Interpreter>,
    position: i32,
) -> *mut Mirror {
    tensor(interpreter, |main| item(&main.variables, position, "variable").copied())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterGetTensor(
    interpreter: Option<&Interpreter>,
    index: c_int,
) -> *mut Mirror {
    tensor(interpreter, |_| Ok(index))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteInterpreterResizeInputTensor(
    interpreter: Option<&Interpreter>,
    position: i32,
    dims: *const c_int,
    rank: i32,
) -> TfLiteStatus {
    Handle::status(interpreter, |it| {
        let index = *item(&it.main().inputs, position, "input")?;
        // SAFETY: the header asks for `rank` sizes.
        let dims = unsafe { slice(dims, rank, "shape")? };
        it.with(|session| session.resize(0, index, dims, false))
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterAllocateTensors(interpreter: Option<&Interpreter>) -> TfLiteStatus {
    Handle::status(interpreter, |it| it.with(|session| session.allocate(0)))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterInvoke(interpreter: Option<&Interpreter>) -> TfLiteStatus {
    Handle::status(interpreter, |it| it.with(|session| session.invoke(0)))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterCancel(interpreter: Option<&Interpreter>) -> TfLiteStatus {
    Handle::status(interpreter, Interpreter::cancel)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterResetVariableTensors(
    interpreter: Option<&Interpreter>,
) -> TfLiteStatus {
    Handle::status(interpreter, |it| it.with(Session::reset_variables))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterModifyGraphWithDelegate(
    interpreter: Option<&Interpreter>,
    _: *mut c_void,
) -> TfLiteStatus {
    Handle::status(interpreter, |_| Err(unsupported!("{NO_DELEGATES}")))
}
