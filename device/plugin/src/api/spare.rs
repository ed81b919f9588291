//! Kernels make and delete a few statuses and tensor handles on every call, so their boxes are kept.

use std::{cell::RefCell, mem::MaybeUninit, thread::LocalKey};

use crate::{status::Status, value::Value};

const MOST: usize = 32;

type Shelf<T> = RefCell<Vec<Box<MaybeUninit<T>>>>;

thread_local! {
    static STATUSES: Shelf<Status> = const { RefCell::new(Vec::new()) };
    static TENSORS: Shelf<Value> = const { RefCell::new(Vec::new()) };
}

pub trait Reused: Sized + 'static {
    const SHELF: &'static LocalKey<Shelf<Self>>;

    fn boxed(self) -> Box<Self> {
        let spare = Self::SHELF.try_with(|shelf| shelf.borrow_mut().pop()).ok().flatten();
        Box::write(spare.unwrap_or_else(Box::new_uninit), self)
    }

    fn delete(self: Box<Self>) {
        let raw = Box::into_raw(self);
        // SAFETY: the value is dropped once, and then the box owns only the memory.
        let spare = unsafe {
            raw.drop_in_place();
            Box::from_raw(raw.cast::<MaybeUninit<Self>>())
        };
        _ = Self::SHELF.try_with(|shelf| {
            let mut shelf = shelf.borrow_mut();
            if shelf.len() < MOST {
                shelf.push(spare);
            }
        });
    }
}

impl Reused for Status {
    const SHELF: &'static LocalKey<Shelf<Self>> = &STATUSES;
}

impl Reused for Value {
    const SHELF: &'static LocalKey<Shelf<Self>> = &TENSORS;
}
