// Checks and times DevicePartition::If with about half of the items selected.
#include <cub/device/device_partition.cuh>
#include <farm/data.cuh>
#include <farm/timing.cuh>

using farm::Buffer;

struct IsNegative {
  template <class T>
  __host__ __device__ bool operator()(T item) const { return item < 0; }
};

template <class T>
auto split(const Buffer<T>& in, Buffer<T>& out, Buffer<int>& selected, int count) {
  return farm::with_scratch([&, count](void* scratch, size_t& bytes) {
    FARM_CUDA(cub::DevicePartition::If(scratch, bytes, in.data(), out.data(), selected.data(), count, IsNegative{}));
  });
}

template <class T>
void check(int count) {
  const auto in = farm::random<T>(count);
  Buffer<T> out(count);
  Buffer<int> selected(1);
  split(in, out, selected, count)();
  auto want = in.read();
  const auto rejected = std::stable_partition(want.begin(), want.end(), IsNegative{});
  std::reverse(rejected, want.end());  // CUB writes these from the back.
  farm::expect_equal<T>("DevicePartition::If", out.read(), want);
  farm::expect_equal<T>("The count of DevicePartition::If", selected.read(), {int(rejected - want.begin())});
}

template <class T>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  const auto in = farm::random<T>(1 << 26);
  Buffer<T> out(1 << 26);
  Buffer<int> selected(1);
  farm::measure(row, split(in, out, selected, 1 << 26));
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<signed char>("partition_if/i8/2^26");
    time_row<long long>("partition_if/i64/2^26");
  } else {
    for (const int count : farm::check_sizes) {
      check<signed char>(count);
      check<long long>(count);
    }
  }
  return farm::exit_status();
}
