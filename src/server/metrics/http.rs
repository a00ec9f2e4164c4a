//! One HTTP request and its response, on a socket that never blocks.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use socket2::Socket;

const REQUEST_LIMIT: usize = 8 * 1024;
const HEADER_LIMIT: usize = 64;
const TIME_LIMIT: Duration = Duration::from_secs(5);
pub const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

#[derive(Clone, Copy)]
pub enum Page {
    Metrics,
    Health,
}

enum Stage {
    Reading(Vec<u8>),
    Waiting(Page, Instant),
    /// What is left of the response.
    Writing(Vec<u8>),
}

pub struct Exchange {
    socket: Socket,
    began: Instant,
    stage: Stage,
    wants_body: bool,
}

impl AsFd for Exchange {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Exchange {
    pub fn new(socket: Socket) -> Self {
        Self { socket, began: Instant::now(), stage: Stage::Reading(Vec::new()), wants_body: true }
    }

    /// The page that was asked for, and when, until it is answered.
    pub fn question(&self) -> Option<(Page, Instant)> {
        if let Stage::Waiting(page, since) = self.stage { Some((page, since)) } else { None }
    }

    pub fn interest(&self) -> Option<PollFlags> {
        match self.stage {
            Stage::Reading(_) => Some(PollFlags::IN),
            Stage::Waiting(..) => None,
            Stage::Writing(_) => Some(PollFlags::OUT),
        }
    }

    pub fn answer(&mut self, status: &str, content_type: &str, body: &str) {
        let (len, body) = (body.len(), if self.wants_body { body } else { "" });
        let response = format!(
            "HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {len}\r\n\
             Allow: GET, HEAD\r\nConnection: close\r\n\r\n{body}"
        );
        self.stage = Stage::Writing(response.into());
    }

    /// Reads or writes what it can. Returns whether there is more to do.
    pub fn advance(&mut self) -> bool {
        let is_open = self.try_advance().unwrap_or_else(|it| it.kind() == ErrorKind::WouldBlock);
        is_open && self.began.elapsed() < TIME_LIMIT
    }

    fn try_advance(&mut self) -> io::Result<bool> {
        match &mut self.stage {
            Stage::Reading(request) => {
                let mut piece = [0; REQUEST_LIMIT];
                let len = self.socket.read(&mut piece[request.len()..])?;
                request.extend_from_slice(&piece[..len]);
                self.wants_body = !request.starts_with(b"HEAD ");
                match route(request) {
                    Ok(Some(page)) => self.stage = Stage::Waiting(page, Instant::now()),
                    Ok(None) => {}
                    Err(status) => self.answer(status, PLAIN_TEXT, "Use GET /metrics or /health\n"),
                }
                Ok(len > 0)
            }
            Stage::Waiting(..) => Ok(true),
            Stage::Writing(response) => {
                let sent = self.socket.send_with_flags(response, libc::MSG_NOSIGNAL)?;
                response.drain(..sent);
                Ok(!response.is_empty())
            }
        }
    }
}

/// The page that a request names, once it is whole, or the status that refuses it.
fn route(bytes: &[u8]) -> Result<Option<Page>, &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; HEADER_LIMIT];
    let mut request = httparse::Request::new(&mut headers);
    if request.parse(bytes).map_err(|_| "400 Bad Request")?.is_partial() {
        let is_full = bytes.len() == REQUEST_LIMIT;
        return if is_full { Err("431 Request Header Fields Too Large") } else { Ok(None) };
    }
    if !matches!(request.method, Some("GET" | "HEAD")) {
        return Err("405 Method Not Allowed");
    }
    match request.path.and_then(|path| path.split('?').next()) {
        Some("/metrics") => Ok(Some(Page::Metrics)),
        Some("/health") => Ok(Some(Page::Health)),
        _ => Err("404 Not Found"),
    }
}
