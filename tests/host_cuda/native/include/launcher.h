// What a built kernel and launcher.cpp know of each other.
#pragma once

struct uint3 {
  unsigned x, y, z;
};

struct dim3 : uint3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : uint3{x, y, z} {}
  constexpr dim3(uint3 sizes) : uint3(sizes) {}
};

namespace host_cuda {

constexpr int max_parameters = 256;

// Where a kernel parameter may hold addresses; kernels.py has the same list.
enum Addresses : short { none, first_word, any_word };

struct Parameter {
  short size;
  Addresses addresses;
};

struct Kernel {
  void (*run_thread)(void** arguments);
  int parameter_count;
  Parameter parameters[max_parameters];
};

// What the lanes of a warp brought to a meeting.
struct WarpMeeting {
  unsigned present;
  unsigned long long values[32];
};

extern unsigned lane;
extern char dynamic_shared[];

// Waits for the block, and returns the number of its threads that voted true.
int meet_block(bool vote);
// Waits for the lanes in the mask that are still running.
const WarpMeeting& meet_warp(unsigned mask, unsigned long long value);
// Ends the launch with an error.
[[noreturn]] void fault(const char* reason);

}  // namespace host_cuda

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
