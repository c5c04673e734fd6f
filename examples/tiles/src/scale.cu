#include <tiles/layout.hpp>
#include <tiles/scale.hpp>

namespace tiles {

__global__ void scale_kernel(int* values, int count, int factor) {
  int index = blockIdx.x * tile_size + threadIdx.x;
  if (index < count) values[index] *= factor;
}

void scale(int* values, int count, int factor) {
  scale_kernel<<<tiles_for(count), tile_size>>>(values, count, factor);
}

} // namespace tiles
