//! Finding, unpacking and caching traces, and where outputs go.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::sample;
use crate::support::{BINARY, Run, Sandbox, US, parse_csv};

const CACHE: &str = ".cache/gpusight/exports";

fn kernels(run: Run) -> serde_json::Value {
    run.json()["devices"][0]["kernels"].clone()
}

#[test]
fn a_trace_is_found_by_content_prefix_or_folder() {
    let sandbox = Sandbox::new();
    sandbox.play("my runs/a.b $x.sqlite", |script| sample(script, 7));
    sandbox.write("my runs/a.b $x", "the program that was profiled");
    sandbox.play("no ending", |script| sample(script, 7));
    for trace in ["my runs/a.b $x.sqlite", "my runs/a.b $x", "my runs", "no ending"] {
        assert_eq!(kernels(sandbox.run_with(["info", trace, "--format", "json"])), 7, "{trace}");
    }
    sandbox.run_with(["plot", "my runs/a.b $x"]).ok();
    let endings = ["", ".sqlite", "_memops.png", "_memory.png", "_steps.png", "_summary.png", "_timeline.png"];
    assert_eq!(sandbox.files("my runs"), endings.map(|ending| format!("a.b $x{ending}")));
}

#[test]
fn compressed_traces_are_cached_by_content_within_the_cap() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    let plain = sandbox.read("t.sqlite");
    let member = |part: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(part).unwrap();
        encoder.finish().unwrap()
    };
    sandbox.write("a.sqlite.gz", [member(&plain[..5000]), member(&plain[5000..])].concat());
    sandbox.write("copy", sandbox.read("a.sqlite.gz"));
    sandbox.write("b.sqlite.zst", zstd::encode_all(&plain[..], 3).unwrap());
    for (trace, entries) in [("a", 1), ("copy", 1), ("b", 2)] {
        assert_eq!(kernels(sandbox.run(&format!("info {trace} --format json"))), 7);
        assert_eq!(sandbox.files(CACHE).len(), entries);
    }
    assert_eq!(fs::metadata(sandbox.path(CACHE)).unwrap().mode() & 0o077, 0);

    for (launches, entries) in [(7000, 3), (7001, 1), (7002, 1)] {
        sandbox.play(&format!("{launches}"), |script| sample(script, launches));
        let plain = sandbox.read(&format!("{launches}"));
        assert!((500_000..850_000).contains(&plain.len()), "{}", plain.len());
        sandbox.write("big.zst", zstd::encode_all(&plain[..], 1).unwrap());
        let mut command = sandbox.program(BINARY);
        command.args(["info", "big.zst", "--format", "json"]).env("GPUSIGHT_CACHE_MB", "1");
        assert_eq!(kernels(Run::of(&mut command)), launches);
        assert_eq!(sandbox.files(CACHE).len(), entries);
    }
}

#[test]
fn a_file_in_wal_mode_is_read_whole_and_left_alone() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    sandbox.sql("t.sqlite", "PRAGMA journal_mode = WAL");
    assert_eq!(kernels(sandbox.run("info t --format json")), 7);
    assert_eq!(sandbox.files(""), ["t.sqlite"]);

    let writer = rusqlite::Connection::open(sandbox.path("t.sqlite")).unwrap();
    writer.execute_batch("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE rowid > 4").unwrap();
    let before = [sandbox.read("t.sqlite"), sandbox.read("t.sqlite-wal")];
    assert_eq!(kernels(sandbox.run("info t --format json")), 4);
    assert_eq!([sandbox.read("t.sqlite"), sandbox.read("t.sqlite-wal")], before);
}

#[test]
fn plots_of_a_read_only_folder_go_to_the_current_one() {
    let sandbox = Sandbox::new();
    sandbox.play("archive/t.sqlite", |script| sample(script, 7));
    Run::of(Command::new("cp").arg(BINARY).arg(sandbox.path("gpusight"))).ok();
    let set_mode = |name, mode| fs::set_permissions(sandbox.path(name), Permissions::from_mode(mode)).unwrap();
    set_mode("", 0o777);
    set_mode("archive", 0o555);
    let mut command = sandbox.program(sandbox.path("gpusight"));
    // No permission holds root back.
    if fs::metadata(sandbox.path("")).unwrap().uid() == 0 {
        command.uid(65534).gid(65534);
    }
    let run = Run::of(command.args(["plot", "archive/t"]));
    set_mode("archive", 0o755);
    assert!(run.ok().err.contains("read-only"));
    assert!(sandbox.path("t_timeline.png").exists());
    assert_eq!(sandbox.files("archive"), ["t.sqlite"]);
}

#[test]
fn a_closed_pipe_is_no_error_and_stops_no_plot() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    for command in crate::COMMANDS {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run =
            Run::of(sandbox.program(BINARY).args(command.split(' ')).arg("t").stdout(writer).stderr(Stdio::piped()));
        assert_eq!(run.ok().err, "");
    }
    assert!(sandbox.path("t_memory.png").exists());
}

#[test]
fn as_plot_profile_sh_it_writes_the_tables_too() {
    let sandbox = Sandbox::with(|script| {
        script.kernel("rare", 1, US);
        script.kernel("f(int, int)", 1, 500 * US);
    });
    symlink(BINARY, sandbox.path("plot_profile.sh")).unwrap();
    Run::of(sandbox.program(sandbox.path("plot_profile.sh")).arg("t")).ok();
    assert_eq!(
        parse_csv(&String::from_utf8(sandbox.read("t_timeline.csv")).unwrap()),
        [["start", "end", "kernel_name"], ["6000", "7000", "rare"], ["10000", "510000", "f(int, int)"]]
    );
    assert_eq!(sandbox.read("t_top_kernels.txt"), b"f(int, int)\n");
    assert!(sandbox.path("t_timeline.png").exists() && sandbox.path("t_summary.png").exists());
}

#[test]
fn the_demo_says_that_it_is_made_up_and_spares_a_real_trace() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        assert!(sandbox.run("demo -o d").ok().out.contains("made up"));
    }
    assert_eq!(sandbox.run("info d --format json").json()["made_up"], true);
    let sql = "SELECT count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = demangledName
               WHERE value LIKE '%softmax%' AND end - start BETWEEN 29 * 240000 AND 31 * 240000";
    let database = rusqlite::Connection::open(sandbox.path("d/demo.sqlite")).unwrap();
    assert_eq!(database.query_row(sql, [], |row| row.get(0)), Ok(3));

    sandbox.sql("d/demo.sqlite", "DELETE FROM META_DATA_EXPORT");
    sandbox.run("demo -o d").fails_with(&["not from an earlier demo"]);
}
