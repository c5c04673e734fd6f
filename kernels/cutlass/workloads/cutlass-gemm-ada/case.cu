// Checks and times an FP8 GEMM that feeds mma.sync through a three-stage cp.async pipeline.
#include <cutlass/gemm/device/gemm.h>

#include <farm/gemm.cuh>
#include <farm/timing.cuh>

using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

using In = cutlass::float_e4m3_t;
using Out = cutlass::half_t;
using BlockTile = GemmShape<128, 128, 64>;
using WarpTile = GemmShape<64, 64, 64>;
using Instruction = GemmShape<16, 8, 32>;
using Epilogue = cutlass::epilogue::thread::LinearCombination<Out, 8, float, float>;
using Gemm = cutlass::gemm::device::Gemm<In, RowMajor, In, ColumnMajor, Out, RowMajor, float,
                                         cutlass::arch::OpClassTensorOp, cutlass::arch::Sm89, BlockTile, WarpTile,
                                         Instruction, Epilogue,
                                         cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 3>;

auto prepare(farm::GemmProblem<In, Out>& p) {
  using Problem = farm::GemmProblem<In, Out>;
  const cutlass::gemm::GemmCoord size(p.m, p.n, p.k);
  const cutlass::TensorRef<const In, RowMajor> a(p.a.data(), RowMajor(p.k));
  const cutlass::TensorRef<const In, ColumnMajor> b(p.b.data(), ColumnMajor(p.k));
  const cutlass::TensorRef<const Out, RowMajor> c(p.c.data(), RowMajor(p.n));
  const cutlass::TensorRef<Out, RowMajor> d(p.d.data(), RowMajor(p.n));
  return farm::prepare_gemm<Gemm>(Gemm::Arguments(size, a, b, c, d, Epilogue::Params(Problem::alpha, Problem::beta)));
}

int main(int argc, char** argv) {
  farm::require_capability({89});
  if (farm::timing_mode(argc, argv)) {
    for (const int size : {2048, 4096}) {
      const std::string row = "gemm/e4m3/" + std::to_string(size) + "^3";
      if (!farm::wanted(row)) continue;
      farm::GemmProblem<In, Out> problem({size, size, size});
      farm::measure(row, prepare(problem));
    }
  } else {
    for (const farm::GemmSize size : farm::gemm_check_sizes) {
      farm::GemmProblem<In, Out> problem(size);
      const auto multiply = prepare(problem);
      multiply();
      problem.expect_product("The Ada GEMM on float_e4m3_t");
    }
  }
  return farm::exit_status();
}
