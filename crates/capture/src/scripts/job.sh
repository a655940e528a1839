# shellcheck shell=sh disable=SC2154
# The detached job: runs nsys beside a sampler, exports the report, and ends all that it started. It needs no client.
# It tells how things went by the names of empty files, which can be made on a full disk too.
# Given: gs_folder, gs_nsys, gs_sampler, gs_owner (a user id, if this runs under sudo), and nsys's arguments.

cd "$gs_folder" || exit
echo $$ >job.pid
gs_session=${gs_folder##*/}
export TMPDIR="$gs_folder/tmp"
PATH=$PATH:/usr/sbin:/sbin

# signal NAME FILE [-]: signals the process in FILE, or its group.
signal() { [ -s "$2" ] && read -r gs_pid <"$2" && kill "-$1" "$3$gs_pid" 2>/dev/null; }
# shellcheck disable=SC2317
sampler() { signal "$1" sampler.pid - || signal "$1" sampler.pid; }
# program SIGNAL: signals the program's group and its daemons, which nsys's launcher adopts, and for which it waits.
program() {
    [ -s parent.pid ] && read -r gs_pid <parent.pid || return
    gs_family=$(cat /proc/[0-9]*/stat 2>/dev/null | awk -v root="$gs_pid" '
        { pid = $1; own[pid] = $2 ~ /^\(nsys/; sub(/.*\) /, ""); if ($1 != "Z") parent[pid] = $2 }
        END { if (own[root]) for (pid in parent) {
            for (up = pid; up in parent && up != root;) up = parent[up]
            if (up == root && !own[pid]) print pid } }')
    # shellcheck disable=SC2086
    if [ -n "$gs_family" ]; then kill "-$1" $gs_family 2>/dev/null || :; else signal "$1" program.pid -; fi
}
# within TENTHS COMMAND...: whether the command fails within that time.
within() {
    gs_left=$1
    shift
    while "$@"; do
        [ $((gs_left -= 1)) -gt 0 ] || return 1
        sleep 0.1
    done
}
end() { ! "$1" TERM || within 50 "$1" 0 || "$1" KILL; }
# shellcheck disable=SC2317
is_recording() { [ ! -e recorded ] && program 0; }
# shellcheck disable=SC2016
with_pid() { /bin/sh -c 'echo $$ >"$0" && exec "$@"' "$@"; }

# tegrastats gives no time, or whole seconds. The uptime gives hundredths, and reading it starts no process.
stamp() {
    gs_epoch=$(date +%s%N)
    case $gs_epoch in ???????????????????) gs_epoch=${gs_epoch%???????} ;; *) gs_epoch=$(date +%s)00 ;; esac
    read -r gs_up _ </proc/uptime
    gs_epoch=$((gs_epoch - ${gs_up%.*}${gs_up#*.}))
    while IFS= read -r gs_line; do
        read -r gs_up _ </proc/uptime
        gs_now=$((gs_epoch + ${gs_up%.*}${gs_up#*.}))
        printf '%d.%02d::%s\n' $((gs_now / 100)) $((gs_now % 100)) "$gs_line"
    done
}
sample() {
    gs_lead="$(command -v setsid) $(command -v stdbuf >/dev/null && echo stdbuf -oL)"
    # shellcheck disable=SC2086
    case $gs_sampler in
    tegrastats) with_pid sampler.pid $gs_lead tegrastats --interval 100 | stamp ;;
    nvidia-smi)
        gs_fields=timestamp,index,pci.bus_id,name,utilization.gpu,memory.used,memory.total,power.draw,temperature.gpu,clocks.sm,clocks.mem,pstate
        for gs_field in clocks_event_reasons.active clocks_throttle_reasons.active; do
            nvidia-smi --query-gpu=$gs_field --format=csv >/dev/null 2>&1 && gs_fields=$gs_fields,$gs_field && break
        done
        export TZ=UTC
        [ ! -e recorded ] || return
        with_pid sampler.pid $gs_lead nvidia-smi --query-gpu=$gs_fields --format=csv -lms 200
        ;;
    esac
}

# Stops the capture when asked to, or while there is still room for the report. A second SIGINT would lose it.
watch() {
    gs_turn=0
    until [ -e stop ] && [ -s program.pid ]; do
        [ ! -e recorded ] || return
        if [ $((gs_turn += 1)) = 5 ]; then
            gs_turn=0
            gs_free=$(df -Pk . | awk 'NR == 2 { print $4 }')
            gs_used=$(du -sk tmp 2>/dev/null | cut -f 1)
            [ -z "$gs_free" ] || [ $((gs_free - ${gs_used:-0})) -gt 32768 ] || touch full stop
        fi
        sleep 0.2
    done
    signal INT nsys.pid
    # nsys waits for the program, and writes the report once that has ended. A `nsys stop` now would lose it too.
    within 200 is_recording || end program
}

# The program gets pipes, since a file would be emptied by `>/dev/stderr`. A full disk must not break them.
for gs_file in stdout stderr; do
    { cat >>$gs_file || cat >/dev/null; touch $gs_file.drained; } <$gs_file.pipe &
done
[ -z "$gs_sampler" ] || sample >telemetry.log &
watch &
gs_watch=$!
gs_start=$(date +%s)
(
    gs_home=$HOME
    # shellcheck disable=SC1091
    . ./environment
    cd "$PWD" || exit
    export GPUSIGHT_HOME="$HOME" TMPDIR="$gs_folder/tmp"
    # Root must leave no file in the user's home.
    [ -z "$gs_owner" ] || HOME=$gs_home
    with_pid "$gs_folder/nsys.pid" "$gs_nsys" "$@"
) >nsys.log 2>&1
gs_status=$?
touch recorded "status.$gs_status" "seconds.$(($(date +%s) - gs_start))"
end sampler

reports() { ls report.nsys-rep report.qdrep tmp/*.nsys-rep tmp/*.qdrep 2>/dev/null; }
# If nsys itself was killed, its agent still holds the capture.
[ -n "$(reports)" ] || "$gs_nsys" stop --session="$gs_session"
end program
"$gs_nsys" shutdown --session="$gs_session"
# This lets a reader go whose pipe was never opened.
true 3<>stdout.pipe 4<>stderr.pipe
within 50 test ! -e stdout.drained -o ! -e stderr.drained
# After a very short run, the sampler may only just have begun.
end sampler
wait "$gs_watch"

gs_report=$(reports | head -n 1)
if [ -n "$gs_report" ]; then
    case $gs_report in tmp/*) mv "$gs_report" "report.${gs_report##*.}" ;; esac
    rm -rf tmp/* report.qdstrm report.sqlite
    # A failed export leaves a database that would read as an empty trace.
    "$gs_nsys" export --type sqlite --output partial.sqlite "report.${gs_report##*.}" >>nsys.log 2>&1 &&
        mv partial.sqlite report.sqlite
    rm -f partial.sqlite
fi
[ -z "$gs_owner" ] || chown -hR "$gs_owner" .
touch ended
