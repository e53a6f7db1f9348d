// Copies the Views of a Kokkos that has no CUDA backend through the stand-in driver. The first
// argument names a scenario. Each copy has a size of its own.
#include <malloc.h>
#include <xfertrace.h>

#include <Kokkos_Core.hpp>
#include <vector>

#include "cuda_driver.h"
#include "scenario.h"

static int fences = 0;

// This takes the place of the library's function.
void Kokkos::fence() { ++fences; }

namespace {

using HostView = Kokkos::View<char*, Kokkos::HostSpace>;
constexpr size_t kBytes = 8192;
constexpr size_t kHeader = sizeof(Kokkos::Impl::SharedAllocationHeader);

// Allocates, and tells the tool, as Kokkos' CudaSpace does.
struct DeviceView {
  std::string label;
  size_t bytes;
  CUdeviceptr block = 0, data = 0;

  explicit DeviceView(std::string name, size_t size = kBytes, size_t header = kHeader)
      : label(std::move(name)), bytes(size) {
    CHECK(cuMemAlloc(&block, bytes + header));
    data = block + header;
    Kokkos::Profiling::allocateData(space(), label, reinterpret_cast<void*>(block), bytes);
  }
  ~DeviceView() {
    Kokkos::Profiling::deallocateData(space(), label, reinterpret_cast<void*>(block), bytes);
    CHECK(cuMemFree(block));
  }
  static Kokkos::Profiling::SpaceHandle space() { return Kokkos::Tools::make_space_handle("Cuda"); }
};

void labels() {
  CUdeviceptr raw = 0;
  CHECK(cuMemAlloc(&raw, kBytes));
  std::vector<char> plain(kBytes);
  const DeviceView density("density"), velocity("velocity"), step("step", 8);
  const HostView h_density("density_mirror", kBytes), halo("halo", kBytes);
  CHECK(cuMemcpyHtoD(density.data, h_density.data(), 1001));
  CHECK(cuMemcpyDtoH(h_density.data(), density.data, 1002));
  CHECK(cuMemcpyHtoD(velocity.data + 4096, plain.data(), 1003));
  CHECK(cuMemcpyHtoD(density.data, Kokkos::subview(halo, std::pair(512, 2048)).data(), 1004));
  CHECK(cuMemcpyHtoD(step.data, plain.data(), 8));

  const HostView mesh("mesh", kBytes), optics("left_mirror", kBytes);
  CHECK(cuMemcpyHtoD(raw, Kokkos::create_mirror(mesh).data(), 1005));
  CHECK(cuMemcpyHtoD(raw, optics.data(), 1006));

  const HostView own("library", kBytes);
  xfertrace_label(own.data(), kBytes, "mine_mirror");
  CHECK(cuMemcpyHtoD(velocity.data, own.data(), 1007));
  const DeviceView pressure("pressure");
  const HostView h_pressure("pressure_mirror", kBytes);
  xfertrace_label(reinterpret_cast<void*>(pressure.data), kBytes, "p");
  CHECK(cuMemcpyHtoD(pressure.data, h_pressure.data(), 1008));

  const DeviceView headless("headless", kBytes, 0);
  CHECK(cuMemcpyHtoD(headless.data, plain.data(), 1009));

  // The memory of a View that has been freed is the program's again.
  const auto space = Kokkos::Tools::make_space_handle("Host");
  Kokkos::Profiling::allocateData(space, "freed", plain.data(), kBytes);
  Kokkos::Profiling::deallocateData(space, "freed", plain.data(), kBytes);
  CHECK(cuMemcpyHtoD(raw, plain.data() + 1024, 1010));
}

void internals() {
  const DeviceView density("density"), scratch("Kokkos::InternalScratchFunctor");
  std::vector<char> header(kHeader), functor(kBytes), sum(kBytes);
  CHECK(cuMemcpyHtoD(density.block, header.data(), kHeader));
  CHECK(cuMemcpyHtoD(scratch.data, functor.data(), 1000));
  CUdeviceptr locks = 0;
  CHECK(cuModuleGetGlobal(&locks, nullptr, nullptr, "_ZN5desul4Impl5LOCKSE"));
  CHECK(cuMemcpyHtoD(locks, functor.data(), 8));
  CHECK(cuMemcpyDtoH(sum.data(), scratch.data, 16));
}

void regions() {
  const DeviceView density("density");
  std::vector<char> plain(kBytes);
  fences = 0;
  Kokkos::Profiling::pushRegion("step");
  CHECK(cuMemcpyHtoD(density.data, plain.data(), 1001));
  Kokkos::Profiling::pushRegion("upload");
  CHECK(cuMemcpyHtoD(density.data, plain.data(), 1002));
  Kokkos::Profiling::popRegion();
  Kokkos::Profiling::popRegion();
  CHECK(cuMemcpyHtoD(density.data, plain.data(), 1003));
  std::printf("%d fences\n", fences);
}

// The labels come to 50 MB.
void new_labels() {
  const size_t before = mallinfo2().uordblks;
  for (int step = 0; step < 50'000; ++step) {
    const HostView view(
        Kokkos::ViewAllocateWithoutInitializing(std::string(1000, 'x') + std::to_string(step)),
        256);
  }
  std::printf("%zd\n", mallinfo2().uordblks - before);
  std::vector<char> plain(kBytes);
  CHECK(cuMemcpyHtoD(DeviceView("last").data, plain.data(), 1001));
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard guard(argc, argv);
  start_driver();
  return run_scenario(
      argc, argv, {SCENARIO(labels), SCENARIO(internals), SCENARIO(regions), SCENARIO(new_labels)});
}
