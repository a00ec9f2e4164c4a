//! Replies that come after their command has run.

use std::sync::Arc;

use crate::command::{Call, Outcome};
use crate::engine::Engine;
use crate::keyspace::Keyspace;
use crate::resp::{Error, Reply};
use crate::server::Server;
use crate::session::Session;
use crate::value::Type;

/// A client whose reply comes from a later chore.
#[derive(Clone)]
pub struct Waiter {
    session: Arc<Session>,
    ticket: u64,
}

impl Waiter {
    /// The command holds its connection, and its caller is one that can wait.
    pub fn new(call: &mut Call) -> Self {
        call.block(0..0, Type::String, None, Reply::ok);
        Self { session: Arc::clone(call.session), ticket: call.keys.ticket() }
    }

    /// Does nothing if the wait has ended some other way.
    pub fn answer(&self, keys: &mut Keyspace, answer: Result<&str, Error>) {
        if self.session.wait().as_ref().is_some_and(|wait| wait.turn.ticket == self.ticket) {
            let mut reply = Reply::new(self.session.protocol());
            match answer {
                Ok(status) => reply.simple(status),
                Err(error) => reply.error(&error),
            }
            keys.unblock(&self.session, reply);
        }
    }

    pub fn answer_soon(self, engine: &Engine, answer: Result<&'static str, Error>) {
        engine.request([0], move |keys, _| self.answer(keys, answer));
    }
}

/// Another core may have admitted a write just before the change, which must not follow the reply.
pub fn answer_once_in_force(server: &Server, call: &mut Call) -> Outcome {
    if call.blocking.is_possible() {
        let waiter = Waiter::new(call);
        server.engine.after_admitted(move |keys, _| waiter.answer(keys, Ok("OK")));
    } else {
        call.reply.ok();
    }
    Ok(())
}
