//! What a rule reports.

use gpusight_model::Interval;

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is defined by the rule of its name")]
pub enum Kind {
    Idle,
    SlowLaunches,
    SlowStep,
    Drift,
    LaunchBound,
    CopyBound,
    PageableCopies,
    BlockingSync,
    AllocationChurn,
    MemoryGrowth,
    UnifiedMemory,
    SmallGrids,
    ExposedCommunication,
    Straggler,
    Throttling,
    DriverStall,
    SuspectData,
}

impl Kind {
    /// All of them.
    pub const ALL: [Self; 17] = [
        Self::Idle,
        Self::SlowLaunches,
        Self::SlowStep,
        Self::Drift,
        Self::LaunchBound,
        Self::CopyBound,
        Self::PageableCopies,
        Self::BlockingSync,
        Self::AllocationChurn,
        Self::MemoryGrowth,
        Self::UnifiedMemory,
        Self::SmallGrids,
        Self::ExposedCommunication,
        Self::Straggler,
        Self::Throttling,
        Self::DriverStall,
        Self::SuspectData,
    ];

    /// Its fixed name.
    pub fn key(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::SlowLaunches => "slow-launches",
            Self::SlowStep => "slow-step",
            Self::Drift => "drift",
            Self::LaunchBound => "launch-bound",
            Self::CopyBound => "copy-bound",
            Self::PageableCopies => "pageable-copies",
            Self::BlockingSync => "blocking-sync",
            Self::AllocationChurn => "allocation-churn",
            Self::MemoryGrowth => "memory-growth",
            Self::UnifiedMemory => "unified-memory",
            Self::SmallGrids => "small-grids",
            Self::ExposedCommunication => "exposed-communication",
            Self::Straggler => "straggler",
            Self::Throttling => "throttling",
            Self::DriverStall => "driver-stall",
            Self::SuspectData => "suspect-data",
        }
    }

    /// The kind with this name.
    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.key() == key)
    }

    /// Whether it says why the finding that includes it happens, as opposed to what follows from that one.
    pub fn is_cause(self) -> bool {
        self == Self::PageableCopies
    }

    /// Whether it is about GPU time. The others cost nothing, and are shown all the same.
    pub fn has_cost(self) -> bool {
        !matches!(self, Self::MemoryGrowth | Self::SuspectData)
    }
}

/// One thing that costs time, or that makes the numbers doubtful. Its texts hold names from the trace.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Which rule found it.
    pub kind: Kind,
    /// What is wrong, in a line.
    pub title: String,
    /// The most GPU time that fixing it could save. No other finding of its GPU is charged that time.
    pub cost_ns: i64,
    /// Where to look: its worst case, or all the time over which it is spread.
    pub window: Interval,
    /// What shows it.
    pub evidence: Vec<String>,
    /// What to do.
    pub advice: String,
    /// The full name of the kernel, call or range that it is about.
    pub subject: Option<String>,
    /// The GPUs that have it, with its cost on each. The first is the costliest, which the rest of this describes.
    pub devices: Vec<(u32, i64)>,
    /// Findings whose cost is part of this one's.
    pub includes: Vec<Finding>,
    /// The share of the span, in percent, below which it is not worth showing.
    pub(super) least_percent: f64,
    /// The findings that its cost may be part of, by kind and subject. It nests under the first that is shown.
    pub(super) part_of: Vec<Owner>,
}

/// A kind, and a subject unless any will do.
pub(super) type Owner = (Kind, Option<String>);

/// The bar for most findings.
pub(super) const NOTICEABLE: f64 = 1.0;
/// The bar for saying that a program is bound by something of which every program has a little.
pub(super) const BINDING: f64 = 5.0;

impl Finding {
    pub(super) fn new(kind: Kind, title: String, cost_ns: i64, window: Interval, advice: &str) -> Self {
        Self {
            kind,
            title,
            cost_ns,
            window,
            evidence: Vec::new(),
            advice: advice.into(),
            subject: None,
            devices: Vec::new(),
            includes: Vec::new(),
            least_percent: NOTICEABLE,
            part_of: Vec::new(),
        }
    }

    pub(super) fn with(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub(super) fn about(self, subject: &str) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    pub(super) fn shown_from(self, least_percent: f64) -> Self {
        Self { least_percent, ..self }
    }
}
