//! One timed load, and what Skerry should reach under it.

use super::data::Dataset;
use crate::load::Load;

pub type Commands = &'static [&'static str];

pub const GET: Commands = &["GET k:{rand}"];
pub const SET: Commands = &["SET k:{rand} {value}"];

#[derive(Clone, Copy)]
pub enum Sender {
    SkerryBench,
    RedisBenchmark,
    /// skerry-bench, while this many connections subscribe to `news`.
    Publishers {
        subscribers: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub commands: Commands,
    pub connections: usize,
    pub pipeline: usize,
    pub sender: Sender,
    /// Whether a nil reply is expected. Otherwise it means that the data is not as described.
    pub may_miss: bool,
    /// The least ratio over the better peer, by shard count from one.
    pub targets: &'static [f64],
}

impl Workload {
    /// Sixteen commands at a time on each of 50 connections.
    pub const fn new(name: &'static str, commands: Commands) -> Self {
        let sender = Sender::SkerryBench;
        Self {
            name,
            commands,
            connections: 50,
            pipeline: 16,
            sender,
            may_miss: false,
            targets: &[],
        }
    }

    pub fn load(&self, data: &Dataset) -> Load<'static> {
        data.load(self.commands, self.connections, self.pipeline)
    }
}
