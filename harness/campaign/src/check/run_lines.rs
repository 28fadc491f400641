//! The targets and options that a file asks for.

use super::Function;
use crate::{Bench, text::TextCase};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Target};
use nvconform_toolchain::{PtxModule, pattern};
use std::{collections::BTreeSet, fmt};

/// For a file that names no target: the first of these that the toolchain has, which have the most features.
const RICHEST: [Target; 4] =
    [Target::specific(107), Target::specific(103), Target::specific(100), Target::specific(90)];

/// What one `RUN:` line says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Asked {
    target: Option<Target>,
    version: Option<PtxVersion>,
    optimise: bool,
    short_pointers: bool,
}

pub fn configurations(text: &str) -> BTreeSet<Asked> {
    let joined = pattern!(r"\\\n[^\n]*?RUN:").replace_all(text, " ");
    let read = |line: &str| {
        let version = pattern!(r"\+ptx(\d\d)\b").captures(line).and_then(|found| found[1].parse().ok()).map(PtxVersion);
        let target = pattern!(r#"(?:mcpu|chip)[= ]+"?(sm_\d+[af]?)\b"#).captures(line)?[1].parse().ok();
        let optimise = pattern!(r"\bopt\b[^|]*(-O[1-3]|default<O[1-3]>)").is_match(line);
        Some(Asked {
            target,
            version,
            optimise,
            short_pointers: line.contains("short-ptr") || line.contains("shortptr"),
        })
    };
    joined.lines().filter_map(|line| read(line.split_once("RUN:")?.1)).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Configuration {
    target: Target,
    version: PtxVersion,
    optimise: bool,
    short_pointers: bool,
}

impl Configuration {
    /// `--target` comes first, then the function's own module, then the `RUN:` lines.
    pub fn choose(
        bench: Bench,
        from_file: &BTreeSet<Asked>,
        own: Option<(Target, Option<PtxVersion>)>,
        targets: &[Target],
        layer: Layer,
        text: &str,
    ) -> Result<BTreeSet<Configuration>> {
        let on = |target, version| Asked { target: Some(target), version, ..Asked::default() };
        let stated = PtxModule::target(text).filter(|_| layer == Layer::Ptx).map(|(_, version)| version);
        let asked: Vec<_> = match own {
            _ if !targets.is_empty() => targets.iter().map(|&target| on(target, stated)).collect(),
            Some((target, version)) => vec![on(target, version)],
            None if from_file.is_empty() => vec![Asked::default()],
            None => from_file.iter().copied().collect(),
        };
        let complete = |Asked { target, version, optimise, short_pointers }| {
            // Without a version, the newest that the toolchain has, so that no op is refused for that.
            let candidates = target.map_or(RICHEST.to_vec(), |target| vec![target]).into_iter().flat_map(|target| {
                PtxVersion::all()
                    .rev()
                    .filter(move |&newest| version.is_none() && target.exists_in(newest))
                    .map(move |newest| (target, newest))
            });
            let mut chosen = None;
            for (target, version) in candidates {
                bench.toolchain.learn_targets([(target, version)])?;
                if bench.toolchain.has_target(target, version) {
                    chosen = Some((target, version));
                    break;
                }
            }
            let target = chosen.map(|(target, _)| target).or(target).unwrap_or(RICHEST[0]);
            let version = chosen.map(|(_, version)| version).or(version).unwrap_or(target.first_version());
            Ok(Configuration { target, version, optimise, short_pointers })
        };
        asked.into_iter().map(complete).collect()
    }

    pub fn case(self, function: &Function, layer: Layer) -> TextCase {
        let Configuration { target, version, optimise, short_pointers } = self;
        let body = match layer {
            Layer::Ptx => {
                pattern!(r"(?m)^(\s*\.target\s+)sm_\w+").replace(&function.body, format!("${{1}}{target}")).into_owned()
            }
            _ => function.body.clone(),
        };
        let (op, declarations, check_target) =
            (function.name.clone(), function.declarations.clone(), layer == Layer::Mlir);
        TextCase {
            op,
            layer,
            target,
            ptx: version,
            optimise,
            short_pointers,
            check_target,
            expect: function.expect,
            declarations,
            body,
        }
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let options = [(self.optimise, ", -O2"), (self.short_pointers, ", short pointers")]
            .map(|(set, text)| if set { text } else { "" });
        write!(f, "{}, PTX {}{}", self.target, self.version, options.concat())
    }
}
