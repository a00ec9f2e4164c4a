//! The local syslog socket. The C library's `syslog` waits for the daemon, which a shard must not.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use log::Level;

use crate::config::Config;

pub const SOCKET: &str = "/dev/log";

pub struct Syslog {
    /// Never connected, so that it outlives a restart of the daemon.
    socket: UnixDatagram,
    path: PathBuf,
    facility: i32,
    tag: String,
}

impl Syslog {
    pub fn new(config: &Config, path: &Path) -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        let local = config.syslog_facility.strip_prefix("local").and_then(|n| n.parse().ok());
        let facility = local.map_or(libc::LOG_USER, |n: i32| libc::LOG_LOCAL0 + (n << 3));
        let ident = String::from_utf8_lossy(&config.syslog_ident);
        let tag = format!("{ident}[{}]", std::process::id());
        Ok(Self { socket, path: path.into(), facility, tag })
    }

    pub fn send(&self, level: Level, time: &jiff::ZonedDateTime, message: &str) -> io::Result<()> {
        let severity = match level {
            Level::Error | Level::Warn => libc::LOG_WARNING,
            Level::Info => libc::LOG_NOTICE,
            Level::Debug => libc::LOG_INFO,
            Level::Trace => libc::LOG_DEBUG,
        };
        let (priority, time) = (self.facility | severity, time.strftime("%b %e %H:%M:%S"));
        let packet = format!("<{priority}>{time} {}: {message}", self.tag);
        self.socket.send_to(packet.as_bytes(), &self.path).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_has_the_priority_and_tag_and_a_full_queue_does_not_block() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("log");
        let daemon = UnixDatagram::bind(&path).unwrap();
        let time = "2026-03-04T05:06:07[UTC]".parse().unwrap();
        for (syslog_facility, level, priority) in
            [("user", Level::Warn, 12), ("local0", Level::Info, 133), ("local7", Level::Trace, 191)]
        {
            let config = Config { syslog_facility, syslog_ident: "db".into(), ..Config::default() };
            Syslog::new(&config, &path).unwrap().send(level, &time, "text").unwrap();
            let mut packet = [0; 64];
            let length = daemon.recv(&mut packet).unwrap();
            let expected = format!("<{priority}>Mar  4 05:06:07 db[{}]: text", std::process::id());
            assert_eq!(str::from_utf8(&packet[..length]), Ok(&*expected));
        }
        let syslog = Syslog::new(&Config::default(), &path).unwrap();
        let failure = (0..1 << 20).find_map(|_| syslog.send(Level::Warn, &time, "").err());
        assert_eq!(failure.unwrap().kind(), io::ErrorKind::WouldBlock);
    }
}
