//! `gpusight scrub`. The real nsys's own secrets are in its suite.

use crate::support::{MS, Sandbox};

#[test]
fn nothing_private_stays_in_any_table_or_unused_space() {
    let sandbox = Sandbox::with(|script| {
        script.range("load /home/annsmith/data on gpubox17", |script| script.kernel("annsmith::k", 1, MS));
        script.range("load /home/other/data on gpubox17", |_| {});
    });
    sandbox.sql(
        "t.sqlite",
        r"CREATE TABLE TARGET_INFO_SYSTEM_ENV (devStateName TEXT, name TEXT, value TEXT);
          INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('SECRET1@SECRET2', 'Hostname', 'gpubox17'),
              ('', 'ANewKey', 'USER=annsmith;API_KEY=SECRET3;X=SECRET4'), ('', 'CpuArchitecture', 'aarch64');
          INSERT INTO META_DATA_EXPORT VALUES ('EXPORT_USER', '5550123'), ('EXPORT_PARAM_INPUT_PATH', '/data/SECRET5');
          INSERT INTO StringIds VALUES (900, 'SECRET6 was printed'), (901, 'ANY=SECRET7'), (902, 'SECRET8-daemon');
          CREATE TABLE ProcessStreams (globalPid INTEGER, filenameId INTEGER, contentId INTEGER);
          INSERT INTO ProcessStreams VALUES (0, 900, 900);
          CREATE TABLE ThreadNames (nameId INTEGER, globalTid INTEGER); INSERT INTO ThreadNames VALUES (902, 77 << 24);
          CREATE TABLE DIAGNOSTIC_EVENT (severity INTEGER, text TEXT);
          INSERT INTO DIAGNOSTIC_EVENT VALUES (1, 'ran SECRET9'), (2, 'CUDA events lost, key SECRET3, C:\Users\SECRETA\x');
          CREATE TABLE payloads (data BLOB); INSERT INTO payloads VALUES (CAST(char(1) || 'SECRET3' AS BLOB));
          CREATE VIEW v AS SELECT 'SECRETB'; CREATE TRIGGER keep BEFORE DELETE ON StringIds BEGIN SELECT raise(IGNORE); END;
          CREATE TABLE gone (x); INSERT INTO gone VALUES (replace(hex(zeroblob(9000)), '00', 'SECRETC')); DROP TABLE gone;",
    );
    let before = sandbox.read("t.sqlite");
    assert!(String::from_utf8_lossy(&before).contains("SECRETC"));
    sandbox.run("scrub t -o s.sqlite").ok();
    let public = String::from_utf8_lossy(&sandbox.read("s.sqlite")).replace("annsmith::k", "");
    for private in ["SECRET", "annsmith", "gpubox17", "5550123"] {
        assert!(!public.contains(private), "{:?}", public.find(private).map(|at| &public[at..at + 8]));
    }
    assert!(sandbox.read("t.sqlite") == before && sandbox.files("") == ["s.sqlite", "t.sqlite"]);

    assert_eq!(sandbox.run("stats s --format csv").ok().out, sandbox.run("stats t --format csv").ok().out);
    let ranges = sandbox.run("stats s -r nvtx_sum --format csv").csv();
    assert_eq!([&ranges[1][9], &ranges[2][9]], [":load /home/user/data on host", ":load /home/user/data on host (2)"]);
    let info = sandbox.run("info s --format json").json();
    assert_eq!([&info["platform"], &info["processes"][0]["name"]], ["aarch64", "made-up-program"]);
    assert!(info["warnings"].to_string().contains("CUDA events lost"));
}

#[test]
fn other_formats_are_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("kineto.json", "\u{feff} {\"traceEvents\": []}");
    sandbox.write("rocprof.csv", "\"Kind\",\"Agent_Id\"\n");
    sandbox.sql("nvprof.db", "CREATE TABLE StringTable (x)");
    sandbox.sql("trace.rpd", "CREATE TABLE rocpd_op (x)");
    for (name, format) in
        [("kineto.json", "PyTorch"), ("rocprof.csv", "rocprofv3"), ("nvprof.db", "nvprof"), ("trace.rpd", "ROCm")]
    {
        sandbox.run(&format!("scrub {name} -o s.sqlite")).fails_with(&[name, format]);
    }
    assert!(!sandbox.path("s.sqlite").exists());
}
