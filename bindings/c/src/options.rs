//! `TfLiteInterpreterOptions`, with flexlite's own additions.

use std::{ffi::c_void, time::Duration};

use flexlite::Result;
use flexlite_bindings::abi::TfLiteStatus;
use flexlite_bindings::{Settings, misuse};

use crate::arguments::{Text, present};
use crate::report::{Callback, Reporter};

pub const NO_DELEGATES: &str =
    "flexlite cannot use TFLite's delegates, and needs none for Flex ops";

#[derive(Clone, Default)]
pub struct Options {
    pub settings: Settings,
    pub reporter: Reporter,
    pub can_cancel: bool,
    pub timeout: Option<Duration>,
    pub has_delegate: bool,
    pub uses_nnapi: bool,
}

fn change(
    options: Option<&mut Options>,
    work: impl FnOnce(&mut Options) -> Result<()>,
) -> TfLiteStatus {
    let reporter = options.as_ref().map(|options| options.reporter).unwrap_or_default();
    reporter.status(|| work(present(options, "options object")?))
}

fn set(options: Option<&mut Options>, work: impl FnOnce(&mut Options)) -> TfLiteStatus {
    change(options, |options| {
        work(options);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsCreate() -> Box<Options> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsCopy(options: Option<&Options>) -> Option<Box<Options>> {
    options.cloned().map(Box::new)
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsDelete(_: Option<Box<Options>>) {}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetNumThreads(options: Option<&mut Options>, count: i32) {
    set(options, |it| it.settings.threads = usize::try_from(count).ok().filter(|&count| count > 0));
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsAddDelegate(options: Option<&mut Options>, _: *mut c_void) {
    set(options, |it| it.has_delegate = true);
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetUseNNAPI(options: Option<&mut Options>, is_on: bool) {
    set(options, |it| it.uses_nnapi = is_on);
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsSetErrorReporter(
    options: Option<&mut Options>,
    callback: Callback,
    user_data: *mut c_void,
) {
    set(options, |it| it.reporter = Reporter { callback, user_data });
}

#[unsafe(no_mangle)]
extern "C" fn TfLiteInterpreterOptionsEnableCancellation(
    options: Option<&mut Options>,
    is_on: bool,
) -> TfLiteStatus {
    set(options, |it| it.can_cancel = is_on)
}

#[unsafe(no_mangle)]
extern "C" fn FlexliteOptionsSetTimeout(
    options: Option<&mut Options>,
    seconds: f64,
) -> TfLiteStatus {
    change(options, |it| {
        let timeout = Duration::try_from_secs_f64(seconds);
        let timeout =
            timeout.map_err(|_| misuse!("a timeout of {seconds} seconds is out of range"))?;
        it.timeout = Some(timeout).filter(|timeout| !timeout.is_zero());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn FlexliteOptionsSetMemoryLimit(
    options: Option<&mut Options>,
    bytes: usize,
) -> TfLiteStatus {
    set(options, |it| it.settings.memory_limit = Some(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn FlexliteOptionsAllowDir(options: Option<&mut Options>, path: Text) -> TfLiteStatus {
    change(options, |it| path.path().map(|path| it.settings.folders.push(path)))
}

#[unsafe(no_mangle)]
extern "C" fn FlexliteOptionsAddPlugins(options: Option<&mut Options>, path: Text) -> TfLiteStatus {
    change(options, |it| path.path().map(|path| it.settings.plugins.push(path)))
}

#[unsafe(no_mangle)]
extern "C" fn FlexliteOptionsSetDevice(options: Option<&mut Options>, name: Text) -> TfLiteStatus {
    change(options, |it| {
        it.settings.device = Some(name.get("device's name")?.to_string_lossy().into());
        Ok(())
    })
}
