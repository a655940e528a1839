//! Where the one source's samples meet all clients. The source never waits for a client.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use axum::body::Bytes;
use gpusight_model::live::{Catalog, Control, Merger, Sample, Wish};
use tokio::sync::{broadcast, watch};

/// A client may fall so many samples behind before it loses any.
const QUEUE: usize = 256;
/// So many samples of the server's own period are kept for clients that come later.
const HISTORY: usize = 600;
const MAX_STREAMS: usize = 256;

/// A sample with its number.
pub(super) struct Published {
    pub sample: Sample,
    pub sequence: u64,
    /// Its event, which the clients that take it as it is share.
    pub event: OnceLock<Bytes>,
}

#[derive(Clone)]
pub(super) enum Message {
    Sample(Arc<Published>),
    /// The source has ended, for this reason.
    End(String),
}

/// The server's own counts.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub taken: u64,
    pub lost: u64,
    pub streams: usize,
}

/// What one stream has asked for.
struct Request {
    id: u64,
    period_ns: i64,
    set: Option<String>,
}

#[derive(Default)]
struct State {
    catalog: Arc<Catalog>,
    merger: Merger,
    history: VecDeque<Arc<Published>>,
    /// The oldest first.
    requests: Vec<Request>,
    last_id: u64,
    tally: Tally,
    end: Option<String>,
}

/// Steers a source by what the clients ask for, and hands its samples to them.
pub struct Hub {
    control: Arc<Control>,
    /// What is sampled when no client asks for more.
    base: Wish,
    state: Mutex<State>,
    feed: broadcast::Sender<Message>,
    /// The last sample of the server's own period; and whether any is still to come.
    latest: watch::Sender<(Option<Arc<Published>>, bool)>,
}

/// A stream's place at the hub.
pub(super) struct Seat {
    pub id: u64,
    pub feed: broadcast::Receiver<Message>,
    pub history: Vec<Arc<Published>>,
    pub end: Option<String>,
}

impl Hub {
    /// For the source that `control` steers.
    pub fn new(catalog: Arc<Catalog>, control: Arc<Control>) -> Arc<Self> {
        let state = Mutex::new(State { catalog, ..State::default() });
        let (feed, latest) = (broadcast::Sender::new(QUEUE), watch::Sender::new((None, true)));
        Arc::new(Self { base: control.wish(), control, state, feed, latest })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hands a sample to the clients.
    pub fn publish(&self, sample: Sample) {
        let mut state = self.state();
        state.tally.taken += 1;
        state.catalog = sample.catalog.clone();
        let sequence = state.tally.taken;
        let number = |sample| Arc::new(Published { sample, sequence, event: OnceLock::new() });
        let whole = state.merger.add(sample.clone(), self.base.period_ns);
        state.history.extend(whole.into_iter().map(number));
        let excess = state.history.len().saturating_sub(HISTORY);
        state.history.drain(..excess);
        let published = number(sample);
        self.latest.send_replace((Some(state.history.back().unwrap_or(&published).clone()), true));
        let _ = self.feed.send(Message::Sample(published));
    }

    /// Tells the clients that no more samples will come, and why. The last is still served.
    pub fn end(&self, why: &str) {
        let mut state = self.state();
        let sequence = state.tally.taken;
        let rest = state.merger.finish().map(|sample| Arc::new(Published { sample, sequence, event: OnceLock::new() }));
        state.history.extend(rest);
        state.end = Some(why.into());
        self.latest.send_replace((state.history.back().cloned(), false));
        let _ = self.feed.send(Message::End(why.into()));
    }

    pub(super) fn catalog(&self) -> Arc<Catalog> {
        self.state().catalog.clone()
    }

    /// The server's own period.
    pub(super) fn period_ns(&self) -> i64 {
        self.base.period_ns
    }

    /// The period at which the source samples now.
    pub(super) fn current_period_ns(&self) -> i64 {
        self.control.wish().period_ns
    }

    pub(super) fn tally(&self) -> Tally {
        let state = self.state();
        Tally { streams: state.requests.len(), ..state.tally }
    }

    pub(super) fn count_lost(&self, samples: u64) {
        self.state().tally.lost += samples;
    }

    /// Waits for the first sample, if there is none yet.
    pub(super) async fn latest(&self) -> Option<Arc<Published>> {
        self.latest.subscribe().wait_for(|(latest, goes_on)| latest.is_some() || !goes_on).await.ok()?.0.clone()
    }

    /// `None` if the hub is full. A period of 0 asks for nothing.
    pub(super) fn join(&self, period_ns: i64, set: Option<String>) -> Option<Seat> {
        let mut state = Some(self.state()).filter(|state| state.requests.len() < MAX_STREAMS)?;
        state.last_id += 1;
        let id = state.last_id;
        state.requests.push(Request { id, period_ns, set });
        self.steer(&state);
        Some(Seat {
            id,
            feed: self.feed.subscribe(),
            history: state.history.iter().cloned().collect(),
            end: state.end.clone(),
        })
    }

    pub(super) fn leave(&self, id: u64) {
        let mut state = self.state();
        state.requests.retain(|request| request.id != id);
        self.steer(&state);
    }

    /// The source runs at the shortest period that anyone wants, and prefers the set that was asked for last.
    fn steer(&self, state: &State) {
        let periods = state.requests.iter().map(|request| request.period_ns).filter(|&period| period > 0);
        let mut sets: Vec<String> = Vec::new();
        for set in state.requests.iter().rev().filter_map(|request| request.set.as_ref()).chain(&self.base.sets) {
            let is_on_request = state.catalog.gpus.iter().filter_map(|gpu| gpu.set(set)).any(|set| set.on_request);
            sets.extend((is_on_request && !sets.contains(set)).then(|| set.clone()));
        }
        self.control.change(|wish| (wish.period_ns, wish.sets) = (periods.fold(self.base.period_ns, i64::min), sets));
    }
}
