//! Captures of the kernel driver and logs of nvtrace, made up, in the commands that open them.

use std::fmt::Write;

use gpusight_formats::Recorder;
use gpusight_model::driver::{Call, Caller, DriverLog, Holder, Layer, Request, State, Wait};
use gpusight_model::live::Catalog;
use gpusight_model::{Interval, Script};
use serde_json::{Value, json};

use crate::COMMANDS;
use crate::support::{MS, Run, Sandbox, US, list, number};

/// 2026-01-01, in seconds.
const START: i64 = 1_767_225_600;
/// How far the wall clock of the nvtrace log is ahead of its monotonic one.
const AHEAD_US: i64 = START * 1_000_000 + 123;

/// Ten seconds of a game. So many of its seconds have a slow control, with an RPC of 9 ms, and a marker after it.
fn nvtrace(hitches: i64) -> String {
    let (mut log, mut rpcs) = (
        "Attaching 12 probes...\n[RPC:0] func:0x0 data:0x0 0x0 ts_start:0 ts_end:0, duration:0\n".to_owned(),
        Vec::new(),
    );
    for frame in 0..1000 {
        let is_hitch = frame % 100 == 50 && frame / 100 < hitches;
        let (start, us) = (
            12_000_000 + frame * 10_000 + frame * frame * frame % 907 / 2 + frame * frame % 397,
            if is_hitch { 9010 } else { 50 },
        );
        let (end, [bold, reset]) = (start + us, if is_hitch { ["\x1b[1;31m", "\x1b[0m"] } else { [""; 2] });
        let command = if is_hitch { 0x2080018d } else { 0x20800102 };
        writeln!(
            log,
            "{bold}[{}.{}][<my game>: ]:77] NV_ESC_RM_CONTROL (0x2a) {us}us{reset}",
            end / 1_000_000,
            end % 1_000_000
        )
        .unwrap();
        writeln!(
            log,
            "    \x1b[2mhClient=0xc1d00001, hObject=0x2, cmd={command:#x}, params=0x7ffd{frame}, status=0x0, \x1b[0m"
        )
        .unwrap();
        rpcs.push((command, AHEAD_US + start + 5, AHEAD_US + end - 5));
        if frame % 100 == 70 && frame / 100 < hitches {
            log += "[RUSD] perfCurrentPstate.currentPstate change: 0x1 -> 0x100\n\x1b[1;31m!!! POINT OF INTEREST !!!\x1b[0m\n";
            for (slot, (command, start, end)) in rpcs.iter().rev().take(128).enumerate() {
                writeln!(
                    log,
                    "[RPC:{slot}] func:0x4c data:{command:#x} 0x8 ts_start:{start} ts_end:{end}, duration:{}",
                    end - start
                )
                .unwrap();
            }
        }
    }
    log + "[22.5][Xorg:9] NV_ESC_RM_ALLOC (0x2b) 7us\n    hRoot=0x1, hClass=0x80, status=0x38, \n[22.9][Xorg:9] nvidia_open (0x0) 3us\n\
           [22.10][Xorg:9] UNKNWON (0xda) 1us\nStopped tracing..\n\
           \x20    ioctl |        cmd | count | total exec | max exec |\n\
           \x20 NV_ESC_RM_FREE | 0x00000000 |    40 |        400 |       12 |\n"
}

fn calls(summary: &Value) -> Value {
    list(&summary["calls"])
        .iter()
        .map(|call| json!([call["name"], call["count"], call["total_ns"], call["failed"]]))
        .collect()
}

#[test]
fn an_nvtrace_log_is_read_without_its_flaws_also_from_its_archive() {
    let sandbox = Sandbox::new();
    sandbox.write("bpftrace.log", nvtrace(3));
    let summary = sandbox.run("analyze bpftrace.log -f json").json();
    let expected = json!([
        ["NV2080_CTRL_CMD_GPU_GET_INFO_V2", 997, 997 * 50 * US, 0],
        ["NV2080_CTRL_CMD_GPU_GET_PIDS", 3, 3 * 9010 * US, 0],
        ["NV_ESC_RM_FREE", 40, 400 * US, 0],
        ["NV_ESC_RM_ALLOC NV01_DEVICE_0", 1, 7 * US, 0],
        ["nvidia_open", 1, 3 * US, 0],
        ["NV_ESC_WAIT_OPEN_COMPLETE", 1, US, 0],
    ]);
    assert_eq!(calls(&summary), expected);
    let headline = "3 of 3 marked hitches: `<my game>: ]` waited for 9.01 ms on the GPU's firmware, in `GSP_RM_CONTROL NV2080_CTRL_CMD_GPU_GET_PIDS`";
    assert_eq!(
        (&summary["headline"], &summary["lost"], &summary["warnings"]),
        (&json!(headline), &Value::Null, &json!([]))
    );
    // Its last line is ten microseconds after second 22.
    assert_eq!(
        (number(&summary["duration_ns"]), &summary["markers"][0]["states"][0]["values"]),
        (10_000_010 * US, &json!(["P8"]))
    );
    let start = number(&sandbox.run("info bpftrace.log -f json").json()["start_utc_ns"]);
    assert!((start - (AHEAD_US + 12_000_000) * US).abs() < 5 * US);

    sandbox.write("a-report.log", "not this");
    Run::of(sandbox.program("/bin/tar").env("PATH", "/bin").args([
        "-czf",
        "nvtrace-1.tar.gz",
        "a-report.log",
        "bpftrace.log",
    ]))
    .ok();
    assert_eq!(calls(&sandbox.run("analyze nvtrace-1.tar.gz -f json").json()), expected);
    COMMANDS.iter().for_each(|command| drop(sandbox.run(&format!("{command} nvtrace-1.tar.gz")).ok()));
    let whole = sandbox.read("nvtrace-1.tar.gz");
    sandbox.write("cut.tar.gz", &whole[..whole.len() - 6]);
    sandbox.run("analyze cut.tar.gz").fails_with(&["cut.tar.gz", "damaged"]);
    Run::of(sandbox.program("/bin/tar").args(["-cf", "other.tar", "a-report.log"])).ok();
    sandbox.run("analyze other.tar").fails_with(&["holds no recording"]);
}

#[test]
fn a_log_that_is_cut_short_gives_its_whole_lines_and_filters_narrow_it() {
    let (sandbox, log) = (Sandbox::new(), nvtrace(1));
    sandbox.write("cut.log", &log[..log.find("hClass=0x80").unwrap() + 10]);
    let summary = sandbox.run("analyze cut.log -f json").json();
    assert_eq!((&summary["calls"][2]["name"], list(&summary["warnings"]).len()), (&json!("NV_ESC_RM_ALLOC"), 1));
    let narrowed = sandbox.run("analyze cut.log --from 2s --to 3s --pid 77 -f json").json();
    assert_eq!(calls(&narrowed), json!([["NV2080_CTRL_CMD_GPU_GET_INFO_V2", 100, 5 * MS, 0]]));
}

#[test]
fn a_marker_of_nvtrace_in_a_long_silence_is_said_to_be_vague() {
    let sandbox = Sandbox::new();
    let call = |second| format!("[{second}.5][game:42] NV_ESC_RM_FREE (0x29) 9000us\n");
    sandbox.write("min.log", format!("{}!!! POINT OF INTEREST !!!\n{}", call(100), call(900)));
    assert!(sandbox.run("analyze min.log").ok().err.contains("no call follows 1 marker within a second"));
}

#[test]
fn captures_compare_by_their_time_in_stalls() {
    let sandbox = Sandbox::new();
    for hitches in [0, 1, 10] {
        sandbox.write(&format!("{hitches}.log"), nvtrace(hitches));
    }
    let verdict = |pair: &str| {
        let run = sandbox.run(&format!("diff {pair} -f json --fail-above 5 --html page.html"));
        let diff: Value = serde_json::from_str(&run.out).unwrap();
        (
            run.code.unwrap(),
            diff["verdict"].as_str().unwrap().to_owned(),
            diff["change_percent"].as_f64().map(f64::round),
        )
    };
    assert_eq!(verdict("0.log 10.log"), (3, "slower".into(), None));
    assert_eq!(verdict("10.log 1.log"), (0, "faster".into(), Some(-90.0)));
    assert_eq!(verdict("0.log 1.log"), (0, "same".into(), None));
    assert_eq!(verdict("0.log 0.log"), (0, "same".into(), Some(0.0)));
}

/// A run of 40 steps, of which every tenth has a `call` of 30 ms. Its capture of the driver began 2 s earlier, and has a
/// call of 29 ms within each of those, which waits for a lock if it `is_blocked`.
fn record(sandbox: &Sandbox, folder: &str, call: &str, is_blocked: bool, is_same_thread: bool) {
    let (mut script, mut slow) = (Script::new(1), Vec::new());
    for step in 0..40 {
        if step % 10 == 5 {
            slow.push(script.spend(0).end + 2000 * MS);
            script.call(call, 30 * MS);
        }
        script.kernel("work", 4096, 10 * MS);
        script.synchronise();
    }
    let (trace, export) = (script.finish(), format!("{folder}/report.sqlite"));
    sandbox.save(&export, &trace);
    sandbox.sql(
        &export,
        &format!("CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT {}000000000 AS utcEpochNs", START + 2),
    );

    let thread = trace.threads.values()[0];
    let caller = |pid, tid, name: &str| Caller { pid, tid, process: name.into(), thread: name.into(), is_own: false };
    let request = |name: &str| Request { module: "nvidia".into(), name: name.into(), ..Request::default() };
    let layers = vec![Layer { name: "nvidia".into(), is_active: true, detail: String::new() }];
    let times = slow.iter().map(|start| Interval::new(start + MS / 2, start + MS / 2 + 29 * MS));
    let holder = Some(Holder { caller: 1, request: Some(1), ns: 29 * MS });
    let log = DriverLog {
        state: State {
            start_utc_ns: Some(START * 1000 * MS),
            duration_ns: 9000 * MS,
            warn_ns: 2 * MS,
            events: 4,
            layers,
            ..State::default()
        },
        callers: vec![caller(thread.pid, thread.tid + u32::from(!is_same_thread), "app"), caller(1, 1, "monitor")],
        requests: vec![request("ASKED"), request("POLL")],
        calls: times.clone().map(|time| Call { time, caller: 0, request: 0, gpu: None }).collect(),
        waits: times
            .filter(|_| is_blocked)
            .map(|time| Wait { time, caller: 0, request: Some(0), is_gpu_lock: false, holder })
            .collect(),
        ..DriverLog::default()
    };
    let path = sandbox.path(&format!("{folder}/driver.gpusight"));
    Recorder::prepare(&path, &Catalog::default()).unwrap();
    let mut recorder = Recorder::open(&path).unwrap();
    recorder.add_driver(&log).unwrap();
    recorder.finish().unwrap();
}

#[test]
fn a_stall_of_the_launching_thread_in_a_gap_is_a_finding() {
    let sandbox = Sandbox::new();
    let found = |folder: &str, call, is_blocked, is_same_thread| {
        record(&sandbox, folder, call, is_blocked, is_same_thread);
        let analysis = sandbox.run(&format!("analyze {folder} -f json")).json();
        assert!((120..121).contains(&(number(&analysis["findings"][0]["cost_ns"]) / MS)), "{analysis:#}");
        analysis["findings"][0].clone()
    };
    let blocked = found("blocked", "cudaMalloc", true, true);
    assert_eq!(blocked["kind"], "driver-stall");
    assert_eq!(
        blocked["title"],
        "GPU idle for 120 ms in the kernel driver: `monitor` held the driver's lock while `app` waited"
    );
    assert!(blocked["evidence"].to_string().contains("`monitor` (pid 1) was in `POLL`"));
    assert_eq!(found("slow", "cudaMemGetInfo", false, true)["kind"], "driver-stall");
    assert_eq!(found("allocates", "cudaMalloc", false, true)["kind"], "idle");
    assert_eq!(found("elsewhere", "cudaMemGetInfo", true, false)["kind"], "idle");
    COMMANDS.iter().for_each(|command| drop(sandbox.run(&format!("{command} blocked")).ok()));
}

#[test]
fn a_recording_that_contradicts_itself_is_damaged() {
    for damage in [
        "UPDATE driver_calls SET thread = 2",
        "UPDATE driver_waits SET holder_request = -1",
        "DELETE FROM driver_requests WHERE id = 0",
        "UPDATE driver_calls SET duration_ns = -1",
        "UPDATE driver_waits SET start_ns = 9223372036854775807",
        "DROP TABLE markers",
    ] {
        let sandbox = Sandbox::new();
        record(&sandbox, "run", "call", true, true);
        sandbox.sql("run/driver.gpusight", damage);
        sandbox.run("analyze run/driver.gpusight").fails_with(&["driver.gpusight", "damaged"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn filters_of_nvtrace_that_cannot_be_met_are_refused() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(crate::support::BINARY, sandbox.path("nvtrace.sh")).unwrap();
    // `--help` ends it once the options before it are accepted.
    let code = |filter: &str| {
        Run::of(sandbox.program(sandbox.path("nvtrace.sh")).args([&format!("-DFILTER={filter}"), "--help"])).code
    };
    for good in ["true", r#"comm=="a b""#, r#"(comm != "a") && (comm != "b") && ($ctl == 0x2a || $ctl == 43)"#] {
        assert_eq!(code(good), Some(0), "{good}");
    }
    for bad in [
        "pid == 3",
        r#"comm=="a" || $ctl==1"#,
        r#"comm=="a" && comm=="b""#,
        "$ctl!=1 || $ctl!=2",
        r#"comm=="a" && $ctl==1 || $ctl==2"#,
    ] {
        assert_eq!(code(bad), Some(2), "{bad}");
    }
}
