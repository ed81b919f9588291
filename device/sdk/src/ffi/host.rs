//! The host's functions. They are looked up at run time, since flexlite has them in its executable
//! and TensorFlow in libraries that it keeps out of the global scope. So a plugin links to neither.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;
use std::{mem, slice};

use flexlite_runtime::{Error, ErrorKind, Result};

use super::abi::{self, *};

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        pub struct Host {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        /// Compiles only if the signatures are the header's, and is not linked.
        const _: Host = Host { $($name: abi::$name,)* };

        fn look_up() -> Result<Host, &'static str> {
            Ok(Host { $($name: {
                let address = find(concat!(stringify!($name), "\0")).ok_or(stringify!($name))?;
                // SAFETY: a function of this name has this signature.
                unsafe { mem::transmute::<*mut c_void, unsafe extern "C" fn($($argument),*) $(-> $result)?>(address) }
            },)* })
        }
    };
}

pub type Create = Option<unsafe extern "C" fn(*mut TF_OpKernelConstruction) -> *mut c_void>;
pub type Compute = Option<unsafe extern "C" fn(*mut c_void, *mut TF_OpKernelContext)>;
pub type Destroy = Option<unsafe extern "C" fn(*mut c_void)>;
pub type Infer = Option<unsafe extern "C" fn(*mut TF_ShapeInferenceContext, *mut TF_Status)>;

functions! {
    TF_NewStatus() -> *mut TF_Status;
    TF_DeleteStatus(*mut TF_Status);
    TF_SetStatus(*mut TF_Status, TF_Code, *const c_char);
    TF_GetCode(*const TF_Status) -> TF_Code;
    TF_Message(*const TF_Status) -> *const c_char;
    TF_DeleteBuffer(*mut TF_Buffer);
    TF_DeleteTensor(*mut TF_Tensor);
    TF_TensorType(*const TF_Tensor) -> TF_DataType;
    TF_NumDims(*const TF_Tensor) -> c_int;
    TF_Dim(*const TF_Tensor, c_int) -> i64;
    TF_TensorByteSize(*const TF_Tensor) -> usize;
    TF_TensorData(*const TF_Tensor) -> *mut c_void;
    TF_NewOpDefinitionBuilder(*const c_char) -> *mut TF_OpDefinitionBuilder;
    TF_OpDefinitionBuilderAddAttr(*mut TF_OpDefinitionBuilder, *const c_char);
    TF_OpDefinitionBuilderAddInput(*mut TF_OpDefinitionBuilder, *const c_char);
    TF_OpDefinitionBuilderAddOutput(*mut TF_OpDefinitionBuilder, *const c_char);
    TF_OpDefinitionBuilderSetShapeInferenceFunction(*mut TF_OpDefinitionBuilder, Infer);
    TF_RegisterOpDefinition(*mut TF_OpDefinitionBuilder, *mut TF_Status);
    TF_ShapeInferenceContextSetUnknownShape(*mut TF_ShapeInferenceContext, *mut TF_Status);
    TF_NewKernelBuilder(*const c_char, *const c_char, Create, Compute, Destroy) -> *mut TF_KernelBuilder;
    TF_KernelBuilder_TypeConstraint(*mut TF_KernelBuilder, *const c_char, TF_DataType, *mut TF_Status);
    TF_KernelBuilder_HostMemory(*mut TF_KernelBuilder, *const c_char);
    TF_RegisterKernelBuilder(*const c_char, *mut TF_KernelBuilder, *mut TF_Status);
    TF_OpKernelConstruction_GetNodeDef(*mut TF_OpKernelConstruction, *mut TF_Status) -> *mut TF_Buffer;
    TF_OpKernelConstruction_Failure(*mut TF_OpKernelConstruction, *mut TF_Status);
    TF_OpKernelContext_Failure(*mut TF_OpKernelContext, *mut TF_Status);
    TF_GetStream(*mut TF_OpKernelContext, *mut TF_Status) -> SP_Stream;
    TF_NumInputs(*mut TF_OpKernelContext) -> c_int;
    TF_GetInput(*mut TF_OpKernelContext, c_int, *mut *mut TF_Tensor, *mut TF_Status);
    TF_ExpectedOutputDataType(*mut TF_OpKernelContext, c_int) -> TF_DataType;
    TF_AllocateOutput(*mut TF_OpKernelContext, c_int, TF_DataType, *const i64, c_int, usize, *mut TF_Status) -> *mut TF_Tensor;
    TF_GetNodesToPreserveListSize(*const TF_GrapplerItem, *mut c_int, *mut usize, *mut TF_Status);
    TF_GetNodesToPreserveList(*const TF_GrapplerItem, *mut *mut c_char, *mut usize, c_int, *mut c_void, usize, *mut TF_Status);
}

static HOST: LazyLock<Option<Host>> = LazyLock::new(|| {
    // There may be no way to set a status.
    look_up().inspect_err(|name| eprintln!("a device plugin cannot find its host's {name}")).ok()
});

pub fn is_present() -> bool {
    HOST.is_some()
}

pub fn host() -> &'static Host {
    HOST.as_ref().expect("without a host, no callback is handed out")
}

fn find(name: &str) -> Option<*mut c_void> {
    let loaded = [c"libtensorflow_framework.so.2", c"libtensorflow_cc.so.2"].into_iter();
    // SAFETY: this gives only libraries that are loaded already, so it runs none of their code.
    let open =
        |it: &CStr| unsafe { libc::dlopen(it.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let scopes = loaded.map(open).filter(|it| !it.is_null()).chain([libc::RTLD_DEFAULT]);
    // SAFETY: the scope is open, and the name ends in a zero.
    scopes.map(|scope| unsafe { libc::dlsym(scope, name.as_ptr().cast()) }).find(|it| !it.is_null())
}

/// A `TF_Status` of our own.
pub struct Status(pub *mut TF_Status);

impl Status {
    pub fn new() -> Self {
        // SAFETY: it takes nothing.
        Self(unsafe { (host().TF_NewStatus)() })
    }

    pub fn check(&self) -> Result<()> {
        // SAFETY: the status is alive, and so is its message.
        unsafe {
            let kind = match (host().TF_GetCode)(self.0) {
                TF_OK => return Ok(()),
                TF_RESOURCE_EXHAUSTED => ErrorKind::OutOfMemory,
                _ => ErrorKind::Io,
            };
            Err(Error::new(kind, CStr::from_ptr((host().TF_Message)(self.0)).to_string_lossy()))
        }
    }
}

impl Drop for Status {
    fn drop(&mut self) {
        // SAFETY: it is ours, and is not used again.
        unsafe { (host().TF_DeleteStatus)(self.0) }
    }
}

/// The bytes at an address, which may be null if there are none.
pub unsafe fn bytes<'a>(data: *const c_void, len: usize) -> &'a [u8] {
    // SAFETY: the caller says that they are there.
    if len == 0 { &[] } else { unsafe { slice::from_raw_parts(data.cast(), len) } }
}
