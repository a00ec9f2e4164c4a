//! The words in which the matrix's table is written.

use crate::lab::data::Dataset;
use crate::lab::workload::{Commands, Sender, Workload};

/// Cells that share their servers, so each must leave the data's shape as it was.
pub struct Group {
    pub data: Dataset<'static>,
    pub tls: bool,
    pub cells: &'static [Cell],
}

pub const fn on(data: Dataset<'static>, cells: &'static [Cell]) -> Group {
    Group { data, tls: false, cells }
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub workload: Workload,
    /// The least ratio of replies per CPU-second for a cell of its kind.
    pub floor: f64,
    /// Whether each peer also runs with `io-threads`, when there are cores for them.
    pub io_threads: bool,
    /// Whether median latency must be no higher than the better peer's.
    pub bounds_latency: bool,
}

const PLAIN_FLOOR: f64 = 1.0;

/// One command at a time.
pub const fn plain(name: &'static str, commands: Commands) -> Cell {
    Cell { floor: PLAIN_FLOOR, ..piped(name, commands) }.depth(1)
}

pub const fn piped(name: &'static str, commands: Commands) -> Cell {
    let workload = Workload::new(name, commands);
    Cell { workload, floor: 1.2, io_threads: false, bounds_latency: false }
}

/// Pipelined single-key commands on small values.
pub const fn small(name: &'static str, commands: Commands) -> Cell {
    Cell { floor: 1.5, ..piped(name, commands) }
}

impl Cell {
    pub fn family(&self) -> &'static str {
        self.workload.name.split('/').next().unwrap_or_default()
    }

    pub fn is_pipelined(&self) -> bool {
        self.floor > PLAIN_FLOOR
    }

    pub const fn depth(mut self, pipeline: usize) -> Self {
        self.workload.pipeline = pipeline;
        self
    }

    /// Counts the depth in whole turns through the commands, as a transaction needs.
    pub const fn whole(self) -> Self {
        self.depth(self.workload.pipeline * self.workload.commands.len())
    }

    pub const fn connections(mut self, connections: usize) -> Self {
        self.workload.connections = connections;
        self
    }

    pub const fn subscribers(mut self, subscribers: usize) -> Self {
        self.workload.sender = Sender::Publishers { subscribers };
        self
    }

    pub const fn may_miss(mut self) -> Self {
        self.workload.may_miss = true;
        self
    }

    /// Ratios above the floor to aim for, at one shard and at two.
    pub const fn aim(mut self, targets: &'static [f64; 2]) -> Self {
        self.workload.targets = targets;
        self
    }

    pub const fn io_threads(self) -> Self {
        Self { io_threads: true, ..self }
    }

    pub const fn bounds_latency(self) -> Self {
        Self { bounds_latency: true, ..self }
    }
}
