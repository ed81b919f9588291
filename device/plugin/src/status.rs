//! What crosses the ABI besides tensors: statuses, strings, and structs that the plugin fills.

use std::ffi::{CStr, CString, c_char};
use std::{borrow::Cow, mem::MaybeUninit, ptr};

use flexlite_plugin_abi as abi;
use flexlite_runtime::{Error, ErrorKind, Result, ensure, invalid};

/// A `TF_Status`.
#[derive(Default)]
pub struct Status {
    pub code: abi::TF_Code,
    pub message: Option<CString>,
}

impl Status {
    /// Calls the plugin with a fresh status, and gives what it left there.
    #[inline]
    pub fn of(call: impl FnOnce(*mut abi::TF_Status)) -> Result<()> {
        let mut status = Self::default();
        call((&raw mut status).cast());
        if status.code == abi::TF_OK { Ok(()) } else { Err(status.error()) }
    }

    #[cold]
    pub fn error(&self) -> Error {
        let kind = match self.code {
            abi::TF_INVALID_ARGUMENT | abi::TF_OUT_OF_RANGE => ErrorKind::Invalid,
            abi::TF_UNIMPLEMENTED => ErrorKind::Unsupported,
            abi::TF_RESOURCE_EXHAUSTED => ErrorKind::OutOfMemory,
            _ => ErrorKind::Io,
        };
        match self.message.as_deref().filter(|message| !message.is_empty()) {
            Some(message) => Error::new(kind, message.to_string_lossy()),
            None => Error::new(kind, format_args!("it failed with code {}", self.code)),
        }
    }
}

impl From<&Error> for Status {
    #[cold]
    fn from(error: &Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Unsupported => abi::TF_UNIMPLEMENTED,
            ErrorKind::OutOfMemory => abi::TF_RESOURCE_EXHAUSTED,
            ErrorKind::Usage => abi::TF_NOT_FOUND,
            ErrorKind::Io => abi::TF_INTERNAL,
            _ => abi::TF_INVALID_ARGUMENT,
        };
        // An error is shown with its zero bytes escaped.
        Self { code, message: CString::new(error.to_string()).ok() }
    }
}

/// A C string of the plugin's. Null is the empty one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    /// # Safety
    /// The pointer is null, or a C string that outlives the result.
    pub unsafe fn new(pointer: *const c_char) -> Self {
        Self(pointer)
    }

    pub fn c_str(&self) -> &CStr {
        // SAFETY: a `Text` is made by `new`, or is an argument that the ABI says is a string.
        if self.0.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0) } }
    }

    pub fn get(&self) -> Cow<'_, str> {
        self.c_str().to_string_lossy()
    }
}

/// A struct of the ABI for a plugin to fill. It is never freed, since the plugin may keep its address.
pub struct Shared<T>(*mut T);

// SAFETY: the ABI lets any thread use these structs, and the host only reads them.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Shared<T> {}

impl<T: Copy> Shared<T> {
    /// # Safety
    /// `T` starts with its `struct_size`, and is valid with any of its fields zeroed.
    pub unsafe fn new(value: T, struct_size: usize) -> Self {
        /// A plugin built on newer headers may assign a longer struct.
        #[repr(C)]
        struct WithSlack<T>(T, [usize; 64]);
        let whole = Box::into_raw(Box::new(WithSlack(value, [0; 64])));
        // SAFETY: the first field is the size.
        unsafe { whole.cast::<usize>().write(struct_size) };
        Self(whole.cast())
    }

    pub fn raw(&self) -> *mut T {
        self.0
    }

    /// A copy, with zeros in the fields that its stated size does not reach.
    pub fn read(&self, name: &str) -> Result<T> {
        // SAFETY: the struct lives on, starts with its size, and may have zeros anywhere.
        unsafe {
            let size = self.0.cast::<usize>().read();
            ensure!(size > 0, "the struct_size of {name} is 0");
            let size = size.min(size_of::<T>()).next_multiple_of(size_of::<usize>());
            let mut copy = MaybeUninit::<T>::zeroed();
            ptr::copy(self.0.cast::<u8>(), copy.as_mut_ptr().cast(), size.min(size_of::<T>()));
            Ok(copy.assume_init())
        }
    }
}

/// A [`Shared`] struct of the ABI, given its last field and the fields that do not start as zero.
macro_rules! shared {
    ($struct:ident to $last:ident $(, $field:ident: $value:expr)*) => {{
        let value = abi::$struct { $($field: $value,)* ..Default::default() };
        // SAFETY: every struct of the ABI that has a last field starts with its size.
        unsafe { $crate::status::Shared::new(value, abi::end_of!(abi::$struct, $last)) }
    }};
}
pub(crate) use shared;

/// A callback that cannot be done without.
pub fn required<F>(callback: Option<F>, name: &str) -> Result<F> {
    callback.ok_or_else(|| invalid!("the callback {name} is missing"))
}

/// Calls a member of a table whose last parameter is a status. An error names the member.
macro_rules! call {
    ($table:expr, $name:ident($($argument:expr),*)) => {
        $crate::status::required($table.$name, stringify!($name)).and_then(|callback| {
            $crate::status::Status::of(|status| callback($($argument,)* status))
                .map_err(|error| error.within(stringify!($name)))
        })
    };
}
pub(crate) use call;
