// What CUB's device algorithms compute, under their own names. The last argument of each is the stream.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <farm/values.cuh>
#include <functional>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace farm::host {

template <class... Form>
struct Forms : Form... {
  using Form::operator()...;
};

// Is called as CUB is: first for the size of the scratch memory, and then with it.
template <class... Form>
auto with_scratch(Form... forms) {
  return [=](void* scratch, std::size_t& bytes, auto... arguments) {
    bytes = 1;
    if (scratch) Forms<Form...>{forms...}(arguments...);
    return cudaSuccess;
  };
}

template <class Work>
auto without_scratch(Work work) {
  return [=](auto... arguments) {
    work(arguments...);
    return cudaSuccess;
  };
}

template <class Iterator>
using Item = typename std::iterator_traits<Iterator>::value_type;

template <class In, class Op>
auto fold(In in, long long n, Op op) {
  return std::accumulate(in + 1, in + n, Item<In>(*in), op);
}

// `is_kept` takes an index. Gives how many are kept.
template <class In, class Out, class Test>
long long select(In in, Out out, long long n, Test is_kept) {
  long long kept = 0;
  for (long long i = 0; i < n; ++i) {
    if (is_kept(i)) out[kept++] = in[i];
  }
  return kept;
}

// The others come last, in reverse.
template <class In, class Out, class Test>
long long partition(In in, Out out, long long n, Test is_kept) {
  host::select(in, std::make_reverse_iterator(out + n), n, [&](long long i) { return !is_kept(i); });
  return host::select(in, out, n, is_kept);
}

// Calls `visit` with the start and the end of each run of equal keys.
template <class In, class Equal, class Visit>
void each_run(In keys, long long n, Equal equal, Visit visit) {
  for (long long start = 0, end = 1; start < n; start = end++) {
    while (end < n && equal(keys[end - 1], keys[end])) ++end;
    visit(start, end);
  }
}

template <class Keys, class Values, class Less>
void sort_pairs(Keys keys, Values values, long long n, Less less) {
  std::vector<std::pair<Item<Keys>, Item<Values>>> pairs;
  for (long long i = 0; i < n; ++i) pairs.emplace_back(keys[i], values[i]);
  std::stable_sort(pairs.begin(), pairs.end(), [&](const auto& a, const auto& b) { return less(a.first, b.first); });
  for (long long i = 0; i < n; ++i) {
    keys[i] = pairs[i].first;
    values[i] = pairs[i].second;
  }
}

template <class Less>
auto radix_sort_keys(Less less) {
  return with_scratch([=](auto in, auto out, auto n, int first_bit, int end_bit, auto) {
    const auto key = [=](auto item) {
      if constexpr (std::is_integral_v<decltype(item)>) {
        if (first_bit > 0) item = item % (1 << end_bit) >> first_bit;
      }
      return item;
    };
    // No result is better than a wrong one, which could excuse a fault.
    if (first_bit > 0 && !std::is_integral_v<Item<decltype(in)>>) throw std::domain_error("on the bits of a real");
    std::stable_sort(out, std::copy_n(in, n, out), [&](auto a, auto b) { return less(key(a), key(b)); });
  });
}

template <class Less>
auto radix_sort_pairs(Less less) {
  return with_scratch([=](auto in, auto out, auto values_in, auto values_out, auto n, int, int, auto) {
    std::copy_n(in, n, out);
    std::copy_n(values_in, n, values_out);
    host::sort_pairs(out, values_out, n, less);
  });
}

template <class Less>
auto sort_segments(Less less) {
  return with_scratch([=](auto in, auto out, auto n, auto segments, auto starts, auto ends, auto...) {
    std::copy_n(in, n, out);
    for (long long i = 0; i < segments; ++i) std::stable_sort(out + starts[i], out + ends[i], less);
  });
}

namespace cub::DeviceAdjacentDifference {
inline const auto SubtractLeftCopy =
    with_scratch([](auto in, auto out, auto n, auto op, auto) { std::adjacent_difference(in, in + n, out, op); });
inline const auto SubtractLeft =
    with_scratch([](auto items, auto n, auto op, auto) { std::adjacent_difference(items, items + n, items, op); });
}  // namespace cub::DeviceAdjacentDifference

namespace cub::DeviceFind {
inline const auto FindIf =
    with_scratch([](auto in, auto place, auto test, auto n, auto) { *place = std::find_if(in, in + n, test) - in; });
}

namespace cub::DeviceMerge {
inline const auto MergeKeys = with_scratch([](auto first, auto n, auto second, auto m, auto out, auto less, auto) {
  std::merge(first, first + n, second, second + m, out, less);
});
}

namespace cub::DeviceMergeSort {
inline const auto SortKeys =
    with_scratch([](auto keys, auto n, auto less, auto) { std::stable_sort(keys, keys + n, less); });
inline const auto SortKeysCopy =
    with_scratch([](auto in, auto out, auto n, auto less, auto) { std::stable_sort(out, std::copy_n(in, n, out), less); });
inline const auto SortPairs =
    with_scratch([](auto keys, auto values, auto n, auto less, auto) { host::sort_pairs(keys, values, n, less); });
inline const auto StableSortKeys = SortKeys;
inline const auto StableSortKeysCopy = SortKeysCopy;
inline const auto StableSortPairs = SortPairs;
}  // namespace cub::DeviceMergeSort

namespace cub::DevicePartition {
inline const auto Flagged = with_scratch([](auto in, auto flags, auto out, auto total, auto n, auto) {
  *total = host::partition(in, out, n, [&](long long i) { return flags[i]; });
});
inline const auto If = with_scratch([](auto in, auto out, auto total, auto n, auto test, auto) {
  *total = host::partition(in, out, n, [&](long long i) { return test(in[i]); });
});
}  // namespace cub::DevicePartition

namespace cub::DeviceRadixSort {
inline const auto SortKeys = radix_sort_keys(std::less<>{});
inline const auto SortKeysDescending = radix_sort_keys(std::greater<>{});
inline const auto SortPairs = radix_sort_pairs(std::less<>{});
inline const auto SortPairsDescending = radix_sort_pairs(std::greater<>{});
}  // namespace cub::DeviceRadixSort

namespace cub::DeviceReduce {
inline const auto Reduce =
    with_scratch([](auto in, auto out, auto n, auto op, auto first, auto) { *out = std::accumulate(in, in + n, first, op); });
inline const auto Sum =
    with_scratch([](auto in, auto out, auto n, auto) { *out = std::accumulate(in, in + n, Item<decltype(out)>{}); });
inline const auto Min = with_scratch([](auto in, auto out, auto n, auto) {
  *out = n > 0 ? *std::min_element(in, in + n) : (std::numeric_limits<Item<decltype(in)>>::max)();
});
inline const auto Max = with_scratch([](auto in, auto out, auto n, auto) {
  *out = n > 0 ? *std::max_element(in, in + n) : std::numeric_limits<Item<decltype(in)>>::lowest();
});
inline const auto TransformReduce = with_scratch([](auto in, auto out, auto n, auto op, auto map, auto first, auto) {
  *out = std::accumulate(in, in + n, first, [&](auto sum, auto item) { return op(sum, map(item)); });
});
inline const auto ReduceByKey =
    with_scratch([](auto keys, auto unique, auto values, auto sums, auto total, auto op, auto n, auto) {
      *total = 0;
      host::each_run(keys, n, std::equal_to<>{}, [&](long long start, long long end) {
        unique[*total] = keys[start];
        sums[(*total)++] = host::fold(values + start, end - start, op);
      });
    });
}  // namespace cub::DeviceReduce

namespace cub::DeviceRunLengthEncode {
inline const auto Encode = with_scratch([](auto in, auto unique, auto lengths, auto total, auto n, auto) {
  *total = 0;
  host::each_run(in, n, std::equal_to<>{}, [&](long long start, long long end) {
    unique[*total] = in[start];
    lengths[(*total)++] = end - start;
  });
});
inline const auto NonTrivialRuns = with_scratch([](auto in, auto starts, auto lengths, auto total, auto n, auto) {
  *total = 0;
  host::each_run(in, n, std::equal_to<>{}, [&](long long start, long long end) {
    if (end - start == 1) return;
    starts[*total] = start;
    lengths[(*total)++] = end - start;
  });
});
}  // namespace cub::DeviceRunLengthEncode

namespace cub::DeviceScan {
inline const auto InclusiveSum = with_scratch([](auto in, auto out, auto n, auto) { std::partial_sum(in, in + n, out); },
                                              [](auto items, auto n, auto) { std::partial_sum(items, items + n, items); });
inline const auto ExclusiveSum =
    with_scratch([](auto in, auto out, auto n, auto) { std::exclusive_scan(in, in + n, out, Item<decltype(in)>{}); });
inline const auto InclusiveScan =
    with_scratch([](auto in, auto out, auto op, auto n, auto) { std::partial_sum(in, in + n, out, op); });
inline const auto InclusiveScanInit = with_scratch(
    [](auto in, auto out, auto op, auto first, auto n, auto) { std::inclusive_scan(in, in + n, out, op, first); });
inline const auto ExclusiveScan = with_scratch(
    [](auto in, auto out, auto op, auto first, auto n, auto) { std::exclusive_scan(in, in + n, out, first, op); });
inline const auto InclusiveScanByKey = with_scratch([](auto keys, auto in, auto out, auto op, auto n, auto equal, auto) {
  host::each_run(keys, n, equal, [&](long long start, long long end) { std::partial_sum(in + start, in + end, out + start, op); });
});
inline const auto ExclusiveScanByKey =
    with_scratch([](auto keys, auto in, auto out, auto op, auto first, auto n, auto equal, auto) {
      host::each_run(keys, n, equal, [&](long long start, long long end) {
        std::exclusive_scan(in + start, in + end, out + start, first, op);
      });
    });
}  // namespace cub::DeviceScan

namespace cub::DeviceSegmentedReduce {
inline const auto Reduce = with_scratch([](auto in, auto out, auto segments, auto starts, auto ends, auto op, auto first, auto) {
  for (long long i = 0; i < segments; ++i) out[i] = std::accumulate(in + starts[i], in + ends[i], first, op);
});
inline const auto Sum = with_scratch([](auto in, auto out, auto segments, auto starts, auto ends, auto) {
  for (long long i = 0; i < segments; ++i) out[i] = std::accumulate(in + starts[i], in + ends[i], Item<decltype(out)>{});
});
}  // namespace cub::DeviceSegmentedReduce

namespace cub::DeviceSegmentedSort {
inline const auto SortKeys = sort_segments(std::less<>{});
inline const auto SortKeysDescending = sort_segments(std::greater<>{});
inline const auto StableSortKeys = SortKeys;
inline const auto StableSortKeysDescending = SortKeysDescending;
}  // namespace cub::DeviceSegmentedSort

namespace cub::DeviceSegmentedRadixSort {
using DeviceSegmentedSort::SortKeys;
using DeviceSegmentedSort::SortKeysDescending;
}  // namespace cub::DeviceSegmentedRadixSort

namespace cub::DeviceSelect {
inline const auto Flagged = with_scratch([](auto in, auto flags, auto out, auto total, auto n, auto) {
  *total = host::select(in, out, n, [&](long long i) { return flags[i]; });
});
inline const auto If = with_scratch([](auto in, auto out, auto total, auto n, auto test, auto) {
  *total = std::copy_if(in, in + n, out, test) - out;
});
inline const auto FlaggedIf = with_scratch([](auto in, auto flags, auto out, auto total, auto n, auto test, auto) {
  *total = host::select(in, out, n, [&](long long i) { return test(flags[i]); });
});
inline const auto Unique =
    with_scratch([](auto in, auto out, auto total, auto n, auto) { *total = std::unique_copy(in, in + n, out) - out; });
inline const auto UniqueByKey =
    with_scratch([](auto keys, auto values, auto keys_out, auto values_out, auto total, auto n, auto equal, auto) {
      const auto starts_a_run = [&](long long i) { return i == 0 || !equal(keys[i - 1], keys[i]); };
      host::select(keys, keys_out, n, starts_a_run);
      *total = host::select(values, values_out, n, starts_a_run);
    });
}  // namespace cub::DeviceSelect

namespace cub::DeviceTransform {
inline const auto Transform =
    without_scratch([](auto in, auto out, auto n, auto map, auto) { std::transform(in, in + n, out, map); });
inline const auto TransformStableArgumentAddresses = Transform;
inline const auto Generate = without_scratch([](auto out, auto n, auto next, auto) { std::generate_n(out, n, next); });
inline const auto Fill = without_scratch([](auto out, auto n, auto value, auto) { std::fill_n(out, n, value); });
}  // namespace cub::DeviceTransform

}  // namespace farm::host
