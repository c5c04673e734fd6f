// Times GPU work with a cold L2 cache and without its launch latency.
//
// Each row is one JSON line, {"name": "...", "us": [...], "kernels": [...]}, in the file that FARM_RESULTS names or
// else on standard output. FARM_ROWS may name a file that lists, one a line, the only rows to measure.
#pragma once

#include <farm/check.cuh>
#include <farm/launches.cuh>

#include <fstream>
#include <string>

namespace farm {
namespace detail {

// Keeps the stream busy until the host has queued everything that is to be timed.
static __global__ void hold(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

inline void write_row(const std::string& name, const float* ms, int count, const std::set<std::string>& kernels) {
  const char* path = std::getenv("FARM_RESULTS");
  std::FILE* out = path ? std::fopen(path, "a") : stdout;
  if (!out) {
    std::perror(path);
    std::exit(1);
  }
  std::fputs("{\"name\": \"", out);
  for (const unsigned char c : name) std::fprintf(out, c == '"' || c == '\\' || c < ' ' ? "\\u%04x" : "%c", c);
  std::fputs("\", \"us\": [", out);
  for (int i = 0; i < count; ++i) std::fprintf(out, "%s%.3f", i ? ", " : "", ms[i] * 1e3);
  std::fputs("], \"kernels\": [", out);
  for (const std::string& symbol : kernels) std::fprintf(out, "%s\"%s\"", symbol == *kernels.begin() ? "" : ", ", symbol.c_str());
  std::fputs("]}\n", out);
  if (path) std::fclose(out);
}

}  // namespace detail

// Whether the farm still needs this row. Ask before costly set-up.
inline bool wanted(const std::string& name) {
  const char* path = std::getenv("FARM_ROWS");
  if (!path) return true;
  std::ifstream rows(path);
  for (std::string row; std::getline(rows, row);) {
    if (row == name) return true;
  }
  return false;
}

// Times `work`, which must queue its kernels on the default stream and not wait for them.
// Once it has three samples and has spent `enough_ms`, it takes no more.
template <class Work>
void measure(const std::string& name, Work work, float enough_ms = 1e9f) {
  if (!wanted(name)) return;
  constexpr int warmups = 3, samples = 30;
  int device = 0, l2_bytes = 0;
  FARM_CUDA(cudaGetDevice(&device));
  FARM_CUDA(cudaDeviceGetAttribute(&l2_bytes, cudaDevAttrL2CacheSize, device));
  const size_t filler_bytes = size_t(l2_bytes) + l2_bytes / 4;
  void* filler = nullptr;
  cudaEvent_t start, stop;
  FARM_CUDA(cudaMalloc(&filler, filler_bytes));
  FARM_CUDA(cudaEventCreate(&start));
  FARM_CUDA(cudaEventCreate(&stop));
  std::set<std::string> kernels;
  float ms[warmups + samples];
  int taken = 0;
  for (float spent_ms = 0; taken < warmups + (spent_ms < enough_ms ? samples : 3); spent_ms += ms[taken++]) {
    float& sample = ms[taken];
    FARM_CUDA(cudaMemsetAsync(filler, 0, filler_bytes));
    detail::hold<<<1, 1>>>(200000);
    FARM_CUDA(cudaEventRecord(start));
    detail::launched = &sample == ms ? &kernels : nullptr;  // In the first warm-up only.
    work();
    detail::launched = nullptr;
    FARM_CUDA(cudaEventRecord(stop));
    FARM_CUDA(cudaEventSynchronize(stop));
    FARM_CUDA(cudaEventElapsedTime(&sample, start, stop));
  }
  FARM_CUDA(cudaGetLastError());
  FARM_CUDA(cudaEventDestroy(start));
  FARM_CUDA(cudaEventDestroy(stop));
  FARM_CUDA(cudaFree(filler));
  detail::write_row(name, ms + warmups, taken - warmups, kernels);
}

}  // namespace farm
