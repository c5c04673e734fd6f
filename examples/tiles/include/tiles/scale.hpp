#pragma once

namespace tiles {

// `values` are on the device.
void scale(int* values, int count, int factor);

} // namespace tiles
