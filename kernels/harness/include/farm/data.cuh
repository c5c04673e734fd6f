// Device data for cases that compare a result with a host reference. Needs only the CUDA runtime.
#pragma once

#include <farm/check.cuh>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace farm {
namespace detail {

inline bool failed = false;

__host__ __device__ inline unsigned long long hash(unsigned long long x) {
  x = (x + 1) * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 31) * 0xd6e8feb86659fd93ull;
  return x ^ x >> 32;
}

template <class T, class Make>
__global__ void generate(T* items, size_t count, Make make) {
  for (size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x; i < count; i += gridDim.x * size_t(blockDim.x)) {
    items[i] = T(make(i));
  }
}

struct Random {
  unsigned long long seed;
  int bits;
  __device__ unsigned long long operator()(size_t i) const { return hash(i + (seed << 40)) >> (64 - bits); }
};

struct Runs {
  // Few distinct values, so that neighbouring groups sometimes merge. Some groups are single items.
  __device__ unsigned long long operator()(size_t i) const { return hash(hash(i % 64 < 8 ? i : i / 5) % 4); }
};

}  // namespace detail

// One item, part of a tile, and many tiles with a ragged end. Small enough for the sanitizers.
inline constexpr int check_sizes[] = {1, 1000, 70001};

inline bool timing_mode(int argc, char** argv) { return argc > 1 && std::string(argv[1]) == "--time"; }

// Skips the case unless the GPU has one of these compute capabilities, written as 90 for 9.0.
inline void require_capability(std::initializer_list<int> capabilities) {
  int device = 0, major = 0, minor = 0;
  FARM_CUDA(cudaGetDevice(&device));
  FARM_CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  FARM_CUDA(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  const int own = major * 10 + minor;
  if (std::count(capabilities.begin(), capabilities.end(), own)) return;
  skip(("This case does not run on sm_" + std::to_string(own)).c_str());
}

// Reports a finding and carries on, so that one run shows them all and still frees its memory.
inline void fail(const std::string& finding) {
  std::printf("FAIL: %s\n", finding.c_str());
  detail::failed = true;
}

// What `main` returns.
inline int exit_status() {
  FARM_CUDA(cudaDeviceSynchronize());
  FARM_CUDA(cudaGetLastError());
  return detail::failed;
}

// Hands out zeroed device memory, which keeps initcheck quiet about padding and about stores it cannot see.
// Thrust's execution policies accept it for their temporary storage.
struct ZeroingAllocator {
  using value_type = char;

  char* allocate(size_t bytes) {
    bytes = std::max<size_t>(bytes, 1);  // CUB takes a null pointer for a size query.
    char* memory = nullptr;
    FARM_CUDA(cudaMalloc(&memory, bytes));
    FARM_CUDA(cudaMemset(memory, 0, bytes));
    return memory;
  }
  void deallocate(char* memory, size_t) { FARM_CUDA(cudaFree(memory)); }
};

// An array on the device that starts as zeros.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t count)
      : items_(reinterpret_cast<T*>(ZeroingAllocator().allocate(count * sizeof(T)))), count_(count) {}
  explicit Buffer(const std::vector<T>& host) : Buffer(host.size()) {
    FARM_CUDA(cudaMemcpy(items_.get(), host.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* data() { return items_.get(); }
  const T* data() const { return items_.get(); }
  T* end() { return data() + count_; }
  const T* end() const { return data() + count_; }

  // The first `count` items. A count from a broken algorithm is cut to size, and then fails its comparison.
  std::vector<T> read(size_t count = size_t(-1)) const {
    count = std::min(count, count_);
    const auto host = std::make_unique<T[]>(count);  // A vector of bool has no data().
    FARM_CUDA(cudaMemcpy(host.get(), data(), count * sizeof(T), cudaMemcpyDeviceToHost));
    return std::vector<T>(host.get(), host.get() + count);
  }

 private:
  struct Free {
    void operator()(T* items) const { FARM_CUDA(cudaFree(items)); }
  };
  std::unique_ptr<T, Free> items_;
  size_t count_;
};

// Item i is make(i), computed on the device.
template <class T, class Make>
Buffer<T> generate(size_t count, Make make) {
  Buffer<T> buffer(count);
  detail::generate<<<unsigned(std::min<size_t>(count / 256 + 1, 2048)), 256>>>(buffer.data(), count, make);
  FARM_CUDA(cudaGetLastError());
  return buffer;
}

// Items of `bits` random bits, the same in every run. With all of T's bits, signed items may be negative.
template <class T>
Buffer<T> random(size_t count, int bits = 64, unsigned seed = 0) {
  return generate<T>(count, detail::Random{seed, bits});
}

// Runs of equal items, of mixed lengths.
template <class T>
Buffer<T> runs(size_t count) {
  return generate<T>(count, detail::Runs{});
}

// Compares a result of `operation` on integers of type T. The finding spells out T, since numbers in it do not count.
template <class T, class Item>
void expect_equal(const std::string& operation, const std::vector<Item>& got, const std::vector<Item>& want) {
  if (got == want) return;
  constexpr size_t size = sizeof(T);
  const char* type = size == 1 ? "char" : size == 2 ? "short" : size == 4 ? "int" : size == 8 ? "long" : "__int128";
  const auto index = std::mismatch(got.begin(), got.end(), want.begin(), want.end()).first - got.begin();
  fail(operation + " on " + type + " differs from the host at item " + std::to_string(index) + " (" +
       std::to_string(got.size()) + " items, " + std::to_string(want.size()) + " expected)");
}

// Asks a CUB-style call(scratch, bytes) for its size. Returns work that owns the scratch and only queues the call.
template <class Call>
auto with_scratch(Call call) {
  size_t bytes = 0;
  call(nullptr, bytes);
  return [call, bytes, scratch = Buffer<char>(bytes)]() mutable { call(scratch.data(), bytes); };
}

}  // namespace farm
