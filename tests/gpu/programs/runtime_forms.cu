// Each form of copy in the CUDA runtime API.
#include <cuda_runtime.h>

#include <vector>

#include "../../programs/expect.h"

namespace {

constexpr size_t kSize = 1 << 20;

struct Memory {
  char* pageable;
  char* pinned;
  char* one;
  char* two;
  cudaStream_t stream;
};

void linear(const Memory& m) {
  CHECK(cudaMemcpy(m.one, m.pageable, 1000, cudaMemcpyHostToDevice));
  COPIED({"HtoD", "pageable", m.pageable, m.one, 1000});
  CHECK(cudaMemcpy(m.one, m.pageable, kSize, cudaMemcpyHostToDevice));
  COPIED({"HtoD", "pageable", m.pageable, m.one, kSize});
  CHECK(cudaMemcpy(m.pinned + 8, m.one + 16, 1001, cudaMemcpyDeviceToHost));
  COPIED({"DtoH", "pinned", m.one + 16, m.pinned + 8, 1001});
  CHECK(cudaMemcpy(m.two, m.one, 1002, cudaMemcpyDeviceToDevice));
  COPIED({"DtoD", "", m.one, m.two, 1002});
  CHECK(cudaMemcpy(m.pinned, m.pageable, 1003, cudaMemcpyHostToHost));
  COPIED({"HtoH", "mixed", m.pageable, m.pinned, 1003, {1003, 1, 1, 1003, 1003, 1003, 1003, 1}});
  CHECK(cudaMemcpy(m.one, m.pageable, 1004, cudaMemcpyDefault));
  COPIED({"HtoD", "pageable", m.pageable, m.one, 1004});
  CHECK(cudaMemcpyAsync(m.pinned, m.two, 1005, cudaMemcpyDefault, m.stream));
  COPIED({"DtoH", "pinned", m.two, m.pinned, 1005});
  CHECK(cudaMemcpyAsync(m.one, m.pinned, 1006, cudaMemcpyHostToDevice, nullptr));
  COPIED({"HtoD", "pinned", m.pinned, m.one, 1006});
  CHECK(cudaMemcpyPeer(m.two, 0, m.one, 0, 1007));
  COPIED({"DtoD", "", m.one, m.two, 1007});
  CHECK(cudaMemset(m.one, 0, 4096));
  CHECK(cudaMemset2DAsync(m.two, 512, 1, 100, 8, m.stream));
}

void registered_and_pooled(const Memory& m) {
  char* pooled = nullptr;
  CHECK(cudaMallocAsync(reinterpret_cast<void**>(&pooled), kSize, m.stream));
  CHECK(cudaHostRegister(m.pageable, kSize, cudaHostRegisterDefault));
  CHECK(cudaMemcpyAsync(pooled, m.pageable + 64, 2000, cudaMemcpyDefault, m.stream));
  COPIED({"HtoD", "pinned", m.pageable + 64, pooled, 2000});
  CHECK(cudaStreamSynchronize(m.stream));
  CHECK(cudaHostUnregister(m.pageable));
  CHECK(cudaMemcpyAsync(m.pageable, pooled, 2001, cudaMemcpyDefault, m.stream));
  COPIED({"DtoH", "pageable", pooled, m.pageable, 2001});
  CHECK(cudaFreeAsync(pooled, m.stream));
}

void pitched(const Memory& m) {
  CHECK(cudaMemcpy2D(m.one, 512, m.pageable, 300, 200, 10, cudaMemcpyHostToDevice));
  COPIED({"HtoD", "pageable", m.pageable, m.one, 2000, {200, 10, 1, 300, 3000, 512, 5120, 10}});
  CHECK(cudaMemcpy2DAsync(m.pinned, 256, m.one, 256, 256, 8, cudaMemcpyDeviceToHost, m.stream));
  COPIED({"DtoH", "pinned", m.one, m.pinned, 2048, {256, 8, 1, 256, 2048, 256, 2048, 1}});

  cudaMemcpy3DParms box = {};
  box.srcPtr = make_cudaPitchedPtr(m.pinned, 128, 128, 8);
  box.dstPtr = make_cudaPitchedPtr(m.one, 256, 256, 16);
  box.srcPos = make_cudaPos(4, 1, 2);
  box.extent = make_cudaExtent(64, 5, 3);
  box.kind = cudaMemcpyHostToDevice;
  CHECK(cudaMemcpy3D(&box));
  COPIED({"HtoD", "pinned", m.pinned + 2180, m.one, 960, {64, 5, 3, 128, 1024, 256, 4096, 15}});
  box.dstPtr = make_cudaPitchedPtr(m.one, 128, 128, 16);
  box.srcPos = {};
  box.extent = make_cudaExtent(128, 8, 4);
  CHECK(cudaMemcpy3DAsync(&box, m.stream));
  COPIED({"HtoD", "pinned", m.pinned, m.one, 4096, {128, 8, 4, 128, 1024, 128, 2048, 4}});
}

void arrays(const Memory& m) {
  const cudaChannelFormatDesc format = {32, 0, 0, 0, cudaChannelFormatKindFloat};
  cudaArray_t first = nullptr;
  cudaArray_t second = nullptr;
  CHECK(cudaMallocArray(&first, &format, 64, 32));
  CHECK(cudaMallocArray(&second, &format, 64, 32));
  CHECK(cudaMemcpy2DToArray(first, 0, 0, m.pageable, 300, 256, 32, cudaMemcpyHostToDevice));
  COPIED({"HtoD", "pageable", m.pageable, 0, 8192, {256, 32, 1, 300, 9600, 0, 0, 32}});
  CHECK(cudaMemcpy2DArrayToArray(second, 0, 0, first, 0, 0, 256, 16));
  COPIED({"DtoD", "", 0, 0, 4096, {256, 16, 1, 0, 0, 0, 0, 1}});
  CHECK(cudaMemcpy2DFromArray(m.pinned, 128, second, 4, 2, 128, 8, cudaMemcpyDeviceToHost));
  COPIED({"DtoH", "pinned", 0, m.pinned, 1024, {128, 8, 1, 0, 0, 128, 1024, 1}});

#if CUDART_VERSION >= 13000
  cudaMemcpy3DBatchOp operation = {};
  operation.src.type = cudaMemcpyOperandTypePointer;
  operation.src.op.ptr = {m.pinned, 20, 0, {}};
  operation.dst.type = cudaMemcpyOperandTypeArray;
  operation.dst.op.array = {first, {}};
  operation.extent = make_cudaExtent(16, 4, 1);
  operation.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  CHECK(cudaMemcpy3DBatchAsync(1, &operation, 0, m.stream));
  COPIED({"HtoD", "pinned", m.pinned, 0, 256, {64, 4, 1, 80, 320, 0, 0, 4}});
#endif
  CHECK(cudaStreamSynchronize(m.stream));
  CHECK(cudaFreeArray(first));
  CHECK(cudaFreeArray(second));
}

void batch(const Memory& m) {
  void* to[] = {m.one, m.one + 8192, m.pinned + 65536};
  void* from[] = {m.pinned, m.pinned + 8192, m.two};
  size_t sizes[] = {3000, 3001, 3002};
  cudaMemcpyAttributes order = {};
  order.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  size_t first = 0;
#if CUDART_VERSION >= 13000
#define FAILED_INDEX
#else
#define FAILED_INDEX nullptr,
#endif
  CHECK(cudaMemcpyBatchAsync(to, from, sizes, 3, &order, &first, 1, FAILED_INDEX m.stream));
  COPIED({"HtoD", "pinned", from[0], to[0], 3000}, {"HtoD", "pinned", from[1], to[1], 3001},
         {"DtoH", "pinned", from[2], to[2], 3002});
}

void captured_graph(const Memory& m) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaStreamBeginCapture(m.stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMemcpyAsync(m.one, m.pinned, 4000, cudaMemcpyHostToDevice, m.stream));
  for (int i = 0; i < 3; ++i) COPIED({"HtoD", "pinned", m.pinned, m.one, 4000});
  CHECK(cudaMemcpyAsync(m.two, m.one, 4001, cudaMemcpyDeviceToDevice, m.stream));
  for (int i = 0; i < 3; ++i) COPIED({"DtoD", "", m.one, m.two, 4001});
  const Shape strided = {32, 4, 1, 128, 512, 64, 256, 4};
  CHECK(cudaMemcpy2DAsync(m.pinned, 64, m.two, 128, 32, 4, cudaMemcpyDeviceToHost, m.stream));
  for (int i = 0; i < 3; ++i) COPIED({"DtoH", "pinned", m.two, m.pinned, 128, strided});
  CHECK(cudaStreamEndCapture(m.stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphDestroy(graph));
  for (int i = 0; i < 3; ++i) CHECK(cudaGraphLaunch(executable, m.stream));
  CHECK(cudaStreamSynchronize(m.stream));
  CHECK(cudaGraphExecDestroy(executable));
}

void built_graph(const Memory& m) {
  constexpr cudaMemcpyKind kUp = cudaMemcpyHostToDevice;
  cudaGraph_t graph = nullptr;
  cudaGraph_t child = nullptr;
  cudaGraphNode_t node = nullptr;
  cudaGraphNode_t inner = nullptr;
  cudaGraphExec_t executable = nullptr;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphCreate(&child, 0));
  CHECK(cudaGraphAddMemcpyNode1D(&inner, child, nullptr, 0, m.two, m.pinned, 5000, kUp));
  for (int i = 0; i < 3; ++i) COPIED({"HtoD", "pinned", m.pinned, m.two, 5000});
  CHECK(cudaGraphAddMemcpyNode1D(&node, graph, nullptr, 0, m.one, m.pinned, 5000, kUp));
  COPIED({"HtoD", "pinned", m.pinned, m.one, 5000});
  CHECK(cudaGraphAddChildGraphNode(&inner, graph, &node, 1, child));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, m.stream));
  CHECK(cudaGraphExecMemcpyNodeSetParams1D(executable, node, m.one + 64, m.pinned, 5001, kUp));
  COPIED({"HtoD", "pinned", m.pinned, m.one + 64, 5001});
  CHECK(cudaGraphLaunch(executable, m.stream));
  CHECK(cudaGraphNodeSetEnabled(executable, node, 0));
  CHECK(cudaGraphLaunch(executable, m.stream));
  CHECK(cudaStreamSynchronize(m.stream));
}

}  // namespace

#ifdef __CUDACC__
__device__ char table[4096];

__global__ void increment(char* data) { ++data[threadIdx.x]; }

static void symbols_and_kernels(const Memory& m) {
  char* address = nullptr;
  CHECK(cudaGetSymbolAddress(reinterpret_cast<void**>(&address), table));
  CHECK(cudaMemcpyToSymbol(table, m.pageable, 600, 16));
  COPIED({"HtoD", "pageable", m.pageable, address + 16, 600});
  increment<<<2, 32>>>(address);
  CHECK(cudaMemcpyFromSymbolAsync(m.pinned, table, 601, 0, cudaMemcpyDefault, m.stream));
  COPIED({"DtoH", "pinned", address, m.pinned, 601});
}
#endif

int main() {
  std::vector<char> pageable(kSize, 1);
  Memory m = {pageable.data(), nullptr, nullptr, nullptr, nullptr};
  CHECK(cudaMallocHost(reinterpret_cast<void**>(&m.pinned), kSize));
  CHECK(cudaMalloc(reinterpret_cast<void**>(&m.one), kSize));
  CHECK(cudaMalloc(reinterpret_cast<void**>(&m.two), kSize));
  CHECK(cudaStreamCreate(&m.stream));
  for (const auto forms :
       {linear, registered_and_pooled, pitched, arrays, batch, captured_graph, built_graph}) {
    forms(m);
  }
#ifdef __CUDACC__
  symbols_and_kernels(m);
#endif
  CHECK(cudaDeviceSynchronize());

  // A reset unpins without a call to say so.
  CHECK(cudaHostRegister(m.pageable, kSize, cudaHostRegisterDefault));
  CHECK(cudaDeviceReset());
  CHECK(cudaMalloc(reinterpret_cast<void**>(&m.one), kSize));
  CHECK(cudaMemcpy(m.one, m.pageable, 7000, cudaMemcpyHostToDevice));
  COPIED({"HtoD", "pageable", m.pageable, m.one, 7000});
  // That call returns once the data is staged, and the device may not have moved it yet.
  CHECK(cudaDeviceSynchronize());
}
