//! A core's io_uring, behind a safe interface: it owns all the memory that the kernel is using.
#![allow(unsafe_code)]

mod buffers;
mod sending;

use std::io;
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::time::Duration;

use buffers::{Buffers, Filled};
use io_uring::types::{Fd, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue};
use sending::Sending;
use socket2::Socket;

use crate::resp::Reply;

/// How many connections can receive in one turn.
pub const RECEIVE_BUFFERS: usize = buffers::COUNT;
/// Rings count against the memlock limit, so they are small. The kernel queues any overflow.
const SUBMISSIONS: u32 = 128;
const COMPLETIONS: u32 = 512;
/// A send this short nearly always fits in the socket's buffer.
const SHORT_SEND: usize = 16 * 1024;
/// How soon it is noticed if one did not. A time under the kernel's tick would cost a timer.
const SEND_CHECK: Duration = Duration::from_millis(10);

/// The low bits of a request's user data say what it is; the rest are a slot or a listener.
const KIND_BITS: u32 = 3;
const RECEIVE: u64 = 0;
const SEND: u64 = 1;
const ACCEPT: u64 = 2;
const WAKE: u64 = 3;
const CANCEL: u64 = 4;

fn tag(kind: u64, index: usize) -> u64 {
    (index as u64) << KIND_BITS | kind
}

pub enum Event {
    /// `armed` says whether more will follow without another `receive`.
    Received {
        slot: usize,
        input: Input,
        armed: bool,
    },
    /// All of a reply was sent, or the socket failed. The buffer comes back for reuse.
    Sent {
        slot: usize,
        reply: Reply,
        failed: bool,
    },
    Accepted {
        listener: usize,
        socket: io::Result<Socket>,
        armed: bool,
    },
}

pub enum Input {
    /// To be read with `bytes`, then recycled.
    Bytes(Filled),
    /// The buffers ran out, or `stop_receiving` was called.
    Interrupted,
    Ended,
    Failed,
}

pub struct Ring {
    ring: IoUring,
    buffers: Buffers,
    /// By slot. Never dropped, since the kernel may still be reading.
    sending: ManuallyDrop<Vec<Option<Sending>>>,
    /// Sends that will have completed by the time they are submitted.
    prompt_sends: usize,
    /// Something waits for one of those to complete.
    awaits_send: bool,
    wake_fd: RawFd,
}

impl Ring {
    /// A write to the eventfd `wake_fd` ends a `wait`.
    pub fn new(wake_fd: RawFd) -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .build(SUBMISSIONS)?;
        let buffers = Buffers::register(&ring.submitter())?;
        let mut ring = Self {
            ring,
            buffers,
            sending: ManuallyDrop::default(),
            prompt_sends: 0,
            awaits_send: false,
            wake_fd,
        };
        ring.watch_wake_fd();
        Ok(ring)
    }

    /// The memory that `request` points at, if any, must be in `self.sending`.
    fn push(&mut self, request: squeue::Entry, tag: u64) {
        let request = request.user_data(tag);
        // SAFETY: a `Sending` is removed only when its request has completed.
        while unsafe { self.ring.submission().push(&request) }.is_err() {
            self.poll();
        }
    }

    /// Each write is an edge, so the counter never needs to be read.
    fn watch_wake_fd(&mut self) {
        let poll = opcode::PollAdd::new(Fd(self.wake_fd), libc::POLLIN as u32).multi(true);
        self.push(poll.build(), WAKE);
    }

    pub fn accept(&mut self, listener: usize, socket: &Socket) {
        let accept = opcode::AcceptMulti::new(Fd(socket.as_raw_fd())).flags(libc::SOCK_CLOEXEC);
        self.push(accept.build(), tag(ACCEPT, listener));
    }

    pub fn receive(&mut self, slot: usize, socket: &Socket) {
        let receive = opcode::RecvMulti::new(Fd(socket.as_raw_fd()), buffers::GROUP);
        self.push(receive.build(), tag(RECEIVE, slot));
    }

    /// Like `receive`, for one buffer only.
    pub fn receive_once(&mut self, slot: usize, socket: &Socket) {
        let receive = opcode::Recv::new(Fd(socket.as_raw_fd()), std::ptr::null_mut(), 0);
        let receive = receive.buf_group(buffers::GROUP).build();
        self.push(receive.flags(squeue::Flags::BUFFER_SELECT), tag(RECEIVE, slot));
    }

    pub fn stop_receiving(&mut self, slot: usize) {
        self.push(opcode::AsyncCancel::new(tag(RECEIVE, slot)).build(), CANCEL);
    }

    /// Starts sending. The slot has no other send, and the socket stays open until `Event::Sent`.
    pub fn send(&mut self, slot: usize, socket: &Socket, reply: Reply) {
        if self.sending.len() <= slot {
            self.sending.resize_with(slot + 1, || None);
        }
        assert!(self.sending[slot].is_none(), "two sends on one socket could interleave");
        let prompt = reply.len() <= SHORT_SEND;
        let sending = self.sending[slot].insert(Sending::new(socket.as_raw_fd(), reply));
        let request = sending.request(if prompt { libc::MSG_DONTWAIT } else { 0 });
        self.push(request, tag(SEND, slot));
        self.prompt_sends += usize::from(prompt);
    }

    /// The bytes of a slot's current send that the kernel has not yet taken.
    pub fn unsent(&self, slot: usize) -> usize {
        self.sending.get(slot).and_then(Option::as_ref).map_or(0, |sending| sending.unsent)
    }

    pub fn bytes<'a>(&self, filled: &'a Filled) -> &'a [u8] {
        self.buffers.bytes(filled)
    }

    pub fn recycle(&mut self, filled: Filled) {
        self.buffers.recycle(filled);
    }

    /// Submits the requests made so far, and collects what has completed.
    pub fn poll(&mut self) {
        (self.prompt_sends, self.awaits_send) = (0, false);
        let queue = self.ring.submission();
        let needs_kernel = !queue.is_empty() || queue.taskrun() || queue.cq_overflow();
        drop(queue);
        if needs_kernel {
            check(self.ring.submit());
        }
    }

    /// Like `poll`, but waits up to `timeout` for an event. Prompt sends do not count as one, so
    /// that one system call both sends a reply and waits for the next request.
    pub fn wait(&mut self, timeout: Duration) {
        let (sends, awaits_send) =
            (mem::take(&mut self.prompt_sends), mem::take(&mut self.awaits_send));
        let timeout = Timespec::from(if sends > 0 { timeout.min(SEND_CHECK) } else { timeout });
        let wanted = if awaits_send { 1 } else { sends + 1 };
        check(
            self.ring.submitter().submit_with_args(wanted, &SubmitArgs::new().timespec(&timeout)),
        );
    }

    /// Has the next `wait` end for a prompt send too.
    pub fn await_send(&mut self) {
        self.awaits_send = true;
    }

    /// How many completions are ready.
    pub fn ready(&mut self) -> usize {
        self.ring.completion().len()
    }

    /// Takes one completion, which may need nothing from the caller.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        let completion = self.ring.completion().next()?;
        let (result, armed) = (completion.result(), cqueue::more(completion.flags()));
        let index = (completion.user_data() >> KIND_BITS) as usize;
        match completion.user_data() & ((1 << KIND_BITS) - 1) {
            RECEIVE => Some(Event::Received { slot: index, input: self.input(&completion), armed }),
            SEND => self.continue_send(index, result),
            ACCEPT => {
                let socket = match result {
                    // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
                    0.. => Ok(unsafe { Socket::from_raw_fd(result) }),
                    _ => Err(io::Error::from_raw_os_error(-result)),
                };
                Some(Event::Accepted { listener: index, socket, armed })
            }
            WAKE if !armed => {
                self.watch_wake_fd();
                None
            }
            _ => None,
        }
    }

    fn input(&mut self, completion: &cqueue::Entry) -> Input {
        let result = completion.result();
        if let Some(id) = cqueue::buffer_select(completion.flags()) {
            let filled = Filled { id, len: result.max(0) as usize };
            if result > 0 {
                return Input::Bytes(filled);
            }
            self.recycle(filled);
        }
        match -result {
            0 => Input::Ended,
            libc::ENOBUFS | libc::ECANCELED => Input::Interrupted,
            _ => Input::Failed,
        }
    }

    fn continue_send(&mut self, slot: usize, result: i32) -> Option<Event> {
        let sending = self.sending[slot].as_mut().expect("the slot was sending");
        let failed = result < 0 && result != -libc::EAGAIN;
        sending.advance(result.max(0) as usize);
        if failed || sending.unsent == 0 {
            return self.sending[slot].take().map(|sent| Event::Sent {
                slot,
                reply: sent.reply,
                failed,
            });
        }
        let request = sending.request(0);
        self.push(request, tag(SEND, slot));
        None
    }
}

fn check(entered: io::Result<usize>) {
    if let Err(error) = entered {
        let passing = [libc::ETIME, libc::EINTR, libc::EAGAIN, libc::EBUSY];
        assert!(
            error.raw_os_error().is_some_and(|code| passing.contains(&code)),
            "io_uring failed: {error}"
        );
    }
}
