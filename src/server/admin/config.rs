//! CONFIG REWRITE.

use crate::command::{Call, Outcome};
use crate::resp::Error;
use crate::server::Server;

pub fn rewrite(_server: &Server, _call: &mut Call) -> Outcome {
    Err(Error::fixed("ERR The server is running without a config file"))
}
