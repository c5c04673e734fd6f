// Checks and times DeviceRunLengthEncode::Encode.
#include <cub/device/device_run_length_encode.cuh>
#include <farm/data.cuh>
#include <farm/timing.cuh>

template <class T>
struct Encoding {
  const int count;
  const farm::Buffer<T> in = farm::runs<T>(count);
  farm::Buffer<T> items = farm::Buffer<T>(count);
  farm::Buffer<int> lengths = farm::Buffer<int>(count);
  farm::Buffer<int> runs = farm::Buffer<int>(1);

  auto prepare() {
    return farm::with_scratch([this](void* scratch, size_t& bytes) {
      FARM_CUDA(cub::DeviceRunLengthEncode::Encode(scratch, bytes, in.data(), items.data(), lengths.data(),
                                                   runs.data(), count));
    });
  }
};

template <class T>
void check(int count) {
  Encoding<T> encoding{count};
  encoding.prepare()();
  std::vector<T> items;
  std::vector<int> lengths;
  for (const T item : encoding.in.read()) {
    if (items.empty() || items.back() != item) {
      items.push_back(item);
      lengths.push_back(0);
    }
    ++lengths.back();
  }
  const int runs = encoding.runs.read()[0];
  farm::expect_equal<T>("An item of DeviceRunLengthEncode::Encode", encoding.items.read(runs), items);
  farm::expect_equal<T>("A length of DeviceRunLengthEncode::Encode", encoding.lengths.read(runs), lengths);
}

template <class T>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  Encoding<T> encoding{1 << 26};
  farm::measure(row, encoding.prepare());
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<signed char>("run_length/i8/2^26");
    time_row<long long>("run_length/i64/2^26");
  } else {
    for (const int count : farm::check_sizes) {
      check<signed char>(count);
      check<long long>(count);
    }
  }
  return farm::exit_status();
}
