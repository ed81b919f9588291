/* flexlite's C interface. It has the ABI of libtensorflowlite_c, so TFLite's own headers work as well.
 *
 * Any pointer may be null, and any position or size wrong: the call then reports why, and gives
 * kTfLiteError, null, 0 for a count or -1 for an index or a size. Messages go to the error reporter, or
 * else to standard error.
 *
 * A model may be shared by any threads. An interpreter, with its tensors and runners, is for one thread
 * at a time; only the Cancel functions may be called from others. */
#ifndef FLEXLITE_H
#define FLEXLITE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* flexlite gives only kTfLiteOk, kTfLiteError and kTfLiteCancelled. */
typedef enum TfLiteStatus {
  kTfLiteOk, kTfLiteError, kTfLiteDelegateError, kTfLiteApplicationError, kTfLiteDelegateDataNotFound,
  kTfLiteDelegateDataWriteError, kTfLiteDelegateDataReadError, kTfLiteUnresolvedOps, kTfLiteCancelled,
  kTfLiteOutputShapeNotKnown
} TfLiteStatus;

typedef enum TfLiteType {
  kTfLiteNoType, kTfLiteFloat32, kTfLiteInt32, kTfLiteUInt8, kTfLiteInt64, kTfLiteString, kTfLiteBool,
  kTfLiteInt16, kTfLiteComplex64, kTfLiteInt8, kTfLiteFloat16, kTfLiteFloat64, kTfLiteComplex128,
  kTfLiteUInt64, kTfLiteResource, kTfLiteVariant, kTfLiteUInt32, kTfLiteUInt16, kTfLiteInt4,
  kTfLiteBFloat16, kTfLiteInt2, kTfLiteUInt4, kTfLiteFloat8E4M3FN, kTfLiteFloat8E5M2
} TfLiteType;

typedef struct TfLiteModel TfLiteModel;
typedef struct TfLiteInterpreterOptions TfLiteInterpreterOptions;
typedef struct TfLiteInterpreter TfLiteInterpreter;
typedef struct TfLiteSignatureRunner TfLiteSignatureRunner;
typedef struct TfLiteTensor TfLiteTensor;
typedef struct TfLiteDelegate TfLiteDelegate;
typedef TfLiteDelegate TfLiteOpaqueDelegate;

/* Takes a message as vprintf does. It must not throw or jump out. */
typedef void FlexliteReporter(void *user_data, const char *format, va_list arguments);

/* The version of TFLite whose interface this follows, that of the file format, and flexlite's own. */
const char *TfLiteVersion(void);
const char *TfLiteExtensionApisVersion(void);
int TfLiteSchemaVersion(void);
const char *FlexliteVersion(void);

/* ---- Models ---- */

/* `data` must stay as it is until the model and its interpreters are deleted. */
TfLiteModel *TfLiteModelCreate(const void *data, size_t size);
TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *data, size_t size, FlexliteReporter *reporter,
                                                void *user_data);
TfLiteModel *TfLiteModelCreateFromFile(const char *path);
TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *path, FlexliteReporter *reporter,
                                                        void *user_data);
/* Its interpreters go on working. Deleting it early frees the copy of the file. */
void TfLiteModelDelete(TfLiteModel *model);

/* ---- Options. An interpreter copies them. ---- */

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void);
TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *options);
void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options);
/* One by default, and for a count under 1. */
void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t count);
void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *options, FlexliteReporter *reporter,
                                              void *user_data);
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options, bool enable);
/* flexlite cannot use TFLite's delegates: with either of these, TfLiteInterpreterCreate fails. */
void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options, TfLiteOpaqueDelegate *delegate);
void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions *options, bool enable);

/* An invoke that takes longer gives kTfLiteCancelled. 0 is no limit. */
TfLiteStatus FlexliteOptionsSetTimeout(TfLiteInterpreterOptions *options, double seconds);
/* The most bytes for the weights, and for each interpreter's tensors. */
TfLiteStatus FlexliteOptionsSetMemoryLimit(TfLiteInterpreterOptions *options, size_t bytes);
/* Lets the model read and write files under this folder, besides the paths that are its inputs. */
TfLiteStatus FlexliteOptionsAllowDir(TfLiteInterpreterOptions *options, const char *folder);
/* These need a library that was built with the feature for the device, or for plugins. */
TfLiteStatus FlexliteOptionsSetDevice(TfLiteInterpreterOptions *options, const char *name);
TfLiteStatus FlexliteOptionsAddPlugins(TfLiteInterpreterOptions *options, const char *file_or_folder);

/* ---- Interpreters. A position counts inputs, outputs or variables, and an index all tensors. ---- */

/* Compiles the model, or shares the weights of its last interpreter if the options allow. */
TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model, const TfLiteInterpreterOptions *options);
void TfLiteInterpreterDelete(TfLiteInterpreter *interpreter);

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *interpreter);
int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *interpreter);
int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter *interpreter);
const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *interpreter);
const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *interpreter);
int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *interpreter, int32_t position);
int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *interpreter, int32_t position);

/* A tensor lasts as long as its interpreter. Those inside the model have no data. */
TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *interpreter, int32_t position);
const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *interpreter, int32_t position);
TfLiteTensor *TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter *interpreter, int32_t position);
TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *interpreter, int index);

/* `dims` has `rank` sizes. Tensors must be allocated before the first invoke, and after a resize. */
TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *interpreter, int32_t position,
                                                const int *dims, int32_t rank);
TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *interpreter);
/* After an error the outputs mean nothing, and the interpreter works as before. */
TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *interpreter);
/* Ends the invoke in progress, if cancellation is enabled. */
TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *interpreter);
/* Clears the state of recurrent ops. */
TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *interpreter);
/* Always fails. */
TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter *interpreter,
                                                      TfLiteDelegate *delegate);

/* ---- Signatures. Their inputs and outputs are listed in the order of their names. ---- */

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *interpreter);
const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *interpreter, int32_t position);
/* A null key names the first. Once its interpreter is gone, a runner can only be deleted. */
TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *interpreter,
                                                           const char *key);
void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner);

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner);
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner);
const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner, int32_t position);
const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner, int32_t position);
TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner, const char *name);
const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner, const char *name);

/* Only the sizes that the model leaves open may change. */
TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *runner, const char *name,
                                                    const int *dims, int32_t rank);
TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner);
TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner);
TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner);

/* ---- Tensors ---- */

/* real = scale * (integer - zero_point). Both are 0 unless the whole tensor has one of each. */
typedef struct TfLiteQuantizationParams {
  float scale;
  int32_t zero_point;
} TfLiteQuantizationParams;

const char *TfLiteTypeGetName(TfLiteType type);
TfLiteType TfLiteTensorType(const TfLiteTensor *tensor);
const char *TfLiteTensorName(const TfLiteTensor *tensor);
int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor);
int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t axis);
TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor);
size_t TfLiteTensorByteSize(const TfLiteTensor *tensor);
/* Null until it is allocated, or until an invoke if its shape depends on data. The data is aligned to
 * 64 bytes, and moves only when the tensor's shape or size changes. */
void *TfLiteTensorData(const TfLiteTensor *tensor);
/* `size` must be the tensor's, but a tensor of strings takes any. Its n strings are laid out as the
 * int32 n, then n + 1 int32 offsets from the start of the buffer, then their bytes. */
TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *buffer, size_t size);
TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *buffer, size_t size);

/* ---- A tensor's fields, for programs that read them directly. Only the data may be changed. ---- */

#ifdef __GNUC__
#define FLEXLITE_OPEN_ENDED __extension__
#else
#define FLEXLITE_OPEN_ENDED
#endif
typedef struct TfLiteIntArray { int size; FLEXLITE_OPEN_ENDED int data[]; } TfLiteIntArray;
typedef struct TfLiteFloatArray { int size; FLEXLITE_OPEN_ENDED float data[]; } TfLiteFloatArray;

typedef struct TfLiteAffineQuantization {
  TfLiteFloatArray *scale;
  TfLiteIntArray *zero_point;
  int32_t quantized_dimension;
} TfLiteAffineQuantization;

typedef enum TfLiteQuantizationType { kTfLiteNoQuantization, kTfLiteAffineQuantization } TfLiteQuantizationType;
typedef struct TfLiteQuantization { TfLiteQuantizationType type; void *params; } TfLiteQuantization;

typedef enum TfLiteAllocationType {
  kTfLiteMemNone, kTfLiteMmapRo, kTfLiteArenaRw, kTfLiteArenaRwPersistent, kTfLiteDynamic
} TfLiteAllocationType;

typedef union TfLitePtrUnion {
  void *data; char *raw; const char *raw_const; bool *b; float *f; double *f64;
  int8_t *int8; int16_t *i16; int32_t *i32; int64_t *i64;
  uint8_t *uint8; uint16_t *ui16; uint32_t *u32; uint64_t *u64;
} TfLitePtrUnion;

struct TfLiteTensor {
  TfLiteType type;
  TfLitePtrUnion data;
  TfLiteIntArray *dims;
  TfLiteQuantizationParams params;
  TfLiteAllocationType allocation_type;
  size_t bytes;
  const void *allocation;
  const char *name;
  TfLiteDelegate *delegate;
  int buffer_handle;
  bool data_is_stale, is_variable;
  TfLiteQuantization quantization;
  void *sparsity;
  const TfLiteIntArray *dims_signature; /* -1 for each size that the model leaves open. */
};

#ifdef __cplusplus
}
#endif
#endif
