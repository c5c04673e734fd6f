#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <farm/timing.cuh>

template <class T>
void time_sizes(const std::string& type, void* in, void* out, void* scratch, size_t scratch_bytes) {
  for (int count = 1000; count < 50'000'000; count += count / 2) {
    const std::string size = "/" + type + "/" + std::to_string(count);
    farm::measure("reduce" + size, [&] { cub::DeviceReduce::Sum(scratch, scratch_bytes, (T*)in, (T*)out, count); });
    farm::measure("scan" + size, [&] { cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, (T*)in, (T*)out, count); });
  }
}

int main() {
  constexpr size_t bytes = 400'000'000;
  void* buffers[3];
  for (void*& buffer : buffers) {
    FARM_CUDA(cudaMalloc(&buffer, bytes));
    FARM_CUDA(cudaMemset(buffer, 0, bytes));
  }
  time_sizes<char>("i8", buffers[0], buffers[1], buffers[2], bytes);
  time_sizes<short>("i16", buffers[0], buffers[1], buffers[2], bytes);
  time_sizes<int>("i32", buffers[0], buffers[1], buffers[2], bytes);
  time_sizes<double>("f64", buffers[0], buffers[1], buffers[2], bytes);
}
