//! The only module that knows glommio, which gives each core its pinned thread.

use std::{io, thread};

use crossbeam::channel::{self, Receiver};
use glommio::{LocalExecutorBuilder, Placement};

/// Lua nests 200 C calls, some with 8 KB buffers, and its codecs recurse on top of those.
const STACK_SIZE: usize = 8 << 20;

/// Starts an executor pinned to `cpu`. It runs what `prepare` makes, for the rest of the process's
/// life. The receiver hears once whether it got that far.
pub fn spawn<F: Future<Output = ()>>(
    cpu: usize,
    prepare: impl FnOnce() -> io::Result<F> + Send + 'static,
) -> io::Result<Receiver<io::Result<()>>> {
    let (report, started) = channel::bounded(1);
    let run = move || {
        // Sockets have a ring of their own, and glommio's count against the memlock limit.
        let builder = LocalExecutorBuilder::new(Placement::Fixed(cpu)).io_memory(0).ring_depth(8);
        let made = builder.make().map_err(io::Error::from);
        match made.and_then(|executor| Ok((executor, prepare()?))) {
            Ok((executor, task)) => {
                _ = report.send(Ok(()));
                executor.run(task);
            }
            Err(error) => _ = report.send(Err(error)),
        }
    };
    thread::Builder::new().name(format!("shard-{cpu}")).stack_size(STACK_SIZE).spawn(run)?;
    Ok(started)
}
