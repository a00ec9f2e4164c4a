//! The only module that knows glommio: pinned threads, and parking when a core is idle.

use std::os::fd::RawFd;
use std::time::Duration;

use anyhow::anyhow;
use glommio::io::PollableFd;
use glommio::{LocalExecutorBuilder, Placement, timer};

/// Starts an executor pinned to `cpu`, which runs `task` for the rest of the process's life.
pub fn spawn<F: Future<Output = ()> + 'static>(
    cpu: usize,
    task: impl FnOnce() -> F + Send + 'static,
) -> anyhow::Result<()> {
    // Sockets have a ring of their own, and glommio's count against the memlock limit.
    let builder = LocalExecutorBuilder::new(Placement::Fixed(cpu)).io_memory(0).ring_depth(8);
    builder.name("shard").spawn(task).map(drop).map_err(|error| anyhow!("{error}"))
}

pub struct Parker(PollableFd<RawFd>);

impl Parker {
    pub fn new(fd: RawFd) -> Self {
        Self(PollableFd::new(fd).expect("the executor is running"))
    }

    /// Gives the thread to the executor until the descriptor is readable or the time is up.
    pub async fn park(&self, timeout: Duration) {
        let readable = async { self.0.readable().await.expect("a ring can be polled") };
        futures_lite::future::or(readable, timer::sleep(timeout)).await;
    }
}
