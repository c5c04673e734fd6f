// Checks and times DeviceSegmentedSort::SortKeys.
#include <cub/device/device_segmented_sort.cuh>
#include <farm/data.cuh>
#include <farm/timing.cuh>

using farm::Buffer;

template <class T>
auto sort_segments(const Buffer<T>& in, Buffer<T>& out, int count, const Buffer<int>& offsets, int segments) {
  return farm::with_scratch([&, count, segments](void* scratch, size_t& bytes) {
    FARM_CUDA(cub::DeviceSegmentedSort::SortKeys(scratch, bytes, in.data(), out.data(), count, segments,
                                                 offsets.data(), offsets.data() + 1));
  });
}

// The largest size gets over a thousand segments, which makes CUB give each class of length its own kernel.
std::vector<int> mixed_offsets(int count) {
  std::vector<int> offsets{0};
  for (int i = 0; offsets.back() < count; ++i) {
    const int length = i == 500 ? 12001 : i % 200 == 20 ? 1500 : i % 10 == 5 ? 150 : i % 41;
    offsets.push_back(std::min(offsets.back() + length, count));
  }
  return offsets;
}

template <class T>
void check(int count) {
  const auto offsets = mixed_offsets(count);
  const int segments = int(offsets.size()) - 1;
  const Buffer<int> device_offsets(offsets);
  const auto in = farm::random<T>(count);
  Buffer<T> out(count);
  sort_segments(in, out, count, device_offsets, segments)();
  auto want = in.read();
  for (int i = 0; i < segments; ++i) std::sort(want.begin() + offsets[i], want.begin() + offsets[i + 1]);
  farm::expect_equal<T>("DeviceSegmentedSort::SortKeys", out.read(), want);
}

template <class T>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  // With more segments CUB waits for the device in mid-sort, which timed work must not do.
  constexpr int count = 1 << 23, segments = 256;
  std::vector<int> offsets;
  for (int i = 0; i <= segments; ++i) offsets.push_back(i * (count / segments));
  const Buffer<int> device_offsets(offsets);
  const auto in = farm::random<T>(count);
  Buffer<T> out(count);
  farm::measure(row, sort_segments(in, out, count, device_offsets, segments));
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<short>("segmented_sort/i16/2^23");
    time_row<long long>("segmented_sort/i64/2^23");
  } else {
    for (const int count : farm::check_sizes) {
      check<short>(count);
      check<long long>(count);
    }
  }
  return farm::exit_status();
}
