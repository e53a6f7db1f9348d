// Stands in for MATLAB or Octave: mex_host PLUGIN ARGUMENT CALLS
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "mex.h"

struct mxArray {
  double* values;
  int64_t rows;
  int64_t columns;
};

mxArray* mxCreateDoubleMatrix(int64_t rows, int64_t columns, int /*complexity*/) {
  void* values = rows * columns > 0 ? std::calloc(rows * columns, sizeof(double)) : nullptr;
  return new mxArray{static_cast<double*>(values), rows, columns};
}

void* mxCalloc(size_t count, size_t size) { return std::calloc(count, size); }
void* mxRealloc(void* block, size_t bytes) { return std::realloc(block, bytes); }
void mxSetPr(mxArray* array, double* values) { array->values = values; }
void mxSetM(mxArray* array, int64_t rows) { array->rows = rows; }
void mxSetN(mxArray* array, int64_t columns) { array->columns = columns; }
double mxGetScalar(const mxArray* array) { return array->values[0]; }

static void destroy_array(mxArray* array) {
  std::free(array->values);
  delete array;
}

int main(int argc, char** argv) {
  void* plugin = argc == 4 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (plugin == nullptr)
    return std::fprintf(stderr, "%s\n",
                        argc == 4 ? dlerror() : "usage: mex_host PLUGIN ARGUMENT CALLS"),
           2;
  const auto function = reinterpret_cast<decltype(&mexFunction)>(dlsym(plugin, "mexFunction"));
  double number = std::strtod(argv[2], nullptr);
  const mxArray argument{&number, 1, 1};
  const mxArray* arguments = &argument;
  for (long calls = std::strtol(argv[3], nullptr, 10); calls > 0; --calls) {
    mxArray* result = nullptr;
    function(1, &result, 1, &arguments);
    destroy_array(result);
  }
}
