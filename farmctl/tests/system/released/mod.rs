//! What the releases stored and printed still holds. See `tests/data/released/README.md`.

mod commands;
mod fixture;
mod recording;
mod store;
