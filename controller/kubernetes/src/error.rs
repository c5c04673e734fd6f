//! Why a step in the cluster failed.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Kubernetes: {0}")]
    Api(Box<kube::Error>),
    #[error(transparent)]
    Store(#[from] farm_store::Error),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Api(Box::new(error))
    }
}

pub type Result<T> = std::result::Result<T, Error>;
