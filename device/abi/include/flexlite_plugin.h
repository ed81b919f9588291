/* TensorFlow's PluggableDevice ABI, as far as flexlite implements it. A plugin that is built on this
 * header loads in flexlite and in TensorFlow.
 *
 * The host owns and zeroes every struct, and presets `struct_size`. A status arrives as TF_OK, and
 * may be left alone on success. Strings that a plugin gives stay its own. */
#ifndef FLEXLITE_PLUGIN_H
#define FLEXLITE_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The `struct_size` of a struct whose last field is MEMBER. */
#define TF_OFFSET_OF_END(TYPE, MEMBER) (offsetof(TYPE, MEMBER) + sizeof(((TYPE *)0)->MEMBER))

typedef unsigned char TF_Bool;

/* ---- Statuses, buffers and logs ---- */

typedef enum TF_Code {
  TF_OK, TF_CANCELLED, TF_UNKNOWN, TF_INVALID_ARGUMENT, TF_DEADLINE_EXCEEDED, TF_NOT_FOUND,
  TF_ALREADY_EXISTS, TF_PERMISSION_DENIED, TF_RESOURCE_EXHAUSTED, TF_FAILED_PRECONDITION, TF_ABORTED,
  TF_OUT_OF_RANGE, TF_UNIMPLEMENTED, TF_INTERNAL, TF_UNAVAILABLE, TF_DATA_LOSS, TF_UNAUTHENTICATED
} TF_Code;

typedef enum TF_LogLevel { TF_INFO, TF_WARNING, TF_ERROR, TF_FATAL } TF_LogLevel;

typedef struct TF_Status TF_Status;

typedef struct TF_Buffer {
  const void *data;
  size_t length;
  void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

typedef struct TF_StringView {
  const char *data;
  size_t len;
} TF_StringView;

const char *TF_Version(void);
TF_Status *TF_NewStatus(void);
void TF_DeleteStatus(TF_Status *status);
void TF_SetStatus(TF_Status *status, TF_Code code, const char *message);
TF_Code TF_GetCode(const TF_Status *status);
const char *TF_Message(const TF_Status *status);
TF_Buffer *TF_NewBuffer(void);
TF_Buffer *TF_NewBufferFromString(const void *bytes, size_t length);
void TF_DeleteBuffer(TF_Buffer *buffer);
void TF_Log(TF_LogLevel level, const char *format, ...);
void TF_VLog(int level, const char *format, ...);
void TF_DVLog(int level, const char *format, ...);

/* ---- Tensors. A TF_Tensor is a handle: several may share a buffer, and each is deleted. ---- */

typedef enum TF_DataType {
  TF_FLOAT = 1, TF_DOUBLE, TF_INT32, TF_UINT8, TF_INT16, TF_INT8, TF_STRING, TF_COMPLEX64, TF_INT64,
  TF_BOOL, TF_QINT8, TF_QUINT8, TF_QINT32, TF_BFLOAT16, TF_QINT16, TF_QUINT16, TF_UINT16,
  TF_COMPLEX128, TF_HALF, TF_RESOURCE, TF_VARIANT, TF_UINT32, TF_UINT64, TF_FLOAT8_E5M2,
  TF_FLOAT8_E4M3FN, TF_INT4 = 29, TF_UINT4
} TF_DataType;

typedef struct TF_Tensor TF_Tensor;

typedef struct TF_AllocatorAttributes {
  size_t struct_size;
  TF_Bool on_host;
} TF_AllocatorAttributes;

size_t TF_DataTypeSize(TF_DataType type);
size_t TF_TensorDefaultAlignment(void);
/* A tensor in host memory. */
TF_Tensor *TF_AllocateTensor(TF_DataType type, const int64_t *dims, int num_dims, size_t len);
TF_Tensor *TF_NewTensor(TF_DataType type, const int64_t *dims, int num_dims, void *data, size_t len,
                        void (*deallocator)(void *data, size_t len, void *arg), void *arg);
void TF_DeleteTensor(TF_Tensor *tensor);
TF_DataType TF_TensorType(const TF_Tensor *tensor);
int TF_NumDims(const TF_Tensor *tensor);
int64_t TF_Dim(const TF_Tensor *tensor, int axis);
int64_t TF_TensorElementCount(const TF_Tensor *tensor);
size_t TF_TensorByteSize(const TF_Tensor *tensor);
/* On a device, this is an allocation's `opaque`, plus an offset under the best-fit allocator. */
void *TF_TensorData(const TF_Tensor *tensor);
bool TF_TensorIsAligned(const TF_Tensor *tensor);
/* The tensor if nothing shares its buffer, and else null. */
TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor);
/* Makes `to` share the buffer of `from`. */
void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to, const int64_t *dims,
                          int num_dims, TF_Status *status);
void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status);

/* ---- Devices ---- */

typedef struct SP_Stream_st *SP_Stream;
typedef struct SP_Event_st *SP_Event;
typedef struct SP_Timer_st *SP_Timer;
typedef void (*SE_StatusCallbackFn)(void *arg, TF_Status *status);

typedef enum SE_EventStatus {
  SE_EVENT_UNKNOWN, SE_EVENT_ERROR, SE_EVENT_PENDING, SE_EVENT_COMPLETE
} SE_EventStatus;

typedef struct SP_TimerFns {
  size_t struct_size;
  void *ext;
  uint64_t (*nanoseconds)(SP_Timer timer);
} SP_TimerFns;

typedef struct SP_AllocatorStats {
  size_t struct_size;
  int64_t num_allocs, bytes_in_use, peak_bytes_in_use, largest_alloc_size;
  int8_t has_bytes_limit;
  int64_t bytes_limit, bytes_reserved, peak_bytes_reserved;
  int8_t has_bytes_reservable_limit;
  int64_t bytes_reservable_limit, largest_free_block_bytes;
} SP_AllocatorStats;

/* An allocation. A null `opaque` says that it failed. */
typedef struct SP_DeviceMemoryBase {
  size_t struct_size;
  void *ext;
  void *opaque;
  uint64_t size;
  uint64_t payload;
} SP_DeviceMemoryBase;

typedef struct SP_Device {
  size_t struct_size;
  void *ext;
  int32_t ordinal;
  void *device_handle;
  const char *hardware_name, *device_vendor, *pci_bus_id;
} SP_Device;

typedef struct SP_DeviceFns {
  size_t struct_size;
  void *ext;
  int32_t (*get_numa_node)(const SP_Device *device);
  int64_t (*get_memory_bandwidth)(const SP_Device *device);
  double (*get_gflops)(const SP_Device *device);
} SP_DeviceFns;

/* docs/using-plugins.md lists the members that flexlite needs. TensorFlow needs nearly all. */
typedef struct SP_StreamExecutor {
  size_t struct_size;
  void *ext;

  void (*allocate)(const SP_Device *device, uint64_t size, int64_t space, SP_DeviceMemoryBase *memory);
  void (*deallocate)(const SP_Device *device, SP_DeviceMemoryBase *memory);
  void *(*host_memory_allocate)(const SP_Device *device, uint64_t size);
  void (*host_memory_deallocate)(const SP_Device *device, void *memory);
  void *(*unified_memory_allocate)(const SP_Device *device, uint64_t size);
  void (*unified_memory_deallocate)(const SP_Device *device, void *memory);
  TF_Bool (*get_allocator_stats)(const SP_Device *device, SP_AllocatorStats *stats);
  TF_Bool (*device_memory_usage)(const SP_Device *device, int64_t *free, int64_t *total);

  void (*create_stream)(const SP_Device *device, SP_Stream *stream, TF_Status *status);
  void (*destroy_stream)(const SP_Device *device, SP_Stream stream);
  void (*create_stream_dependency)(const SP_Device *device, SP_Stream dependent, SP_Stream other,
                                   TF_Status *status);
  void (*get_stream_status)(const SP_Device *device, SP_Stream stream, TF_Status *status);

  void (*create_event)(const SP_Device *device, SP_Event *event, TF_Status *status);
  void (*destroy_event)(const SP_Device *device, SP_Event event);
  SE_EventStatus (*get_event_status)(const SP_Device *device, SP_Event event);
  void (*record_event)(const SP_Device *device, SP_Stream stream, SP_Event event, TF_Status *status);
  void (*wait_for_event)(const SP_Device *device, SP_Stream stream, SP_Event event, TF_Status *status);

  void (*create_timer)(const SP_Device *device, SP_Timer *timer, TF_Status *status);
  void (*destroy_timer)(const SP_Device *device, SP_Timer timer);
  void (*start_timer)(const SP_Device *device, SP_Stream stream, SP_Timer timer, TF_Status *status);
  void (*stop_timer)(const SP_Device *device, SP_Stream stream, SP_Timer timer, TF_Status *status);

  void (*memcpy_dtoh)(const SP_Device *device, SP_Stream stream, void *to,
                      const SP_DeviceMemoryBase *from, uint64_t size, TF_Status *status);
  void (*memcpy_htod)(const SP_Device *device, SP_Stream stream, SP_DeviceMemoryBase *to,
                      const void *from, uint64_t size, TF_Status *status);
  void (*memcpy_dtod)(const SP_Device *device, SP_Stream stream, SP_DeviceMemoryBase *to,
                      const SP_DeviceMemoryBase *from, uint64_t size, TF_Status *status);
  void (*sync_memcpy_dtoh)(const SP_Device *device, void *to, const SP_DeviceMemoryBase *from,
                           uint64_t size, TF_Status *status);
  void (*sync_memcpy_htod)(const SP_Device *device, SP_DeviceMemoryBase *to, const void *from,
                           uint64_t size, TF_Status *status);
  void (*sync_memcpy_dtod)(const SP_Device *device, SP_DeviceMemoryBase *to,
                           const SP_DeviceMemoryBase *from, uint64_t size, TF_Status *status);

  void (*block_host_for_event)(const SP_Device *device, SP_Event event, TF_Status *status);
  void (*block_host_until_done)(const SP_Device *device, SP_Stream stream, TF_Status *status);
  void (*synchronize_all_activity)(const SP_Device *device, TF_Status *status);

  void (*mem_zero)(const SP_Device *device, SP_Stream stream, SP_DeviceMemoryBase *memory,
                   uint64_t size, TF_Status *status);
  void (*memset)(const SP_Device *device, SP_Stream stream, SP_DeviceMemoryBase *memory,
                 uint8_t pattern, uint64_t size, TF_Status *status);
  void (*memset32)(const SP_Device *device, SP_Stream stream, SP_DeviceMemoryBase *memory,
                   uint32_t pattern, uint64_t size, TF_Status *status);
  TF_Bool (*host_callback)(const SP_Device *device, SP_Stream stream, SE_StatusCallbackFn callback,
                           void *arg);
} SP_StreamExecutor;

typedef struct SE_CreateDeviceParams {
  size_t struct_size;
  void *ext;
  int32_t ordinal;
  SP_Device *device;
} SE_CreateDeviceParams;

typedef struct SE_CreateDeviceFnsParams {
  size_t struct_size;
  void *ext;
  SP_DeviceFns *device_fns;
} SE_CreateDeviceFnsParams;

typedef struct SE_CreateStreamExecutorParams {
  size_t struct_size;
  void *ext;
  SP_StreamExecutor *stream_executor;
} SE_CreateStreamExecutorParams;

typedef struct SP_Platform {
  size_t struct_size;
  void *ext;
  const char *name;
  /* Capital letters and underscores. */
  const char *type;
  TF_Bool supports_unified_memory;
  /* The host takes large regions, and divides them by adding to `opaque`. */
  TF_Bool use_bfc_allocator;
  /* It takes them as they are needed, not all memory at once. */
  TF_Bool force_memory_growth;
} SP_Platform;

typedef struct SP_PlatformFns {
  size_t struct_size;
  void *ext;
  void (*get_device_count)(const SP_Platform *platform, int *count, TF_Status *status);
  void (*create_device)(const SP_Platform *platform, SE_CreateDeviceParams *params, TF_Status *status);
  void (*destroy_device)(const SP_Platform *platform, SP_Device *device);
  void (*create_device_fns)(const SP_Platform *platform, SE_CreateDeviceFnsParams *params,
                            TF_Status *status);
  void (*destroy_device_fns)(const SP_Platform *platform, SP_DeviceFns *fns);
  void (*create_stream_executor)(const SP_Platform *platform, SE_CreateStreamExecutorParams *params,
                                 TF_Status *status);
  void (*destroy_stream_executor)(const SP_Platform *platform, SP_StreamExecutor *executor);
  void (*create_timer_fns)(const SP_Platform *platform, SP_TimerFns *fns, TF_Status *status);
  void (*destroy_timer_fns)(const SP_Platform *platform, SP_TimerFns *fns);
} SP_PlatformFns;

typedef struct SE_PlatformRegistrationParams {
  size_t struct_size;
  void *ext;
  int32_t major_version, minor_version, patch_version;
  SP_Platform *platform;
  SP_PlatformFns *platform_fns;
  void (*destroy_platform)(SP_Platform *platform);
  void (*destroy_platform_fns)(SP_PlatformFns *fns);
} SE_PlatformRegistrationParams;

/* ---- Ops that a plugin defines, by specs such as "x: N * T" and "T: {half, float} = DT_FLOAT" ---- */

typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
typedef struct TF_ShapeHandle TF_ShapeHandle;

TF_OpDefinitionBuilder *TF_NewOpDefinitionBuilder(const char *op);
void TF_OpDefinitionBuilderAddAttr(TF_OpDefinitionBuilder *builder, const char *spec);
void TF_OpDefinitionBuilderAddInput(TF_OpDefinitionBuilder *builder, const char *spec);
void TF_OpDefinitionBuilderAddOutput(TF_OpDefinitionBuilder *builder, const char *spec);
void TF_OpDefinitionBuilderSetIsStateful(TF_OpDefinitionBuilder *builder, bool value);
void TF_OpDefinitionBuilderSetIsCommutative(TF_OpDefinitionBuilder *builder, bool value);
void TF_OpDefinitionBuilderSetIsAggregate(TF_OpDefinitionBuilder *builder, bool value);
void TF_OpDefinitionBuilderSetAllowsUninitializedInput(TF_OpDefinitionBuilder *builder, bool value);
/* flexlite never calls a shape function: a kernel gives its outputs their shapes. */
void TF_OpDefinitionBuilderSetShapeInferenceFunction(
    TF_OpDefinitionBuilder *builder, void (*infer)(TF_ShapeInferenceContext *context, TF_Status *status));
/* Takes the builder over. */
void TF_RegisterOpDefinition(TF_OpDefinitionBuilder *builder, TF_Status *status);
void TF_DeleteOpDefinitionBuilder(TF_OpDefinitionBuilder *builder);
TF_Buffer *TF_GetAllOpList(void);
int TF_OpIsStateful(const char *op, TF_Status *status);

TF_ShapeHandle *TF_NewShapeHandle(void);
void TF_DeleteShapeHandle(TF_ShapeHandle *shape);
void TF_ShapeInferenceContextGetInput(TF_ShapeInferenceContext *context, int index,
                                      TF_ShapeHandle *shape, TF_Status *status);
void TF_ShapeInferenceContextSetOutput(TF_ShapeInferenceContext *context, int index,
                                       TF_ShapeHandle *shape, TF_Status *status);
void TF_ShapeInferenceContextSetUnknownShape(TF_ShapeInferenceContext *context, TF_Status *status);

/* ---- Kernels ---- */

typedef struct TF_KernelBuilder TF_KernelBuilder;
typedef struct TF_OpKernelConstruction TF_OpKernelConstruction;
typedef struct TF_OpKernelContext TF_OpKernelContext;
typedef struct TF_AsyncOpKernelDoneCallback TF_AsyncOpKernelDoneCallback;

/* `create` and `destroy` may be null. */
TF_KernelBuilder *TF_NewKernelBuilder(const char *op, const char *device_type,
                                      void *(*create)(TF_OpKernelConstruction *node),
                                      void (*compute)(void *kernel, TF_OpKernelContext *context),
                                      void (*destroy)(void *kernel));
TF_KernelBuilder *TF_NewAsyncKernelBuilder(
    const char *op, const char *device_type, void *(*create)(TF_OpKernelConstruction *node),
    void (*compute)(void *kernel, TF_OpKernelContext *context, TF_AsyncOpKernelDoneCallback *done),
    void (*destroy)(void *kernel));
void TF_RunAsyncOpKernelDoneCallback(TF_AsyncOpKernelDoneCallback *done);
void TF_KernelBuilder_TypeConstraint(TF_KernelBuilder *builder, const char *attr, TF_DataType type,
                                     TF_Status *status);
void TF_KernelBuilder_HostMemory(TF_KernelBuilder *builder, const char *argument);
void TF_KernelBuilder_Priority(TF_KernelBuilder *builder, int32_t priority);
void TF_KernelBuilder_Label(TF_KernelBuilder *builder, const char *label);
/* Takes the builder over. */
void TF_RegisterKernelBuilder(const char *name, TF_KernelBuilder *builder, TF_Status *status);
void TF_DeleteKernelBuilder(TF_KernelBuilder *builder);
TF_Buffer *TF_GetRegisteredKernelsForOp(const char *op, TF_Status *status);

void TF_OpKernelConstruction_Failure(TF_OpKernelConstruction *node, TF_Status *status);
TF_StringView TF_OpKernelConstruction_GetName(TF_OpKernelConstruction *node);
/* A serialized NodeDef. */
TF_Buffer *TF_OpKernelConstruction_GetNodeDef(TF_OpKernelConstruction *node, TF_Status *status);
bool TF_OpKernelConstruction_HasAttr(TF_OpKernelConstruction *node, const char *attr, TF_Status *status);
/* A list's length, and the bytes of strings or the axes of shapes. Each is -1 where it has no meaning. */
void TF_OpKernelConstruction_GetAttrSize(TF_OpKernelConstruction *node, const char *attr,
                                         int32_t *list_size, int32_t *total_size, TF_Status *status);
void TF_OpKernelConstruction_GetAttrBool(TF_OpKernelConstruction *node, const char *attr,
                                         TF_Bool *value, TF_Status *status);
void TF_OpKernelConstruction_GetAttrFloat(TF_OpKernelConstruction *node, const char *attr,
                                          float *value, TF_Status *status);
void TF_OpKernelConstruction_GetAttrInt32(TF_OpKernelConstruction *node, const char *attr,
                                          int32_t *value, TF_Status *status);
void TF_OpKernelConstruction_GetAttrInt64(TF_OpKernelConstruction *node, const char *attr,
                                          int64_t *value, TF_Status *status);
void TF_OpKernelConstruction_GetAttrType(TF_OpKernelConstruction *node, const char *attr,
                                         TF_DataType *value, TF_Status *status);
void TF_OpKernelConstruction_GetAttrTensor(TF_OpKernelConstruction *node, const char *attr,
                                           TF_Tensor **value, TF_Status *status);
/* Writes no terminator. */
void TF_OpKernelConstruction_GetAttrString(TF_OpKernelConstruction *node, const char *attr,
                                           char *value, size_t most, TF_Status *status);
void TF_OpKernelConstruction_GetAttrTensorShape(TF_OpKernelConstruction *node, const char *attr,
                                                int64_t *dims, size_t num_dims, TF_Status *status);
void TF_OpKernelConstruction_GetAttrBoolList(TF_OpKernelConstruction *node, const char *attr,
                                             TF_Bool *values, int most, TF_Status *status);
void TF_OpKernelConstruction_GetAttrFloatList(TF_OpKernelConstruction *node, const char *attr,
                                              float *values, int most, TF_Status *status);
void TF_OpKernelConstruction_GetAttrInt32List(TF_OpKernelConstruction *node, const char *attr,
                                              int32_t *values, int most, TF_Status *status);
void TF_OpKernelConstruction_GetAttrInt64List(TF_OpKernelConstruction *node, const char *attr,
                                              int64_t *values, int most, TF_Status *status);
void TF_OpKernelConstruction_GetAttrTypeList(TF_OpKernelConstruction *node, const char *attr,
                                             TF_DataType *values, int most, TF_Status *status);
void TF_OpKernelConstruction_GetAttrTensorList(TF_OpKernelConstruction *node, const char *attr,
                                               TF_Tensor **values, int most, TF_Status *status);
void TF_OpKernelConstruction_GetAttrStringList(TF_OpKernelConstruction *node, const char *attr,
                                               char **values, size_t *lengths, int most, void *storage,
                                               size_t storage_size, TF_Status *status);

/* Copies the status, and returns. */
void TF_OpKernelContext_Failure(TF_OpKernelContext *context, TF_Status *status);
/* Fails for a kernel of type CPU. */
SP_Stream TF_GetStream(TF_OpKernelContext *context, TF_Status *status);
int TF_GetDeviceId(TF_OpKernelContext *context);
TF_StringView TF_GetOpKernelName(TF_OpKernelContext *context);
int64_t TF_StepId(TF_OpKernelContext *context);
int64_t TF_GetStepId(TF_OpKernelContext *context);
int TF_NumInputs(TF_OpKernelContext *context);
int TF_NumOutputs(TF_OpKernelContext *context);
TF_DataType TF_InputDatatype(TF_OpKernelContext *context, int index);
TF_DataType TF_ExpectedOutputDataType(TF_OpKernelContext *context, int index);
bool TF_IsHostMemoryInput(TF_OpKernelContext *context, int index, TF_Status *status);
bool TF_IsHostMemoryOutput(TF_OpKernelContext *context, int index, TF_Status *status);
void TF_GetInput(TF_OpKernelContext *context, int index, TF_Tensor **tensor, TF_Status *status);
void TF_GetInputByName(TF_OpKernelContext *context, const char *argument, TF_Tensor **tensor,
                       TF_Status *status);
/* The handle stays the caller's. */
void TF_SetOutput(TF_OpKernelContext *context, int index, const TF_Tensor *tensor, TF_Status *status);
/* Goes by the node's output type and by `dims`. */
TF_Tensor *TF_AllocateOutput(TF_OpKernelContext *context, int index, TF_DataType type,
                             const int64_t *dims, int num_dims, size_t len, TF_Status *status);
TF_Tensor *TF_ForwardInputOrAllocateOutput(TF_OpKernelContext *context, const int *candidates,
                                           int num_candidates, int index, const int64_t *dims,
                                           int num_dims, int *forwarded, TF_Status *status);
TF_Tensor *TF_AllocateTemp(TF_OpKernelContext *context, TF_DataType type, const int64_t *dims,
                           int num_dims, TF_AllocatorAttributes *attributes, TF_Status *status);

/* ---- The graph optimizer. Graphs are serialized GraphDefs. ---- */

typedef struct TF_GrapplerItem TF_GrapplerItem;
typedef struct TF_GraphProperties TF_GraphProperties;
typedef struct TF_FunctionLibraryDefinition TF_FunctionLibraryDefinition;

typedef enum TF_TriState { TF_TriState_Default, TF_TriState_Off, TF_TriState_On } TF_TriState;

/* Switches for TensorFlow's own passes. */
typedef struct TP_OptimizerConfigs {
  size_t struct_size;
  void *ext;
  TF_TriState disable_model_pruning, implementation_selector, function_optimization,
      common_subgraph_elimination, arithmetic_optimization, debug_stripper, constant_folding,
      shape_optimization, auto_mixed_precision, auto_mixed_precision_onednn_bfloat16,
      auto_mixed_precision_mkl, pin_to_host_optimization, layout_optimizer, remapping,
      loop_optimization, dependency_optimization, auto_parallel, memory_optimization,
      scoped_allocator_optimization;
} TP_OptimizerConfigs;

typedef struct TP_Optimizer {
  size_t struct_size;
  void *ext;
  void *(*create_func)(void);
  /* Fills `optimized` with data and its deallocator. */
  void (*optimize_func)(void *optimizer, const TF_Buffer *graph, const TF_GrapplerItem *item,
                        TF_Buffer *optimized, TF_Status *status);
  void (*destroy_func)(void *optimizer);
} TP_Optimizer;

typedef struct TP_OptimizerRegistrationParams {
  size_t struct_size;
  void *ext;
  int32_t major_version, minor_version, patch_version;
  const char *device_type;
  TP_OptimizerConfigs *optimizer_configs;
  TP_Optimizer *optimizer;
} TP_OptimizerRegistrationParams;

void TF_GetNodesToPreserveListSize(const TF_GrapplerItem *item, int *count, size_t *storage_size,
                                   TF_Status *status);
void TF_GetNodesToPreserveList(const TF_GrapplerItem *item, char **values, size_t *lengths, int count,
                               void *storage, size_t storage_size, TF_Status *status);
void TF_GetFetchNodesListSize(const TF_GrapplerItem *item, int *count, size_t *storage_size,
                              TF_Status *status);
void TF_GetFetchNodesList(const TF_GrapplerItem *item, char **values, size_t *lengths, int count,
                          void *storage, size_t storage_size, TF_Status *status);
TF_GraphProperties *TF_NewGraphProperties(const TF_GrapplerItem *item);
void TF_DeleteGraphProperties(TF_GraphProperties *properties);
void TF_InferStatically(TF_GraphProperties *properties, TF_Bool assume_valid_feeds, TF_Bool aggressive,
                        TF_Bool input_values, TF_Bool output_values, TF_Status *status);
void TF_GetInputPropertiesListSize(TF_GraphProperties *properties, const char *node, int *count,
                                   TF_Status *status);
void TF_GetOutputPropertiesListSize(TF_GraphProperties *properties, const char *node, int *count,
                                    TF_Status *status);
/* Fills the caller's empty buffers with serialized OpInfo.TensorProperties. */
void TF_GetInputPropertiesList(TF_GraphProperties *properties, const char *node, TF_Buffer **buffers,
                               int count, TF_Status *status);
void TF_GetOutputPropertiesList(TF_GraphProperties *properties, const char *node, TF_Buffer **buffers,
                                int count, TF_Status *status);
TF_FunctionLibraryDefinition *TF_NewFunctionLibraryDefinition(const TF_Buffer *graph, TF_Status *status);
void TF_DeleteFunctionLibraryDefinition(TF_FunctionLibraryDefinition *library);
void TF_LookUpOpDef(TF_FunctionLibraryDefinition *library, const char *op, TF_Buffer *definition,
                    TF_Status *status);

/* ---- The profiler ---- */

typedef struct TP_Profiler {
  size_t struct_size;
  void *ext;
  const char *device_type;
} TP_Profiler;

typedef struct TP_ProfilerFns {
  size_t struct_size;
  void *ext;
  void (*start)(const TP_Profiler *profiler, TF_Status *status);
  void (*stop)(const TP_Profiler *profiler, TF_Status *status);
  /* Called with a null buffer for the size, and then for the bytes of a serialized XSpace. */
  void (*collect_data_xspace)(const TP_Profiler *profiler, uint8_t *buffer, size_t *size,
                              TF_Status *status);
} TP_ProfilerFns;

typedef struct TF_ProfilerRegistrationParams {
  size_t struct_size;
  void *ext;
  int32_t major_version, minor_version, patch_version;
  TP_Profiler *profiler;
  TP_ProfilerFns *profiler_fns;
  void (*destroy_profiler)(TP_Profiler *profiler);
  void (*destroy_profiler_fns)(TP_ProfilerFns *fns);
} TF_ProfilerRegistrationParams;

/* ---- Entry points. A plugin defines at least one, and the host calls them in this order. ---- */

void SE_InitPlugin(SE_PlatformRegistrationParams *params, TF_Status *status);
void TF_InitKernel(void);
void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status);
void TF_InitProfiler(TF_ProfilerRegistrationParams *params, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
