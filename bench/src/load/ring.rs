//! Sockets driven through one io_uring, so that a turn over all of them is one system call.

#![allow(unsafe_code)]

use std::io;
use std::net::TcpStream;
use std::ops::Range;
use std::os::fd::AsRawFd;

use anyhow::{Context, Result, bail, ensure};
use io_uring::types::{Fixed, SubmitArgs, Timespec};
use io_uring::{IoUring, opcode, squeue};
use nix::libc;

use super::SILENCE_LIMIT;

const INPUT_BYTES: usize = 128 << 10;
const ALL_INPUT_BYTES: usize = 64 << 20;
/// `IORING_RECVSEND_POLL_FIRST`: the reply cannot be there yet, so skip the first attempt.
const POLL_FIRST: u16 = 1;
/// The low bit of an operation's user data; the rest is the connection's index.
const IS_SEND: u64 = 1;

struct Connection {
    /// The kernel may read this while `unsent` is not empty.
    output: Vec<u8>,
    unsent: Range<usize>,
    /// The kernel may write this while `received` is `None`.
    input: Vec<u8>,
    received: Option<usize>,
}

pub struct Ring {
    ring: IoUring,
    connections: Vec<Connection>,
}

impl Ring {
    /// Gives each socket its own copy of `output` to send from.
    pub fn new(sockets: Vec<TcpStream>, output: &[u8]) -> Result<Self> {
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .build(2 * sockets.len() as u32)
            .context("cannot set up io_uring, which needs Linux 6.1 and must not be blocked")?;
        // Registration keeps the sockets open for as long as the ring.
        let descriptors: Vec<_> = sockets.iter().map(AsRawFd::as_raw_fd).collect();
        ring.submitter().register_files(&descriptors)?;
        let connection = |_| Connection {
            output: output.to_vec(),
            unsent: 0..0,
            input: vec![0; INPUT_BYTES.min(ALL_INPUT_BYTES / sockets.len())],
            received: Some(0),
        };
        Ok(Self { ring, connections: sockets.iter().map(connection).collect() })
    }

    /// Lets `prepare` edit the connection's output, and queues the range it returns.
    pub fn send(
        &mut self,
        index: usize,
        prepare: impl FnOnce(&mut Vec<u8>) -> Result<Range<usize>>,
    ) -> Result<()> {
        let connection = &mut self.connections[index];
        ensure!(connection.unsent.is_empty(), "the server answered a command not yet sent");
        connection.unsent = prepare(&mut connection.output)?;
        self.send_rest(index);
        Ok(())
    }

    /// Queues one read. `wait` reports the connection when it has finished.
    pub fn receive(&mut self, index: usize) {
        let connection = &mut self.connections[index];
        connection.received.take().expect("one read at a time");
        let (buffer, length) = (connection.input.as_mut_ptr(), connection.input.len());
        let read = opcode::Recv::new(Fixed(index as u32), buffer, length as u32);
        self.push(&read.ioprio(POLL_FIRST).build().user_data((index as u64) << 1));
    }

    /// The bytes of the connection's last read.
    pub fn received(&self, index: usize) -> &[u8] {
        let connection = &self.connections[index];
        &connection.input[..connection.received.expect("the read has finished")]
    }

    /// Submits what is queued, waits for progress, and adds to `ready` each finished read.
    pub fn wait(&mut self, ready: &mut Vec<usize>) -> Result<()> {
        let limit = Timespec::from(SILENCE_LIMIT);
        let arguments = SubmitArgs::new().timespec(&limit);
        match self.ring.submitter().submit_with_args(1, &arguments) {
            Err(error) if error.raw_os_error() == Some(libc::ETIME) => {
                bail!("the server was silent for {SILENCE_LIMIT:?}")
            }
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error.into()),
            _ => {}
        }
        loop {
            let Some(completion) = self.ring.completion().next() else { return Ok(()) };
            let index = (completion.user_data() >> 1) as usize;
            let bytes = usize::try_from(completion.result())
                .map_err(|_| io::Error::from_raw_os_error(-completion.result()))
                .context("lost a connection")?;
            ensure!(bytes > 0, "the server closed a connection");
            if completion.user_data() & IS_SEND == 0 {
                self.connections[index].received = Some(bytes);
                ready.push(index);
            } else {
                self.connections[index].unsent.start += bytes;
                self.send_rest(index);
            }
        }
    }

    fn send_rest(&mut self, index: usize) {
        let connection = &self.connections[index];
        let rest = &connection.output[connection.unsent.clone()];
        if !rest.is_empty() {
            let length = rest.len().min(i32::MAX as usize) as u32;
            let send = opcode::Send::new(Fixed(index as u32), rest.as_ptr(), length);
            let tag = (index as u64) << 1 | IS_SEND;
            self.push(&send.flags(libc::MSG_NOSIGNAL).build().user_data(tag));
        }
    }

    fn push(&mut self, entry: &squeue::Entry) {
        // SAFETY: the entry points into a connection's heap buffer. Until the completion is seen,
        // `unsent` or `received` bars access to it and `drop` leaks it.
        unsafe { self.ring.submission().push(entry) }
            .expect("the queue holds a send and a read for each connection");
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // Only a failed run leaves operations behind, and closing the ring does not wait for them.
        let in_use = |c: &mut Connection| c.received.is_none() || !c.unsent.is_empty();
        self.connections.extract_if(.., in_use).for_each(std::mem::forget);
    }
}
