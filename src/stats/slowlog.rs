//! The latest commands that took long.

use std::collections::VecDeque;
use std::time::Duration;

use crate::config::Config;
use crate::session::Session;

#[derive(Default)]
pub struct Slowlog {
    /// The newest first.
    pub entries: VecDeque<SlowCommand>,
    next_id: u64,
}

#[derive(Default)]
pub struct SlowCommand {
    pub id: u64,
    pub unix_seconds: u64,
    pub took: Duration,
    pub args: Vec<Vec<u8>>,
    pub peer: String,
    pub client_name: Vec<u8>,
}

impl SlowCommand {
    /// Keeps as much of the arguments as the settings allow.
    pub fn new<'a>(
        args: impl ExactSizeIterator<Item = &'a [u8]>,
        session: &Session,
        config: &Config,
    ) -> Self {
        let (count, most) = (args.len(), config.slowlog_entry_max_argc);
        let kept = if count > most { most - 1 } else { count };
        let clip = |arg: &[u8]| match arg.split_at_checked(config.slowlog_entry_max_string_len) {
            Some((start, rest @ [_, ..])) => {
                [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => arg.to_vec(),
        };
        let mut args: Vec<_> = args.take(kept).map(clip).collect();
        args.extend(
            (kept < count).then(|| format!("... ({} more arguments)", count - kept).into()),
        );
        let (peer, client_name) = (session.origin.peer.clone(), session.identity().name.clone());
        Self { args, peer, client_name, ..Self::default() }
    }
}

impl Slowlog {
    pub(super) fn add(&mut self, command: SlowCommand, took: Duration, most: usize) {
        let (id, unix_seconds) = (self.next_id, super::unix_seconds());
        self.next_id += 1;
        self.entries.push_front(SlowCommand { id, unix_seconds, took, ..command });
        self.entries.truncate(most);
    }
}
