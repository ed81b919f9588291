// Written by tools/generate_plugin_abi.py. Do not edit.

use core::ffi;

pub type TF_Bool = ffi::c_uchar;
pub const TF_OK: TF_Code = 0;
pub const TF_CANCELLED: TF_Code = 1;
pub const TF_UNKNOWN: TF_Code = 2;
pub const TF_INVALID_ARGUMENT: TF_Code = 3;
pub const TF_DEADLINE_EXCEEDED: TF_Code = 4;
pub const TF_NOT_FOUND: TF_Code = 5;
pub const TF_ALREADY_EXISTS: TF_Code = 6;
pub const TF_PERMISSION_DENIED: TF_Code = 7;
pub const TF_RESOURCE_EXHAUSTED: TF_Code = 8;
pub const TF_FAILED_PRECONDITION: TF_Code = 9;
pub const TF_ABORTED: TF_Code = 10;
pub const TF_OUT_OF_RANGE: TF_Code = 11;
pub const TF_UNIMPLEMENTED: TF_Code = 12;
pub const TF_INTERNAL: TF_Code = 13;
pub const TF_UNAVAILABLE: TF_Code = 14;
pub const TF_DATA_LOSS: TF_Code = 15;
pub const TF_UNAUTHENTICATED: TF_Code = 16;
pub type TF_Code = ffi::c_uint;
pub const TF_INFO: TF_LogLevel = 0;
pub const TF_WARNING: TF_LogLevel = 1;
pub const TF_ERROR: TF_LogLevel = 2;
pub const TF_FATAL: TF_LogLevel = 3;
pub type TF_LogLevel = ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_Status {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_Buffer {
    pub data: *const ffi::c_void,
    pub length: usize,
    pub data_deallocator: Option<unsafe extern "C" fn(data: *mut ffi::c_void, length: usize)>,
}
impl Default for TF_Buffer {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_StringView {
    pub data: *const ffi::c_char,
    pub len: usize,
}
impl Default for TF_StringView {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const TF_FLOAT: TF_DataType = 1;
pub const TF_DOUBLE: TF_DataType = 2;
pub const TF_INT32: TF_DataType = 3;
pub const TF_UINT8: TF_DataType = 4;
pub const TF_INT16: TF_DataType = 5;
pub const TF_INT8: TF_DataType = 6;
pub const TF_STRING: TF_DataType = 7;
pub const TF_COMPLEX64: TF_DataType = 8;
pub const TF_INT64: TF_DataType = 9;
pub const TF_BOOL: TF_DataType = 10;
pub const TF_QINT8: TF_DataType = 11;
pub const TF_QUINT8: TF_DataType = 12;
pub const TF_QINT32: TF_DataType = 13;
pub const TF_BFLOAT16: TF_DataType = 14;
pub const TF_QINT16: TF_DataType = 15;
pub const TF_QUINT16: TF_DataType = 16;
pub const TF_UINT16: TF_DataType = 17;
pub const TF_COMPLEX128: TF_DataType = 18;
pub const TF_HALF: TF_DataType = 19;
pub const TF_RESOURCE: TF_DataType = 20;
pub const TF_VARIANT: TF_DataType = 21;
pub const TF_UINT32: TF_DataType = 22;
pub const TF_UINT64: TF_DataType = 23;
pub const TF_FLOAT8_E5M2: TF_DataType = 24;
pub const TF_FLOAT8_E4M3FN: TF_DataType = 25;
pub const TF_INT4: TF_DataType = 29;
pub const TF_UINT4: TF_DataType = 30;
pub type TF_DataType = ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_Tensor {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct TF_AllocatorAttributes {
    pub struct_size: usize,
    pub on_host: TF_Bool,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_Stream_st {
    _unused: [u8; 0],
}
pub type SP_Stream = *mut SP_Stream_st;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_Event_st {
    _unused: [u8; 0],
}
pub type SP_Event = *mut SP_Event_st;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_Timer_st {
    _unused: [u8; 0],
}
pub type SP_Timer = *mut SP_Timer_st;
pub type SE_StatusCallbackFn =
    Option<unsafe extern "C" fn(arg: *mut ffi::c_void, status: *mut TF_Status)>;
pub const SE_EVENT_UNKNOWN: SE_EventStatus = 0;
pub const SE_EVENT_ERROR: SE_EventStatus = 1;
pub const SE_EVENT_PENDING: SE_EventStatus = 2;
pub const SE_EVENT_COMPLETE: SE_EventStatus = 3;
pub type SE_EventStatus = ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_TimerFns {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub nanoseconds: Option<unsafe extern "C" fn(timer: SP_Timer) -> u64>,
}
impl Default for SP_TimerFns {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Default, Copy, Clone)]
pub struct SP_AllocatorStats {
    pub struct_size: usize,
    pub num_allocs: i64,
    pub bytes_in_use: i64,
    pub peak_bytes_in_use: i64,
    pub largest_alloc_size: i64,
    pub has_bytes_limit: i8,
    pub bytes_limit: i64,
    pub bytes_reserved: i64,
    pub peak_bytes_reserved: i64,
    pub has_bytes_reservable_limit: i8,
    pub bytes_reservable_limit: i64,
    pub largest_free_block_bytes: i64,
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_DeviceMemoryBase {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub opaque: *mut ffi::c_void,
    pub size: u64,
    pub payload: u64,
}
impl Default for SP_DeviceMemoryBase {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_Device {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub ordinal: i32,
    pub device_handle: *mut ffi::c_void,
    pub hardware_name: *const ffi::c_char,
    pub device_vendor: *const ffi::c_char,
    pub pci_bus_id: *const ffi::c_char,
}
impl Default for SP_Device {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_DeviceFns {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub get_numa_node: Option<unsafe extern "C" fn(device: *const SP_Device) -> i32>,
    pub get_memory_bandwidth: Option<unsafe extern "C" fn(device: *const SP_Device) -> i64>,
    pub get_gflops: Option<unsafe extern "C" fn(device: *const SP_Device) -> f64>,
}
impl Default for SP_DeviceFns {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_StreamExecutor {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub allocate: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            size: u64,
            space: i64,
            memory: *mut SP_DeviceMemoryBase,
        ),
    >,
    pub deallocate:
        Option<unsafe extern "C" fn(device: *const SP_Device, memory: *mut SP_DeviceMemoryBase)>,
    pub host_memory_allocate:
        Option<unsafe extern "C" fn(device: *const SP_Device, size: u64) -> *mut ffi::c_void>,
    pub host_memory_deallocate:
        Option<unsafe extern "C" fn(device: *const SP_Device, memory: *mut ffi::c_void)>,
    pub unified_memory_allocate:
        Option<unsafe extern "C" fn(device: *const SP_Device, size: u64) -> *mut ffi::c_void>,
    pub unified_memory_deallocate:
        Option<unsafe extern "C" fn(device: *const SP_Device, memory: *mut ffi::c_void)>,
    pub get_allocator_stats: Option<
        unsafe extern "C" fn(device: *const SP_Device, stats: *mut SP_AllocatorStats) -> TF_Bool,
    >,
    pub device_memory_usage: Option<
        unsafe extern "C" fn(device: *const SP_Device, free: *mut i64, total: *mut i64) -> TF_Bool,
    >,
    pub create_stream: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: *mut SP_Stream,
            status: *mut TF_Status,
        ),
    >,
    pub destroy_stream: Option<unsafe extern "C" fn(device: *const SP_Device, stream: SP_Stream)>,
    pub create_stream_dependency: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            dependent: SP_Stream,
            other: SP_Stream,
            status: *mut TF_Status,
        ),
    >,
    pub get_stream_status: Option<
        unsafe extern "C" fn(device: *const SP_Device, stream: SP_Stream, status: *mut TF_Status),
    >,
    pub create_event: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            event: *mut SP_Event,
            status: *mut TF_Status,
        ),
    >,
    pub destroy_event: Option<unsafe extern "C" fn(device: *const SP_Device, event: SP_Event)>,
    pub get_event_status:
        Option<unsafe extern "C" fn(device: *const SP_Device, event: SP_Event) -> SE_EventStatus>,
    pub record_event: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            event: SP_Event,
            status: *mut TF_Status,
        ),
    >,
    pub wait_for_event: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            event: SP_Event,
            status: *mut TF_Status,
        ),
    >,
    pub create_timer: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            timer: *mut SP_Timer,
            status: *mut TF_Status,
        ),
    >,
    pub destroy_timer: Option<unsafe extern "C" fn(device: *const SP_Device, timer: SP_Timer)>,
    pub start_timer: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            timer: SP_Timer,
            status: *mut TF_Status,
        ),
    >,
    pub stop_timer: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            timer: SP_Timer,
            status: *mut TF_Status,
        ),
    >,
    pub memcpy_dtoh: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            to: *mut ffi::c_void,
            from: *const SP_DeviceMemoryBase,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub memcpy_htod: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            to: *mut SP_DeviceMemoryBase,
            from: *const ffi::c_void,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub memcpy_dtod: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            to: *mut SP_DeviceMemoryBase,
            from: *const SP_DeviceMemoryBase,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub sync_memcpy_dtoh: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            to: *mut ffi::c_void,
            from: *const SP_DeviceMemoryBase,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub sync_memcpy_htod: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            to: *mut SP_DeviceMemoryBase,
            from: *const ffi::c_void,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub sync_memcpy_dtod: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            to: *mut SP_DeviceMemoryBase,
            from: *const SP_DeviceMemoryBase,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub block_host_for_event: Option<
        unsafe extern "C" fn(device: *const SP_Device, event: SP_Event, status: *mut TF_Status),
    >,
    pub block_host_until_done: Option<
        unsafe extern "C" fn(device: *const SP_Device, stream: SP_Stream, status: *mut TF_Status),
    >,
    pub synchronize_all_activity:
        Option<unsafe extern "C" fn(device: *const SP_Device, status: *mut TF_Status)>,
    pub mem_zero: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            memory: *mut SP_DeviceMemoryBase,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub memset: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            memory: *mut SP_DeviceMemoryBase,
            pattern: u8,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub memset32: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            memory: *mut SP_DeviceMemoryBase,
            pattern: u32,
            size: u64,
            status: *mut TF_Status,
        ),
    >,
    pub host_callback: Option<
        unsafe extern "C" fn(
            device: *const SP_Device,
            stream: SP_Stream,
            callback: SE_StatusCallbackFn,
            arg: *mut ffi::c_void,
        ) -> TF_Bool,
    >,
}
impl Default for SP_StreamExecutor {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SE_CreateDeviceParams {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub ordinal: i32,
    pub device: *mut SP_Device,
}
impl Default for SE_CreateDeviceParams {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SE_CreateDeviceFnsParams {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub device_fns: *mut SP_DeviceFns,
}
impl Default for SE_CreateDeviceFnsParams {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SE_CreateStreamExecutorParams {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub stream_executor: *mut SP_StreamExecutor,
}
impl Default for SE_CreateStreamExecutorParams {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_Platform {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub name: *const ffi::c_char,
    pub type_: *const ffi::c_char,
    pub supports_unified_memory: TF_Bool,
    pub use_bfc_allocator: TF_Bool,
    pub force_memory_growth: TF_Bool,
}
impl Default for SP_Platform {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SP_PlatformFns {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub get_device_count: Option<
        unsafe extern "C" fn(
            platform: *const SP_Platform,
            count: *mut ffi::c_int,
            status: *mut TF_Status,
        ),
    >,
    pub create_device: Option<
        unsafe extern "C" fn(
            platform: *const SP_Platform,
            params: *mut SE_CreateDeviceParams,
            status: *mut TF_Status,
        ),
    >,
    pub destroy_device:
        Option<unsafe extern "C" fn(platform: *const SP_Platform, device: *mut SP_Device)>,
    pub create_device_fns: Option<
        unsafe extern "C" fn(
            platform: *const SP_Platform,
            params: *mut SE_CreateDeviceFnsParams,
            status: *mut TF_Status,
        ),
    >,
    pub destroy_device_fns:
        Option<unsafe extern "C" fn(platform: *const SP_Platform, fns: *mut SP_DeviceFns)>,
    pub create_stream_executor: Option<
        unsafe extern "C" fn(
            platform: *const SP_Platform,
            params: *mut SE_CreateStreamExecutorParams,
            status: *mut TF_Status,
        ),
    >,
    pub destroy_stream_executor: Option<
        unsafe extern "C" fn(platform: *const SP_Platform, executor: *mut SP_StreamExecutor),
    >,
    pub create_timer_fns: Option<
        unsafe extern "C" fn(
            platform: *const SP_Platform,
            fns: *mut SP_TimerFns,
            status: *mut TF_Status,
        ),
    >,
    pub destroy_timer_fns:
        Option<unsafe extern "C" fn(platform: *const SP_Platform, fns: *mut SP_TimerFns)>,
}
impl Default for SP_PlatformFns {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct SE_PlatformRegistrationParams {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub major_version: i32,
    pub minor_version: i32,
    pub patch_version: i32,
    pub platform: *mut SP_Platform,
    pub platform_fns: *mut SP_PlatformFns,
    pub destroy_platform: Option<unsafe extern "C" fn(platform: *mut SP_Platform)>,
    pub destroy_platform_fns: Option<unsafe extern "C" fn(fns: *mut SP_PlatformFns)>,
}
impl Default for SE_PlatformRegistrationParams {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_OpDefinitionBuilder {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_ShapeInferenceContext {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_ShapeHandle {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_KernelBuilder {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_OpKernelConstruction {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_OpKernelContext {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_AsyncOpKernelDoneCallback {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_GrapplerItem {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_GraphProperties {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_FunctionLibraryDefinition {
    _unused: [u8; 0],
}
pub const TF_TriState_Default: TF_TriState = 0;
pub const TF_TriState_Off: TF_TriState = 1;
pub const TF_TriState_On: TF_TriState = 2;
pub type TF_TriState = ffi::c_uint;
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TP_OptimizerConfigs {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub disable_model_pruning: TF_TriState,
    pub implementation_selector: TF_TriState,
    pub function_optimization: TF_TriState,
    pub common_subgraph_elimination: TF_TriState,
    pub arithmetic_optimization: TF_TriState,
    pub debug_stripper: TF_TriState,
    pub constant_folding: TF_TriState,
    pub shape_optimization: TF_TriState,
    pub auto_mixed_precision: TF_TriState,
    pub auto_mixed_precision_onednn_bfloat16: TF_TriState,
    pub auto_mixed_precision_mkl: TF_TriState,
    pub pin_to_host_optimization: TF_TriState,
    pub layout_optimizer: TF_TriState,
    pub remapping: TF_TriState,
    pub loop_optimization: TF_TriState,
    pub dependency_optimization: TF_TriState,
    pub auto_parallel: TF_TriState,
    pub memory_optimization: TF_TriState,
    pub scoped_allocator_optimization: TF_TriState,
}
impl Default for TP_OptimizerConfigs {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TP_Optimizer {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub create_func: Option<unsafe extern "C" fn() -> *mut ffi::c_void>,
    pub optimize_func: Option<
        unsafe extern "C" fn(
            optimizer: *mut ffi::c_void,
            graph: *const TF_Buffer,
            item: *const TF_GrapplerItem,
            optimized: *mut TF_Buffer,
            status: *mut TF_Status,
        ),
    >,
    pub destroy_func: Option<unsafe extern "C" fn(optimizer: *mut ffi::c_void)>,
}
impl Default for TP_Optimizer {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TP_OptimizerRegistrationParams {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub major_version: i32,
    pub minor_version: i32,
    pub patch_version: i32,
    pub device_type: *const ffi::c_char,
    pub optimizer_configs: *mut TP_OptimizerConfigs,
    pub optimizer: *mut TP_Optimizer,
}
impl Default for TP_OptimizerRegistrationParams {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TP_Profiler {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub device_type: *const ffi::c_char,
}
impl Default for TP_Profiler {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TP_ProfilerFns {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub start: Option<unsafe extern "C" fn(profiler: *const TP_Profiler, status: *mut TF_Status)>,
    pub stop: Option<unsafe extern "C" fn(profiler: *const TP_Profiler, status: *mut TF_Status)>,
    pub collect_data_xspace: Option<
        unsafe extern "C" fn(
            profiler: *const TP_Profiler,
            buffer: *mut u8,
            size: *mut usize,
            status: *mut TF_Status,
        ),
    >,
}
impl Default for TP_ProfilerFns {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Copy, Clone)]
pub struct TF_ProfilerRegistrationParams {
    pub struct_size: usize,
    pub ext: *mut ffi::c_void,
    pub major_version: i32,
    pub minor_version: i32,
    pub patch_version: i32,
    pub profiler: *mut TP_Profiler,
    pub profiler_fns: *mut TP_ProfilerFns,
    pub destroy_profiler: Option<unsafe extern "C" fn(profiler: *mut TP_Profiler)>,
    pub destroy_profiler_fns: Option<unsafe extern "C" fn(fns: *mut TP_ProfilerFns)>,
}
impl Default for TF_ProfilerRegistrationParams {
    fn default() -> Self {
        let mut s = ::core::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::core::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
unsafe extern "C" {
    pub fn TF_Version() -> *const ffi::c_char;
    pub fn TF_NewStatus() -> *mut TF_Status;
    pub fn TF_DeleteStatus(status: *mut TF_Status);
    pub fn TF_SetStatus(status: *mut TF_Status, code: TF_Code, message: *const ffi::c_char);
    pub fn TF_GetCode(status: *const TF_Status) -> TF_Code;
    pub fn TF_Message(status: *const TF_Status) -> *const ffi::c_char;
    pub fn TF_NewBuffer() -> *mut TF_Buffer;
    pub fn TF_NewBufferFromString(bytes: *const ffi::c_void, length: usize) -> *mut TF_Buffer;
    pub fn TF_DeleteBuffer(buffer: *mut TF_Buffer);
    pub fn TF_Log(level: TF_LogLevel, format: *const ffi::c_char, ...);
    pub fn TF_VLog(level: ffi::c_int, format: *const ffi::c_char, ...);
    pub fn TF_DVLog(level: ffi::c_int, format: *const ffi::c_char, ...);
    pub fn TF_DataTypeSize(type_: TF_DataType) -> usize;
    pub fn TF_TensorDefaultAlignment() -> usize;
    pub fn TF_AllocateTensor(
        type_: TF_DataType,
        dims: *const i64,
        num_dims: ffi::c_int,
        len: usize,
    ) -> *mut TF_Tensor;
    pub fn TF_NewTensor(
        type_: TF_DataType,
        dims: *const i64,
        num_dims: ffi::c_int,
        data: *mut ffi::c_void,
        len: usize,
        deallocator: Option<
            unsafe extern "C" fn(data: *mut ffi::c_void, len: usize, arg: *mut ffi::c_void),
        >,
        arg: *mut ffi::c_void,
    ) -> *mut TF_Tensor;
    pub fn TF_DeleteTensor(tensor: *mut TF_Tensor);
    pub fn TF_TensorType(tensor: *const TF_Tensor) -> TF_DataType;
    pub fn TF_NumDims(tensor: *const TF_Tensor) -> ffi::c_int;
    pub fn TF_Dim(tensor: *const TF_Tensor, axis: ffi::c_int) -> i64;
    pub fn TF_TensorElementCount(tensor: *const TF_Tensor) -> i64;
    pub fn TF_TensorByteSize(tensor: *const TF_Tensor) -> usize;
    pub fn TF_TensorData(tensor: *const TF_Tensor) -> *mut ffi::c_void;
    pub fn TF_TensorIsAligned(tensor: *const TF_Tensor) -> bool;
    pub fn TF_TensorMaybeMove(tensor: *mut TF_Tensor) -> *mut TF_Tensor;
    pub fn TF_TensorBitcastFrom(
        from: *const TF_Tensor,
        type_: TF_DataType,
        to: *mut TF_Tensor,
        dims: *const i64,
        num_dims: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_TensorFromProto(from: *const TF_Buffer, to: *mut TF_Tensor, status: *mut TF_Status);
    pub fn TF_NewOpDefinitionBuilder(op: *const ffi::c_char) -> *mut TF_OpDefinitionBuilder;
    pub fn TF_OpDefinitionBuilderAddAttr(
        builder: *mut TF_OpDefinitionBuilder,
        spec: *const ffi::c_char,
    );
    pub fn TF_OpDefinitionBuilderAddInput(
        builder: *mut TF_OpDefinitionBuilder,
        spec: *const ffi::c_char,
    );
    pub fn TF_OpDefinitionBuilderAddOutput(
        builder: *mut TF_OpDefinitionBuilder,
        spec: *const ffi::c_char,
    );
    pub fn TF_OpDefinitionBuilderSetIsStateful(builder: *mut TF_OpDefinitionBuilder, value: bool);
    pub fn TF_OpDefinitionBuilderSetIsCommutative(
        builder: *mut TF_OpDefinitionBuilder,
        value: bool,
    );
    pub fn TF_OpDefinitionBuilderSetIsAggregate(builder: *mut TF_OpDefinitionBuilder, value: bool);
    pub fn TF_OpDefinitionBuilderSetAllowsUninitializedInput(
        builder: *mut TF_OpDefinitionBuilder,
        value: bool,
    );
    pub fn TF_OpDefinitionBuilderSetShapeInferenceFunction(
        builder: *mut TF_OpDefinitionBuilder,
        infer: Option<
            unsafe extern "C" fn(context: *mut TF_ShapeInferenceContext, status: *mut TF_Status),
        >,
    );
    pub fn TF_RegisterOpDefinition(builder: *mut TF_OpDefinitionBuilder, status: *mut TF_Status);
    pub fn TF_DeleteOpDefinitionBuilder(builder: *mut TF_OpDefinitionBuilder);
    pub fn TF_GetAllOpList() -> *mut TF_Buffer;
    pub fn TF_OpIsStateful(op: *const ffi::c_char, status: *mut TF_Status) -> ffi::c_int;
    pub fn TF_NewShapeHandle() -> *mut TF_ShapeHandle;
    pub fn TF_DeleteShapeHandle(shape: *mut TF_ShapeHandle);
    pub fn TF_ShapeInferenceContextGetInput(
        context: *mut TF_ShapeInferenceContext,
        index: ffi::c_int,
        shape: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextSetOutput(
        context: *mut TF_ShapeInferenceContext,
        index: ffi::c_int,
        shape: *mut TF_ShapeHandle,
        status: *mut TF_Status,
    );
    pub fn TF_ShapeInferenceContextSetUnknownShape(
        context: *mut TF_ShapeInferenceContext,
        status: *mut TF_Status,
    );
    pub fn TF_NewKernelBuilder(
        op: *const ffi::c_char,
        device_type: *const ffi::c_char,
        create: Option<
            unsafe extern "C" fn(node: *mut TF_OpKernelConstruction) -> *mut ffi::c_void,
        >,
        compute: Option<
            unsafe extern "C" fn(kernel: *mut ffi::c_void, context: *mut TF_OpKernelContext),
        >,
        destroy: Option<unsafe extern "C" fn(kernel: *mut ffi::c_void)>,
    ) -> *mut TF_KernelBuilder;
    pub fn TF_NewAsyncKernelBuilder(
        op: *const ffi::c_char,
        device_type: *const ffi::c_char,
        create: Option<
            unsafe extern "C" fn(node: *mut TF_OpKernelConstruction) -> *mut ffi::c_void,
        >,
        compute: Option<
            unsafe extern "C" fn(
                kernel: *mut ffi::c_void,
                context: *mut TF_OpKernelContext,
                done: *mut TF_AsyncOpKernelDoneCallback,
            ),
        >,
        destroy: Option<unsafe extern "C" fn(kernel: *mut ffi::c_void)>,
    ) -> *mut TF_KernelBuilder;
    pub fn TF_RunAsyncOpKernelDoneCallback(done: *mut TF_AsyncOpKernelDoneCallback);
    pub fn TF_KernelBuilder_TypeConstraint(
        builder: *mut TF_KernelBuilder,
        attr: *const ffi::c_char,
        type_: TF_DataType,
        status: *mut TF_Status,
    );
    pub fn TF_KernelBuilder_HostMemory(
        builder: *mut TF_KernelBuilder,
        argument: *const ffi::c_char,
    );
    pub fn TF_KernelBuilder_Priority(builder: *mut TF_KernelBuilder, priority: i32);
    pub fn TF_KernelBuilder_Label(builder: *mut TF_KernelBuilder, label: *const ffi::c_char);
    pub fn TF_RegisterKernelBuilder(
        name: *const ffi::c_char,
        builder: *mut TF_KernelBuilder,
        status: *mut TF_Status,
    );
    pub fn TF_DeleteKernelBuilder(builder: *mut TF_KernelBuilder);
    pub fn TF_GetRegisteredKernelsForOp(
        op: *const ffi::c_char,
        status: *mut TF_Status,
    ) -> *mut TF_Buffer;
    pub fn TF_OpKernelConstruction_Failure(
        node: *mut TF_OpKernelConstruction,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetName(node: *mut TF_OpKernelConstruction) -> TF_StringView;
    pub fn TF_OpKernelConstruction_GetNodeDef(
        node: *mut TF_OpKernelConstruction,
        status: *mut TF_Status,
    ) -> *mut TF_Buffer;
    pub fn TF_OpKernelConstruction_HasAttr(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        status: *mut TF_Status,
    ) -> bool;
    pub fn TF_OpKernelConstruction_GetAttrSize(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        list_size: *mut i32,
        total_size: *mut i32,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrBool(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        value: *mut TF_Bool,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrFloat(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        value: *mut f32,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrInt32(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        value: *mut i32,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrInt64(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        value: *mut i64,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrType(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        value: *mut TF_DataType,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrTensor(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        value: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrString(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        value: *mut ffi::c_char,
        most: usize,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrTensorShape(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        dims: *mut i64,
        num_dims: usize,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrBoolList(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        values: *mut TF_Bool,
        most: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrFloatList(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        values: *mut f32,
        most: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrInt32List(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        values: *mut i32,
        most: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrInt64List(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        values: *mut i64,
        most: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrTypeList(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        values: *mut TF_DataType,
        most: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrTensorList(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        values: *mut *mut TF_Tensor,
        most: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelConstruction_GetAttrStringList(
        node: *mut TF_OpKernelConstruction,
        attr: *const ffi::c_char,
        values: *mut *mut ffi::c_char,
        lengths: *mut usize,
        most: ffi::c_int,
        storage: *mut ffi::c_void,
        storage_size: usize,
        status: *mut TF_Status,
    );
    pub fn TF_OpKernelContext_Failure(context: *mut TF_OpKernelContext, status: *mut TF_Status);
    pub fn TF_GetStream(context: *mut TF_OpKernelContext, status: *mut TF_Status) -> SP_Stream;
    pub fn TF_GetDeviceId(context: *mut TF_OpKernelContext) -> ffi::c_int;
    pub fn TF_GetOpKernelName(context: *mut TF_OpKernelContext) -> TF_StringView;
    pub fn TF_StepId(context: *mut TF_OpKernelContext) -> i64;
    pub fn TF_GetStepId(context: *mut TF_OpKernelContext) -> i64;
    pub fn TF_NumInputs(context: *mut TF_OpKernelContext) -> ffi::c_int;
    pub fn TF_NumOutputs(context: *mut TF_OpKernelContext) -> ffi::c_int;
    pub fn TF_InputDatatype(context: *mut TF_OpKernelContext, index: ffi::c_int) -> TF_DataType;
    pub fn TF_ExpectedOutputDataType(
        context: *mut TF_OpKernelContext,
        index: ffi::c_int,
    ) -> TF_DataType;
    pub fn TF_IsHostMemoryInput(
        context: *mut TF_OpKernelContext,
        index: ffi::c_int,
        status: *mut TF_Status,
    ) -> bool;
    pub fn TF_IsHostMemoryOutput(
        context: *mut TF_OpKernelContext,
        index: ffi::c_int,
        status: *mut TF_Status,
    ) -> bool;
    pub fn TF_GetInput(
        context: *mut TF_OpKernelContext,
        index: ffi::c_int,
        tensor: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_GetInputByName(
        context: *mut TF_OpKernelContext,
        argument: *const ffi::c_char,
        tensor: *mut *mut TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_SetOutput(
        context: *mut TF_OpKernelContext,
        index: ffi::c_int,
        tensor: *const TF_Tensor,
        status: *mut TF_Status,
    );
    pub fn TF_AllocateOutput(
        context: *mut TF_OpKernelContext,
        index: ffi::c_int,
        type_: TF_DataType,
        dims: *const i64,
        num_dims: ffi::c_int,
        len: usize,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_ForwardInputOrAllocateOutput(
        context: *mut TF_OpKernelContext,
        candidates: *const ffi::c_int,
        num_candidates: ffi::c_int,
        index: ffi::c_int,
        dims: *const i64,
        num_dims: ffi::c_int,
        forwarded: *mut ffi::c_int,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_AllocateTemp(
        context: *mut TF_OpKernelContext,
        type_: TF_DataType,
        dims: *const i64,
        num_dims: ffi::c_int,
        attributes: *mut TF_AllocatorAttributes,
        status: *mut TF_Status,
    ) -> *mut TF_Tensor;
    pub fn TF_GetNodesToPreserveListSize(
        item: *const TF_GrapplerItem,
        count: *mut ffi::c_int,
        storage_size: *mut usize,
        status: *mut TF_Status,
    );
    pub fn TF_GetNodesToPreserveList(
        item: *const TF_GrapplerItem,
        values: *mut *mut ffi::c_char,
        lengths: *mut usize,
        count: ffi::c_int,
        storage: *mut ffi::c_void,
        storage_size: usize,
        status: *mut TF_Status,
    );
    pub fn TF_GetFetchNodesListSize(
        item: *const TF_GrapplerItem,
        count: *mut ffi::c_int,
        storage_size: *mut usize,
        status: *mut TF_Status,
    );
    pub fn TF_GetFetchNodesList(
        item: *const TF_GrapplerItem,
        values: *mut *mut ffi::c_char,
        lengths: *mut usize,
        count: ffi::c_int,
        storage: *mut ffi::c_void,
        storage_size: usize,
        status: *mut TF_Status,
    );
    pub fn TF_NewGraphProperties(item: *const TF_GrapplerItem) -> *mut TF_GraphProperties;
    pub fn TF_DeleteGraphProperties(properties: *mut TF_GraphProperties);
    pub fn TF_InferStatically(
        properties: *mut TF_GraphProperties,
        assume_valid_feeds: TF_Bool,
        aggressive: TF_Bool,
        input_values: TF_Bool,
        output_values: TF_Bool,
        status: *mut TF_Status,
    );
    pub fn TF_GetInputPropertiesListSize(
        properties: *mut TF_GraphProperties,
        node: *const ffi::c_char,
        count: *mut ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GetOutputPropertiesListSize(
        properties: *mut TF_GraphProperties,
        node: *const ffi::c_char,
        count: *mut ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GetInputPropertiesList(
        properties: *mut TF_GraphProperties,
        node: *const ffi::c_char,
        buffers: *mut *mut TF_Buffer,
        count: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_GetOutputPropertiesList(
        properties: *mut TF_GraphProperties,
        node: *const ffi::c_char,
        buffers: *mut *mut TF_Buffer,
        count: ffi::c_int,
        status: *mut TF_Status,
    );
    pub fn TF_NewFunctionLibraryDefinition(
        graph: *const TF_Buffer,
        status: *mut TF_Status,
    ) -> *mut TF_FunctionLibraryDefinition;
    pub fn TF_DeleteFunctionLibraryDefinition(library: *mut TF_FunctionLibraryDefinition);
    pub fn TF_LookUpOpDef(
        library: *mut TF_FunctionLibraryDefinition,
        op: *const ffi::c_char,
        definition: *mut TF_Buffer,
        status: *mut TF_Status,
    );
    pub fn SE_InitPlugin(params: *mut SE_PlatformRegistrationParams, status: *mut TF_Status);
    pub fn TF_InitKernel();
    pub fn TF_InitGraph(params: *mut TP_OptimizerRegistrationParams, status: *mut TF_Status);
    pub fn TF_InitProfiler(params: *mut TF_ProfilerRegistrationParams, status: *mut TF_Status);
}
