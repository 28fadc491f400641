//! What all pages share. `maud` escapes every value, so tool output and file names stay text.

use crate::Cause;
use maud::{DOCTYPE, Markup, html};

/// `root` leads from the page to the site's folder.
pub fn frame(title: &str, root: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href="data:,";
                link rel="stylesheet" href={ (root) "style.css" };
            }
            body { main { (body) } }
        }
    }
}

/// 1234567 as 1,234,567.
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// As 2027-01-02.
pub fn date(seconds: u64) -> String {
    // The formatter ends with the year 9999.
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds.min(253_402_300_799));
    humantime::format_rfc3339_seconds(time).to_string()[..10].into()
}

impl Cause<'_> {
    pub fn toolchains(&self) -> String {
        self.shown.iter().map(|finding| finding.toolchain.as_str()).collect::<Vec<_>>().join(", ")
    }

    pub fn link(&self) -> Markup {
        html! { a href={ "findings/" (self.first().id) "/index.html" } { (self.first().title) } }
    }

    pub fn status(&self) -> &'static str {
        match (self.suspect, self.first().known) {
            (_, true) => "known",
            (true, _) => "suspect",
            _ => "new",
        }
    }
}
