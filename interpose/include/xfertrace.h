/* Gives arrays names of your own in xfertrace's reports. For C and C++; there is nothing to link,
 * but for -ldl before glibc 2.34. Without the recorder, a call costs one test of a pointer. */
#ifndef XFERTRACE_H
#define XFERTRACE_H

#include <dlfcn.h>
#include <stddef.h>

/* Names the host or device memory at `address`, or with a size of 1, a cl_mem or a CUDA array.
 * The label ends when a GPU API frees the memory, when another label overlaps it, or when it is
 * given a null name. Do that before you free other memory, or a later array may inherit the name.
 */
static inline void xfertrace_label(const void* address, size_t bytes, const char* name) {
  /* NOLINTBEGIN(modernize-*): this is C too */
  static char absent;
  static void* known;
  union {
    void* object;
    void (*function)(const void*, size_t, const char*);
  } recorder;
  recorder.object = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (!recorder.object) {
    recorder.object = dlsym(NULL /* RTLD_DEFAULT */, "xfertrace_label_v1");
    if (!recorder.object) {
      dlerror();
      recorder.object = &absent;
    }
    __atomic_store_n(&known, recorder.object, __ATOMIC_RELAXED);
  }
  if (recorder.object != &absent) recorder.function(address, bytes, name);
  /* NOLINTEND(modernize-*) */
}

#endif
