/* What the C tests share. They run in the repository's root. */
#include <flexlite.h>
#include <stdio.h>
#include <string.h>

#define CHECK(HOLDS) \
  if (!(HOLDS)) exit((fprintf(stderr, "%s:%d: not %s (last message: %s)\n", __FILE__, __LINE__, #HOLDS, said), 1))
#define OK(CALL) CHECK((CALL) == kTfLiteOk)
/* The call gives this result, and reports a message with these words. */
#define REFUSED(CALL, RESULT, WORDS) CHECK((said[0] = 0, (CALL) == (RESULT)) && strstr(said, WORDS))
#define FAILS(CALL, WORDS) REFUSED(CALL, kTfLiteError, WORDS)

#define SIGNATURES "tests/data/signatures.tflite"
#define MODEL(NAME) "tests/models/" NAME ".tflite"

static _Thread_local char said[1000];

static inline void note(void *user_data, const char *format, va_list arguments) {
  CHECK(strcmp(user_data, "mine") == 0);
  vsnprintf(said, sizeof said, format, arguments);
}

static inline TfLiteInterpreterOptions *noting(void) {
  TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetErrorReporter(options, note, "mine");
  return options;
}

/* This takes the options over. */
static inline TfLiteInterpreter *open_with(const char *path, TfLiteInterpreterOptions *options) {
  TfLiteModel *model = TfLiteModelCreateFromFile(path);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteModelDelete(model);
  TfLiteInterpreterOptionsDelete(options);
  return interpreter;
}
