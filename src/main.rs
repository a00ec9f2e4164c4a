use std::io::{self, Write};
use std::process::ExitCode;

use skerry::config::Config;
use skerry::server;
use skerry::server::startup::{check, daemon};

const VERSION: &str = concat!("skerry-server ", env!("CARGO_PKG_VERSION"), "\n");

const HELP: &str = "\
A Redis-compatible server with one thread and one shard per core.

Usage: skerry-server [--check] [redis.conf] [--directive value ...] [-]

Any directive of redis.conf is also an option, and options override the file.
A lone - reads directives from standard input.

Common options:
  --port PORT         TCP port, or 0 for none (default: 6379)
  --bind ADDRESS...   addresses to listen on (default: all)
  --unixsocket PATH   also listen on a Unix socket
  --shards COUNT      threads and shards (default: one per core)
  --dir PATH          working directory (default: the current one)
  --loglevel LEVEL    debug, verbose, notice, warning or nothing
  --check             validate the settings and the host, and do not start
  -h, --help          print this help
  -v, --version       print the version

Examples:
  skerry-server --port 7777 --shards 4
  skerry-server /etc/redis/redis.conf --loglevel verbose
  skerry-server --check /etc/skerry/skerry.conf
";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("skerry-server: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> anyhow::Result<()> {
    if let Some(config) = daemon::inherited_config()? {
        return server::run(config);
    }
    let mut arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match arguments.first().and_then(|first| first.to_str()) {
        Some("-h" | "--help") => return Ok(io::stdout().write_all(HELP.as_bytes())?),
        Some("-v" | "--version") => return Ok(io::stdout().write_all(VERSION.as_bytes())?),
        _ => {}
    }
    let is_check = arguments.extract_if(.., |argument| argument == "--check").count() > 0;
    let config = Config::load(arguments, io::stdin())?;
    if is_check {
        return check::run(config);
    }
    if daemon::is_wanted(&config) { daemon::launch(&config) } else { server::run(config) }
}
