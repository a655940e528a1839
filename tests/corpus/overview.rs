//! `info`, and what holds for all commands.

use std::fs;

use crate::support::{Sandbox, list, report_data};
use crate::{folder, path, query, run, traces};

const CANARY: &str = "do-not-publish";

#[test]
fn counts_and_busy_time_equal_plain_sql_through_the_page_reader() {
    let table = fs::read_to_string(folder("expected/devices.tsv")).unwrap();
    for trace in traces() {
        let info = run("info --format json", &trace).json();
        let line = |gpu: &serde_json::Value| {
            let keys = ["id", "kernels", "graphs", "copies", "memsets", "busy_ns", "span_ns"];
            format!("{trace}\t{}", keys.map(|key| gpu[key].to_string()).join("\t"))
        };
        let expected: Vec<_> = table.lines().filter(|line| line.starts_with(&format!("{trace}\t"))).collect();
        assert_eq!(list(&info["devices"]).iter().map(line).collect::<Vec<_>>(), expected);
        assert_eq!(info["reader"], "pages");
        for (key, rows) in [
            ("ranges", "NVTX_EVENTS WHERE eventType IN (59, 60, 70, 71)"),
            ("memory_events", "CUDA_GPU_MEMORY_USAGE_EVENTS"),
            ("metric_samples", "GPU_METRICS WHERE value >= 0"),
        ] {
            let count = query(&trace, &format!("SELECT count(*) FROM {rows}")).first().map_or(0, |row| row[0]);
            assert_eq!(info["counts"][key], count, "{trace} {key}");
        }
    }
}

#[test]
fn missing_data_is_explained() {
    assert!(run("info", "nokernels-y2020-nvtx-multiprocess").ok().out.contains("no CUDA at all"));
    let kernels = run("stats -r cuda_gpu_kern_sum", "jetson-orin-tensorrt-vlm").ok();
    assert!(kernels.err.contains("2.10 s in 127 CUDA graph launches"));
}

#[test]
fn every_command_takes_every_trace_and_none_shows_its_environment() {
    let mut with_canary = 0;
    for trace in traces() {
        with_canary += usize::from(String::from_utf8_lossy(&fs::read(path(&trace)).unwrap()).contains(CANARY));
        let sandbox = Sandbox::new();
        let file = path(&trace);
        let mut said = String::new();
        for command in [
            "info",
            "info --format json",
            "stats -r work,steps,gaps",
            "analyze --all",
            "plot -o . --as svg --tables",
            "plot -o .",
            "report -o r.html",
            "export --as perfetto -o p",
            "export --as parquet -o .",
            "scrub -o s.sqlite",
        ] {
            let run = sandbox.run_with(command.split(' ').chain(file.to_str())).ok();
            said += &(run.out + &run.err);
        }
        let has_work = !trace.starts_with("nokernels-y2020");
        assert_eq!(sandbox.path(&format!("{trace}_timeline.png")).exists(), has_work);
        sandbox.files("").iter().for_each(|name| said += &String::from_utf8_lossy(&sandbox.read(name)));
        said += &report_data(&sandbox.read("r.html")).to_string();
        assert!(!said.contains(CANARY), "{trace}");
    }
    assert!(with_canary > 10);
}
