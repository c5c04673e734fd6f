// Checks and times contended updates through cuda::atomic_ref, and checks a cuda::atomic in shared memory.
#include <cuda/atomic>
#include <farm/data.cuh>
#include <farm/timing.cuh>

using farm::Buffer;

// Narrow atomics update a whole 32-bit word, so a block's slots fill whole words that no other block touches.
constexpr int threads = 256, slots_per_block = 64;
constexpr auto relaxed = cuda::std::memory_order_relaxed;

// Several items share each slot: items of one block at block scope, and of different blocks at device scope.
template <cuda::thread_scope scope>
__host__ __device__ int slot_of(int item, int slots) {
  return scope == cuda::thread_scope_block ? item / threads * slots_per_block + item % slots_per_block : item % slots;
}

template <class T, cuda::thread_scope scope>
__global__ void update(const T* items, int count, T* sums, T* maxima, T* products) {
  const int i = blockIdx.x * threads + threadIdx.x;
  if (i >= count) return;
  const int slot = slot_of<scope>(i, gridDim.x * slots_per_block);
  const T item = items[i];
  cuda::atomic_ref<T, scope>(sums[slot]).fetch_add(item, relaxed);
  cuda::atomic_ref<T, scope>(maxima[slot]).fetch_max(item, relaxed);
  cuda::atomic_ref<T, scope> product(products[slot]);
  T seen = product.load(relaxed);
  while (!product.compare_exchange_weak(seen, T(seen * (item | 1ull)), relaxed)) {
  }
}

// Each block sums its items in shared memory, and adds that to the total.
__global__ void sum_by_block(const unsigned* items, int count, unsigned* total) {
  __shared__ cuda::atomic<unsigned, cuda::thread_scope_block> sum;
  const int i = blockIdx.x * threads + threadIdx.x;
  if (threadIdx.x == 0) sum.store(0, relaxed);
  __syncthreads();
  if (i < count) sum.fetch_add(items[i], relaxed);
  __syncthreads();
  if (threadIdx.x == 0) cuda::atomic_ref<unsigned, cuda::thread_scope_device>(*total) += sum.load(relaxed);
}

struct One {
  __device__ int operator()(size_t) const { return 1; }
};

template <class T, cuda::thread_scope scope>
struct Updates {
  const int count, blocks = (count + threads - 1) / threads, slots = blocks * slots_per_block;
  const Buffer<T> items = farm::random<T>(count);
  Buffer<T> sums = Buffer<T>(slots), maxima = Buffer<T>(slots), products = farm::generate<T>(slots, One{});

  void launch() {
    update<T, scope><<<blocks, threads>>>(items.data(), count, sums.data(), maxima.data(), products.data());
    FARM_CUDA(cudaGetLastError());
  }
};

template <class T, cuda::thread_scope scope>
void check(int count) {
  Updates<T, scope> updates{count};
  updates.launch();
  const auto items = updates.items.read();
  std::vector<T> sums(updates.slots), maxima(updates.slots), products(updates.slots, 1);
  for (int i = 0; i < count; ++i) {
    const int slot = slot_of<scope>(i, updates.slots);
    sums[slot] += items[i];
    maxima[slot] = std::max(maxima[slot], items[i]);
    products[slot] = T(products[slot] * (items[i] | 1ull));
  }
  const std::string name = scope == cuda::thread_scope_block ? "Block-scope atomic_ref::" : "Device-scope atomic_ref::";
  farm::expect_equal<T>(name + "fetch_add", updates.sums.read(), sums);
  farm::expect_equal<T>(name + "fetch_max", updates.maxima.read(), maxima);
  farm::expect_equal<T>(name + "compare_exchange_weak", updates.products.read(), products);
}

void check_shared(int count) {
  const auto items = farm::random<unsigned>(count);
  Buffer<unsigned> total(1);
  sum_by_block<<<(count + threads - 1) / threads, threads>>>(items.data(), count, total.data());
  FARM_CUDA(cudaGetLastError());
  unsigned want = 0;
  for (const unsigned item : items.read()) want += item;
  farm::expect_equal<unsigned>("atomic::fetch_add in shared memory", total.read(), {want});
}

template <class T, cuda::thread_scope scope>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  Updates<T, scope> updates{1 << 22};
  farm::measure(row, [&] { updates.launch(); });
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<unsigned short, cuda::thread_scope_block>("atomic_ref_block/u16/2^22");
    time_row<unsigned short, cuda::thread_scope_device>("atomic_ref_device/u16/2^22");
    time_row<unsigned long long, cuda::thread_scope_block>("atomic_ref_block/u64/2^22");
    time_row<unsigned long long, cuda::thread_scope_device>("atomic_ref_device/u64/2^22");
  } else {
    for (const int count : farm::check_sizes) {
      check<unsigned short, cuda::thread_scope_block>(count);
      check<unsigned short, cuda::thread_scope_device>(count);
      check<unsigned long long, cuda::thread_scope_block>(count);
      check<unsigned long long, cuda::thread_scope_device>(count);
      check_shared(count);
    }
  }
  return farm::exit_status();
}
