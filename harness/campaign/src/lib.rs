//! The oracles, and everything between a list of cases and `results.json`. No family has code here.

mod campaign;
mod case;
mod check;
mod container;
mod corpus;
mod diff;
mod emulation;
mod evidence;
pub mod files;
pub mod fuzz;
pub mod hardware;
mod judge;
mod known;
mod lab;
mod launch_file;
pub mod ledger;
mod legality;
mod meaning;
mod merge;
mod minimise;
mod picture;
mod replay;
pub mod results;
mod run;
mod selection;
mod signature;
pub mod store;
mod sweep;
mod tally;
mod text;
mod triage;
mod verdict;

pub use campaign::{Campaign, Progress};
pub use case::{Case, CaseFile};
pub use check::{
    Checked, CheckedFile, Configuration, Divergence, Explained, Inputs, Remark, StageText, Stages, UserFile,
};
pub use corpus::Corpus;
pub use diff::{Change, Diff};
pub use emulation::{Conclusion, DEFAULT_STEPS, Emulation};
pub use judge::{Judged, Sampling, Trial, stable_hash};
pub use known::Known;
pub use lab::{Bench, Lab};
pub use launch_file::LaunchFile;
pub use meaning::{Checker, Reference};
pub use merge::merge;
pub use minimise::Minimal;
pub use nvconform_oracle::Extent;
pub use replay::is_as_stored;
pub use selection::{RunOptions, Shard};
pub use signature::Signature;
pub use verdict::{Kind, Standing, Verdict};
