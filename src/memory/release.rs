//! Returning freed memory to the kernel. That is too slow for a core to do in bulk, so a thread
//! of its own does it.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use rustix::mm::{self, Advice};
use rustix::param::page_size;

use super::pages::{POOLS, Pool};

/// How long mimalloc may keep its free pages for reuse, unless memory is short.
const PERIOD: Duration = Duration::from_secs(1);
/// What a core keeps resident that the limit does not count: its stack and receive buffers.
const CORE_ALLOWANCE: usize = 3 << 20;

static RELEASER: OnceLock<Thread> = OnceLock::new();
/// `maxmemory`, and the bytes evicted since resident memory was last compared with it.
static LIMIT: AtomicUsize = AtomicUsize::new(0);
static EVICTED: AtomicUsize = AtomicUsize::new(0);
static IS_SHORT: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The most that has been in use since this thread last collected.
    static HIGHEST: Cell<usize> = const { Cell::new(0) };
}

/// The bytes of the process that are resident, and how many of those are in files, as code is.
pub fn resident() -> Option<(usize, usize)> {
    let text = std::fs::read_to_string("/proc/self/statm").ok()?;
    let mut sizes =
        text.split(' ').skip(1).map(|pages| Some(pages.parse::<usize>().ok()? * page_size()));
    Some((sizes.next()??, sizes.next()??))
}

/// The resident bytes apart from code, and from what each core always has.
pub fn resident_for_data(cores: usize) -> usize {
    resident().map_or(0, |(all, files)| all.saturating_sub(files + cores * CORE_ALLOWANCE))
}

/// Starts the thread, which may run wherever the calling one may.
pub fn start(cores: usize, has_huge_pages: bool) {
    if !has_huge_pages {
        // In kilobytes. mimalloc would otherwise release only whole huge pages, and a single
        // live block anywhere in two megabytes would keep all of them.
        mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, 64);
    }
    RELEASER.get_or_init(|| {
        let spawned = thread::Builder::new().name("release".into()).spawn(move || run(cores));
        spawned.expect("the process may start threads").thread().clone()
    });
}

fn run(cores: usize) {
    let mut purged = Instant::now();
    loop {
        thread::park_timeout(PERIOD);
        POOLS.iter().for_each(Pool::release);
        let limit = LIMIT.load(Relaxed);
        let is_short = limit > 0 && resident_for_data(cores) > limit.saturating_add(limit / 10);
        IS_SHORT.store(is_short, Relaxed);
        if is_short || purged.elapsed() >= PERIOD {
            // SAFETY: any thread may call it at any time.
            unsafe { mimalloc::sys::mi_arenas_purge() };
            purged = Instant::now();
        }
        super::publish();
    }
}

/// Wakes the thread early.
pub fn hurry() {
    RELEASER.get().inspect(|thread| thread.unpark());
}

pub fn set_limit(limit: usize) {
    LIMIT.store(limit, Relaxed);
}

/// Keeps the thread's watch on resident memory in step with the turnover of keys.
pub fn note_evicted(bytes: usize) {
    if EVICTED.fetch_add(bytes, Relaxed) + bytes > (LIMIT.load(Relaxed) / 64).max(1 << 20) {
        EVICTED.store(0, Relaxed);
        hurry();
    }
}

/// Whether resident memory is well over the limit.
#[inline]
pub fn is_short() -> bool {
    IS_SHORT.load(Relaxed)
}

/// Returns the whole pages within a block that is about to be freed, which mimalloc would keep for
/// as long as any of the block's neighbours lived.
pub fn discard(block: &mut [u8]) {
    let skipped = block.as_ptr().align_offset(page_size());
    let len = block.len().saturating_sub(skipped) / page_size() * page_size();
    if len > 0 {
        // SAFETY: the pages lie within bytes that are borrowed exclusively, and may become zeros.
        unsafe { discard_pages(block[skipped..].as_mut_ptr(), len) };
    }
}

/// # Safety
/// The caller may overwrite these whole pages with zeros.
pub(super) unsafe fn discard_pages(start: *mut u8, len: usize) {
    // SAFETY: the caller's promise. If it fails, as for locked memory, the pages merely stay.
    _ = unsafe { mm::madvise(start.cast(), len, Advice::LinuxDontNeed) };
}

/// Gives up this thread's pages that other threads have emptied, if much has been freed or memory
/// is short. A thread otherwise notices those only as it allocates.
pub fn collect_if_due() {
    let (used, highest) = (super::used(), HIGHEST.get());
    let has_shrunk = highest.saturating_sub(used) > (highest / 8).max(1 << 20);
    if has_shrunk || is_short() {
        mimalloc::collect(false);
    }
    HIGHEST.set(if has_shrunk { used } else { highest.max(used) });
}
