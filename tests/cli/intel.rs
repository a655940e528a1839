//! Intel's hardware counters, on the simulated GPU and on definitions and recordings that are made up here.

use crate::serve::samples;
use crate::support::live::cells;
use crate::support::{Sandbox, number};

const TIGER_LAKE: u32 = 0x9a49;

/// Definitions with one set, `Own`, of counters that are given as `name|units|equation`.
fn definitions(counters: &[&str]) -> String {
    let counter = |line: &&str| {
        let [name, units, equation] = line.split('|').collect::<Vec<_>>()[..] else { panic!() };
        let kind = if units == "percent" { "float" } else { "uint64" };
        format!(
            "<counter symbol_name='{name}' units='{units}' data_type='{kind}' equation='{equation}' description='d'/>\n"
        )
    };
    format!(
        "<metrics>\n<set chipset='TGLGT2' symbol_name='Own' hw_config_guid='g'>\n{}</set></metrics>",
        counters.iter().map(counter).collect::<String>()
    )
}

fn record(kind: u32, payload: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &[0; 2], &(payload.len() as u16 + 8).to_le_bytes(), payload].concat()
}

/// A report at this millisecond, in this context, with so many cycles and counts of A0 so far.
fn report(millisecond: u32, context: u32, cycles: u32, count: u32) -> Vec<u8> {
    let words =
        [1 << 19 | u32::from(context != 0) << 16, (millisecond * 1000).wrapping_sub(2500), context, cycles, count]
            .into_iter()
            .chain([0; 59]);
    record(1, &words.flat_map(u32::to_le_bytes).collect::<Vec<_>>())
}

fn recording(records: &[Vec<u8>]) -> Vec<u8> {
    let mut device: Vec<u8> =
        [1_000_000, 0, TIGER_LAKE, 0, 1, 2, 0, 0, 10].into_iter().flat_map(u32::to_le_bytes).chain(*b"Own").collect();
    device.resize(336, 0);
    let topology: Vec<u8> =
        [0u16, 1, 1, 8, 1, 1, 2, 1].into_iter().flat_map(u16::to_le_bytes).chain([1, 1, 0x0f, 0, 0, 0, 0, 0]).collect();
    [&[record(0x10000, &[1, 0, 0, 0, 0, 0, 0, 0]), record(0x10001, &device), record(0x10002, &topology)], records]
        .concat()
        .concat()
}

fn with_recording(records: &[Vec<u8>]) -> Sandbox {
    let sandbox = Sandbox::new();
    let counters = [
        "GPU_BUSY|percent|$Count 100 UMUL GPU_CLOCK 0 READ FDIV",
        "Count|events|A 0 READ",
        "XVE_ACTIVE|percent|$EuCoresTotalCount",
        "Banks|events|$Banks2 1 UADD",
        "Banks2|events|$L3BankTotalCount",
    ];
    sandbox.write("xml/any.xml", definitions(&counters));
    sandbox.write("r", recording(records));
    sandbox
}

fn replay(sandbox: &Sandbox, period: &str, columns: &str) -> Vec<String> {
    sandbox
        .run(&format!("log --replay r --definitions xml -P {period} -c {columns}"))
        .rows()
        .iter()
        .map(|row| cells(row, columns))
        .collect()
}

#[test]
fn gputops_own_example_runs_here_and_against_a_server() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve("--fake");
    for source in ["--fake".into(), format!("-p {}", server.port)] {
        sandbox
            .run(&format!("log -m RenderBasic -c Timestamp,EuActive -o eu-active-log.csv -P 0.1 --samples 3 {source}"))
            .ok();
        let rows = crate::support::parse_csv(str::from_utf8(&sandbox.read("eu-active-log.csv")).unwrap());
        assert!(rows.len() == 4 && rows[0] == ["Timestamp", "EuActive"], "{rows:?}");
        assert!(rows[1..].iter().all(|row| (1.0..80.0).contains(&row[1].parse::<f64>().unwrap())), "{rows:?}");
    }
    let table =
        sandbox.run("log --fake -m RenderBasic -c EuActive,GtiReadThroughput -f table -n -P 0.05 --samples 1").ok().out;
    assert_eq!(table.lines().nth(1).unwrap().split_whitespace().collect::<Vec<_>>(), ["%", "B", "per", "period"]);
}

#[test]
fn time_after_a_report_without_the_valid_bit_is_no_contexts() {
    let sandbox = with_recording(&[report(0, 7, 0, 0), report(1, 0, 100, 100), report(4, 7, 200, 100)]);
    assert_eq!(replay(&sandbox, "1", "Contexts"), ["0x7=25.0%"]);
}

#[test]
fn a_long_row_is_of_the_sums_and_no_mean_of_ratios() {
    let sandbox =
        with_recording(&[report(0, 7, 0, 0), report(1, 7, 100, 100), report(2, 9, 1000, 100), report(5, 9, 2000, 600)]);
    assert_eq!(
        replay(&sandbox, "0", "Timestamp,GpuBusy,Count,Contexts"),
        ["1000000 100 100 0x7=100.0%", "2000000 0 0 0x7=100.0%", "5000000 50 500 0x9=100.0%"]
    );
    // What needs an unknown variable is unavailable, even at one remove; and names of other generations work.
    assert_eq!(
        replay(&sandbox, "1", "GpuBusy,Count,Contexts,Banks,EuActive,XveActive"),
        ["30 600 0x7=40.0% 0x9=60.0% - 4 4"]
    );
    sandbox.run("log --replay r --definitions xml -o r.gpusight").ok();
    let first = &sandbox.run("log --replay r.gpusight -P 0 -c Count,Contexts").rows()[0];
    assert_eq!(cells(first, "Count,Contexts"), "100 0x7=100.0%");
    // 600 events in 5 ms, whatever the lengths of the samples.
    let rows = sandbox.run("stats r.gpusight -f csv").rows();
    assert_eq!(rows.iter().find(|row| row["name"] == "Own.Count/s").unwrap()["mean"], "120000");
    sandbox.run("plot r").fails_with(&["log --replay", ".gpusight"]);

    // So is a client's row, which the server makes of its shorter samples.
    let server = sandbox.serve("--fake -P 0.01 -m RenderBasic");
    let row = samples(server.stream("period=0.2")).nth(1).unwrap()["gpus"][0]["sets"]["RenderBasic"].take();
    let [cycles, ns, hertz] =
        ["GpuCoreClocks", "GpuTime", "AvgGpuCoreFrequency"].map(|name| row[name].as_f64().unwrap() as u128);
    assert!(ns > 50_000_000 && hertz == cycles * 1_000_000_000 / ns, "{row}");
}

#[test]
fn sampling_goes_on_after_a_loss_and_the_row_says_so() {
    let reports = [
        report(0, 1, 0, 0),
        record(2, &[]),
        report(2, 1, 10, 1),
        record(3, &[]),
        report(50, 1, 999, 999),
        report(51, 1, 1009, 1001),
        report(52, 1, 1019, 1004),
    ];
    let rows = replay(&with_recording(&reports), "0", "Timestamp,Count,Note");
    assert!(
        rows[0].starts_with("2000000 1 reports were lost")
            && rows[1].starts_with("51000000 2 a buffer of reports was lost"),
        "{rows:?}"
    );
    assert_eq!(rows[2..], ["52000000 3 -"]);
}

#[test]
fn a_cut_recording_gives_its_whole_rows_and_an_error() {
    let sandbox = with_recording(&[report(0, 1, 0, 0), report(1, 1, 10, 4), report(2, 1, 20, 9)]);
    let whole = sandbox.read("r");
    for (length, rows) in [(whole.len() - 1, "Count\n4\n"), (whole.len() - 260, "Count\n4\n"), (100, "")] {
        sandbox.write("r", &whole[..length]);
        for period in ["0", "1"] {
            let run = sandbox.run(&format!("log --replay r --definitions xml -P {period} -c Count"));
            assert!(
                run.code == Some(1) && run.out == rows && run.err.contains("r: the recording is truncated"),
                "{run:?}"
            );
        }
    }
    sandbox.write("r", recording(&[report(0, 1, 0, 0), record(1, &[1; 128])]));
    sandbox.run("log --replay r --definitions xml -c Count").fails_with(&["damaged", "128 bytes"]);
}

#[test]
fn malformed_definitions_are_named_and_not_stored() {
    let sandbox = with_recording(&[report(0, 1, 0, 0), report(1, 1, 10, 4)]);
    let good = definitions(&["One|events|1"]);
    let cases = [
        (good.replace("</set>", "</sit>"), "line 4"),
        (good.replace("</set></metrics>", ""), "ends before"),
        (good.replace(" equation='1'", ""), "line 3: the attribute equation is missing"),
        (definitions(&["Fine|events|$Two", "One|events|$Two 1 UADD", "Two|events|$One"]), "cyclic"),
        (
            definitions(&["One|events|A 0 READ UADD"]),
            "the equation of One is malformed: UADD has fewer than two operands",
        ),
    ];
    for (xml, words) in cases {
        sandbox.write("bad/oa-tglgt2.xml", xml);
        sandbox.run("log --replay r --definitions bad").fails_with(&[words]);
        let import = sandbox.run("counters import bad");
        assert!(
            import.code == Some(1) && import.err.contains("oa-tglgt2.xml") && import.err.contains(words),
            "{import:?}"
        );
        assert!(!sandbox.path(".local").exists());
    }
}

#[test]
fn without_definitions_basic_works_and_a_set_says_how_to_get_them() {
    let sandbox = with_recording(&[report(0, 1, 0, 0), report(1, 1, 10, 4)]);
    sandbox.tree("root/sys/class/drm/card0", "device/uevent=DRIVER=i915|PCI_ID=8086:9A49\ngt_act_freq_mhz=300");
    assert_eq!(sandbox.run("log --rootfs root -P 0.05 --samples 1 -c CoreClock").ok().out, "CoreClock\n300\n");
    let server = sandbox.serve("--rootfs root");
    for source in ["--rootfs root".into(), "--replay r".into(), format!("-p {}", server.port)] {
        sandbox.run(&format!("log -m RenderBasic {source}")).fails_with(&[
            "oa-tglgt2.xml",
            "curl -LO https://",
            "&& gpusight counters import igt-gpu-tools-",
        ]);
    }
    sandbox.run("counters import xml").ok();
    assert_eq!(sandbox.files(".local/share/gpusight/metrics/i915"), ["oa-tglgt2.0.xml"]);
    assert_eq!(sandbox.run("log --replay r -c Count").ok().out, "Count\n4\n");
}

#[test]
fn a_client_that_asks_for_another_set_switches_it_and_the_others_are_told() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve("--fake");
    let first = sandbox.start(&format!("log -p {} -P 0.05 -m RenderBasic -c PsThreads,Power -f json", server.port));
    assert!(number(&first.until(|_| true)["PsThreads"]) > 0);
    let second = sandbox.start(&format!("log -p {} -P 0.05 -m ComputeBasic -c CsThreads -f json", server.port));
    assert!(number(&second.until(|_| true)["CsThreads"]) > 0);
    assert!(first.until(|row| row["PsThreads"].is_null())["Power"].is_number());
    drop(second);
    first.until(|row| row["PsThreads"].is_number());
    first.signal("INT");
    assert!(first.finish().ok().err.contains("another client has switched GPU 0 to ComputeBasic"));
}
