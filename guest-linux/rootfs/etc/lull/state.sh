# shellcheck shell=sh
# What mount-state and mount-board share. Each defines `fail`, which takes the reason.

# tee-supplicant writes with O_SYNC, so it needs only the journal and barriers, and no `sync`.
options=data=ordered,barrier=1,errors=remount-ro,noatime,nodev,nosuid
staging=/mnt/state

# The value of `state.$1=` on the kernel's command line.
setting() {
	tr ' ' '\n' </proc/cmdline | sed -n "s/^state\\.$1=//p" | tail -n 1
}

stop_machine() {
	umount "$staging" 2>/dev/null
	# Gives the console time to send the reason.
	sleep 1
	[ ! -e /proc/device-tree/hypervisor/boot/trial ] || reboot -f
	poweroff -f
	exit 1
}

# Mounts the device $1 at $staging, for writing. $2 says what to do if it is damaged.
stage() {
	# A kernel that has these built in has no such modules.
	modprobe -a -q crypto-crc32c ext4
	mkdir -p "$staging" /var/lib
	mount -t ext4 -o "$options" "$1" "$staging" || fail "cannot mount $1; $2"
	grep -q "^$1 $staging ext4 rw," /proc/mounts || fail "$1 is read-only"
}

# Makes $staging /var/lib.
publish() {
	# Packages expect their folders. What the disk has already stays as it is.
	for entry in /var/lib/*; do
		if [ -e "$entry" ] && [ ! -e "$staging/${entry##*/}" ]; then
			cp -a "$entry" "$staging/"
		fi
	done
	mount -o bind "$staging" /var/lib || fail "cannot mount it at /var/lib"
	umount "$staging"
	rmdir "$staging"
}
