// Runs a grid one block at a time, with each thread of the block as a fiber.
//
// The schedule is as unkind as the hardware may be. A thread runs until it has to wait, and a warp
// until it reaches __syncthreads, so whatever a barrier fails to order is read stale. Blocks, warps
// and lanes go forwards in one launch and backwards in the next. Shared memory starts as NaN.
#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#include <mutex>

#include "cuda_runtime.h"

constexpr size_t kSharedBytes = 48 * 1024;

dim3 threadIdx, blockIdx, blockDim;
float4 launch_shared_memory[kSharedBytes / sizeof(float4)];

namespace emulator {
namespace {

constexpr unsigned kWarp = 32, kMaxThreads = 1024;

enum class State { at_warp, at_block, finished, misused };

struct Fiber {
  void* place[5];  // for __builtin_setjmp, which unlike swapcontext makes no system call
  State state;
  uint64_t word;
};

Fiber fibers[kMaxThreads], scheduler;
unsigned fibers_started = 0;
uint64_t met[kWarp];  // what the lanes of the running warp brought to their last meeting
const std::function<void()>* work;
bool backwards = false;

// ASan must not see the jumps: it would take them for exceptions that unwind the main stack.
__attribute__((noinline, no_sanitize_address)) void jump(Fiber& to) { __builtin_longjmp(to.place, 1); }

__attribute__((noipa, no_sanitize_address)) void pass(Fiber& from, Fiber& to) {
  if (!__builtin_setjmp(from.place)) jump(to);
}

void wait(State state) {
  fibers[threadIdx.x].state = state;
  pass(fibers[threadIdx.x], scheduler);
}

void serve() {
  for (;; (*work)()) wait(State::finished);
}

// Gives a thread a stack, and lets it run until it waits for work.
__attribute__((noipa, no_sanitize_address)) void start_fiber(unsigned thread) {
  constexpr size_t stack_bytes = 64 * 1024;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {new char[stack_bytes], 0, stack_bytes};
  makecontext(&context, serve, 0);
  threadIdx.x = thread;
  if (!__builtin_setjmp(scheduler.place)) setcontext(&context);
}

unsigned in_turn(unsigned turn, unsigned count) { return backwards ? count - 1 - turn : turn; }

// Runs a warp until it stops, and returns why. Lanes that stop for different reasons are a misuse.
State run_warp(unsigned first) {
  Fiber* lanes = fibers + first;
  for (;;) {
    for (unsigned turn = 0; turn < kWarp; ++turn) {
      threadIdx.x = first + in_turn(turn, kWarp);
      pass(scheduler, fibers[threadIdx.x]);
    }
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      if (lanes[lane].state != lanes[0].state) return State::misused;
      met[lane] = lanes[lane].word;
    }
    if (lanes[0].state != State::at_warp) return lanes[0].state;
  }
}

bool run_block(unsigned warps) {
  for (;;) {
    const State state = run_warp(kWarp * in_turn(0, warps));
    for (unsigned turn = 1; turn < warps; ++turn)
      if (run_warp(kWarp * in_turn(turn, warps)) != state) return false;
    if (state != State::at_block) return state == State::finished;
  }
}

}  // namespace

const uint64_t* meet_warp(unsigned mask, uint64_t word) {
  fibers[threadIdx.x].word = word;
  wait(mask == ~0u ? State::at_warp : State::misused);
  return met;
}

cudaError_t run(dim3 grid, dim3 block, size_t shared_bytes, const std::function<void()>& thread) {
  if (!grid.x || !block.x || block.x > kMaxThreads || block.x % kWarp || shared_bytes > kSharedBytes)
    return cudaErrorInvalidConfiguration;
  static std::mutex device;
  const std::lock_guard lock(device);
  while (fibers_started < block.x) start_fiber(fibers_started++);
  work = &thread, blockDim = block, backwards = !backwards;
  ASAN_POISON_MEMORY_REGION(launch_shared_memory, kSharedBytes);
  ASAN_UNPOISON_MEMORY_REGION(launch_shared_memory, shared_bytes);
  for (unsigned turn = 0; turn < grid.x; ++turn) {
    blockIdx.x = in_turn(turn, grid.x);
    std::memset(launch_shared_memory, 0xff, shared_bytes);
    if (run_block(block.x / kWarp)) continue;
    fibers_started = 0;  // they are stranded inside the kernel
    return cudaErrorLaunchFailure;
  }
  return cudaSuccess;
}

}  // namespace emulator

void __syncthreads() { emulator::wait(emulator::State::at_block); }
