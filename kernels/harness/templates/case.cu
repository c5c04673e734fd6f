// Checks a kernel against the host, or with --time measures it. Put your library's call in `twice`.
#include <farm/timing.cuh>

#include <vector>

__global__ void twice(int* items, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) items[i] *= 2;
}

int main(int argc, char**) {
  const bool timing = argc > 1;
  // Sanitizers are slow, so check a small size, and an odd one.
  const int count = timing ? 1 << 24 : 1001;
  std::vector<int> host(count, 21);
  int* items = nullptr;
  FARM_CUDA(cudaMalloc(&items, count * sizeof(int)));
  FARM_CUDA(cudaMemcpy(items, host.data(), count * sizeof(int), cudaMemcpyHostToDevice));
  const auto work = [&] { twice<<<(count + 255) / 256, 256>>>(items, count); };
  if (timing) {
    farm::measure("twice/2^24", work);
  } else {
    work();
    FARM_CUDA(cudaMemcpy(host.data(), items, count * sizeof(int), cudaMemcpyDeviceToHost));
  }
  FARM_CUDA(cudaFree(items));
  if (!timing && host != std::vector<int>(count, 42)) {
    std::puts("FAIL: twice gives a wrong result");
    return 1;
  }
}
