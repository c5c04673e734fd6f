// Writes down what a use of a library has computed, whatever its type, on the host or in a kernel.
#pragma once

#include <farm/user.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#ifdef __SANITIZE_ADDRESS__
// The search for leaks needs to trace the process, which a sandbox forbids.
extern "C" __attribute__((weak)) const char* __asan_default_options() { return "detect_leaks=0"; }
#endif

namespace farm {

#define FARM_DETECT(name, expression)                                                    \
  template <class T, class = void>                                                       \
  constexpr bool name = false;                                                           \
  template <class T>                                                                     \
  constexpr bool name<T, decltype(void(expression))> = true;
#define FARM_IT std::declval<T&>()
FARM_DETECT(is_a_range, FARM_IT.begin() != FARM_IT.end())
FARM_DETECT(is_indexed, (void(+FARM_IT.length()), FARM_IT[0]))
FARM_DETECT(is_optional, (FARM_IT.has_value(), *FARM_IT))
FARM_DETECT(is_a_pair, (void(FARM_IT.first), void(FARM_IT.second)))
FARM_DETECT(is_complex, (FARM_IT.real(), FARM_IT.imag()))
FARM_DETECT(is_a_variant, (FARM_IT.index(), FARM_IT.valueless_by_exception()))
FARM_DETECT(is_a_duration, (FARM_IT.count(), typename T::period{}))
FARM_DETECT(is_a_tuple, sizeof(std::tuple_size<T>))
FARM_DETECT(is_a_constant, +*&T::value)
FARM_DETECT(has_y, (void(+FARM_IT.x), +FARM_IT.y))
FARM_DETECT(has_z, +FARM_IT.z)
FARM_DETECT(has_w, +FARM_IT.w)
FARM_DETECT(is_complete, sizeof(T))
#undef FARM_IT
#undef FARM_DETECT

// Lets a library's own `get` be found.
template <int>
void get() = delete;

class Seen {
 public:
  // A pointer into this array is written as an index.
  template <class T, std::size_t count>
  FARM_ANYWHERE void locate(T (&items)[count]) {
    if (arrays < most_arrays) array[arrays++] = {(unsigned long long)items, sizeof items, sizeof(T)};
  }

  // `seen, f()` also takes a call that returns nothing.
  template <class T>
  FARM_ANYWHERE void operator,(T&& value) { add<0>(value); }

  FARM_ANYWHERE void clear() { words = 0; }

  bool is_empty() const { return words == 0; }

  const char* text(int most_digits = 17) const {
    static char text[most_words * 32];
    char* end = text;
    *end = 0;
    for (int i = 0; i < words; ++i) {
      const Word& it = word[i];
      const char* format = it.kind == 'i' ? " %lld" : it.kind == 'u' ? " %llu" : it.kind == '@' ? " @%lld" : nullptr;
      if (format) end += std::sprintf(end, format, it.integer);
      else if (it.kind == 'f') end += std::sprintf(end, " %.*gf", most_digits < 9 ? most_digits : 9, it.real);
      else if (it.kind == 'd') end += std::sprintf(end, " %.*gd", most_digits, it.real);
      else end += std::sprintf(end, " %c", it.kind);
    }
    return text + (words > 0);
  }

  // Real numbers may differ by their rounding.
  bool is(const char* expected) const {
    const char* own = text();
    while (*own && *expected) {
      std::size_t length = std::strcspn(own, " ");
      std::size_t other = std::strcspn(expected, " ");
      if ((length != other || std::strncmp(own, expected, length)) && !is_close(own, length, expected)) return false;
      own += length + (own[length] == ' ');
      expected += other + (expected[other] == ' ');
    }
    return !*own && !*expected;
  }

  // For results of two mathematical libraries. The signs of zeros and NaNs, and what underflows, do not count.
  bool is_about(const Seen& other, double tolerance_of_floats) const {
    double size = 1e-30;
    for (int i = 0; i < other.words; ++i) {
      if (std::isfinite(other.word[i].real)) size = std::fmax(size, std::fabs(other.word[i].real));
    }
    for (int i = 0; i < words && words == other.words; ++i) {
      const Word &a = word[i], &b = other.word[i];
      const double tolerance = size * (a.kind == 'd' ? 1e-7 : tolerance_of_floats);
      const bool are_close = a.real == b.real || std::fabs(a.real - b.real) <= tolerance;
      if (a.integer != b.integer || !(are_close || (a.real != a.real && b.real != b.real))) return false;
    }
    return words == other.words;
  }

  void expect(const char* what, const char* expected) const {
    if (is(expected)) return;
    std::printf("FAIL: %s is %s instead of %s\n", what, text(), expected);
    std::exit(1);
  }

 private:
  static constexpr int most_arrays = 8;
  static constexpr int most_words = 64;
  struct Array {
    unsigned long long start, bytes, item;
  };
  struct Word {
    char kind;
    long long integer;
    double real;
  };
  Array array[most_arrays] = {};
  Word word[most_words] = {};
  int arrays = 0;
  int words = 0;

  static bool is_close(const char* own, std::size_t length, const char* expected) {
    char kind = own[length - 1];
    double a = std::atof(own), b = std::atof(expected);
    if (kind != 'f' && kind != 'd') return false;
    if (a != a || b != b) return a != a && b != b;
    return a != 0 && std::fabs(a - b) <= (kind == 'f' ? 1e-5 : 1e-10) * std::fmin(std::fabs(a), std::fabs(b));
  }

  // What does not fit is summed up in the last word.
  FARM_ANYWHERE void put(char kind, long long integer = 0, double real = 0) {
    if (words < most_words) word[words++] = {kind, integer, real};
    else word[words - 1] = {'u', (long long)(31ull * word[words - 1].integer + integer), 0};
  }

  FARM_ANYWHERE void add_address(unsigned long long address) {
    for (int i = 0; i < arrays; ++i) {
      if (address - array[i].start <= array[i].bytes) return put('@', (address - array[i].start) / array[i].item);
    }
    put(address ? '&' : '0');
  }

  template <int depth, class T, std::size_t... index>
  FARM_ANYWHERE void add_each(T& tuple, std::index_sequence<index...>) { (add<depth>(get<index>(tuple)), ...); }

  template <int depth, class Given>
  FARM_ANYWHERE void add(Given&& value) {
    using T = std::remove_cv_t<std::remove_reference_t<Given>>;
    if constexpr (depth > 2 || !is_complete<T>) {
      put('?');
    } else if constexpr (std::is_floating_point<T>::value) {
      put(sizeof(T) > 4 ? 'd' : 'f', 0, double(value));
    } else if constexpr (std::is_enum<T>::value) {
      put('i', (long long)value);
    } else if constexpr (std::is_pointer<T>::value) {
      add_address((unsigned long long)value);
    } else if constexpr (std::is_array<T>::value) {
      for (auto& item : value) add<depth + 1>(item);
    } else if constexpr (std::is_class<T>::value) {
      add_object<depth + 1, T>(value);
    } else if constexpr (std::is_convertible<T, long long>::value && !std::is_union<T>::value) {
      if constexpr (sizeof(T) > 8) put('i', (long long)(value >> 64));
      put(std::is_signed<T>::value ? 'i' : 'u', (long long)value);
    } else {
      put('?');
    }
  }

  template <int depth, class T, class Given>
  FARM_ANYWHERE void add_object(Given& value) {
    if constexpr (std::is_base_of<user::Number, T>::value) {
      put('i', value.number);
    } else if constexpr (std::is_base_of<user::Position, T>::value) {
      add<depth>(value.at);
    } else if constexpr (is_a_range<Given>) {
      put('[');
      int count = 0;
      for (auto at = value.begin(); count < 24 && at != value.end(); ++at, ++count) add<depth>(*at);
      put(']');
    } else if constexpr (is_indexed<Given>) {
      for (int i = 0; i < 24 && i < int(value.length()); ++i) add<depth>(value[i]);
    } else if constexpr (is_optional<Given>) {
      value.has_value() ? add<depth>(*value) : put('-');
    } else if constexpr (is_a_pair<Given>) {
      add<depth>(value.first), add<depth>(value.second);
    } else if constexpr (is_complex<Given>) {
      add<depth>(value.real()), add<depth>(value.imag());
    } else if constexpr (has_y<Given> && std::is_aggregate<T>::value) {
      add<depth>(+value.x), add<depth>(+value.y);
      if constexpr (has_z<Given>) add<depth>(+value.z);
      if constexpr (has_w<Given>) add<depth>(+value.w);
    } else if constexpr (is_a_variant<Given>) {
      add<depth>(value.index());
    } else if constexpr (is_a_duration<T>) {
      add<depth>(value.count());
    } else if constexpr (is_a_tuple<T>) {
      add_each<depth>(value, std::make_index_sequence<std::tuple_size<T>::value>{});
    } else if constexpr (is_a_constant<T>) {
      add<depth>(+T::value);
    } else if constexpr (std::is_convertible<Given&, double>::value) {
      put('f', 0, double(value));
    } else {
      put('?');
    }
  }
};

// Writes down a part of an object, such as `.size()`. Not every specialization of a class has each.
#define FARM_LOOK(object, ...) \
  farm::look(seen, object, [](auto& it) -> decltype(it __VA_ARGS__) { return it __VA_ARGS__; }, 0)
template <class T, class Part>
FARM_ANYWHERE auto look(Seen& seen, T& object, Part part, int) -> decltype(void(part(object))) { seen, part(object); }
template <class T, class Part>
FARM_ANYWHERE void look(Seen& seen, T&, Part, long) { seen, user::Empty{}; }

// Once every object should have been destroyed.
inline void expect_no_objects() {
  if (!user::Counted::misuses && !user::Counted::alive) return;
  const char* what = user::Counted::misuses ? "is used outside its lifetime" : "is never destroyed";
  std::printf("FAIL: one of the user's objects %s\n", what);
  std::exit(1);
}

}  // namespace farm
