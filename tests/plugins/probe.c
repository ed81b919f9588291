/* A plugin for tests. Words in its file's name make it misbehave, so copies of one build serve them all.
 * Its memory has addresses that the host cannot use, and its streams do nothing until they are waited for. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "flexlite_plugin.h"

typedef const SP_Device *Device;
typedef const SP_Platform *Platform;
typedef SP_DeviceMemoryBase Memory;
typedef TF_OpKernelContext *Context;

static const char *path(void) {
  Dl_info info;
  dladdr((void *)path, &info);
  return info.dli_fname;
}

static bool has(const char *word) { return strstr(strrchr(path(), '/'), word); }

static bool fails(const char *word, TF_Status *status) {
  if (has(word)) TF_SetStatus(status, TF_INTERNAL, "no power\x1b[2J");
  return has(word);
}

/* Adds a line to a file beside the library. */
static void note(const char *what) {
  char name[4096];
  snprintf(name, sizeof name, "%s.log", path());
  FILE *file = fopen(name, "a");
  fprintf(file, "%s\n", what);
  fclose(file);
}

#ifdef ON_CPU
static const char *type(void) { return "CPU"; }
static void *real(const void *address) { return (void *)address; }
#else
static const char *type(void) { return has("other-type") ? "OTHER" : has("lower-case") ? "probe" : "PROBE"; }
static void *real(const void *address) { return (void *)((uintptr_t)address ^ (uintptr_t)1 << 62); }
#endif

/* ---- Streams ---- */

typedef struct Job {
  void (*run)(struct Job *);
  void *to;
  const void *from, *other;
  size_t size, period;
  float (*function)(float);
  float factor;
  struct Job *next;
} Job;

struct SP_Stream_st { Job *first, **last; };
struct SP_Event_st { SP_Stream stream; };

static void queue(SP_Stream stream, Job job) {
  if (!stream) return job.run(&job);
  *(*stream->last = malloc(sizeof job)) = job;
  stream->last = &(*stream->last)->next;
}

static void drain(SP_Stream stream) {
  for (Job *job; (job = stream->first); free(job)) {
    if (!(stream->first = job->next)) stream->last = &stream->first;
    job->run(job);
  }
}

static void run_map(Job *job) {
  for (size_t i = 0; i < job->size; i++) {
    float bias = job->other ? ((const float *)job->other)[i % job->period] : 0;
    ((float *)job->to)[i] = job->function(((const float *)job->from)[i]) * job->factor + bias;
  }
}

#ifndef ON_CPU
static void run_copy(Job *job) { memcpy(job->to, job->from, job->size); }
static void run_wait(Job *job) { drain(job->to); }

static void allocate(Device device, uint64_t size, int64_t space, Memory *memory) {
  memory->opaque = real(aligned_alloc(256, (size | 255) + 1));
  memory->size = memory->payload = size;
}

static void deallocate(Device device, Memory *memory) {
  explicit_bzero(real(memory->opaque), memory->payload);
  free(real(memory->opaque));
}

static TF_Bool usage(Device device, int64_t *free, int64_t *total) { return (*free = *total = 1 << 20) > 0; }

static void create_stream(Device device, SP_Stream *stream, TF_Status *status) {
  *stream = calloc(1, sizeof **stream);
  (*stream)->last = &(*stream)->first;
}

static void destroy_stream(Device device, SP_Stream stream) { free(stream); }
static void create_event(Device device, SP_Event *event, TF_Status *status) { *event = malloc(sizeof **event); }
static void destroy_event(Device device, SP_Event event) { free(event); }
static void record(Device device, SP_Stream stream, SP_Event event, TF_Status *status) { event->stream = stream; }

static void block(Device device, SP_Event event, TF_Status *status) {
  if (event->stream->first && has("count-waits")) note("wait");
  drain(event->stream);
  fails("wait-fails", status);
}

static void follow(Device device, SP_Stream stream, SP_Event event, TF_Status *status) {
  if (event->stream != stream) queue(stream, (Job){run_wait, event->stream});
}

static void to_host(Device d, SP_Stream stream, void *to, const Memory *from, uint64_t size, TF_Status *s) {
  queue(stream, (Job){run_copy, to, real(from->opaque), .size = size});
}

static void to_device(Device d, SP_Stream stream, Memory *to, const void *from, uint64_t size, TF_Status *s) {
  if (!fails("copy-fails", s)) queue(stream, (Job){run_copy, real(to->opaque), from, .size = size});
}

static void across(Device d, SP_Stream stream, Memory *to, const Memory *from, uint64_t size, TF_Status *s) {
  queue(stream, (Job){run_copy, real(to->opaque), real(from->opaque), .size = size});
}

/* ---- The platform ---- */

static void create_executor(Platform platform, SE_CreateStreamExecutorParams *params, TF_Status *status) {
  *params->stream_executor = (SP_StreamExecutor){
      has("short-struct") ? offsetof(SP_StreamExecutor, memcpy_htod) : sizeof(SP_StreamExecutor),
      .allocate = has("no-allocate") ? NULL : allocate, .deallocate = deallocate, .device_memory_usage = usage,
      .create_stream = create_stream, .destroy_stream = destroy_stream,
      .create_event = create_event, .destroy_event = destroy_event, .record_event = record,
      .wait_for_event = follow, .block_host_for_event = block,
      .memcpy_dtoh = to_host, .memcpy_htod = to_device, .memcpy_dtod = across,
  };
}

static void count(Platform platform, int *count, TF_Status *status) { *count = has("negative-count") ? -1 : 2; }

static void create_device(Platform platform, SE_CreateDeviceParams *params, TF_Status *status) {
  params->device->hardware_name = "Probe";
  fails("device-fails", status);
}

static void destroy_platform(SP_Platform *platform) { note("destroyed"); }

void SE_InitPlugin(SE_PlatformRegistrationParams *params, TF_Status *status) {
  if (fails("init-fails", status)) return;
  params->platform->name = has("no-name") ? NULL : has("other-name") ? "ANOTHER" : "PROBING";
  params->platform->type = type();
  params->platform->use_bfc_allocator = has("best-fit");
  if (has("zero-size")) params->platform->struct_size = 0;
  params->platform_fns->get_device_count = count;
  params->platform_fns->create_device = create_device;
  params->platform_fns->create_stream_executor = create_executor;
  params->destroy_platform = destroy_platform;
}
#endif

/* ---- Kernels ---- */

static TF_Tensor *input(Context context, int position) {
  TF_Tensor *tensor;
  TF_GetInput(context, position, &tensor, NULL);
  return tensor;
}

/* The function of the first input, times a factor, plus any second input. It works in place if it may. */
static void map(Context context, float (*function)(float), float factor) {
  TF_Status *status = TF_NewStatus();
  TF_Tensor *x = input(context, 0), *bias = TF_NumInputs(context) > 1 ? input(context, 1) : NULL;
  Job job = {run_map, .from = real(TF_TensorData(x)), .size = TF_TensorElementCount(x), .function = function,
             .factor = factor};
  if (bias) job.other = real(TF_TensorData(bias)), job.period = TF_TensorElementCount(bias);
  int64_t dims[8];
  int rank = TF_NumDims(x), first = 0, forwarded;
  for (int axis = 0; axis < rank; axis++) dims[axis] = TF_Dim(x, axis);
  TF_DeleteTensor(x);
  TF_DeleteTensor(bias);
  TF_Tensor *y = TF_ForwardInputOrAllocateOutput(context, &first, 1, 0, dims, rank, &forwarded, status);
  TF_OpKernelContext_Failure(context, status);
  if (y) {
    if (forwarded == 0 && has("count-forwards")) note("forwarded");
    job.to = real(TF_TensorData(y));
    queue(TF_GetStream(context, status), job);
  }
  TF_DeleteTensor(y);
  TF_DeleteStatus(status);
}

static float same(float x) { return x; }
static float relu(float x) { return fmaxf(x, 0); }
static float relu6(float x) { return fminf(relu(x), 6); }
static float logistic(float x) { return 1 / (1 + expf(-x)); }
static void compute_bias(void *kernel, Context context) { map(context, same, 1); }
static void compute_neg(void *kernel, Context context) { map(context, same, -1); }
static void compute_relu(void *kernel, Context context) { map(context, relu, 1); }
static void compute_relu6(void *kernel, Context context) { map(context, relu6, 1); }
static void compute_abs(void *kernel, Context context) { map(context, fabsf, 1); }
static void compute_floor(void *kernel, Context context) { map(context, floorf, 1); }
static void compute_sigmoid(void *kernel, Context context) { map(context, logistic, kernel ? *(float *)kernel : 1); }
static void compute_nothing(void *kernel, Context context) {}

static void *create_scaled(TF_OpKernelConstruction *node) {
  float *factor = malloc(sizeof *factor);
  TF_OpKernelConstruction_GetAttrFloat(node, "factor", factor, NULL);
  return factor;
}

static void *create_failing(TF_OpKernelConstruction *node) {
  TF_Status *status = TF_NewStatus();
  float absent;
  TF_OpKernelConstruction_GetAttrFloat(node, "absent", &absent, status);
  TF_OpKernelConstruction_Failure(node, status);
  TF_DeleteStatus(status);
  return NULL;
}

static void compute_failing(void *kernel, Context context) {
  TF_Status *status = TF_NewStatus();
  TF_SetStatus(status, TF_INVALID_ARGUMENT, "too hot");
  TF_OpKernelContext_Failure(context, status);
  TF_DeleteStatus(status);
}

static void compute_wrong_type(void *kernel, Context context) {
  TF_Tensor *integer = TF_AllocateTensor(TF_INT32, NULL, 0, 4);
  TF_SetOutput(context, 0, integer, NULL);
  TF_DeleteTensor(integer);
}

static void compute_wrong_shape(void *kernel, Context context) {
  TF_AllocateOutput(context, 0, TF_FLOAT, (int64_t[]){-3}, 1, 0, NULL);
}

/* The new shape is in host memory, and the result shares the input's. */
static void compute_reshape(void *kernel, Context context) {
  TF_Tensor *x = input(context, 0), *shape, *y = TF_AllocateTensor(TF_FLOAT, NULL, 0, 4);
  TF_GetInputByName(context, "shape", &shape, NULL);
  int64_t dims[8];
  for (int axis = 0; axis < TF_Dim(shape, 0); axis++) dims[axis] = ((int32_t *)TF_TensorData(shape))[axis];
  TF_TensorBitcastFrom(x, TF_FLOAT, y, dims, TF_Dim(shape, 0), NULL);
  TF_SetOutput(context, 0, y, NULL);
  TF_DeleteTensor(x), TF_DeleteTensor(shape), TF_DeleteTensor(y);
}

static void *finish_later(void *argument) {
  void **pair = argument;
  map(pair[0], cosf, 1);
  TF_RunAsyncOpKernelDoneCallback(pair[1]);
  free(pair);
  return NULL;
}

static void compute_later(void *kernel, Context context, TF_AsyncOpKernelDoneCallback *done) {
  void **pair = malloc(2 * sizeof *pair);
  pthread_t thread;
  pair[0] = context, pair[1] = done;
  pthread_create(&thread, NULL, finish_later, pair);
  pthread_detach(thread);
}

/* Spells its attributes. */
static void *create_echo(TF_OpKernelConstruction *node) {
  char word[8] = {0}, storage[16], *words[2], *text;
  size_t lengths[2];
  int32_t items, total, axes, none, sizes[3];
  int64_t dims[2];
  TF_Bool flag;
  TF_DataType kind;
  TF_OpKernelConstruction_GetAttrString(node, "word", word, 3, NULL);
  TF_OpKernelConstruction_GetAttrSize(node, "words", &items, &total, NULL);
  TF_OpKernelConstruction_GetAttrStringList(node, "words", words, lengths, 2, storage, total, NULL);
  TF_OpKernelConstruction_GetAttrSize(node, "shape", &none, &axes, NULL);
  TF_OpKernelConstruction_GetAttrTensorShape(node, "shape", dims, axes, NULL);
  TF_OpKernelConstruction_GetAttrInt32List(node, "sizes", sizes, 3, NULL);
  TF_OpKernelConstruction_GetAttrBool(node, "flag", &flag, NULL);
  TF_OpKernelConstruction_GetAttrType(node, "kind", &kind, NULL);
  return asprintf(&text, "%s %d %d %.*s %d %d %d %d %d %d", word, items, total, (int)lengths[1], words[1], none,
                  axes, (int)dims[1], sizes[2], flag, kind) < 0 ? NULL : text;
}

/* Appends that to a string. The input is a TF_TString that views, and the output one that owns. */
static void compute_echo(void *kernel, Context context) {
  TF_Tensor *x = input(context, 0), *y = TF_AllocateOutput(context, 0, TF_STRING, NULL, 0, 24, NULL);
  size_t *from = TF_TensorData(x), *to = TF_TensorData(y);
  to[1] = asprintf((char **)&to[2], "%.*s %s", (int)(from[0] >> 2), (char *)from[1], (char *)kernel);
  to[0] = to[1] << 2 | 1;
  TF_DeleteTensor(x), TF_DeleteTensor(y);
}

static void enrol(TF_KernelBuilder *builder, int priority, const char *on_host) {
  TF_KernelBuilder_TypeConstraint(builder, "T", TF_FLOAT, NULL);
  TF_KernelBuilder_Priority(builder, priority);
  if (on_host) TF_KernelBuilder_HostMemory(builder, on_host);
  TF_RegisterKernelBuilder("kernel", builder, NULL);
}

static TF_KernelBuilder *plain(const char *op, void (*compute)(void *, Context)) {
  return TF_NewKernelBuilder(op, type(), NULL, compute, NULL);
}

static void define(const char *op, const char *in, const char *out, const char **attributes) {
  TF_OpDefinitionBuilder *builder = TF_NewOpDefinitionBuilder(op);
  TF_OpDefinitionBuilderAddInput(builder, in);
  TF_OpDefinitionBuilderAddOutput(builder, out);
  for (; *attributes; attributes++) TF_OpDefinitionBuilderAddAttr(builder, *attributes);
  TF_RegisterOpDefinition(builder, NULL);
}

void TF_InitKernel(void) {
  if (has("other-kernels")) return enrol(plain("Floor", compute_floor), 0, NULL);
  const char *factor = has("bad-spec") ? "factor: float = much" : "factor: float = 1";
  define(has("stock-op") ? "Erf" : "ProbeOp", "x: T", "y: T", (const char *[]){"T: {float}", factor, NULL});
  define("ProbeEcho", "x: string", "y: string",
         (const char *[]){"word: string = 'plugin'", "words: list(string) = ['a', 'bc']", "sizes: list(int)",
                          "shape: shape = { dim { size: 4 } dim { size: -1 } }", "flag: bool = true",
                          "kind: type = DT_HALF", NULL});
  TF_RegisterKernelBuilder("echo", TF_NewKernelBuilder("ProbeEcho", type(), create_echo, compute_echo, free), NULL);
  enrol(TF_NewKernelBuilder("ProbeOp", type(), create_scaled, compute_sigmoid, free), 0, NULL);
  enrol(TF_NewAsyncKernelBuilder("Cos", type(), NULL, compute_later, NULL), 0, NULL);
  enrol(plain("Reshape", compute_reshape), 0, "shape");
  enrol(plain("Neg", has("no-compute") ? NULL : compute_neg), 0, NULL);
  enrol(plain("Abs", compute_failing), 0, NULL);
  enrol(plain("Abs", compute_abs), 1, NULL);
#ifndef ON_CPU
  enrol(plain("BiasAdd", compute_bias), 0, NULL);
  enrol(plain("Relu", compute_relu), 0, NULL);
  enrol(plain("Relu6", compute_relu6), 0, NULL);
  enrol(plain("Sigmoid", compute_sigmoid), 0, NULL);
#endif
  /* Each of these is wrong. */
  enrol(plain("Square", compute_neg), 0, NULL);
  enrol(plain("Square", compute_abs), 0, NULL);
  enrol(plain("Exp", compute_failing), 0, NULL);
  enrol(plain("Log", compute_nothing), 0, NULL);
  enrol(plain("Sin", compute_wrong_type), 0, NULL);
  enrol(plain("Tan", compute_wrong_shape), 0, NULL);
  enrol(plain("Erf", compute_neg), 0, "nothing");
  enrol(TF_NewKernelBuilder("Sqrt", type(), create_failing, compute_neg, NULL), 0, NULL);
}

/* ---- The optimizer, which edits the bytes of the GraphDef ---- */

static void replace(TF_Buffer *graph, const char *old, const char *new) {
  for (char *at; (at = memmem(graph->data, graph->length, old, strlen(old)));) memcpy(at, new, strlen(new));
}

static void release(void *data, size_t length) { free(data); }

static void optimize(void *self, const TF_Buffer *given, const TF_GrapplerItem *item, TF_Buffer *graph,
                     TF_Status *status) {
  note("optimized");
  if (fails("optimizer-fails", status) || has("no-graph")) return;
  char *bytes = memcpy(malloc(given->length + 256), given->data, given->length), *fetch, storage[64];
  *graph = (TF_Buffer){bytes, given->length, release};
  size_t length;
  TF_GetFetchNodesList(item, &fetch, &length, 1, storage, sizeof storage, status);
  int n = length;
  if (has("rewrite")) replace(graph, "\x12\x07Sigmoid", "\x12\x07ProbeOp");
  if (has("leave-for-cpu")) replace(graph, "\x12\x04Relu", "\x12\x04Tanh");
  if (has("unknown-op")) replace(graph, "\x12\x04Relu", "\x12\x04Nope");
  if (has("lost-node")) replace(graph, "\x1a\x07tensor", "\x1a\x07nobody");
  if (has("garbage-graph")) memset(bytes, 0xff, graph->length);
  if (has("cycle")) graph->length = sprintf(bytes, "\n%c\n%c%.*s\x1a%c%.*s", 2 * n + 4, n, n, fetch, n, n, fetch);
  if (has("twice")) graph->length += sprintf(bytes + graph->length, "\n%c\n%c%.*s", n + 2, n, n, fetch);
}

void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status) {
  params->device_type = has("cpu-optimizer") ? "CPU" : type();
  params->optimizer->optimize_func = has("no-optimize") ? NULL : optimize;
  fails("graph-entry-fails", status);
}

/* ---- The profiler ---- */

static void start(const TP_Profiler *profiler, TF_Status *status) {}

static void collect(const TP_Profiler *profiler, uint8_t *buffer, size_t *size, TF_Status *status) {
  /* A plane "chip" with a line "queue", on which an event named "\"<b>" begins at 1 us and takes 2. */
  static const char space[] = "\x0a\x29" "\x12\x04" "chip" "\x1a\x13" "\x12\x05" "queue"
                              "\x22\x0a\x08\x01\x10\xc0\x84\x3d\x18\x80\x89\x7a"
                              "\x22\x0c\x08\x01\x12\x08\x08\x01\x12\x04" "\"<b>";
  *size = has("huge-profile") ? (size_t)-1 : sizeof space - 1;
  if (buffer) memcpy(buffer, space, *size);
  if (buffer && has("garbage-profile")) buffer[1] = 0x7f;
  if (buffer && has("nameless-event")) buffer[20] = 2;
}

void TF_InitProfiler(TF_ProfilerRegistrationParams *params, TF_Status *status) {
  params->profiler->device_type = type();
  params->profiler_fns->start = start;
  params->profiler_fns->stop = has("no-stop") ? NULL : start;
  params->profiler_fns->collect_data_xspace = collect;
}
