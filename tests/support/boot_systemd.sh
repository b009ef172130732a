#!/bin/sh
# Run as PID 1 of new namespaces: boot_systemd.sh FOLDER. It builds a root in memory, with the host's /usr
# and with FOLDER's opt, etc and shared, and becomes systemd, which sees only the units in etc/units.
set -eu
root=$1/root
mkdir "$root"
mount -t tmpfs -o mode=755 root "$root"
cd "$root"
mkdir -p usr opt shared proc sys dev run tmp var/cache var/tmp home/alice/data root old
for name in bin sbin lib lib64; do
    if [ -L "/$name" ]; then cp -P "/$name" .; elif [ -d "/$name" ]; then mkdir "$name" && mount -o bind,ro "/$name" "$name"; fi
done
mount -o bind,ro /usr usr
mount -o bind,ro "$1/opt" opt
mount --bind "$1/shared" shared
cp -r "$1/etc" /etc/ld.so.cache .
mv ld.so.cache etc
cp shared/ratings.csv home/alice/data
chmod -R a+rX etc home
chmod 700 home/alice
mount -t proc proc proc
mount -o bind,ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 dev dev
for name in null zero full random urandom tty; do
    touch "dev/$name" && mount --bind "/dev/$name" "dev/$name"
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
pivot_root . old
umount -l /old
exec env -i container=test SYSTEMD_UNIT_PATH=/etc/units /lib/systemd/systemd --log-target=null
