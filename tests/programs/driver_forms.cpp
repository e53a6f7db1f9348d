// Each form of copy in the CUDA driver API. It runs on the stand-in driver and on a real one.
#include <array>
#include <vector>

#include "cuda_driver.h"

namespace {

constexpr size_t kSize = size_t{2} << 20U;

struct Memory {
  char* pageable;
  char* pinned;
  CUdeviceptr one;
  CUdeviceptr two;
  CUstream stream;
  CUcontext context;
};

CUdeviceptr unified(const void* host) { return reinterpret_cast<CUdeviceptr>(host); }

void linear(const Memory& m) {
  CHECK(CU(cuMemcpyHtoD)(m.one, m.pageable, 1000));
  COPIED({"HtoD", "pageable", m.pageable, m.one, 1000});
  CHECK(CU(cuMemcpyHtoDAsync)(m.one + 8, m.pinned + 16, 1001, m.stream));
  COPIED({"HtoD", "pinned", m.pinned + 16, m.one + 8, 1001});
  CHECK(CU(cuMemcpyDtoH)(m.pinned, m.one, 1002));
  COPIED({"DtoH", "pinned", m.one, m.pinned, 1002});
  CHECK(CU(cuMemcpyDtoHAsync)(m.pageable, m.one, 1003, nullptr));
  COPIED({"DtoH", "pageable", m.one, m.pageable, 1003});
  CHECK(CU(cuMemcpyDtoD)(m.two, m.one, 1004));
  COPIED({"DtoD", "", m.one, m.two, 1004});
  CHECK(CU(cuMemcpyDtoDAsync)(m.two, m.one, 1005, m.stream));
  COPIED({"DtoD", "", m.one, m.two, 1005});
  CHECK(CU(cuMemcpy)(m.one, unified(m.pageable), 1006));
  COPIED({"HtoD", "pageable", m.pageable, m.one, 1006});
  CHECK(CU(cuMemcpyAsync)(unified(m.pinned), m.one, 1007, m.stream));
  COPIED({"DtoH", "pinned", m.one, m.pinned, 1007});
  CHECK(CU(cuMemcpy)(unified(m.pageable + 4096), unified(m.pageable), 1008));
  COPIED({"HtoH", "pageable", m.pageable, m.pageable + 4096, 1008});
  CHECK(CU(cuMemcpyPeerAsync)(m.two, m.context, m.one, m.context, 1009, m.stream));
  COPIED({"DtoD", "", m.one, m.two, 1009});
  CHECK(CU(cuMemsetD32)(m.one, 0, 100));
  CHECK(CU(cuMemsetD2D16Async)(m.one, 512, 0, 10, 3, m.stream));
  REQUIRE(CU(cuMemcpyHtoD)(0, m.pageable, 1010) == CUDA_ERROR_INVALID_VALUE);
}

void pinning(const Memory& m) {
  CHECK(CU(cuMemHostRegister)(m.pageable, kSize, 0));
  CHECK(CU(cuMemcpyHtoD)(m.one, m.pageable + 100, 2000));
  COPIED({"HtoD", "pinned", m.pageable + 100, m.one, 2000});
  CHECK(CU(cuMemHostUnregister)(m.pageable));
  CHECK(CU(cuMemcpyHtoD)(m.one, m.pageable + 100, 2001));
  COPIED({"HtoD", "pageable", m.pageable + 100, m.one, 2001});
}

void pools_and_mapped_ranges(const Memory& m) {
  CUdeviceptr pooled = 0;
  CHECK(CU(cuMemAllocAsync)(&pooled, 4096, m.stream));
  CHECK(CU(cuMemcpyAsync)(pooled, unified(m.pinned), 2100, m.stream));
  COPIED({"HtoD", "pinned", m.pinned, pooled, 2100});
  CHECK(CU(cuMemFreeAsync)(pooled, m.stream));

  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr range = 0;
  CHECK(CU(cuMemCreate)(&handle, kSize, &properties, 0));
  CHECK(CU(cuMemAddressReserve)(&range, kSize, 0, 0, 0));
  CHECK(CU(cuMemMap)(range, kSize, 0, handle, 0));
  CHECK(CU(cuMemSetAccess)(range, kSize, &access, 1));
  CHECK(CU(cuMemcpy)(unified(m.pageable), range + 32, 2101));
  COPIED({"DtoH", "pageable", range + 32, m.pageable, 2101});
  CHECK(CU(cuMemUnmap)(range, kSize));
}

CUDA_MEMCPY3D upload(const void* host, CUdeviceptr device, size_t width) {
  CUDA_MEMCPY3D box{};
  box.srcMemoryType = CU_MEMORYTYPE_HOST;
  box.srcHost = host;
  box.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  box.dstDevice = device;
  box.WidthInBytes = width;
  box.Height = box.Depth = 1;
  return box;
}

void pitched(const Memory& m) {
  CUDA_MEMCPY2D plane{};
  plane.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
  plane.srcDevice = m.one;
  plane.srcPitch = 512;
  plane.srcXInBytes = 8;
  plane.srcY = 2;
  plane.dstMemoryType = CU_MEMORYTYPE_HOST;
  plane.dstHost = m.pinned;
  plane.dstPitch = plane.WidthInBytes = 100;
  plane.Height = 6;
  CHECK(CU(cuMemcpy2D)(&plane));
  COPIED({"DtoH", "pinned", m.one + 1032, m.pinned, 600, {100, 6, 1, 512, 3072, 100, 600, 6}});
  plane.srcXInBytes = plane.srcY = 0;
  plane.srcPitch = 100;
  CHECK(CU(cuMemcpy2DUnaligned)(&plane));
  COPIED({"DtoH", "pinned", m.one, m.pinned, 600, {100, 6, 1, 100, 600, 100, 600, 1}});

  CUDA_MEMCPY3D box = upload(m.pageable, m.two, 64);
  box.srcPitch = box.dstPitch = 64;
  box.srcHeight = box.Height = 4;
  box.dstHeight = 8;
  box.dstZ = 1;
  box.Depth = 3;
  CHECK(CU(cuMemcpy3DAsync)(&box, m.stream));
  COPIED({"HtoD", "pageable", m.pageable, m.two + 512, 768, {64, 4, 3, 64, 256, 64, 512, 3}});
}

void arrays(const Memory& m) {
  const CUDA_ARRAY_DESCRIPTOR line = {1024, 0, CU_AD_FORMAT_FLOAT, 2};
  CUarray first = nullptr;
  CUarray second = nullptr;
  CHECK(CU(cuArrayCreate)(&first, &line));
  CHECK(CU(cuArrayCreate)(&second, &line));
  CHECK(CU(cuMemcpyHtoA)(first, 8, m.pageable, 3000));
  COPIED({"HtoD", "pageable", m.pageable, 0, 3000});
  CHECK(CU(cuMemcpyAtoA)(second, 0, first, 8, 3008));
  COPIED({"DtoD", "", 0, 0, 3008});
  CHECK(CU(cuMemcpyAtoD)(m.one, second, 0, 3016));
  COPIED({"DtoD", "", 0, m.one, 3016});
  CHECK(CU(cuMemcpyDtoA)(first, 0, m.one, 3024));
  COPIED({"DtoD", "", m.one, 0, 3024});
  CHECK(CU(cuMemcpyAtoHAsync)(m.pinned, first, 0, 3032, m.stream));
  COPIED({"DtoH", "pinned", 0, m.pinned, 3032});

  CUDA_MEMCPY3D_BATCH_OP operation{};
  operation.src.type = CU_MEMCPY_OPERAND_TYPE_ARRAY;
  operation.src.op.array.array = first;
  operation.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
  operation.dst.op.ptr.ptr = unified(m.pinned);
  operation.extent = {50, 1, 1};
  operation.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
  CHECK(CU(cuMemcpy3DBatchAsync)(1, &operation, 0, m.stream));
  COPIED({"DtoH", "pinned", 0, m.pinned, 400, {400, 1, 1, 0, 0, 400, 400, 1}});
  CHECK(CU(cuStreamSynchronize)(m.stream));
  CHECK(CU(cuArrayDestroy)(first));
}

void batches(const Memory& m) {
  std::array to = {m.one, m.two};
  std::array from = {unified(m.pinned), unified(m.pinned + 8192)};
  std::array<size_t, 2> sizes = {1024, 3072};
  CUmemcpyAttributes order{};
  order.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
  size_t first = 0;
  CHECK(CU(cuMemcpyBatchAsync)(&to[0], &from[0], &sizes[0], 2, &order, &first, 1, m.stream));
  COPIED({"HtoD", "pinned", from[0], to[0], 1024}, {"HtoD", "pinned", from[1], to[1], 3072});

  // The same name has one more argument for a CUDA 12 caller.
  using Older = CUresult (*)(CUdeviceptr*, CUdeviceptr*, size_t*, size_t, CUmemcpyAttributes*,
                             size_t*, size_t, size_t*, CUstream);
  const auto older = reinterpret_cast<Older>(
      find_driver_function("cuMemcpyBatchAsync", "cuMemcpyBatchAsync", 12080));
  size_t failed = 0;
  CHECK(older(&from[0], &to[0], &sizes[0], 1, &order, &first, 1, &failed, m.stream));
  COPIED({"DtoH", "pinned", to[0], from[0], 1024});
}

CUgraph capture(const Memory& m, size_t bytes, int launches) {
  CUgraph graph = nullptr;
  CHECK(CU(cuStreamBeginCapture)(m.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(CU(cuMemcpyHtoDAsync)(m.one, m.pinned, bytes, m.stream));
  for (int i = 0; i < launches; ++i) COPIED({"HtoD", "pinned", m.pinned, m.one, bytes});
  CHECK(CU(cuStreamEndCapture)(m.stream, &graph));
  return graph;
}

void graphs(const Memory& m) {
  CUgraphExec executable = nullptr;
  CHECK(CU(cuGraphInstantiateWithFlags)(&executable, capture(m, 4000, 3), 0));
  for (int i = 0; i < 3; ++i) CHECK(CU(cuGraphLaunch)(executable, m.stream));
  CUgraphExecUpdateResultInfo result{};
  CHECK(CU(cuGraphExecUpdate)(executable, capture(m, 4001, 1), &result));
  CHECK(CU(cuGraphLaunch)(executable, m.stream));

  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphNode nested = nullptr;
  CUDA_MEMCPY3D box = upload(m.pinned, m.two, 4002);
  CHECK(CU(cuGraphCreate)(&graph, 0));
  CHECK(CU(cuGraphAddMemcpyNode)(&node, graph, nullptr, 0, &box, m.context));
  COPIED({"HtoD", "pinned", m.pinned, m.two, 4002});
  CHECK(CU(cuGraphAddChildGraphNode)(&nested, graph, &node, 1, capture(m, 4003, 3)));
  CHECK(CU(cuGraphInstantiateWithFlags)(&executable, graph, 0));
  CHECK(CU(cuGraphLaunch)(executable, m.stream));
  box.WidthInBytes = 4004;
  CHECK(CU(cuGraphExecMemcpyNodeSetParams)(executable, node, &box, m.context));
  COPIED({"HtoD", "pinned", m.pinned, m.two, 4004});
  CHECK(CU(cuGraphLaunch)(executable, m.stream));
  CHECK(CU(cuGraphNodeSetEnabled)(executable, node, 0));
  CHECK(CU(cuGraphLaunch)(executable, m.stream));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) route = argv[1];
  std::vector<char> pageable(kSize, 1);
  Memory m{.pageable = pageable.data(), .context = start_driver()};
  CHECK(CU(cuMemAllocHost)(reinterpret_cast<void**>(&m.pinned), kSize));
  CHECK(CU(cuMemAlloc)(&m.one, kSize));
  CHECK(CU(cuMemAlloc)(&m.two, kSize));
  CHECK(CU(cuStreamCreate)(&m.stream, 0));
  for (const auto forms :
       {linear, pinning, pools_and_mapped_ranges, pitched, arrays, batches, graphs}) {
    forms(m);
  }
  CHECK(CU(cuStreamSynchronize)(m.stream));
  CHECK(CU(cuMemFree)(m.one));
  CHECK(CU(cuMemFreeHost)(m.pinned));
}
