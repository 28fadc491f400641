//! The folders that commands write to. Nothing in them is replaced or removed unless we wrote it and can do without it.

mod owned;
mod runs;

pub use owned::OwnedFolder;
pub use runs::{RunFolder, stored_runs};
