//! Real snapshots of sysfs, and real `gpu_metrics`. The values were read from the files themselves, and from the
//! blobs by the table of the kernel's layouts.

use std::fs;
use std::os::unix::fs::symlink;

use crate::devices;
use crate::support::Sandbox;
use crate::support::live::{Row, cells};

const CORE: &str = "GpuBusy,MemoryUsed,MemoryTotal,Power,Temperature,CoreClock";

fn row(sandbox: &Sandbox, columns: &str) -> Row {
    let rows = sandbox.run(&format!("log --rootfs root -P 0.1 --samples 1 -c {columns}")).rows();
    assert_eq!(rows.len(), 1);
    rows[0].clone()
}

/// A snapshot of `/sys/class/drm`, or of `/`.
fn snapshot(name: &str, columns: &str) -> String {
    let (sandbox, folder) = (Sandbox::new(), devices(name));
    let place = sandbox.path(if folder.join("sys").exists() { "root" } else { "root/sys/class/drm" });
    fs::create_dir_all(place.parent().unwrap()).unwrap();
    symlink(folder, place).unwrap();
    cells(&row(&sandbox, columns), columns)
}

#[track_caller]
fn check(folder: &str, columns: &str, expected: &[(&str, &str)]) {
    assert_eq!(fs::read_dir(devices(folder)).unwrap().count(), expected.len());
    for (name, values) in expected {
        assert_eq!(snapshot(&format!("{folder}/{name}"), columns), *values, "{name}");
    }
}

#[test]
fn amd() {
    let columns =
        format!("{CORE},MemoryClock,HotspotTemperature,MemoryTemperature,PowerLimit,FanSpeed,Voltage,ThrottleReasons");
    let expected = [
        ("glances-apu", "10 79949824 2147483648 - 24 551 300 - - - - - -"),
        ("phoenix", "0 1272893440 4294967296 3.103 25 800 400 - - - - 0.814 -"),
        ("rx5700xt", "0 - - 29 58 10 875 58 62 220 29 1.1 -"),
        ("rx580", "11 536870912 4294967296 41.045 44 798.08 1750 - - 155 595 0.975 -"),
        ("rx6900xt", "3 668274688 17163091968 36 56 500 1000 59 54 289 0 0.775 0"),
        // Its gpu_metrics says that it is throttled by a hot spot of 54 °C, and that it runs at 1,200 MHz while idle.
        ("rx7600s", "0 - - 1 53 0 96 54 60 95 0 - 0"),
        ("rx7900xtx", "3 - - 68 53 31 1249 61 68 290 0 0.686 -"),
        ("rx9070", "25 - - 49 48 900 1124 52 72 200 1944 0.79 0"),
        ("strixpoint", "3 514580480 536870912 9.087 38 848 836 - - - - - -"),
        ("vangogh", "0 - - 3.218 56 200 687 - - 15 - 0.015 -"),
    ];
    check("amd/sysfs", &columns, &expected);
}

#[test]
fn intel() {
    // In a snapshot no counter moves: no energy is used, and no time is spent asleep.
    let expected = [
        ("a380-i915", "- - - 0 55 600 100 - 55 0 0.603 0"),
        ("a380-xe", "- - - 0 56 0 100 54 55 945 0.605 0"),
        ("b580-6.16", "- - - 0 46 400 100 48 - 418 - 0"),
        ("cometlake", "- - - - - 300 - - - - - -"),
        ("tigerlake", "- - - - - 0 100 - - - - 0"),
    ];
    check(
        "intel/sysfs",
        &format!("{CORE},GpuAwake,MemoryTemperature,PowerLimit,FanSpeed,Voltage,ThrottleReasons"),
        &expected,
    );
}

#[test]
fn jetson() {
    let columns = format!("{CORE},Temperature_cpu,Temperature_soc0");
    assert_eq!(snapshot("jetson/sysfs/glances-tegra", &columns), "77.4 - - - 51.312 - 53.968 54.812");

    let sandbox = Sandbox::new();
    sandbox.put("root/sys/devices/gpu.0/load", "5");
    for (number, line) in
        fs::read_to_string(devices("jetson/sysfs/nano-thermal-zones.txt")).unwrap().lines().enumerate()
    {
        let (folder, zone) = line.split_once(": ").unwrap();
        sandbox.tree(&format!("root{folder}"), &format!("type={zone}\ntemp=3{number}500"));
    }
    assert_eq!(cells(&row(&sandbox, "Temperature,Temperature_ao"), "Temperature,Temperature_ao"), "32.5 30.5");
}

fn of_blob(blob: &[u8], columns: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write(&format!("{}/gpu_metrics", sandbox.card(0, "amdgpu", "")), blob);
    cells(&row(&sandbox, columns), columns)
}

#[test]
fn gpu_metrics_alone() {
    let expected = [
        ("v1_3_mangohud", "64 33 36 2165 1000 - 0"),
        ("v1_3_rx6900xt", "3 36 56 500 1000 - 0"),
        ("v1_3_rx7600", "27 19 46 1200 96 - 0"),
        ("v1_3_rx7600s", "0 1 53 1200 96 - 0"),
        ("v1_3_rx7800xt", "24 32 24 2011 456 - 0"),
        ("v1_3_rx9070", "25 49 48 900 1124 - 0"),
        ("v2_1_7840hs", "4.49 6.775 42.75 800 937 2.09 -"),
        ("v2_1_phoenix", "0.79 3.401 25 800 400 0.585 -"),
        ("v2_2_5600g", "2 22 36 400 - - 0"),
        ("v2_2_mangohud_apu", "100 18.844 81.75 1040 687 6.161 4"),
        ("v3_0_ai365", "3 8.991 51.88 845 937 3.053 -"),
        ("v3_0_aimax395", "3 12.814 36.38 874 1000 4.193 -"),
        ("v3_0_strixpoint", "3 9.839 38.12 849 836 1.536 -"),
    ];
    assert_eq!(fs::read_dir(devices("amd/gpu_metrics")).unwrap().count(), expected.len());
    for (name, values) in expected {
        let blob = fs::read(devices(&format!("amd/gpu_metrics/{name}.bin"))).unwrap();
        assert_eq!(
            of_blob(&blob, "GpuBusy,Power,Temperature,CoreClock,MemoryClock,GraphicsPower,ThrottleReasons"),
            values,
            "{name}"
        );
    }
}

#[test]
fn every_revision_is_read_where_the_kernel_puts_its_fields() {
    let table = fs::read_to_string(devices("amd/gpu_metrics_layouts.tsv")).unwrap();
    let rows: Vec<Vec<&str>> =
        table.lines().filter(|line| line.starts_with('v')).map(|line| line.split('\t').collect()).collect();
    let revisions = rows.chunk_by(|a, b| a[0] == b[0]);
    assert_eq!(revisions.clone().count(), 15);
    for fields in revisions {
        let (revision, size) = (fields[0][0], fields[0][1].parse::<u16>().unwrap());
        let (mut blob, is_apu) = (vec![0xff; size.into()], !revision.starts_with("v1"));
        blob[..4].copy_from_slice(&[
            size as u8,
            (size >> 8) as u8,
            revision.as_bytes()[1] - b'0',
            revision.as_bytes()[3] - b'0',
        ]);
        let wanted = [
            (&["average_gfx_activity"][..], if revision == "v2_1" { 6100 } else { 61 }),
            (&["average_socket_power", "curr_socket_power"], if is_apu { 42_000 } else { 42 }),
            (&["temperature_edge", "temperature_gfx", "temperature_hotspot"], if is_apu { 7300 } else { 73 }),
            (&["current_gfxclk", "average_gfxclk_frequency"], 1777),
            (&["current_uclk", "average_uclk_frequency"], 888u32),
        ];
        for (names, value) in wanted {
            let field = names.iter().find_map(|name| fields.iter().find(|field| field[5] == *name)).unwrap();
            let (offset, width) = (field[2].parse::<usize>().unwrap(), if field[3] == "u32" { 4 } else { 2 });
            blob[offset..offset + width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        assert_eq!(
            of_blob(&blob, "GpuBusy,Power,Temperature,CoreClock,MemoryClock,HotspotTemperature")
                .rsplit_once(' ')
                .unwrap()
                .0,
            "61 42 73 1777 888",
            "{revision}"
        );
    }
}
