// Checks thrust::transform, and thrust::reduce_by_key over its result.
#include <thrust/reduce.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/transform.h>

#include <farm/data.cuh>

struct Blend {
  template <class T>
  __host__ __device__ T operator()(T a, T b) const { return T(3 * a - b); }
};

template <class T>
void check(int count) {
  farm::ZeroingAllocator scratch;
  const auto policy = thrust::cuda::par(scratch);
  constexpr int bits = sizeof(T) == 8 ? 40 : 6;  // No run's sum overflows.
  const auto a = farm::random<T>(count, bits), b = farm::random<T>(count, bits, 1);

  farm::Buffer<T> values(count);
  thrust::transform(policy, a.data(), a.end(), b.data(), values.data(), Blend{});
  const auto first = a.read(), second = b.read(), host_values = values.read();
  std::vector<T> blended(count);
  std::transform(first.begin(), first.end(), second.begin(), blended.begin(), Blend{});
  farm::expect_equal<T>("thrust::transform", host_values, blended);

  const auto keys = farm::runs<T>(count);
  farm::Buffer<T> run_keys(count), sums(count);
  const auto ends = thrust::reduce_by_key(policy, keys.data(), keys.end(), values.data(), run_keys.data(), sums.data());
  const auto host_keys = keys.read();
  std::vector<T> want_keys, want_sums;
  for (int i = 0; i < count; ++i) {
    if (i == 0 || host_keys[i] != host_keys[i - 1]) {
      want_keys.push_back(host_keys[i]);
      want_sums.push_back(0);
    }
    want_sums.back() += host_values[i];
  }
  farm::expect_equal<T>("A key of thrust::reduce_by_key", run_keys.read(ends.first - run_keys.data()), want_keys);
  farm::expect_equal<T>("A sum of thrust::reduce_by_key", sums.read(ends.second - sums.data()), want_sums);
}

int main() {
  try {
    for (const int count : farm::check_sizes) {
      check<short>(count);
      check<long long>(count);
    }
  } catch (const std::exception& error) {
    farm::fail(std::string("Thrust threw: ") + error.what());
  }
  return farm::exit_status();
}
