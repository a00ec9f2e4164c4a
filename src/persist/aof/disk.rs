//! The two ways that bytes reach a file.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;

use io_uring::types::{Fd, FsyncFlags};
use io_uring::{IoUring, opcode, squeue};

pub trait Disk {
    /// Whether a write that took all of its bytes has also synced the file.
    const SYNCS: bool;

    /// Returns how many bytes were written.
    fn write(&mut self, file: &File, pieces: &[IoSlice], at: u64) -> io::Result<usize>;
}

/// Writes to the page cache with a plain system call. A ring would hand each write to a kernel
/// worker, which takes ten times as long for a small one.
pub struct Cache;

impl Disk for Cache {
    const SYNCS: bool = false;

    fn write(&mut self, file: &File, pieces: &[IoSlice], at: u64) -> io::Result<usize> {
        Ok(rustix::io::pwritev(file, pieces, at)?)
    }
}

/// Submits a write and its sync together, and waits for both.
pub struct Ring(IoUring);

impl Ring {
    pub fn new() -> io::Result<Self> {
        IoUring::new(2).map(Self)
    }

    pub fn sync(&mut self, file: &File) -> io::Result<()> {
        let [synced] = self.run([sync_request(file)]);
        synced.map(drop)
    }

    /// What the requests point at must outlive this call.
    fn run<const N: usize>(&mut self, requests: [squeue::Entry; N]) -> [io::Result<usize>; N] {
        for (index, request) in (0..).zip(requests) {
            // SAFETY: this function does not return until the request has completed.
            unsafe { self.0.submission().push(&request.user_data(index)) }.expect("there is room");
        }
        while self.0.completion().len() < N {
            if let Err(error) = self.0.submit_and_wait(N) {
                let passing = matches!(error.raw_os_error(), Some(libc::EINTR | libc::EAGAIN));
                assert!(passing, "io_uring failed: {error}");
            }
        }
        let mut results = [0; N];
        self.0.completion().for_each(|done| results[done.user_data() as usize] = done.result());
        results.map(|code| usize::try_from(code).map_err(|_| io::Error::from_raw_os_error(-code)))
    }
}

fn sync_request(file: &File) -> squeue::Entry {
    opcode::Fsync::new(Fd(file.as_raw_fd())).flags(FsyncFlags::DATASYNC).build()
}

impl Disk for Ring {
    const SYNCS: bool = true;

    fn write(&mut self, file: &File, pieces: &[IoSlice], at: u64) -> io::Result<usize> {
        // An `IoSlice` is laid out as an `iovec`.
        let (vectors, count) = (pieces.as_ptr().cast(), pieces.len() as u32);
        let write = opcode::Writev::new(Fd(file.as_raw_fd()), vectors, count).offset(at).build();
        let [written, synced] = self.run([write.flags(squeue::Flags::IO_LINK), sync_request(file)]);
        let written = written?;
        // A short write cancels its sync.
        if written == pieces.iter().map(|piece| piece.len()).sum() {
            synced?;
        }
        Ok(written)
    }
}
