//! The targets and options that a file asks for.

use super::module::Module;
use crate::{Bench, text::TextCase};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Target};
use nvconform_toolchain::pattern;
use std::{collections::BTreeMap, fmt};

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

/// What the `RUN:` lines ask for, each with whether a `not` says that a compiler must fail on it.
pub type RunLines = BTreeMap<Asked, bool>;

/// The values of `-mcpu` that look like an NVIDIA chip and are none, so that their lines are not followed.
pub fn unknown_chips(text: &str) -> impl Iterator<Item = &str> {
    let chips = pattern!(r#"(?i)RUN:.*mcpu[= ]+"?(sm[-\w]*)"#).captures_iter(text).filter_map(|found| found.get(1));
    chips.map(|chip| chip.as_str()).filter(|chip| chip.parse::<Target>().is_err())
}

pub fn configurations(text: &str) -> RunLines {
    let joined = pattern!(r"\\\n[^\n]*?RUN:").replace_all(text, " ");
    let (mut all, mut must_pass_somewhere) = (RunLines::new(), false);
    for line in joined.lines().filter_map(|line| Some(line.split_once("RUN:")?.1)) {
        let compiler = pattern!(
            r"(?:^|[\s|;&{])(not\s+(?:--crash\s+)?)?(?:\S*/|%)?(?:llc|opt|llvm-as|mlir-opt|mlir-translate|ptxas)\b"
        );
        let must_fail = compiler.captures_iter(line).any(|found| found.get(1).is_some());
        let version = pattern!(r"\+ptx(\d\d)\b").captures(line).and_then(|found| found[1].parse().ok()).map(PtxVersion);
        let optimise = pattern!(r"\bopt\b[^|]*(-O[1-3]|default<O[1-3]>)").is_match(line);
        let short_pointers = line.contains("short-ptr") || line.contains("shortptr");
        let target = match pattern!(r#"(?:mcpu|chip)[= ]+"?(sm_\d+[af]?)\b"#).captures(line) {
            Some(chip) => chip[1].parse().ok(),
            None if must_fail => None,
            None => {
                must_pass_somewhere |= compiler.is_match(line);
                continue;
            }
        };
        // Two lines that differ only in what is not read here cannot be told apart, so both must expect a failure.
        *all.entry(Asked { target, version, optimise, short_pointers }).or_insert(true) &= must_fail;
    }
    // A line that names no chip is needed only if nothing else would show that the file compiles.
    if must_pass_somewhere && all.values().all(|&must_fail| must_fail) {
        all.insert(Asked::default(), false);
    }
    all
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Configuration {
    pub target: Target,
    version: PtxVersion,
    optimise: bool,
    short_pointers: bool,
}

/// A configuration, and why it is used.
#[derive(Clone, Copy)]
pub struct Request {
    pub configuration: Configuration,
    /// What was asked for, before the toolchain filled in the rest. It is the same on every toolchain.
    pub asked: Asked,
    /// Whether a `not` expects a stage to refuse the file.
    pub must_fail: bool,
}

impl fmt::Display for Asked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (target, version) = (self.target.map(|own| own.to_string()), self.version.map(|own| own.to_string()));
        let (target, version) = (target.unwrap_or_default(), version.unwrap_or_default());
        write!(f, "{target} {version} {} {}", self.optimise, self.short_pointers)
    }
}

impl Configuration {
    /// `--target` comes first, then the function's own module, then the `RUN:` lines.
    pub fn choose(bench: Bench, from_file: &RunLines, module: &Module, targets: &[Target]) -> Result<Vec<Request>> {
        let on = |target, version| Asked { target: Some(target), version, ..Asked::default() };
        let stated = module.target.filter(|_| module.layer == Layer::Ptx).and_then(|(_, version)| version);
        let asked: Vec<_> = match module.target {
            _ if !targets.is_empty() => targets.iter().map(|&target| on(target, stated)).collect(),
            Some((target, version)) => vec![on(target, version)],
            None if from_file.is_empty() => vec![Asked::default()],
            None => from_file.keys().copied().collect(),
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
        // Where the target comes from elsewhere, a `not` counts if it is for that target, or if every line has one.
        let must_fail = |asked: &Asked| {
            let mut lines = from_file.iter().filter(|(line, _)| line.target == asked.target);
            let always = !from_file.is_empty() && from_file.values().all(|&must_fail| must_fail);
            from_file.get(asked).copied().unwrap_or_else(|| always || lines.any(|(_, &must_fail)| must_fail))
        };
        let mut requests = BTreeMap::new();
        for asked in asked {
            let configuration: Result<Configuration> = complete(asked);
            let request = Request { configuration: configuration?, asked, must_fail: true };
            requests.entry(request.configuration).or_insert(request).must_fail &= must_fail(&asked);
        }
        Ok(requests.into_values().collect())
    }

    /// These functions of the module, under the name of the first.
    pub fn case(self, module: &Module, functions: &[usize]) -> TextCase {
        let (Configuration { target, version, optimise, short_pointers }, layer) = (self, module.layer);
        let (declarations, mut body) = module.excerpt(functions);
        if layer == Layer::Ptx {
            body = pattern!(r"(?m)^(\s*\.target\s+)sm_\w+").replace(&body, format!("${{1}}{target}")).into_owned();
        }
        let (op, check_target, expect) = (module.name(functions[0]).into(), layer == Layer::Mlir, module.expect);
        TextCase {
            op,
            layer,
            target,
            ptx: version,
            optimise,
            short_pointers,
            check_target,
            expect,
            declarations,
            body,
            options: Default::default(),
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
