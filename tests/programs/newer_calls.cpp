// The calls of CUDA 12.4 and later, built with the newest headers. The second argument is the route
// to the driver. Those above `fabric` also run on a real driver of version 13.2 or later.
#include <array>
#include <atomic>
#include <cstdlib>

#include "cuda_driver.h"
#include "scenario.h"

#define NEWER(name, symbol, version) \
  reinterpret_cast<decltype(&(symbol))>(find_driver_function(#name, #symbol, version))

namespace {

constexpr size_t kBytes = size_t{1} << 20U;

struct Memory {
  CUdeviceptr device = 0;
  char* pinned = nullptr;
  CUstream stream = nullptr;
};

Memory start() {
  start_driver();
  Memory memory;
  CHECK(CU(cuMemAlloc)(&memory.device, 4 * kBytes));
  CHECK(CU(cuMemAllocHost)(reinterpret_cast<void**>(&memory.pinned), kBytes));
  CHECK(CU(cuStreamCreate)(&memory.stream, 0));
  return memory;
}

CUdeviceptr unified(const void* host) { return reinterpret_cast<CUdeviceptr>(host); }

CUmemcpyAttributes reading(CUmemcpySrcAccessOrder order) {
  CUmemcpyAttributes attributes{};
  attributes.srcAccessOrder = order;
  return attributes;
}

void with_attributes() {
  const Memory m = start();
  const auto copy = NEWER(cuMemcpyWithAttributesAsync, cuMemcpyWithAttributesAsync, 13020);
  CUmemcpyAttributes attributes = reading(CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
  CHECK(copy(m.device, unified(m.pinned), 1000, &attributes, m.stream));
  COPIED({"HtoD", "pinned", m.pinned, m.device, 1000});

  const auto copy_3d = NEWER(cuMemcpy3DWithAttributesAsync, cuMemcpy3DWithAttributesAsync, 13020);
  CUDA_MEMCPY3D_BATCH_OP box{};
  box.src.type = box.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
  box.src.op.ptr = {.ptr = m.device, .rowLength = 256, .layerHeight = 4};
  box.dst.op.ptr.ptr = unified(m.pinned);
  box.extent = {64, 4, 2};
  box.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
  CHECK(copy_3d(&box, 0, m.stream));
  COPIED({"DtoH", "pinned", m.device, m.pinned, 512, {64, 4, 2, 256, 1024, 64, 256, 8}});
  CHECK(CU(cuStreamSynchronize)(m.stream));
}

void host_function() {
  const Memory m = start();
  std::atomic<bool> has_run = false;
  const auto mark = [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
  CHECK(NEWER(cuLaunchHostFunc, cuLaunchHostFunc_v2, 13020)(m.stream, mark, &has_run, 0));
  CHECK(CU(cuStreamSynchronize)(m.stream));
  REQUIRE(has_run);
}

void copy_in_green_context(CUdevice ordinal) {
  const Memory m = start();
  CUdevResource processors{};
  CUdevResourceDesc share = nullptr;
  CUgreenCtx context = nullptr;
  CUstream stream = nullptr;
  CHECK(CU(cuDeviceGetDevResource)(ordinal, &processors, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(CU(cuDevResourceGenerateDesc)(&share, &processors, 1));
  CHECK(CU(cuGreenCtxCreate)(&context, share, ordinal, CU_GREEN_CTX_DEFAULT_STREAM));
  // A program that uses only green contexts has no current one.
  CHECK(CU(cuCtxSetCurrent)(nullptr));
  CHECK(CU(cuGreenCtxStreamCreate)(&stream, context, CU_STREAM_NON_BLOCKING, 0));
  start_driver();
  CHECK(CU(cuMemcpyHtoDAsync)(m.device, m.pinned, 1000, stream));
  COPIED({"HtoD", "pinned", m.pinned, m.device, 1000});
  CHECK(CU(cuStreamSynchronize)(stream));
}

void green_context() { copy_in_green_context(0); }

void fabric() {
  const Memory m = start();
  std::array<CUDA_FABRIC_COPY_BATCH_OP, 3> copies{};
  const auto local = [](CUdeviceptr address) {
    return CUfabricCpyOperand{CU_FABRIC_COPY_OPERAND_TYPE_POINTER, {.ptr = {address}}};
  };
  const CUfabricCpyOperand remote{CU_FABRIC_COPY_OPERAND_TYPE_LOGICAL_ENDPOINT, {.le = {7, 4096}}};
  copies[0] = {local(unified(m.pinned)), local(m.device), 1000};
  copies[1] = {local(m.device), remote, 2000};
  copies[2] = {remote, local(m.device), 0};
  CHECK(NEWER(cuFabricCpyBatchAsync, cuFabricCpyBatchAsync, 13050)(3, &copies[0], 0, m.stream));
  COPIED({"HtoD", "pinned", m.pinned, m.device, 1000}, {"PtoP", "", m.device, 4096, 2000});
}

void green_context_of_another_device() { copy_in_green_context(1); }

void wait_for_another_context() {
  CUcontext second = start_driver(1);
  start_driver(0);
  CHECK(NEWER(cuCtxSynchronize, cuCtxSynchronize_v2, 13000)(second));
}

// The runtime looks a variable up once for each device.
void managed_variable() {
  start();
  CUdeviceptr address = 0;
  for (int i = 0; i < 2; ++i) CHECK(CU(cuLibraryGetManaged)(&address, nullptr, nullptr, "table"));
}

// Frees each source while the batch still waits behind a kernel. That is allowed only for the
// source that the driver must read during the call.
void freeing_a_batchs_sources() {
  const Memory m = start();
  std::array attributes = {reading(CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL),
                           reading(CU_MEMCPY_SRC_ACCESS_ORDER_STREAM),
                           reading(CU_MEMCPY_SRC_ACCESS_ORDER_ANY)};
  std::array<size_t, 3> sizes = {1000, 2000, 3000};
  std::array<size_t, 3> indices = {0, 1, 2};
  std::array targets = {m.device, m.device + kBytes, m.device + 2 * kBytes};
  const std::array blocks = {std::malloc(1000), std::malloc(2000), std::malloc(3000)};
  std::array sources = {unified(blocks[0]), unified(blocks[1]), unified(blocks[2])};
  CHECK(CU(cuLaunchKernel)(nullptr, 60'000'000, 1, 1, 1, 1, 1, 0, m.stream, nullptr, nullptr));
  CHECK(CU(cuMemcpyBatchAsync)(&targets[0], &sources[0], &sizes[0], 3, &attributes[0], &indices[0],
                               3, m.stream));
  std::free(blocks[0]);
  std::free(blocks[1]);
  std::free(blocks[2]);

  // The older calls are done with pageable memory when they return.
  void* staged = std::malloc(4000);
  CHECK(CU(cuMemcpyHtoDAsync)(m.device, staged, 4000, m.stream));
  std::free(staged);
}

void batch_node() {
  const Memory m = start();
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec executable = nullptr;
  CUgraphNodeParams batch{};
  batch.type = CU_GRAPH_NODE_TYPE_MEMCPY_BATCH;
  CHECK(CU(cuGraphCreate)(&graph, 0));
  CHECK(CU(cuGraphAddNode)(&node, graph, nullptr, nullptr, 0, &batch));
  CHECK(CU(cuGraphInstantiateWithFlags)(&executable, graph, 0));
  CHECK(CU(cuGraphLaunch)(executable, m.stream));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 2) route = argv[2];
  return run_scenario(argc, argv,
                      {SCENARIO(with_attributes), SCENARIO(host_function), SCENARIO(green_context),
                       SCENARIO(fabric), SCENARIO(green_context_of_another_device),
                       SCENARIO(wait_for_another_context), SCENARIO(managed_variable),
                       SCENARIO(freeing_a_batchs_sources), SCENARIO(batch_node)});
}
