//! Blobs in and out. An agent reads the inputs of its jobs, and writes while it has one.

use super::{
    access::{Access, Caller},
    status::internal,
};
use farm_model::Digest;
use farm_proto::{
    CHUNK_BYTES, MAX_BLOB_BYTES,
    v1::{GetBlobRequest, GetBlobResponse, PutBlobRequest, PutBlobResponse, blob_service_server::BlobService},
};
use farm_store::{Millis, Store};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use std::sync::Arc;
use tonic::{Request, Response, Status, Streaming};

#[derive(Clone)]
pub(crate) struct BlobApi {
    pub access: Arc<Access>,
    pub store: Store,
}

#[tonic::async_trait]
impl BlobService for BlobApi {
    type GetBlobStream = BoxStream<'static, Result<GetBlobResponse, Status>>;

    async fn put_blob(&self, request: Request<Streaming<PutBlobRequest>>) -> Result<Response<PutBlobResponse>, Status> {
        let (metadata, _, mut chunks) = request.into_parts();
        if let Caller::Agent { name, .. } = self.access.caller(&metadata).await?
            && self.store.attempts_of(&name).await.map_err(internal)?.is_empty()
        {
            return Err(Status::permission_denied("an agent without a job stores nothing"));
        }
        let mut upload = self.store.begin_upload().map_err(internal)?;
        while let Some(next) = chunks.message().await? {
            upload.append(&next.chunk).await.map_err(internal)?;
            if upload.bytes() > MAX_BLOB_BYTES as u64 {
                return Err(Status::out_of_range(format!("a blob may hold {} MiB at most", MAX_BLOB_BYTES >> 20)));
            }
        }
        let digest = self.store.finish_upload(upload, Millis::now()).await.map_err(internal)?;
        Ok(Response::new(PutBlobResponse { digest: digest.to_string() }))
    }

    async fn get_blob(&self, request: Request<GetBlobRequest>) -> Result<Response<Self::GetBlobStream>, Status> {
        let caller = self.access.caller(request.metadata()).await?;
        let digest = Digest::try_from(request.into_inner().digest)
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        if let Caller::Agent { name, .. } = caller
            && !self.store.inputs_of(&name).await.map_err(internal)?.contains(&digest)
        {
            return Err(Status::permission_denied(format!("the blob {digest} is no input of this agent's jobs")));
        }
        let content = self.store.blob(&digest).await.map_err(internal)?;
        let content = content.ok_or_else(|| Status::not_found(format!("the blob {digest} is no longer stored")))?;
        let chunks = stream::iter((0..content.len()).step_by(CHUNK_BYTES)).map(move |start| {
            Ok(GetBlobResponse { chunk: content[start..content.len().min(start + CHUNK_BYTES)].to_vec() })
        });
        Ok(Response::new(chunks.boxed()))
    }
}
