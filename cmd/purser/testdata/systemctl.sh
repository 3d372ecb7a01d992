#!/bin/sh
# Stands in for `systemctl --user` and `loginctl`. It runs a unit as its file says, with a bare
# environment and UNIT set, and keeps its own state in $HOME/manager.
cd "$HOME/manager" || exit 1
if [ -e down ]; then
  echo 'Failed to connect to bus: No medium found' >&2
  exit 1
fi
unit=$3
file=$HOME/.config/systemd/user/$unit
active() { [ -e "$unit.pid" ] && grep -qs '^State:.[^Z]' "/proc/$(cat "$unit.pid")/status"; }
case "$1 $2" in
show-user\ *) [ -e lingers ] && echo yes || echo no ;;
'--no-ask-password enable-linger') [ ! -e strict ] && : >lingers ;;
'--user daemon-reload') ;;
'--user is-active') active ;;
'--user start')
  exec 9>"$unit.lock"
  flock 9
  active && exit
  [ -e "$file" ] || exit 5
  notify=$(grep -c '^Type=notify' "$file")
  [ "$notify" = 0 ] || rm -f ready
  eval "exec setsid env -i HOME=\"\$HOME\" PATH=\"\$PATH\" GORACE=\"\$GORACE\" UNIT=$unit NOTIFY_SOCKET=\"\$PWD/notify\" \
    $(sed -n 's/^Environment=//p' "$file") $(sed -n 's/^ExecStart=//p' "$file")" </dev/null >>journal 2>&1 9>&- &
  echo $! >"$unit.pid"
  until [ "$notify" = 0 ] || [ -e ready ]; do
    active || exit 1
    sleep 0.01
  done
  ;;
*) exit 64 ;;
esac
