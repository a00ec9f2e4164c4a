//! The only module that knows glommio: pinned threads, and parking when a core is idle.

use std::os::fd::RawFd;
use std::thread;
use std::time::Duration;

use glommio::io::PollableFd;
use glommio::{LocalExecutorBuilder, Placement, timer};

/// Lua nests 200 C calls, some with 8 KB buffers, and its codecs recurse on top of those.
const STACK_SIZE: usize = 8 << 20;

/// Starts an executor pinned to `cpu`, which runs `task` for the rest of the process's life.
pub fn spawn<F: Future<Output = ()> + 'static>(
    cpu: usize,
    task: impl FnOnce() -> F + Send + 'static,
) -> anyhow::Result<()> {
    thread::Builder::new().name(format!("shard-{cpu}")).stack_size(STACK_SIZE).spawn(
        move || {
            // Sockets have a ring of their own, and glommio's count against the memlock limit.
            let builder =
                LocalExecutorBuilder::new(Placement::Fixed(cpu)).io_memory(0).ring_depth(8);
            match builder.make() {
                Ok(executor) => executor.run(async { task().await }),
                Err(error) => log::warn!("Cannot start an executor on CPU {cpu}: {error}"),
            }
        },
    )?;
    Ok(())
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
