//! The gRPC messages that the release's programs sent each other are still read, and nothing of them is lost.

use super::fixture::data;
use farm_core::{
    Case, Report,
    fleet::Offer,
    job::{Job, Outcome},
    request::Request,
};
use farm_proto::v1::{self, finished, work_request, work_response};
use prost::Message;
use serde::de::DeserializeOwned;

/// The recorded messages of one type. Each must encode to its own bytes again.
fn recorded<M: Message + Default>() -> Vec<M> {
    let name = std::any::type_name::<M>().rsplit("::").next().unwrap();
    let mut messages = Vec::new();
    for line in std::fs::read_to_string(data("messages.txt")).unwrap().lines() {
        let (kind, digits) = line.split_once(':').unwrap();
        if kind == name {
            let message = M::decode(&hex::decode(digits).unwrap()[..]).expect(name);
            assert_eq!(hex::encode(message.encode_to_vec()), digits, "{name}");
            messages.push(message);
        }
    }
    assert!(!messages.is_empty(), "no {name} is recorded");
    messages
}

#[track_caller]
fn read<T: DeserializeOwned>(json: &str) -> T {
    farm_proto::from_json(json).expect(json)
}

#[test]
fn what_farmctl_and_the_controller_sent_is_read() {
    for message in recorded::<v1::SubmitRunRequest>() {
        assert_eq!(read::<Request>(&message.request_json).project, "toy");
    }
    for message in recorded::<v1::WatchRunResponse>().iter().filter(|message| !message.report_json.is_empty()) {
        assert_eq!(read::<Report>(&message.report_json).project, "toy");
    }
    assert_eq!(read::<Case>(&recorded::<v1::ListCasesResponse>()[0].case_json[0]).name, "asks");
    assert_eq!(read::<Offer>(&recorded::<v1::ListAgentsResponse>()[0].agents[0].offer_json).gpus.len(), 1);
    recorded::<v1::SubmitRunResponse>();
    recorded::<v1::WatchRunRequest>();
    recorded::<v1::RenderRunRequest>();
    recorded::<v1::ListRunsRequest>();
    recorded::<v1::ListRunsResponse>();
    recorded::<v1::CancelRunRequest>();
    recorded::<v1::CancelRunResponse>();
    recorded::<v1::ListJobsRequest>();
    recorded::<v1::ListJobsResponse>();
    recorded::<v1::ListLettersRequest>();
    recorded::<v1::ListLettersResponse>();
}

#[test]
fn what_an_agent_and_the_controller_sent_is_read() {
    for request in recorded::<v1::WorkRequest>() {
        match request.message.unwrap() {
            work_request::Message::Hello(hello) => {
                assert_eq!(read::<Offer>(&hello.offer_json).toolchains[0].cuda, "13.0.88");
            }
            work_request::Message::Finished(v1::Finished {
                result: Some(finished::Result::OutcomeJson(json)), ..
            }) => {
                assert!(!read::<Outcome>(&json).reused);
            }
            _ => {}
        }
    }
    for response in recorded::<v1::WorkResponse>() {
        if let work_response::Message::Assignment(assignment) = response.message.unwrap() {
            assert_eq!(read::<Job>(&assignment.job_json).uses_gpu(), assignment.gpu.is_some());
        }
    }
    recorded::<v1::PutBlobRequest>();
    recorded::<v1::PutBlobResponse>();
    recorded::<v1::GetBlobRequest>();
    recorded::<v1::GetBlobResponse>();
}
