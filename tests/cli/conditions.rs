//! A trace with the conditions and counters of its run, and what OACIS gets of it.

use serde_json::{Value, json};

use crate::support::{BINARY, Run, Sandbox, list, number, report_data};

const MS: i64 = 1_000_000;
/// When the traces begin: 2026-01-01, 00:00:10 UTC.
const START: i64 = 1_767_225_610;

/// A folder as `record` leaves it: 100 steps of 50 ms, and a log that began 10 s before them.
fn record(sandbox: &Sandbox, folder: &str, log: impl Iterator<Item = String>, mode: &str) {
    let trace = format!("{folder}/report.sqlite");
    sandbox.play(&trace, |script| {
        for _ in 0..100 {
            script.range("step", |script| {
                script.kernel("work", 4096, 50 * MS);
                script.synchronise();
            });
        }
    });
    sandbox.sql(
        &trace,
        &format!(
            "CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT {START}000000000 AS utcEpochNs;
             ALTER TABLE TARGET_INFO_GPU ADD busLocation TEXT; UPDATE TARGET_INFO_GPU SET busLocation = '0000:8A:00.0'"
        ),
    );
    sandbox.write("log", log.map(|line| line + "\n").collect::<String>());
    sandbox.run(&format!("log --replay log -P 0 -o {folder}/run.gpusight")).ok();
    sandbox.sql(&format!("{folder}/run.gpusight"), &format!("INSERT INTO facts VALUES (NULL, 'power_mode', '{mode}')"));
}

/// `line` is given the tenths of a second, on the trace's clock, at which its period ends.
fn log(line: impl Fn(String, i64) -> String) -> impl Iterator<Item = String> {
    (0..200).map(move |at| line(format!("{}.{}", START - 10 + at / 10, at % 10), at - 100))
}

fn tegrastats(state: impl Fn(i64) -> (u32, u32)) -> impl Iterator<Item = String> {
    log(move |time, tenths| {
        let (load, clock) = state(tenths);
        let watts = if (1..=51).contains(&tenths) { 4 } else { 1 };
        format!(
            "{time}::RAM 1/2MB (lfb 1x4MB) CPU [1%@729] GR3D_FREQ {load}%@[{clock}] gpu@97C VDD_IN 10000mW/1mW VDD_GPU {watts}000mW/1mW"
        )
    })
}

fn throttling(sandbox: &Sandbox, folder: &str) -> Option<Value> {
    let analysis = sandbox.run(&format!("analyze {folder} -f json")).json();
    list(&analysis["findings"]).iter().find(|finding| finding["kind"] == "throttling").cloned()
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 0.01, "{value} is not {expected}");
}

#[test]
fn a_clock_that_falls_under_load_is_throttling_and_one_that_climbs_is_not() {
    let sandbox = Sandbox::new();
    record(&sandbox, "hot", tegrastats(|tenths| (99, if tenths > 30 { 750 } else { 1000 })), "MAXN");
    let found = throttling(&sandbox, "hot").unwrap();
    // A quarter of the last two seconds.
    assert_near(&found["cost_ns"], 500e6);
    assert_eq!(number(&found["start_ns"]), 3000 * MS);
    assert!(
        ["1000 MHz", "750 MHz", "97.0 °C"].iter().all(|word| found["evidence"].to_string().contains(word)),
        "{found}"
    );

    record(&sandbox, "climbs", tegrastats(|tenths| (99, if tenths > 30 { 1000 } else { 300 })), "MAXN");
    record(&sandbox, "rests", tegrastats(|tenths| if tenths > 30 { (60, 300) } else { (99, 1000) }), "MAXN");
    assert_eq!([throttling(&sandbox, "climbs"), throttling(&sandbox, "rests")], [None, None]);
}

#[test]
fn the_drivers_reasons_count_for_the_gpu_at_that_address_whatever_its_number() {
    let sandbox = Sandbox::new();
    for (folder, reasons) in [("capped", 4), ("chosen", 2)] {
        let header = "timestamp, index, pci.bus_id, clocks.current.sm [MHz], clocks_event_reasons.active".to_owned();
        let rows = log(|time, tenths| {
            let (clock, reasons) = if tenths > 40 { (1000, reasons) } else { (2000, 0) };
            format!(
                "{time}, 0, 00000000:07:00.0, 2000 MHz, 0x0\n{time}, 1, 00000000:8A:00.0, {clock} MHz, {reasons:#x}"
            )
        });
        record(&sandbox, folder, [header].into_iter().chain(rows), "none");
    }
    let found = throttling(&sandbox, "capped").unwrap();
    assert_near(&found["cost_ns"], 500e6);
    assert!(found["evidence"].to_string().contains("power-cap"));
    assert_eq!(throttling(&sandbox, "chosen"), None);
}

#[test]
fn a_run_has_its_energy_its_plot_and_its_conditions() {
    let sandbox = Sandbox::new();
    for (folder, mode) in [("a", "MAXN"), ("b", "15W")] {
        record(&sandbox, folder, tegrastats(|_| (99, 1000)), mode);
    }
    let steps = &sandbox.run("analyze a -f json").json()["steps"];
    assert_near(&steps["energy_joules"], 4.0 * 0.05);
    assert_near(&steps["board_energy_joules"], 10.0 * 0.05);
    assert!(sandbox.run("analyze a").ok().out.contains("200 mJ a step for the GPU"));
    assert_eq!(sandbox.run("info b -f json").json()["conditions"], json!({ "power_mode": "15W" }));
    assert!(sandbox.run("plot a --as svg").ok().out.contains("report_telemetry.svg"));
    sandbox.run("report a -o a.html").ok();
    assert!(
        ["power mode MAXN", "CoreClock", "200 mJ a step"]
            .iter()
            .all(|word| report_data(&sandbox.read("a.html")).to_string().contains(word))
    );
    let warnings = |pair: &str| sandbox.run(&format!("diff {pair} -f json")).json()["warnings"].clone();
    assert_eq!(
        (warnings("a b"), warnings("a a")),
        (json!(["the power mode differs: MAXN before, 15W after"]), json!([]))
    );

    sandbox.write("a/run.gpusight", "damaged");
    let without = sandbox.run("analyze a -f json");
    assert!(without.err.contains("run.gpusight is left out"));
    assert_eq!(without.json()["steps"]["energy_joules"], Value::Null);
}

#[test]
fn readings_that_end_early_leave_the_plot_whole_and_the_energy_unknown() {
    let sandbox = Sandbox::new();
    record(&sandbox, "a", tegrastats(|_| (99, 1000)).take(120), "MAXN");
    sandbox.run("plot a --as svg").ok();
    let picture = String::from_utf8(sandbox.read("a/report_telemetry.svg")).unwrap();
    assert!(picture.contains(">4.0 s<") || picture.contains(">4 s<"), "the axis ends with the readings");
    assert_eq!(sandbox.run("analyze a -f json").json()["steps"]["energy_joules"], Value::Null);
}

fn analyzer(sandbox: &Sandbox) -> Value {
    Run::of(sandbox.program(BINARY).args(["plot", "--oacis"])).ok();
    serde_json::from_slice(&sandbox.read("_output.json")).unwrap()
}

#[test]
fn an_analyzer_adds_the_same_keys_for_any_run_and_keeps_the_simulators_digits() {
    let (busy, idle) = (Sandbox::new(), Sandbox::new());
    record(&busy, "_input/trace", tegrastats(|_| (99, 1000)), "MAXN");
    busy.write("_output.json", r#"{"z": 0.10000000000000000001, "gpusight": 1, "a": 123456789012345678901234567890}"#);
    idle.play("_input/t.sqlite", |script| script.range("nothing", |_| {}));
    idle.write("_output.json", "[1, 2]");
    let [of_busy, of_idle] = [&busy, &idle].map(analyzer);
    assert!(
        busy.read("_output.json")
            .starts_with(b"{\n  \"z\": 0.10000000000000000001,\n  \"a\": 123456789012345678901234567890,")
    );
    assert_eq!(of_idle["result"], json!([1, 2]));
    let keys = |output: &Value| Vec::from_iter(output["gpusight"].as_object().unwrap().keys().cloned());
    assert_eq!(keys(&of_busy), keys(&of_idle));
    assert!(!keys(&of_busy).concat().contains('.'));
    assert_eq!(of_busy["gpusight"]["compute_ns"], 5000 * MS);
    assert!(
        ["gpusight_timeline.png", "gpusight_telemetry.png", "gpusight_report.html"]
            .iter()
            .all(|name| busy.path(name).exists())
    );
    assert_eq!(busy.files("_input/trace"), ["report.sqlite", "run.gpusight"]);

    idle.write("_output.json", "{\"energy\": NaN}");
    let refused = idle.run("plot --oacis");
    assert!(
        refused.code == Some(1)
            && refused.err.contains("not JSON")
            && idle.read("_output.json") == b"{\"energy\": NaN}"
    );
}

#[test]
fn an_analyzer_of_a_parameter_set_takes_the_median_of_its_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("_input/first/_stdout.txt", "");
    sandbox.run("plot --oacis").fails_with(&["no trace", "-o trace"]);
    for (run, ns) in [("first", 9 * MS), ("second", MS), ("third", 2 * MS)] {
        sandbox.play(&format!("_input/{run}/trace/report.sqlite"), |script| script.kernel("work", 1, ns));
    }
    let ours = &analyzer(&sandbox)["gpusight"];
    assert_eq!((number(&ours["runs"]), number(&ours["busy_ns"])), (3, 2 * MS));
}
