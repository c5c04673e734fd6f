// D = A * B + 2 * C, with a shape that comes from the scenario's count. Every sum is exact, in any order.
#pragma once

#include <cutlass/cutlass.h>

#include <farm/probe.cuh>

namespace farm {

template <class In>
__global__ void narrow(const float* from, In* to, int items) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < items) to[i] = In(from[i]);
}

// A and B have rows of `k` items, and C and D of `n`. A row must be a multiple of 16 bytes.
template <class In>
struct Problem {
  const int count;
  const int m = count % 997 + 1;
  const int n = 4 * (count % 131 + 1);
  const int k = 16 * (count % 29 + 1);
  const float *wide_a, *wide_b, *c;
  In *a, *b;
  float* d;

  explicit Problem(Probe& p) : count(p.count<int>()) {
    p.needs_aligned_memory();
    wide_a = p.input<float>(Data::flags, m * k);
    wide_b = p.input<float>(Data::mixed, n * k);
    c = p.input<float>(Data::mixed, m * n);
    a = p.output<In>(m * k);
    b = p.output<In>(n * k);
    d = p.output<float>(m * n);
  }

  template <class Gemm>
  void multiply(Probe& p, const typename Gemm::Arguments& arguments) const {
    p.expect(Gemm::can_implement(arguments) == cutlass::Status::kSuccess, "refuses the shape");
    const cudaStream_t stream = p.stream();
    p.with_scratch([&](void* workspace, std::size_t& bytes) {
      bytes = Gemm::get_workspace_size(arguments) + 1;
      if (!workspace) return cudaSuccess;
      narrow<<<m * k / 256 + 1, 256, 0, stream>>>(wide_a, a, m * k);
      narrow<<<n * k / 256 + 1, 256, 0, stream>>>(wide_b, b, n * k);
      return Gemm()(arguments, workspace, stream) == cutlass::Status::kSuccess ? cudaSuccess : cudaErrorUnknown;
    });
  }

  void multiply_on_the_host() const {
    for (int i = 0; i < m * k; ++i) a[i] = In(wide_a[i]);
    for (int i = 0; i < n * k; ++i) b[i] = In(wide_b[i]);
    for (int place = 0; place < m * n; ++place) {
      d[place] = 2 * c[place];
      for (int i = 0; i < k; ++i) d[place] += wide_a[place / n * k + i] * wide_b[place % n * k + i];
    }
  }
};

}  // namespace farm
