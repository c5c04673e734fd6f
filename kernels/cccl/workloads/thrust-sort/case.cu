// Checks both of Thrust's sorts: the default order selects radix sort, and a custom one merge sort.
#include <thrust/sort.h>
#include <thrust/system/cuda/execution_policy.h>

#include <farm/data.cuh>

// Distinct keys tie, so an unstable sort shows.
struct LowBitsAscending {
  template <class T>
  __host__ __device__ bool operator()(T a, T b) const { return (a & 1023) < (b & 1023); }
};

template <class T>
void check(int count) {
  farm::ZeroingAllocator scratch;
  const auto policy = thrust::cuda::par(scratch);
  auto keys = farm::random<T>(count);
  auto want = keys.read();

  thrust::sort(policy, keys.data(), keys.end());
  std::sort(want.begin(), want.end());
  farm::expect_equal<T>("thrust::sort", keys.read(), want);

  want = keys.read();  // A wrong result above must not count against the next sort.
  thrust::stable_sort(policy, keys.data(), keys.end(), LowBitsAscending{});
  std::stable_sort(want.begin(), want.end(), LowBitsAscending{});
  farm::expect_equal<T>("thrust::stable_sort", keys.read(), want);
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
