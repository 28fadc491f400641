//! Why a text cannot be run.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// It is not PTX, or it passes a stated limit.
    Malformed,
    /// It may well be PTX, but the emulator does not know it.
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub kind: ErrorKind,
    pub line: u32,
    pub message: String,
}

pub(crate) type Parsed<T> = Result<T, ParseError>;

impl ParseError {
    pub(crate) fn malformed(line: u32, message: impl Into<String>) -> ParseError {
        ParseError { kind: ErrorKind::Malformed, line, message: message.into() }
    }

    pub(crate) fn unsupported(line: u32, message: impl Into<String>) -> ParseError {
        ParseError { kind: ErrorKind::Unsupported, line, message: message.into() }
    }
}
