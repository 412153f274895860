#!/bin/sh
# Stands in for each of the Pi's commands that needs root, under that command's name. It writes only under $FAKE_ROOT.
name=$(basename "$0")
state=$FAKE_ROOT/run
[ "$name" = sudo ] || echo "$name $*" >> "$state/commands"
case "$name $*" in
"sudo -n "*)
    [ -e "$state/password" ] && { echo "sudo: a password is required" >&2; exit 1; }
    shift ;;
"sudo -k -S --prompt= "*)
    read -r password
    [ "$password" = "$(cat "$state/password")" ] || { echo "sudo: 1 incorrect password attempt" >&2; exit 1; }
    shift 3 ;;
"sudo -H -u "*) shift 3; HOME=$FAKE_ROOT/home/driver exec "$@" ;;
"dpkg --configure -a") rm -f "$state/interrupted" ;;
"apt-get "*)
    [ -e "$state/interrupted" ] && { echo "E: dpkg was interrupted" >&2; exit 100; }
    [ -e "$state/offline" ] && { echo "E: Failed to fetch the package lists" >&2; exit 100; }
    for word in "$@"; do echo "installed $word"; done >> "$state/packages" ;;
"dpkg-query "*) cat "$state/packages" 2>/dev/null ;;
"install "*)
    for target in "$@"; do :; done
    while [ $# -gt 4 ]; do shift; done
    /usr/bin/install -D -m "$2" "$(echo "$3" | /bin/sed "s|^/boot/|$FAKE_ROOT&|")" "$FAKE_ROOT$target" ;;
"sed -i "*) /bin/sed -i "$2" "$FAKE_ROOT$3" ;;
"getent group") printf 'i2c:x:994:\nvideo:x:44:\nsudo:x:27:\n' ;;
"getent "*) cat "$FAKE_ROOT/etc/$1" ;;
"runuser -u "*)
    export LOGNAME="$2" HOME="$FAKE_ROOT/home/$2"
    shift 3
    exec "$@" ;;
"systemctl is-active "*) if [ -e "$state/$2.active" ] || [ "$2" = NetworkManager ]; then echo active; else exit 3; fi ;;
"systemctl show "*) /bin/sed -n 's/^User=//p' "$FAKE_ROOT/etc/systemd/system/$4" 2>/dev/null ;;
"systemctl "*)
    for unit in "$@"; do
        case "$unit: $*" in
        *.service:*" enable --now "*) touch "$state/$unit.enabled" "$state/$unit.active" ;;
        *.service:*" enable "*) touch "$state/$unit.enabled" ;;
        *.service:*" disable "*) rm -f "$state/$unit.enabled" "$state/$unit.active" ;;
        *.service:*" restart "*) touch "$state/$unit.active" ;;
        esac
    done ;;
esac
[ "$name" = sudo ] || exit 0
[ "$1" = env ] && shift 2
[ "$1" = true ] || exec "$(dirname "$0")/$@"  # nothing but these fakes
