# shellcheck shell=sh disable=SC2154
# Sends the program's output until the job ends. A line names a stream and a number of bytes, which follow it.
# Given: gs_folder, and gs_stdout and gs_stderr, the bytes that the client has.

cd "$gs_folder" 2>/dev/null && [ -s job.pid ] && [ -e stdout ] && [ -e stderr ] || exit 0
send() {
    gs_size=$(($(wc -c <"$1")))
    [ "$gs_size" -gt "$2" ] || return 0
    printf '%s %d\n' "$1" $((gs_size - $2))
    tail -c +$(($2 + 1)) "$1" | head -c $((gs_size - $2))
}
# After a reboot, its number may be another's. Where other users' processes are hidden, only its end tells.
is_running() { [ ! -d /proc/1 ] || grep -qF "${gs_folder##*/}" "/proc/$gs_job/cmdline" 2>/dev/null; }

read -r gs_job <job.pid
while :; do
    gs_state=running
    [ ! -e recorded ] || gs_state=recorded
    if [ -e ended ] || ! is_running; then gs_state=ended; fi
    send stdout "$gs_stdout" && gs_stdout=$gs_size
    send stderr "$gs_stderr" && gs_stderr=$gs_size
    echo "$gs_state 0" || exit
    [ "$gs_state" != ended ] || break
    sleep 0.25
done
