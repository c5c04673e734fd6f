// Times DeviceSelect::Flagged with no item selected, and with half of them.
#include <cub/device/device_select.cuh>
#include <farm/timing.cuh>

template <class T>
__global__ void fill(T* items, size_t count, unsigned mask) {
  for (size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; i < count; i += gridDim.x * size_t(blockDim.x)) {
    unsigned hash = unsigned(i) * 2654435761u;
    hash = (hash ^ hash >> 15) * 2246822519u;
    items[i] = T((hash ^ hash >> 13) & mask);
  }
}

template <class T>
void time_select(const std::string& type, int log_count, bool half) {
  const std::string name = "select_flagged/" + type + "/2^" + std::to_string(log_count) + (half ? "/half" : "/none");
  if (!farm::wanted(name)) return;
  const long long count = 1ll << log_count;
  T *in, *out;
  bool* flags;
  long long* selected;
  FARM_CUDA(cudaMalloc(&in, sizeof(T) * count));
  FARM_CUDA(cudaMalloc(&out, sizeof(T) * count));
  FARM_CUDA(cudaMalloc(&flags, count));
  FARM_CUDA(cudaMalloc(&selected, sizeof *selected));
  fill<<<1024, 256>>>(in, count, 63);
  fill<<<1024, 256>>>(flags, count, half);
  void* scratch = nullptr;
  size_t bytes = 0;
  const auto select = [&] {
    FARM_CUDA(cub::DeviceSelect::Flagged(scratch, bytes, (const T*)in, (const bool*)flags, out, selected, count));
  };
  select();
  FARM_CUDA(cudaMalloc(&scratch, bytes));
  farm::measure(name, select);
  for (void* buffer : {(void*)in, (void*)out, (void*)flags, (void*)selected, scratch}) FARM_CUDA(cudaFree(buffer));
}

int main() {
  for (const int log_count : {20, 28}) {
    for (const bool half : {false, true}) {
      time_select<short>("i16", log_count, half);
      time_select<int>("i32", log_count, half);
    }
  }
}
