//! Why a script stops early.

use std::fmt::Display;

use crate::error::{Error, ErrorKind};

pub(crate) type Outcome<T> = Result<T, Box<Fault>>;

#[derive(Debug)]
pub(crate) enum Fault {
    /// A script can catch this.
    Thrown { class: String, message: String },
    /// It has used up a budget.
    Exhausted(String),
    /// Its caller has given up, or could not read the document.
    Outside(Error),
}

pub(super) fn throw<T>(class: &str, message: impl Display) -> Outcome<T> {
    Err(Box::new(Fault::Thrown { class: class.to_owned(), message: message.to_string() }))
}

pub(super) fn illegal<T>(message: impl Display) -> Outcome<T> {
    throw("IllegalArgumentException", message)
}

pub(super) fn exhausted<T>(limit: impl Display) -> Outcome<T> {
    Err(Box::new(Fault::Exhausted(format!("a script may use at most {limit}"))))
}

/// For what a library refuses, such as a date that can't be read.
pub(super) fn or_illegal<T>(result: Result<T, impl Display>) -> Outcome<T> {
    result.or_else(illegal)
}

impl Fault {
    /// The message, if a `catch` of `caught` takes this.
    pub(super) fn caught_as(&self, caught: &str) -> Option<&str> {
        let Fault::Thrown { class, message } = self else { return None };
        let is_subclass =
            (caught, class.as_str()) == ("IllegalArgumentException", "NumberFormatException");
        let takes_all = matches!(caught, "Exception" | "RuntimeException");
        (takes_all || is_subclass || caught == class).then_some(message)
    }
}

impl From<Error> for Box<Fault> {
    fn from(error: Error) -> Box<Fault> {
        Box::new(Fault::Outside(error))
    }
}

impl From<Box<Fault>> for Error {
    fn from(fault: Box<Fault>) -> Error {
        match *fault {
            Fault::Thrown { message, .. } | Fault::Exhausted(message) => ErrorKind::Script
                .because("runtime error")
                .caused_by(Error::illegal_argument(message)),
            Fault::Outside(error) => error,
        }
    }
}

/// `offset` is a byte of `source`.
pub(super) fn compile_error(source: &str, offset: usize, why: impl Display) -> Error {
    let error = ErrorKind::Script.because("compile error").in_script(source, offset);
    error.caused_by(Error::illegal_argument(why.to_string()))
}
