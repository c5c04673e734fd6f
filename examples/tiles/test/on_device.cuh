#pragma once
#include "helper.hpp"
#include <vector>

template <class T> struct OnDevice {
  T* values = nullptr;

  OnDevice(int count, T value) {
    std::vector<T> all(count, value);
    expect("cudaMalloc's status", cudaMalloc(&values, count * sizeof(T)), cudaSuccess);
    cudaMemcpy(values, all.data(), count * sizeof(T), cudaMemcpyDefault);
  }
  ~OnDevice() { cudaFree(values); }

  T operator[](int index) const {
    T value{};
    cudaMemcpy(&value, values + index, sizeof(T), cudaMemcpyDefault);
    return value;
  }
};
