//! What the farm does in a Kubernetes cluster: it scales pools of agents, elects a leader and checks pods' tokens.

mod cluster;
mod error;
mod fitness;
mod identity;
mod lease;
mod operator;
mod pod;
mod pool;
mod scaling;
mod status;

pub use cluster::Cluster;
pub use error::{Error, Result};
pub use operator::Operator;
