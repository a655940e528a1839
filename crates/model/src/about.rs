//! Facts about a capture as a whole.

/// Where a trace came from. It holds nothing of the captured environment.
#[derive(Clone, Debug, Default)]
pub struct About {
    /// The kind of file, in words.
    pub format: &'static str,
    /// The program that wrote the file.
    pub producer: Option<String>,
    /// Its version.
    pub producer_version: Option<String>,
    /// The version of the file's layout.
    pub schema_version: Option<String>,
    /// Which of our readers read it, where a format has several.
    pub reader: &'static str,
    /// The captured machine's system and processor, such as `Linux x86_64`.
    pub platform: Option<String>,
    /// The version of its GPU driver.
    pub driver_version: Option<String>,
    /// The newest CUDA that this driver supports.
    pub cuda_version: Option<String>,
    /// Time zero, in nanoseconds since 1970 (UTC).
    pub start_utc_ns: Option<i64>,
    /// The same since its machine's boot, for a trace without a date.
    pub start_boot_ns: Option<i64>,
    /// How long the capture ran.
    pub duration_ns: Option<i64>,
    /// Whether `gpusight demo` or `--fake` invented this trace.
    pub made_up: bool,
    /// Whether this kind of file has only sampled counters or the driver's calls, and never any GPU work.
    pub counters_only: bool,
    /// Whether counters that were sampled beside the trace have joined it.
    pub has_telemetry: bool,
    /// Whether it is made of several traces.
    pub is_merged: bool,
    /// The API of its calls.
    pub api: Api,
    /// What its ranges are called, if they are not NVTX's.
    pub range_noun: Option<&'static str>,
    /// The name of the ranges that its profiler puts around each step, with `#` for their number.
    pub step_range: Option<&'static str>,
    /// Whether nsys wrote it, which ends open ranges with the capture, and whose options advice may name.
    pub is_of_nsys: bool,
    /// Its number among the processes of a job.
    pub rank: Option<u32>,
    /// How many those are.
    pub world_size: Option<u32>,
    /// What bore on the run's speed, by the names in [`condition`](crate::condition).
    pub conditions: Vec<(String, String)>,
}

impl About {
    /// Such as `NVTX ranges`.
    pub fn ranges(&self) -> String {
        format!("{}s", self.range_noun.unwrap_or("NVTX range"))
    }
}

/// What a program calls to give a GPU work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Api {
    /// NVIDIA's.
    #[default]
    Cuda,
    /// AMD's.
    Hip,
}

impl Api {
    /// What its vendor calls a GPU's multiprocessor.
    pub fn multiprocessor(self) -> &'static str {
        if self == Self::Cuda { "SM" } else { "CU" }
    }

    /// Such as `CUDA calls`.
    pub fn calls(self) -> &'static str {
        if self == Self::Cuda { "CUDA calls" } else { "HIP calls" }
    }
}

/// A process that has events in the trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// Its name, without a folder.
    pub name: Option<String>,
}

/// Something that the profiler, or our reader, has to say about the data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The message. The profiler's are untrusted text.
    pub text: String,
    /// The process that it is about.
    pub pid: Option<u32>,
}

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Worth knowing, but no number here depends on it.
    Notice,
    /// Events of the host may be missing or wrong.
    HostDataSuspect,
    /// GPU work or CUDA calls may be missing or wrong.
    GpuDataSuspect,
}
