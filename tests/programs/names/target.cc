// OpenMP in C++. tests/support/directives.py says what each row must be.
#include <cstdlib>

struct Field {
  explicit Field(int count) : size(count), values(static_cast<float*>(calloc(count, 4))) {}

  [[gnu::noinline]] void upload() {
#pragma omp target enter data map(to : values[0 : size])
  }

  [[gnu::noinline]] void download() {
#pragma omp target update from(this->values[0 : size])
  }

  int size;
  float* values;
};

template <class Number>
[[gnu::noinline]] Number dot(const Number* one, const Number* other, int count) {
  Number sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) \
    map(to : one[0 : count], other[0 : 2 * count])
  for (int i = 0; i < count; ++i) sum += one[i] * other[i];
  return sum;
}

using Weights = float[9000];

[[gnu::noinline]] void scale(Weights& numbers) {
#pragma omp target map(tofrom : numbers)
  numbers[0] *= 2;
}

Weights weights;

int main() {
  Field heat(30001);
  Field salt(30002);
  heat.upload();
  salt.upload();
  salt.download();
  scale(weights);
  auto* u = static_cast<double*>(calloc(10001, sizeof(double)));
  auto* v = static_cast<double*>(calloc(20002, sizeof(double)));
  return dot(u, v, 10001) != 0;
}
