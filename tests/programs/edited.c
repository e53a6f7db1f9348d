/* tests/cli/test_diff_of_edits.py edits and rebuilds this. Each array has a size of its own. */
#include <cuda.h>
#include <stdlib.h>

static void upload(CUdeviceptr target, const char* source, size_t bytes) {
  if (cuMemcpyHtoD(target, source, bytes)) abort();
}

static void first_stage(void) {
  char* buffer = calloc(1, 1001);
  CUdeviceptr d_buffer;
  cuMemAlloc(&d_buffer, 1001);
  upload(d_buffer, buffer, 1001);
}

static void second_stage(void) {
  char* buffer = calloc(1, 1002);
  CUdeviceptr d_buffer;
  cuMemAlloc(&d_buffer, 1002);
  upload(d_buffer, buffer, 1002);
}

static void blocks(void) {
  {
    char* tile = calloc(1, 1003);
    CUdeviceptr d_tile;
    cuMemAlloc(&d_tile, 1003);
    upload(d_tile, tile, 1003);
  }
  {
    char* tile = calloc(1, 1004);
    CUdeviceptr d_tile;
    cuMemAlloc(&d_tile, 1004);
    upload(d_tile, tile, 1004);
  }
}

static void unnamed(void) {
  CUdeviceptr d_pool;
  cuMemAlloc(&d_pool, 4096);
  upload(d_pool, calloc(1, 1005), 1005);
  upload(d_pool, calloc(1, 1006), 1006);
  cuMemcpyHtoD(d_pool, calloc(1, 1007), 1007);
  cuMemcpyHtoD(d_pool, calloc(1, 1008), 1008);
}

int main(int count, char** arguments) {
  CUcontext context;
  CUdeviceptr d_rho;
  char* rho = calloc(1, 1000);
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuMemAlloc(&d_rho, 1000);
  for (int step = atoi(arguments[count - 1]); step > 0; --step) upload(d_rho, rho, 1000);
  first_stage();
  second_stage();
  blocks();
  unnamed();
}
