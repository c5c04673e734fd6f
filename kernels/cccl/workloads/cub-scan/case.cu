// Checks and times DeviceScan::InclusiveSum and DeviceScan::ExclusiveSum.
#include <cub/device/device_scan.cuh>
#include <farm/data.cuh>
#include <farm/timing.cuh>

using farm::Buffer;

// Few enough that no accumulator overflows. Narrow items are summed as int, and wrap only when stored.
template <class T>
constexpr int item_bits = sizeof(T) == 8 ? 36 : 4;

template <class T>
auto scan(bool inclusive, const Buffer<T>& in, Buffer<T>& out, int count) {
  return farm::with_scratch([&, inclusive, count](void* scratch, size_t& bytes) {
    if (inclusive) {
      FARM_CUDA(cub::DeviceScan::InclusiveSum(scratch, bytes, in.data(), out.data(), count));
    } else {
      FARM_CUDA(cub::DeviceScan::ExclusiveSum(scratch, bytes, in.data(), out.data(), count));
    }
  });
}

template <class T>
void check(bool inclusive, int count) {
  const auto in = farm::random<T>(count, item_bits<T>);
  Buffer<T> out(count);
  scan(inclusive, in, out, count)();
  std::vector<T> want;
  long long sum = 0;
  for (const T item : in.read()) {
    want.push_back(T(inclusive ? sum + item : sum));
    sum += item;
  }
  farm::expect_equal<T>(inclusive ? "DeviceScan::InclusiveSum" : "DeviceScan::ExclusiveSum", out.read(), want);
}

template <class T>
void time_row(bool inclusive, const std::string& type) {
  const std::string row = (inclusive ? "inclusive_sum/" : "exclusive_sum/") + type + "/2^26";
  if (!farm::wanted(row)) return;
  const auto in = farm::random<T>(1 << 26, item_bits<T>);
  Buffer<T> out(1 << 26);
  farm::measure(row, scan(inclusive, in, out, 1 << 26));
}

int main(int argc, char** argv) {
  for (const bool inclusive : {true, false}) {
    if (farm::timing_mode(argc, argv)) {
      time_row<short>(inclusive, "i16");
      time_row<long long>(inclusive, "i64");
    } else {
      for (const int count : farm::check_sizes) {
        check<short>(inclusive, count);
        check<long long>(inclusive, count);
      }
    }
  }
  return farm::exit_status();
}
