//! Several traces as one job. Each is boiled down to a summary, here or on a cluster, and the rest works on those.

mod dask;
mod files;
pub mod findings;
pub mod page;
mod summary;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, bail};
use gpusight_analysis::ranks::{self, Rank, Ranks};
use gpusight_model::Progress;
use gpusight_model::units::{count, counted, duration};

pub use self::dask::Cluster;
pub use self::files::Files;
pub use self::summary::{Summary, Wish};
use crate::output::progress::ProgressBar;

/// A trace with GPU work.
pub struct Member {
    /// As the user gave it.
    pub path: PathBuf,
    pub rank: u32,
    pub summary: Summary,
}

impl Member {
    fn as_rank(&self) -> Rank<'_> {
        Rank { number: self.rank, timing: &self.summary.timing }
    }
}

/// A file that does not count.
pub struct LeftOut {
    pub path: PathBuf,
    pub rank: u32,
    pub why: String,
    /// Whether it can be read, and only lacks GPU work.
    pub is_whole: bool,
}

pub struct Job {
    /// In the order of their ranks.
    pub traces: Vec<Member>,
    pub left_out: Vec<LeftOut>,
    /// The traces of the same ranks from the profiler's other cycles.
    other_cycles: Vec<PathBuf>,
    /// The first and last of each run of ranks without a file.
    pub missing: Vec<[u32; 2]>,
    pub world_size: Option<u32>,
    pub ranks: Ranks,
}

/// A thread of its own takes one trace at a time. In a pool, one that waits for another would begin the next meanwhile.
fn summarize_here(paths: &[PathBuf], wish: &Wish<'_>, progress: &ProgressBar) -> Vec<Result<Summary>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&at| at < paths.len());
        Vec::from_iter(
            turns
                .map(|at| (at, Summary::of(&paths[at], wish, &gpusight_model::Silent)))
                .inspect(|_| progress.advance(1)),
        )
    };
    let mut all = thread::scope(|scope| {
        let threads = Vec::from_iter((0..rayon::current_num_threads().min(paths.len())).map(|_| scope.spawn(work)));
        Vec::from_iter(
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        )
    });
    all.sort_by_key(|done| done.0);
    all.into_iter().map(|done| done.1).collect()
}

impl Job {
    pub fn of(files: &Files, wish: &Wish<'_>, cluster: Option<&Cluster>) -> Result<Self> {
        let progress = ProgressBar::start();
        progress.begin("summarising", Some(files.traces.len() as u64));
        let summaries = match cluster {
            Some(cluster) => cluster.summarize(&files.traces, wish, &progress)?,
            None => summarize_here(&files.traces, wish, &progress),
        };
        progress.begin("comparing the ranks", None);
        let all = Vec::from_iter(files.traces.iter().zip(summaries));
        // A summary may have been given any name, but knows its trace's.
        let names = Vec::from_iter(all.iter().map(|(path, summary)| match summary {
            Ok(summary) if summary.was_stored => format!("{}/{}", path.display(), summary.name),
            _ => path.to_string_lossy().into(),
        }));
        let numbers = ranks::numbers(&Vec::from_iter(
            all.iter().zip(&names).map(|(file, name)| (file.1.as_ref().ok().and_then(|summary| summary.rank), &**name)),
        ));
        let (mut traces, mut left_out) = (Vec::new(), Vec::new());
        for ((path, summary), &rank) in all.into_iter().zip(&numbers) {
            match summary {
                Ok(summary) if !summary.timing.gpus.is_empty() => {
                    traces.push(Member { path: path.clone(), rank, summary })
                }
                Ok(_) => left_out.push(LeftOut {
                    path: path.clone(),
                    rank,
                    why: format!("{}: it has no GPU work", path.display()),
                    is_whole: true,
                }),
                Err(error) => {
                    left_out.push(LeftOut { path: path.clone(), rank, why: format!("{error:#}"), is_whole: false })
                }
            }
        }
        if traces.is_empty() {
            let why =
                left_out.first().map_or("they are recordings without GPU work; give one at a time", |first| &first.why);
            bail!("there is no rank among the {}: {why}", counted(files.traces.len() + files.beside.len(), "file"));
        }
        traces.sort_by(|a, b| (a.rank, &a.path).cmp(&(b.rank, &b.path)));
        let world_size = traces.iter().filter_map(|trace| trace.summary.world_size).max();
        let others = ranks::other_cycles(&Vec::from_iter(traces.iter().map(Member::as_rank)));
        let other_cycles = Vec::from_iter(others.iter().rev().map(|&at| traces.remove(at).path));
        let ranks = Ranks::of(&Vec::from_iter(traces.iter().map(Member::as_rank)));
        Ok(Self { missing: ranks::missing(&numbers, world_size), traces, left_out, other_cycles, world_size, ranks })
    }

    /// The trace of the GPU that is most late, if one stands out.
    pub fn straggler(&self) -> Option<(&Member, &ranks::Member)> {
        let member = &self.ranks.members[self.ranks.stragglers.first()?.member];
        Some((&self.traces[member.rank], member))
    }

    pub fn headline(&self) -> String {
        let all = counted(self.traces.len(), "rank");
        match self.ranks.stragglers.first() {
            Some(straggler) => straggler.title.clone(),
            None if self.ranks.exchanges.is_empty() => {
                format!("{all}, with no collective in common, so nothing shows who waits for whom")
            }
            None => match self.imbalance() {
                Some(imbalance) => format!("No one straggler among {all}, but {imbalance}"),
                None => format!("No straggler among {all}: none arrives much later than the others"),
            },
        }
    }

    /// How ranks wait for each other, if that takes a twentieth of their time.
    fn imbalance(&self) -> Option<String> {
        let members = self.ranks.members.iter().filter(|member| member.matched > 0);
        let (least, most) =
            members.clone().min_by_key(|member| member.wait_ns).zip(members.max_by_key(|member| member.wait_ns))?;
        let span = self.traces[most.rank].summary.timing.gpus[most.gpu].span.duration();
        let [short, long] = [least.wait_ns, most.wait_ns].map(duration);
        (most.wait_ns > span / 20).then(|| match least.wait_ns > most.wait_ns / 3 {
            true => format!("they take turns at being late, so each waits {short} to {long}"),
            false => format!(
                "their work is uneven: {} waits {long} for the others, and {} only {short}",
                most.name, least.name
            ),
        })
    }

    /// How the ranks were put on one clock.
    pub fn clock_phrase(&self) -> String {
        let is_dated = self.traces.iter().all(|trace| trace.summary.timing.start_utc_ns.is_some());
        let (clocks, first) = (&self.ranks.clocks, if is_dated { "by UTC" } else { "without dates" });
        let unchecked = clocks.iter().skip(1).filter(|clock| clock.uncertainty_ns.is_none()).count();
        let Some(uncertainty) = self.ranks.uncertainty_ns() else {
            return format!(
                "aligned {first}, which no collective has checked; times are rank {}'s",
                self.traces[0].rank
            );
        };
        let most = clocks.iter().map(|clock| clock.correction_ns.abs()).max().unwrap_or(0);
        let rest = if unchecked > 0 {
            format!(", but for {} without a match", counted(unchecked, "rank"))
        } else {
            String::new()
        };
        format!(
            "aligned {first}, then by the ends of collectives, which moved them by up to {}; uncertain by {}{rest}; times are rank {}'s",
            duration(most),
            duration(uncertainty),
            self.traces[0].rank
        )
    }

    pub fn collectives_phrase(&self) -> Option<String> {
        let sum = |part: fn(&ranks::Exchange) -> i64| {
            duration(self.ranks.exchanges.iter().map(part).fold(0, i64::saturating_add))
        };
        let all: usize =
            self.traces.iter().flat_map(|trace| &trace.summary.timing.gpus).map(|gpu| gpu.collectives.len()).sum();
        let alone = all - self.ranks.members.iter().map(|member| member.matched).sum::<usize>();
        let alone =
            if alone > 0 { format!("; {} of {} kernels match none", count(alone), count(all)) } else { String::new() };
        let matched: usize = self.ranks.exchanges.iter().map(|exchange| exchange.count).sum();
        let (wait, transfer) = (sum(|exchange| exchange.wait_ns), sum(|exchange| exchange.transfer_ns));
        (matched > 0).then(|| {
            format!(
                "{} matched; the mean rank waits {wait} for the last, and transfers for {transfer}{alone}",
                count(matched)
            )
        })
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings =
            Vec::from_iter(self.left_out.iter().map(
                |file| match self.traces.iter().any(|trace| trace.rank == file.rank) {
                    true => format!("a file is left out: {}", file.why),
                    false => format!("rank {} is left out: {}", file.rank, file.why),
                },
            ));
        warnings.extend(self.other_cycles.last().map(|path| {
            let (all, path) = (counted(self.other_cycles.len(), "earlier trace"), path.display());
            format!("this is the profiler's last cycle, without {all} of the same ranks, such as {path}; name those to see them")
        }));
        let size = self.world_size.map_or(String::new(), |size| format!(" of {size}"));
        let plural = if matches!(self.missing[..], [[first, last]] if first == last) { "" } else { "s" };
        let lacking = format!(
            "there is no trace of rank{plural} {}{size}; a straggler there would not be seen",
            ranks::runs(&self.missing)
        );
        warnings.extend((!self.missing.is_empty() && self.traces.len() + self.left_out.len() > 1).then_some(lacking));
        let name = |trace: &Member| trace.path.display().to_string();
        warnings.extend(self.ranks.apart.first().map(|&first| {
            let more = if self.ranks.apart.len() > 1 {
                format!(" and {} more do", self.ranks.apart.len() - 1)
            } else {
                " does".into()
            };
            format!(
                "{}{more} not overlap in time with the rest; to compare two runs, use `gpusight diff`",
                name(&self.traces[first])
            )
        }));
        let twins = self.traces.windows(2).find(|pair| pair[0].rank == pair[1].rank);
        warnings.extend(
            twins.map(|pair| format!("{} and {} are both rank {}", name(&pair[0]), name(&pair[1]), pair[0].rank)),
        );
        let is_cut = self.traces.iter().flat_map(|trace| &trace.summary.timing.gpus).find(|gpu| gpu.left_out > 0);
        warnings.extend(is_cut.map(|gpu| {
            format!(
                "only the first {} collectives of each GPU are compared; --from chooses later ones",
                count(gpu.collectives.len())
            )
        }));
        let mut own: Vec<(&str, Vec<u32>)> = Vec::new();
        for (text, rank) in self.traces.iter().flat_map(|trace| trace.summary.warnings().map(|text| (text, trace.rank)))
        {
            match own.iter_mut().find(|known| known.0 == text) {
                Some(known) => known.1.push(rank),
                None => own.push((text, vec![rank])),
            }
        }
        warnings
            .into_iter()
            .chain(own.into_iter().map(|(text, ranks)| format!("{}: {text}", ranks::phrase(&ranks))))
            .collect()
    }
}
