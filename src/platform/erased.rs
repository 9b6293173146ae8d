//! A value on its way through code that need not know its type.
//!
//! Handing work to a thread or a task takes much code. Were that generic, it would be compiled
//! again for each of hundreds of callers.

use std::any::Any;

pub(super) struct Erased(Box<dyn Any + Send>);

impl Erased {
    pub fn new(value: impl Any + Send) -> Erased {
        Erased(Box::new(value))
    }

    pub fn restore<T: Any>(self) -> T {
        *self.0.downcast().expect("whoever has erased it knows its type")
    }
}
