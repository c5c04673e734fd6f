// Checks and times DeviceMergeSort::StableSortKeysCopy, which leaves its input unsorted for the next sample.
#include <cub/device/device_merge_sort.cuh>
#include <farm/data.cuh>
#include <farm/timing.cuh>

using farm::Buffer;

// Ignores the low bits, so that distinct keys tie and an unstable sort shows.
struct HighBitsDescending {
  template <class T>
  __host__ __device__ bool operator()(T a, T b) const {
    constexpr int ignored = sizeof(T) * 8 - 12;
    return (a >> ignored) > (b >> ignored);
  }
};

template <class T>
auto merge_sort(const Buffer<T>& in, Buffer<T>& out, int count) {
  return farm::with_scratch([&, count](void* scratch, size_t& bytes) {
    FARM_CUDA(
        cub::DeviceMergeSort::StableSortKeysCopy(scratch, bytes, in.data(), out.data(), count, HighBitsDescending{}));
  });
}

template <class T>
void check(int count) {
  const auto in = farm::random<T>(count);
  Buffer<T> out(count);
  merge_sort(in, out, count)();
  auto want = in.read();
  std::stable_sort(want.begin(), want.end(), HighBitsDescending{});
  farm::expect_equal<T>("DeviceMergeSort::StableSortKeysCopy", out.read(), want);
}

template <class T>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  const auto in = farm::random<T>(1 << 24);
  Buffer<T> out(1 << 24);
  farm::measure(row, merge_sort(in, out, 1 << 24));
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<short>("merge_sort/i16/2^24");
    time_row<long long>("merge_sort/i64/2^24");
  } else {
    for (const int count : farm::check_sizes) {
      check<short>(count);
      check<long long>(count);
    }
  }
  return farm::exit_status();
}
