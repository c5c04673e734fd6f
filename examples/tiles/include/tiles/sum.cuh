#pragma once
#include <tiles/layout.hpp>

namespace tiles {

template <class T> __global__ void sum_kernel(const T* values, int count, T* total) {
  int index = blockIdx.x * tile_size + threadIdx.x;
  if (index < count) atomicAdd(total, values[index]);
}

// Adds the values to `total`. Both are on the device.
template <class T> void sum(const T* values, int count, T* total) {
  sum_kernel<<<tiles_for(count), tile_size>>>(values, count, total);
}

} // namespace tiles
