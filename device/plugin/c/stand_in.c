/* A library with the name of one of TensorFlow's, so that a plugin which needs that one can load. The
 * TF_* functions must not be in here: ld.so aborts on a versioned import that it finds without a version
 * in the very library that it names. */

/* Intel's plugin patches Keras by this, and does not mind failure. A real Python comes first. */
int PyRun_SimpleStringFlags(const char *code, void *flags) {
  (void)code, (void)flags;
  return -1;
}
