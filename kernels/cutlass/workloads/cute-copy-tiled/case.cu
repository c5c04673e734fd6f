// Checks and times a matrix copy through shared memory, loaded with plain 128-bit accesses or with cp.async.
#include <cute/tensor.hpp>
#include <farm/data.cuh>
#include <farm/timing.cuh>

using namespace cute;

using Vectorized = UniversalCopy<uint128_t>;
using Async = SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>;

constexpr int threads = 128, tile_rows = 32;
template <class T>
constexpr int vector_items = 16 / sizeof(T);
template <class T>
constexpr int tile_columns = 16 * vector_items<T>;

// Copies the first `rows` rows of a tile, with `across` threads side by side in a row.
template <class Operation, class T, int across, class From, class To>
__device__ void copy_rows(From from, To to, int rows) {
  const auto tiled = make_tiled_copy(Copy_Atom<Operation, T>{},
                                     make_layout(Shape<Int<threads / across>, Int<across>>{}, LayoutRight{}),
                                     Layout<Shape<_1, Int<vector_items<T>>>>{});
  const auto slice = tiled.get_slice(threadIdx.x);
  const auto source = slice.partition_S(from);
  const auto coordinates = slice.partition_S(make_identity_tensor(shape(from)));
  auto target = slice.partition_D(to);
#pragma unroll
  for (int i = 0; i < size<1>(source); ++i) {
    if (get<0>(coordinates(0, i, 0)) < rows) copy(tiled, source(_, i, _), target(_, i, _));
  }
}

template <class Load, class T>
__global__ void copy_matrix(const T* in, T* out, int rows, int columns) {
  using Tile = Shape<Int<tile_rows>, Int<tile_columns<T>>>;
  __shared__ __align__(16) T staged[tile_rows * tile_columns<T>];
  const auto matrix = make_layout(make_shape(rows, columns), LayoutRight{});
  const auto place = make_coord(blockIdx.y, blockIdx.x);
  const auto tile = make_tensor(make_smem_ptr(staged), make_layout(Tile{}, LayoutRight{}));
  const int rows_left = rows - blockIdx.y * tile_rows;
  copy_rows<Load, T, 16>(local_tile(make_tensor(make_gmem_ptr(in), matrix), Tile{}, place), tile, rows_left);
  if constexpr (std::is_same_v<Load, Async>) {
    cp_async_fence();
    cp_async_wait<0>();
  }
  __syncthreads();
  // Another arrangement of threads, so that they store what others loaded.
  copy_rows<Vectorized, T, 8>(tile, local_tile(make_tensor(make_gmem_ptr(out), matrix), Tile{}, place), rows_left);
}

// `columns` must be a whole number of tiles.
template <class Load, class T>
void launch(const farm::Buffer<T>& in, farm::Buffer<T>& out, int rows, int columns) {
  const dim3 grid(columns / tile_columns<T>, (rows + tile_rows - 1) / tile_rows);
  copy_matrix<Load><<<grid, threads>>>(in.data(), out.data(), rows, columns);
  FARM_CUDA(cudaGetLastError());
}

template <class Load, class T>
void check(const char* operation, int rows) {
  constexpr int columns = 256;
  const auto in = farm::random<T>(rows * columns);
  farm::Buffer<T> out(rows * columns);
  launch<Load>(in, out, rows, columns);
  farm::expect_equal<T>(operation, out.read(), in.read());
}

template <class Load, class T>
void time_row(const std::string& row) {
  if (!farm::wanted(row)) return;
  constexpr int side = 1 << 13;
  const auto in = farm::random<T>(side * side);
  farm::Buffer<T> out(side * side);
  farm::measure(row, [&] { launch<Load>(in, out, side, side); });
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<Vectorized, uint16_t>("copy_vectorized/u16/2^26");
    time_row<Vectorized, uint64_t>("copy_vectorized/u64/2^26");
    time_row<Async, uint16_t>("copy_async/u16/2^26");
    time_row<Async, uint64_t>("copy_async/u64/2^26");
  } else {
    for (const int rows : {1, 45, 275}) {
      check<Vectorized, uint16_t>("A vectorized tiled copy", rows);
      check<Vectorized, uint64_t>("A vectorized tiled copy", rows);
      check<Async, uint16_t>("A cp.async tiled copy", rows);
      check<Async, uint64_t>("A cp.async tiled copy", rows);
    }
  }
  return farm::exit_status();
}
