// What a probe gets its sizes, memory and stream from. It runs once for each scenario, which decides what they are.
//
// A probe must ask for all its memory before it starts any work.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <farm/values.cuh>
#include <limits>
#include <type_traits>

namespace farm {

// What an input holds. The numbers are so small that a sum of floats is the same in every order.
enum class Data { mixed, sorted, flags, permutation, offsets, blank };

struct Element {
  std::size_t size;
  std::size_t alignment;
  bool is_real;
};

class Probe {
 public:
  // The scenario's number of items. No scenario has more than `Count` can hold.
  template <class Count = long long>
  Count count() {
    return static_cast<Count>(items(largest<Count>()));
  }

  template <class Count = int>
  Count segments() {
    return static_cast<Count>(count() / 300 + 1);
  }

  template <class T>
  T* input(Data data = Data::mixed) {
    return input<T>(data, items(data == Data::permutation ? largest<T>() : largest<long long>()));
  }

  template <class T>
  T* input(Data data, long long items) {
    return static_cast<T*>(buffer({sizeof(T), alignof(T), std::is_floating_point<T>::value}, data, items));
  }

  // One more than there are segments, which range from empty to some hundred items.
  template <class Offset = int>
  Offset* offsets() {
    items(largest<Offset>());
    return input<Offset>(Data::offsets, segments<long long>() + 1);
  }

  // An empty input still has a sum.
  template <class T>
  T* output() {
    return output<T>(count() > 0 ? count() : 1);
  }

  template <class T>
  T* output(long long items) {
    return input<T>(Data::blank, items);
  }

  virtual cudaStream_t stream() = 0;
  // For a call that must not return before its work has finished.
  virtual cudaStream_t blocking_stream() = 0;

  // Work that only queues kernels and returns a cudaError_t. It is also captured in a graph, and timed.
  template <class Work>
  void queue(Work work) {
    launch([](void* own) -> cudaError_t { return (*static_cast<Work*>(own))(); }, &work);
  }

  // Calls a function whose first two arguments are scratch memory and its size: once for the size, and once to work.
  template <class Call, class... Arguments>
  void with_scratch(Call call, Arguments... arguments) {
    void* memory = nullptr;
    std::size_t bytes = 0;
    require(call(memory, bytes, arguments...));
    memory = scratch(bytes);
    queue([&] { return call(memory, bytes, arguments...); });
  }

  // Every buffer and every such value must come out as at base, unless one of the next three says otherwise.
  template <class T>
  void result(const T& value) {
    add_result(&value, sizeof(T));
  }
  void order_is_unspecified() { is_ordered = false; }
  void only_first(long long items) { judged_items = items; }
  void results_are_unspecified() { judged_items = 0; }

  // Leaves out the scenario whose pointers are aligned only as their type demands.
  void needs_aligned_memory() { allows_unaligned = false; }

  virtual void expect(bool holds, const char* otherwise) = 0;
  virtual void require(cudaError_t status) = 0;

 protected:
  ~Probe() = default;
  virtual long long items(long long limit) = 0;
  virtual void* buffer(Element element, Data data, long long items) = 0;
  virtual void* scratch(std::size_t bytes) = 0;
  virtual void launch(cudaError_t (*call)(void*), void* work) = 0;
  virtual void add_result(const void* value, std::size_t bytes) = 0;

  bool is_ordered = true;
  bool allows_unaligned = true;
  long long judged_items = largest<long long>();

 private:
  template <class Count>
  static constexpr long long largest() {
    if constexpr (std::is_integral<Count>::value && sizeof(Count) < 8) {
      return (std::numeric_limits<Count>::max)();
    } else {
      return (std::numeric_limits<long long>::max)();
    }
  }
};

}  // namespace farm
