use super::{
    dispatcher::Dispatcher,
    session::{Event, Said, Session, StreamId},
};
use crate::testing::{Fixture, base_and_head, offer, outcome};
use farm_model::{Build, Job, Offer, Options, Outcome, Product, Tier};
use farm_proto::v1::{Assignment, WorkResponse, work_response::Message};
use farm_store::{AgentState, AttemptId, Backlog, Ending, JobState, Millis, NewJob, RunId, Signals};
use std::time::Duration;
use tokio::sync::mpsc;

const LEASE: Duration = Duration::from_secs(600);

struct Farm {
    fixture: Fixture,
    dispatcher: Dispatcher,
    run: RunId,
}

struct Agent {
    stream: StreamId,
    inbox: mpsc::UnboundedReceiver<Result<WorkResponse, tonic::Status>>,
}

impl Agent {
    fn messages(&mut self) -> Vec<Message> {
        std::iter::from_fn(|| self.inbox.try_recv().ok()?.unwrap().message).collect()
    }

    fn assignments(&mut self) -> Vec<Assignment> {
        let assignment = |message| if let Message::Assignment(it) = message { Some(it) } else { None };
        self.messages().into_iter().filter_map(assignment).collect()
    }
}

impl Farm {
    /// With so many builds queued.
    async fn new(builds: usize, tier: Tier) -> Self {
        let fixture = Fixture::new(builds, &["build"]).await;
        let run = fixture.check(Options::default()).await;
        let [Job::Build(mut first), _] = base_and_head(&run) else { unreachable!() };
        first.source.tier = tier;
        let jobs = run.cases.iter().map(|selected| {
            let job = Job::Build(Build { target: run.target(&selected.case, first.target.arch), ..first.clone() });
            NewJob { queue: run.queue_for(&job), job, trees: Default::default(), outcome: None }
        });
        let store = &fixture.store;
        let id = store.create_run("driver", &run, Millis::now()).await.unwrap();
        store.append_jobs(id, &jobs.collect::<Vec<_>>(), &Backlog::new(), Millis::now()).await.unwrap();
        let dispatcher = Dispatcher::new(store.clone(), Signals::default(), Default::default(), LEASE);
        Self { fixture, dispatcher, run: id }
    }

    async fn join(&mut self, name: &str, offer: Offer, seen: Millis) -> Agent {
        let stream = StreamId { agent: name.into(), number: rand::random() };
        self.fixture.store.welcome_agent(name, stream.number, "", &offer, seen).await.unwrap();
        let (outgoing, inbox) = mpsc::unbounded_channel();
        self.dispatcher.take(Event::Joined(Box::new(Session {
            stream: stream.clone(),
            pod: String::new(),
            offer,
            state: AgentState::Working,
            seen,
            held: Default::default(),
            revoked: Default::default(),
            outgoing,
        })));
        Agent { stream, inbox }
    }

    async fn round(&mut self) {
        self.dispatcher.round().await.unwrap();
    }

    async fn hear(&mut self, agent: &Agent, said: Said) {
        self.dispatcher.take(Event::Said(agent.stream.clone(), said));
        self.round().await;
    }

    async fn finish(&mut self, agent: &Agent, attempt: i64, result: Result<Outcome, String>) {
        let ending = Ending { agent: agent.stream.agent.clone(), attempt: AttemptId(attempt), result };
        self.hear(agent, Said::Finished(Box::new(ending))).await;
    }

    async fn states(&self) -> Vec<JobState> {
        self.fixture.store.jobs(self.run).await.unwrap().iter().map(|job| job.state).collect()
    }
}

fn built() -> Result<Outcome, String> {
    Ok(outcome(Product::Built(Default::default())))
}

#[tokio::test]
async fn jobs_are_spread_over_agents_and_none_gets_more_than_its_cores() {
    for (builds, expected) in [(2, [1, 1]), (9, [4, 2])] {
        let mut farm = Farm::new(builds, Tier::MERGED).await;
        let large = farm.join("large", Offer { build_slots: 4, ..offer() }, Millis::now()).await;
        let small = farm.join("small", Offer { build_slots: 2, ..offer() }, Millis::now()).await;
        farm.round().await;
        assert_eq!([large, small].map(|mut agent| agent.assignments().len()), expected);
    }
}

#[tokio::test]
async fn a_result_is_stored_and_acknowledged_and_a_fault_is_tried_again() {
    let mut farm = Farm::new(2, Tier::MERGED).await;
    let mut agent = farm.join("a", offer(), Millis::now()).await;
    farm.round().await;
    let first = agent.assignments().remove(0);
    farm.finish(&agent, first.attempt, Err("no room".into())).await;
    let again = agent.assignments().remove(0);
    assert_eq!(again.job_json, first.job_json);
    farm.finish(&agent, again.attempt, built()).await;
    assert_eq!(agent.messages()[0], Message::Acknowledged(again.attempt));
    assert_eq!(farm.states().await, [JobState::Done, JobState::Leased]);
}

#[tokio::test]
async fn a_revoked_attempt_holds_its_core_until_the_agent_has_ended_it() {
    let mut farm = Farm::new(2, Tier::MERGED).await;
    let mut agent = farm.join("a", offer(), Millis::now()).await;
    farm.round().await;
    let attempt = agent.assignments()[0].attempt;
    farm.fixture.store.expire_leases(Millis::now().after(2 * LEASE)).await.unwrap();
    farm.round().await;
    farm.round().await;
    assert_eq!(agent.messages(), [Message::Revoked(attempt)]);
    farm.finish(&agent, attempt, built()).await;
    assert_eq!(agent.assignments().len(), 1);
    assert!(!farm.states().await.contains(&JobState::Done), "a stale result counted");
}

#[tokio::test]
async fn a_silent_agent_gets_nothing_until_its_own_stream_is_heard() {
    let mut farm = Farm::new(1, Tier::MERGED).await;
    let replaced = farm.join("a", offer(), Millis::now()).await;
    let mut agent = farm.join("a", offer(), Millis::now().before(LEASE)).await;
    farm.hear(&replaced, Said::Heartbeat(Vec::new())).await;
    assert_eq!(farm.states().await, [JobState::Queued]);
    farm.hear(&agent, Said::Heartbeat(Vec::new())).await;
    assert_eq!(agent.assignments().len(), 1);
}

#[tokio::test]
async fn unmerged_code_avoids_agents_for_merged_code_and_uses_up_a_single_use_one() {
    let mut farm = Farm::new(2, Tier::unmerged("1")).await;
    let mut picky = farm.join("picky", Offer { merged_only: true, ..offer() }, Millis::now()).await;
    let mut once = farm.join("once", Offer { single_use: true, build_slots: 4, ..offer() }, Millis::now()).await;
    farm.round().await;
    let [only] = &once.assignments()[..] else { panic!("it takes one job at a time") };
    assert!(only.untrusted);
    farm.finish(&once, only.attempt, built()).await;
    assert!(matches!(once.messages()[..], [Message::Acknowledged(_), Message::Drained(_)]));
    assert_eq!(picky.messages(), []);
    assert_eq!(farm.states().await, [JobState::Done, JobState::Queued]);
}
