/* Memory stays flat, and threads agree: soak INVOKES */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <unistd.h>

#include "check.h"

/* Not counting code and other files. */
static long resident_kib(void) {
  long pages = 0, of_files = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(fscanf(file, "%*d %ld %ld", &pages, &of_files) == 2);
  fclose(file);
  return (pages - of_files) * (sysconf(_SC_PAGESIZE) / 1024);
}

/* The first turns fill the caches, which keep up to 256 plans. */
static void stays_flat(const char *name, void (*turn)(int), int first_turns, int count) {
  for (int at = 0; at < first_turns; at++) turn(at);
  long before = resident_kib();
  for (int at = 0; at < count; at++) turn(at);
  long growth = resident_kib() - before;
  printf("%d %s: %+ld KiB\n", count, name, growth);
  CHECK(growth < 512);
}

static TfLiteInterpreter *sum;

static void invoke(int at) {
  int count = at % 4;
  TfLiteInterpreterGetInputTensor(sum, 0)->data.i32[0] = count;
  OK(TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(sum, 1), (float[]){1, 1, 1}, 12));
  OK(TfLiteInterpreterInvoke(sum));
  CHECK(TfLiteInterpreterGetOutputTensor(sum, 0)->data.f[0] == count);
}

static void resize(int at) {
  OK(TfLiteInterpreterResizeInputTensor(sum, 1, (int[]){3 + at * 7 % 997}, 1));
  OK(TfLiteInterpreterAllocateTensors(sum));
  OK(TfLiteInterpreterInvoke(sum));
}

static void load(int at) {
  TfLiteInterpreterOptions *options = noting();
  TfLiteInterpreterOptionsSetNumThreads(options, 1 + at % 2);
  TfLiteInterpreter *interpreter = open_with(MODEL("all_flex_cnn"), options);
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  OK(TfLiteInterpreterInvoke(interpreter));
  TfLiteInterpreterDelete(interpreter);
}

static TfLiteModel *shared;

/* A hash of the outputs for several inputs, on this many threads. */
static void *digest(void *threads) {
  TfLiteInterpreterOptions *options = noting();
  TfLiteInterpreterOptionsSetNumThreads(options, (int32_t)(intptr_t)threads);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(shared, options);
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  uintptr_t hash = 0;
  for (uint32_t turn = 0, noise = 1; turn < 20; turn++) {
    for (size_t at = 0; at < input->bytes; at++) input->data.uint8[at] = (noise = noise * 69069 + 1) >> 24;
    OK(TfLiteInterpreterInvoke(interpreter));
    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    for (size_t at = 0; at < output->bytes; at++) hash = hash * 31 + output->data.uint8[at];
  }
  TfLiteInterpreterDelete(interpreter);
  TfLiteInterpreterOptionsDelete(options);
  return (void *)hash;
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  int invokes = atoi(arguments[1]);
  sum = open_with(MODEL("sum_of_first"), noting());
  OK(TfLiteInterpreterAllocateTensors(sum));
  stays_flat("invokes", invoke, 100, invokes);
  stays_flat("resizes", resize, 1000, invokes / 50);
  stays_flat("loads", load, 20, invokes / 200);
  TfLiteInterpreterDelete(sum);

  shared = TfLiteModelCreateFromFile(MODEL("blocks_int8"));
  void *alone = digest((void *)1), *result;
  pthread_t threads[12];
  for (intptr_t at = 0; at < 12; at++) pthread_create(&threads[at], NULL, digest, (void *)(1 + at % 4));
  for (int at = 0; at < 12; at++) CHECK(!pthread_join(threads[at], &result) && result == alone);
  TfLiteModelDelete(shared);
  puts("12 interpreters on 30 threads agree");
}
