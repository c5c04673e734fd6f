//! Wakes what waits on the store, here and in other controllers. A signal that is lost only costs time.

use crate::{error::Error, ids::RunId, store::Store};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};
use tokio::sync::{mpsc, watch};

/// How soon a change that nobody announced is noticed.
pub const POLL: Duration = Duration::from_millis(500);
/// So many fit in one announcement.
const SIGNALS_PER_MESSAGE: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Signal {
    /// There are jobs to hand out.
    Queued,
    /// The bot has a task, or an outbox entry.
    #[serde(rename = "Mail")]
    BotWork,
    Agents,
    /// A job of this run has ended, or the run has.
    Outcome(i64),
    /// Something that only its watchers care about.
    Progress(i64),
    /// A write failed for want of room. The store cannot hold that news.
    DiskFull,
}

#[derive(Clone, Default)]
pub struct Signals {
    channels: Arc<Mutex<HashMap<Signal, watch::Sender<()>>>>,
    to_others: Option<mpsc::UnboundedSender<Signal>>,
}

pub struct Waiter(watch::Receiver<()>);

impl Waiter {
    /// Returns at a signal since the last call, and at the latest after `patience`.
    pub async fn wait_up_to(&mut self, patience: Duration) {
        // The caller looks at the store either way.
        tokio::time::timeout(patience, self.0.changed()).await.ok();
    }

    pub async fn wait(&mut self) {
        self.wait_up_to(POLL).await;
    }

    /// Whether a signal has come that nothing has waited for.
    pub fn is_signalled(&self) -> bool {
        self.0.has_changed().unwrap_or(false)
    }
}

impl Signals {
    /// Signals that also reach the other controllers of a shared store, while the relay runs.
    pub fn with_relay(store: &Store, own_name: &str) -> (Self, Relay) {
        let (sender, outgoing) = mpsc::unbounded_channel();
        let signals = Self { channels: Arc::default(), to_others: store.is_shared().then_some(sender) };
        (signals.clone(), Relay { store: store.clone(), own_name: own_name.into(), signals, outgoing })
    }

    fn channels(&self) -> MutexGuard<'_, HashMap<Signal, watch::Sender<()>>> {
        self.channels.lock().expect("nothing panics while it is held")
    }

    pub fn subscribe(&self, signal: Signal) -> Waiter {
        Waiter(self.channels().entry(signal).or_insert_with(|| watch::Sender::new(())).subscribe())
    }

    pub fn send(&self, signal: Signal) {
        self.send_here(signal);
        if let (Some(others), Signal::Queued | Signal::BotWork | Signal::Outcome(_)) = (&self.to_others, signal) {
            // The relay has gone only if the controller is stopping.
            others.send(signal).ok();
        }
    }

    pub fn outcomes(&self, runs: impl IntoIterator<Item = RunId>) {
        HashSet::<_>::from_iter(runs).into_iter().for_each(|run| self.send(Signal::Outcome(run.0)));
    }

    /// Tells of a failure that would otherwise keep people waiting.
    pub fn store_failed(&self, error: &Error) {
        if matches!(error, Error::DiskFull) {
            self.send_here(Signal::DiskFull);
        }
    }

    pub fn send_here(&self, signal: Signal) {
        self.channels().get(&signal).iter().for_each(|channel| channel.send_replace(()));
        if let Signal::Outcome(run) = signal {
            self.send_here(Signal::Progress(run));
        }
    }

    /// Forgets the signals that nothing waits for.
    pub fn prune(&self) {
        self.channels().retain(|_, channel| !channel.is_closed());
    }

    fn wake_all(&self) {
        for (signal, channel) in self.channels().iter() {
            if *signal != Signal::DiskFull {
                channel.send_replace(());
            }
        }
    }
}

/// Carries signals between controllers, through the database.
pub struct Relay {
    store: Store,
    own_name: String,
    signals: Signals,
    outgoing: mpsc::UnboundedReceiver<Signal>,
}

impl Relay {
    pub async fn run(self) {
        let Self { store, own_name, signals, outgoing } = self;
        tokio::join!(tell(&store, &own_name, outgoing), hear(&store, &own_name, &signals));
    }
}

async fn tell(store: &Store, own_name: &str, mut outgoing: mpsc::UnboundedReceiver<Signal>) {
    let mut batch = Vec::new();
    while outgoing.recv_many(&mut batch, SIGNALS_PER_MESSAGE).await > 0 {
        let message = serde_json::json!([own_name, HashSet::<_>::from_iter(batch.drain(..))]);
        // The others poll too.
        store.announce(&message.to_string()).await.ok();
        if outgoing.len() < SIGNALS_PER_MESSAGE {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

async fn hear(store: &Store, own_name: &str, signals: &Signals) {
    while let Some(listening) = store.listen().await.transpose() {
        if let Ok(mut news) = listening {
            // Whatever was said meanwhile is lost.
            signals.wake_all();
            while let Some(message) = news.next().await {
                // A newer controller may send signals that this one does not know.
                let Ok((sender, heard)) = serde_json::from_str::<(String, Vec<Signal>)>(&message) else { continue };
                if sender != own_name {
                    heard.into_iter().for_each(|signal| signals.send_here(signal));
                }
            }
        }
        tokio::time::sleep(POLL).await;
    }
}
