//! What the first release offered under other names. Programs written against it use these; the farm does not.

mod groups;
mod methods;
pub mod paths;
pub mod planning;
mod reproducer;
mod search;
