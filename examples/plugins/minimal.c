/* A device plugin with one kernel, whose "device" is the host's heap and does everything at once.
 * docs/plugins.md says how to build it. */
#include <stdlib.h>
#include <string.h>

#include "flexlite_plugin.h"

#define TYPE "MINI"
typedef const SP_Device *Device;
typedef SP_DeviceMemoryBase Memory;

/* ---- Memory ---- */

static void *host_allocate(Device device, uint64_t size) { return aligned_alloc(64, (size | 63) + 1); }
static void host_deallocate(Device device, void *memory) { free(memory); }
static void deallocate(Device device, Memory *memory) { free(memory->opaque); }
static TF_Bool allocator_stats(Device device, SP_AllocatorStats *stats) { return false; }

static void allocate(Device device, uint64_t size, int64_t space, Memory *memory) {
  memory->struct_size = TF_OFFSET_OF_END(Memory, payload);
  memory->opaque = host_allocate(device, size);
  memory->size = size;
}

static TF_Bool memory_usage(Device device, int64_t *available, int64_t *total) {
  *available = *total = 1 << 30;
  return true;
}

/* ---- Copies ---- */

static void to_host(Device device, void *to, const Memory *from, uint64_t size, TF_Status *status) {
  memcpy(to, from->opaque, size);
}

static void to_device(Device device, Memory *to, const void *from, uint64_t size, TF_Status *status) {
  memcpy(to->opaque, from, size);
}

static void queue_to_host(Device device, SP_Stream stream, void *to, const Memory *from, uint64_t size,
                          TF_Status *status) {
  to_host(device, to, from, size, status);
}

static void queue_to_device(Device device, SP_Stream stream, Memory *to, const void *from,
                            uint64_t size, TF_Status *status) {
  to_device(device, to, from, size, status);
}

static void set_bytes(Device device, SP_Stream stream, Memory *to, uint8_t byte, uint64_t size,
                      TF_Status *status) {
  memset(to->opaque, byte, size);
}

static void set_zero(Device device, SP_Stream stream, Memory *to, uint64_t size, TF_Status *status) {
  memset(to->opaque, 0, size);
}

static void set_words(Device device, SP_Stream stream, Memory *to, uint32_t word, uint64_t size,
                      TF_Status *status) {
  for (uint64_t i = 0; i < size / 4; i++) ((uint32_t *)to->opaque)[i] = word;
}

/* ---- Streams and events. Nothing is ever pending, so they need no state and may be null. ---- */

static void create_stream(Device device, SP_Stream *stream, TF_Status *status) { *stream = NULL; }
static void destroy_stream(Device device, SP_Stream stream) {}
static void follow(Device device, SP_Stream stream, SP_Stream other, TF_Status *status) {}
static void stream_status(Device device, SP_Stream stream, TF_Status *status) {}
static void create_event(Device device, SP_Event *event, TF_Status *status) { *event = NULL; }
static void destroy_event(Device device, SP_Event event) {}
static SE_EventStatus event_status(Device device, SP_Event event) { return SE_EVENT_COMPLETE; }
static void pass_event(Device device, SP_Stream stream, SP_Event event, TF_Status *status) {}
static void await_event(Device device, SP_Event event, TF_Status *status) {}
static void await_all(Device device, TF_Status *status) {}

static TF_Bool call_host(Device device, SP_Stream stream, SE_StatusCallbackFn callback, void *arg) {
  TF_Status *status = TF_NewStatus();
  callback(arg, status);
  TF_DeleteStatus(status);
  return true;
}

/* ---- The platform ---- */

static void create_executor(const SP_Platform *platform, SE_CreateStreamExecutorParams *params,
                            TF_Status *status) {
  *params->stream_executor = (SP_StreamExecutor){
      .struct_size = TF_OFFSET_OF_END(SP_StreamExecutor, host_callback),
      .allocate = allocate, .deallocate = deallocate,
      .host_memory_allocate = host_allocate, .host_memory_deallocate = host_deallocate,
      .get_allocator_stats = allocator_stats, .device_memory_usage = memory_usage,
      .sync_memcpy_dtoh = to_host, .memcpy_dtoh = queue_to_host,
      .sync_memcpy_htod = to_device, .memcpy_htod = queue_to_device,
      .mem_zero = set_zero, .memset = set_bytes, .memset32 = set_words,
      .create_stream = create_stream, .destroy_stream = destroy_stream,
      .create_stream_dependency = follow, .get_stream_status = stream_status,
      .create_event = create_event, .destroy_event = destroy_event, .get_event_status = event_status,
      .record_event = pass_event, .wait_for_event = pass_event, .block_host_for_event = await_event,
      .synchronize_all_activity = await_all, .host_callback = call_host,
  };
}

static void device_count(const SP_Platform *platform, int *count, TF_Status *status) { *count = 1; }

static void create_device(const SP_Platform *platform, SE_CreateDeviceParams *params, TF_Status *status) {
  params->device->ordinal = params->ordinal;
  params->device->hardware_name = "The host's heap";
}

static void create_fns(const SP_Platform *platform, SE_CreateDeviceFnsParams *params, TF_Status *status) {}
static void destroy_device(const SP_Platform *platform, SP_Device *device) {}
static void destroy_fns(const SP_Platform *platform, SP_DeviceFns *fns) {}
static void destroy_executor(const SP_Platform *platform, SP_StreamExecutor *executor) {}
static void destroy_platform(SP_Platform *platform) {}
static void destroy_platform_fns(SP_PlatformFns *fns) {}

void SE_InitPlugin(SE_PlatformRegistrationParams *params, TF_Status *status) {
  params->platform->name = "MINIMAL";
  params->platform->type = TYPE;
  *params->platform_fns = (SP_PlatformFns){
      .struct_size = TF_OFFSET_OF_END(SP_PlatformFns, destroy_timer_fns),
      .get_device_count = device_count,
      .create_device = create_device, .destroy_device = destroy_device,
      .create_device_fns = create_fns, .destroy_device_fns = destroy_fns,
      .create_stream_executor = create_executor, .destroy_stream_executor = destroy_executor,
  };
  params->destroy_platform = destroy_platform;
  params->destroy_platform_fns = destroy_platform_fns;
}

/* ---- The kernel ---- */

static void relu(void *kernel, TF_OpKernelContext *context) {
  TF_Status *status = TF_NewStatus();
  TF_Tensor *input = NULL, *output = NULL;
  TF_GetInput(context, 0, &input, status);
  if (TF_GetCode(status) == TF_OK) {
    int rank = TF_NumDims(input);
    int64_t dims[rank + 1];
    for (int axis = 0; axis < rank; axis++) dims[axis] = TF_Dim(input, axis);
    output = TF_AllocateOutput(context, 0, TF_FLOAT, dims, rank, TF_TensorByteSize(input), status);
  }
  if (TF_GetCode(status) == TF_OK) {
    const float *x = TF_TensorData(input);
    float *y = TF_TensorData(output);
    for (int64_t i = 0, count = TF_TensorElementCount(input); i < count; i++) y[i] = x[i] < 0 ? 0 : x[i];
  } else {
    TF_OpKernelContext_Failure(context, status);
  }
  if (input) TF_DeleteTensor(input);
  if (output) TF_DeleteTensor(output);
  TF_DeleteStatus(status);
}

void TF_InitKernel(void) {
  TF_Status *status = TF_NewStatus();
  TF_KernelBuilder *builder = TF_NewKernelBuilder("Relu", TYPE, NULL, relu, NULL);
  TF_KernelBuilder_TypeConstraint(builder, "T", TF_FLOAT, status);
  TF_RegisterKernelBuilder("MinimalRelu", builder, status);
  TF_DeleteStatus(status);
}
