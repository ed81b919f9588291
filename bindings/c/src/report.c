/* An error reporter takes a va_list, which only a variadic function can make. */
#include <stdarg.h>

__attribute__((visibility("hidden"))) void flexlite_report(void (*reporter)(void *, const char *, va_list),
                                                           void *user_data, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  reporter(user_data, format, arguments);
  va_end(arguments);
}
