//! `serve` and its clients.

use std::process::Command;

use serde_json::Value;

use crate::support::live::{Running, Served, cells, eventually};
use crate::support::{Run, Sandbox, list, number};

fn metric(server: &Served, name: &str) -> Option<f64> {
    let text = server.get("/metrics", "").2;
    text.lines()
        .find(|line| line.starts_with(&format!("gpusight_{name}")))
        .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
}

pub fn samples(events: impl Iterator<Item = (String, Value)>) -> impl Iterator<Item = Value> {
    events.filter(|event| event.0 == "sample").map(|event| event.1)
}

#[test]
fn a_client_logs_what_the_machine_itself_would() {
    let sandbox = Sandbox::new();
    sandbox.card(0, "amdgpu", "gpu_busy_percent=25\nhwmon/hwmon0/freq1_input=900000000");
    let server = sandbox.serve("--rootfs root");
    for ask in ["log -P 0.1 --samples 2 -c Name,GpuBusy,Power,CoreClock", "counters list -m Basic -f csv"] {
        let [local, remote] = ["--rootfs root".into(), format!("-H localhost:{}", server.port)]
            .map(|source| sandbox.run(&format!("{ask} {source}")).ok());
        assert_eq!((local.out, local.err), (remote.out, remote.err));
    }
    assert_eq!(
        ["gpu_busy_ratio", "core_clock_hertz", "power_watts"].map(|name| metric(&server, name)),
        [Some(0.25), Some(9e8), None]
    );
    for (target, status) in
        [("/api/v1/stream?period=1e-9", 400), ("/api/v1/stream?set=None", 404), ("/../Cargo.toml", 404)]
    {
        assert_eq!(server.get(target, "").0, status, "{target}");
    }
}

#[test]
fn all_clients_share_the_samples_each_at_its_own_period() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve("--fake -P 1000");
    let (quick, mut slow) = (samples(server.stream("period=0.02")), samples(server.stream("period=0.2")));
    let row = slow.nth(2).unwrap();
    let (end, length) = (number(&row["time_ns"]), number(&row["duration_ns"]));
    let parts: Vec<_> = quick
        .skip_while(|part| number(&part["time_ns"]) <= end - length)
        .take_while(|part| number(&part["time_ns"]) <= end)
        .collect();
    let work = |sample: &Value| {
        sample["gpus"][0]["sets"]["Basic"]["GpuBusy"].as_f64().unwrap() * sample["duration_ns"].as_f64().unwrap()
    };
    assert!(
        parts.len() > 1 && (parts.iter().map(work).sum::<f64>() / work(&row) - 1.0).abs() < 1e-9,
        "{row} of {}",
        parts.len()
    );
    drop(slow);
    eventually(|| (metric(&server, "streams") == Some(0.0)).then_some(()));
}

#[test]
fn a_slow_client_is_told_what_it_lost_and_delays_no_other() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve("--fake -P 0.001");
    let mut stalled = server.stream("period=0");
    let numbers: Vec<_> =
        samples(server.stream("period=0")).take(2500).map(|sample| number(&sample["sequence"])).collect();
    assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1));
    let mut before = 0;
    let lost = stalled.find(|(name, data)| {
        before = data["sequence"].as_i64().unwrap_or(before);
        name == "lost"
    });
    let missed = number(&lost.unwrap().1["samples"]);
    assert_eq!(number(&stalled.next().unwrap().1["sequence"]), before + missed + 1);
    assert!(metric(&server, "lost_samples_total").unwrap() >= missed as f64);
}

#[test]
fn a_log_outlives_its_server_and_shows_the_gap() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve("--fake");
    let port = server.port;
    let log = sandbox.start(&format!("log -p {port} -P 0.05 -f json -c Timestamp,GpuBusy"));
    let before = log.until(|_| true);
    drop(server);
    let gap = log.until(|row| row["GpuBusy"].is_null());
    let _server = Served::start(&mut sandbox.command(&format!("serve --fake --port {port}")));
    let after = log.until(|_| true);
    assert!(gap["Note"].as_str().unwrap().contains("trying again") && after["GpuBusy"].is_number());
    assert!([before, gap, after].map(|row| number(&row["Timestamp"])).is_sorted_by(|a, b| a < b));
    log.signal("INT");
    assert!(log.finish().ok().err.contains("reconnected"));
}

#[test]
fn a_log_ends_when_its_server_stands_still_or_has_another_gpu() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve("--fake");
    let port = server.port;
    let [timed, open] = [" --duration 3", ""].map(|end| sandbox.start(&format!("log -p {port} -P 0.05 -f json{end}")));
    [&timed, &open].iter().for_each(|log| drop(log.line()));
    server.process.signal("STOP");
    assert!(timed.finish().ok().err.contains("did not come in time"));
    drop(server);
    sandbox.card(0, "amdgpu", "");
    let _other = Served::start(&mut sandbox.command(&format!("serve --rootfs root --port {port}")));
    let ended = open.finish();
    assert!(ended.code == Some(1) && ended.err.contains("another GPU as number 0"), "{ended:?}");
}

#[test]
fn who_may_ask() {
    let sandbox = Sandbox::new();
    let open = sandbox.serve("--fake");
    for (headers, status) in [
        ("", 200),
        ("Host: other.invalid\r\n", 403),
        ("Origin: http://other.invalid\r\n", 403),
        ("Sec-Fetch-Site: cross-site\r\n", 403),
    ] {
        assert_eq!(open.get("/metrics", headers).0, status, "{headers}");
    }

    let wide = sandbox.serve("--fake --listen 0.0.0.0");
    let token = wide.url.split_once("?token=").unwrap().1;
    for route in ["/", "/metrics", "/api/v1/catalog", "/api/v1/snapshot", "/api/v1/stream"] {
        assert_eq!(
            [wide.get(route, "").0, wide.get(&format!("{route}?token={}", &token[1..]), "").0],
            [401; 2],
            "{route}"
        );
    }
    assert_eq!(wide.get("/metrics", &format!("Host: jetson\r\nAuthorization: Bearer {token}\r\n")).0, 200);
    let log = format!("log -p {} -P 0.05 --samples 1", wide.port);
    sandbox.run(&log).fails_with(&["token", "--token-file", "GPUSIGHT_TOKEN"]);
    Run::of(sandbox.command(&log).env("GPUSIGHT_TOKEN", token)).ok();

    sandbox.write("token", "a&b+c\n");
    let guarded = sandbox.serve("--fake --token-file token");
    assert_eq!([guarded.get("/?token=a%26b%2Bc", "").0, guarded.get("/", "").0], [200, 401]);
    sandbox.run(&format!("log -p {} -P 0.05 --samples 1 --token-file token", guarded.port)).ok();
    sandbox.write("token", "\n");
    sandbox.run("serve --fake --port 0 --token-file token").fails_with(&["token", "one word"]);

    // The other server's token is passed on, but never this one's.
    assert!(
        open.get("/?remoteHost=localhost&remotePort=81&token=t", "")
            .1
            .contains("location: http://localhost:81/?token=t\r")
    );
    assert!(wide.get(&format!("/?remotePort=81&token={token}"), "").1.contains("location: http://127.0.0.1:81/\r"));
    assert_eq!(open.get("/?remoteHost=a/b@c", "").0, 400);
}

#[test]
fn the_commands_processes_are_highlighted() {
    let sandbox = Sandbox::new();
    sandbox.card(0, "amdgpu", "");
    let server = Served::start(
        sandbox
            .command("serve --port 0 -P 0.05 --rootfs root -- /bin/sh -c")
            .arg("echo $$; until [ -e stop ]; do /bin/sleep 0.05; done; exit 4"),
    );
    let head = server.process.line();
    for (pid, parent, environment) in [
        (9_000_001, &*head, ""),
        (9_000_002, "9000001", ""),
        (9_000_003, "1", "A=1\0GPUSIGHT_FOLLOW=PORT\0"),
        (9_000_004, "1", "GPUSIGHT_FOLLOW=PORT0\0"),
    ] {
        sandbox.put(&format!("root/proc/{pid}/status"), format!("Name:\tx\nPPid:\t{parent}\n"));
        sandbox.put(&format!("root/proc/{pid}/environ"), environment.replace("PORT", &server.port.to_string()));
        sandbox.client(
            pid,
            "x",
            (3, "renderD128"),
            &format!("drm-driver: amdgpu\ndrm-client-id: {pid}\ndrm-memory-vram: 1 KiB\n"),
        );
    }
    let followed = eventually(|| {
        Some(Vec::from_iter(list(&server.snapshot()["gpus"][0]["processes"]).iter().map(|own| own["followed"] == true)))
            .filter(|all| all.len() == 4)
    });
    assert_eq!(followed, [true, true, true, false]);
    sandbox.write("stop", "");
    assert_eq!(server.process.finish().code, Some(4));
}

#[test]
fn a_dry_run_can_be_pasted() {
    let sandbox = Sandbox::new();
    let words = ["a b", "$HOME", "*", "it's", "", "two\nlines\x1b[2J"];
    let script = r#"printf '%s|' "$GPUSIGHT_FOLLOW" "$@" > ran"#;
    let printed =
        Run::of(sandbox.command("serve --port 81 --dry-run -- /bin/sh -c").args([script, "sh"]).args(words)).ok().out;
    assert!(!sandbox.path("ran").exists() && printed.contains("gdb --args /bin/sh") && !printed.contains('\x1b'));
    Running::start(Command::new("bash").current_dir(sandbox.path("")).args(["-c", &printed])).finish().ok();
    assert_eq!(sandbox.read("ran"), format!("81|{}|", words.join("|")).as_bytes());
}

#[test]
fn a_replay_keeps_serving_its_end() {
    let sandbox = Sandbox::new();
    sandbox.write("smi.csv", "utilization.gpu [%]\n1 %\n2 %\n");
    let server = sandbox.serve("--replay smi.csv --interval 10ms -P 0");
    eventually(|| (metric(&server, "gpu_busy_ratio") == Some(0.02)).then_some(()));
    assert_eq!(
        Vec::from_iter(server.stream("history=true").map(|event| event.0)),
        ["catalog", "sample", "sample", "end"]
    );
    assert_eq!(sandbox.run(&format!("log -p {} -c GpuBusy", server.port)).ok().out, "GpuBusy\n2\n");
}

#[test]
fn the_rows_of_a_command_cover_all_of_its_time() {
    let sandbox = Sandbox::new();
    let served = sandbox.serve("--fake -P 0.5");
    for _ in 0..2 {
        let rows = sandbox.run(&format!("log -p {} -c Duration -P 0.5 -- /bin/sleep 1.2", served.port)).rows();
        assert!(rows.iter().map(|row| cells(row, "Duration").parse::<i64>().unwrap()).sum::<i64>() >= 1_200_000_000);
    }
}
