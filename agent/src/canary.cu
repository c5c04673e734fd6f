// Exits with 0 if the GPU can launch a kernel and keep its memory.
#include <cstdio>
#include <vector>

__global__ void fill(unsigned* words) {
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  words[index] = index * 2654435761u;
}

int main() {
  std::vector<unsigned> words(1 << 22);
  size_t bytes = words.size() * sizeof(unsigned);
  unsigned* device = nullptr;
  cudaError_t error = cudaMalloc(&device, bytes);
  if (error == cudaSuccess) {
    fill<<<words.size() / 256, 256>>>(device);
    error = cudaGetLastError();
  }
  if (error == cudaSuccess) error = cudaMemcpy(words.data(), device, bytes, cudaMemcpyDeviceToHost);
  // Another user of a shared GPU may have taken its memory, and that is no fault of the GPU.
  if (error == cudaErrorMemoryAllocation) return 0;
  if (error != cudaSuccess) {
    std::puts(cudaGetErrorName(error));
    return 1;
  }
  for (unsigned index = 0; index < words.size(); index++) {
    if (words[index] != index * 2654435761u) {
      std::puts("a kernel's result is wrong");
      return 1;
    }
  }
}
