use super::{Api, internal};
use crate::next_change;
use farm_core::job::Product;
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
        let run = self.0.submit(from_json(&request.get_ref().request_json)?).await?;
        Ok(Response::new(SubmitRunResponse { run: run.0 }))
    }

    async fn watch_run(&self, request: Request<WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let (api, id) = (self.clone(), self.known(request.get_ref().run).await?.id);
        let (sender, receiver) = mpsc::channel(1);
        self.0.spawn(async move {
            let (mut changes, mut last) = (api.0.changes.subscribe(), None);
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
                next_change(&mut changes).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(receiver)))
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let runs = self.0.store.runs(RunId(i64::MAX), request.get_ref().limit.min(10_000)).await.map_err(internal)?;
        Ok(Response::new(ListRunsResponse { runs: runs.into_iter().map(message).collect() }))
    }

    async fn cancel_run(&self, request: Request<CancelRunRequest>) -> Reply<CancelRunResponse> {
        let id = self.known(request.get_ref().run).await?.id;
        let cancelled = self.0.store.stop_run(id, "cancelled", Millis::now()).await.map_err(internal)?;
        self.0.changed();
        Ok(Response::new(CancelRunResponse { cancelled }))
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Reply<ListJobsResponse> {
        let mut jobs = Vec::new();
        for row in self.0.store.jobs(self.known(request.get_ref().run).await?.id).await.map_err(internal)? {
            let (label, state) = (row.label.clone(), row.state.name().into());
            let mut job = Job { id: row.id, label, state, attempts: row.attempts, ..Job::default() };
            if row.state == JobState::Done {
                let (_, outcome) = self.0.store.outcome(&row).await.map_err(internal)?;
                job.log = outcome.log.map(|log| log.to_string()).unwrap_or_default();
                if let Product::Fault(fault) = outcome.product {
                    job.fault = fault;
                }
            }
            jobs.push(job);
        }
        Ok(Response::new(ListJobsResponse { jobs }))
    }

    async fn list_agents(&self, _: Request<ListAgentsRequest>) -> Reply<ListAgentsResponse> {
        let since = Millis::now().before(self.0.settings.config.lease());
        let agents = self.0.store.agents(&self.0.owner.name, since).await.map_err(internal)?;
        let agents = agents.into_iter().map(|agent| Agent {
            offer_json: to_json(&agent.offer),
            name: agent.name,
            running: agent.running,
        });
        Ok(Response::new(ListAgentsResponse { agents: agents.collect() }))
    }

    async fn list_cases(&self, _: Request<ListCasesRequest>) -> Reply<ListCasesResponse> {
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
            match store.delivery(id).await.map_err(internal)? {
                Some(Delivery::Pending) => settled = false,
                Some(Delivery::Posted(url)) => view.comment_url = url,
                Some(Delivery::Dropped(reason)) => view.comment_error = reason,
                None => {}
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
