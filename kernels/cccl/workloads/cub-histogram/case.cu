// Checks and times DeviceHistogram::HistogramEven. A quarter of the samples lie above the last bin.
#include <cub/device/device_histogram.cuh>
#include <farm/data.cuh>
#include <farm/timing.cuh>

using farm::Buffer;

constexpr int bins = 96;
template <class T>
constexpr int sample_bits = sizeof(T) == 1 ? 8 : 40;
template <class T>
using Level = decltype(+T());
template <class T>
constexpr Level<T> bin_width = (Level<T>(1) << sample_bits<T>) / 128;

template <class T>
auto histogram(const Buffer<T>& in, Buffer<int>& counts, int count) {
  return farm::with_scratch([&, count](void* scratch, size_t& bytes) {
    const Level<T> lower = 0, upper = bins * bin_width<T>;
    FARM_CUDA(
        cub::DeviceHistogram::HistogramEven(scratch, bytes, in.data(), counts.data(), bins + 1, lower, upper, count));
  });
}

template <class T>
void check(int count) {
  const auto in = farm::random<T>(count, sample_bits<T>);
  Buffer<int> counts(std::vector<int>(bins, -1));  // CUB must clear them itself.
  histogram(in, counts, count)();
  std::vector<int> want(bins);
  for (const T sample : in.read()) {
    if (sample / bin_width<T> < bins) ++want[sample / bin_width<T>];
  }
  farm::expect_equal<T>("DeviceHistogram::HistogramEven", counts.read(), want);
}

template <class T>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  const auto in = farm::random<T>(1 << 26, sample_bits<T>);
  Buffer<int> counts(bins);
  farm::measure(row, histogram(in, counts, 1 << 26));
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<unsigned char>("histogram_even/u8/2^26");
    time_row<long long>("histogram_even/i64/2^26");
  } else {
    for (const int count : farm::check_sizes) {
      check<unsigned char>(count);
      check<long long>(count);
    }
  }
  return farm::exit_status();
}
