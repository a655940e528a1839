//! `gpusight info`.

use crate::sample;
use crate::support::{MS, Sandbox, list};

#[test]
fn it_tells_why_there_are_no_kernels() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    for (sql, coverage, words) in [
        ("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL", "launches-without-work", "7 launch calls, but no GPU work"),
        ("DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE rowid > 2", "copies-only", "launched no kernel"),
        ("DROP TABLE CUPTI_ACTIVITY_KIND_MEMCPY", "calls-only", "2 CUDA calls"),
        ("DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME", "no-cuda", "no CUDA at all"),
    ] {
        sandbox.sql("t.sqlite", sql);
        let info = sandbox.run("info t --format json").json();
        assert_eq!(info["coverage"], coverage);
        assert!(list(&info["warnings"])[0].as_str().unwrap().contains(words), "{info}");
        assert!(["stats t", "plot t"].iter().all(|command| sandbox.run(command).ok().err.contains(words)));
    }
}

#[test]
fn any_table_may_be_absent() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    let database = rusqlite::Connection::open(sandbox.path("t.sqlite")).unwrap();
    let mut statement = database.prepare("SELECT name FROM sqlite_master").unwrap();
    for table in statement.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        sandbox.write("less.sqlite", sandbox.read("t.sqlite"));
        sandbox.sql("less.sqlite", &format!("DROP TABLE {table}"));
        let kernels = if table.ends_with("KERNEL") { 0 } else { 7 };
        assert_eq!(sandbox.run("info less --format json").json()["devices"][0]["kernels"], kernels, "{table}");
        crate::COMMANDS.iter().for_each(|command| drop(sandbox.run(&format!("{command} less")).ok()));
    }
}

#[test]
fn processes_that_each_see_one_gpu_are_not_added_up() {
    let sandbox = Sandbox::with(|script| (0..2).for_each(|_| script.kernel("k", 1, MS)));
    sandbox.sql(
        "t.sqlite",
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = 7 << 24 WHERE rowid = 2;
         CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
         INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (2, 0, 4242), (5, 0, 7)",
    );
    let info = sandbox.run("info t --format json").json();
    let found: Vec<_> = list(&info["devices"]).iter().map(|gpu| format!("{} {}", gpu["id"], gpu["kernels"])).collect();
    assert_eq!(found, ["2 1", "5 1"]);
}
