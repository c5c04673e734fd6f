#include "on_device.cuh"
#include <tiles/scale.hpp>

int main() {
  OnDevice<int> values(1000, 7);
  tiles::scale(values.values, 1000, 3);
  expect("the last value", values[999], 21);
}
