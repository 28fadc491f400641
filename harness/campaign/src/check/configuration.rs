//! From what a file asks for to what a toolchain is given.

use super::{
    module::Module,
    run_lines::{Asked, RunLines},
};
use crate::text::{Expectation, TextCase};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Target};
use nvconform_toolchain::{Flag, Options, Toolchain, pattern};
use std::{collections::BTreeMap, fmt};

/// For code that names no target. No chip has every feature, so these are tried in turn, the richest first.
const GUESSES: [Target; 5] =
    [Target::specific(107), Target::specific(103), Target::specific(100), Target::specific(90), Target::specific(120)];

/// The last guess, which still has the warp-level instructions without `.sync`.
const BEFORE_VOLTA: (Target, PtxVersion) = (Target::plain(60), PtxVersion(63));

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Configuration {
    pub target: Target,
    pub version: PtxVersion,
    pub optimise: bool,
    pub short_pointers: bool,
    pub options: Options,
}

/// The configuration that a `RUN:` line or `--target` comes to, and why it is used.
pub struct Request {
    /// The first is the one to use. The others are for code that this turns out not to suit.
    pub configurations: Vec<Configuration>,
    /// Whether the first is a guess too, and not what `llc` would use on that line.
    pub is_guess: bool,
    /// What was asked for, before the toolchain filled in the rest. It is the same on every toolchain.
    pub asked: Asked,
    /// Whether a `not` expects a stage to refuse the file.
    pub must_fail: bool,
}

/// The target at the version that is asked for, or else at the newest that the toolchain has, so that no op is refused
/// for its version.
fn available(toolchain: &Toolchain, target: Target, asked: Option<PtxVersion>) -> Result<Option<(Target, PtxVersion)>> {
    let versions = asked.map_or_else(|| PtxVersion::all().rev().collect(), |version| vec![version]);
    for version in versions.into_iter().filter(|&version| target.exists_in(version)) {
        toolchain.learn_targets([(target, version)])?;
        if toolchain.has_target(target, version) {
            return Ok(Some((target, version)));
        }
    }
    Ok(None)
}

impl Request {
    /// `--target` comes first, then the function's own module, then the `RUN:` lines. Their flags count in any case.
    pub fn all(toolchain: &Toolchain, lines: &RunLines, module: &Module, targets: &[Target]) -> Result<Vec<Request>> {
        let mut asked: Vec<_> = lines.followed.clone().into_iter().collect();
        asked.extend(asked.is_empty().then(|| (lines.unstated.clone(), false)));
        let stated = module.target.filter(|_| module.layer == Layer::Ptx).and_then(|(_, version)| version);
        let imposed: Vec<_> = match targets {
            [] => module.target.into_iter().collect(),
            _ => targets.iter().map(|&target| (target, stated)).collect(),
        };
        if !imposed.is_empty() {
            asked = imposed.into_iter().flat_map(|pair| retargeted(&asked, pair)).collect();
        }
        let mut requests = BTreeMap::new();
        for (asked, must_fail) in asked {
            let request = Request::new(toolchain, asked, module.layer)?;
            requests.entry(request.configurations[0].clone()).or_insert(request).must_fail &= must_fail;
        }
        Ok(requests.into_values().collect())
    }

    fn new(toolchain: &Toolchain, asked: Asked, layer: Layer) -> Result<Request> {
        let literal = match (asked.target, asked.version) {
            (Some(target), Some(version)) => Some((target, version)),
            _ if asked.runs_llc && layer != Layer::Ptx => toolchain.defaults(asked.target, asked.version)?,
            _ => None,
        };
        let mut pairs = Vec::from_iter(literal);
        for target in asked.target.map_or(GUESSES.to_vec(), |target| vec![target]) {
            pairs.extend(available(toolchain, target, asked.version)?.filter(|&pair| Some(pair) != literal));
        }
        if pairs.is_empty() {
            // The toolchain lacks it, and its verdict will say so.
            let target = asked.target.unwrap_or(GUESSES[0]);
            pairs.push((target, asked.version.unwrap_or(target.first_version())));
        }
        pairs.extend((asked.target.is_none() && asked.version.is_none()).then_some(BEFORE_VOLTA));
        let Asked { optimise, short_pointers, ref options, .. } = asked;
        let on =
            |(target, version)| Configuration { target, version, optimise, short_pointers, options: options.clone() };
        let configurations = pairs.into_iter().map(on).collect();
        Ok(Request { configurations, is_guess: literal.is_none(), asked, must_fail: true })
    }
}

/// The lines for a target that comes from elsewhere: those that name it, or else all, moved to it.
fn retargeted(lines: &[(Asked, bool)], (target, version): (Target, Option<PtxVersion>)) -> Vec<(Asked, bool)> {
    let is_named = lines.iter().any(|(line, _)| line.target == Some(target));
    let moved = |(line, must_fail): &(Asked, bool)| {
        let (version, runs_llc) = (version.or(line.version.filter(|_| is_named)), line.runs_llc && is_named);
        (Asked { target: Some(target), version, runs_llc, ..line.clone() }, *must_fail)
    };
    lines.iter().filter(|(line, _)| !is_named || line.target == Some(target)).map(moved).collect()
}

impl Configuration {
    /// The further flags of `opt` and of `llc`.
    pub fn flags(&self) -> impl Iterator<Item = &Flag> {
        self.options.opt.iter().chain(&self.options.llc)
    }

    /// These subjects of the module, under the name of the first.
    pub(super) fn case(&self, module: &Module, subjects: &[usize]) -> TextCase {
        let (Configuration { target, version, optimise, short_pointers, options }, layer) =
            (self.clone(), module.layer);
        let (declarations, mut body) = module.excerpt(subjects);
        if layer == Layer::Ptx {
            body = pattern!(r"(?m)^(\s*\.target\s+)sm_\w+").replace(&body, format!("${{1}}{target}")).into_owned();
        }
        let plain = TextCase::new(module.name(subjects[0]), layer, (target, version), module.expect, body);
        // The verifier looks at the target first, so a guess could keep an expected error from coming.
        let check_target = layer == Layer::Mlir && (module.expect != Expectation::Refusal || module.target.is_some());
        TextCase { optimise, short_pointers, options, check_target, declarations, ..plain }
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Configuration { target, version, optimise, short_pointers, options } = self;
        let mut parts = vec![target.to_string(), format!("PTX {version}")];
        parts.extend(options.triple.iter().filter(|triple| !triple.is_like_usual()).map(ToString::to_string));
        let tool = if options.opt.is_empty() { "" } else { "opt " };
        parts.extend(optimise.then(|| format!("{tool}{}", options.opt_arguments().join(" "))));
        parts.extend(short_pointers.then(|| "short pointers".into()));
        parts.extend((!options.llc.is_empty()).then(|| format!("llc {}", options.llc_arguments().join(" "))));
        f.write_str(&parts.join(", "))
    }
}
