//! Reports that the real nsys records here, and the real nsys on what we write.

#[path = "../support/mod.rs"]
mod support;

mod device;
mod driver;
mod record;

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use support::{BINARY, Run, Sandbox, installed, parse_csv};

const CACHE: &str = ".cache/gpusight/exports";
const SECRET: &str = "a-secret-of-the-environment";

const USER: &str = "annsmith";

fn nsys() -> PathBuf {
    installed("GPUSIGHT_TEST_NSYS")
}

/// Runs a program with only the system's own on the `PATH`.
fn run(sandbox: &Sandbox, program: impl Into<PathBuf>, arguments: &[&str]) -> Run {
    Run::of(
        sandbox
            .program(program.into())
            .env("PATH", "/usr/bin:/bin")
            .env("TOKEN", SECRET)
            .env("USER", USER)
            .args(arguments),
    )
}

/// `program.c`, compiled.
fn program() -> &'static [u8] {
    static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let sandbox = Sandbox::new();
        let mut compile = Command::new("cc");
        compile.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_nsys/program.c"));
        compile.arg("-I").arg(nsys().with_file_name("nvtx/include"));
        Run::of(compile.args(["-ldl", "-o"]).arg(sandbox.path("program"))).ok();
        sandbox.read("program")
    });
    &PROGRAM
}

/// A folder with a fresh `my report.nsys-rep`.
fn with_report() -> Sandbox {
    static REPORT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let sandbox = Sandbox::new();
        sandbox.write("program", program());
        std::fs::set_permissions(sandbox.path("program"), PermissionsExt::from_mode(0o755)).unwrap();
        run(
            &sandbox,
            nsys(),
            &["profile", "-t", "nvtx,osrt", "-s", "none", "-o", "r", "./program", "--password=hunter2"],
        )
        .ok();
        sandbox.read("r.nsys-rep")
    });
    let sandbox = Sandbox::new();
    sandbox.write("my report.nsys-rep", &*REPORT);
    sandbox
}

fn with_nsys(sandbox: &Sandbox, program: PathBuf, arguments: &[&str]) -> Run {
    run(sandbox, BINARY, &[arguments, &["--nsys", program.to_str().unwrap()]].concat())
}

/// What `nsys stats` prints as CSV, after its messages.
fn their_report(sandbox: &Sandbox, trace: &str, report: &str) -> Vec<Vec<String>> {
    let force = format!("--force-export={}", trace.ends_with(".nsys-rep"));
    let rows =
        parse_csv(&run(sandbox, nsys(), &["stats", "-q", &force, "-r", report, "--format", "csv", trace]).ok().out);
    assert!(rows.len() > 1, "nsys skipped {report}");
    rows
}

#[test]
fn a_recorded_report_opens_and_then_needs_no_nsys() {
    let sandbox = with_report();
    let mut command = sandbox.program(BINARY);
    command.env("PATH", format!("{}:/usr/bin:/bin", nsys().parent().unwrap().display()));
    let info = Run::of(command.args(["info", "my report", "--format", "json"])).json();
    assert_eq!((&info["counts"]["ranges"], &info["coverage"]), (&5.into(), &"no-cuda".into()));
    assert!(!info.to_string().contains(SECRET));
    assert_eq!(sandbox.files(CACHE).len(), 1);
    assert!(!sandbox.path("my report.sqlite").exists());

    sandbox.write("renamed", sandbox.read("my report.nsys-rep"));
    for report in ["nvtx_sum", "osrt_sum"] {
        let ours = sandbox.run(&format!("stats renamed -r {report} --format csv")).csv();
        assert_eq!(ours, their_report(&sandbox, "my report.nsys-rep", report));
    }
}

#[test]
fn a_compressed_report_opens() {
    let sandbox = with_report();
    sandbox.write("r.nsys-rep.zst", zstd::encode_all(&sandbox.read("my report.nsys-rep")[..], 3).unwrap());
    assert_eq!(with_nsys(&sandbox, nsys(), &["info", "r", "--format", "json"]).json()["counts"]["ranges"], 5);
}

#[test]
fn a_failed_export_says_what_to_do_and_is_never_used() {
    let sandbox = with_report();
    let old = installed("GPUSIGHT_TEST_OLD_NSYS");
    with_nsys(&sandbox, old.clone(), &["info", "my report"]).fails_with(&["newer than", "2024.3", "--nsys"]);
    with_nsys(&sandbox, "/nonexistent".into(), &["info", "my report"]).fails_with(&["could not run"]);
    if gpusight_capture::installations().is_empty() {
        sandbox.run_with(["info", "my report"]).fails_with(&["Install Nsight Systems", "nsys export --type sqlite"]);
    }
    let whole = sandbox.read("my report.nsys-rep");
    sandbox.write("cut.nsys-rep", &whole[..whole.len() / 2]);
    with_nsys(&sandbox, nsys(), &["info", "cut"]).fails_with(&["cut.nsys-rep", "truncated or damaged"]);
    assert_eq!(sandbox.files(CACHE), [""; 0]);

    // The user's own failed export, which now lies beside the report.
    assert_ne!(run(&sandbox, old, &["export", "--type", "sqlite", "my report.nsys-rep"]).code, Some(0));
    sandbox.run_with(["info", "my report.sqlite"]).fails_with(&["remnant"]);
    assert!(with_nsys(&sandbox, nsys(), &["stats", "-r", "nvtx_sum", "my report"]).ok().out.contains("nap"));
}

#[test]
fn an_export_of_an_earlier_run_is_passed_over() {
    let sandbox = with_report();
    sandbox.play("my report.sqlite", |script| script.range("stale", |_| {}));
    let export = File::options().append(true).open(sandbox.path("my report.sqlite")).unwrap();
    export.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    let stats = with_nsys(&sandbox, nsys(), &["stats", "-r", "nvtx_sum", "my report"]).ok();
    assert!(stats.out.contains("nap") && stats.err.contains("older"), "{stats:?}");
}

#[test]
fn nsys_reads_the_demo_as_we_do() {
    let sandbox = Sandbox::new();
    sandbox.run("demo -o .").ok();
    for report in ["cuda_gpu_kern_sum", "cuda_api_sum", "cuda_gpu_mem_time_sum", "cuda_gpu_mem_size_sum"] {
        let ours = sandbox.run(&format!("stats demo.sqlite -r {report} --format csv")).csv();
        assert_eq!(ours, their_report(&sandbox, "demo.sqlite", report));
    }
}

#[test]
fn a_scrubbed_recording_has_nothing_private_and_the_same_statistics() {
    let sandbox = with_report();
    with_nsys(&sandbox, nsys(), &["scrub", "my report", "-o", "public.sqlite"]).ok();
    let export = sandbox.read(&format!("{CACHE}/{}", sandbox.files(CACHE)[0]));
    let [export, public] =
        [export, sandbox.read("public.sqlite")].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let home = sandbox.path("").to_str().unwrap().trim_end_matches('/').to_owned();
    for private in [SECRET, USER, "hunter2", "what the program printed", &home, "PATH=/usr/bin"] {
        assert!(export.contains(private) && !public.contains(private), "{private}");
    }
    for report in ["nvtx_sum", "osrt_sum"] {
        assert_eq!(
            their_report(&sandbox, "public.sqlite", report),
            their_report(&sandbox, "my report.nsys-rep", report)
        );
    }
}

#[test]
fn nsys_prints_the_same_for_the_scrubbed_corpus() {
    let corpus = installed("GPUSIGHT_TEST_CORPUS");
    for trace in [
        "jetson-orin-tensorrt-vlm",
        "v2020.3-rtx8000-cudf-nvtx",
        "v2022.2-a100-saxpy-mpi-rank0",
        "v2026.2-2gpu-2proc-sliced",
    ] {
        let (sandbox, traces) = (Sandbox::new(), corpus.join("traces"));
        sandbox.run_with(["scrub".into(), "-os.sqlite".into(), traces.join(format!("nsys/{trace}.sqlite"))]).ok();
        for report in ["cuda_gpu_kern_sum", "cuda_api_sum", "nvtx_sum"] {
            let Ok(expected) = std::fs::read_to_string(traces.join(format!("expected/{trace}/{report}.csv"))) else {
                continue;
            };
            assert!(their_report(&sandbox, "s.sqlite", report) == parse_csv(&expected), "{trace} {report}");
        }
    }
}
