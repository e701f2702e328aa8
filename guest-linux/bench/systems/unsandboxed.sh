#!/bin/sh
# Runs the WiFi sandbox's stack in the main Linux, with the settings that it has there.
set -e
modprobe e1000e
/host/lull-wifi air eth0 </dev/null >/dev/console 2>&1 &
until [ -e /sys/class/net/wlan0 ]; do
	kill -0 $!
	sleep 0.1
done
ip link set wlan0 name wifi
wpa_passphrase lull-demo lullaby-demo >>/host/wpa_supplicant.conf
wpa_supplicant -B -D nl80211 -i wifi -c /host/wpa_supplicant.conf
