//! Whether a command may run. It is decided once, before the command has a ticket, so that none
//! half applies.

use super::manner;
use super::run::Executor;
use crate::command::{Command, Flags, Via};
use crate::resp::{Args, Error};
use crate::script::running;
use crate::session::{Session, SessionFlags};

impl Executor {
    #[inline(always)]
    pub fn check(
        &mut self,
        session: &Session,
        command: &'static Command,
        args: Args,
    ) -> Result<&'static Command, Error> {
        if session.flags().contains(SessionFlags::PRIMARY) {
            return Ok(command);
        }
        if command.flags.contains(Flags::NO_MULTI) && session.flags().contains(SessionFlags::MULTI)
        {
            return Err(Error::fixed("ERR Command not allowed inside a transaction"));
        }
        if let Some(refusal) = self.engine.access_refusal(session, command, args, Via::Client) {
            return Err(refusal);
        }
        manner::check_context(session, command)?;
        self.refusal(command).map_or(Ok(command), Err)
    }

    /// Why the server's state rules a command out, if it does. EXEC asks again.
    #[inline(always)]
    pub fn refusal(&mut self, command: &Command) -> Option<Error> {
        let busy = || running::busy().filter(|_| !command.flags.contains(Flags::ALLOW_BUSY));
        let refusal = self.engine.refusal(command, command.flags, self.config.get(&self.engine));
        refusal.or_else(|| Some(busy()?.busy_error()))
    }
}
