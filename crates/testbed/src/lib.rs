//! Real servers on loopback. Each ends with the thread that started it.

mod kubernetes;
mod postgres;
mod process;
mod s3;
mod tools;

pub use kubernetes::Kubernetes;
pub use postgres::Postgres;
pub use process::{Process, free_port, wait_until};
pub use s3::S3;
pub use tools::{tool, tools};
