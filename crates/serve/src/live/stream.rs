//! One client's server-sent events.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use gpusight_model::live::{Catalog, GpuSample, Merger, Sample};
use serde_json::{Value, json};
use tokio::sync::broadcast::error::RecvError;

use super::hub::{Hub, Message, Published, Seat};
use crate::api;

/// A comment is sent after so long a silence, by which a client tells a slow period from a dead server.
const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// When a client joins, so many samples at most are still of the period or the set from before.
const MOST_STALE: u8 = 3;

fn event(name: &str, data: &Value) -> Bytes {
    format!("event: {name}\ndata: {data}\n\n").into()
}

pub(super) struct Stream {
    hub: Arc<Hub>,
    seat: Seat,
    period_ns: i64,
    set: Option<String>,
    merger: Merger,
    /// The number of the last sample that it was given.
    sequence: u64,
    /// The catalog that the client has.
    catalog: Arc<Catalog>,
    may_skip: u8,
    is_displaced: bool,
    history: std::vec::IntoIter<Arc<Published>>,
    ready: VecDeque<Bytes>,
    has_ended: bool,
}

impl Stream {
    pub fn open(hub: Arc<Hub>, period_ns: Option<i64>, set: Option<String>, wants_history: bool) -> Option<Self> {
        let (period_ns, catalog) = (period_ns.unwrap_or(hub.period_ns()), hub.catalog());
        let mut seat = hub.join(period_ns, set.clone())?;
        let mut history = std::mem::take(&mut seat.history);
        // Of a source that has ended, everyone gets the last sample.
        history.drain(..if wants_history { 0 } else { history.len().saturating_sub(seat.end.is_some().into()) });
        let may_skip = if catalog.origin.replay.is_some() || wants_history { 0 } else { MOST_STALE };
        let (ready, merger, history) =
            ([event("catalog", &api::catalog(&catalog))].into(), Merger::default(), history.into_iter());
        Some(Self {
            hub,
            seat,
            period_ns,
            set,
            merger,
            sequence: 0,
            catalog,
            may_skip,
            is_displaced: false,
            history,
            ready,
            has_ended: false,
        })
    }

    /// What to send next; `None` once all is sent.
    pub async fn next(&mut self) -> Option<Bytes> {
        while self.ready.is_empty() && !self.has_ended {
            if let Some(old) = self.history.next() {
                self.sequence = old.sequence;
                self.send(&old.sample, None);
                continue;
            }
            let message = match self.seat.end.take() {
                Some(why) => Ok(Ok(Message::End(why))),
                None => tokio::time::timeout(KEEP_ALIVE, self.seat.feed.recv()).await,
            };
            match message {
                Err(_) => self.ready.push_back(":\n\n".into()),
                Ok(Ok(Message::Sample(published))) => self.take(&published),
                Ok(Ok(Message::End(why))) => {
                    self.has_ended = true;
                    self.interrupt(event("end", &json!({ "reason": why })));
                }
                Ok(Err(RecvError::Lagged(samples))) => {
                    self.hub.count_lost(samples);
                    self.interrupt(event("lost", &json!({ "samples": samples })));
                }
                Ok(Err(RecvError::Closed)) => self.has_ended = true,
            }
        }
        self.ready.pop_front()
    }

    /// Sends what there is of the period under way, and then this.
    fn interrupt(&mut self, event: Bytes) {
        self.merger.finish().into_iter().for_each(|rest| self.send(&rest, None));
        self.ready.push_back(event);
    }

    /// Whether this GPU has the client's set, and the sample lacks it.
    fn lacks_set(&self, gpu: &GpuSample) -> bool {
        self.set.as_ref().is_some_and(|set| gpu.gpu.set(set).is_some() && gpu.set(set).is_none())
    }

    fn take(&mut self, published: &Published) {
        let (sample, current) = (&published.sample, self.hub.current_period_ns());
        let is_stale =
            sample.gpus.iter().any(|gpu| self.lacks_set(gpu)) || (sample.duration_ns - current).abs() > current / 4;
        if is_stale && self.may_skip > 0 {
            self.may_skip -= 1;
            return;
        }
        (self.may_skip, self.sequence) = (0, published.sequence);

        let usurper =
            |gpu: &GpuSample| Some((gpu.gpu.id, gpu.sets.iter().find(|readings| readings.set.on_request)?.set.clone()));
        let displaced = sample.gpus.iter().filter(|gpu| self.lacks_set(gpu)).find_map(usurper);
        if std::mem::replace(&mut self.is_displaced, displaced.is_some()) != self.is_displaced {
            let own = self.set.as_deref().unwrap_or_default();
            let text = displaced.map_or(format!("{own} is sampled again"), |(id, other)| {
                format!("another client has switched GPU {id} to {}; {own} comes back when it leaves", other.name)
            });
            self.interrupt(event("notice", &json!({ "text": text })));
        }

        for whole in self.merger.add(sample.clone(), self.period_ns) {
            let is_unchanged = (whole.time_ns, whole.duration_ns) == (sample.time_ns, sample.duration_ns);
            self.send(&whole, is_unchanged.then_some(published));
        }
    }

    fn send(&mut self, sample: &Sample, shared: Option<&Published>) {
        if !Arc::ptr_eq(&self.catalog, &sample.catalog) {
            self.catalog = sample.catalog.clone();
            self.ready.push_back(event("catalog", &api::catalog(&self.catalog)));
        }
        let encode = || event("sample", &api::sample(sample, self.sequence));
        let bytes = shared.map_or_else(encode, |shared| shared.event.get_or_init(encode).clone());
        self.ready.push_back(bytes);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.hub.leave(self.seat.id);
    }
}
