//! Whether a client may run a command.
//!
//! Each session keeps its own copy of its standing, good for one version of the users. Changing
//! a user only raises the version, and each session catches up with its next command.

use std::any::Any;
use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use super::batch::{Batch, Op, Task};
use super::{Clock, Engine};
use crate::acl::log::{Log, Refusal};
use crate::acl::{Denial, Reason, User, Users};
use crate::command::{Categories, Command, Flags, Via, names};
use crate::config::Config;
use crate::resp::{Args, Error};
use crate::session::login::Standing;
use crate::session::{Session, SessionFlags};
use crate::sync::lock;

pub struct Access {
    /// Raised under the lock of `users`. It is never 0, which is a new session's.
    version: AtomicU64,
    /// Is locked before a session's standing.
    users: Mutex<Users>,
    log: Mutex<Log>,
    /// Gives a client's line in CLIENT LIST at a time.
    pub describe_client: OnceLock<fn(&Session, i64) -> String>,
}

impl Access {
    pub fn new(config: &Config) -> Self {
        Self {
            version: AtomicU64::new(1),
            users: Mutex::new(Users::new(&config.requirepass, config)),
            log: Mutex::default(),
            describe_client: OnceLock::new(),
        }
    }

    pub fn users(&self) -> impl Deref<Target = Users> {
        lock(&self.users)
    }

    /// The caller holds every shard, so no script or transaction of another's is half way.
    pub fn edit_users<R>(&self, edit: impl FnOnce(&mut Users) -> R) -> R {
        let mut users = lock(&self.users);
        self.version.fetch_add(1, Ordering::Release);
        edit(&mut users)
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }

    /// Makes the session this user's, if there is one and it passes the test. A deletion of the
    /// user either comes first or finds the session.
    pub fn log_in(&self, session: &Session, name: &[u8], test: impl FnOnce(&User) -> bool) -> bool {
        let users = self.users();
        let user = users.get(name).filter(|user| test(user));
        user.map(|user| self.assign(session, &users, Arc::clone(user), true)).is_some()
    }

    pub fn log_in_by_default(&self, session: &Session) {
        let users = self.users();
        self.assign(session, &users, Arc::clone(users.default_user()), users.is_open());
    }

    fn assign(&self, session: &Session, users: &Users, user: Arc<User>, is_proven: bool) {
        let is_locked_out = !is_proven && !users.is_open();
        session.login.set(Standing {
            is_proven,
            is_locked_out,
            is_unrestricted: !is_locked_out && user.is_unrestricted(),
            account: Some(user),
            version: self.version.load(Ordering::Relaxed),
        });
    }
}

impl Engine {
    /// The error that a command gets because of who sent it, if any.
    #[inline]
    pub fn access_refusal(
        &self,
        session: &Session,
        command: &'static Command,
        args: Args,
        via: Via,
    ) -> Option<Error> {
        let version = self.access.version.load(Ordering::Acquire);
        if session.login.is_unrestricted_in(version) && !names::is_renamed(command) {
            return None;
        }
        self.judge(session, command, args, via)
    }

    #[inline(never)]
    fn judge(&self, session: &Session, command: &Command, args: Args, via: Via) -> Option<Error> {
        let denial = self.with_user(session, |user| user.denial(command, args))?;
        if via == Via::Client && names::is_hidden(command, args.at(0)) {
            return names::hidden_refusal(args);
        }
        let needs_login = via == Via::Client && !command.flags.contains(Flags::NO_AUTH);
        if needs_login && !session.login.is_authenticated() {
            return Some(Error::fixed("NOAUTH Authentication required."));
        }
        Some(self.deny(session, command, args, via, denial?))
    }

    /// Shows `look` the session's user as it is now, unless the session is above all rules.
    #[inline]
    pub fn with_user<R>(&self, session: &Session, look: impl FnOnce(&User) -> R) -> Option<R> {
        if session.flags().contains(SessionFlags::PRIMARY) {
            return None;
        }
        let mut standing = session.login.standing();
        standing.account.as_ref()?;
        if standing.version != self.access.version.load(Ordering::Acquire) {
            drop(standing);
            self.catch_up(session);
            standing = session.login.standing();
        }
        let account: &dyn Any = standing.account.as_deref()?;
        Some(look(account.downcast_ref().expect("every account is a user")))
    }

    #[cold]
    fn catch_up(&self, session: &Session) {
        let (config, users) = (self.config(), self.access.users());
        let (name, is_proven) = (session.login.user_name(), session.login.standing().is_proven);
        // A deleted user's clients are being closed, and may do nothing meanwhile.
        let user = users.get(&name).cloned().unwrap_or_else(|| User::new(&name, &config).into());
        self.access.assign(session, &users, user, is_proven);
    }

    /// Records a denial, and words it.
    #[cold]
    fn deny(
        &self,
        session: &Session,
        command: &Command,
        args: Args,
        via: Via,
        Denial { reason, at }: Denial,
    ) -> Error {
        let user = session.login.user_name();
        let (brief, at_exec) = match reason {
            Reason::Key => ("No permissions to access a key".into(), "touch the specified keys"),
            Reason::Channel => (
                "No permissions to access a channel".into(),
                "access one of the channels used as arguments",
            ),
            _ => (
                Denial { reason, at }.explain(&user, command, args),
                "execute the command or subcommand",
            ),
        };
        let context = match via {
            Via::Script => "lua",
            Via::Exec => "multi",
            _ if session.flags().contains(SessionFlags::MULTI) => "multi",
            _ => "toplevel",
        };
        if via == Via::Client {
            session.activity.last_command.set(command.id as u64 + 1);
        }
        let object = if reason == Reason::Command { command.name.as_bytes() } else { args.at(at) };
        self.record_refusal(session, Refusal { reason, context, object: object.into(), user });
        match via {
            Via::Client | Via::Retry => Error::quoting("NOPERM ", &brief, ""),
            Via::Script => Error::quoting("ERR ACL failure in script: ", &brief, ""),
            Via::Exec => Error::new(format!(
                "NOPERM ACLs rules changed between the moment the transaction was accumulated and \
                 the EXEC call. This command is no longer allowed for the following reason: no \
                 permission to {at_exec}"
            )),
        }
    }

    pub fn record_refusal(&self, session: &Session, refusal: Refusal) {
        let (now_ms, max_len) = (Clock::now().unix_ms, self.config().acllog_max_len);
        let client = self.access.describe_client.get().map(|describe| describe(session, now_ms));
        self.access.log().record(refusal, client.unwrap_or_default(), now_ms, max_len);
    }
}

/// Whether `command` may change its connection's user while an earlier command of that connection,
/// which consults the user as it runs, is still to run. It then needs its place in the order.
#[inline]
pub(super) fn overtakes_a_check(
    session: &Session,
    command: &Command,
    open: &Batch,
    in_flight: &VecDeque<Arc<Batch>>,
) -> bool {
    let consults_user = |op: &Op| {
        op.task == Task::Exec
            || op.command.is_some_and(|command| {
                command.categories.contains(Categories::SCRIPTING)
                    || matches!(command.name, "sort" | "sort_ro")
            })
    };
    let in_shares = |batch: &Batch| {
        let own = batch.shares.iter().filter(|share| share.session.id == session.id);
        // One that was answered with -BUSY will not run.
        let pending = own.filter(|share| !share.answered.load(Ordering::Relaxed));
        pending.flat_map(|share| &batch.ops[share.ops.clone()]).any(consults_user)
    };
    let being_planned = || &open.ops[open.shares.last().map_or(0, |share| share.ops.end)..];
    command.flags.contains(Flags::NO_AUTH)
        && (being_planned().iter().any(consults_user)
            || in_shares(open)
            || in_flight.iter().any(|batch| in_shares(batch)))
}
