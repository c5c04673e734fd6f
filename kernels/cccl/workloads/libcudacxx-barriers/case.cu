// Checks a cuda::barrier in shared memory, alone and as the completion of cuda::memcpy_async.
#include <cooperative_groups.h>

#include <cuda/barrier>
#include <farm/data.cuh>

// init() constructs the barriers.
#pragma nv_diag_suppress static_var_with_dynamic_init

using Barrier = cuda::barrier<cuda::thread_scope_block>;

constexpr int threads = 128, rounds = 3;
constexpr int distance = 37;  // More than a warp, so that only the barrier orders the accesses.

// In each round a thread adds the value of another thread to three times its own.
template <class T>
__global__ void exchange(T* items) {
  __shared__ Barrier barrier;
  __shared__ T posted[threads];
  if (threadIdx.x == 0) init(&barrier, threads);
  __syncthreads();
  T value = items[blockIdx.x * threads + threadIdx.x];
  for (int round = 0; round < rounds; ++round) {
    posted[threadIdx.x] = value;
    auto token = barrier.arrive();
    value *= 3;
    barrier.wait(cuda::std::move(token));
    value += posted[(threadIdx.x + distance) % threads];
    barrier.arrive_and_wait();
  }
  items[blockIdx.x * threads + threadIdx.x] = value;
}

// Reverses each tile of the input. A block stages one tile a round, always in the same memory.
template <bool MayBeRagged, class T>
__device__ void reverse_tiles(const T* in, T* out, int count) {
  __shared__ Barrier barrier;
  __shared__ __align__(128) T staged[threads];
  const auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, threads);
  block.sync();
  for (int round = 0; round < rounds; ++round) {
    const int start = (blockIdx.x * rounds + round) * threads, length = min(threads, count - start);
    if (length <= 0) break;
    if (!MayBeRagged || length == threads) {
      // The promise of alignment allows a bulk copy where the GPU has one.
      cuda::memcpy_async(block, staged, in + start, cuda::aligned_size_t<16>(sizeof staged), barrier);
    } else {
      cuda::memcpy_async(block, staged, in + start, length * sizeof(T), barrier);
    }
    barrier.arrive_and_wait();
    if (int(threadIdx.x) < length) out[start + threadIdx.x] = staged[length - 1 - threadIdx.x];
    barrier.arrive_and_wait();
  }
}

template <class T>
__global__ void reverse_whole_tiles(const T* in, T* out, int count) {
  reverse_tiles<false>(in, out, count);
}

template <class T>
__global__ void reverse_ragged_tiles(const T* in, T* out, int count) {
  reverse_tiles<true>(in, out, count);
}

template <class T>
void check_exchange(int blocks) {
  auto items = farm::random<T>(blocks * threads);
  auto want = items.read();
  exchange<<<blocks, threads>>>(items.data());
  FARM_CUDA(cudaGetLastError());
  for (int round = 0; round < rounds; ++round) {
    const auto posted = want;
    for (int i = 0; i < blocks * threads; ++i) {
      want[i] = T(3 * posted[i] + posted[i - i % threads + (i + distance) % threads]);
    }
  }
  farm::expect_equal<T>("An exchange through cuda::barrier", items.read(), want);
}

template <class T>
void check_staging(int count) {
  const auto in = farm::random<T>(count);
  farm::Buffer<T> out(count);
  const auto kernel = count % threads ? reverse_ragged_tiles<T> : reverse_whole_tiles<T>;
  kernel<<<(count - 1) / (rounds * threads) + 1, threads>>>(in.data(), out.data(), count);
  FARM_CUDA(cudaGetLastError());
  auto want = in.read();
  for (int i = 0; i < count; i += threads) std::reverse(want.begin() + i, want.begin() + std::min(i + threads, count));
  farm::expect_equal<T>("cuda::memcpy_async", out.read(), want);
}

int main() {
  check_exchange<unsigned short>(5);
  check_exchange<unsigned long long>(5);
  // Blocks are independent here, so more of them would only slow racecheck down.
  for (const int count : {1, 1000, 1024, 7001}) {
    check_staging<unsigned short>(count);
    check_staging<unsigned long long>(count);
  }
  return farm::exit_status();
}
