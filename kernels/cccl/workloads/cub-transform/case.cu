// Checks and times DeviceTransform::Transform over two inputs.
#include <cub/device/device_transform.cuh>
#include <cuda/std/tuple>
#include <farm/data.cuh>
#include <farm/timing.cuh>

struct Blend {
  template <class T>
  __host__ __device__ T operator()(T a, T b) const { return T(a / 2 - b / 4); }
};

template <class T>
void blend(const T* a, const T* b, T* out, int count) {
  FARM_CUDA(cub::DeviceTransform::Transform(cuda::std::make_tuple(a, b), out, count, Blend{}));
}

template <class T>
void check(int count) {
  // Vector and bulk copies need a separate path for an input that starts off their alignment.
  for (const int offset : {0, 1}) {
    const auto a = farm::random<T>(count), b = farm::random<T>(offset + count, 64, 1);
    farm::Buffer<T> out(count);
    blend(a.data(), b.data() + offset, out.data(), count);
    auto want = a.read();
    const auto second = b.read();
    for (int i = 0; i < count; ++i) want[i] = Blend{}(want[i], second[offset + i]);
    farm::expect_equal<T>(offset ? "Unaligned DeviceTransform" : "DeviceTransform", out.read(), want);
  }
}

template <class T>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  const auto a = farm::random<T>(1 << 26), b = farm::random<T>(1 << 26, 64, 1);
  farm::Buffer<T> out(1 << 26);
  farm::measure(row, [&] { blend(a.data(), b.data(), out.data(), 1 << 26); });
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<signed char>("transform/i8/2^26");
    time_row<long long>("transform/i64/2^26");
  } else {
    for (const int count : farm::check_sizes) {
      check<signed char>(count);
      check<long long>(count);
    }
  }
  return farm::exit_status();
}
