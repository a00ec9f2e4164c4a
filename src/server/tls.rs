//! TLS on one connection: records in, requests out, and the reverse for replies.

use std::io::{self, BufRead, IoSlice, Write};
use std::net::Shutdown;

use smallvec::SmallVec;
use socket2::Socket;

use super::Server;
use super::connection::Connection;
use super::core::Core;
use crate::engine::Worker;
use crate::resp::{Cursor, Reply};

/// The most that is encrypted for one send, so that a long reply holds up nobody. It makes whole
/// records.
const SLICE: usize = 256 * 1024;

pub struct Tls {
    pub session: rustls::Connection,
    /// Replies that have left the outbox, and how far they are encrypted.
    replies: Reply,
    cursor: Cursor,
    unsealed: usize,
    /// The bytes of replies in the latest send.
    pub carried: usize,
}

impl Tls {
    pub fn new(session: impl Into<rustls::Connection>) -> Box<Self> {
        let mut session = session.into();
        session.set_buffer_limit(None);
        let (replies, cursor, unsealed, carried) = Default::default();
        Box::new(Self { session, replies, cursor, unsealed, carried })
    }

    /// The bytes of replies that are neither in the outbox nor being sent.
    pub fn unsealed(&self) -> usize {
        self.unsealed
    }

    pub fn is_drained(&self) -> bool {
        self.unsealed == 0 && !self.session.wants_write()
    }

    /// Decrypts `records`. Returns whether the peer has said that it will send no more.
    fn open(&mut self, mut records: &[u8], mut take: impl FnMut(&[u8])) -> io::Result<bool> {
        loop {
            let state = self.session.process_new_packets().map_err(io::Error::other)?;
            let mut reader = self.session.reader();
            while let Ok(plain @ [_, ..]) = reader.fill_buf() {
                let len = plain.len();
                take(plain);
                reader.consume(len);
            }
            if records.is_empty() || state.peer_has_closed() {
                return Ok(state.peer_has_closed());
            }
            self.session.read_tls(&mut records)?;
        }
    }

    /// Adds to `records` the next slice of the replies, and whatever TLS itself has to say.
    fn seal(&mut self, records: &mut Reply) -> io::Result<()> {
        let (mut end, mut room) = (self.cursor, self.unsealed.min(SLICE));
        let mut pieces = SmallVec::<[IoSlice; 8]>::new();
        while room > 0 {
            let piece = self.replies.piece(end);
            let len = piece.len().min(room);
            pieces.push(IoSlice::new(&piece[..len]));
            self.replies.advance(&mut end, len);
            room -= len;
        }
        self.carried = self.session.writer().write_vectored(&pieces)?;
        self.replies.advance(&mut self.cursor, self.carried);
        self.unsealed -= self.carried;
        while self.session.wants_write() {
            self.session.write_tls(&mut Appender(records))?;
        }
        if records.is_empty() { Err(io::ErrorKind::WriteZero.into()) } else { Ok(()) }
    }

    /// Tells the peer why the connection ends, if that needs no waiting. No send may be under way.
    pub fn say_goodbye(&mut self, socket: &Socket) {
        self.session.send_close_notify();
        let mut records = Vec::new();
        _ = self.session.write_tls(&mut records);
        _ = socket.send_with_flags(&records, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
    }
}

struct Appender<'a>(&'a mut Reply);

impl Write for Appender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.encoded(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Connection {
    /// Like `take_input`, for a TLS connection. Returns how many bytes of requests there were.
    #[inline(never)]
    pub fn take_records(&mut self, records: &[u8], worker: &mut Worker, server: &Server) -> usize {
        let Some(mut tls) = self.tls.take_if(|_| !self.is_shut) else { return 0 };
        let mut received = 0;
        let opened = if tls.session.is_handshaking() {
            // Requests can come with the handshake's end, and must run as the certificate's user.
            let mut early = Vec::new();
            let opened = tls.open(records, |plain| early.extend_from_slice(plain));
            if opened.is_ok() && !tls.session.is_handshaking() {
                self.log_in(&tls.session, worker, server);
                received = early.len();
                self.take_input(&early, worker);
            }
            opened
        } else {
            tls.open(records, |plain| {
                received += plain.len();
                self.take_input(plain, worker);
            })
        };
        self.tls = Some(tls);
        match opened {
            Ok(false) => {}
            // This ends the receive, as the end of a plain connection's input would.
            Ok(true) => _ = self.socket.shutdown(Shutdown::Read),
            Err(cause) => self.fail(&cause),
        }
        received
    }

    fn log_in(&self, tls: &rustls::Connection, worker: &mut Worker, server: &Server) {
        if worker.config().tls_auth_clients_user == "CN"
            && let Some([certificate, ..]) = tls.peer_certificates()
            && let Some(name) = crate::tls::common_name(certificate)
        {
            server.log_in_by_certificate(&self.session, name.as_bytes());
        }
    }

    fn fail(&self, cause: &io::Error) {
        if !self.is_killed() {
            log::warn!("Closing {} after a TLS error: {cause}", self.session.origin.peer);
            self.kill();
        }
    }
}

impl Core {
    /// Starts a TLS connection's next send, if it has anything to send.
    #[inline(never)]
    pub(super) fn send_records(&mut self, slot: usize) {
        let connection = self.connections.get(slot).expect("a touched slot is kept");
        let tls = connection.tls.as_mut().expect("it is a TLS connection");
        if tls.unsealed == 0 && !tls.session.is_handshaking() && !connection.outbox.is_empty() {
            match connection.outbox.release(&self.server.engine.log) {
                Ok(replies) => {
                    (tls.unsealed, tls.cursor) = (replies.len(), Cursor::default());
                    tls.replies = replies;
                }
                Err(ticket) => self.awaiting_log.push((ticket, slot)),
            }
        }
        if tls.is_drained() {
            return;
        }
        let mut records = self.connections.spare_buffer();
        let connection = self.connections.get(slot).expect("it was just there");
        let tls = connection.tls.as_mut().expect("it was just there");
        let sealed = tls.seal(&mut records);
        let spent = (tls.unsealed == 0).then(|| std::mem::take(&mut tls.replies));
        match sealed {
            Ok(()) => {
                connection.sending = true;
                self.ring.send(slot, &connection.socket, records);
            }
            Err(cause) => connection.fail(&cause),
        }
        spent.into_iter().for_each(|buffer| self.connections.recycle(buffer));
    }
}
