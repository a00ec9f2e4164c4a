//! What the statistics, the slow log and monitors learn of a call.

use std::time::SystemTime;

use super::{Blocking, Call, Categories, Command, Flags};
use crate::config::SECRET_SETTINGS;
use crate::resp::Args;
use crate::session::SessionFlags;
use crate::stats::SlowCommand;
use crate::text::words::quote;

impl Call<'_> {
    #[inline(always)]
    pub fn stop_meter(&mut self, start: u64, is_call: bool) {
        if let Some(ticks) = self.keys.meter.stop(self.command.id, start, is_call, self.config) {
            self.review(ticks);
        }
    }

    #[inline(never)]
    fn review(&mut self, ticks: u64) {
        let Call { command, args, session, config, .. } = *self;
        let changed = (command.name == "config|set").then(|| self.host.config()).flatten();
        let config = changed.as_deref().unwrap_or(config);
        let event = if command.flags.contains(Flags::FAST) { "fast-command" } else { "command" };
        self.keys.meter.review((command.id, event), ticks, config, || {
            let is_logged = !command.flags.contains(Flags::SKIP_SLOWLOG);
            is_logged.then(|| SlowCommand::new(without_secrets(command, args), session, config))
        });
    }

    /// Tells the monitors of the command.
    #[cold]
    pub fn show(&mut self) {
        let Call { command, args, session, .. } = *self;
        let is_skipped = command.flags.contains(Flags::SKIP_MONITOR)
            && !command.categories.contains(Categories::SCRIPTING);
        // A monitor's own RESET ends its monitoring first.
        let is_leaving = command.name == "reset" && session.flags().contains(SessionFlags::MONITOR);
        if is_skipped || is_leaving || command.flags.contains(Flags::ADMIN) {
            return;
        }
        let source = match session.origin.peer.strip_suffix(":0") {
            _ if matches!(self.blocking, Blocking::Forbidden) => "lua".into(),
            Some(path) if session.origin.unix_socket => format!("unix:{path}"),
            _ => session.origin.peer.clone(),
        };
        let db = self.keys.db();
        self.keys.show_monitors(|| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let start = format!("{}.{:06} [{db} {source}]", now.as_secs(), now.subsec_micros());
            without_secrets(command, args).fold(start, |line, arg| line + " " + &quote(arg))
        });
    }
}

fn without_secrets<'a>(
    command: &Command,
    args: Args<'a>,
) -> impl ExactSizeIterator<Item = &'a [u8]> {
    let follows =
        move |word, at: usize, reach| (at.saturating_sub(reach)..at).any(|it| args.is(it, word));
    let is_secret = move |at: usize| match command.name {
        "auth" => at > 0,
        "acl|setuser" | "acl|getuser" | "acl|deluser" => at > 1,
        "hello" => follows("AUTH", at, 2),
        "migrate" => at > 6 && (follows("AUTH", at, 1) || follows("AUTH2", at, 2)),
        "config|set" => at % 2 == 1 && SECRET_SETTINGS.iter().any(|name| follows(name, at, 1)),
        _ => false,
    };
    (0..args.len()).map(move |at| if is_secret(at) { b"(redacted)" } else { args.at(at) })
}
