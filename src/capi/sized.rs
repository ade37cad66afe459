//! Structs that start with their own size, so that later releases can append fields.

use super::pointers::require_pointer;
use super::status::{GensegStatus, guard};
use crate::{Error, Result};

/// No struct comes near this, so a larger size is one that was never set.
const MAX_SIZE: usize = 4096;
/// Sizes are multiples of this, so that none cuts a pointer in two.
const WORD: usize = size_of::<usize>();

/// A `repr(C)` struct whose first field is `struct_size: usize`.
///
/// # Safety
/// It must be that, and every bit pattern must be valid for it. A new field must start past the old size.
pub(super) unsafe trait Growable: Copy {}

/// Runs an `_init` entry point: writes the first `size` bytes of the defaults, and zeros past their end.
pub(super) unsafe fn init<T: Growable>(
    out: *mut T,
    size: usize,
    defaults: impl FnOnce() -> Result<T>,
) -> GensegStatus {
    guard(|| {
        require_pointer("out", out)?;
        require_size("out", size)?;
        let (defaults, bytes) = (defaults()?, out.cast::<u8>());
        bytes.write_bytes(0, size);
        bytes.copy_from_nonoverlapping((&raw const defaults).cast(), size.min(size_of::<T>()));
        out.cast::<usize>().write(size);
        Ok(())
    })
}

/// Reads the host's struct over `defaults`, which stand in for the fields that it lacks.
pub(super) unsafe fn read<T: Growable>(name: &'static str, pointer: *const T, mut defaults: T) -> Result<T> {
    let (size, bytes) = (size_at(name, pointer)?, pointer.cast::<u8>());
    let known = size.min(size_of::<T>());
    if (known..size).any(|offset| bytes.add(offset).read() != 0) {
        return Err(Error::invalid(name, "sets fields that this release does not know; upgrade genseg"));
    }
    (&raw mut defaults).cast::<u8>().copy_from_nonoverlapping(bytes, known);
    Ok(defaults)
}

/// As [`read`], with null standing for the defaults.
pub(super) unsafe fn read_or<T: Growable>(name: &'static str, pointer: *const T, defaults: T) -> Result<T> {
    if pointer.is_null() { Ok(defaults) } else { read(name, pointer, defaults) }
}

/// Reads an array, whose elements lie as far apart as the host's header makes them.
pub(super) unsafe fn read_each<T: Growable>(
    name: &'static str,
    first: *const T,
    count: usize,
    defaults: T,
) -> Result<Vec<T>> {
    (0..count).map(|index| read(name, first.byte_add(index * size_at(name, first)?), defaults)).collect()
}

unsafe fn size_at<T: Growable>(name: &'static str, pointer: *const T) -> Result<usize> {
    require_pointer(name, pointer)?;
    let size = pointer.cast::<usize>().read();
    require_size(name, size).map(|()| size)
}

fn require_size(name: &'static str, size: usize) -> Result<()> {
    if (WORD..=MAX_SIZE).contains(&size) && size.is_multiple_of(WORD) {
        return Ok(());
    }
    Err(Error::invalid(
        name,
        format!("has a struct_size of {size}; pass the struct and its sizeof to its _init"),
    ))
}
