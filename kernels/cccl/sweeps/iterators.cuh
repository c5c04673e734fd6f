// Iterators as users write them, and what any iterator must allow.
#pragma once

#include <cuda/std/iterator>
#include <cuda/std/tuple>
#include <farm/values.cuh>
#include <iterator>

namespace farm {

// Everything but dereferencing.
template <class Self, class T, class Difference = std::ptrdiff_t>
struct Stepping {
  using value_type = T;
  using difference_type = Difference;
  using iterator_category = std::random_access_iterator_tag;
  T* place = nullptr;

  FARM_ANYWHERE Self& operator+=(Difference n) { return place += n, static_cast<Self&>(*this); }
  FARM_ANYWHERE Self& operator-=(Difference n) { return *this += -n; }
  FARM_ANYWHERE Self& operator++() { return *this += 1; }
  FARM_ANYWHERE Self& operator--() { return *this -= 1; }
  FARM_ANYWHERE Self operator++(int) { return ++*this - 1; }
  FARM_ANYWHERE Self operator--(int) { return --*this + 1; }
  FARM_ANYWHERE friend Self operator+(Self it, Difference n) { return it += n; }
  FARM_ANYWHERE friend Self operator+(Difference n, Self it) { return it += n; }
  FARM_ANYWHERE friend Self operator-(Self it, Difference n) { return it -= n; }
  FARM_ANYWHERE friend Difference operator-(Self a, Self b) { return Difference(a.place - b.place); }
  FARM_ANYWHERE friend bool operator==(Self a, Self b) { return a.place == b.place; }
  FARM_ANYWHERE friend bool operator!=(Self a, Self b) { return a.place != b.place; }
  FARM_ANYWHERE friend bool operator<(Self a, Self b) { return a.place < b.place; }
  FARM_ANYWHERE friend bool operator>(Self a, Self b) { return a.place > b.place; }
  FARM_ANYWHERE friend bool operator<=(Self a, Self b) { return a.place <= b.place; }
  FARM_ANYWHERE friend bool operator>=(Self a, Self b) { return a.place >= b.place; }
};

template <class T, class Concept, class Difference = std::ptrdiff_t>
struct Pointing : Stepping<Pointing<T, Concept, Difference>, T, Difference> {
  using iterator_concept = Concept;
  using element_type = T;
  using reference = T&;
  using pointer = T*;
  FARM_ANYWHERE T& operator*() const { return *this->place; }
  FARM_ANYWHERE T* operator->() const { return this->place; }
  FARM_ANYWHERE T& operator[](Difference n) const { return this->place[n]; }
};

template <class T>
using Contiguous = Pointing<T, cuda::std::contiguous_iterator_tag>;
template <class T>
using RandomAccess = Pointing<T, cuda::std::random_access_iterator_tag>;
template <class T>
using IntDifference = Pointing<T, cuda::std::random_access_iterator_tag, int>;

template <class T>
struct ProxyReference {
  T* place;
  FARM_ANYWHERE operator T() const { return *place; }
  FARM_ANYWHERE const ProxyReference& operator=(const T& value) const { return *place = value, *this; }
  FARM_ANYWHERE const ProxyReference& operator=(const ProxyReference& other) const { return *this = T(other); }
};

template <class T>
struct Proxy : Stepping<Proxy<T>, T> {
  using reference = ProxyReference<T>;
  using pointer = void;
  FARM_ANYWHERE reference operator*() const { return {this->place}; }
  FARM_ANYWHERE reference operator[](std::ptrdiff_t n) const { return {this->place + n}; }
};

template <template <class> class Iterator, class T>
Iterator<T> iterate(T* place) {
  Iterator<T> iterator;
  iterator.place = place;
  return iterator;
}

template <class T>
struct FirstOfTuple {
  template <class Tuple>
  FARM_ANYWHERE T operator()(const Tuple& tuple) const {
    return cuda::std::get<0>(tuple);
  }
};

template <class Iterator>
FARM_ANYWHERE void step(Iterator it) {
  using Difference = typename cuda::std::iterator_traits<Iterator>::difference_type;
  Iterator other = it;
  other += Difference(2);
  other -= Difference(1);
  ++other, other++, --other, other--;
  it = other + (other - it) - Difference(1);
  (void)(it == other), (void)(it != other), (void)(it < other), (void)(it >= other);
}

// Goes by the traits, as generic code does.
template <class Iterator>
__global__ void read_through(Iterator it) {
  using Traits = cuda::std::iterator_traits<Iterator>;
  typename Traits::reference reference = *it;
  [[maybe_unused]] const typename Traits::value_type first = reference, second = it[1];
  farm::step(it);
}

template <class Iterator, class T>
__global__ void write_through(Iterator it, T value) {
  *it = value;
  it[1] = value;
  farm::step(it);
}

template <class Iterator>
__global__ void change_through(Iterator it) {
  using Traits = cuda::std::iterator_traits<Iterator>;
  const auto item = [&](int n) -> typename Traits::reference { return *(it + n); };
  const typename Traits::value_type value = item(0);
  item(1) = value;
}

}  // namespace farm
