//! The delegate object, and the functions that LiteRT calls.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{ptr, slice};

use flexlite::Result;
use flexlite_bindings::abi::{ERROR, OK, TfLiteStatus};
use flexlite_bindings::caught;

use crate::host::abi::{TfLiteContext, TfLiteDelegate, TfLiteNode, TfLiteRegistration};
use crate::host::{Context, anchor, text};
use crate::settings::Settings;
use crate::state::State;

/// Without this flag, LiteRT takes the delegate away again at the first data-dependent shape.
const ALLOWS_DYNAMIC_TENSORS: i64 = 1;

/// It holds only settings, so any number of interpreters and threads can share it.
#[repr(C)]
struct Delegate {
    base: TfLiteDelegate,
    /// Settings from the environment have nowhere to report a fault until they are used.
    settings: Result<Arc<Settings>>,
}

/// What the node that stands for a partition holds.
struct Kernel {
    state: Arc<Mutex<State>>,
    partition: usize,
}

const KERNEL: TfLiteRegistration = TfLiteRegistration {
    init: None,
    free: Some(free),
    prepare: Some(prepare),
    invoke: Some(invoke),
    profiling_string: ptr::null(),
    builtin_code: 0,
    custom_name: c"flexlite".as_ptr(),
    version: 1,
    registration_external: ptr::null_mut(),
    async_kernel: ptr::null(),
    inplace_operator: 0,
};

/// Makes a delegate, or reports why not and gives null.
///
/// # Safety
/// `keys` and `values` must each point to `count` C strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn tflite_plugin_create_delegate(
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
    report: Option<unsafe extern "C" fn(*const c_char)>,
) -> *mut c_void {
    // LiteRT's Python package passes an `int`, which leaves the upper half undefined.
    let count = usize::try_from(count as c_int).unwrap_or(0);
    let texts = |list: *const *const c_char| match list.is_null() {
        true => Vec::new(),
        // SAFETY: the caller gives so many strings.
        false => unsafe { slice::from_raw_parts(list, count).iter().map(|&it| text(it)).collect() },
    };
    match caught(|| Settings::parse(texts(keys).into_iter().zip(texts(values)))) {
        Ok(settings) => create(Ok(settings)),
        Err(error) => {
            if let Some(report) = report {
                // SAFETY: it reads one C string.
                unsafe { report(message(&error).as_ptr()) };
            }
            ptr::null_mut()
        }
    }
}

/// # Safety
/// `delegate` must be null, or come from this library and not be used again.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn tflite_plugin_destroy_delegate(delegate: *mut c_void) {
    // SAFETY: the caller hands it back.
    unsafe { release::<Delegate>(delegate) }
}

/// A delegate with the options that the environment has.
pub fn from_environment() -> *mut c_void {
    create(caught(Settings::from_environment))
}

fn create(settings: Result<Settings>) -> *mut c_void {
    let base = TfLiteDelegate {
        prepare: Some(take_over),
        flags: ALLOWS_DYNAMIC_TENSORS,
        ..Default::default()
    };
    Box::into_raw(Box::new(Delegate { base, settings: settings.map(Arc::new) })).cast()
}

/// Replaces the Flex ops of one subgraph. LiteRT calls this again if a resize has undone it.
unsafe extern "C" fn take_over(
    context: *mut TfLiteContext,
    delegate: *mut TfLiteDelegate,
) -> TfLiteStatus {
    // SAFETY: LiteRT passes a subgraph's context, and the delegate that has this function.
    let (context, own) = unsafe { (Context::new(context), &*delegate.cast::<Delegate>()) };
    reported(context, || {
        let settings = own.settings.clone()?;
        let shared = anchor::attached(context, || State::new(context, &settings).map(Mutex::new))?;
        let mut state = lock(&shared);
        let (subgraph, editor) = state.edit(context, &settings)?;
        let claimed = editor.plan()?.into_iter().filter(|node| state.claims(node));
        let claimed = Vec::from_iter(claimed.map(|node| node.index));
        for (node, members) in editor.replace(&claimed, KERNEL, delegate)? {
            let partition = state.adopt(subgraph, &node, &members);
            let kernel = Box::new(Kernel { state: shared.clone(), partition });
            editor.equip(&node, Box::into_raw(kernel).cast(), &members)?;
        }
        state.retrace(subgraph, &editor)
    })
}

unsafe extern "C" fn prepare(context: *mut TfLiteContext, node: *mut TfLiteNode) -> TfLiteStatus {
    // SAFETY: LiteRT passes one of this delegate's nodes, with its context.
    unsafe { on_kernel(context, node, State::prepare) }
}

unsafe extern "C" fn invoke(context: *mut TfLiteContext, node: *mut TfLiteNode) -> TfLiteStatus {
    // SAFETY: as in `prepare`.
    unsafe { on_kernel(context, node, State::invoke) }
}

unsafe extern "C" fn free(_: *mut TfLiteContext, kernel: *mut c_void) {
    // SAFETY: LiteRT hands back what the node was equipped with, once.
    unsafe { release::<Kernel>(kernel) }
}

/// # Safety
/// The node must be one that `take_over` made in this context.
unsafe fn on_kernel(
    context: *mut TfLiteContext,
    node: *mut TfLiteNode,
    work: fn(&mut State, usize) -> Result<()>,
) -> TfLiteStatus {
    // SAFETY: such a node has a kernel, unless `take_over` failed before it got one.
    let (context, kernel) =
        unsafe { (Context::new(context), (*node).user_data.cast::<Kernel>().as_ref()) };
    let Some(Kernel { state, partition }) = kernel else { return ERROR };
    reported(context, || work(&mut lock(state), *partition))
}

/// # Safety
/// The pointer must be null, or come from a `Box<T>`.
unsafe fn release<T>(boxed: *mut c_void) {
    if !boxed.is_null() {
        _ = caught(|| {
            // SAFETY: the caller gives up the box.
            drop(unsafe { Box::from_raw(boxed.cast::<T>()) });
            Ok(())
        });
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn reported(context: Context, work: impl FnOnce() -> Result<()>) -> TfLiteStatus {
    let Err(error) = caught(work) else { return OK };
    context.report(&message(&error));
    ERROR
}

/// An error shows control characters escaped, so its text has no zero byte.
fn message(error: &flexlite::Error) -> CString {
    CString::new(format!("flexlite: {error}\n")).unwrap_or_default()
}
