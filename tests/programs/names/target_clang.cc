// What Clang supports of OpenMP, and GCC 12 does not. tests/support/directives.py says what each
// row must be.
#include <cstdlib>

struct Vector {
  int size;
  float* values;
};
#pragma omp declare mapper(Vector v) map(v, v.values[0 : v.size])

float even[1000];
float odd[1000];

int main() {
  Vector force{30001, static_cast<float*>(calloc(30001, sizeof(float)))};
#pragma omp target map(tofrom : force)
  force.values[0] = 1;

#pragma omp target enter data map(alloc : even, odd)
#pragma omp target update to(even[0 : 100 : 2], odd[1 : 200 : 2])

  float small[50] = {};
  float large[5000] = {};
#pragma omp target firstprivate(small, large)
  even[0] = small[0] + large[0];
}
