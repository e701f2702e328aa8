#!/bin/sh
# Suspends Linux until the RTC wakes it.
set -e
alarm=/sys/class/rtc/rtc0/wakealarm

# The alarm can come before Linux is asleep. Writing the count back makes that call the suspend off.
for seconds in 4 10 30; do
	echo 0 >"$alarm"
	count=$(cat /sys/power/wakeup_count)
	echo "$count" >/sys/power/wakeup_count
	echo "+$seconds" >"$alarm"
	echo mem >/sys/power/state && break
done
[ "$(cat /sys/power/suspend_stats/success)" = 1 ]
