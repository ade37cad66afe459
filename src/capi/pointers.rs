//! Reading and writing through the host's pointers, with every check that a pointer allows.

use std::ffi::{CStr, CString, c_char};
use std::path::Path;

use ndarray::{Array, Dimension};

use super::status::{GensegStatus, guard};
use crate::{Error, Result};

pub(super) fn require_pointer<T>(name: &'static str, pointer: *const T) -> Result<()> {
    if pointer.is_null() {
        return Err(Error::invalid(name, "is null"));
    }
    if !pointer.is_aligned() {
        return Err(Error::invalid(name, format!("is not aligned to {} bytes", align_of::<T>())));
    }
    Ok(())
}

pub(super) unsafe fn required<'a, T>(name: &'static str, pointer: *const T) -> Result<&'a T> {
    require_pointer(name, pointer).map(|()| &*pointer)
}

pub(super) unsafe fn optional<'a, T>(name: &'static str, pointer: *const T) -> Result<Option<&'a T>> {
    (!pointer.is_null()).then(|| required(name, pointer)).transpose()
}

/// Borrows `count` values. With none, the pointer may be null.
pub(super) unsafe fn slice<'a, T>(name: &'static str, pointer: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    require_pointer(name, pointer)?;
    let end = count.saturating_mul(size_of::<T>()).saturating_add(pointer.addr());
    if end == usize::MAX || end - pointer.addr() > isize::MAX as usize {
        return Err(Error::invalid(name, format!("has a length of {count}, more than memory can hold")));
    }
    Ok(std::slice::from_raw_parts(pointer, count))
}

/// Borrows a path: any bytes on Unix, and UTF-8 elsewhere.
pub(super) unsafe fn path<'a>(name: &'static str, pointer: *const c_char) -> Result<&'a Path> {
    require_pointer(name, pointer)?;
    let text = CStr::from_ptr(pointer);
    #[cfg(unix)]
    let text = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(text.to_bytes());
    #[cfg(not(unix))]
    let text = text.to_str().map_err(|_| Error::invalid(name, "is not UTF-8"))?;
    Ok(Path::new(text))
}

/// Text for C, with any nul in it spelled out.
pub(super) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("the nuls were replaced")
}

/// Runs an entry point that gives one value.
pub(super) unsafe fn answer<T>(out: *mut T, body: impl FnOnce() -> Result<T>) -> GensegStatus {
    guard(|| {
        require_pointer("out", out)?;
        out.write(body()?);
        Ok(())
    })
}

/// Runs an entry point that makes a handle, which is null if it fails.
pub(super) unsafe fn create<T>(out: *mut *mut T, body: impl FnOnce() -> Result<T>) -> GensegStatus {
    answer(out, || {
        out.write(std::ptr::null_mut());
        Ok(Box::into_raw(Box::new(body()?)))
    })
}

/// Runs an entry point that makes `count` handles, which are all null if it fails.
pub(super) unsafe fn create_each<T>(
    out: *mut *mut T,
    count: usize,
    body: impl FnOnce() -> Result<Vec<T>>,
) -> GensegStatus {
    guard(|| {
        let out = Output::new(out, count, &[count])?;
        out.fill(std::iter::repeat(std::ptr::null_mut()));
        out.fill(body()?.into_iter().map(|value| Box::into_raw(Box::new(value))));
        Ok(())
    })
}

pub(super) unsafe fn free<T>(handle: *mut T) {
    if !handle.is_null() {
        guard(|| {
            drop(Box::from_raw(handle));
            Ok(())
        });
    }
}

/// A buffer of the host's, checked before the work and filled after it. So it may be the memory of an input.
pub(super) struct Output<T> {
    start: *mut T,
    len: usize,
}

impl<T> Output<T> {
    pub(super) unsafe fn new(start: *mut T, capacity: usize, shape: &[usize]) -> Result<Self> {
        let len = shape.iter().fold(1, |len: usize, &axis| len.saturating_mul(axis));
        if capacity < len {
            let problem = format!("is {capacity}, but a result of shape {shape:?} has {len} values");
            return Err(Error::invalid("capacity", problem));
        }
        slice("out", start.cast::<std::mem::MaybeUninit<T>>(), len)?;
        Ok(Self { start, len })
    }

    pub(super) unsafe fn copy<D: Dimension>(&self, values: &Array<T, D>)
    where
        T: Copy,
    {
        self.fill(values.as_slice().expect("the library's arrays are row-major").iter().copied());
    }

    /// The buffer itself, for a result too large to make elsewhere and copy.
    pub(super) unsafe fn zeroed(&mut self) -> &mut [T]
    where
        T: bytemuck::Zeroable,
    {
        self.start.write_bytes(0, self.len);
        std::slice::from_raw_parts_mut(self.start, self.len)
    }

    pub(super) unsafe fn fill(&self, values: impl IntoIterator<Item = T>) {
        values.into_iter().take(self.len).enumerate().for_each(|(at, value)| self.start.add(at).write(value));
    }
}
