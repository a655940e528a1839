//! `log`: its columns, formats and ends, and the command that it follows.

use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::support::live::{Running, Served, cells, eventually};
use crate::support::{BINARY, Run, Sandbox};

const LOG: &str =
    "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W], clocks_event_reasons.active
2026/01/02 03:04:05.000, 0, 10 %, 1536 MiB, [N/A], 0x4
2026/01/02 03:04:05.500, 0, 30 %, 1536 MiB, 50.00 W, 0x20
2026/01/02 03:04:06.000, 0, 99 %, 2 MiB, 70.25 W, 0x0
";

fn with_log() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("smi.csv", LOG);
    sandbox
}

#[test]
fn rows_in_each_format() {
    let (sandbox, ask) =
        (with_log(), "log --replay smi.csv -c Timestamp,GpuBusy,MemoryUsed,Power,Temperature,ThrottleReasons");
    let run = sandbox.run(ask).ok();
    assert_eq!(
        run.out,
        "Timestamp,GpuBusy,MemoryUsed,Power,Temperature,ThrottleReasons\n500000000,20,1610612736,50,,36\n1000000000,99,2097152,70.25,,0\n"
    );
    assert!(run.err.contains("Temperature unavailable: the log does not have it"), "{}", run.err);
    let words = |arguments: &str| {
        sandbox.run(&format!("{ask} {arguments}")).ok().out.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(words("-f table -N --samples 1"), "0.500 s 20.0% 1.61 GB 50.0 W - power-cap+thermal");
    assert!(words("-f table -n -M").contains("ns % B W °C flags 100 500000000 20 1610612736 50 - 36"));
    assert_eq!(
        words("-f json -P 0 --samples 1"),
        r#"{"schema":1,"Timestamp":0,"GpuBusy":10,"MemoryUsed":1610612736,"Power":null,"Temperature":null,"ThrottleReasons":4}"#
    );
    assert_eq!(words("-o out.csv"), "");
    assert_eq!(sandbox.read("out.csv"), run.out.as_bytes());
    assert_eq!(
        sandbox.run("log --replay smi.csv -P 0 --duration 1 -c Utc").ok().out,
        "Utc\n2026-01-02T03:04:05.000000Z\n2026-01-02T03:04:05.500000Z\n"
    );
}

#[test]
fn a_wrong_name_fails_with_the_nearest_and_spares_the_output() {
    let sandbox = with_log();
    sandbox.write("out.csv", "earlier");
    for (arguments, words) in [
        ("-c Timestamp,Temprature", "did you mean Temperature?"),
        ("-m Basik", "did you mean Basic?"),
        ("--device 3", "no GPU 3"),
        ("-c EuActive", "add -m RenderBasic"),
    ] {
        let run = sandbox.run(&format!("log --fake -o out.csv {arguments}"));
        assert!(run.code == Some(1) && run.err.contains(words), "{run:?}");
    }
    assert_eq!(sandbox.run("log --replay smi.csv -o smi.csv").code, Some(1));
    assert_eq!((sandbox.read("out.csv"), sandbox.read("smi.csv")), (b"earlier".into(), LOG.into()));
    for wrong in
        ["--fake -P 0", "--fake -P nan", "--fake --samples 0", "--fake -H localhost", "--replay smi.csv -- true"]
    {
        assert_eq!(sandbox.run(&format!("log {wrong}")).code, Some(2), "{wrong}");
    }
    assert!(sandbox.run("log --fake -m list").ok().out.contains("Basic"));
    assert!(sandbox.run("log --fake -c list").ok().out.contains("The clock of the cores"));
}

#[test]
fn several_gpus_get_a_column() {
    let sandbox = Sandbox::new();
    (0..2).for_each(|card| drop(sandbox.card(card, "amdgpu", &format!("gpu_busy_percent={card}5"))));
    let ask = "log --rootfs root -P 0.05 --samples 2 -c GpuBusy";
    assert_eq!(sandbox.run(ask).ok().out, "Gpu,GpuBusy\n0,5\n1,15\n0,5\n1,15\n");
    assert_eq!(sandbox.run(&format!("{ask} --device 1")).ok().out, "GpuBusy\n15\n15\n");
}

#[test]
fn a_gpu_that_comes_later_is_logged_if_a_column_tells_it() {
    let sandbox = Sandbox::new();
    sandbox.card(0, "amdgpu", "gpu_busy_percent=5");
    let [told, untold] = ["Gpu,GpuBusy", "GpuBusy"]
        .map(|columns| sandbox.start(&format!("log --rootfs root -P 0.05 -f json -c {columns}")));
    [&told, &untold].iter().for_each(|log| drop(log.line()));
    sandbox.card(1, "amdgpu", "gpu_busy_percent=15");
    told.until(|row| row["Gpu"] == 1 && row["GpuBusy"] == 15);
    (0..130).for_each(|_| assert_eq!(untold.until(|_| true)["GpuBusy"], 5));
    untold.signal("TERM");
    assert!(untold.finish().err.contains("has appeared, and is not logged"));
}

#[test]
fn a_stall_is_one_long_row_and_no_burst() {
    let sandbox = Sandbox::new();
    let log = sandbox.start("log --fake -P 0.3 -f json -c Timestamp,Duration");
    log.line();
    log.signal("STOP");
    std::thread::sleep(std::time::Duration::from_secs(2));
    log.signal("CONT");
    let long = log.until(|row| row["Duration"].as_i64() > Some(1_500_000_000));
    let fourth = &[(); 4].map(|()| log.until(|_| true))[3];
    assert!(fourth["Timestamp"].as_i64().unwrap() - long["Timestamp"].as_i64().unwrap() > 750_000_000);
    log.signal("TERM");
    assert!(log.finish().ok().err.contains("stood still"));
}

#[test]
fn it_ends_by_time_by_signal_or_when_nobody_reads() {
    let sandbox = Sandbox::new();
    let rows = sandbox.run("log --fake -P 0.1 --duration 500ms").rows();
    assert!((1..=5).contains(&rows.len()) && cells(&rows[0], "Gpu,MemoryTotal,Note") == "0 25769803776 -");
    for signal in ["INT", "TERM"] {
        let log = sandbox.start("log --fake -P 0.05 -f json");
        assert_eq!(log.until(|_| true)["simulated"], true);
        log.signal(signal);
        log.finish().ok();
    }
    let mut unread =
        sandbox.command("log --fake -P 0.05").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(unread.stdout.take());
    assert!(eventually(|| unread.try_wait().unwrap()).success());
}

#[test]
fn a_command_keeps_its_status_and_its_output_stays_out_of_the_rows() {
    let sandbox = Sandbox::new();
    let follow = |arguments: &str, script: &str| {
        Run::of(sandbox.command(&format!("log --fake {arguments} -- /bin/sh -c")).arg(script))
    };
    // The period is cut short, so that even a quick command has a row.
    let run = follow("-P 1000 -c GpuBusy", "echo said; exit 7");
    assert_eq!((run.code, run.out.lines().count(), run.err.contains("said\n")), (Some(7), 2, true), "{run:?}");
    assert_eq!(follow("-O said.txt", "echo said; kill -9 $$").code, Some(137));
    assert_eq!(sandbox.read("said.txt"), b"said\n");
    // The end of the log is not the end of the command.
    let rows = follow("-P 0.05 --samples 1", "/bin/sleep 1; echo > done").rows();
    assert!(rows[0]["CommandMemory"].parse::<u64>().unwrap() > 0 && sandbox.path("done").exists());
    assert!(sandbox.run("log --fake -- missing").err.contains("cannot run missing"));

    let log = Running::start(
        sandbox
            .command("log --fake -P 0.05 -- /bin/sh -c")
            .arg("trap 'exit 9' TERM; echo > ready; while :; do /bin/sleep 0.05; done"),
    );
    eventually(|| sandbox.path("ready").exists().then_some(()));
    log.signal("TERM");
    assert_eq!(log.finish().code, Some(9));
}

#[test]
fn as_gputop_and_its_wrapper() {
    let sandbox = Sandbox::new();
    ["gputop", "gputop-wrapper"].iter().for_each(|name| symlink(BINARY, sandbox.path(name)).unwrap());
    let called = |name: &str, arguments: &str| {
        let mut command = sandbox.program(sandbox.path(name));
        command.args(arguments.split(' '));
        command
    };
    sandbox.card(0, "amdgpu", "gpu_busy_percent=7\nmem_info_vram_used=1610612736\nhwmon/hwmon0/freq1_input=1234560000");
    let server = Served::start(&mut called("gputop", "--port 0 --rootfs root --disable-ioctl-intercept"));
    let wrapper =
        |arguments: &str| Run::of(&mut called("gputop-wrapper", &format!("-p {} -P 0.1 {arguments}", server.port)));

    let run = wrapper("-m Basic -c Timestamp,GpuBusy,MemoryUsed,CoreClock -M --samples 1").ok();
    let expected = [
        "       Timestamp,  GpuBusy, MemoryUsed,      CoreClock",
        "            (ns),      (%),        (B),          (MHz)",
        "                ,    100 %,           ,               ",
        "",
        "               0,      7 %,    1.5 GiB,      1.235 GHz",
    ];
    assert_eq!(Vec::from_iter(run.out.lines()), expected);
    let said = format!(
        "Server: localhost:{}\nSampling period: 100 ms\nMonitoring: system wide\nConnected\n\nSystem info:\n",
        server.port
    );
    assert!(
        run.err.starts_with(&said) && run.err.contains("GPU info:\n\tGT name: ") && run.err.ends_with("Finished.\n"),
        "{}",
        run.err
    );

    let run = wrapper("-m Basic -c GpuBusy -N -o rows.csv /bin/echo -n said").ok();
    assert!(sandbox.read("rows.csv").starts_with(b"     7.00\n") && run.err.ends_with("Child exited.\nFinished.\n"));
    assert_eq!(sandbox.read("wrapper_child_output.txt"), b"said");
    assert!(wrapper("-m list").ok().out.starts_with("\tBasic: Load"));
    let counters = wrapper("-m Basic").ok().out;
    assert!(
        counters.starts_with("all: Timestamp,GpuBusy,")
            && counters.contains("\n\nDetailed:\nGpuBusy: ")
            && counters.contains("(max=100 %)")
    );
    assert_eq!(Run::of(&mut called("gputop", "--rootfs root -m Basic")).ok().out, counters);
    assert_eq!(["-m None -c all", "-m Basic -c None"].map(|wrong| wrapper(wrong).code), [Some(1); 2]);

    let dry = Run::of(&mut called("gputop", "--fake --dry-run /bin/touch --port")).ok();
    assert!(
        dry.err.starts_with("Resources found:\n")
            && dry.err.contains("Would run:\nGPUTOP_FAKE_MODE=1 \\\n")
            && dry.err.contains("gdb --args /bin/touch --port\n")
    );
    for flag in ["--libgl=x", "--libegl=x", "--debug-gl-context", "--enable-gl-scissor-test"] {
        let refused = Run::of(&mut called("gputop", flag));
        assert!(refused.code == Some(2) && refused.err.contains("OpenGL interposer"), "{refused:?}");
    }
}
