//! The sets of one GPU, of which one at a time is sampled.

use std::sync::Arc;

use gpusight_formats::oa::SetDefinition;
use gpusight_model::live::{Gpu, Readings, Reason, SECOND};

use super::accumulator::Period;
use super::program::{Program, Underflow};
use super::silicon::Silicon;
use crate::sensor::{Ask, Measured};

/// A stream that could not be opened is tried again so often, since another profiler may have let go.
const RETRY_NS: i64 = SECOND;

/// Reports as they come.
pub(super) trait Stream: Send {
    /// What was counted since the last call, and anything that makes it doubtful.
    fn take(&mut self, time_ns: i64) -> Result<(Period, Option<Reason>), Reason>;
}

/// Starts a set's stream.
pub(super) type Opener = Box<dyn FnMut(&SetDefinition, &Program) -> Result<Box<dyn Stream>, Reason> + Send>;

/// The set that is sampled.
struct Running {
    at: usize,
    stream: Result<Box<dyn Stream>, Reason>,
    tried_ns: i64,
}

pub(crate) struct Sampler {
    sets: Vec<(SetDefinition, Arc<Program>)>,
    open: Opener,
    running: Option<Running>,
}

impl Sampler {
    /// Adds the sets to `gpu`. Of two with one name the first counts, and one that is malformed is explained there.
    pub(super) fn new(definitions: Vec<SetDefinition>, silicon: &Silicon, open: Opener, gpu: &mut Gpu) -> Self {
        let mut sets = Vec::new();
        for definition in definitions {
            match gpu
                .set(&definition.name)
                .is_none()
                .then(|| Program::compile(&definition, silicon, Underflow::Unavailable))
            {
                Some(Ok(program)) => {
                    gpu.sets.push(program.set.clone());
                    sets.push((definition, Arc::new(program)));
                }
                Some(Err(why)) => gpu.missing_sets = gpu.missing_sets.take().or(Some(why)),
                None => {}
            }
        }
        gpu.topology = silicon.topology.clone();
        gpu.facts.extend(silicon.facts());
        Self { sets, open, running: None }
    }

    /// Adds the readings of the set that ran, and goes on with the one that is asked for.
    pub fn read(&mut self, ask: &Ask, measured: &mut Measured) {
        if let Some(Running { at, stream, .. }) = &mut self.running {
            let program = &self.sets[*at].1;
            match stream.as_mut().map_err(|why| why.clone()).and_then(|stream| stream.take(ask.time_ns)) {
                Ok((period, doubt)) => {
                    let (readings, contexts, loss) = program.read(&period);
                    measured.sets.push(readings);
                    (measured.contexts, measured.note) = (contexts, loss.or(doubt));
                }
                Err(why) => {
                    measured.sets.push(Readings::missing(&program.set, &why));
                    *stream = Err(why);
                }
            }
        }
        let wanted = ask.set.as_ref().and_then(|wanted| self.sets.iter().position(|set| set.0.name == wanted.name));
        // The hardware has room for one stream, so the old is closed first.
        self.running.take_if(|running| {
            Some(running.at) != wanted || running.stream.is_err() && ask.time_ns - running.tried_ns >= RETRY_NS
        });
        if let Some(at) = wanted.filter(|_| self.running.is_none()) {
            let (definition, program) = &self.sets[at];
            let stream =
                (self.open)(definition, program).and_then(|mut stream| stream.take(ask.time_ns).map(|_| stream));
            self.running = Some(Running { at, stream, tried_ns: ask.time_ns });
        }
    }
}
