//! Chips and PTX versions.

use crate::serde_by_text;
use std::{fmt, str::FromStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Suffix {
    None,
    Architecture,
    Family,
}

/// A value of `.target`, such as `sm_90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub(crate) chip: u16,
    pub(crate) suffix: Suffix,
}

impl Target {
    pub const fn plain(chip: u16) -> Target {
        Target { chip, suffix: Suffix::None }
    }

    /// The `a` form: every feature of this chip, on this chip only.
    pub const fn specific(chip: u16) -> Target {
        Target { chip, suffix: Suffix::Architecture }
    }

    /// Every target that the families are tested on.
    pub fn all() -> impl Iterator<Item = Target> {
        [75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121].into_iter().flat_map(|chip| {
            [(Suffix::None, 0), (Suffix::Architecture, 90), (Suffix::Family, 100)]
                .into_iter()
                .filter(move |&(_, since)| chip >= since)
                .map(move |(suffix, _)| Target { chip, suffix })
        })
    }

    pub fn chip(self) -> u16 {
        self.chip
    }

    /// The most shared memory that one block can have, after the table of compute capabilities in CUDA's programming
    /// guide. It is `None` for a chip that the table lacks.
    pub fn most_shared_bytes(self) -> Option<u32> {
        let kibibytes = match self.chip {
            ..70 => 48,
            70 | 72 => 96,
            75 => 64,
            80 | 87 => 163,
            86 | 89 | 120 | 121 => 99,
            90 | 100 | 101 | 103 | 110 => 227,
            _ => return None,
        };
        Some(kibibytes << 10)
    }

    /// The PTX version that introduced the target.
    pub fn first_version(self) -> PtxVersion {
        PtxVersion(match (self.chip, self.suffix) {
            (..80, _) => 63,
            (80, _) => 70,
            (86, _) => 71,
            (87, _) => 74,
            (89 | 90, Suffix::None) => 78,
            (90, _) => 80,
            (88 | 110, _) => 90,
            (103 | 121, _) | (100 | 101 | 120, Suffix::Family) => 88,
            (100 | 101, _) => 86,
            (120, _) => 87,
            _ => 94,
        })
    }

    /// Whether the target goes by this name in that version: PTX 9.0 renamed sm_101 to sm_110.
    pub fn exists_in(self, version: PtxVersion) -> bool {
        version >= self.first_version() && (self.chip != 101 || version < PtxVersion(90))
    }

    /// The name under which ptxas assembles it.
    pub fn assembled_as(self) -> Target {
        Target { chip: if self.chip == 101 { 110 } else { self.chip }, ..self }
    }

    /// Whether a cubin for this target loads on a GPU of compute capability `chip`, such as 90.
    pub fn runs_on(self, chip: u16) -> bool {
        let own = self.assembled_as().chip;
        match self.suffix {
            Suffix::Architecture => own == chip,
            Suffix::None | Suffix::Family => own / 10 == chip / 10 && own <= chip,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Architecture => "a",
            Suffix::Family => "f",
        };
        write!(f, "sm_{}{suffix}", self.chip)
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        let bad = || format!("`{text}` is no target; write one like sm_90 or sm_100a");
        let rest = text.strip_prefix("sm_").ok_or_else(bad)?;
        let (digits, suffix) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(digits), _) => (digits, Suffix::Architecture),
            (_, Some(digits)) => (digits, Suffix::Family),
            _ => (rest, Suffix::None),
        };
        Ok(Target { chip: digits.parse().map_err(|_| bad())?, suffix })
    }
}

serde_by_text!(Target);

/// A PTX ISA version, as ten times its number: 86 is 8.6.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PtxVersion(pub u8);

impl PtxVersion {
    /// Every version from the first that knows sm_75 to the one whose text the rules follow.
    pub fn all() -> impl DoubleEndedIterator<Item = PtxVersion> {
        (63..=65).chain(70..=78).chain(80..=88).chain(90..=94).map(PtxVersion)
    }

    pub fn previous(self) -> Option<PtxVersion> {
        Self::all().rfind(|&version| version < self)
    }
}

impl fmt::Display for PtxVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0 / 10, self.0 % 10)
    }
}

impl FromStr for PtxVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<PtxVersion, String> {
        match text.as_bytes() {
            &[major @ b'1'..=b'9', b'.', minor @ b'0'..=b'9'] => Ok(PtxVersion((major - b'0') * 10 + (minor - b'0'))),
            _ => Err(format!("`{text}` is no PTX version; write one like 8.6")),
        }
    }
}

serde_by_text!(PtxVersion);
