//! The messages and services of `farm/v1/farm.proto`.

tonic::include_proto!("farm.v1");
