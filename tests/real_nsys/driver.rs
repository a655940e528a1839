//! `record --driver`, with /dev/null for the device.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::support::{BINARY, Run, Sandbox, list};
use crate::{nsys, program};

#[test]
fn the_programs_calls_lie_within_its_ranges() {
    let sandbox = Sandbox::new();
    sandbox.write("program", program());
    std::fs::set_permissions(sandbox.path("program"), PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = sandbox.program(BINARY);
    command
        .env("PATH", "/usr/bin:/bin")
        .args(["record", "-o", "run", "--driver", "--node", "/dev/null", "--nsys"])
        .arg(nsys());
    // Someone who has run sudo, and is not in the system's list, so that the program stays root's.
    Run::of(command.env("SUDO_UID", "61234").arg("./program")).ok();
    assert!(
        ["run", "run/driver.gpusight", "run/report.html"].iter().all(|name| sandbox
            .path(name)
            .metadata()
            .unwrap()
            .uid()
            == 61234)
    );

    let run = rusqlite::Connection::open(sandbox.path("run/report.sqlite")).unwrap();
    run.execute("ATTACH ? AS driver", [sandbox.path("run/driver.gpusight").to_str()]).unwrap();
    let sql = "SELECT count(*) FROM NVTX_EVENTS, TARGET_INFO_SESSION_START_TIME, about, driver_calls
        JOIN driver_threads t ON t.id = driver_calls.thread JOIN driver_requests r ON r.id = request
        WHERE key = 'start_utc_ns' AND number = 0x1234 AND tid = globalTid & 0xffffff
        AND value - utcEpochNs + start_ns BETWEEN start AND end";
    assert_eq!(run.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap(), 5);
    let stats = sandbox.run("stats run -r driver -f json").json();
    assert!(list(&stats["reports"][0]["rows"]).iter().any(|row| row["name"] == "ioctl 0x1234" && row["count"] == 5));
}
