// Checks and times a BF16 GEMM in which two warp groups take turns between wgmma and the epilogue.
#include <cutlass/cutlass.h>
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <farm/gemm.cuh>
#include <farm/timing.cuh>

using cutlass::arch::OpClassTensorOp;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

using In = cutlass::bfloat16_t;
using Out = float;
using Arch = cutlass::arch::Sm90;
using Tile = cute::Shape<cute::_64, cute::_128, cute::_64>;
using Cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;
constexpr int in_alignment = 16 / sizeof(In), out_alignment = 16 / sizeof(Out);

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    Arch, OpClassTensorOp, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float, Out, RowMajor,
    out_alignment, Out, RowMajor, out_alignment, cutlass::epilogue::TmaWarpSpecialized>::CollectiveOp;
using Stages = cutlass::gemm::collective::StageCountAutoCarveout<int(sizeof(Epilogue::SharedStorage))>;
using Mainloop = cutlass::gemm::collective::CollectiveBuilder<
    Arch, OpClassTensorOp, In, RowMajor, in_alignment, In, ColumnMajor, in_alignment, float, Tile, Cluster, Stages,
    cutlass::gemm::KernelTmaWarpSpecializedPingpong>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Epilogue>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

int main(int argc, char** argv) {
  farm::require_capability({90});
  if (farm::timing_mode(argc, argv)) {
    for (const int size : {2048, 4096}) {
      const std::string row = "gemm/bf16/" + std::to_string(size) + "^3";
      if (!farm::wanted(row)) continue;
      farm::GemmProblem<In, Out> problem({size, size, size});
      farm::measure(row, farm::prepare_collective_gemm<Gemm>(problem));
    }
  } else {
    for (const farm::GemmSize size : farm::gemm_check_sizes) {
      farm::GemmProblem<In, Out> problem(size);
      const auto multiply = farm::prepare_collective_gemm<Gemm>(problem);
      multiply();
      problem.expect_product("The ping-pong Hopper GEMM on bfloat16_t");
    }
  }
  return farm::exit_status();
}
