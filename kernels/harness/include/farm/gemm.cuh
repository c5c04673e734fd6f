// Runs a CUTLASS GEMM on small integers, for which every order of summation gives the same result.
#pragma once

#include <cutlass/cutlass.h>
#include <cutlass/gemm/gemm.h>
#include <cutlass/numeric_types.h>

#include <cutlass/util/packed_stride.hpp>
#include <farm/data.cuh>

namespace farm {
namespace detail {

struct SmallInteger {
  unsigned long long seed;
  __device__ float operator()(size_t i) const { return float(hash(i + (seed << 40)) % 5) - 2; }
};

inline void require_success(cutlass::Status status, const char* step) {
  if (status == cutlass::Status::kSuccess) return;
  std::printf("FAIL: %s from the GEMM's %s\n", cutlassGetStatusString(status), step);
  std::exit(1);
}

}  // namespace detail

struct GemmSize {
  int m, n, k;
};

// Whole tiles, then ragged ones with enough of K to reuse pipeline stages. All rows are multiples of 16 bytes.
inline constexpr GemmSize gemm_check_sizes[] = {{256, 256, 128}, {136, 264, 528}};

// D = alpha * A * B + beta * C, where B is column-major and the others are row-major.
template <class In, class Out>
struct GemmProblem {
  static constexpr float alpha = 2, beta = -1;
  int m, n, k;
  Buffer<In> a, b;
  Buffer<Out> c, d;

  explicit GemmProblem(GemmSize size)
      : m(size.m),
        n(size.n),
        k(size.k),
        a(generate<In>(size_t(m) * k, detail::SmallInteger{1})),
        b(generate<In>(size_t(n) * k, detail::SmallInteger{2})),
        c(generate<Out>(size_t(m) * n, detail::SmallInteger{3})),
        d(size_t(m) * n) {}

  void expect_product(const std::string& operation) const {
    const auto floats = [](const auto& buffer) {
      std::vector<float> values;
      for (const auto item : buffer.read()) values.push_back(float(item));
      return values;
    };
    const auto left = floats(a), right = floats(b), addend = floats(c), got = floats(d);
    for (int row = 0; row < m; ++row) {
      for (int column = 0; column < n; ++column) {
        float sum = 0;
        for (int i = 0; i < k; ++i) sum += left[row * k + i] * right[column * k + i];
        if (got[row * n + column] == float(Out(alpha * sum + beta * addend[row * n + column]))) continue;
        return fail(operation + " differs from the host at row " + std::to_string(row) + " of " + std::to_string(m) +
                    ", column " + std::to_string(column) + " of " + std::to_string(n));
      }
    }
  }
};

// Returns work that owns the GEMM's workspace and only queues its kernel.
template <class Gemm>
auto prepare_gemm(const typename Gemm::Arguments& arguments) {
  detail::require_success(Gemm::can_implement(arguments), "can_implement");
  Buffer<char> workspace(Gemm::get_workspace_size(arguments));
  auto gemm = std::make_unique<Gemm>();
  detail::require_success(gemm->initialize(arguments, workspace.data()), "initialize");
  return [gemm = std::move(gemm), workspace = std::move(workspace)] { detail::require_success(gemm->run(), "run"); };
}

// The same for a GEMM that is made of collectives, all of which take their arguments in one form.
template <class Gemm, class In, class Out>
auto prepare_collective_gemm(GemmProblem<In, Out>& p) {
  using Kernel = typename Gemm::GemmKernel;
  const auto packed = [](auto stride, int rows, int columns) {
    return cutlass::make_cute_packed_stride(stride, cute::make_shape(rows, columns, 1));
  };
  return prepare_gemm<Gemm>({cutlass::gemm::GemmUniversalMode::kGemm,
                             {p.m, p.n, p.k, 1},
                             {p.a.data(), packed(typename Kernel::StrideA{}, p.m, p.k),
                              p.b.data(), packed(typename Kernel::StrideB{}, p.n, p.k)},
                             {{p.alpha, p.beta},
                              p.c.data(), packed(typename Kernel::StrideC{}, p.m, p.n),
                              p.d.data(), packed(typename Kernel::StrideD{}, p.m, p.n)}});
}

}  // namespace farm
