//! Locking, for a process in which a panic aborts and so no lock is ever poisoned.

use std::sync::{Mutex, MutexGuard};

#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic aborts the process")
}
