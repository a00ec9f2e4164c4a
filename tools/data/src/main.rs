//! Works on data files while no server is running on them.

mod convert;
mod input;
mod repair;
mod replay;
mod summary;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use skerry::rdb::Dialect;

/// Verifies, summarises, repairs and converts RDB and AOF files.
///
/// A PATH is an RDB file, an AOF in one file, an AOF's manifest, or the directory that holds it.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Checks every value, command and checksum.
    Verify { path: PathBuf },
    /// Counts keys by database, type and time to live, and lists the biggest.
    Summary {
        path: PathBuf,
        /// How many of the biggest keys of each type to list.
        #[arg(long, default_value_t = 3)]
        top: usize,
        /// The server's `databases` setting, for replaying an AOF.
        #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
        databases: u16,
    },
    /// Cuts an AOF back to its last whole command or transaction, keeping a backup.
    Repair {
        path: PathBuf,
        /// Cut at damage too, which gives up every command after it.
        #[arg(long)]
        discard_damaged: bool,
    },
    /// Writes a copy of an RDB file that the given server loads.
    Convert {
        #[arg(long = "for")]
        server: Server,
        input: PathBuf,
        /// A file that does not exist yet.
        output: PathBuf,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Server {
    Redis,
    Valkey,
}

fn run(command: Command) -> anyhow::Result<String> {
    match command {
        Command::Verify { path } => verify::run(&path),
        Command::Summary { path, top, databases } => summary::run(&path, top, databases.into()),
        Command::Repair { path, discard_damaged } => repair::run(&path, discard_damaged),
        Command::Convert { server: Server::Redis, input, output } => {
            convert::run(&input, &output, Dialect::Redis)
        }
        Command::Convert { server: Server::Valkey, input, output } => {
            convert::run(&input, &output, Dialect::Valkey)
        }
    }
}

fn main() -> ExitCode {
    let report = run(Command::parse());
    match report.and_then(|report| Ok(writeln!(io::stdout(), "{}", report.trim_end())?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("skerry-data: {error:#}");
            ExitCode::FAILURE
        }
    }
}
