// Checks thrust::reduce, thrust::inclusive_scan and thrust::exclusive_scan.
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/system/cuda/execution_policy.h>

#include <farm/data.cuh>
#include <numeric>

template <class T>
void check(int count) {
  farm::ZeroingAllocator scratch;
  const auto policy = thrust::cuda::par(scratch);
  // Few enough bits that no accumulator overflows. Narrow items are summed as int, and wrap only when stored.
  const auto in = farm::random<T>(count, sizeof(T) == 8 ? 40 : 4);
  const auto items = in.read();

  const long long total = thrust::reduce(policy, in.data(), in.end(), 7ll);
  farm::expect_equal<T, long long>("thrust::reduce", {total}, {std::accumulate(items.begin(), items.end(), 7ll)});

  farm::Buffer<T> out(count);
  std::vector<T> want(count);
  thrust::inclusive_scan(policy, in.data(), in.end(), out.data());
  std::partial_sum(items.begin(), items.end(), want.begin());
  farm::expect_equal<T>("thrust::inclusive_scan", out.read(), want);

  thrust::exclusive_scan(policy, in.data(), in.end(), out.data(), T(7));
  for (int i = 0; i < count; ++i) want[i] = T(want[i] - items[i] + 7);
  farm::expect_equal<T>("thrust::exclusive_scan", out.read(), want);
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
