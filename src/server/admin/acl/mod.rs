//! ACL, and the other ways in which users change.

mod login;

use std::sync::Arc;

use rustix::rand::{GetRandomFlags, getrandom};

use super::info::Report;
use crate::acl::{self, BadRules, Form, Selector, User, Users};
use crate::command::acl::AclCommand;
use crate::command::{Call, Categories, Outcome, names, table};
use crate::config::Config;
use crate::engine::Clock;
use crate::resp::{Error, Reply};
use crate::server::Server;
use crate::session::login::{Account, DEFAULT_USER};
use crate::session::{Session, SessionFlags};
use crate::sync::lock;

pub const NO_FILE: Error = Error::fixed(
    "ERR This Redis instance is not configured to use an ACL file. You may want to specify users \
     via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis \
     configuration file set) in order to store users in the Redis configuration.",
);

pub fn run(server: &Server, command: AclCommand, call: &mut Call) -> Outcome {
    let users = || server.engine.access.users();
    match command {
        AclCommand::Cat | AclCommand::GenPass | AclCommand::Log if call.args.len() > 3 => {
            return Err(call.unknown_form());
        }
        AclCommand::Cat => return list_category(call),
        AclCommand::DelUser => return delete_users(server, call),
        AclCommand::DryRun => return dry_run(server, call),
        AclCommand::GenPass => return generate_password(call),
        AclCommand::Load => return load(server, call),
        AclCommand::Log => return show_log(server, call),
        AclCommand::Save => return super::files::save_users(server, call),
        AclCommand::SetUser => return set_user(server, call),
        AclCommand::GetUser => match users().get(call.args.at(2)) {
            Some(user) => describe_user(user, call.reply),
            None => call.reply.null(),
        },
        AclCommand::List => call.reply.bulks(users().iter().map(|user| user.line(Form::Shown))),
        AclCommand::Users => call.reply.bulks(users().iter().map(|user| user.name())),
        AclCommand::WhoAmI => call.reply.bulk(call.session.login.user_name()),
    }
    Ok(())
}

fn set_user(server: &Server, call: &mut Call) -> Outcome {
    let (name, config) = (call.args.at(2), server.engine.config());
    if !acl::is_one_word(name) {
        return Err(Error::fixed("ERR Usernames can't contain spaces or null characters"));
    }
    let old = server.engine.access.users().get(name).cloned();
    let is_new = old.is_none();
    let user = old.map_or_else(|| User::new(name, &config), Arc::unwrap_or_clone);
    let user = user.with_rules(call.args.from(3).iter(), &config).map_err(|fault| match fault {
        BadRules::Unclosed(start) => {
            Error::quoting("ERR Unmatched parenthesis in acl selector starting at '", &start, "'.")
        }
        BadRules::Refused(rule, why) => {
            Error::quoting("ERR Error in ACL SETUSER modifier '", &rule, &format!("': {why}"))
        }
    })?;
    server.edit_users(|users| users.put(user));
    if !is_new {
        close_revoked(server, call, |session| {
            session.is_subscribed() && session.login.user_name() == name
        });
    }
    call.reply.ok();
    Ok(())
}

fn delete_users(server: &Server, call: &mut Call) -> Outcome {
    let names = call.args.from(2).iter();
    if names.clone().any(|name| name == DEFAULT_USER) {
        return Err(Error::fixed("ERR The 'default' user cannot be removed"));
    }
    let deleted = server.edit_users(|users| names.filter(|name| users.remove(name)).count());
    if deleted > 0 {
        close_revoked(server, call, |_| true);
    }
    call.reply.count(deleted);
    Ok(())
}

/// Closes those of the suspects whose user is gone, or may no longer have their subscriptions.
fn close_revoked(server: &Server, call: &mut Call, is_suspect: impl Fn(&Session) -> bool) {
    let suspects: Vec<_> =
        lock(&server.clients).sessions().filter(|it| is_suspect(it)).cloned().collect();
    for session in suspects {
        let user = server.engine.access.users().get(&session.login.user_name()).cloned();
        if user.is_some_and(|user| user.may_listen_to(&session.interests()))
            || session.flags().contains(SessionFlags::PRIMARY)
        {
            continue;
        }
        if session.id == call.session.id {
            call.keys.forget_listener(&session);
            session.set_flags(SessionFlags::CLOSE_AFTER_REPLY, true);
        } else {
            server.kill(&session, call.keys);
        }
    }
}

fn describe_user(user: &User, reply: &mut Reply) {
    let describe_selector = |selector: &Selector, reply: &mut Reply| {
        for (name, rules) in [
            ("commands", selector.command_rules()),
            ("keys", &selector.key_rules(Form::Shown)),
            ("channels", &selector.channel_rules()),
        ] {
            reply.bulk(name);
            reply.bulk(rules.join(&b' '));
        }
    };
    let (flags, (root, others)) = (user.flags(), user.selectors());
    reply.map(6);
    reply.bulk("flags");
    reply.set(flags.len());
    flags.into_iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("passwords");
    reply.bulks(user.password_hashes());
    describe_selector(root, reply);
    reply.bulk("selectors");
    reply.array(others.len());
    for selector in others {
        reply.map(3);
        describe_selector(selector, reply);
    }
}

fn list_category(call: &mut Call) -> Outcome {
    let names: Vec<_> = match call.args.get(2) {
        None => Categories::all().iter_names().map(|(name, _)| name.to_lowercase()).collect(),
        Some(name) => {
            let unknown = || Error::quoting("ERR Unknown category '", name, "'");
            let category = acl::category(name).ok_or_else(unknown)?;
            let members = table::all().iter().filter(|it| it.categories.contains(category));
            members.map(|command| command.name.to_owned()).collect()
        }
    };
    call.reply.bulks(names.iter());
    Ok(())
}

fn dry_run(server: &Server, call: &mut Call) -> Outcome {
    let (name, args) = (call.args.at(2), call.args.from(3));
    let user = server.engine.access.users().get(name).cloned();
    let user = user.ok_or_else(|| Error::quoting("ERR User '", name, "' not found"))?;
    let command = names::identify(args)
        .ok_or_else(|| Error::quoting("ERR Command '", args.at(0), "' not found"))?;
    if !command.accepts(args.len()) {
        return Err(command.wrong_arity());
    }
    match user.denial(command, args) {
        Some(denial) => call.reply.bulk(denial.explain(name, command, args)),
        None => call.reply.ok(),
    }
    Ok(())
}

fn generate_password(call: &mut Call) -> Outcome {
    let bits @ 1..=4096 = call.args.get(2).map_or(Ok(256), |_| call.int(2))? else {
        return Err(Error::fixed(
            "ERR ACL GENPASS argument must be the number of bits for the output password, a \
             positive number up to 4096",
        ));
    };
    let mut bytes = vec![0; (bits as usize).div_ceil(8)];
    // The kernel fills up to 256 bytes whole, whatever signals come.
    for piece in bytes.chunks_mut(256) {
        getrandom(piece, GetRandomFlags::empty())
            .map_err(|cause| Error::new(format!("ERR No random bytes to be had: {cause}")))?;
    }
    call.reply.bulk(&acl::hex(&bytes)[..(bits as usize).div_ceil(4)]);
    Ok(())
}

fn show_log(server: &Server, call: &mut Call) -> Outcome {
    if call.args.is(2, "RESET") {
        server.engine.access.log().clear();
        call.reply.ok();
        return Ok(());
    }
    let count = call.args.get(2).map_or(Ok(10), |_| call.int(2))?;
    server.engine.access.log().write(count.max(0) as usize, Clock::now().unix_ms, call.reply);
    Ok(())
}

fn load(server: &Server, call: &mut Call) -> Outcome {
    if !call.config.has_acl_file() {
        return Err(NO_FILE);
    }
    let loaded = server.read_users(&server.engine.config());
    loaded.map_err(|cause| Error::new(format!("ERR {cause:#}")))?;
    close_revoked(server, call, |_| true);
    call.reply.ok();
    Ok(())
}

/// Follows a CONFIG SET. `call.config` has the old settings, and the engine the new.
pub fn reconfigure(server: &Server, call: &mut Call) {
    let config = server.engine.config();
    if config.requirepass != call.config.requirepass {
        server.edit_users(|users| {
            let mut user = User::clone(users.default_user());
            user.require_password(&config.requirepass);
            users.put(user);
        });
    }
}

pub fn reset_stats(server: &Server) {
    server.engine.access.log().reset_totals();
}

/// Fields of INFO stats.
pub fn describe_stats(report: &mut Report) {
    let log = report.server.engine.access.log();
    log.totals().for_each(|(reason, total)| report.labelled("acl_access_denied_", reason, total));
}

impl Server {
    pub fn has_user(&self, name: &[u8]) -> bool {
        self.engine.access.users().get(name).is_some()
    }

    /// Loads the users and renames commands, before any client connects.
    pub fn load_users(&self) -> anyhow::Result<()> {
        let config = self.engine.config();
        self.engine.access.describe_client.get_or_init(|| super::client::describe_briefly);
        names::install(&config.renames)?;
        self.read_users(&config)
    }

    fn edit_users<R>(&self, edit: impl FnOnce(&mut Users) -> R) -> R {
        let was_open = self.engine.access.users().is_open();
        let result = self.engine.access.edit_users(edit);
        if was_open != self.engine.access.users().is_open() {
            // A guest's limits apply as its next request is read, which is before it catches up.
            let sessions: Vec<_> = lock(&self.clients).sessions().cloned().collect();
            sessions.iter().for_each(|session| _ = self.engine.with_user(session, |_| ()));
        }
        result
    }

    fn read_users(&self, config: &Config) -> anyhow::Result<()> {
        let loaded = Users::load(config)?;
        if !config.requirepass.is_empty() && loaded.is_open() {
            log::warn!(
                "requirepass is overridden by aclfile or a `user default` line: the default user \
                 needs no password"
            );
        }
        self.edit_users(|users| *users = loaded);
        Ok(())
    }
}
