//! Opens a plugin's library in a process that has no TensorFlow.

use std::ffi::{c_char, c_int, c_void};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::{fs::File, io, io::Write, path::Path, sync::OnceLock};

use flexlite_runtime::{Error, ErrorKind, Result};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

use crate::{api, status::Text};

/// The libraries that plugins name as needed. `STAND_IN` is built under the first, the longest.
const TENSORFLOW: [&str; 3] =
    ["_pywrap_tensorflow_internal.so", "libtensorflow_framework.so.2", "libtensorflow_cc.so.2"];
const STAND_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stand_in.so"));
/// The `TF_*` names. They would capture a real TensorFlow's calls, so only plugins bring them in.
const EXPORTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/exports.so"));

/// Opens a library for good, and gives its handle, which is the same each time. Every import is bound
/// now, since one that failed later would end the process.
pub fn open(path: &Path) -> Result<(usize, &'static Library)> {
    static PREPARED: OnceLock<Result<()>> = OnceLock::new();
    PREPARED.get_or_init(stand_in_for_tensorflow).clone()?;
    // SAFETY: the user has asked for this library's code to run.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
    let handle = library.map_err(|error| explain(&error.to_string(), path))?.into_raw();
    // SAFETY: the handle has just come from a `Library`.
    Ok((handle.addr(), Box::leak(Box::new(unsafe { Library::from_raw(handle) }))))
}

/// Whether an LLVM is in the process's global scope, as after Intel's plugin has loaded. Mesa's Vulkan
/// drivers would call into it in place of their own, and abort.
pub fn has_global_llvm() -> bool {
    // SAFETY: the symbol is not used.
    unsafe { Library::this().get::<*const ()>(b"LLVMAddAttributeAtIndex\0") }.is_ok()
}

fn explain(message: &str, path: &Path) -> Error {
    let message = message.strip_prefix(&format!("{}: ", path.display())).unwrap_or(message);
    let symbol = message.split_once("undefined symbol: ").map_or("", |(_, symbol)| symbol);
    let hint = if symbol.starts_with("TF") {
        "; flexlite does not have that function"
    } else if ["tensorflow", "tsl", "absl", "Absl", "protobuf"].iter().any(|it| symbol.contains(it))
    {
        "; it uses TensorFlow's C++ internals, and only the C API for plugins can be provided"
    } else {
        ""
    };
    Error::new(ErrorKind::Unsupported, format_args!("it cannot be loaded: {message}{hint}"))
}

/// Makes the process export the `TF_*` functions, and points them at ours.
fn export_api() -> io::Result<()> {
    type Bind = unsafe extern "C" fn(extern "C" fn(Text) -> *const c_void);
    let exports = open_image(EXPORTS, RTLD_GLOBAL)?;
    // SAFETY: `exports.c` defines the function, with this type.
    unsafe { exports.get::<Bind>(b"TF_FlexliteBind\0").map_err(io::Error::other)?(api::find) };
    Ok(())
}

fn stand_in_for_tensorflow() -> Result<()> {
    for name in TENSORFLOW {
        // SAFETY: with this flag nothing is loaded, so no code runs.
        if unsafe { Library::open(Some(name), RTLD_NOW | libc::RTLD_NOLOAD) }.is_ok() {
            let cause = "plugins cannot be loaded in a process that has TensorFlow";
            return Err(Error::new(ErrorKind::Usage, cause));
        }
    }
    let result = export_api().and_then(|()| TENSORFLOW.into_iter().try_for_each(stand_in));
    result.map_err(|error| Error::new(ErrorKind::Io, error).within("standing in for TensorFlow"))
}

/// The loader takes an open library of this soname for any that is needed by that name.
fn stand_in(name: &str) -> io::Result<()> {
    let (mut image, built_as) = (STAND_IN.to_vec(), TENSORFLOW[0].as_bytes());
    let at = image.windows(built_as.len()).position(|part| part == built_as);
    let soname = &mut image[at.expect("it is built under that name")..][..built_as.len()];
    soname.fill(0);
    soname[..name.len()].copy_from_slice(name.as_bytes());
    open_image(&image, RTLD_LOCAL).map(drop)
}

/// Opens one of our own libraries for good.
fn open_image(image: &[u8], scope: c_int) -> io::Result<&'static Library> {
    let label: *const c_char = c"tensorflow stand-in".as_ptr();
    // SAFETY: the label is a C string, and nothing else owns the new descriptor.
    let mut file = match unsafe { libc::memfd_create(label, libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    file.write_all(image)?;
    // It stays open, since the loader would take the next file of this path for the same library.
    let path = format!("/proc/self/fd/{}", file.into_raw_fd());
    // SAFETY: the library has no code that runs on loading.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | scope) };
    Ok(Box::leak(Box::new(library.map_err(io::Error::other)?)))
}
