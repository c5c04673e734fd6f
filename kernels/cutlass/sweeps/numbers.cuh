// A number of a layout that is known only when the program runs.
#pragma once

namespace farm {

template <int value>
int dynamic() {
  return value;
}

template <int value>
long long wide() {
  return value;
}

}  // namespace farm
