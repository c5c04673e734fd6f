// Checks and times DeviceReduce::Sum and DeviceReduce::TransformReduce.
#include <cub/device/device_reduce.cuh>
#include <cuda/std/functional>
#include <farm/data.cuh>
#include <farm/timing.cuh>

#include <numeric>

using farm::Buffer;

// Few enough that neither the sums nor the sums of squares overflow.
constexpr int item_bits = 36;

struct Square {
  __host__ __device__ __int128 operator()(__int128 x) const { return x * x; }
};

template <class T>
auto sum(const Buffer<T>& in, Buffer<long long>& out, int count) {
  return farm::with_scratch([&, count](void* scratch, size_t& bytes) {
    FARM_CUDA(cub::DeviceReduce::Sum(scratch, bytes, in.data(), out.data(), count));
  });
}

auto sum_squares(const Buffer<__int128>& in, Buffer<__int128>& out, int count) {
  return farm::with_scratch([&, count](void* scratch, size_t& bytes) {
    FARM_CUDA(cub::DeviceReduce::TransformReduce(scratch, bytes, in.data(), out.data(), count, cuda::std::plus<>{},
                                                 Square{}, __int128(7)));
  });
}

template <class T>
void check_sum(int count) {
  const auto in = farm::random<T>(count, item_bits);
  Buffer<long long> out(1);
  sum(in, out, count)();
  const auto items = in.read();
  farm::expect_equal<T>("DeviceReduce::Sum", out.read(), {std::accumulate(items.begin(), items.end(), 0ll)});
}

void check_sum_squares(int count) {
  const auto in = farm::random<__int128>(count, item_bits);
  Buffer<__int128> out(1);
  sum_squares(in, out, count)();
  __int128 want = 7;
  for (const __int128 item : in.read()) want += item * item;
  farm::expect_equal<__int128>("DeviceReduce::TransformReduce", out.read(), {want});
}

template <class T, class Total, class Prepare>
void time_row(const std::string& row, Prepare prepare) {
  if (!farm::wanted(row)) return;
  const auto in = farm::random<T>(1 << 26, item_bits);
  Buffer<Total> out(1);
  farm::measure(row, prepare(in, out, 1 << 26));
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<short, long long>("reduce/i16/2^26", sum<short>);
    time_row<long long, long long>("reduce/i64/2^26", sum<long long>);
    time_row<__int128, __int128>("transform_reduce/i128/2^26", sum_squares);
  } else {
    for (const int count : farm::check_sizes) {
      check_sum<short>(count);
      check_sum<long long>(count);
      check_sum_squares(count);
    }
  }
  return farm::exit_status();
}
