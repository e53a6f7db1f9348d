/* OpenACC in C. tests/support/directives.py says what each row must be. */
#include <stdlib.h>

struct Mesh {
  int count;
  float* nodes;
};

float table[10001];

__attribute__((noinline)) static void send(float* first, float* second) {
#pragma acc update device(first[2 : 20000], second[3 : 30000])
}

__attribute__((noinline)) static void send_one(int is_odd, float* odd, float* even) {
  if (is_odd) {
#pragma acc update self(odd[0 : 11])
  } else {
#pragma acc update self(even[0 : 11])
  }
}

int main(int argc, char** argv) {
  float* x = calloc(40001, sizeof *x);
  float* y = calloc(40002, sizeof *y);
  float* z = calloc(40003, sizeof *z);
  struct Mesh mesh = {40004, calloc(40004, sizeof(float))};
#pragma acc enter data copyin(x[0 : 40001], table) copyin(y[0 : 40002])
#pragma acc enter data copyin(mesh)
#pragma acc enter data copyin(mesh.nodes[0 : mesh.count])
  send(x, y);
  for (int step = 0; step < 2 + argc; ++step) send_one(step % 2, x, y);
#pragma acc parallel loop present(x[0 : 40001]) copyout(z[0 : 40003])
  for (int i = 0; i < 40001; ++i) z[i] = x[i] + table[i % 10] + argc;

  /* More arrays than the recorder searches for, each at a new address. */
  for (int step = 0; step < 40; ++step) {
    float* frame = calloc(9000, sizeof *frame);
#pragma acc parallel loop copy(frame[0 : 9000])
    for (int i = 0; i < 9000; ++i) frame[i] = i;
  }
  return argv == NULL;
}
