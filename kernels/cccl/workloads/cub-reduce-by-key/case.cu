// Checks and times DeviceReduce::ReduceByKey.
#include <cub/device/device_reduce.cuh>
#include <cuda/std/functional>
#include <farm/data.cuh>
#include <farm/timing.cuh>

template <class Key, class Value>
struct Reduction {
  const int count;
  const farm::Buffer<Key> keys = farm::runs<Key>(count);
  const farm::Buffer<Value> values = farm::random<Value>(count, sizeof(Value) == 8 ? 36 : 4);  // No sum overflows.
  farm::Buffer<Key> run_keys = farm::Buffer<Key>(count);
  farm::Buffer<Value> sums = farm::Buffer<Value>(count);
  farm::Buffer<int> runs = farm::Buffer<int>(1);

  auto prepare() {
    return farm::with_scratch([this](void* scratch, size_t& bytes) {
      FARM_CUDA(cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.data(), run_keys.data(), values.data(),
                                               sums.data(), runs.data(), cuda::std::plus<>{}, count));
    });
  }
};

template <class Key, class Value>
void check(int count) {
  Reduction<Key, Value> reduction{count};
  reduction.prepare()();
  const auto keys = reduction.keys.read();
  const auto values = reduction.values.read();
  std::vector<Key> run_keys;
  std::vector<Value> sums;
  for (int i = 0; i < count; ++i) {
    if (i == 0 || keys[i] != keys[i - 1]) {
      run_keys.push_back(keys[i]);
      sums.push_back(0);
    }
    sums.back() += values[i];
  }
  const int runs = reduction.runs.read()[0];
  farm::expect_equal<Key>("A key of DeviceReduce::ReduceByKey", reduction.run_keys.read(runs), run_keys);
  farm::expect_equal<Key>("A sum of DeviceReduce::ReduceByKey", reduction.sums.read(runs), sums);
}

template <class Key, class Value>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  Reduction<Key, Value> reduction{1 << 26};
  farm::measure(row, reduction.prepare());
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<short, int>("reduce_by_key/i16/2^26");
    time_row<long long, long long>("reduce_by_key/i64/2^26");
  } else {
    for (const int count : farm::check_sizes) {
      check<short, int>(count);
      check<long long, long long>(count);
    }
  }
  return farm::exit_status();
}
