//! Made-up machines under `--rootfs`, which change while they are watched.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::live::{cells, eventually};
use crate::support::{Sandbox, list};

const WATCH: &str = "log --rootfs root -P 0.05 -f json -c Gpu,GpuBusy,Power";

fn make_pipe(sandbox: &Sandbox, name: &str) {
    assert!(Command::new("mkfifo").arg(sandbox.path("pipe")).status().unwrap().success());
    fs::rename(sandbox.path("pipe"), sandbox.path(name)).unwrap();
}

fn note_has(row: &Value, word: &str) -> bool {
    row["Note"].as_str().is_some_and(|note| note.contains(word))
}

#[test]
fn with_no_gpu_it_says_where_it_looked() {
    let sandbox = Sandbox::new();
    // A server's display chip is no GPU.
    sandbox.tree("root/sys/class/drm/card0/device", "uevent=DRIVER=ast");
    for command in ["log", "top", "serve --port 0", "counters list"] {
        sandbox.run(&format!("{command} --rootfs root")).fails_with(&[
            "no GPU",
            "NVML",
            "root/sys/class/drm",
            "devfreq",
            "--fake",
        ]);
    }
}

#[test]
fn a_gpu_that_fails_hangs_or_goes_stops_no_other() {
    let sandbox = Sandbox::new();
    let first = sandbox.card(0, "amdgpu", "gpu_busy_percent=10\nhwmon/hwmon3/power1_average=5000000");
    sandbox.card(1, "amdgpu", "gpu_busy_percent=20");
    let log = sandbox.start(WATCH);
    let expect = |test: &dyn Fn(&Value) -> bool| {
        log.until(|row| row["Gpu"] == 0 && test(row));
        assert_eq!(log.until(|row| row["Gpu"] == 1)["GpuBusy"], 20);
    };
    expect(&|row| row["GpuBusy"] == 10 && row["Power"] == 5);
    sandbox.put(&format!("{first}/gpu_busy_percent"), "nonsense");
    expect(&|row| row["GpuBusy"].is_null() && row["Power"] == 5);

    fs::rename(sandbox.path("root/sys/class/drm/card0"), sandbox.path("away")).unwrap();
    expect(&|row| row["Power"].is_null() && note_has(row, "gone"));
    fs::rename(sandbox.path("away/device/hwmon/hwmon3"), sandbox.path("away/device/hwmon/hwmon9")).unwrap();
    fs::rename(sandbox.path("away"), sandbox.path("root/sys/class/drm/card0")).unwrap();
    expect(&|row| row["Power"] == 5);

    // Opening a pipe that nobody writes never returns.
    make_pipe(&sandbox, &format!("{first}/gpu_busy_percent"));
    expect(&|row| note_has(row, "does not answer"));
    log.signal("INT");
    log.finish().ok();
}

#[test]
fn a_suspended_gpu_is_not_read_until_it_wakes() {
    let sandbox = Sandbox::new();
    let device = sandbox.card(0, "amdgpu", "power/runtime_status=suspended\nhwmon/hwmon0/name=amdgpu");
    sandbox.client(9, "game", (3, "renderD128"), "");
    let traps = ["gpu_busy_percent", "gpu_metrics", "pp_dpm_sclk", "mem_info_vram_total", "hwmon/hwmon0/power1_cap"]
        .map(|name| format!("{device}/{name}"));
    // Whoever opened one of these would hang, and the sample would say so.
    traps.iter().map(|trap| &**trap).chain(["root/proc/9/fdinfo/3"]).for_each(|trap| make_pipe(&sandbox, trap));
    let awake = sandbox.card(1, "i915", "");
    sandbox.put(&format!("{awake}/../gt_act_freq_mhz"), "300");
    let sample = sandbox.sample();
    assert!(sample["gpus"][0]["unavailable"]["Basic"]["GpuBusy"].as_str().unwrap().contains("suspended"));
    assert_eq!(
        (&sample["gpus"][1]["processes"], &sample["gpus"][1]["sets"]["Basic"]["CoreClock"]),
        (&json!([]), &json!(300.0))
    );

    let log = sandbox.start(WATCH);
    log.until(|row| note_has(row, "suspended"));
    traps.iter().map(|trap| &**trap).chain(["root/proc/9/fdinfo/3"]).for_each(|trap| sandbox.put(trap, "33"));
    sandbox.put(&format!("{device}/power/runtime_status"), "active");
    log.until(|row| row["GpuBusy"] == 33);
}

#[test]
fn energy_and_sleep_become_rates() {
    let sandbox = Sandbox::new();
    let files = "hwmon/hwmon1/energy1_input=0\nhwmon/hwmon1/energy1_label=card\nhwmon/hwmon1/energy2_input=1000000\n\
                 hwmon/hwmon1/energy2_label=pkg\ntile0/gt0/gtidle/idle_residency_ms=500\ntile0/gt0/freq0/throttle/status=1\n\
                 tile0/gt0/freq0/throttle/reason_pl2=1\ntile0/gt0/freq0/throttle/reason_prochot=1";
    let device = sandbox.card(0, "xe", files);
    let log = sandbox.start("log --rootfs root -P 0.2 -f json -c Duration,Power,GpuAwake,ThrottleReasons");
    assert_eq!(log.until(|_| true)["ThrottleReasons"], 0x44);
    let amount = |row: Value, rate: f64| (rate * row["Duration"].as_f64().unwrap() / 1e9 * 1e3).round() / 1e3;
    sandbox.put(&format!("{device}/hwmon/hwmon1/energy2_input"), "8000000");
    let row = log.until(|row| row["Power"] != 0);
    assert_eq!(amount(row.clone(), row["Power"].as_f64().unwrap()), 7.0);
    sandbox.put(&format!("{device}/tile0/gt0/gtidle/idle_residency_ms"), "540");
    let row = log.until(|row| row["GpuAwake"] != 100);
    assert_eq!(amount(row.clone(), 1.0 - row["GpuAwake"].as_f64().unwrap() / 100.0), 0.04);
    // A counter that begins again is no negative power.
    sandbox.put(&format!("{device}/hwmon/hwmon1/energy2_input"), "5");
    assert!(log.until(|row| row["Power"] != 0)["Power"].is_null());
}

#[test]
fn a_client_counts_once_for_the_process_that_uses_it() {
    let sandbox = Sandbox::new();
    sandbox.card(0, "i915", "");
    let info = |client, size| {
        format!("drm-driver: i915\ndrm-pdev: 0000:00:00.0\ndrm-client-id: {client}\ndrm-total-system0: {size} KiB\n")
    };
    sandbox.client(1, "systemd", (9, "card0"), &info(5, 100));
    sandbox.client(40, "compositor", (3, "card0"), &info(5, 100));
    sandbox.client(40, "compositor", (4, "card0"), &info(5, 100));
    sandbox.client(40, "compositor", (5, "renderD128"), &info(6, 20));
    sandbox.client(41, "its child", (5, "renderD128"), &info(6, 20));
    let server = sandbox.serve("--rootfs root -P 0.05");
    let listed = || {
        Vec::from_iter(
            list(&server.snapshot()["gpus"][0]["processes"])
                .iter()
                .map(|own| (own["pid"].clone(), own["memory_bytes"].clone())),
        )
    };
    assert_eq!(listed(), [(json!(40), json!(120 * 1024))]);

    // One that is new, and one that has run for long before it opens the GPU.
    sandbox.client(50, "new", (3, "renderD128"), &info(7, 1));
    sandbox.client(41, "its child", (6, "renderD128"), &info(8, 2));
    eventually(|| (listed().len() == 3).then_some(()));
    fs::remove_dir_all(sandbox.path("root/proc/50")).unwrap();
    eventually(|| (listed().len() == 2).then_some(()));
}

#[test]
fn the_load_of_the_host() {
    let sandbox = Sandbox::new();
    sandbox.card(0, "amdgpu", "");
    sandbox.tree("root/proc", "stat=cpu 0 0 0 0 0 0 0 0 0 0|cpu0 0 0 0 0 0 0 0 0|cpu1 0 0 0 0 0 0 0 0\nmeminfo=MemTotal: 9 kB|MemAvailable: 2 kB");
    let log = sandbox.start("log --rootfs root -P 0.1 -f json -c CpuBusy,CpuBusiest,HostMemoryUsed");
    assert!(log.until(|_| true)["CpuBusy"].is_null());
    // Waiting for a disk is idle, and a guest's time is in the user's already.
    sandbox.tree("root/proc", "stat=cpu 80 0 20 60 40 0 0 0 80 0|cpu0 80 0 10 10 0 0 0 0|cpu1 0 0 10 50 40 0 0 0");
    assert_eq!(
        log.until(|row| !row["CpuBusy"].is_null()),
        json!({ "schema": 1, "CpuBusy": 50, "CpuBusiest": 90, "HostMemoryUsed": 7168 })
    );
}

#[test]
fn jetsons_of_each_generation() {
    let common = "proc/meminfo=MemTotal: 8 kB|MemAvailable: 6 kB\nvar/lib/nvpmodel/status=pmode:0002 fmode:quiet\n\
                  etc/nvpmodel.conf=# < POWER_MODEL ID=2 NAME=OLD >|< POWER_MODEL ID=2 NAME=MODE_15W >\n\
                  sys/class/thermal/thermal_zone7/type=GPU-therm\nsys/class/thermal/thermal_zone7/temp=41500\n";
    let (devfreq, monitor) = ("sys/class/devfreq", "sys/bus/i2c/devices/1-0040");
    let nano = format!(
        "{devfreq}/57000000.gpu/cur_freq=921600000\n{devfreq}/57000000.gpu/device/load=995\n{monitor}/name=ina3221x\n\
         {monitor}/iio:device0/rail_name_0=POM_5V_IN\n{monitor}/iio:device0/in_power0_input=5200\n\
         {monitor}/iio:device0/rail_name_1=POM_5V_GPU\n{monitor}/iio:device0/in_power1_input=2100"
    );
    let rail = |name| {
        let hwmon = format!("{monitor}/hwmon/hwmon1");
        format!(
            "{monitor}/name=ina3221\n{hwmon}/in1_label={name}\n{hwmon}/in1_input=5000\n{hwmon}/curr1_input=1200\n{hwmon}/in7_label=sum of shunt voltages\n"
        )
    };
    let orin = format!(
        "{}{devfreq}/15340000.vic/cur_freq=1\n{devfreq}/17000000.x/device/of_node/name=ga10b\0\n\
         {devfreq}/17000000.x/cur_freq=1300500000\n{devfreq}/17000000.x/device/load=120",
        rail("VDD_GPU_SOC")
    );
    let thor = format!(
        "{}{devfreq}/gpu-gpc-0/cur_freq=315000000\n{devfreq}/gpu-nvd-0/cur_freq=1\nsys/bus/i2c/devices/2-0044/name=ina238\n\
         sys/bus/i2c/devices/2-0044/hwmon/hwmon5/power1_input=19780000",
        rail("VDD_GPU")
    );
    for (files, expected) in [(nano, "99.5 921.6 2.1 5.2"), (orin, "12 1300.5 6 -"), (thor, "- 315 6 19.78")] {
        let (sandbox, columns) =
            (Sandbox::new(), "GpuBusy,CoreClock,Power,BoardPower,Temperature,MemoryUsed,PowerMode");
        sandbox.tree("root", &format!("{common}{files}"));
        let run = |format| sandbox.run(&format!("log --rootfs root -P 0.1 --samples 1 -c {columns} -f {format}"));
        assert_eq!(cells(&run("csv").rows()[0], columns), format!("{expected} 41.5 2048 2"));
        assert!(run("table").ok().out.ends_with("MODE_15W\n"));
    }
}

#[test]
fn a_jetsons_processes_come_from_nvmap() {
    let sandbox = Sandbox::new();
    let clients = "CLIENT PROCESS PID SIZE|user  trt exec  4321  2048K|user  trt exec  4321  1M|total  3072K";
    sandbox.tree("root/sys", &format!("devices/gpu.0/load=0\nkernel/debug/nvmap/iovmm/clients={clients}"));
    let process = json!({ "pid": 4321, "name": "trt exec", "busy": null, "engine": null, "memory_bytes": 3 << 20, "followed": false });
    assert_eq!(sandbox.sample()["gpus"][0]["processes"], json!([process]));
}
