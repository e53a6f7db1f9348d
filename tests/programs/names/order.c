/* Sections that start within their arrays, so that no variable holds their addresses, and only the
   order of the clauses can name them. It is built for OpenACC and for OpenMP.
   tests/support/directives.py says what each row must be. */
#include <stdlib.h>

static float* array(void) { return calloc(20000, sizeof(float)); }

int main(void) {
  float *a = array(), *b = array(), *scratch = array();
#pragma acc parallel copyin(a[1 : 10001], b[1 : 10002]) create(scratch[1 : 10003])
#pragma omp target map(to : a[1 : 10001], b[1 : 10002]) map(alloc : scratch[1 : 10003])
  scratch[1] = a[1] + b[1];

  float *c = array(), *d = array(), *e = array(), *f = array();
  float sum = 0;
#pragma acc parallel loop copyin(c[1 : 11001], d[1 : 11002]) reduction(+ : sum) \
    copy(e[1 : 11003], f[1 : 11004])
#pragma omp target teams distribute parallel for map(to : c[1 : 11001], d[1 : 11002]) \
    reduction(+ : sum) map(e[1 : 11003], f[1 : 11004])
  for (int i = 1; i < 100; ++i) {
    e[i] = f[i] = c[i] + d[i];
    sum += e[i];
  }
  return sum != 0;
}
