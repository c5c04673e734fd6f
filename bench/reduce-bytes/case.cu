// Times DeviceReduce::Sum on bytes.
#include <cub/device/device_reduce.cuh>
#include <farm/timing.cuh>

int main() {
  const int count = 1 << 28;
  signed char *in, *total;
  FARM_CUDA(cudaMalloc(&in, count));
  FARM_CUDA(cudaMalloc(&total, 1));
  FARM_CUDA(cudaMemset(in, 1, count));
  void* scratch = nullptr;
  size_t bytes = 0;
  const auto sum = [&] { FARM_CUDA(cub::DeviceReduce::Sum(scratch, bytes, in, total, count)); };
  sum();
  FARM_CUDA(cudaMalloc(&scratch, bytes));
  farm::measure("reduce/i8/2^28", sum);
}
