/* OpenMP in C. tests/support/directives.py says what each row must be. */
#include <stdlib.h>

struct Mesh {
  int count;
  float* nodes;
  float* edges;
};

float table[10001];

#pragma omp declare target
float constants[256];
#pragma omp end declare target

__attribute__((noinline)) static void send(float* first, float* second) {
#pragma omp target update to(first[2 : 20000], second[3 : 30000])
}

__attribute__((noinline)) static void fetch_one(int is_odd, float* odd, float* even) {
  if (is_odd) {
#pragma omp target update from(odd[0 : 11])
  } else {
#pragma omp target update from(even[0 : 11])
  }
}

__attribute__((noinline)) static void clear_one(int is_odd, float* odd, float* even) {
  if (is_odd) {
#pragma omp target map(from : odd[0 : 9001])
    odd[0] = 0;
  } else {
#pragma omp target map(from : even[0 : 9002])
    even[0] = 0;
  }
}

int main(int argc, char** argv) {
  float* x = calloc(40001, sizeof *x);
  float* y = calloc(40002, sizeof *y);
  float* z = calloc(40003, sizeof *z);
  float* work = calloc(40005, sizeof *work);
  struct Mesh mesh = {40004, calloc(40004, sizeof(float)), calloc(20004, sizeof(float))};
#pragma omp target enter data map(alloc : work[0 : 40005]) map(to : x[0 : 40001], y[0 : 40002])
#pragma omp target enter data map(to : mesh.edges[0 : 20004], mesh.nodes[0 : mesh.count])
#pragma omp target update to(constants)
  send(x, y);
  for (int step = 0; step < 2 + argc; ++step) fetch_one(step % 2, x, y);

  /* No clause maps `table`. */
#pragma omp target teams distribute parallel for map(from : z[0 : 40003])
  for (int i = 0; i < 40001; ++i) z[i] = x[i] + table[i % 10] + constants[i % 256] + argc;

  float* left = calloc(9001, sizeof *left);
  float* right = calloc(9002, sizeof *right);
  for (int step = 0; step < 2 + argc; ++step) clear_one(step % 2, left, right);

  float* region = calloc(12001, sizeof *region);
#pragma omp target data map(tofrom : region[1 : 12000])
  {
#pragma omp target map(always, to : work[0 : 40005]) nowait depend(out : work[0])
    work[1] = work[0];
#pragma omp target update from(work[0 : 10000]) nowait depend(in : work[0])
#pragma omp taskwait
  }

  /* This region copies nothing until it ends. */
#pragma omp target data map(always, from : y[0 : 5000])
  argv[0][0] = 0;
#pragma omp target exit data map(release : x[0 : 40001]) map(from : mesh.nodes[0 : mesh.count])

  /* More arrays than the recorder searches for, each at a new address. */
  for (int step = 0; step < 40; ++step) {
    float* frame = calloc(9000, sizeof *frame);
#pragma omp target teams distribute parallel for map(frame[0 : 9000])
    for (int i = 0; i < 9000; ++i) frame[i] = i;
  }
  return 0;
}
