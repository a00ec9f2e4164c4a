//! Logging clients in, and answering commands' questions about their users.

use crate::acl::log::Refusal;
use crate::acl::{PasswordHash, Reason, User};
use crate::command::acl::Warden;
use crate::command::{Blocking, Call, Command, Outcome, Via};
use crate::resp::{Args, Error};
use crate::server::Server;
use crate::session::Session;
use crate::session::login::DEFAULT_USER;

impl Warden for Server {
    fn log_in(&self, call: &Call, name: Option<&[u8]>, password: &[u8]) -> Outcome {
        let access = &self.engine.access;
        if name.is_none() && access.users().default_user().takes_any_password() {
            return Err(Error::fixed(
                "ERR AUTH <password> called without any password configured for the default \
                 user. Are you sure your configuration is correct?",
            ));
        }
        let (name, password) = (name.unwrap_or(DEFAULT_USER), PasswordHash::of(password));
        if access.log_in(call.session, name, |user| user.accepts(password)) {
            return Ok(());
        }
        let is_queued = matches!(call.blocking, Blocking::InTransaction);
        let context = if is_queued { "multi" } else { "toplevel" };
        let (object, user) = (call.args.at(0).into(), name.into());
        let refusal = Refusal { reason: Reason::Password, context, object, user };
        self.engine.record_refusal(call.session, refusal);
        Err(Error::fixed("WRONGPASS invalid username-password pair or user is disabled."))
    }

    fn log_out(&self, session: &Session) {
        self.log_in_by_default(session);
    }

    fn allows(&self, session: &Session, command: &Command, args: Args) -> bool {
        self.engine.with_user(session, |user| user.denial(command, args)).flatten().is_none()
    }

    fn may_read_every_key(&self, call: &Call) -> bool {
        let test = |user: &User| user.may_read_every_key(call.command, call.args);
        self.engine.with_user(call.session, test).unwrap_or(true)
    }

    fn check_again(&self, call: &Call) -> Outcome {
        let refusal = self.engine.access_refusal(call.session, call.command, call.args, Via::Retry);
        refusal.map_or(Ok(()), Err)
    }
}

impl Server {
    /// Gives a new connection its user.
    pub fn log_in_by_default(&self, session: &Session) {
        self.engine.access.log_in_by_default(session);
    }

    /// Logs a TLS client in as the user that its certificate names, if there is one.
    pub fn log_in_by_certificate(&self, session: &Session, name: &[u8]) {
        if !self.engine.access.log_in(session, name, User::is_enabled) {
            let (reason, object, user) = (Reason::Certificate, Vec::new(), name.into());
            self.engine
                .record_refusal(session, Refusal { reason, context: "toplevel", object, user });
        }
    }

    /// Whether anyone may log in as `default` with no password, which protected mode forbids from afar.
    pub fn is_open_to_all(&self) -> bool {
        self.engine.access.users().default_user().takes_any_password()
    }
}
