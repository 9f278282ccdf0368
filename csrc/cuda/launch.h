// Launching a kernel on torch's current stream, and finding a thread's place in the grid.
#pragma once

#include <cuda_runtime.h>

#include <string>

#include "core/kernel.h"

// All shared memory is sized at launch, which lets the emulator poison it and guard its end.
extern __shared__ float4 launch_shared_memory[];

namespace kgdgl {

constexpr int kWarp = 32;
constexpr int kWarps = 8;  // in a block
constexpr int kBlock = kWarps * kWarp;

__host__ __device__ inline int64_t divide_up(int64_t size, int64_t step) { return (size + step - 1) / step; }

struct Grid {
  int64_t blocks;
  int64_t shared_bytes = 0;  // at most 48 KiB, which every GPU grants
  int threads = kBlock;
};

inline Grid thread_each(int64_t items) { return {divide_up(items, kBlock)}; }

inline Grid warp_each(int64_t items) { return {divide_up(items, kWarps)}; }

__device__ inline int64_t thread_number() { return int64_t(blockIdx.x) * kBlock + threadIdx.x; }

__device__ inline int64_t warp_number() { return thread_number() / kWarp; }

__device__ inline int lane_number() { return threadIdx.x % kWarp; }

__device__ inline int block_warps() { return blockDim.x / kWarp; }

template <class T>
__device__ T* shared_memory() {
  return reinterpret_cast<T*>(launch_shared_memory);
}

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::string message = std::string("a kgdgl CUDA kernel failed: ") + cudaGetErrorString(status);
  // torch may work where these kernels do not, since it has another runtime and other architectures.
  if (status == cudaErrorInsufficientDriver || status == cudaErrorNoKernelImageForDevice ||
      status == cudaErrorUnsupportedPtxVersion)
    message += ". Reinstall kgdgl on this machine with an nvcc that suits its driver and GPU, or with KGDGL_CUDA=0";
  throw std::runtime_error(message);
}

// Queues kernel(arguments...) without waiting for it.
template <class... Parameters>
void launch(const Context& context, Grid grid, void (*kernel)(Parameters...),
            std::common_type_t<Parameters>... arguments) {
  if (grid.blocks == 0) return;
  check(grid.blocks <= INT32_MAX ? cudaSetDevice(context.device) : cudaErrorInvalidConfiguration);
  void* addresses[] = {&arguments...};
  check(cudaLaunchKernel(kernel, dim3(unsigned(grid.blocks)), dim3(grid.threads), addresses,
                         size_t(grid.shared_bytes), static_cast<cudaStream_t>(context.stream)));
}

}  // namespace kgdgl
