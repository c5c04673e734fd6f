//! Blobs in and out. An agent reads the inputs of its jobs, and writes while it has one.

use super::{Api, access::Caller, internal};
use farm_core::model::Digest;
use farm_proto::{
    CHUNK_BYTES, MAX_BLOB_BYTES,
    v1::{GetBlobRequest, GetBlobResponse, PutBlobRequest, PutBlobResponse, blob_service_server::BlobService},
};
use farm_store::Millis;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tonic::{Request, Response, Status, Streaming};

#[tonic::async_trait]
impl BlobService for Api {
    type GetBlobStream = BoxStream<'static, Result<GetBlobResponse, Status>>;

    async fn put_blob(&self, request: Request<Streaming<PutBlobRequest>>) -> Result<Response<PutBlobResponse>, Status> {
        let (metadata, _, mut chunks) = request.into_parts();
        if let Caller::Agent { name, .. } = self.caller(&metadata).await?
            && self.0.store.attempts_of(&name).await.map_err(internal)?.is_empty()
        {
            return Err(Status::permission_denied("an agent without a job stores nothing"));
        }
        let mut content = Vec::new();
        while let Some(next) = chunks.message().await? {
            content.extend(next.chunk);
            if content.len() > MAX_BLOB_BYTES {
                return Err(Status::out_of_range(format!("a blob may hold {} MiB at most", MAX_BLOB_BYTES >> 20)));
            }
        }
        let digest = self.0.store.put_blob(content, Millis::now()).await.map_err(internal)?;
        Ok(Response::new(PutBlobResponse { digest: digest.to_string() }))
    }

    async fn get_blob(&self, request: Request<GetBlobRequest>) -> Result<Response<Self::GetBlobStream>, Status> {
        let caller = self.caller(request.metadata()).await?;
        let digest = Digest::try_from(request.into_inner().digest)
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        if let Caller::Agent { name, .. } = caller
            && !self.0.store.inputs_of(&name).await.map_err(internal)?.contains(&digest)
        {
            return Err(Status::permission_denied(format!("the blob {digest} is no input of this agent's jobs")));
        }
        let content = self.0.store.blob(&digest).await.map_err(internal)?;
        let content = content.ok_or_else(|| Status::not_found(format!("the blob {digest} is no longer stored")))?;
        let chunks = stream::iter((0..content.len()).step_by(CHUNK_BYTES)).map(move |start| {
            Ok(GetBlobResponse { chunk: content[start..content.len().min(start + CHUNK_BYTES)].to_vec() })
        });
        Ok(Response::new(chunks.boxed()))
    }
}
