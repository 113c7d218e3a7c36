// Runs a kernel's grid on the calling thread, one block at a time. The caller holds Python's lock throughout.
//
// A fiber runs CUDA threads one after another until one of them stops at a barrier; only then does another fiber
// start. So a kernel without barriers needs one fiber, and a switch between fibers makes no system call.
#include "launcher.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>
#include <xmmintrin.h>

#include <algorithm>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace host_cuda {

unsigned lane;
alignas(128) char dynamic_shared[227 << 10];

namespace {

constexpr unsigned max_threads = 1024;
constexpr unsigned flush_bits = 0x8040;  // MXCSR's flush-to-zero and denormals-are-zero
constexpr size_t stack_size = (128 << 10) + 320;  // the odd part spreads the stacks over the cache's sets

struct Fiber {
  void* context[5];
};

enum State { running, at_block_barrier, at_warp_barrier, finished };

struct Thread {
  uint3 index;
  State state;
  Fiber* fiber;
  unsigned warp_mask;
  unsigned long long warp_value;
};

Fiber caller, scheduler, fibers[max_threads];
alignas(64) char stacks[max_threads][stack_size];
unsigned fibers_made;
Fiber* current_fiber;

Thread threads[max_threads];
WarpMeeting meetings[max_threads / 32];
unsigned thread_count, next_thread, current_thread, waiting_for_block, waiting_for_warp;
int votes, last_votes;

const Kernel* kernel;
void* arguments[max_parameters];
const char* fault_reason;
bool is_reversed;

// Which of `count` blocks, warps or threads takes this turn.
unsigned in_order(unsigned turn, unsigned count) { return is_reversed ? count - 1 - turn : turn; }

[[noreturn, gnu::noipa]] void jump(Fiber& to) { __builtin_longjmp(to.context, 1); }

[[gnu::noipa]] void switch_fiber(Fiber& from, Fiber& to) {
  if (!__builtin_setjmp(from.context)) jump(to);
}

void select_thread(unsigned thread) {
  current_thread = thread;
  lane = thread % 32;
  threadIdx = threads[thread].index;
}

void fiber_main() {
  for (;;) {
    while (next_thread < thread_count) {
      select_thread(in_order(next_thread++, thread_count));
      kernel->run_thread(arguments);
      threads[current_thread].state = finished;
    }
    switch_fiber(*current_fiber, scheduler);
  }
}

[[gnu::noipa]] void make_fiber(unsigned number) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[number];
  context.uc_stack.ss_size = stack_size;
  makecontext(&context, fiber_main, 0);
  if (__builtin_setjmp(scheduler.context)) return;
  setcontext(&context);
  __builtin_trap();
}

void start_threads() {
  next_thread = 0;
  for (unsigned number = 0; next_thread < thread_count; number++) {
    current_fiber = &fibers[number];
    if (number < fibers_made) {
      switch_fiber(scheduler, *current_fiber);
    } else {
      make_fiber(fibers_made++);
    }
  }
}

void suspend(State state) {
  threads[current_thread].state = state;
  threads[current_thread].fiber = current_fiber;
  switch_fiber(*current_fiber, scheduler);
}

void resume(unsigned thread) {
  select_thread(thread);
  threads[thread].state = running;
  current_fiber = threads[thread].fiber;
  switch_fiber(scheduler, *current_fiber);
}

// Resumes the lanes whose partners have all arrived, and says whether there were any.
bool release_warp(unsigned first) {
  Thread* lanes = threads + first;
  WarpMeeting& meeting = meetings[first / 32];
  unsigned width = std::min(32u, thread_count - first), alive = 0, arrived = 0, ready = 0;
  for (unsigned i = 0; i < width; i++) {
    alive |= unsigned(lanes[i].state != finished) << i;
    arrived |= unsigned(lanes[i].state == at_warp_barrier) << i;
  }
  for (unsigned i = 0; i < width; i++) {
    if (!(arrived >> i & 1) || lanes[i].warp_mask & alive & ~arrived) continue;
    bool agreed = true;
    for (unsigned j = 0; j < width; j++) {
      if ((lanes[i].warp_mask & alive) >> j & 1) agreed &= lanes[j].warp_mask == lanes[i].warp_mask;
    }
    ready |= unsigned(agreed) << i;
    meeting.values[i] = lanes[i].warp_value;
  }
  meeting.present = ready;
  waiting_for_warp -= __builtin_popcount(ready);
  for (unsigned turn = 0; turn < width; turn++) {
    unsigned i = in_order(turn, width);
    if (ready >> i & 1) resume(first + i);
  }
  return ready;
}

void release_warps() {
  bool released = false;
  unsigned warps = (thread_count + 31) / 32;
  for (unsigned turn = 0; turn < warps; turn++) released |= release_warp(32 * in_order(turn, warps));
  if (!released) fault("deadlock: a lane named in a warp mask never arrives");
}

void release_block() {
  waiting_for_block = 0;
  last_votes = votes;
  votes = 0;
  for (unsigned turn = 0; turn < thread_count; turn++) {
    unsigned thread = in_order(turn, thread_count);
    if (threads[thread].state == at_block_barrier) resume(thread);
  }
}

[[gnu::noipa]] void run_grid(unsigned shared_bytes) {
  for (unsigned z = 0; z < gridDim.z; z++) {
    for (unsigned y = 0; y < gridDim.y; y++) {
      for (unsigned x = 0; x < gridDim.x; x++) {
        blockIdx = {in_order(x, gridDim.x), in_order(y, gridDim.y), in_order(z, gridDim.z)};
        memset(dynamic_shared, 0xff, shared_bytes);
        start_threads();
        while (waiting_for_warp || waiting_for_block) waiting_for_warp ? release_warps() : release_block();
      }
    }
  }
}

[[gnu::noipa]] void run_until_fault(unsigned shared_bytes) {
  fault_reason = nullptr;
  if (!__builtin_setjmp(caller.context)) run_grid(shared_bytes);
}

void on_signal(int number) {
  if (number == SIGSEGV) fault("illegal memory access");
  if (number == SIGFPE) fault("integer division by zero, or its overflow");
  fault("misaligned address, or an index outside a fixed-size array");
}

}  // namespace

int meet_block(bool vote) {
  votes += vote;
  waiting_for_block++;
  suspend(at_block_barrier);
  return last_votes;
}

const WarpMeeting& meet_warp(unsigned mask, unsigned long long value) {
  if (!(mask >> lane & 1)) fault("a lane is missing from its own warp mask");
  threads[current_thread].warp_mask = mask;
  threads[current_thread].warp_value = value;
  waiting_for_warp++;
  suspend(at_warp_barrier);
  return meetings[current_thread / 32];
}

void fault(const char* reason) {
  fault_reason = reason;
  fibers_made = waiting_for_block = waiting_for_warp = votes = 0;  // suspended fibers are abandoned
  jump(caller);
}

// `shape` is the grid, the block and the bytes of dynamic shared memory. Each argument in `packed` is padded to 16
// bytes. An `adverse` launch reverses the order of blocks and threads, and flushes denormals.
// Returns null, or why the kernel stopped.
extern "C" const char* host_cuda_launch(const Kernel* launched, const unsigned* shape, char* packed, bool adverse) {
  kernel = launched;
  is_reversed = adverse;
  for (int i = 0; i < kernel->parameter_count; i++) {
    arguments[i] = packed;
    packed += (kernel->parameters[i].size + 15) / 16 * 16;
  }
  gridDim = {shape[0], shape[1], shape[2]};
  blockDim = {shape[3], shape[4], shape[5]};
  thread_count = 0;
  for (unsigned z = 0; z < blockDim.z; z++) {
    for (unsigned y = 0; y < blockDim.y; y++) {
      for (unsigned x = 0; x < blockDim.x; x++) threads[thread_count++].index = {x, y, z};
    }
  }

  constexpr int signals[] = {SIGSEGV, SIGFPE, SIGILL};
  struct sigaction action = {}, previous[3];
  action.sa_handler = on_signal;
  action.sa_flags = SA_NODEFER;  // the handler never returns, so nothing would unblock the signal
  for (int i = 0; i < 3; i++) sigaction(signals[i], &action, &previous[i]);
  unsigned callers_mode = _mm_getcsr();
  _mm_setcsr(adverse ? callers_mode | flush_bits : callers_mode & ~flush_bits);
  run_until_fault(shape[6]);
  _mm_setcsr(callers_mode);
  for (int i = 0; i < 3; i++) sigaction(signals[i], &previous[i], nullptr);
  return fault_reason;
}

}  // namespace host_cuda
