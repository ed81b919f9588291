//! `TfLiteModel`: a verified file, and what has been compiled from it.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use flexlite::{ModelFile, Options, Result};
use flexlite_bindings::{Description, Interpreter, Settings, Source};

use crate::arguments::{Text, slice};
use crate::report::{Callback, Reporter};

pub struct Model {
    description: Arc<Description>,
    source: Source,
    /// The last one, whose weights the next interpreter shares if it has the same settings.
    compiled: Mutex<Option<(Settings, flexlite::Model)>>,
}

impl Model {
    fn new(reporter: Reporter, read: impl FnOnce() -> Result<ModelFile>) -> Option<Box<Self>> {
        let model = reporter.attempt(|| {
            let file = read()?;
            let description = Arc::new(Description::new(&file.schema()?)?);
            Ok(Self { description, source: Source::new(file), compiled: Mutex::default() })
        });
        model.ok().map(Box::new)
    }

    pub fn start(&self, settings: &Settings) -> Result<Interpreter> {
        let mut interpreter = Interpreter::new(self.description.clone(), self.source.clone());
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let model = match compiled.take().filter(|(own, _)| own == settings) {
            Some((_, model)) => model,
            None => interpreter.source.file()?.compile(&settings.options())?,
        };
        interpreter.start(&compiled.insert((settings.clone(), model)).1)?;
        Ok(interpreter)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteModelCreate(data: *const u8, size: usize) -> Option<Box<Model>> {
    // SAFETY: it asks the same of its caller.
    unsafe { TfLiteModelCreateWithErrorReporter(data, size, None, std::ptr::null_mut()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TfLiteModelCreateWithErrorReporter(
    data: *const u8,
    size: usize,
    callback: Callback,
    user_data: *mut c_void,
) -> Option<Box<Model>> {
    // SAFETY: the header asks that the bytes outlive the model and its interpreters.
    let bytes = unsafe { slice(data, size, "model's data") };
    Model::new(Reporter { callback, user_data }, || bytes.map(ModelFile::new))
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelCreateFromFile(path: Text) -> Option<Box<Model>> {
    TfLiteModelCreateFromFileWithErrorReporter(path, None, std::ptr::null_mut())
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelCreateFromFileWithErrorReporter(
    path: Text,
    callback: Callback,
    user_data: *mut c_void,
) -> Option<Box<Model>> {
    Model::new(Reporter { callback, user_data }, || {
        ModelFile::read(path.path()?, &Options::default())
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteModelDelete(_: Option<Box<Model>>) {}
