//! A subscriber to every keyspace notification.

use std::io;

use crate::support::{Client, Reply, Server};

/// Every class and every kind of channel.
pub const EVERYTHING: &str = "AKEmnocSTIV";

pub struct Listener(Client);

impl Listener {
    pub fn new(server: &Server) -> Self {
        let mut client = server.connect();
        client.run(["PSUBSCRIBE *"]);
        Self(client)
    }

    /// The channel and text of each message since the last call.
    pub fn drain(&mut self) -> io::Result<Vec<String>> {
        let (mut heard, mut next) = (Vec::new(), self.0.try_call(&["PING"])?);
        while let Reply::Array(items) = &next
            && let [_, _, channel, text] = &items[..]
        {
            heard.push(format!("{channel} {text}"));
            next = self.0.try_read()?;
        }
        // SORT looks up a set's weights in hash order, so misses have no order among themselves.
        let are_misses =
            |one: &String, other: &String| one.contains("keymiss") && other.contains("keymiss");
        heard.chunk_by_mut(are_misses).for_each(<[_]>::sort);
        Ok(heard)
    }
}
