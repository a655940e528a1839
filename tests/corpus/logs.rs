//! Real logs of tegrastats and nvidia-smi, against a plain reading of their text.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::devices;
use crate::support::Sandbox;
use crate::support::live::{Row, cells};

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn replay(path: &Path, columns: &str) -> Vec<Row> {
    Sandbox::new().run_with(["log", "-P", "0", "-c", columns, "--replay", path.to_str().unwrap()]).rows()
}

#[track_caller]
fn assert_cell(row: &Row, name: &str, expected: Option<f64>, path: &Path) {
    let found = row[name].parse::<f64>().ok();
    let is_close = found.zip(expected).map_or(found == expected, |(a, b)| (a - b).abs() < 1e-5);
    assert!(is_close, "{name} is {found:?} and not {expected:?} in {}", path.display());
}

#[test]
fn every_line_of_every_tegrastats_log() {
    let patterns = [
        ("GpuBusy", r"GR3D_FREQ (\d+)%", 1.0),
        ("CoreClock", r"GR3D_FREQ \S*@\[?(\d+)", 1.0),
        ("MemoryBusy", r"EMC_FREQ (\d+)%", 1.0),
        ("MemoryClock", r"EMC_FREQ \d+%@(\d+)", 1.0),
        ("MemoryUsed", r"\bRAM (\d+)/", 1_048_576.0),
        ("MemoryTotal", r"\bRAM \d+/(\d+)", 1_048_576.0),
        ("Temperature", r" (?i:gpu)@([\d.]+)C", 1.0),
        ("Power", r" (?:POM_5V_GPU|VDD_SYS_GPU|VDD_GPU|GPU|VDD_CPU_GPU_CV|VDD_GPU_SOC) (\d+)(?:mW)?/", 1e-3),
        ("BoardPower", r" (?:POM_5V_IN|VDD_IN|VIN) (\d+)(?:mW)?/", 1e-3),
    ];
    let patterns = patterns.map(|(name, pattern, scale)| (name, Regex::new(pattern).unwrap(), scale));
    let (cores, columns) =
        (Regex::new(r"CPU \[(.*?)\]").unwrap(), patterns.iter().map(|pattern| pattern.0).collect::<Vec<_>>().join(","));
    let paths = files(&devices("jetson/tegrastats"));
    assert!(paths.len() >= 17);
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        let (lines, rows) = (
            Vec::from_iter(text.lines().filter(|line| line.contains("RAM"))),
            replay(&path, &format!("Timestamp,CpuBusy,{columns}")),
        );
        assert_eq!(rows.len(), lines.len(), "{}", path.display());
        let epoch = |line: &str| line.split_once("::").map(|(seconds, _)| seconds.parse::<f64>().unwrap());
        for (line, row) in lines.iter().zip(&rows) {
            for (name, pattern, scale) in &patterns {
                assert_cell(
                    row,
                    name,
                    pattern.captures(line).map(|found| found[1].parse::<f64>().unwrap() * scale),
                    &path,
                );
            }
            let loads: Vec<f64> = cores.captures(line).unwrap()[1]
                .split(',')
                .filter_map(|core| core.split_once('%')?.0.parse().ok())
                .collect();
            assert_cell(row, "CpuBusy", Some(loads.iter().sum::<f64>() / loads.len() as f64), &path);
            if let Some((now, first)) = epoch(line).zip(epoch(lines[0])) {
                assert!((row["Timestamp"].parse::<f64>().unwrap() / 1e9 - (now - first)).abs() < 1e-5);
            }
        }
    }
}

#[test]
fn what_a_board_lacks_is_empty() {
    let first =
        |name: &str, columns| cells(&replay(&devices(&format!("jetson/tegrastats/{name}.log")), columns)[0], columns);
    assert_eq!(first("thor-r38.4", "GpuBusy,CoreClock,Power,Utc"), "- 314 1.962 2026-04-21T15:50:52.000000Z");
    assert_eq!(first("thor-no-gpu-fields", "GpuBusy,CoreClock,Temperature,Power"), "- - - 0");
    // On this board GPU and CPU are the names of rails and of zones.
    assert_eq!(first("xavieragx_16gb-all", "Power_GPU,Power_CPU,Temperature_gpu,Temperature_cpu"), "0.463 1.236 31 32");
    let board = Sandbox::new()
        .run_with([
            "log",
            "-m",
            "Board",
            "--replay",
            devices("jetson/tegrastats/orinagx_32gb-all.log").to_str().unwrap(),
        ])
        .ok();
    assert!(board.out.contains("Temperature_tj") && !["cv0", "NC", "-256"].iter().any(|word| board.out.contains(word)));
}

#[test]
fn every_query_of_nvidia_smi() {
    let columns = [
        ("GpuBusy", "utilization.gpu [%]", 1.0),
        ("MemoryBusy", "utilization.memory [%]", 1.0),
        ("EncoderBusy", "utilization.encoder [%]", 1.0),
        ("MemoryUsed", "memory.used [MiB]", 1_048_576.0),
        ("MemoryTotal", "memory.total [MiB]", 1_048_576.0),
        ("Power", "power.draw [W]", 1.0),
        ("PowerLimit", "enforced.power.limit [W]", 1.0),
        ("Temperature", "temperature.gpu", 1.0),
        ("MemoryTemperature", "temperature.memory", 1.0),
        ("CoreClock", "clocks.current.graphics [MHz]", 1.0),
        ("MemoryClock", "clocks.current.memory [MHz]", 1.0),
        ("FanDuty", "fan.speed [%]", 1.0),
        ("PState", "pstate", 1.0),
        ("ThrottleReasons", "clocks_event_reasons.active", 1.0),
    ];
    let all =
        files(&devices("nvidia")).into_iter().flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    let paths: Vec<_> = all.filter(|path| path.to_str().unwrap().ends_with("query-gpu.csv")).collect();
    assert!(paths.len() >= 19);
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        let [names, values] = [0, 1].map(|line| Vec::from_iter(text.lines().nth(line).unwrap().split(", ")));
        let rows = replay(&path, &columns.map(|column| column.0).join(","));
        assert_eq!(rows.len(), 1);
        for (ours, theirs, scale) in columns {
            let cell =
                names.iter().position(|&name| name == theirs).map_or("", |at| values[at].split(' ').next().unwrap());
            let value = cell.strip_prefix("0x").map_or(cell.trim_start_matches('P').parse().ok(), |hex| {
                Some(u64::from_str_radix(hex, 16).unwrap() as f64)
            });
            assert_cell(&rows[0], ours, value.map(|value| value * scale), &path);
        }
    }
}

#[test]
fn every_log_is_plotted() {
    let sandbox = Sandbox::new();
    for path in files(&devices("jetson/tegrastats")).into_iter().chain([devices("nvidia/gb10-query-gpu.csv")]) {
        let written = sandbox.run_with(["plot", "--as", "svg", "-o", ".", path.to_str().unwrap()]).ok().out;
        let picture = String::from_utf8(sandbox.read(written.trim())).unwrap();
        assert!(
            written.ends_with("_telemetry.svg\n") && picture.contains("GPU 0") && !picture.contains("NaN"),
            "{written}"
        );
    }
}
