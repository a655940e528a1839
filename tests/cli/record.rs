//! What `record` refuses, and what it makes of traces that only a GPU would give. `real_nsys` has the rest.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use gpusight_model::Script;
use serde_json::json;

use crate::support::{BINARY, Run, Sandbox};

/// Its export is `t.sqlite`.
const NSYS: &str = r#"#!/bin/sh
case "$1 $2" in
--version*) echo version 2024.5.4.34 ;;
'profile --output='*) echo report >"${2#*=}.nsys-rep" ;;
export*) cp "$HOME/t.sqlite" "$5" ;;
esac"#;

fn record(play: impl FnOnce(&mut Script)) -> (Sandbox, Run) {
    let sandbox = Sandbox::with(play);
    sandbox.write("nsys", NSYS);
    set_permissions(sandbox.path("nsys"), Permissions::from_mode(0o755)).unwrap();
    let mut command = sandbox.program(BINARY);
    let run =
        Run::of(command.env("PATH", "/usr/bin:/bin").args("record --nsys ./nsys --scratch . -o run true".split(' ')));
    assert_eq!(sandbox.files(""), ["nsys", "run", "t.sqlite"], "{run:?}");
    (sandbox, run)
}

#[test]
fn a_run_ends_with_its_plots_and_findings() {
    let (sandbox, run) = record(|script| {
        script.kernel("first", 4096, 1_000_000);
        script.os_call("fsync", 50_000_000);
        script.kernel("second", 4096, 1_000_000);
    });
    assert!(run.ok().out.contains("OS call `fsync` [idle"));
    assert!(
        ["report_timeline.png", "report_summary.png", "report.html"]
            .iter()
            .all(|name| sandbox.path(&format!("run/{name}")).exists())
    );
}

#[test]
fn launches_without_work_are_a_failure_whose_trace_is_kept() {
    let (sandbox, run) = record(|script| script.call("cudaLaunchKernel", 5000));
    assert!(
        run.code == Some(1) && run.err.contains("launches but no GPU work") && run.err.contains("update nsys"),
        "{run:?}"
    );
    assert_eq!(sandbox.read("run/report.sqlite"), sandbox.read("t.sqlite"));
}

#[test]
fn record_refuses_what_could_do_harm() {
    let sandbox = Sandbox::new();
    for wrong in [
        "--host=-oProxyCommand=x",
        "--host=a@-b",
        "--host=a;b",
        "--env=A-B=1",
        "--env=TMPDIR=/a",
        "--duration=1.5s",
        "--nsys-arg=-ox",
    ] {
        assert_eq!(sandbox.run_with(["record", wrong, "true"]).code, Some(2), "{wrong}");
    }
    sandbox.write("earlier/report.sqlite", "");
    sandbox.run("record -o earlier true").fails_with(&["earlier exists", "overwritten"]);
    sandbox.run("record --resume earlier").fails_with(&["no unfinished run"]);
    let state = json!({ "folder": sandbox.path("earlier"), "conditions": [], "nsys_remedy": "", "oacis": false });
    sandbox.write("earlier/unfinished.json", state.to_string());
    sandbox.run("record --resume earlier").fails_with(&["damaged"]);
}
