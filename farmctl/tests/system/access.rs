//! Who may do what, tried with the gRPC client.

use crate::harness::*;
use farm_model::{CaseChoice, Digest, Goal, Job, Outcome, Request};
use farm_proto::{
    AgentKey, Client, Token, from_json, to_json,
    v1::{work_request::Message as Say, work_response::Message as Hear, *},
};
use tokio::sync::mpsc;
use tonic::{Code, Streaming};

const AGENT_TOKEN: &str = "token-of-the-agents";

struct Impostor {
    client: Client,
    outgoing: mpsc::UnboundedSender<WorkRequest>,
    incoming: Streaming<WorkResponse>,
}

fn client(controller: &Background, token: &str) -> Client {
    Client::new(&controller.address("gRPC"), Token::new(token).ok(), None).unwrap()
}

impl Impostor {
    async fn join(controller: &Background, offer_json: &str, held: Vec<Held>) -> Self {
        let (client, (outgoing, stream)) =
            (client(controller, AGENT_TOKEN).as_agent(AgentKey::new("host")), mpsc::unbounded_channel());
        outgoing
            .send(WorkRequest {
                message: Some(Say::Hello(Hello {
                    offer_json: offer_json.into(),
                    held,
                    protocol: farm_proto::PROTOCOL,
                    ..Hello::default()
                })),
            })
            .unwrap();
        let incoming = client
            .agents()
            .work(tokio_stream::wrappers::UnboundedReceiverStream::new(stream))
            .await
            .unwrap()
            .into_inner();
        let mut agent = Self { client, outgoing, incoming };
        assert!(matches!(agent.hear().await, Hear::Welcome(_)));
        agent
    }

    async fn hear(&mut self) -> Hear {
        self.incoming.message().await.unwrap().unwrap().message.unwrap()
    }

    fn finish(&self, attempt: i64, result: finished::Result) {
        self.outgoing
            .send(WorkRequest { message: Some(Say::Finished(Finished { attempt, result: Some(result) })) })
            .unwrap();
    }
}

#[test]
fn missing_and_wrong_tokens_and_an_open_port_are_refused() {
    let mut world = World::new();
    for (flags, cause) in
        [("--grpc 0.0.0.0:0", "could run code"), ("--grpc 127.0.0.1:0 --http 0.0.0.0:0", "could read")]
    {
        let output = world.start(CONTROLLER, flags).finish();
        assert_eq!(output.status, 2);
        assert_has(&output.stderr, cause);
    }
    world.env.extend([("FARM_AGENT_TOKEN", AGENT_TOKEN.into()), ("FARM_PAGES_TOKEN", "pages".into())]);
    let controller = world.controller();
    world.env.retain(|(name, _)| *name != "FARM_TOKEN");
    assert_has(&world.farmctl("runs").stderr, "wants a token");
    for (token, cause) in [("wrong", "is wrong"), ("pages", "is wrong"), (AGENT_TOKEN, "only its own jobs")] {
        let output = world.start_with(FARMCTL, "runs", &[("FARM_TOKEN", token)]).finish();
        assert_eq!(output.status, 2);
        assert_has(&output.stderr, cause);
    }
    assert_has(&world.start_with(AGENT, "", &[("FARM_TOKEN", "wrong")]).finish().stderr, "refuses this agent");

    let page = || http().get(format!("http://{}/", controller.address("pages")));
    let asked =
        [page(), page().bearer_auth(AGENT_TOKEN), page().basic_auth("", Some("pages")), page().bearer_auth(TOKEN)];
    assert_eq!(asked.map(|request| request.send().unwrap().status().as_u16()), [401, 401, 200, 200]);
}

#[test]
fn tls_is_verified() {
    let mut world = World::new();
    for name in ["own", "other"] {
        let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -subj /CN=farm");
        let facts = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        assert_eq!(finish(world.command("openssl", &format!("req -x509 {key} {facts} -out {name}.crt"))).status, 0);
    }
    let port = farm_testbed::free_port();
    let serve = |key| format!("serve --grpc 127.0.0.1:{port} --http 127.0.0.1:0 --tls-cert own.crt --tls-key {key}");
    assert_has(&world.farmctl(&serve("other.key")).stderr, "no certificate and its key");
    let server = world.start(FARMCTL, &serve("own.key"));
    server.wait_for("agent connected");
    assert_eq!(world.farmctl(&format!("runs --server http://127.0.0.1:{port}")).status, 3);
    world.env.push(("FARM_SERVER", format!("https://127.0.0.1:{port}")));
    assert_has(&world.farmctl("runs --ca-file other.crt").stderr, "certificate");
    assert_eq!(world.json("run --project toy --rev HEAD --case asks --ca-file own.crt", 0)["verdict"], "clean");
}

#[tokio::test]
async fn an_agent_reaches_only_its_own_attempt_and_its_inputs() {
    let mut world = World::new();
    world.env.push(("FARM_AGENT_TOKEN", AGENT_TOKEN.into()));
    let controller = world.controller();
    let person = client(&controller, TOKEN);
    let toolchain =
        farm_model::toolchain::Toolchain { cuda: "13.0.88".into(), host: Default::default(), compiler: None };
    let offer =
        farm_model::fleet::Offer { build_slots: 1, toolchains: vec![toolchain], sandboxed: true, ..Default::default() };
    let mut holder = Impostor::join(&controller, &to_json(&offer), Vec::new()).await;
    let _run = world.start(FARMCTL, "run --project toy --rev HEAD --case asks");
    let Hear::Assignment(assignment) = holder.hear().await else { panic!("no job") };
    let (attempt, job) = (assignment.attempt, from_json::<Job>(&assignment.job_json).unwrap());
    let (input, secret) = (&job.target().case.files, person.put(b"of another run").await.unwrap());
    holder.client.get(input).await.unwrap();
    assert_eq!(holder.client.get(&secret).await.unwrap_err().code(), Code::PermissionDenied);

    let mut other = Impostor::join(&controller, "{}", vec![Held { attempt, gpu: None }]).await;
    assert_eq!(other.hear().await, Hear::Revoked(attempt));
    assert_eq!(other.client.get(input).await.unwrap_err().code(), Code::PermissionDenied);
    assert_eq!(other.client.put(b"junk").await.unwrap_err().code(), Code::PermissionDenied);
    other.finish(attempt, finished::Result::OutcomeJson(to_json(&Outcome::fault("forged"))));
    assert_eq!(other.hear().await, Hear::Acknowledged(attempt));
    assert_eq!(listed(&world.json("logs 1", 0), "", "state attempts"), ["leased 1"]);

    holder.finish(attempt, finished::Result::Fault("x".repeat(farm_proto::MAX_MESSAGE_BYTES)));
    assert_eq!(holder.incoming.message().await.unwrap_err().code(), Code::OutOfRange);
    let huge = SubmitRunRequest { request_json: " ".repeat(5 << 20) };
    assert_eq!(person.runs().submit_run(huge).await.unwrap_err().code(), Code::OutOfRange);
}

#[tokio::test]
async fn a_path_that_climbs_out_of_an_archive_is_refused() {
    let mut world = World::new();
    let controller = world.controller();
    let pack = "-P --transform s,^toy/README.md,../escaped, -cf case.tar toy/README.md";
    assert_eq!(finish(world.command("tar", pack)).status, 0);
    let archive = zstd::encode_all(&std::fs::read(world.path("case.tar")).unwrap()[..], 1).unwrap();
    let (person, name, path) = (client(&controller, TOKEN), "a".into(), "./a".into());
    let files: Digest = person.put(&archive).await.unwrap();
    let request = Request {
        project_file: None,
        notes: Vec::new(),
        project: "toy".into(),
        repo: None,
        goal: Goal::Run { revision: "HEAD".into() },
        cases: vec![CaseChoice::Uploaded { name, path, files }],
        probes: Vec::new(),
        tags: Vec::new(),
        toolchain: Default::default(),
        options: Default::default(),
    };
    let refusal = person.runs().submit_run(SubmitRunRequest { request_json: to_json(&request) }).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
    assert_has(refusal.message(), "../escaped");
    assert!(
        farm_archive::unpack(&archive, &world.path("home/unpacked")).is_err() && !world.path("home/escaped").exists()
    );
}

#[tokio::test]
async fn an_agent_of_another_release_is_told_to_upgrade() {
    let mut world = World::new();
    let controller = world.controller();
    let hello = Hello { offer_json: to_json(&farm_model::Offer::default()), protocol: 2, ..Hello::default() };
    let said = tokio_stream::once(WorkRequest { message: Some(Say::Hello(hello)) });
    let refusal = match client(&controller, TOKEN).as_agent(AgentKey::new("host")).agents().work(said).await {
        Ok(heard) => heard.into_inner().message().await.unwrap_err(),
        Err(refusal) => refusal,
    };
    assert_eq!(refusal.code(), Code::FailedPrecondition, "{refusal}");
}
