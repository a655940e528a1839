//! A server as a source of samples. It reconnects by itself, and marks what was missed.

mod http;

use std::sync::Arc;
use std::time::{Duration, Instant};

use gpusight_model::live::{Catalog, Control, Failure, Gpu, Sample, Source, Wish};
use gpusight_model::units::{counted, duration};
use serde_json::Value;

pub use self::http::Address;
pub(crate) use self::http::encoded;
use self::http::{Error, Lines};
use crate::api::{read_catalog, read_sample};

const RETRY_AFTER: Duration = Duration::from_millis(300);

/// A stream that is open.
struct Link {
    lines: Lines,
    /// The period and the set that it was opened for.
    asked: (i64, Option<String>),
    /// The name of the event whose data comes next.
    event: String,
    /// What to add to the server's times, which begin anew when it does.
    shift_ns: Option<i64>,
}

/// The samples of `gpusight serve`.
pub struct Remote {
    address: Address,
    token: Option<String>,
    catalog: Arc<Catalog>,
    link: Option<Link>,
    /// The last sample or mark of a gap, and when it came.
    last: Option<(Sample, Instant)>,
    is_cut_off: bool,
    notices: Vec<String>,
}

impl Remote {
    /// Asks the server what it has.
    pub fn connect(address: Address, token: Option<String>) -> Result<Self, Failure> {
        let catalog = Lines::get(&address, token.as_deref(), "/api/v1/catalog", &|| true).and_then(|mut lines| {
            serde_json::from_str(&lines.wait(&|| true)?)
                .ok()
                .and_then(|value| read_catalog(&value))
                .ok_or(Error::Foreign)
        });
        let catalog = Arc::new(catalog.map_err(|error| format!("cannot read from {address}: {error}"))?);
        Ok(Self { address, token, catalog, link: None, last: None, is_cut_off: false, notices: Vec::new() })
    }

    fn open(&self, wish: &Wish, control: &Control) -> Result<Link, Error> {
        let asked = (wish.period_ns, wish.sets.first().cloned());
        let set = asked.1.as_ref().map_or(String::new(), |set| format!("&set={}", encoded(set)));
        let target = format!("/api/v1/stream?period={}{set}", wish.period_ns as f64 / 1e9);
        Ok(Link {
            lines: Lines::get(&self.address, self.token.as_deref(), &target, &|| !control.wish().stop)?,
            asked,
            event: String::new(),
            shift_ns: None,
        })
    }

    /// The mark that samples are missing, unless that has been said, or none has come yet.
    fn gap(&mut self, why: String) -> Option<Sample> {
        match &mut self.last {
            Some((last, _)) if !last.is_gap => {
                *last = last.gap_after(why);
                Some(last.clone())
            }
            _ => {
                self.notices.push(why);
                None
            }
        }
    }

    /// Puts a sample on our own clock, which begins with the first.
    fn place(&mut self, mut sample: Sample) -> Option<Sample> {
        let since = self.last.as_ref().map(|(last, came)| (last.time_ns, came.elapsed().as_nanos() as i64));
        let own_time = since.map_or(sample.duration_ns, |(time, since)| time + since.max(1));
        sample.time_ns += *self.link.as_mut()?.shift_ns.get_or_insert(own_time - sample.time_ns);
        sample.time_ns = sample.time_ns.max(since.map_or(0, |since| since.0));
        if std::mem::take(&mut self.is_cut_off) {
            let missed = since.map_or(0, |since| since.1 - sample.duration_ns).max(0);
            self.notices.push(format!("reconnected to {}; {} are missing", self.address, duration(missed)));
        }
        sample.notices.splice(0..0, self.notices.drain(..));
        self.last = Some((sample.clone(), Instant::now()));
        Some(sample)
    }

    /// Takes one event. It gives a sample, or none, or ends the source.
    fn take(&mut self, event: &str, data: &str) -> Result<Option<Option<Sample>>, Error> {
        let data: Value = serde_json::from_str(data).map_err(|_| Error::Foreign)?;
        match event {
            "catalog" => {
                let catalog = read_catalog(&data).ok_or(Error::Foreign)?;
                let is_other = |old: &Gpu, new: &Gpu| {
                    old.id == new.id && (&old.driver, &old.address) != (&new.driver, &new.address)
                };
                if let Some(other) =
                    catalog.gpus.iter().find(|new| self.catalog.gpus.iter().any(|old| is_other(old, new)))
                {
                    return Err(Error::OtherGpu(other.id));
                }
                if catalog != *self.catalog {
                    self.catalog = Arc::new(catalog);
                }
            }
            "sample" => return Ok(self.place(read_sample(&data, &self.catalog).ok_or(Error::Foreign)?).map(Some)),
            "lost" => {
                let samples = counted(data["samples"].as_u64().unwrap_or(0) as usize, "sample");
                return Ok(self.gap(format!("{samples} were lost, since they were not read in time")).map(Some));
            }
            "notice" => self.notices.extend(data["text"].as_str().map(String::from)),
            "end" => return Ok(Some(None)),
            _ => {}
        }
        Ok(None)
    }

    /// Does a moment's work, which may give the result of [`Source::next`].
    fn step(&mut self, wish: &Wish, control: &Control) -> Result<Option<Option<Sample>>, Error> {
        self.link.take_if(|link| (link.asked.0, link.asked.1.as_ref()) != (wish.period_ns, wish.sets.first()));
        let Some(link) = &mut self.link else {
            self.link = Some(self.open(wish, control)?);
            return Ok(None);
        };
        match link.lines.poll()?.as_deref().and_then(|line| line.split_once(": ")) {
            Some(("event", name)) => link.event = name.into(),
            Some(("data", data)) => {
                let event = std::mem::take(&mut link.event);
                return self.take(&event, data);
            }
            _ => {}
        }
        Ok(None)
    }
}

impl Source for Remote {
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    fn next(&mut self, control: &Control) -> Result<Option<Sample>, Failure> {
        while let Some(wish) = Some(control.wish()).filter(|wish| !wish.stop) {
            match self.step(&wish, control) {
                Ok(Some(result)) => return Ok(result),
                Ok(None) => {}
                Err(Error::Unreachable(_) | Error::Refused(500.., _)) if self.is_cut_off => {
                    self.link = None;
                    control.wait(&wish, Instant::now() + RETRY_AFTER);
                }
                Err(Error::Unreachable(cause)) => {
                    (self.link, self.is_cut_off) = (None, true);
                    if let Some(gap) = self.gap(format!("lost {} ({cause}); trying again", self.address)) {
                        return Ok(Some(gap));
                    }
                }
                Err(error) => return Err(format!("cannot read from {}: {error}", self.address).into()),
            }
        }
        Ok(None)
    }
}
