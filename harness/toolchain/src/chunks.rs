//! Modules that share a run of an MLIR tool through `--split-input-file`, and fail one by one.
//!
//! LLVM's own messages name no line. So before each chunk stands one that does not parse, and the complaint about
//! that tells whose messages follow.

use crate::{joined::Joined, mlir::SEPARATOR, pattern};

pub const SPLIT: &str = "--split-input-file";

pub struct Chunks(Joined);

impl Chunks {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Chunks {
        let mut joined = Joined::default();
        for (i, text) in texts.into_iter().enumerate() {
            joined.shared(&format!("{}chunk_{i}\n{SEPARATOR}", if i == 0 { "" } else { SEPARATOR }));
            joined.kernel(text);
        }
        Chunks(joined)
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// What was said about each chunk that the run reached, with lines counted as in a run of its own.
    pub fn messages(&self, stderr: &str) -> Vec<String> {
        let mark = pattern!(r"(?m)^.* error: .*\nchunk_(\d+)\n\^\n");
        if mark.captures_iter(stderr).enumerate().any(|(i, found)| found[1] != i.to_string()) {
            return Vec::new();
        }
        // Older releases count from the separator's line, and newer ones from the start of the file.
        let place = pattern!(r"within split at input\.mlir:\d+ offset :(\d+)|input\.mlir:(\d+)");
        let own_line = |found: &regex::Captures| {
            let number = |group: usize| found.get(group)?.as_str().parse::<usize>().ok();
            let line = number(1).map(|line| line.saturating_sub(1)).or_else(|| Some(self.0.locate(number(2)?)?.1));
            format!("input.mlir:{}", line.unwrap_or(0))
        };
        mark.split(stderr).skip(1).map(|said| place.replace_all(said, own_line).into_owned()).collect()
    }
}
