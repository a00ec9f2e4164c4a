#!/bin/sh
# Shared by the checks, which run from the top of the checkout with SERVER set.
set -eu

PATH=${SKERRY_PEERS:-${XDG_CACHE_HOME:-$HOME/.cache}/skerry}/redis/bin:$PATH
work=$(mktemp -d)
started=''

finish() {
    status=$?
    for process in $started; do kill -KILL "$process" 2>/dev/null || true; done
    wait
    [ "$status" = 0 ] || find "$work" -name '*.log' -exec tail -v -n 25 {} + >&2
    rm -rf "$work"
}
trap finish EXIT
trap 'exit 1' INT TERM

fail() {
    echo "$0: $*" >&2
    exit 1
}

# equal ACTUAL EXPECTED
equal() { [ "$1" = "$2" ] || fail "expected '$2', got '$1'"; }

# says PATTERN COMMAND...: it succeeds, and prints a line that matches.
says() {
    pattern=$1 && shift
    output=$("$@" 2>&1) || fail "$* failed: $output"
    echo "$output" | grep -Eq -- "$pattern" || fail "no '$pattern' from $*: $output"
}

# refuses PATTERN COMMAND...: it fails, and prints a line that matches.
refuses() {
    pattern=$1 && shift
    ! output=$("$@" 2>&1) || fail "$* succeeded: $output"
    echo "$output" | grep -Eq -- "$pattern" || fail "no '$pattern' from $*: $output"
}

# eventually PATTERN COMMAND...
eventually() {
    pattern=$1 && shift
    deadline=$(($(date +%s) + 60))
    until "$@" 2>&1 | grep -Eq -- "$pattern"; do
        [ "$(date +%s)" -lt "$deadline" ] || fail "never saw '$pattern' from $*: $("$@" 2>&1)"
        sleep 0.1
    done
}

# Names, modes, owners, times and contents of the files under a directory.
fingerprint() {
    find "$1" ! -type d -printf '%p %m %U %T@ %l\n' | sort
    find "$1" -type f -exec cksum {} + | sort
}

# Runs a command in the background until the check ends, and sets `pid`.
spawn() {
    log=$work/$1.log && shift
    "$@" >>"$log" 2>&1 &
    pid=$! started="$started $!"
}

# Ends a spawned process early, as a crash would.
crash() {
    kill -KILL "$1"
    wait "$1" 2>/dev/null || true
    started=$(echo "$started" | sed "s/ $1\b//")
}

# Prints a loopback port that the kernel chose. It stays bound, but not listening, until the check
# ends: so it is given to nobody else, while a server that sets SO_REUSEADDR can still take it.
free_port() {
    perl -MIO::Socket::INET -e '
        my $socket = IO::Socket::INET->new(LocalAddr => "127.0.0.1", ReuseAddr => 1) or die $!;
        print $socket->sockport, "\n";
        exit if fork;
        close STDOUT;
        close STDERR;
        select undef, undef, undef, 0.1 while -d $ARGV[0];' "$work"
}

cli() { redis-cli -h 127.0.0.1 -p "$@"; }

# configure NAME PORT: the stock configuration, moved into a directory of its own, and then
# whatever is on standard input.
configure() {
    mkdir "$work/$1"
    sed -E -e "s#/(etc|run|var/lib|var/log)/skerry#$work/$1#" -e "s/^port .*/port $2/" \
        -e 's/^bind .*/bind 127.0.0.1/' deploy/skerry.conf - >"$work/$1/skerry.conf"
}

# serve NAME PORT [OPTION...]: starts what `configure` set up.
serve() {
    name=$1 served_port=$2 && shift 2
    spawn "$name" "$SERVER" "$work/$name/skerry.conf" --shards 4 "$@"
    wait_until_loaded "$served_port"
}

# Waits for the process that was spawned last to serve this port.
wait_until_loaded() {
    eventually "^process_id:${pid}[^0-9]" cli "$1" info server
    eventually '^loading:0' cli "$1" info persistence
}

# Prints the words to put before a command.
as_ordinary_user() {
    [ "$(id -u)" != 0 ] || echo setpriv --reuid nobody --regid nogroup --clear-groups
}

# Carries on as an ordinary user who seems to be root, with a copy of the checkout and its programs
# in `bin`. A slip in an installer then cannot reach this host.
give_up_root() {
    [ -z "${FAKEROOTKEY:-}" ] || return 0
    mkdir "$work/bin" "$work/tests" "$work/tools"
    cp -r ./*.md deploy docs "$work"
    cp -r tests/deploy "$work/tests"
    cp tools/apt-need tools/build-deb "$work/tools"
    cp "$SERVER" "${SERVER%/*}/skerry-data" "$work/bin"
    chmod -R a+rX "$work"
    $(as_ordinary_user) env -C "$work" HOME="$work" SERVER="$work/bin/skerry-server" fakeroot "$0"
    exit
}
