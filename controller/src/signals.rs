//! Wakes what waits on the store, here and in other controllers. A signal that is lost only costs time.

use crate::{Controller, POLL};
use farm_store::RunId;
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};
use tokio::sync::{mpsc, watch};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// There are jobs to hand out.
    Queued,
    /// There is a letter to deliver, or an errand to run.
    Mail,
    Agents,
    /// A job of this run has ended, or the run has.
    Outcome(i64),
    /// Something that only its watchers care about.
    Progress(i64),
}

pub(crate) struct Signals {
    channels: Mutex<HashMap<Signal, watch::Sender<()>>>,
    to_others: Option<mpsc::UnboundedSender<Signal>>,
}

pub(crate) struct Waiter(watch::Receiver<()>);

impl Waiter {
    /// Returns at a signal since the last call, and at the latest after `patience`.
    pub async fn wait_up_to(&mut self, patience: Duration) {
        tokio::time::timeout(patience, self.0.changed()).await.ok();
    }

    pub async fn wait(&mut self) {
        self.wait_up_to(POLL).await;
    }
}

impl Signals {
    pub fn new(shared: bool) -> (Self, mpsc::UnboundedReceiver<Signal>) {
        let (sender, announcements) = mpsc::unbounded_channel();
        (Self { channels: Mutex::default(), to_others: shared.then_some(sender) }, announcements)
    }

    fn channels(&self) -> MutexGuard<'_, HashMap<Signal, watch::Sender<()>>> {
        self.channels.lock().expect("nothing panics while it is held")
    }

    pub fn subscribe(&self, signal: Signal) -> Waiter {
        Waiter(self.channels().entry(signal).or_insert_with(|| watch::Sender::new(())).subscribe())
    }

    pub fn send(&self, signal: Signal) {
        self.send_here(signal);
        if let (Some(others), Signal::Queued | Signal::Mail | Signal::Outcome(_)) = (&self.to_others, signal) {
            others.send(signal).ok();
        }
    }

    pub fn outcomes(&self, runs: impl IntoIterator<Item = RunId>) {
        HashSet::<_>::from_iter(runs).into_iter().for_each(|run| self.send(Signal::Outcome(run.0)));
    }

    pub fn send_here(&self, signal: Signal) {
        self.channels().get(&signal).iter().for_each(|channel| channel.send_replace(()));
        if let Signal::Outcome(run) = signal {
            self.send_here(Signal::Progress(run));
        }
    }

    pub fn prune(&self) {
        self.channels().retain(|_, channel| !channel.is_closed());
    }
}

impl Controller {
    pub(crate) async fn exchange_news(self: Arc<Self>, mut announcements: mpsc::UnboundedReceiver<Signal>) {
        let tell = async {
            let mut batch = Vec::new();
            while announcements.recv_many(&mut batch, 250).await > 0 {
                let message = farm_proto::to_json(&(&self.identity.name, HashSet::<_>::from_iter(batch.drain(..))));
                self.store.announce(&message).await.ok();
                if announcements.len() < 250 {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
        };
        let hear = async {
            while let Some(listening) = self.store.listen().await.transpose() {
                if let Ok(mut news) = listening {
                    // Whatever was said meanwhile is lost.
                    self.signals.channels().values().for_each(|channel| channel.send_replace(()));
                    while let Some(message) = news.next().await {
                        let (sender, signals): (String, Vec<Signal>) =
                            serde_json::from_str(&message).unwrap_or_default();
                        let foreign = signals.into_iter().filter(|_| sender != self.identity.name);
                        foreign.for_each(|signal| self.signals.send_here(signal));
                    }
                }
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::join!(tell, hear);
    }
}
