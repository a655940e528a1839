//! What a report holds. How it behaves is tested in a browser.

use serde_json::Value;

use crate::sample;
use crate::support::{MS, Sandbox, US, list, number, report_data};

/// The start, the length and the count of every item of the first lane.
fn items(trace: &Value) -> Vec<[i64; 3]> {
    let column = |key: &str| list(&trace["events"]["lanes"][0][key]).iter().map(number).collect::<Vec<_>>();
    let (gaps, lengths, counts, mut end) = (column("gap"), column("length"), column("count"), 0);
    let item = |at: usize| {
        end += gaps[at] + lengths[at];
        [end - lengths[at], lengths[at], counts[at]]
    };
    (0..gaps.len()).map(item).collect()
}

#[test]
fn a_small_trace_is_in_it_whole() {
    let sandbox = Sandbox::with(|script| sample(script, 5000));
    sandbox.run("report t").ok();
    let trace = &report_data(&sandbox.read("t_report.html"))["traces"][0];
    let database = rusqlite::Connection::open(sandbox.path("t.sqlite")).unwrap();
    let mut statement = database.prepare("SELECT start, end - start FROM CUPTI_ACTIVITY_KIND_KERNEL").unwrap();
    let kernels = statement.query_map([], |row| Ok([row.get(0)?, row.get(1)?, 1])).unwrap();
    assert_eq!(items(trace), kernels.map(Result::unwrap).collect::<Vec<[i64; 3]>>());
    assert_eq!((&trace["detail"], list(&trace["pictures"]).len()), (&Value::Null, 5));

    sandbox.run("report t -o again.html").ok();
    assert!(sandbox.read("again.html") == sandbox.read("t_report.html"));
}

#[test]
fn a_large_trace_has_an_overview_and_detail_around_its_finding() {
    let sandbox = Sandbox::with(|script| script.kernel("k", 512, US));
    sandbox.sql(
        "t.sqlite",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1499999)
         INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, globalPid, demangledName)
         SELECT at, at + 49000 - abs(random() % 999), 0, 7, (SELECT globalPid FROM PROCESSES), 0
         FROM (SELECT i * 50000 + iif(i > 1200000, 5000000000, 0) AS at FROM n)",
    );
    sandbox.run("report t -o r.html").ok();
    assert!(sandbox.read("r.html").len() < 10_000_000);
    let trace = &report_data(&sandbox.read("r.html"))["traces"][0];
    let items = items(trace);
    assert_eq!(items.iter().map(|item| item[2]).sum::<i64>(), 1_500_000, "none is dropped");
    let near_the_gap: Vec<_> = items.iter().filter(|item| (59_000 * MS..66_000 * MS).contains(&item[0])).collect();
    assert!(
        near_the_gap.len() == 40_000 && trace["detail"].is_array() && items.len() < 800_000,
        "{}",
        near_the_gap.len()
    );
}

#[test]
fn no_number_of_names_or_lanes_makes_it_too_large() {
    let sandbox = Sandbox::with(|script| script.range("r", |script| script.kernel("k", 512, US)));
    sandbox.sql(
        "t.sqlite",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000)
         INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text)
         SELECT i * 1000, i * 1000 + iif(i % 2, 500, 4000000), 60, 1, hex(randomblob(800)) FROM n",
    );
    sandbox.run("report t t -o r.html").ok();
    assert!(sandbox.read("r.html").len() < 10_000_000);
    assert!(list(&report_data(&sandbox.read("r.html"))["traces"]).iter().all(|trace| trace["detail"].is_array()));
}

#[test]
fn no_output_replaces_its_input() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    let before = sandbox.read("t.sqlite");
    for command in ["report t", "export t --as perfetto", "scrub t"] {
        sandbox.run(&format!("{command} -o ./t.sqlite")).fails_with(&["the input itself"]);
    }
    assert_eq!(sandbox.run("diff t t --html t.sqlite").code, Some(1));
    assert!(sandbox.read("t.sqlite") == before);
}
