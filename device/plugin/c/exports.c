/* The functions that plugins import. Each jumps to the host's, which TF_FlexliteBind finds by name. */
#include <stdarg.h>
#include <stdio.h>

#include "flexlite_plugin.h"

#define RETURN(RESULT, NAME, PARAMETERS, ARGUMENTS) \
  static RESULT(*host_##NAME) PARAMETERS;           \
  RESULT NAME PARAMETERS { return host_##NAME ARGUMENTS; }
#define CALL(NAME, PARAMETERS, ARGUMENTS) \
  static void(*host_##NAME) PARAMETERS;   \
  void NAME PARAMETERS { host_##NAME ARGUMENTS; }
#include "functions.inc"
#undef RETURN
#undef CALL

/* A verbose message has its level negated. */
static void (*host_log)(int level, const char *text);

void TF_FlexliteBind(void *(*find)(const char *name)) {
#define RETURN(RESULT, NAME, ...) CALL(NAME, )
#define CALL(NAME, ...) {#NAME, (void **)&host_##NAME},
  static const struct {
    const char *name;
    void **slot;
  } rows[] = {CALL(log, )
#include "functions.inc"
  };
  for (size_t row = 0; row < sizeof rows / sizeof *rows; row++) {
    *rows[row].slot = find(rows[row].name);
  }
}

#define LOG(NAME, TYPE, LEVEL)                       \
  void NAME(TYPE level, const char *format, ...) {   \
    char text[1024];                                 \
    va_list arguments;                               \
    va_start(arguments, format);                     \
    vsnprintf(text, sizeof text, format, arguments); \
    va_end(arguments);                               \
    host_log(LEVEL, text);                           \
  }
LOG(TF_Log, TF_LogLevel, level)
LOG(TF_VLog, int, level > 0 ? -level : 0)
LOG(TF_DVLog, int, level > 0 ? -level : 0)

/* Plugins bind every import when they load, so the rest must exist although flexlite has nothing behind
 * them: it gives a plugin no variable or variant, calls no shape function, and lends no eager context. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
typedef void *P;

#define REFUSE(NAME, ...)                                                     \
  P NAME(__VA_ARGS__, TF_Status *status) {                                    \
    TF_SetStatus(status, TF_UNIMPLEMENTED, "flexlite does not have " #NAME); \
    return NULL;                                                              \
  }
#define IGNORE(NAME) \
  P NAME(void) { return NULL; }

REFUSE(TF_AddNVariant, P context, P add)
REFUSE(TF_ZerosLikeVariant, P context, P zeros)
REFUSE(TF_AssignVariable, P context, int input, int value, bool validate, P copy)
REFUSE(TF_AssignRefVariable, P context, int input, int output, int value, bool lock, bool validate, P copy)
REFUSE(TF_AssignUpdateVariable, P context, int input, int value, int op, int variant, P copy, P update)
REFUSE(TF_GetInputTensorFromVariable, P context, int input, bool locked, bool variant, bool sparse, P copy,
       P tensor)
REFUSE(TF_MaybeLockVariableInputMutexesInOrder, P context, bool lock, bool sparse, P inputs, size_t count,
       P copy, P holder)
IGNORE(TF_ReleaseVariableInputLockHolder)
IGNORE(TF_OpKernelContext_ForwardRefInputToRefOutput)
REFUSE(TF_ShapeInferenceContextConcatenateShapes, P context, P first, P second, P result)
REFUSE(TF_ShapeInferenceContextSubshape, P context, P shape, int64_t start, int64_t end, P result)
REFUSE(TFE_NewContext, P options)
REFUSE(TFE_NewOp, P context, P name)
REFUSE(TFE_NewTensorHandle, P tensor)
REFUSE(TFE_OpAddInput, P op, P input)
REFUSE(TFE_OpAddInputList, P op, P inputs, int count)
REFUSE(TFE_OpSetDevice, P op, P name)
REFUSE(TFE_Execute, P op, P results, P count)
REFUSE(TFE_TensorHandleResolve, P handle)
IGNORE(TFE_NewContextOptions)
IGNORE(TFE_DeleteContextOptions)
IGNORE(TFE_DeleteContext)
IGNORE(TFE_DeleteOp)
IGNORE(TFE_DeleteTensorHandle)
IGNORE(TFE_OpSetAttrInt)
IGNORE(TFE_OpSetAttrType)

bool TF_IsRefInput(TF_OpKernelContext *context, int index, TF_Status *status) {
  TF_SetStatus(status, TF_OK, "");
  return false;
}

/* tensorflow::internal::LogMessageFatal, which the checks in TensorFlow's C++ headers bring in. */
void _ZN10tensorflow8internal15LogMessageFatalC1EPKci(P self, const char *file, int line) {
  TF_Log(TF_FATAL, "a check failed at %s:%d", file, line);
}
IGNORE(_ZN10tensorflow8internal15LogMessageFatalD1Ev)
