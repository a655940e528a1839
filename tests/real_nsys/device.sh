#!/bin/sh
# Runs sshd as a made-up device. It is started in namespaces of its own, so its user, its sudoers and its mounts are
# seen by nothing else, and all its processes end with it.
# Arguments: a folder, a port, the folder above nsys's own, and the size of /var/tmp.
set -eu
cd "$1"
chmod 755 .
# nsys may lie in a folder that is about to be hidden.
mkdir nsys
mount --rbind "$3" nsys
for folder in /run /opt /home /usr/local/bin; do mount -t tmpfs -o mode=755 none "$folder"; done
mount -t tmpfs -o "size=$4" none /var/tmp
mkdir -p /run/sshd /opt/nvidia/nsight-systems/1.0 /home/ann
mount --rbind nsys /opt/nvidia/nsight-systems/1.0
cp -r home/. /home/ann
cp -r bin/. /usr/local/bin
chmod -R 755 /usr/local/bin /home/ann
chown -R 61234:61234 /home/ann

# The password is "throwaway".
# shellcheck disable=SC2016
echo 'ann:$6$gpusight$k8e8L2YuuxuLZhNyf9lN3vtPj/HCuRQBQ3uV2zsUV2ldiYvHd0HItA2P0iLaCwUlQjABfVZ/8ducFNNz9tKQC1:20000:0:99999:7:::
root:*:20000:0:99999:7:::' >shadow
{ cat /etc/passwd && echo 'ann:x:61234:61234::/home/ann:/bin/bash'; } >passwd
chmod 440 sudoers
for file in passwd shadow sudoers; do mount --bind "$file" "/etc/$file"; done
mount -t tmpfs -o mode=700 none /root

ssh-keygen -q -t ed25519 -N '' -f host-key
/usr/sbin/sshd -D -f /dev/null -E sshd.log -h "$PWD/host-key" -o "ListenAddress=127.0.0.1:$2" -o PidFile=none \
    -o "AuthorizedKeysFile=$PWD/key.pub" -o StrictModes=no &
wait
