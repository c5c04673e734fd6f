// A probe's buffers, on the device or the host: their contents, their hashes and the guard zones around them.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <farm/check.cuh>
#include <farm/probe.cuh>
#include <new>
#include <vector>

namespace farm::detail {

using Hash = unsigned long long;

constexpr unsigned char guard_byte = 0xa5, blank_byte = 0xcd, stale_byte = 0xee;
constexpr int helper_blocks = 2048, helper_threads = 256;

__host__ __device__ inline Hash mix(Hash x) {
  x = (x ^ (x >> 31)) * 0x7fb5d329728ea185ull + 1;
  x = (x ^ (x >> 27)) * 0x81dadef4bc2dd44dull;
  return x ^ (x >> 33);
}

struct Contents {
  unsigned char* start;
  long long items;
  Element element;
  Data data;
  // Tells the inputs of a probe apart.
  unsigned seed;
  // Where the last segment ends.
  long long items_of_scenario;

  __host__ __device__ long long number(long long i) const {
    const long long range = element.is_real ? 4 : element.size == 1 ? 100 : 30000;
    switch (data) {
      case Data::sorted: return i * (range - seed % 3) / items;
      case Data::flags: return mix(i + (Hash(seed) << 40)) & 1;
      case Data::permutation: return items - 1 - i;
      case Data::offsets: return (long long)(items_of_scenario * (double(i) / (items - 1)) * (double(i) / (items - 1)));
      // Neighbours are often equal, so that there are runs.
      default: return mix((i + mix(i) % 2) / 3 + (Hash(seed) << 40)) % range;
    }
  }

  __host__ __device__ void fill(long long i) const {
    unsigned char* item = start + i * element.size;
    const long long value = number(i);
    if (element.is_real && element.size == sizeof(float)) {
      *reinterpret_cast<float*>(item) = float(value);
    } else if (element.is_real && element.size == sizeof(double)) {
      *reinterpret_cast<double*>(item) = double(value);
    } else {
      for (std::size_t byte = 0; byte < element.size; ++byte) item[byte] = byte < 8 ? value >> 8 * byte : 0;
    }
  }

  __host__ __device__ Hash hash(long long i, bool is_ordered) const {
    Hash hash = is_ordered ? mix(i) : 0;
    for (std::size_t byte = 0; byte < element.size; ++byte) hash = hash * 0x100000001b3ull + start[i * element.size + byte];
    return mix(hash);
  }
};

static __global__ void fill_items(Contents contents) {
  const long long step = gridDim.x * blockDim.x;
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < contents.items; i += step) contents.fill(i);
}

static __global__ void hash_items(Contents contents, long long items, bool is_ordered, Hash* sum) {
  const long long step = gridDim.x * blockDim.x;
  Hash own = 0;
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < items; i += step) own += contents.hash(i, is_ordered);
  if (own) atomicAdd(sum, own);
}

inline int blocks_for(long long items) {
  return int(std::min<long long>(items / helper_threads + 1, helper_blocks));
}

struct Placement {
  bool on_host;
  std::size_t guard_bytes;
  // From an address that is aligned for anything.
  std::size_t offset;
};

class GuardedBuffer {
 public:
  GuardedBuffer(Contents wanted, Placement placement) : contents(wanted), placement(placement) {
    before = placement.guard_bytes + placement.offset;
    const std::size_t total = before + bytes() + placement.guard_bytes;
    if (placement.on_host) {
      whole = static_cast<unsigned char*>(std::aligned_alloc(256, (total / 256 + 1) * 256));
    } else if (const cudaError_t status = cudaMalloc(&whole, total ? total : 1); status != cudaErrorMemoryAllocation) {
      FARM_CUDA(status);
    }
    if (!whole) throw std::bad_alloc();
    contents.start = whole + before;
    set(whole, guard_byte, before, nullptr);
    set(contents.start + bytes(), guard_byte, placement.guard_bytes, nullptr);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { placement.on_host ? std::free(whole) : void(cudaFree(whole)); }

  void* start() const { return contents.start; }
  std::size_t bytes() const { return contents.items * contents.element.size; }

  void make_stale() const { set(contents.start, stale_byte, bytes(), nullptr); }

  void fill(cudaStream_t stream) const {
    if (contents.data == Data::blank) {
      set(contents.start, blank_byte, bytes(), stream);
    } else if (placement.on_host) {
      for (long long i = 0; i < contents.items; ++i) contents.fill(i);
    } else {
      fill_items<<<blocks_for(contents.items), helper_threads, 0, stream>>>(contents);
    }
  }

  Hash hash(long long most_items, bool is_ordered) const {
    const long long items = std::min(contents.items, most_items);
    Hash sum = 0;
    if (placement.on_host) {
      for (long long i = 0; i < items; ++i) sum += contents.hash(i, is_ordered);
      return sum;
    }
    Hash* on_device = nullptr;
    FARM_CUDA(cudaMalloc(&on_device, sizeof sum));
    FARM_CUDA(cudaMemset(on_device, 0, sizeof sum));
    hash_items<<<blocks_for(items), helper_threads>>>(contents, items, is_ordered, on_device);
    FARM_CUDA(cudaMemcpy(&sum, on_device, sizeof sum, cudaMemcpyDeviceToHost));
    FARM_CUDA(cudaFree(on_device));
    return sum;
  }

  bool guards_are_whole() const {
    return is_guard(whole, before) && is_guard(contents.start + bytes(), placement.guard_bytes);
  }

 private:
  void set(unsigned char* start, unsigned char value, std::size_t count, cudaStream_t stream) const {
    if (placement.on_host) {
      std::memset(start, value, count);
    } else if (count > 0) {
      FARM_CUDA(cudaMemsetAsync(start, value, count, stream));
    }
  }

  bool is_guard(const unsigned char* start, std::size_t count) const {
    std::vector<unsigned char> copy(count);
    if (placement.on_host) {
      std::copy_n(start, count, copy.begin());
    } else if (count > 0) {
      FARM_CUDA(cudaMemcpy(copy.data(), start, count, cudaMemcpyDeviceToHost));
    }
    return copy == std::vector<unsigned char>(count, guard_byte);
  }

  Contents contents;
  Placement placement;
  unsigned char* whole = nullptr;
  std::size_t before = 0;
};

}  // namespace farm::detail
