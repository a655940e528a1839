# shellcheck shell=sh disable=SC2154
# Prints what the machine is and has, as lines of a key, a tab and a value. It changes nothing.
# Given: gs_root (before the paths of the system's files), gs_nsys, gs_folders (patterns), gs_scratch.

say() { [ -z "$2" ] || printf '%s\t%s\n' "$1" "$(printf '%s' "$2" | tr '\n\t' '  ')"; }
first() { [ -f "$gs_root$1" ] && tr '\000' ' ' <"$gs_root$1" 2>/dev/null | head -n 1; }
has() { command -v "$1" >/dev/null 2>&1; }
package() {
    awk -v name="$1" '$1 == "Package:" { own = $2 == name } own && $1 == "Status:" { own = $4 == "installed" }
        own && $1 == "Version:" { print $2; exit }' "$gs_root/var/lib/dpkg/status" 2>/dev/null
}
gs_path=$PATH
PATH=$PATH:/usr/sbin:/sbin

say system "$(uname -sm)"
say kernel "$(first /proc/sys/kernel/osrelease)"
say uid "$(id -u)"
say user "$(id -un)"
say groups "$(id -Gn)"
say release "$(first /etc/nv_tegra_release)"
say l4t-package "$(package nvidia-l4t-core)"
say jetpack-package "$(package nvidia-jetpack)"
say model "$(first /proc/device-tree/model || first /sys/firmware/devicetree/base/model || first /tmp/nv_jetson_model)"
say compatible "$(first /proc/device-tree/compatible || first /sys/firmware/devicetree/base/compatible)"
if [ -e "$gs_root/.dockerenv" ] || [ -e "$gs_root/run/.containerenv" ]; then say container yes; fi
say paranoid "$(first /proc/sys/kernel/perf_event_paranoid)"
say admin-only "$(sed -n 's/^RmProfilingAdminOnly: *//p' "$gs_root/proc/driver/nvidia/params" 2>/dev/null)"
say cuda "$({ sed -n 's/.*"version" *: *"\([0-9.]*\)".*/\1/p' "$gs_root/usr/local/cuda/version.json" ||
    sed -n 's/^CUDA Version //p' "$gs_root/usr/local/cuda/version.txt"; } 2>/dev/null | head -n 1)"

# nvpmodel keeps the mode's number in a file, and its names in another.
gs_mode=$(first /var/lib/nvpmodel/status | sed -n 's/.*pmode:0*\([0-9][0-9]*\).*/\1/p')
gs_mode=$(sed -n "s/^< *POWER_MODEL  *ID=$gs_mode  *NAME=\([^ >]*\).*/\1/p" "$gs_root/etc/nvpmodel.conf" 2>/dev/null)
[ -n "$gs_mode" ] || [ -n "$gs_root" ] || gs_mode=$(nvpmodel -q 2>/dev/null | sed -n 's/^NV Power Mode: *//p')
say power-mode "$gs_mode"
for gs_item in "$gs_root"/sys/class/devfreq/*; do
    case ${gs_item##*/} in
    gpu* | *.gpu | *.gp10b | *.gv11b | *.ga10b) say clocks "$(cat "$gs_item/min_freq" "$gs_item/max_freq" 2>/dev/null)" ;;
    esac
done

for gs_item in "$gs_root"/dev/nvidiactl "$gs_root"/dev/nvhost-ctrl-gpu "$gs_root"/dev/nvgpu/igpu0/ctrl "$gs_root"/dev/dxg; do
    [ -e "$gs_item" ] || continue
    if [ -r "$gs_item" ] && [ -w "$gs_item" ]; then say node "$gs_item"; else say closed-node "$gs_item"; fi
done
for gs_item in "$gs_root"/sys/class/drm/card*/device/uevent; do
    say drm "$(sed -n 's/^DRIVER=//p' "$gs_item" 2>/dev/null)"
done
say nvidia-module "$(first /sys/module/nvidia/version)"
if [ -e "$gs_root/sys/kernel/btf/vmlinux" ]; then say btf yes; fi
if [ -e "$gs_root/sys/bus/event_source/devices/kprobe" ]; then say kprobes yes; fi
say lockdown "$(first /sys/kernel/security/lockdown)"
if has tegrastats; then say tegrastats yes; fi
if gs_item=$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null); then
    printf '%s\n' "$gs_item" | while read -r gs_item; do say gpu "$gs_item"; done
fi

PATH=$gs_path
gs_seen=
nsys_at() {
    if [ ! -f "$2" ] || ! gs_real=$(readlink -f "$2"); then return; fi
    case $gs_seen in *"<$gs_real>"*) return ;; esac
    gs_seen="$gs_seen<$gs_real>"
    case $2 in /*) say "$1" "$2" ;; *) say "$1" "$gs_real" ;; esac
    say version "$("$2" --version 2>/dev/null | sed -n 's/.*version \([0-9][0-9.]*\).*/\1/p')"
    for gs_file in "${gs_real%/*}"/../*/QdstrmImporter; do
        if [ -x "$gs_file" ]; then say importer yes; fi
    done
}
if [ -n "$gs_nsys" ]; then
    nsys_at chosen-nsys "$(command -v "$gs_nsys")"
else
    gs_item=$(command -v nsys)
    case $gs_item in /*) nsys_at chosen-nsys "$gs_item" ;; esac
        set -f
    for gs_pattern in $gs_folders; do
        set +f
        for gs_item in "$gs_root"$gs_pattern; do nsys_at nsys "$gs_item/nsys"; done
    done
fi

if cd "${gs_scratch:-${TMPDIR:-/var/tmp}}" 2>/dev/null && [ -w . ]; then
    say scratch "$PWD"
    say free-kb "$(df -Pk . | awk 'NR == 2 { print $4 }')"
fi
