# shellcheck shell=sh disable=SC2154
# What nsys starts. It keeps the program's output apart from that of nsys, and passes its exit status on.
# Given: gs_folder, and the command as the arguments.

echo $PPID >"$gs_folder/parent.pid"
echo $$ >"$gs_folder/program.pid"
export HOME="$GPUSIGHT_HOME"
unset GPUSIGHT_HOME
# Signals come to the whole group, and are the program's to answer.
trap : INT
trap 'true >"$gs_folder/terminated"' TERM
# This shell stays: were it replaced, nsys would misname the process, and could take half a minute to stop.
(exec "$@" >"$gs_folder/stdout.pipe" 2>"$gs_folder/stderr.pipe")
exit
