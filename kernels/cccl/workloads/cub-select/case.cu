// Checks and times DeviceSelect. If and Flagged keep about half of the items.
#include <cub/device/device_select.cuh>
#include <farm/data.cuh>
#include <farm/timing.cuh>

enum class Kind { If, Flagged, Unique };

struct IsOdd {
  template <class T>
  __host__ __device__ bool operator()(T item) const { return item & 1; }
};

template <Kind kind, class T>
struct Selection {
  const long long count;
  const farm::Buffer<T> in = kind == Kind::Unique ? farm::runs<T>(count) : farm::random<T>(count);
  const farm::Buffer<bool> flags = farm::random<bool>(kind == Kind::Flagged ? count : 1, 1, 1);
  farm::Buffer<T> out = farm::Buffer<T>(count);
  farm::Buffer<long long> kept = farm::Buffer<long long>(1);

  auto prepare() {
    return farm::with_scratch([this](void* scratch, size_t& bytes) {
      if constexpr (kind == Kind::If) {
        FARM_CUDA(cub::DeviceSelect::If(scratch, bytes, in.data(), out.data(), kept.data(), count, IsOdd{}));
      } else if constexpr (kind == Kind::Flagged) {
        FARM_CUDA(cub::DeviceSelect::Flagged(scratch, bytes, in.data(), flags.data(), out.data(), kept.data(), count));
      } else {
        FARM_CUDA(cub::DeviceSelect::Unique(scratch, bytes, in.data(), out.data(), kept.data(), count));
      }
    });
  }
};

template <Kind kind, class T>
void check(const char* operation, int count) {
  Selection<kind, T> selection{count};
  selection.prepare()();
  const auto items = selection.in.read();
  const auto flags = selection.flags.read();
  std::vector<T> want;
  for (int i = 0; i < count; ++i) {
    const bool starts_run = i == 0 || items[i] != items[i - 1];
    if (kind == Kind::If ? items[i] % 2 != 0 : kind == Kind::Flagged ? flags[i] : starts_run) want.push_back(items[i]);
  }
  farm::expect_equal<T>(operation, selection.out.read(selection.kept.read()[0]), want);
}

template <Kind kind, class T>
void time_row(const std::string& name, int log_count) {
  const std::string row = name + "/2^" + std::to_string(log_count);
  if (!farm::wanted(row)) return;
  Selection<kind, T> selection{1ll << log_count};
  farm::measure(row, selection.prepare());
}

int main(int argc, char** argv) {
  if (farm::timing_mode(argc, argv)) {
    time_row<Kind::If, short>("select_if/i16", 26);
    time_row<Kind::If, long long>("select_if/i64", 26);
    time_row<Kind::Flagged, short>("select_flagged/i16", 28);
    time_row<Kind::Flagged, int>("select_flagged/i32", 28);
    time_row<Kind::Unique, short>("select_unique/i16", 26);
    time_row<Kind::Unique, long long>("select_unique/i64", 26);
  } else {
    for (const int count : farm::check_sizes) {
      check<Kind::If, short>("DeviceSelect::If", count);
      check<Kind::If, long long>("DeviceSelect::If", count);
      check<Kind::Flagged, short>("DeviceSelect::Flagged", count);
      check<Kind::Flagged, int>("DeviceSelect::Flagged", count);
      check<Kind::Unique, short>("DeviceSelect::Unique", count);
      check<Kind::Unique, long long>("DeviceSelect::Unique", count);
    }
  }
  return farm::exit_status();
}
