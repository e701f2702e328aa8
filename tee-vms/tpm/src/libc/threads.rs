//! POSIX threads, where there is one. A lock that it would have to wait for stops the TEE.

use alloc::vec::Vec;
use core::ffi::{c_int, c_uint, c_ulong, c_void};
use spin::Mutex;

/// The start of a mutex, or of a lock for readers and writers: how many read, or else [`WRITING`].
type Lock = c_int;
const WRITING: Lock = -1;

/// The thread's value for each key.
static VALUES: Mutex<Vec<usize>> = Mutex::new(Vec::new());

#[unsafe(no_mangle)]
extern "C" fn pthread_self() -> c_ulong {
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_once(has_run: *mut c_int, work: extern "C" fn()) -> c_int {
    // SAFETY: it is the caller's variable, and is not borrowed while `work` runs.
    if unsafe { has_run.replace(1) } == 0 {
        work();
    }
    0
}

/// The thread never ends, so no destructor runs.
#[unsafe(no_mangle)]
extern "C" fn pthread_key_create(key: &mut c_uint, _destructor: *const c_void) -> c_int {
    let mut values = VALUES.lock();
    *key = values.len() as c_uint;
    values.push(0);
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_getspecific(key: c_uint) -> usize {
    VALUES.lock()[key as usize]
}

#[unsafe(no_mangle)]
extern "C" fn pthread_setspecific(key: c_uint, value: usize) -> c_int {
    VALUES.lock()[key as usize] = value;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_rwlock_init(lock: &mut Lock, attributes: *const c_void) -> c_int {
    assert!(attributes.is_null(), "the C library has no attributes for locks");
    *lock = 0;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_rwlock_rdlock(lock: &mut Lock) -> c_int {
    assert_ne!(*lock, WRITING, "pthread_rwlock_rdlock would wait for ever");
    *lock += 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_rwlock_wrlock(lock: &mut Lock) -> c_int {
    assert_eq!(*lock, 0, "the one thread would wait for ever for its own lock");
    *lock = WRITING;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_rwlock_unlock(lock: &mut Lock) -> c_int {
    *lock = (*lock - 1).max(0);
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_rwlock_destroy(lock: &mut Lock) -> c_int {
    assert_eq!(*lock, 0, "a lock is destroyed while it is held");
    0
}

/// Each of the first is the second under another name.
macro_rules! same_as {
    ($($name:ident($($argument:ident: $type:ty),*) = $other:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> c_int {
            $other($($argument),*)
        }
    )*};
}

same_as! {
    pthread_mutex_init(lock: &mut Lock, attributes: *const c_void) = pthread_rwlock_init;
    pthread_mutex_lock(lock: &mut Lock) = pthread_rwlock_wrlock;
    pthread_mutex_unlock(lock: &mut Lock) = pthread_rwlock_unlock;
    pthread_mutex_destroy(lock: &mut Lock) = pthread_rwlock_destroy;
    pthread_cond_init(condition: &mut Lock, attributes: *const c_void) = pthread_rwlock_init;
    pthread_cond_destroy(condition: &mut Lock) = pthread_rwlock_destroy;
    pthread_cond_broadcast(condition: &mut Lock) = pthread_cond_signal;
}

/// It wakes all who wait, who are none: `pthread_cond_wait` stops the TEE.
#[unsafe(no_mangle)]
extern "C" fn pthread_cond_signal(_condition: &mut Lock) -> c_int {
    0
}
