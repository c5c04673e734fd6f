// Failing a case in a way that the farm can tell apart from other failures.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

// Each distinct line that starts with FAIL is one finding. Numbers in it do not count.
#define FARM_CUDA(call)                                                      \
  do {                                                                       \
    const cudaError_t farm_error = (call);                                   \
    if (farm_error != cudaSuccess) {                                         \
      std::printf("FAIL: %s from %s\n", cudaGetErrorName(farm_error), #call); \
      std::exit(1);                                                          \
    }                                                                        \
  } while (0)

namespace farm {

// Ends a case that cannot test anything here. The farm reports it as not run, never as passed.
[[noreturn]] inline void skip(const char* reason) {
  std::printf("%s\n", reason);
  std::exit(77);
}

}  // namespace farm
