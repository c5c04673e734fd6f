// Checks a round trip through shared memory by TMA, which must clip the tiles at the matrix's edges.
#include <cute/tensor.hpp>

#include <cute/arch/copy_sm90_tma.hpp>
#include <farm/data.cuh>

using namespace cute;

constexpr int threads = 128, tile_rows = 32, tile_columns = 64;
constexpr int columns = 200;  // TMA needs each row to start at a multiple of 16 bytes.
using TileShape = Shape<Int<tile_rows>, Int<tile_columns>>;
using TileLayout = Layout<TileShape, Stride<Int<tile_columns>, _1>>;

// Adds to each item its position in the tile, which shows where the load put it.
template <class T, class Load, class Store>
__global__ void add_positions(const __grid_constant__ Load load, const __grid_constant__ Store store, int rows) {
  __shared__ __align__(128) T staged[tile_rows * tile_columns];
  __shared__ uint64_t loaded;
  const auto tile = make_tensor(make_smem_ptr(staged), TileLayout{});
  const auto matrix = make_shape(rows, int(columns));
  const auto place = make_coord(blockIdx.y, blockIdx.x);
  if (threadIdx.x == 0) {
    initialize_barrier(loaded, 1);
    tma_store_fence();  // Makes this thread's writes to shared memory, here the barrier, visible to TMA.
  }
  __syncthreads();

  if (threadIdx.x == 0) {
    const auto slice = load.get_slice(_0{});
    const auto source = local_tile(load.get_tma_tensor(matrix), TileShape{}, place);
    set_barrier_transaction_bytes(loaded, sizeof staged);  // Clipped items count too, as zeros.
    copy(load.with(loaded), slice.partition_S(source), slice.partition_D(tile));
  }
  __syncwarp();
  wait_barrier(loaded, 0);
  for (int i = threadIdx.x; i < tile_rows * tile_columns; i += threads) staged[i] += i;
  tma_store_fence();
  __syncthreads();

  if (threadIdx.x == 0) {
    const auto slice = store.get_slice(_0{});
    const auto target = local_tile(store.get_tma_tensor(matrix), TileShape{}, place);
    copy(store, slice.partition_S(tile), slice.partition_D(target));
    tma_store_arrive();
    tma_store_wait<0>();  // The store reads this block's shared memory until then.
  }
}

template <class T>
void check(int rows) {
  const auto in = farm::random<T>(rows * columns);
  farm::Buffer<T> out((rows + tile_rows) * columns);  // The spare rows must stay zero.
  const auto matrix = make_layout(make_shape(rows, columns), LayoutRight{});
  const auto load = make_tma_copy(SM90_TMA_LOAD{}, make_tensor(make_gmem_ptr(in.data()), matrix), TileLayout{});
  const auto store = make_tma_copy(SM90_TMA_STORE{}, make_tensor(make_gmem_ptr(out.data()), matrix), TileLayout{});
  const dim3 grid(ceil_div(columns, tile_columns), ceil_div(rows, tile_rows));
  add_positions<T><<<grid, threads>>>(load, store, rows);
  FARM_CUDA(cudaGetLastError());
  auto want = in.read();
  for (int i = 0; i < rows * columns; ++i) {
    want[i] += i / columns % tile_rows * tile_columns + i % columns % tile_columns;
  }
  want.resize((rows + tile_rows) * columns);
  farm::expect_equal<T>("A TMA load and store", out.read(), want);
}

int main() {
  farm::require_capability({90, 100});
  for (const int rows : {7, 64, 351}) {
    check<uint16_t>(rows);
    check<uint64_t>(rows);
  }
  return farm::exit_status();
}
