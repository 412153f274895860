#!/bin/sh
# Runs once, in an early boot that has no network and perhaps no user yet, so it only arranges for the next.
sed -i 's| systemd\.run=/boot/firmware/kiang/hook\.sh [^ ]* [^ ]*||' /boot/firmware/cmdline.txt
install -m 644 /boot/firmware/kiang/kiang-first-boot.service /etc/systemd/system/kiang-first-boot.service
systemctl enable kiang-first-boot.service
exit 0
