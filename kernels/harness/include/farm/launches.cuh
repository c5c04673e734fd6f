// Tells which kernels a piece of work launches, so that a report can tie a kernel to its rows.
//
// The farm links a program that defines __wrap_NAME with --wrap=NAME, and the runtime's launches then pass through
// here. Linked without those flags, as by a plain nvcc command, nothing is recorded and nothing else changes.
#pragma once

#include <cuda_runtime.h>

#include <set>
#include <string>

namespace farm::detail {

// The symbols of the kernels that are launched go here, while it is set.
inline std::set<std::string>* launched = nullptr;

}  // namespace farm::detail

// cudaFuncGetName came with CUDA 12.3.
#if CUDART_VERSION >= 12030 && !defined(__CUDA_ARCH__)

namespace farm::detail {

inline void note_launch(const void* kernel) {
  if (!launched) return;
  const char* symbol = nullptr;
  if (cudaFuncGetName(&symbol, kernel) == cudaSuccess) {
    launched->insert(symbol);
  } else {
    cudaGetLastError();  // It must not be taken for an error of the work.
  }
}

}  // namespace farm::detail

#define FARM_WRAP(name, parameters, kernel, arguments)                   \
  extern "C" __attribute__((weak)) cudaError_t __real_##name parameters; \
  extern "C" __attribute__((weak)) cudaError_t __wrap_##name parameters { \
    farm::detail::note_launch(kernel);                                   \
    return __real_##name arguments;                                      \
  }

FARM_WRAP(cudaLaunchKernel, (const void* kernel, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream),
          kernel, (kernel, grid, block, args, shared, stream))
FARM_WRAP(cudaLaunchCooperativeKernel,
          (const void* kernel, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream), kernel,
          (kernel, grid, block, args, shared, stream))
FARM_WRAP(cudaLaunchKernelExC, (const cudaLaunchConfig_t* config, const void* kernel, void** args), kernel,
          (config, kernel, args))
// What <<<>>> calls from CUDA 13 on.
FARM_WRAP(__cudaLaunchKernel, (cudaKernel_t kernel, dim3 grid, dim3 block, void** args, size_t shared, cudaStream_t stream),
          kernel, (kernel, grid, block, args, shared, stream))
#undef FARM_WRAP

#endif
