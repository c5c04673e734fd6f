//! What people and scripts ask.

use super::{Api, internal};
use crate::signals::Signal;
use farm_core::model::Product;
use farm_proto::{
    from_json, to_json,
    v1::{self, run_service_server::RunService, *},
};
use farm_store::{Delivery, JobState, Millis, RunId, RunRow};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl RunService for Api {
    type WatchRunStream = ReceiverStream<Result<WatchRunResponse, Status>>;

    async fn submit_run(&self, request: Request<SubmitRunRequest>) -> Reply<SubmitRunResponse> {
        let run = self.0.submit(from_json(&self.of_person(request).await?.request_json)?).await?;
        Ok(Response::new(SubmitRunResponse { run: run.0 }))
    }

    async fn watch_run(&self, request: Request<WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let (api, id) = (self.clone(), self.known(self.of_person(request).await?.run).await?.id);
        let (sender, receiver) = mpsc::channel(1);
        self.0.spawn(async move {
            let (mut changes, mut last) = (api.0.signals.subscribe(Signal::Progress(id.0)), None);
            while !sender.is_closed() {
                let view = match api.view(id).await {
                    Ok(view) => view,
                    Err(status) => return drop(sender.send(Err(status)).await),
                };
                let settled = view.settled;
                if last.as_ref() != Some(&view) {
                    sender.send(Ok(last.insert(view).clone())).await.ok();
                }
                if settled {
                    return;
                }
                changes.wait().await;
            }
        });
        Ok(Response::new(ReceiverStream::new(receiver)))
    }

    async fn render_run(&self, request: Request<RenderRunRequest>) -> Reply<RenderRunResponse> {
        let row = self.known(self.of_person(request).await?.run).await?;
        Ok(Response::new(RenderRunResponse { html: self.0.saved_page(row).await? }))
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let runs = self
            .0
            .store
            .runs(RunId(i64::MAX), self.of_person(request).await?.limit.min(10_000))
            .await
            .map_err(internal)?;
        Ok(Response::new(ListRunsResponse { runs: runs.into_iter().map(message).collect() }))
    }

    async fn cancel_run(&self, request: Request<CancelRunRequest>) -> Reply<CancelRunResponse> {
        let id = self.known(self.of_person(request).await?.run).await?.id;
        let cancelled = self.0.store.stop_run(id, "cancelled", Millis::now()).await.map_err(internal)?;
        self.0.signals.send(Signal::Outcome(id.0));
        Ok(Response::new(CancelRunResponse { cancelled }))
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        let rows =
            self.0.store.jobs(self.known(self.of_person(request).await?.run).await?.id).await.map_err(internal)?;
        let mut outcomes =
            self.0.store.outcomes(&rows.iter().map(|row| row.id).collect::<Vec<_>>()).await.map_err(internal)?;
        let jobs = rows.into_iter().map(|row| {
            let mut job = Job {
                id: row.id,
                label: row.label,
                state: row.state.name().into(),
                attempts: row.attempts,
                ..Job::default()
            };
            if let Some((_, outcome)) = outcomes.remove(&row.id) {
                job.log = outcome.log.map(|log| log.to_string()).unwrap_or_default();
                if let Product::Fault(fault) = outcome.product {
                    job.fault = fault;
                }
            }
            job
        });
        Ok(Response::new(ListJobsResponse { jobs: jobs.collect() }))
    }

    async fn list_letters(&self, request: Request<ListLettersRequest>) -> Reply<ListLettersResponse> {
        let ListLettersRequest { limit, newest } = self.of_person(request).await?;
        let rows = self.0.store.letters(newest.unwrap_or(i64::MAX), limit.min(400)).await.map_err(internal)?;
        let letters = rows.into_iter().map(|row| Letter {
            id: row.id,
            run: row.run.map(|run| run.0),
            what: row.letter.describe(),
            state: row.delivery.name().into(),
            result: row.result,
            text: row.letter.text().into(),
        });
        Ok(Response::new(ListLettersResponse { letters: letters.collect() }))
    }

    async fn list_agents(&self, request: Request<ListAgentsRequest>) -> Reply<ListAgentsResponse> {
        self.of_person(request).await?;
        let since = Millis::now().before(self.0.settings.config.lease());
        let agents = self.0.store.agents(since).await.map_err(internal)?;
        let agents = agents.into_iter().map(|agent| Agent {
            offer_json: to_json(&agent.offer),
            name: agent.name,
            running: agent.running,
            state: agent.state.name().into(),
        });
        Ok(Response::new(ListAgentsResponse { agents: agents.collect() }))
    }

    async fn list_cases(&self, request: Request<ListCasesRequest>) -> Reply<ListCasesResponse> {
        self.of_person(request).await?;
        Ok(Response::new(ListCasesResponse { case_json: self.0.catalogue.cases().map(to_json).collect() }))
    }
}

impl Api {
    async fn known(&self, id: i64) -> Result<RunRow, Status> {
        let run = self.0.store.run(RunId(id)).await.map_err(internal)?;
        run.ok_or_else(|| Status::not_found(format!("there is no run {id}: `farmctl runs` lists them")))
    }

    async fn view(&self, id: RunId) -> Result<WatchRunResponse, Status> {
        let (store, run) = (&self.0.store, self.known(id.0).await?);
        let jobs = store.jobs(id).await.map_err(internal)?;
        let in_state = |state| jobs.iter().filter(move |job| job.state == state);
        let mut settled = run.state != farm_store::RunState::Running;
        let mut view = WatchRunResponse {
            run: Some(message(run)),
            jobs: jobs.len() as u32,
            jobs_done: in_state(JobState::Done).count() as u32,
            running: in_state(JobState::Leased).map(|job| job.label.clone()).collect(),
            ..WatchRunResponse::default()
        };
        if settled {
            view.report_json = store.report(id).await.map_err(internal)?.as_ref().map(to_json).unwrap_or_default();
            // Nobody waits for the bot's own letters.
            let letters = store.letters_of(id).await.map_err(internal)?;
            if let Some(row) = letters.into_iter().find(|row| row.letter.watch.is_none()) {
                match row.delivery {
                    Delivery::Pending => settled = false,
                    Delivery::Dropped => view.comment_error = row.result,
                    _ => view.comment_url = row.result,
                }
            }
        }
        Ok(WatchRunResponse { settled, ..view })
    }
}

fn message(run: RunRow) -> Run {
    let state = match run.state {
        farm_store::RunState::Running => v1::RunState::Running,
        farm_store::RunState::Done => v1::RunState::Done,
        farm_store::RunState::Stopped => v1::RunState::Stopped,
    };
    Run { id: run.id.0, title: run.title, state: state.into(), summary: run.summary, created_unix_ms: run.created.0 }
}
