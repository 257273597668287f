#!/bin/sh
# In a guest under systemd: sets the packaged service up as its own comments say, and takes profiles
# with names through it.
set -eu

unit=/usr/lib/systemd/system/perftally.service
config=/etc/perftally/serve.conf
drop_ins=/etc/systemd/system/perftally.service.d
server=http://127.0.0.1:9778
log=/run/serve.log

fail() {
  echo "FAILED: $1"
  cat /tmp/fetch.err "$log" || true
  systemctl status --no-pager perftally || true
  exit 1
}

restart() {
  : >"$log"
  systemctl daemon-reload
  systemctl restart perftally || fail "the service does not start"
  until grep -q 'listening on' "$log"; do
    systemctl is-active --quiet perftally || fail "the service ended"
    sleep 0.2
  done
}

# fetch UID PATH [WGET_OPTION...]
fetch() {
  uid=$1 path=$2
  shift 2
  setpriv --reuid="$uid" --regid="$uid" --clear-groups \
    busybox wget -O - "$@" "$server$path" >/tmp/fetched 2>/tmp/fetch.err
}

# expect_refusal STATUS
expect_refusal() {
  if fetch 65534 '/debug/pprof/profile?seconds=1' || ! grep -q " $1 " /tmp/fetch.err; then
    fail "another user's request for a profile did not get $1"
  fi
}

# take_profile UID [WGET_OPTION...]: leaves the stacks in /tmp/stacks.
take_profile() {
  uid=$1
  shift
  fetch "$uid" '/debug/pprof/profile?seconds=1' "$@" || fail "user $uid got no profile"
  perftally report --format folded /tmp/fetched >/tmp/stacks
}

# expect_stack PATTERN WHAT
expect_stack() {
  grep -q "$1" /tmp/stacks || fail "the profile does not name $2: $(cat /tmp/stacks)"
  echo "ok: the profile names $2"
}

echo 2 >/proc/sys/kernel/perf_event_paranoid
perftally.postinst configure
# The guest has no journal.
mkdir -p "$drop_ins"
printf '[Service]\nStandardOutput=append:%s\n' "$log" >"$drop_ins/log.conf"

restart
[ "$(stat -c %U "/proc/$(systemctl show --value -p MainPID perftally)")" = perftally ] ||
  fail "the service does not run as its own user"
fetch 65534 /metrics || fail "another user got no metrics"
grep -q 'cgroup="/system.slice/perftally.service"' /tmp/fetched || fail "a series is missing"
expect_refusal 403
! grep -q warning "$log" || fail "the service warns"

calls shares 100000 3 >/dev/null &
on_host=$!
# The program is stripped, and only its own mount namespace has its debug file.
unshare --mount sh -ec 'mount -t tmpfs none /srv; cp /image/* /srv
  exec /srv/contained shares 100000 3' >/dev/null &
contained=$!
until grep -qx contained "/proc/$contained/comm"; do sleep 0.1; done
take_profile 0
kill "$on_host" "$contained"
expect_stack '^calls;.*;heavy' "a program of the host"
expect_stack ';do_idle' "the kernel's functions"
expect_stack '^contained;.*;heavy' "a program of a container, from its debug file"

# The lines that the configuration and the unit suggest. With fewer capabilities, only the token
# file's group lets the service read it.
sed -n 's|^#   \(.*/etc/perftally/token\)$|\1|p' "$config" | sh -e
sed -i 's/^#token-file/token-file/' "$config"
{
  echo '[Service]'
  sed -n 's/^# *\(.*=~CAP_.*\)/\1/p' "$unit"
} >"$drop_ins/metrics.conf"
restart
grep -q 'needs CAP_SYS_PTRACE' "$log" || fail "the service keeps its capabilities"
expect_refusal 401
take_profile 65534 --header "Authorization: Bearer $(cat /etc/perftally/token)"
echo "ok: the token gets another user a profile"

systemctl stop perftally
[ "$(systemctl show --value -p Result perftally)" = success ] || fail "the service did not end well"
