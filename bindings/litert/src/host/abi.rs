//! The layouts that LiteRT shows to a delegate, besides those of tensors.

use std::ffi::{c_char, c_int, c_void};

use flexlite_bindings::abi::{TfLiteAllocationType, TfLiteIntArray, TfLiteStatus, TfLiteTensor};

/// The memory belongs to the caller, or to the node that calls the subgraph.
pub const CUSTOM: TfLiteAllocationType = 6;
pub const NON_CPU: TfLiteAllocationType = 8;

/// A function that this delegate has no use for.
type Unused = *const c_void;
type Context = *mut TfLiteContext;
pub type Reporter = unsafe extern "C" fn(Context, *const c_char, ...);

#[repr(C)]
pub struct TfLiteContext {
    pub tensors_size: usize,
    pub get_execution_plan: unsafe extern "C" fn(Context, *mut *mut TfLiteIntArray) -> TfLiteStatus,
    pub tensors: *mut TfLiteTensor,
    subgraph: *mut c_void,
    pub resize_tensor:
        unsafe extern "C" fn(Context, *mut TfLiteTensor, *mut TfLiteIntArray) -> TfLiteStatus,
    pub report_error: Reporter,
    pub add_tensors: unsafe extern "C" fn(Context, c_int, *mut c_int) -> TfLiteStatus,
    pub get_node_and_registration: unsafe extern "C" fn(
        Context,
        c_int,
        *mut *mut TfLiteNode,
        *mut *mut TfLiteRegistration,
    ) -> TfLiteStatus,
    pub replace_node_subsets: unsafe extern "C" fn(
        Context,
        TfLiteRegistration,
        *const TfLiteIntArray,
        *mut TfLiteDelegate,
    ) -> TfLiteStatus,
    pub recommended_num_threads: c_int,
    external_contexts: [Unused; 2],
    allow_fp32_relax_to_fp16: bool,
    profiler: *mut c_void,
    for_microcontrollers: [Unused; 5],
    pub preview_partitioning: unsafe extern "C" fn(
        Context,
        *const TfLiteIntArray,
        *mut *mut TfLiteDelegateParams,
        *mut c_int,
    ) -> TfLiteStatus,
    get_tensor: [Unused; 2],
    get_model_metadata: Unused,
    pub acquire_subgraph_context:
        unsafe extern "C" fn(Context, c_int, *mut Context) -> TfLiteStatus,
    pub release_subgraph_context: unsafe extern "C" fn(Context, c_int) -> TfLiteStatus,
}

#[repr(C)]
pub struct TfLiteNode {
    pub inputs: *mut TfLiteIntArray,
    pub outputs: *mut TfLiteIntArray,
    intermediates: *mut TfLiteIntArray,
    temporaries: *mut TfLiteIntArray,
    pub user_data: *mut c_void,
    pub builtin_data: *mut c_void,
    pub custom_initial_data: *const c_void,
    pub custom_initial_data_size: c_int,
    pub delegate: *mut TfLiteDelegate,
    pub might_have_side_effect: bool,
}

#[repr(C)]
pub struct TfLiteRegistration {
    pub init: Option<unsafe extern "C" fn(Context, *const c_char, usize) -> *mut c_void>,
    pub free: Option<unsafe extern "C" fn(Context, *mut c_void)>,
    pub prepare: Option<unsafe extern "C" fn(Context, *mut TfLiteNode) -> TfLiteStatus>,
    pub invoke: Option<unsafe extern "C" fn(Context, *mut TfLiteNode) -> TfLiteStatus>,
    pub profiling_string: Unused,
    pub builtin_code: i32,
    pub custom_name: *const c_char,
    pub version: c_int,
    pub registration_external: *mut c_void,
    pub async_kernel: Unused,
    pub inplace_operator: u64,
}

#[repr(C)]
#[derive(Default)]
pub struct TfLiteDelegate {
    pub data: *mut c_void,
    pub prepare: Option<unsafe extern "C" fn(Context, *mut Self) -> TfLiteStatus>,
    pub copy_buffer_handle: [Unused; 2],
    pub free_buffer_handle: Option<unsafe extern "C" fn(Context, *mut Self, *mut c_int)>,
    pub flags: i64,
    pub opaque_delegate_builder: *mut c_void,
}

/// The `builtin_data` of a node that stands for a partition.
#[repr(C)]
pub struct TfLiteDelegateParams {
    delegate: *mut TfLiteDelegate,
    pub nodes_to_replace: *mut TfLiteIntArray,
    input_tensors: *mut TfLiteIntArray,
    pub output_tensors: *mut TfLiteIntArray,
}

#[repr(C)]
pub struct TfLiteVarHandleParams {
    pub container: *const c_char,
    pub shared_name: *const c_char,
}

/// The start of it.
#[repr(C)]
pub struct TfLiteStablehloCompositeParams {
    name: *const c_char,
    pub subgraph_index: i32,
}

#[repr(C)]
pub struct TfLiteStablehloCaseParams {
    pub branch_subgraph_indices: [i32; 20],
    pub num_branches: u32,
}
