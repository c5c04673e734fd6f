// Checks and times DeviceRadixSort::SortPairs. The values are the keys' positions, which shows that it is stable.
#include <cub/device/device_radix_sort.cuh>
#include <farm/data.cuh>
#include <farm/timing.cuh>

struct Position {
  __device__ size_t operator()(size_t i) const { return i; }
};

template <class T>
struct Sort {
  const int count;
  const farm::Buffer<T> keys = farm::random<T>(count);
  const farm::Buffer<int> values = farm::generate<int>(count, Position{});
  farm::Buffer<T> sorted_keys = farm::Buffer<T>(count);
  farm::Buffer<int> sorted_values = farm::Buffer<int>(count);

  auto prepare() {
    return farm::with_scratch([this](void* scratch, size_t& bytes) {
      FARM_CUDA(cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.data(), sorted_keys.data(), values.data(),
                                                sorted_values.data(), count));
    });
  }
};

template <class T>
void check(int count) {
  Sort<T> sort{count};
  sort.prepare()();
  auto keys = sort.keys.read();
  auto values = sort.values.read();
  std::stable_sort(values.begin(), values.end(), [&](int a, int b) { return keys[a] < keys[b]; });
  std::sort(keys.begin(), keys.end());
  farm::expect_equal<T>("A key of DeviceRadixSort::SortPairs", sort.sorted_keys.read(), keys);
  farm::expect_equal<T>("A value of DeviceRadixSort::SortPairs", sort.sorted_values.read(), values);
}

template <class T>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  Sort<T> sort{1 << 25};
  farm::measure(row, sort.prepare());
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<short>("radix_sort_pairs/i16/2^25");
    time_row<long long>("radix_sort_pairs/i64/2^25");
  } else {
    for (const int count : farm::check_sizes) {
      check<short>(count);
      check<long long>(count);
    }
  }
  return farm::exit_status();
}
