// What CUB's batched and decomposing algorithms take.
#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cuda/std/tuple>
#include <farm/values.cuh>

namespace farm {

template <class T>
struct StartOfSegment {
  T* items;
  const long long* offsets;
  FARM_ANYWHERE T* operator()(long long segment) const { return items + offsets[segment]; }
};

struct LengthOfSegment {
  const long long* offsets;
  std::size_t unit;
  FARM_ANYWHERE unsigned operator()(long long segment) const { return (offsets[segment + 1] - offsets[segment]) * unit; }
};

template <class T>
auto starts(T* items, const long long* offsets) {
  return thrust::make_transform_iterator(thrust::counting_iterator<long long>(0), StartOfSegment<T>{items, offsets});
}

inline auto lengths(const long long* offsets, std::size_t unit) {
  return thrust::make_transform_iterator(thrust::counting_iterator<long long>(0), LengthOfSegment{offsets, unit});
}

struct Decomposer {
  FARM_ANYWHERE cuda::std::tuple<int&> operator()(Bare& value) const { return {value.key}; }
};

}  // namespace farm
