// Stands in for CUDA's own header, so that a host compiler builds the .cu files as they are.
//
// It has only what the kernels use. runtime.cpp runs their threads.
#pragma once

#include <math.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __shared__
#define __launch_bounds__(...)

struct dim3 {
  unsigned x;
  dim3(unsigned x = 1) : x(x) {}
};

struct alignas(16) float4 {
  float x, y, z, w;
};

using cudaStream_t = void*;
enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidConfiguration,
  cudaErrorLaunchFailure,
  cudaErrorInsufficientDriver,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion,
};

extern dim3 threadIdx, blockIdx, blockDim;

namespace emulator {

cudaError_t run(dim3 grid, dim3 block, size_t shared_bytes, const std::function<void()>& thread);

// Waits for the rest of the warp, and returns the word that each lane brought.
const uint64_t* meet_warp(unsigned mask, uint64_t word);

template <class To, class From>
To reinterpret(From value) {
  To bits{};
  std::memcpy(&bits, &value, std::min(sizeof(To), sizeof(From)));
  return bits;
}

template <class... Parameters, size_t... position>
void call(void (*kernel)(Parameters...), void** addresses, std::index_sequence<position...>) {
  kernel(*static_cast<Parameters*>(addresses[position])...);
}

}  // namespace emulator

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** addresses,
                             size_t shared_bytes, cudaStream_t) {
  auto thread = [=] { emulator::call(kernel, addresses, std::index_sequence_for<Parameters...>{}); };
  return emulator::run(grid, block, shared_bytes, thread);
}

inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

inline const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorInvalidConfiguration ? "invalid configuration"
                                                 : "some threads missed a barrier or a shuffle";
}

void __syncthreads();

inline void __syncwarp() { emulator::meet_warp(~0u, 0); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  return emulator::reinterpret<T>(emulator::meet_warp(mask, emulator::reinterpret<uint64_t>(value))[lane & 31]);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip) {
  return __shfl_sync(mask, value, threadIdx.x ^ flip);
}

inline unsigned __ballot_sync(unsigned mask, bool vote) {
  const uint64_t* votes = emulator::meet_warp(mask, vote);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned(votes[lane]) << lane;
  return bits;
}

inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote); }

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }

// Threads take turns, so every update is atomic here: the emulator cannot see a missing atomic.
template <class T>
T atomicAdd(T* address, T value) {
  return std::exchange(*address, *address + value);
}

inline int atomicCAS(int* address, int expected, int value) {
  return std::exchange(*address, *address == expected ? value : *address);
}

inline unsigned atomicOr(unsigned* address, unsigned bits) { return std::exchange(*address, *address | bits); }

#define __expf expf  // glibc has taken the name

inline float __fdividef(float a, float b) { return a / b; }
inline float __uint_as_float(unsigned bits) { return emulator::reinterpret<float>(bits); }
inline unsigned __float_as_uint(float value) { return emulator::reinterpret<unsigned>(value); }

using std::max;
using std::min;
