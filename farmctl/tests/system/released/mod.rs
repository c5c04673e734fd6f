//! What the last release stored, printed and sent still works. See `tests/data/released/README.md`.

mod commands;
mod fixture;
mod messages;
mod recording;
mod store;
