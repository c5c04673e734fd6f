//! Errors as callers see them.

use crate::error::Error;
use tonic::Status;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::BadInput(_) | Error::NoFleet(_) => Status::invalid_argument(error.to_string()),
            Error::Store(error) => internal(error),
            other => Status::internal(other.to_string()),
        }
    }
}

/// Callers wait out a database that is away, as they do a controller.
pub(super) fn internal(error: farm_store::Error) -> Status {
    if error.is_outage() { Status::unavailable(error.to_string()) } else { Status::internal(error.to_string()) }
}
