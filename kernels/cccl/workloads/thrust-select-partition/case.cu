// Checks thrust::copy_if, and thrust::stable_partition and thrust::unique, which work in place.
#include <thrust/copy.h>
#include <thrust/partition.h>
#include <thrust/system/cuda/execution_policy.h>
#include <thrust/unique.h>

#include <farm/data.cuh>
#include <iterator>

struct IsOdd {
  template <class T>
  __host__ __device__ bool operator()(T item) const { return item & 1; }
};

template <class T>
void check(int count) {
  farm::ZeroingAllocator scratch;
  const auto policy = thrust::cuda::par(scratch);
  auto in = farm::random<T>(count);
  auto items = in.read();

  farm::Buffer<T> out(count);
  std::vector<T> odd;
  const T* copied = thrust::copy_if(policy, in.data(), in.end(), out.data(), IsOdd{});
  std::copy_if(items.begin(), items.end(), std::back_inserter(odd), IsOdd{});
  farm::expect_equal<T>("thrust::copy_if", out.read(copied - out.data()), odd);

  const T* middle = thrust::stable_partition(policy, in.data(), in.end(), IsOdd{});
  std::stable_partition(items.begin(), items.end(), IsOdd{});
  farm::expect_equal<T>("thrust::stable_partition", in.read(), items);
  farm::expect_equal<T>("The first part of thrust::stable_partition", in.read(middle - in.data()), odd);

  auto runs = farm::runs<T>(count);
  auto heads = runs.read();
  const T* kept = thrust::unique(policy, runs.data(), runs.end());
  heads.erase(std::unique(heads.begin(), heads.end()), heads.end());
  farm::expect_equal<T>("thrust::unique", runs.read(kept - runs.data()), heads);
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
