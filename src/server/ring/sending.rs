//! Replies on their way to a socket.

use std::os::fd::RawFd;

use io_uring::{opcode, squeue, types};

use crate::resp::{Cursor, Reply};

/// The most pieces, and bytes, that one system call is given.
const MAX_PIECES: usize = 64;
const MAX_BYTES: usize = 1 << 30;

pub struct Sending {
    pub reply: Reply,
    pub unsent: usize,
    fd: RawFd,
    cursor: Cursor,
    message: Option<Box<Message>>,
}

struct Message {
    header: libc::msghdr,
    pieces: [libc::iovec; MAX_PIECES],
}

impl Sending {
    pub fn new(fd: RawFd, reply: Reply) -> Self {
        Self { unsent: reply.len(), reply, fd, cursor: Cursor::default(), message: None }
    }

    pub fn advance(&mut self, sent: usize) {
        self.unsent -= sent;
        if self.unsent > 0 {
            self.reply.advance(&mut self.cursor, sent);
        }
    }

    /// A request to send the rest. It points only at heap memory that `self` owns.
    pub fn request(&mut self, flags: i32) -> squeue::Entry {
        let (fd, flags) = (types::Fd(self.fd), flags | libc::MSG_NOSIGNAL);
        let first = self.reply.piece(self.cursor);
        if first.len() == self.unsent {
            let len = first.len().min(MAX_BYTES) as u32;
            return opcode::Send::new(fd, first.as_ptr(), len).flags(flags).build();
        }
        // SAFETY: all zeros is an empty message with no address and no control data.
        let message = self.message.get_or_insert_with(|| Box::new(unsafe { std::mem::zeroed() }));
        let (mut cursor, mut count) = (self.cursor, 0);
        while count < MAX_PIECES
            && let piece @ [_, ..] = self.reply.piece(cursor)
        {
            let iov_base = piece.as_ptr().cast_mut().cast();
            message.pieces[count] = libc::iovec { iov_base, iov_len: piece.len() };
            self.reply.advance(&mut cursor, piece.len());
            count += 1;
        }
        message.header.msg_iov = message.pieces.as_mut_ptr();
        message.header.msg_iovlen = count as _;
        opcode::SendMsg::new(fd, &raw const message.header).flags(flags as u32).build()
    }
}
