/* Right and wrong calls of the C interface. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "check.h"

static void nulls_are_errors(void) {
  CHECK(!TfLiteModelCreate(NULL, 8) && !TfLiteModelCreateFromFile(NULL) && !TfLiteInterpreterCreate(NULL, NULL));
  CHECK(!TfLiteInterpreterOptionsCopy(NULL) && !TfLiteInterpreterGetSignatureRunner(NULL, "a"));
  TfLiteInterpreterOptionsSetNumThreads(NULL, 1);
  TfLiteInterpreterOptionsSetErrorReporter(NULL, NULL, NULL);
  TfLiteStatus statuses[] = {
      TfLiteInterpreterOptionsEnableCancellation(NULL, true), FlexliteOptionsAllowDir(NULL, "."),
      TfLiteInterpreterAllocateTensors(NULL), TfLiteInterpreterInvoke(NULL), TfLiteInterpreterCancel(NULL),
      TfLiteInterpreterResizeInputTensor(NULL, 0, NULL, 0), TfLiteInterpreterResetVariableTensors(NULL),
      TfLiteSignatureRunnerAllocateTensors(NULL), TfLiteSignatureRunnerInvoke(NULL),
      TfLiteSignatureRunnerResizeInputTensor(NULL, NULL, NULL, 0), TfLiteSignatureRunnerCancel(NULL),
      TfLiteTensorCopyFromBuffer(NULL, said, 1), TfLiteTensorCopyToBuffer(NULL, said, 1)};
  for (size_t at = 0; at < sizeof statuses / sizeof *statuses; at++) CHECK(statuses[at] == kTfLiteError);
  CHECK(!TfLiteInterpreterGetInputTensorCount(NULL) && !TfLiteInterpreterGetOutputTensor(NULL, 0));
  CHECK(!TfLiteSignatureRunnerGetInputCount(NULL) && !TfLiteSignatureRunnerGetOutputName(NULL, 0));
  CHECK(!TfLiteTensorType(NULL) && !TfLiteTensorData(NULL) && !TfLiteTensorName(NULL));
  CHECK(TfLiteTensorNumDims(NULL) == -1 && TfLiteTensorDim(NULL, 0) == -1 && !TfLiteTensorByteSize(NULL));
  TfLiteModelDelete(NULL), TfLiteInterpreterDelete(NULL);
  TfLiteInterpreterOptionsDelete(NULL), TfLiteSignatureRunnerDelete(NULL);
}

static void refusals_name_their_cause(void) {
  REFUSED(TfLiteModelCreateFromFileWithErrorReporter("no %s%n.tflite", note, "mine"), NULL, "no %s%n.tflite");
  REFUSED(TfLiteModelCreateWithErrorReporter("GGUF0000", 8, note, "mine"), NULL, "GGUF");
  REFUSED(open_with(MODEL("keep_above"), noting()), NULL, "KeepAbove");
  TfLiteInterpreterOptions *options = noting();
  FAILS(FlexliteOptionsSetTimeout(options, -1), "out of range");
  FAILS(FlexliteOptionsAllowDir(options, NULL), "path is null");
  TfLiteInterpreterOptions *small = TfLiteInterpreterOptionsCopy(options);
  OK(FlexliteOptionsSetMemoryLimit(small, 100));
  REFUSED(open_with(MODEL("small_int8_cnn"), small), NULL, "memory limit of 100");
  TfLiteInterpreterOptionsAddDelegate(options, (TfLiteDelegate *)said);
  REFUSED(open_with(SIGNATURES, options), NULL, "delegates");
}

static void wrong_calls_leave_it_working(void) {
  TfLiteInterpreter *sum = open_with(MODEL("sum_of_first"), noting());
  TfLiteTensor *count = TfLiteInterpreterGetInputTensor(sum, 0), *values = TfLiteInterpreterGetInputTensor(sum, 1);
  const TfLiteTensor *total = TfLiteInterpreterGetOutputTensor(sum, 0);
  float numbers[] = {1, 2, 4, 8, 16}, result;
  CHECK(!TfLiteTensorData(values) && TfLiteTensorByteSize(values) == 12);
  FAILS(TfLiteTensorCopyFromBuffer(values, numbers, 12), "no data");
  FAILS(TfLiteInterpreterInvoke(sum), "allocated");
  REFUSED(TfLiteInterpreterGetInputTensor(sum, 2), NULL, "no input 2");
  REFUSED(TfLiteInterpreterGetOutputTensor(sum, -1), NULL, "no output -1");
  REFUSED(TfLiteInterpreterGetTensor(sum, 999), NULL, "no tensor 999");
  REFUSED(TfLiteTensorDim(values, 1), -1, "no axis 1");
  FAILS(TfLiteInterpreterResizeInputTensor(sum, 1, NULL, 1), "null");
  FAILS(TfLiteInterpreterResizeInputTensor(sum, 1, (int[]){5}, -1), "out of range");
  FAILS(TfLiteInterpreterResizeInputTensor(sum, 1, (int[]){-5}, 1), "size -5");
  FAILS(TfLiteInterpreterResizeInputTensor(sum, 1, (int[]){1 << 20, 1 << 20}, 2), "elements");
  FAILS(TfLiteInterpreterCancel(sum), "EnableCancellation");

  OK(TfLiteInterpreterAllocateTensors(sum));
  int32_t *kept = TfLiteTensorData(count);
  *kept = 5;
  FAILS(TfLiteInterpreterInvoke(sum), "GATHER");
  OK(TfLiteInterpreterResizeInputTensor(sum, 1, (int[]){5}, 1));
  FAILS(TfLiteInterpreterInvoke(sum), "after each resize");
  OK(TfLiteInterpreterAllocateTensors(sum));
  FAILS(TfLiteTensorCopyFromBuffer(values, numbers, 12), "takes 20 bytes, not 12");
  FAILS(TfLiteTensorCopyFromBuffer(values, NULL, 20), "null");
  OK(TfLiteTensorCopyFromBuffer(values, numbers, 20));
  OK(TfLiteInterpreterInvoke(sum));
  FAILS(TfLiteTensorCopyToBuffer(total, &result, 8), "takes 4 bytes, not 8");
  OK(TfLiteTensorCopyToBuffer(total, &result, 4));
  CHECK(result == 31 && kept == TfLiteTensorData(count));
  CHECK(values->dims->size == 1 && values->dims->data[0] == 5 && values->dims_signature->data[0] == -1);
  TfLiteInterpreterDelete(sum);
}

static void kept_pointers_stay_right_and_state_is_its_own(void) {
  TfLiteInterpreter *totals = open_with(MODEL("two_totals"), noting());
  OK(TfLiteInterpreterAllocateTensors(totals));
  CHECK(TfLiteInterpreterGetVariableTensorCount(totals) == 1);
  float *input = TfLiteInterpreterGetInputTensor(totals, 0)->data.f;
  OK(TfLiteInterpreterInvoke(totals));
  const float *recurrent = TfLiteInterpreterGetOutputTensor(totals, 0)->data.f;
  const float *stored = TfLiteInterpreterGetOutputTensor(totals, 1)->data.f;
  for (int turn = 1; turn <= 20; turn++) {
    input[0] = (float)turn;
    OK(TfLiteInterpreterInvoke(totals));
    CHECK(*recurrent == turn * (turn + 1) / 2 && *stored == 100 + *recurrent);
  }
  TfLiteTensor *state = TfLiteInterpreterGetVariableTensor(totals, 0);
  CHECK(state->is_variable && state->data.f[0] == 210);
  OK(TfLiteInterpreterResetVariableTensors(totals));
  CHECK(state->data.f[0] == 0);
  state->data.f[0] = 1000;
  OK(TfLiteInterpreterInvoke(totals));
  CHECK(*recurrent == 1020 && *stored == 330);
  TfLiteInterpreterDelete(totals);
}

static void quantisation_and_constants_can_be_read(void) {
  TfLiteInterpreter *cnn = open_with(MODEL("small_int8_cnn"), noting());
  TfLiteTensor *input = TfLiteInterpreterGetTensor(cnn, TfLiteInterpreterInputTensorIndices(cnn)[0]), *weights;
  CHECK(input == TfLiteInterpreterGetInputTensor(cnn, 0) && !strcmp(TfLiteTypeGetName(input->type), "INT8"));
  TfLiteAffineQuantization *affine = input->quantization.params;
  CHECK(TfLiteTensorQuantizationParams(input).scale > 0 && affine->scale->data[0] == input->params.scale);
  TfLiteInterpreterDelete(cnn);

  cnn = open_with("examples/demo/model.tflite", noting());
  int index = 0;
  do weights = TfLiteInterpreterGetTensor(cnn, index++);
  while (weights->allocation_type != kTfLiteMmapRo || weights->dims->size != 4);
  affine = weights->quantization.params;
  CHECK(affine->scale->size == weights->dims->data[affine->quantized_dimension]);
  CHECK(memchr(weights->data.raw, 127, weights->bytes) || memchr(weights->data.raw, -127, weights->bytes));
  FAILS(TfLiteTensorCopyFromBuffer(weights, weights->data.raw, weights->bytes), "constant");
  TfLiteInterpreterDelete(cnn);
}

static void signatures_take_numbers_and_strings(void) {
  TfLiteInterpreter *interpreter = open_with(SIGNATURES, noting());
  CHECK(TfLiteInterpreterGetSignatureCount(interpreter) == 3);
  CHECK(!strcmp(TfLiteInterpreterGetSignatureKey(interpreter, 2), "subtract"));
  REFUSED(TfLiteInterpreterGetSignatureRunner(interpreter, "add"), NULL, "no signature \"add\"");

  TfLiteSignatureRunner *subtract = TfLiteInterpreterGetSignatureRunner(interpreter, "subtract");
  REFUSED(TfLiteSignatureRunnerGetInputTensor(subtract, "middle"), NULL, "no input \"middle\"");
  REFUSED(TfLiteSignatureRunnerGetInputName(subtract, 2), NULL, "no input 2");
  CHECK(!strcmp(TfLiteSignatureRunnerGetInputName(subtract, 0), "left"));
  OK(TfLiteSignatureRunnerResizeInputTensor(subtract, "left", (int[]){2}, 1));
  OK(TfLiteSignatureRunnerAllocateTensors(subtract));
  OK(TfLiteTensorCopyFromBuffer(TfLiteSignatureRunnerGetInputTensor(subtract, "left"), (float[]){5, 7}, 8));
  TfLiteSignatureRunnerGetInputTensor(subtract, "right")->data.f[0] = 1;

  TfLiteSignatureRunner *flatten = TfLiteInterpreterGetSignatureRunner(interpreter, "flatten");
  FAILS(TfLiteSignatureRunnerResizeInputTensor(flatten, "words", (int[]){1, 3}, 2), "cannot become");
  OK(TfLiteSignatureRunnerAllocateTensors(flatten));
  TfLiteTensor *words = TfLiteSignatureRunnerGetInputTensor(flatten, "words");
  struct { int32_t header[4]; char text[4]; } strings = {{2, 16, 17, 99}, {'a', 'b', 'c', 'd'}};
  OK(TfLiteTensorCopyFromBuffer(words, &strings, 20));
  FAILS(TfLiteSignatureRunnerInvoke(flatten), "offsets");
  strings.header[3] = 20;
  OK(TfLiteTensorCopyFromBuffer(words, &strings, 20));
  OK(TfLiteSignatureRunnerInvoke(flatten));
  const TfLiteTensor *flat = TfLiteSignatureRunnerGetOutputTensor(flatten, "../words");
  CHECK(TfLiteTensorNumDims(flat) == 1 && flat->bytes == 20 && !memcmp(flat->data.raw, &strings, 20));

  OK(TfLiteSignatureRunnerInvoke(subtract));
  const TfLiteTensor *difference = TfLiteSignatureRunnerGetOutputTensor(subtract, "difference");
  CHECK(difference->bytes == 8 && difference->data.f[0] == 4 && difference->data.f[1] == 6);
  TfLiteSignatureRunnerDelete(subtract);
  TfLiteInterpreterDelete(interpreter);
  TfLiteSignatureRunnerDelete(flatten);
}

static atomic_bool has_ended;

static void *keep_cancelling(void *interpreter) {
  while (!has_ended) {
    OK(TfLiteInterpreterCancel(interpreter));
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
  }
  return NULL;
}

static void an_invoke_can_be_ended(bool by_timeout) {
  TfLiteInterpreterOptions *options = noting();
  OK(by_timeout ? FlexliteOptionsSetTimeout(options, 0.5) : TfLiteInterpreterOptionsEnableCancellation(options, true));
  TfLiteInterpreter *spin = open_with(MODEL("spin"), options);
  OK(TfLiteInterpreterAllocateTensors(spin));
  int32_t *turns = TfLiteInterpreterGetInputTensor(spin, 0)->data.i32;
  *turns = INT32_MAX;
  pthread_t other;
  if (!by_timeout) pthread_create(&other, NULL, keep_cancelling, spin);
  REFUSED(TfLiteInterpreterInvoke(spin), kTfLiteCancelled, by_timeout ? "timeout" : "cancelled");
  has_ended = !by_timeout;
  if (!by_timeout) pthread_join(other, NULL);
  *turns = 3;
  OK(TfLiteInterpreterInvoke(spin));
  CHECK(TfLiteInterpreterGetOutputTensor(spin, 0)->data.f[0] == 3);
  TfLiteInterpreterDelete(spin);
}

int main(void) {
  nulls_are_errors();
  refusals_name_their_cause();
  wrong_calls_leave_it_working();
  kept_pointers_stay_right_and_state_is_its_own();
  quantisation_and_constants_can_be_read();
  signatures_take_numbers_and_strings();
  an_invoke_can_be_ended(false);
  an_invoke_can_be_ended(true);
  puts("the C interface works");
}
