//! `record` and `doctor` through the real sshd.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;

use crate::device::{Device, Kit};
use crate::support::live::{Running, eventually};
use crate::support::{BINARY, Run, Sandbox, installed, list};

const UNTIL_TOLD: &str = "./program; until [ -e go ]; do sleep 0.1; done; echo told >/dev/stdout";

/// Waits until the program has run.
fn started(command: &mut Command) -> Running {
    let running = Running::start(command.process_group(0));
    assert_eq!(running.line(), "what the program printed");
    running
}

/// As a terminal does it: to the whole group.
fn press_ctrl_c(running: &Running) {
    Run::of(Command::new("sh").args(["-c", &format!("kill -INT -{}", running.child.id())])).ok();
}

#[track_caller]
fn assert_ends(run: &Run, code: i32, words: &[&str]) {
    assert!(run.code == Some(code) && words.iter().all(|word| run.err.contains(word)), "{run:#?}");
}

#[test]
fn arguments_arrive_exactly_over_one_connection_that_asks_for_the_password_once() {
    let device = Device::with(Kit { files: &[("home/a b/file", b"")], ..Kit::default() });
    device.here.write("ask", "#!/bin/sh\necho asked >>asked; echo throwaway\n");
    Run::of(Command::new("chmod").arg("+x").arg(device.here.path("ask"))).ok();
    let words = ["two words", "", "$HOME", "*", "100%p %q{HOME}", "it's \"so\" \\", "a\nb", "--help", "`id`;é"];
    let options = ["--ssh-option=PubkeyAuthentication=no", "--workdir", "a b", "--env", "LIST=0,1 '$x'"];
    let mut command = device.record(&options, r#"../program >&2; printf '[%s]' "$PWD" "$LIST" "$0" "$@"; exit 7"#);
    let run =
        Run::of(command.args(words).env("SSH_ASKPASS", device.here.path("ask")).env("SSH_ASKPASS_REQUIRE", "force"));
    assert_ends(&run, 7, &["what the program printed", "no CUDA", "scrub"]);
    let expected = format!("[/home/ann/a b][0,1 '$x'][{}]", words.join("]["));
    assert!(run.out.starts_with(&format!("{expected}\n")) && !run.out.contains("==="), "{run:?}");
    assert_eq!((device.connections(), device.here.read("asked")), (1, b"asked\n".into()));
    assert_eq!(
        String::from_utf8(device.here.read("run/output.log")).unwrap().replace("what the program printed\n", ""),
        expected
    );
    device.assert_recorded();
}

#[test]
fn the_programs_status_is_ours_but_a_duration_is_no_failure() {
    for (options, line, code) in [
        (&[][..], "./program; kill -SEGV $$", 139),
        (&[], "./program; exit 255", 255),
        (&["--duration", "60s"], "./program; kill -TERM $$", 143),
        (&["--duration", "3s"], "./program; setsid sleep 500 & sleep 500", 0),
        (&["--duration", "3s"], "./program; trap 'exit 1' TERM; while :; do sleep 0.2; done", 0),
        (&[], "./program; mkdir -p $TMPDIR/locked/within; chmod 555 $TMPDIR/locked", 0),
        (&[], "(sleep 1; ./program) & exit 0", 0),
    ] {
        let device = Device::new();
        assert_ends(&Run::of(&mut device.record(options, line)), code, &[]);
        device.assert_recorded();
    }
}

#[test]
fn the_trace_is_of_the_program_alone() {
    let name = || {
        let device = Device::new();
        Run::of(&mut device.command("record", &["-o", "run", "./program", "2"])).ok();
        let info = Run::of(device.gpusight().args(["info", "run", "-f", "json"])).json();
        let pid = device.number("report.sqlite", "SELECT globalTid >> 24 & 0xffffff FROM NVTX_EVENTS");
        assert_eq!(Vec::from_iter(list(&info["processes"]).iter().map(|process| &process["pid"])), [pid]);
        info["processes"][0]["name"].clone()
    };
    // nsys looks the name up from outside. It misses a short program, and on a busy machine is now and then too early.
    assert!((0..6).any(|_| name() == "program"));
}

#[test]
fn two_quick_ctrl_cs_bring_the_report_home_even_from_a_program_that_ignores_them() {
    for line in ["./program; sleep 500", "trap '' INT TERM; setsid sleep 500 & ./program; sleep 500"] {
        let device = Device::new();
        let running = started(&mut device.record(&[], line));
        for _ in 0..2 {
            press_ctrl_c(&running);
            thread::sleep(Duration::from_millis(300));
        }
        thread::sleep(Duration::from_secs(if line.starts_with("trap") { 20 } else { 0 }));
        let run = running.finish();
        assert!(run.err.contains("stopping the capture") && matches!(run.code, Some(130 | 137)), "{run:#?}");
        assert_eq!(device.connections(), 1);
        device.assert_recorded();
    }
}

#[test]
fn a_cut_connection_loses_and_repeats_no_output() {
    let device = Device::new();
    let running = started(&mut device.record(&[], UNTIL_TOLD));
    device.cut();
    device.shell("touch go");
    let run = running.finish();
    assert_ends(&run, 0, &["was lost", "connected again"]);
    assert!(run.out.starts_with("told\n"), "{run:?}");
    assert_eq!(device.here.read("run/output.log"), b"what the program printed\ntold\n");
    device.assert_recorded();
}

#[test]
fn a_killed_client_is_resumed_and_a_damaged_copy_is_fetched_again() {
    let device = Device::new();
    let resume = || Run::of(device.gpusight().args(["record", "--resume", "run"]));
    let running = started(&mut device.record(&[], UNTIL_TOLD));
    resume().fails_with(&["another gpusight"]);
    drop(running);
    Run::of(&mut device.record(&[], "true")).fails_with(&["--resume run"]);
    device.shell("touch go");
    device.here.write("run/.report.sqlite.partial", "not how it begins");
    assert_ends(&resume(), 0, &[]);
    assert_eq!(device.here.read("run/output.log"), b"what the program printed\ntold\n");
    device.assert_recorded();
    resume().fails_with(&["is finished"]);
}

#[test]
fn a_killed_nsys_still_gives_its_report() {
    let device = Device::new();
    let running = started(&mut device.record(&[], "./program; sleep 500"));
    device.shell("kill -KILL $(cat /var/tmp/gpusight-*/nsys.pid)");
    assert_ends(&running.finish(), 137, &[]);
    device.assert_recorded();
}

#[test]
fn a_full_disk_is_refused_before_and_stops_the_capture_in_time_during() {
    let small = Device::with(Kit { disk: "20m", ..Kit::default() });
    Run::of(&mut small.record(&[], "true")).fails_with(&["are free in /var/tmp", "--scratch"]);
    assert_eq!(small.here.files(""), [""; 0]);

    let device = Device::with(Kit { disk: "120m", ..Kit::default() });
    let run = Run::of(&mut device.record(&[], "./program; head -c 100000000 /dev/zero >/var/tmp/data; sleep 500"));
    assert_ends(&run, 1, &["nearly full"]);
    device.shell("rm /var/tmp/data");
    device.assert_recorded();
}

#[test]
fn sudo_runs_nsys_as_root_and_the_program_as_the_user_with_her_variables() {
    let bashrc = b"export PATH=$HOME/venv:$PATH LD_LIBRARY_PATH=/her/libraries\n";
    let tool = b"#!/bin/sh\n./program >&2; echo $(id -un) $HOME $LD_LIBRARY_PATH $(stat -c %U /var/tmp/*/nsys.pid); sleep 500\n";
    let device = Device::with(Kit { files: &[("home/.bashrc", bashrc), ("home/venv/tool", tool)], ..Kit::default() });
    let running = Running::start(device.command("record", &["-o", "run", "--sudo", "tool"]).process_group(0));
    assert_eq!(running.line(), "ann /home/ann /her/libraries root");
    press_ctrl_c(&running);
    assert_ends(&running.finish(), 130, &[]);
    assert_eq!(device.shell("find . -user root"), "");
    device.assert_recorded();
}

#[test]
fn sudos_password_is_asked_on_the_terminal_and_never_for_oacis() {
    let device = Device::with(Kit { sudoers: "ann ALL=(ALL) ALL", ..Kit::default() });
    Run::of(&mut device.record(&["--sudo", "--oacis"], "true")).fails_with(&["NOPASSWD"]);
    for (password, code) in [("wrong", 1), ("throwaway", 0)] {
        let inner = device.record(&["--sudo"], "./program");
        let words =
            [inner.get_program()].into_iter().chain(inner.get_args()).map(|word| format!("'{}'", word.display()));
        let typed = format!(
            "(until grep -qs 'password for' screen; do sleep 0.1; done; sleep 0.5; echo {password}) | script -qefc \"$0\" screen"
        );
        let mut command = device.here.program("/bin/sh");
        let run = Run::of(command.env("PATH", "/usr/bin:/bin").args(["-c", &typed, &Vec::from_iter(words).join(" ")]));
        assert!(run.code == Some(code) && !run.out.contains(password), "{run:#?}");
        fs::remove_file(device.here.path("screen")).unwrap();
    }
    device.assert_recorded();
}

#[test]
fn each_failure_has_its_own_message_and_leaves_nothing() {
    let device = Device::new();
    for (arguments, words) in [
        (&["./absent"][..], &["./absent is no program"][..]),
        (&["--workdir", "absent", "true"], &["no folder absent"]),
        (&["--nsys", "absent", "true"], &["there is no absent"]),
        (&["--soc-metrics", "true"], &["--soc-metrics", "JetPack"]),
        (&["--trace", "nonsense", "true"], &["no report", "nsys said", "nonsense"]),
        (&["--nsys-arg=--capture-range=cudaProfilerApi", "./program"], &["never began"]),
        (&["--delay", "60", "sh", "-c", "exit 3"], &["never began", "status 3"]),
    ] {
        assert_ends(&Run::of(&mut device.command("record", arguments)), 1, words);
        device.assert_clean();
    }
    assert_eq!(device.here.files(""), ["gpusight-run-1", "gpusight-run-2", "gpusight-run-3"]);
    let planned = Run::of(&mut device.command("record", &["--dry-run", "--gpu-metrics", "touch", "a b"])).ok().out;
    assert!(planned.contains("--gpu-metrics-devices=all") && planned.ends_with(" touch 'a b'\n"), "{planned}");
    assert_eq!(device.shell("ls"), "program\n");
}

#[test]
fn without_its_importer_nsys_leaves_a_stream_which_comes_home() {
    let device = Device::new();
    let works: Value = Run::of(&mut device.command("doctor", &["-f", "json"])).json();
    assert_eq!((&works["can_record"], &works["nsys"][0]["has_importer"]), (&true.into(), &true.into()));

    device.shell("sudo mount -t tmpfs none /opt/nvidia/nsight-systems/1.0/linux-desktop-*");
    assert_ends(&Run::of(&mut device.record(&[], "./program")), 1, &["run/report.qdstrm", "QdstrmImporter"]);
    assert!(device.here.read("run/report.qdstrm").windows(6).take(64).any(|word| word == b"Stream"));
    let broken = Run::of(&mut device.command("doctor", &["-f", "json"]));
    let report: Value = serde_json::from_str(&broken.out).unwrap();
    assert_eq!((broken.code, &list(&report["checks"]).last().unwrap()["status"]), (Some(1), &"failed".into()));
    device.assert_clean();
}

/// The sampler's readings rise when the program begins, and must do so on the trace's clock.
fn assert_on_one_clock(device: &Device) {
    assert_ends(
        &Run::of(&mut device.record(&[], "sleep 1; touch /var/tmp/hot; ./program; sleep 1; rm /var/tmp/hot")),
        0,
        &["report_telemetry.png"],
    );
    let began = device.number(
        "report.sqlite",
        "SELECT utcEpochNs + min(start) FROM TARGET_INFO_SESSION_START_TIME, NVTX_EVENTS WHERE text = 'nap'",
    );
    let sql = "SELECT min(utc_ns) FROM samples s, readings r, counters c WHERE s.id = sample AND c.id = counter AND name = 'GpuBusy'";
    let rose = device.number("run.gpusight", &format!("{sql} AND value > 50"));
    assert!((rose - began).abs() < 900_000_000, "{rose} and {began}");
    device.assert_recorded();
}

#[test]
fn the_tegrastats_logs_of_the_corpus_join_the_trace() {
    for name in ["orinnx_16gb-all", "nano"] {
        let log =
            fs::read_to_string(installed("GPUSIGHT_TEST_CORPUS").join(format!("devices/jetson/tegrastats/{name}.log")))
                .unwrap();
        let lines: String =
            log.lines().take(200).map(|line| format!("{}\n", line.rsplit("::").next().unwrap())).collect();
        let tool = r#"#!/bin/sh
            while cat /home/ann/lines; do :; done 2>/dev/null | while read -r line; do
                load=1; [ ! -e /var/tmp/hot ] || load=99
                echo "$line" | sed "s/GR3D_FREQ [0-9]*/GR3D_FREQ $load/" || exit; sleep 0.1
            done"#;
        let files = [("bin/tegrastats", tool.as_bytes()), ("home/lines", lines.as_bytes())];
        assert_on_one_clock(&Device::with(Kit { files: &files, ..Kit::default() }));
    }
}

#[test]
fn nvidia_smis_times_are_right_in_any_zone() {
    let tool = r#"#!/bin/sh
        case $* in *-lms*) ;; *) echo 'A GPU, 590.1'; exit ;; esac
        echo 'timestamp, index, utilization.gpu [%]'
        while sleep 0.1; do date "+%Y/%m/%d %T.%3N, 0, $([ -e /var/tmp/hot ] && echo 99 || echo 1) %%"; done"#;
    let files = [("bin/nvidia-smi", tool.as_bytes()), ("home/.bashrc", b"export TZ=JST-9\n")];
    assert_on_one_clock(&Device::with(Kit { files: &files, ..Kit::default() }));
}

#[test]
fn a_simulator_is_recorded_here_and_its_folder_stays_small() {
    for version in ["GPUSIGHT_TEST_NSYS", "GPUSIGHT_TEST_OLD_NSYS"] {
        let (here, scratch) = (Sandbox::new(), Sandbox::new());
        here.write("simulator", "echo \"{\\\"seed\\\": $2}\" >_output.json");
        let mut command = here.program(BINARY);
        command.env("PATH", "/usr/bin:/bin").env("TMPDIR", scratch.path("")).env("HOME", "/nonexistent");
        Run::of(command.args(["record", "--oacis", "--nsys"]).arg(installed(version)).args([
            "sh",
            "simulator",
            "-0.5",
            "42",
        ]))
        .ok();
        let output: Value = serde_json::from_slice(&here.read("_output.json")).unwrap();
        assert_eq!((&output["seed"], &output["gpusight"]["gpus"]), (&42.into(), &0.into()));
        assert_eq!(
            Vec::from_iter(here.files("").into_iter().filter(|name| !name.ends_with(".png"))),
            ["_output.json", "gpusight_report.html", "simulator"]
        );
        eventually(|| scratch.files("").is_empty().then_some(()));
    }
}
