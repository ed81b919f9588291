/* Prints the best class for a file that holds the bytes of a model's input: classify MODEL INPUT
 * Nothing in it is particular to flexlite. */
#include <stdio.h>

#include "tensorflow/lite/c/c_api.h"

static bool read_input(TfLiteTensor *input, const char *path) {
  size_t size = TfLiteTensorByteSize(input);
  FILE *file = fopen(path, "rb");
  bool fits = file && fread(TfLiteTensorData(input), 1, size, file) == size && fgetc(file) == EOF;
  if (file) fclose(file);
  if (!fits) fprintf(stderr, "%s must hold the %zu bytes of %s\n", path, size, TfLiteTensorName(input));
  return fits;
}

static float score(const TfLiteTensor *scores, int index) {
  TfLiteQuantizationParams steps = TfLiteTensorQuantizationParams(scores);
  const void *data = TfLiteTensorData(scores);
  switch (TfLiteTensorType(scores)) {
    case kTfLiteInt8: return steps.scale * (float)(((const int8_t *)data)[index] - steps.zero_point);
    case kTfLiteUInt8: return steps.scale * (float)(((const uint8_t *)data)[index] - steps.zero_point);
    default: return ((const float *)data)[index];
  }
}

static bool print_best(const TfLiteTensor *scores) {
  TfLiteType type = TfLiteTensorType(scores);
  if ((type != kTfLiteFloat32 && type != kTfLiteInt8 && type != kTfLiteUInt8) || !TfLiteTensorByteSize(scores)) {
    fprintf(stderr, "the first output does not hold scores\n");
    return false;
  }
  int best = 0, classes = TfLiteTensorDim(scores, TfLiteTensorNumDims(scores) - 1);
  for (int index = 1; index < classes; index++) {
    if (score(scores, index) > score(scores, best)) best = index;
  }
  printf("class %d, score %.3f\n", best, score(scores, best));
  return true;
}

int main(int count, char **arguments) {
  if (count != 3) {
    fprintf(stderr, "usage: classify MODEL INPUT\n");
    return 2;
  }
  TfLiteModel *model = TfLiteModelCreateFromFile(arguments[1]);
  if (!model) return 1;
  TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetNumThreads(options, 2);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);

  bool worked = interpreter && TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk &&
                read_input(TfLiteInterpreterGetInputTensor(interpreter, 0), arguments[2]) &&
                TfLiteInterpreterInvoke(interpreter) == kTfLiteOk &&
                print_best(TfLiteInterpreterGetOutputTensor(interpreter, 0));
  TfLiteInterpreterDelete(interpreter);
  return !worked;
}
