//! How much travels at once.

pub const CHUNK_BYTES: usize = 1 << 20;
pub const MAX_BLOB_BYTES: usize = 1 << 30;
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;
