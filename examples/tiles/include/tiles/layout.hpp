#pragma once

namespace tiles {

constexpr int tile_size = 128;

inline int tiles_for(int count) { return (count + tile_size - 1) / tile_size; }

} // namespace tiles
