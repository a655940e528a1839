//! Recordings and other tools' logs, replayed and read as traces.

use std::io::Write;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::live::{cells, eventually};
use crate::support::{Sandbox, list};

fn line(prefix: &str, load: u32) -> String {
    format!(
        "{prefix}RAM 1/4MB (lfb 1x4MB) CPU [10%@102,off,30%@102] GR3D_FREQ {load}%@[76,80] gpu@28.5C cv0@-256C VDD_IN 920mW/900mW\n"
    )
}

fn column(sandbox: &Sandbox, file: &str, columns: &str) -> Vec<String> {
    sandbox
        .run(&format!("log -P 0 -c {columns} --replay {file}"))
        .rows()
        .iter()
        .map(|row| cells(row, columns))
        .collect()
}

#[test]
fn a_recording_replays_as_what_was_recorded() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.log",
        [("03-04-2026 19:08:43 ", 5), ("03-04-2026 19:08:44 ", 70)].map(|(time, load)| line(time, load)).concat(),
    );
    sandbox.run("log --replay t.log -P 0 -o t.gpusight").ok();
    let all = "Timestamp,Utc,Duration,Name,GpuBusy,CoreClock,Power,Power_VDD_IN,CpuBusy";
    assert_eq!(column(&sandbox, "t.gpusight", all), column(&sandbox, "t.log", all));
    assert_eq!(
        column(&sandbox, "t.gpusight", all)[1],
        "1000000000 2026-03-04T19:08:44.000000Z 1000000000 Jetson 70 80 - 0.92 20"
    );
    let listed = |file: &str| sandbox.run(&format!("counters list --replay {file}")).ok().out;
    assert_eq!(listed("t.gpusight"), listed("t.log"));

    let database = rusqlite::Connection::open(sandbox.path("t.gpusight")).unwrap();
    let ask = |sql| database.query_row(sql, [], |row| row.get::<_, f64>(0)).unwrap();
    assert_eq!(
        [ask("PRAGMA application_id"), ask("PRAGMA user_version")],
        [f64::from(u32::from_be_bytes(*b"GPUS")), 1.0]
    );
    assert_eq!(
        ask("SELECT avg(value) FROM readings JOIN counters ON counters.id = counter WHERE name = 'GpuBusy'"),
        37.5
    );
    sandbox.sql("t.gpusight", "CREATE TABLE later (x); ALTER TABLE readings ADD COLUMN later");
    assert_eq!(column(&sandbox, "t.gpusight", "GpuBusy"), ["5", "70"]);
    sandbox.sql("t.gpusight", "PRAGMA user_version = 2");
    sandbox.run("info t.gpusight").fails_with(&["t.gpusight", "version 2", "update gpusight"]);
    sandbox.sql("t.gpusight", "PRAGMA user_version = 1; DROP TABLE readings");
    sandbox.run("info t.gpusight").fails_with(&["t.gpusight", "damaged"]);
}

#[test]
fn a_recording_can_be_read_as_it_grows_and_outlives_kill_9() {
    let sandbox = Sandbox::new();
    let log = sandbox.start("log --fake -P 0.01 -o run.gpusight");
    let counted = || {
        Some(sandbox.run("info run.gpusight -f json")).filter(|run| run.code == Some(0))?.json()["duration_ns"].as_i64()
    };
    eventually(|| counted().filter(|&ns| ns > 1_500_000_000));
    let killed = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    log.signal("KILL");
    assert_eq!(log.finish().code, None);
    let info = sandbox.run("info run.gpusight -f json").json();
    let last = Duration::from_nanos(info["start_utc_ns"].as_u64().unwrap() + info["duration_ns"].as_u64().unwrap());
    assert!(killed.saturating_sub(last) < Duration::from_secs(1) && info["made_up"] == true, "{info}");
    let process =
        &sandbox.run("counters list --replay run.gpusight -f json").json()["sample"]["gpus"][0]["processes"][0];
    assert_eq!(process["name"], "simulated-train");
}

#[test]
fn a_commit_that_was_cut_short_is_undone_in_a_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("t.log", line("", 5));
    sandbox.run("log --replay t.log -o t.gpusight").ok();
    let writer = rusqlite::Connection::open(sandbox.path("t.gpusight")).unwrap();
    writer.execute_batch("BEGIN; UPDATE readings SET value = 9").unwrap();
    writer.cache_flush().unwrap();
    let files = ["", "-journal"].map(|end| sandbox.read(&format!("t.gpusight{end}")));
    ["", "-journal"].iter().zip(&files).for_each(|(end, bytes)| sandbox.write(&format!("dead.gpusight{end}"), bytes));
    assert_eq!(column(&sandbox, "dead.gpusight", "GpuBusy"), ["5"]);
    assert_eq!(["", "-journal"].map(|end| sandbox.read(&format!("dead.gpusight{end}"))), files);
}

#[test]
fn the_trace_commands_read_logs() {
    let sandbox = Sandbox::new();
    let text = [10, 20, 60].map(|load| line("", load)).concat() + "half a li\n" + &line("", 90);
    sandbox.write("t.log", &text);
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(text.as_bytes()).unwrap();
    sandbox.write("p.log.gz", packed.finish().unwrap());

    let stats = sandbox.run("stats p.log.gz --interval 100ms --to 200ms -f json").json();
    let busy = json!({ "device": 0, "name": "GpuBusy", "unit": "%", "samples": 3, "min": 10.0, "mean": 30.0, "max": 60.0, "states": null });
    assert_eq!(
        (&stats["reports"][0]["rows"][0], &stats["warnings"]),
        (&busy, &json!(["skipped 1 line that could not be read, the first being line 4"]))
    );
    let info = sandbox.run("info t.log -f json").json();
    assert!(
        list(&info["warnings"])[1].as_str().unwrap().contains("--interval") && info["duration_ns"] == 3_000_000_000u64
    );
    assert_eq!(sandbox.run("plot t.log").ok().out, "t_telemetry.png\n");
    for command in
        ["analyze t.log", "report t.log", "export t.log --as perfetto -o t.pftrace", "export t.log --as parquet -o t"]
    {
        sandbox.run(command).ok();
    }
    sandbox.run("scrub t.log -o x").fails_with(&["t.log", "no captured environment"]);
    sandbox.play("t.sqlite", |_| {});
    sandbox.run("log --replay t.sqlite").fails_with(&["t.sqlite", "this is a trace"]);
}

#[test]
fn a_reading_counts_for_the_period_before_it() {
    let sandbox = Sandbox::new();
    let rows = [
        ("00.000", "100"),
        ("01.000", "300"),
        ("03.000", "300"),
        ("03.500", "[N/A]"),
        ("04.000", "10"),
        ("05.000", "10"),
    ];
    sandbox.write(
        "smi.csv",
        rows.iter().fold("timestamp, power.draw [W]\n".to_owned(), |text, (time, watts)| {
            text + &format!("2026/01/02 03:04:{time}, {watts}\n")
        }),
    );
    let mean = |filters: &str| {
        sandbox.run(&format!("stats smi.csv -f json{filters}")).json()["reports"][0]["rows"][0]["mean"]
            .as_f64()
            .unwrap()
    };
    assert_eq!(mean(""), (100.0 + 3.0 * 300.0 + 1.5 * 10.0) / 5.5);
    assert_eq!(mean(" --from 2.5s --to 4s"), (300.0 + 10.0) / 2.0);
    assert_eq!(sandbox.run("log --replay smi.csv -P 100 -c Power -N").ok().out, format!("{:.6}\n", mean("")));
}

#[test]
fn a_recording_is_not_replaced_while_it_is_written() {
    let sandbox = Sandbox::new();
    let _first = sandbox.start("log --fake -P 0.05 -o run.gpusight");
    eventually(|| (sandbox.run("log --replay run.gpusight").out.lines().count() > 1).then_some(()));
    let second = sandbox.run("log --fake --samples 1 -o run.gpusight");
    assert!(second.code == Some(1) && second.err.contains("is writing run.gpusight"), "{second:?}");
}

#[test]
fn nvidia_smi_as_people_save_it() {
    let sandbox = Sandbox::new();
    let clean = "timestamp, index, power.draw [W], utilization.gpu [%]\n2026/01/02 03:04:05.000, 1, 50.25 W, 10 %\n\
                 2026/01/02 03:04:05.001, 0, [N/A], 20 %\n2026/01/02 03:04:06.000, 1, 60.00 W, 30 %\n2026/01/02 03:04:06.001, 0, 5.00 W, 40 %\n";
    let (header, rows) = clean.split_once('\n').unwrap();
    let utf16 = format!("\u{feff}{}", clean.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 6] = [
        clean.into(),
        utf16,
        format!("{header}\n{}", rows.replace(" W", "").replace(" %", "")).into(),
        format!("My run\n\n{}\n;;;\n", clean.replace(", ", ";").replace("50.25", "50,25").to_uppercase()).into(),
        clean.replace("\n2026/01/02 03:04:06.000", &format!("\n{header}\n2026/01/02 03:04:06.000")).into(),
        format!("{clean}2026/01/02 03:04:07.000, 1, 60.00 W, 3").into(),
    ];
    for variant in variants {
        sandbox.write("smi.csv", &variant);
        let expected = ["0 0 - 20", "0 1 50.25 10", "1000000000 0 5 40", "1000000000 1 60 30"];
        assert_eq!(
            column(&sandbox, "smi.csv", "Timestamp,Gpu,Power,GpuBusy"),
            expected,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
    sandbox.write("smi.csv", "power.draw [W]\n251.50\n[GPU is lost]\n250.00\n2");
    let cut = sandbox.run("log --replay smi.csv -P 0 -c Gpu,Power -N").ok();
    assert!(
        cut.out == "0,251.5\n0,\n0,250\n" && cut.err.contains("being line 5") && cut.err.contains("[GPU is lost]"),
        "{cut:?}"
    );
    // Without an index, only the times tell that these are two GPUs.
    sandbox.write("smi.csv", clean.replace(" index,", "").replace(", 1,", ",").replace(", 0,", ","));
    assert_eq!(column(&sandbox, "smi.csv", "Gpu,GpuBusy"), ["0 10", "1 20", "0 30", "1 40"]);
    for (wrong, right, line) in [("01/02/2026", "2026/01/02", "line 2"), ("6O.00 W", "60.00 W", "line 4")] {
        sandbox.write("smi.csv", clean.replace(right, wrong));
        sandbox.run("log --replay smi.csv").fails_with(&["smi.csv", line, wrong]);
    }
}
