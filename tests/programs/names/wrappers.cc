// Arrays behind the user's own wrappers. `// SIZE: HOST DEVICE` says what each must be called, and
// stands on the line that must be its place.
#include <cuda.h>

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#define APART [[gnu::noinline]]
#define SYNC(array) (array)->send()

int errors;

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr made = 0;
  errors += cuMemAlloc(&made, bytes);
  return made;
}

class Storage {
 public:
  explicit Storage(size_t bytes) : m_buffer(new char[bytes]()) {}
  char* start() const { return m_buffer; }

 private:
  char* m_buffer;
};

struct Sendable {
  virtual void send() = 0;
};

class Array : public Sendable {
 public:
  explicit Array(size_t bytes, bool is_sent = false)
      : m_data(bytes), m_device(allocate(bytes)), m_bytes(bytes) {
    if (is_sent) send();
  }
  char& operator[](size_t index) { return m_data.start()[index]; }
  void send() override { errors += cuMemcpyHtoD(m_device, m_data.start(), m_bytes); }

 private:
  Storage m_data;
  CUdeviceptr m_device;
  size_t m_bytes;
};

struct Ocean {
  Array depth{1}, wind{1};
  Array ice{1001}, snow{1002};

  Ocean() {
    depth = Array(1003, true);  // 1003: ocean.depth ocean.depth
    wind = Array(1004, true);   // 1004: ocean.wind ocean.wind
  }
};

struct Mesh {
  std::map<std::string, Array> fields;

  Array& get(const std::string& key) { return fields.at(key); }
};

struct OnDevice {
  CUdeviceptr handle;

  explicit OnDevice(size_t bytes) : handle(allocate(bytes)) {}
  void operator=(const std::vector<char>& values) {
    errors += cuMemcpyHtoD(handle, values.data(), values.size());
  }
};

struct Job {
  const char* source;
  CUdeviceptr target;
  size_t bytes;
};

APART void run(const Job& job) { errors += cuMemcpyHtoD(job.target, job.source, job.bytes); }

APART CUdeviceptr narrowed(const std::vector<int>& wide) {
  const CUdeviceptr result = allocate(wide.size());
  const std::vector<char> mirror(wide.begin(), wide.end());
  errors += cuMemcpyHtoD(result, mirror.data(), mirror.size());
  return result;
}

APART std::vector<char> fetch(CUdeviceptr from, size_t bytes) {
  std::vector<char> fetched(bytes);
  errors += cuMemcpyDtoH(fetched.data(), from, bytes);
  return fetched;
}

APART void bounce(CUdeviceptr to, const char* from, size_t bytes) {
  static char scratch[2048];
  std::memcpy(scratch, from, bytes);
  errors += cuMemcpyHtoD(to, scratch, bytes);
}

enum { DENSITY, ENERGY };

int main() {
  cuInit(0);
  Ocean ocean;
  for (Array* own : {&ocean.ice, &ocean.snow}) {
    own->send();  // 1001: ocean.ice ocean.ice
                  // 1002: ocean.snow ocean.snow
  }
  const std::shared_ptr<Sendable> tide = std::make_shared<Array>(1005);
  SYNC(tide);  // 1005: tide tide
  const auto swell = std::make_unique<Array>(1006);
  const std::function<void()> later = [&] {
    (*swell).send();  // 1006: swell swell
  };
  later();

  Mesh mesh;
  mesh.fields.emplace("temp", 1007);
  mesh.get("temp").send();  // 1007: mesh.get("temp") mesh.get("temp")
  char* field[] = {new char[1008], new char[1009]};
  const CUdeviceptr pool = allocate(1 << 16);
  errors += cuMemcpyHtoD(pool, field[DENSITY], 1008);     // 1008: field[DENSITY] pool
  errors += cuMemcpyHtoD(pool, &field[ENERGY][0], 1009);  // 1009: field[ENERGY] pool

  std::vector<char> speeds(1010);
  OnDevice d_speeds(1010);
  d_speeds = speeds;  // 1010: speeds d_speeds

  const std::vector<int> counts(1011);
  const CUdeviceptr d_counts = narrowed(counts);  // 1011: d_counts d_counts
  const auto result = fetch(d_counts, 1000);      // 1000: result d_counts
  const std::vector<char> phases(1012);
  bounce(pool, phases.data(), 1012);  // 1012: phases pool

  // The other thread's search does not reach these variables, so their allocations name the jobs.
  const CUdeviceptr d_left = allocate(1013);
  const CUdeviceptr d_right = allocate(1014);
  const auto work = [](std::map<int, Job> jobs) {
    for (const auto& [number, job] : jobs) {
      run(job);  // 1013: d_left d_left
                 // 1014: d_right d_right
    }
  };
  std::map<int, Job> jobs{{0, {new char[1013], d_left, 1013}},
                          {1, {new char[1014], d_right, 1014}}};
  std::thread(work, std::move(jobs)).join();
  return errors + result.empty();
}
