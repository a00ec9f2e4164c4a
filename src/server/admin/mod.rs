//! The handlers of commands that act on the server.

use super::Server;
use crate::command::{Call, Host, Outcome, ServerCommand};

impl Host for Server {
    fn run(&self, command: ServerCommand, _call: &mut Call) -> Outcome {
        match command {
            ServerCommand::Shutdown => self.stop(),
        }
    }
}
