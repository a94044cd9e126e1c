//! The kinds of message. A protocol declares its own as constants, beside its flow.

use std::marker::PhantomData;

use bytemuck::Pod;

/// A structured value, in postcard's encoding. Anything that grows with the rows is an [`Array`].
pub struct Message<T> {
    pub name: &'static str,
    pub(super) max_bytes: usize,
    carries: PhantomData<T>,
}

/// Little-endian items, whose number the receiver knows beforehand.
pub struct Array<T> {
    pub name: &'static str,
    carries: PhantomData<T>,
}

impl<T> Message<T> {
    /// Declares a message of up to 64 KiB.
    pub const fn new(name: &'static str) -> Self {
        Self { name, max_bytes: 1 << 16, carries: PhantomData }
    }

    /// Declares a message of up to 8 MiB, for one that grows with the columns.
    pub const fn large(name: &'static str) -> Self {
        Self { name, max_bytes: 8 << 20, carries: PhantomData }
    }
}

impl<T> Clone for Message<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Message<T> {}

impl<T> Array<T> {
    pub const fn new(name: &'static str) -> Self {
        Self { name, carries: PhantomData }
    }
}

impl<T> Clone for Array<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Array<T> {}

/// An element of an [`Array`].
pub trait Item: Pod {
    /// Tells whether a peer may send this value.
    fn is_valid(&self) -> bool {
        true
    }
}

impl Item for u8 {}
impl Item for u16 {}
impl Item for u32 {}
impl Item for u64 {}
impl Item for i64 {}
impl<const N: usize> Item for [u8; N] {}
impl Item for [u64; 8] {}

impl Item for f64 {
    fn is_valid(&self) -> bool {
        self.is_finite()
    }
}
