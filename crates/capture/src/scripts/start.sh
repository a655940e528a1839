# shellcheck shell=sh disable=SC2154
# Makes the run's folder, and starts the job in it, in a session of its own so that it outlives the connection.
# Given: gs_folder, gs_workdir, gs_program, gs_job and gs_launcher (the texts of two scripts), gs_sudo, gs_password,
# and the program's variables as the arguments.

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}
# The connection was lost just after an earlier try.
[ ! -e "$gs_folder/job.pid" ] || exit 0

case $gs_workdir in \~ | \~/*) gs_workdir=$HOME${gs_workdir#?} ;; esac
cd -- "${gs_workdir:-.}" >/dev/null 2>&1 || fail "there is no folder $gs_workdir to run in; check --workdir"
(
    for gs_item; do export "${gs_item?}"; done
    case $gs_program in */*) [ -f "$gs_program" ] && [ -x "$gs_program" ] ;; *) command -v -- "$gs_program" >/dev/null ;; esac
) || fail "$gs_program is no program that can be run from $PWD; give its path, or set --workdir or --env PATH=..."

(umask 077 && mkdir "$gs_folder") || fail "cannot make $gs_folder; choose another place with --scratch"
gs_variables=$(
    # As on a terminal, a line shows when it is printed. stdbuf sees to that by setting variables.
    gs_lead=$(command -v stdbuf)
    export PWD PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}"
    for gs_item; do export "${gs_item?}"; done
    ${gs_lead:+"$gs_lead" -oL} /bin/sh -c 'export -p'
)
undo() {
    rm -rf "$gs_folder"
    fail "$1"
}
{
    mkdir "$gs_folder/tmp" && : >"$gs_folder/stdout" && : >"$gs_folder/stderr" &&
        mkfifo "$gs_folder/stdout.pipe" "$gs_folder/stderr.pipe" &&
        printf '%s\n' "$gs_variables" >"$gs_folder/environment" &&
        printf '%s\n' "$gs_job" >"$gs_folder/job.sh" &&
        printf '%s\n' "$gs_launcher" >"$gs_folder/launch.sh"
} || undo "cannot write in $gs_folder; free some space, or choose another place with --scratch"

# The second setsid leads a group, and so forks. A job that is started with & would ignore SIGINT, as would the program.
# shellcheck disable=SC2016
if command -v setsid >/dev/null; then
    gs_detach='setsid setsid /bin/sh "$0/job.sh" </dev/null >"$0/job.log" 2>&1'
else
    gs_detach='nohup /bin/sh "$0/job.sh" </dev/null >"$0/job.log" 2>&1 &'
fi
if [ -n "$gs_sudo" ]; then
    printf '%s\n' "$gs_password" | $(command -v setsid) sudo -S -p '' /bin/sh -c "$gs_detach" "$gs_folder" ||
        undo "sudo refused; check the password, and that this user may run sh with it"
else
    /bin/sh -c "$gs_detach" "$gs_folder"
fi

gs_item=0
until [ -s "$gs_folder/job.pid" ]; do
    [ $((gs_item += 1)) -lt 300 ] || undo "the job did not start: $(cat "$gs_folder/job.log")"
    sleep 0.1
done
