//! What a file asks for, by its `RUN:` lines, its triple and its data layout, and what of that is not done.

use super::shell::{Command, pipelines};
use nvconform_isa::{Layer, PtxVersion, Target};
use nvconform_toolchain::{Flag, Options, Triple, pattern};
use std::{collections::BTreeMap, fmt};

/// What one `RUN:` line says.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Asked {
    pub target: Option<Target>,
    pub version: Option<PtxVersion>,
    /// Whether the line runs `llc`, whose own defaults then stand for a target or version that it leaves out.
    pub runs_llc: bool,
    pub optimise: bool,
    pub short_pointers: bool,
    pub options: Options,
}

/// Ledgers store a hash of this text, so it never changes.
impl fmt::Display for Asked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (target, version) = (self.target.map(|own| own.to_string()), self.version.map(|own| own.to_string()));
        let (target, version) = (target.unwrap_or_default(), version.unwrap_or_default());
        write!(f, "{target} {version} {} {}", self.optimise, self.short_pointers)
    }
}

/// Something that the user should know about how a file was taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub sentence: String,
    /// Whether PTX that the file asks for is left unjudged.
    pub is_gap: bool,
}

impl Remark {
    pub fn note(sentence: impl Into<String>) -> Remark {
        Remark { sentence: sentence.into(), is_gap: false }
    }

    pub fn gap(sentence: impl Into<String>) -> Remark {
        Remark { sentence: sentence.into(), is_gap: true }
    }
}

#[derive(Default)]
pub struct RunLines {
    /// What the lines that are followed ask for, each with whether a `not` says that a compiler must fail on it.
    pub followed: BTreeMap<Asked, bool>,
    /// What counts where no line runs `llc`.
    pub unstated: Asked,
    pub remarks: Vec<Remark>,
    /// Whether the file has lines for a compiler, and none is followed.
    pub follows_none: bool,
    /// Whether a line has passes of MLIR that are not run.
    pub skips_passes: bool,
}

/// The widths of generic and of shared pointers in a module's data layout, if it has one.
fn pointer_bits(text: &str) -> Option<(u32, u32)> {
    let layout = pattern!(r#"(?m)^\s*target\s+datalayout\s*=\s*"([^"]+)""#).captures(text)?.get(1)?.as_str();
    let of = |space: &str| layout.split('-').find_map(|part| part.strip_prefix(space)?.split(':').next()?.parse().ok());
    let generic = of("p:").or(of("p0:")).unwrap_or(64);
    Some((generic, of("p3:").unwrap_or(generic)))
}

impl RunLines {
    pub fn of(text: &str, layer: Layer) -> RunLines {
        let (mut lines, layout) = (RunLines::default(), pointer_bits(text));
        let own_triple = Triple::stated_in(text);
        lines.unstated.short_pointers = layout == Some((64, 32));
        if layout.is_some_and(|(generic, _)| generic == 32) && own_triple.is_none() {
            lines.unstated.options.triple = "nvptx-nvidia-cuda".parse().ok();
        }
        // Lines that are passed over for one reason share a remark.
        let mut passed_over: Vec<(Remark, Vec<String>)> = Vec::new();
        for (number, commands) in pipelines(text) {
            let mut reader = Reader { asked: lines.unstated.clone(), own_triple, layer, skipped: Vec::new() };
            let remark = match reader.read(&commands) {
                Ok(None) => continue,
                Ok(Some(must_fail)) => {
                    // Two lines that ask for the same cannot be told apart, so both must expect a failure.
                    *lines.followed.entry(reader.asked).or_insert(true) &= must_fail;
                    if reader.skipped.is_empty() {
                        continue;
                    }
                    lines.skips_passes = true;
                    Remark::note(format!("followed without {}", reader.skipped.join(" ")))
                }
                Err(remark) => Remark { sentence: format!("not followed: {}", remark.sentence), ..remark },
            };
            match passed_over.iter_mut().find(|(own, _)| *own == remark) {
                Some((_, numbers)) => numbers.push(number.to_string()),
                None => passed_over.push((remark, vec![number.to_string()])),
            }
        }
        lines.follows_none = lines.followed.is_empty() && !passed_over.is_empty();
        for (remark, numbers) in passed_over {
            let subject = match &numbers[..] {
                [number] => format!("The RUN line at {number} is"),
                _ => format!("The RUN lines at {} are", numbers.join(", ")),
            };
            lines.remarks.push(Remark { sentence: format!("{subject} {}.", remark.sentence), ..remark });
        }
        lines.remark_on_replacements(text, layout);
        lines
    }

    fn remark_on_replacements(&mut self, text: &str, layout: Option<(u32, u32)>) {
        if self.follows_none {
            self.remarks.push(Remark::note("It is compiled as if it had no RUN line."));
        }
        let used = || self.followed.keys().chain(self.followed.is_empty().then_some(&self.unstated));
        let foreign = Triple::stated_in(text).filter(|own| own.parse::<Triple>().is_err());
        if let Some(triple) = foreign.filter(|_| used().any(|asked| asked.options.triple.is_none())) {
            self.remarks.push(Remark::note(format!("Its triple {triple} is replaced by {}.", Triple::usual())));
        }
        let bits = |asked: &Asked| match asked.options.triple_for(text).is_64_bit() {
            true => (64, if asked.short_pointers { 32 } else { 64 }),
            false => (32, 32),
        };
        if layout.is_some_and(|layout| used().any(|asked| bits(asked) != layout)) {
            let sentence = "Its data layout has other pointer sizes than it is compiled for, and llc replaces it.";
            self.remarks.push(Remark::note(sentence));
        }
    }
}

/// Reads one pipeline.
struct Reader<'a> {
    asked: Asked,
    own_triple: Option<&'a str>,
    layer: Layer,
    /// The flags of MLIR's tools that are not passed on.
    skipped: Vec<String>,
}

impl Reader<'_> {
    /// Whether a compiler must fail, or `None` if the pipeline has none. An error says why it is not followed.
    fn read(&mut self, commands: &[Command]) -> Result<Option<bool>, Remark> {
        let layer = self.layer;
        let is_compiler = |own: &Command| match layer {
            Layer::Ptx => own.tool == "ptxas",
            _ => ["mlir-opt", "mlir-translate", "llvm-as", "opt", "llc"].contains(&own.tool.as_str()),
        };
        let Some(last) = commands.iter().rposition(is_compiler) else { return Ok(None) };
        let count = |tool: &str| commands.iter().filter(|own| own.tool == tool).count();
        let stop = pattern!(r"^-(stop-after|stop-before|start-after|start-before|run-pass|passes|x)\b");
        let mut of_llc = commands.iter().filter(|own| own.tool == "llc").flat_map(|own| &own.flags);
        if let Some(flag) = of_llc.find_map(|flag| stop.find(flag)) {
            return Err(Remark::note(format!("with {}, llc does not go from IR to PTX", flag.as_str())));
        }
        if count("llc") == 0 && (self.layer == Layer::Llvm || count("opt") > 0) {
            return Err(Remark::note(format!("no llc comes after {}", commands[last].tool)));
        }
        if count("llc") > 0 {
            self.asked = Asked { runs_llc: true, ..Asked::default() };
        }
        // `llc` comes last, so its target is the one that counts.
        for command in &commands[..=last] {
            if let Some(other) = command.inputs.iter().find(|input| input.contains('%') && *input != "%s") {
                return Err(Remark::gap(format!("{} reads {other}, and not this file", command.tool)));
            }
            match command.tool.as_str() {
                "opt" | "llc" if count(&command.tool) == 1 => self.read_llvm_flags(command)?,
                "mlir-opt" | "mlir-translate" => self.read_mlir_flags(command),
                "llvm-as" | "llvm-dis" | "cat" | "ptxas" => {}
                tool => return Err(Remark::gap(format!("no {tool} is run at that place"))),
            }
        }
        Ok(Some(commands.iter().any(|own| own.must_fail && (is_compiler(own) || own.tool.starts_with("ptxas")))))
    }

    fn read_mlir_flags(&mut self, command: &Command) {
        let usual = pattern!(r"^-(split-input-file|verify-diagnostics|mlir-to-llvmir|mlir-print-[-\w]*)(=.*)?$");
        for flag in command.flags.iter().filter(|flag| !usual.is_match(flag)) {
            let number = |found: regex::Captures| found[1].parse().ok().map(PtxVersion);
            let chip = pattern!(r"chip=(sm_\d+[af]?)\b").captures(flag).and_then(|found| found[1].parse().ok());
            self.asked.target = chip.or(self.asked.target);
            self.asked.version = pattern!(r"\+ptx(\d\d)\b").captures(flag).and_then(number).or(self.asked.version);
            self.skipped.push(flag.split('=').next().unwrap_or_default().into());
        }
    }

    fn read_llvm_flags(&mut self, command: &Command) -> Result<(), Remark> {
        let (asked, mut flags) = (&mut self.asked, Vec::new());
        let (mut triple, mut architecture, mut chip) = (None, None, None);
        let only_prints = pattern!(r"^-(S|f|debug|debug-only|debug-pass.*|print-.*|stats|filetype|pass-remarks.*)$");
        for flag in &command.flags {
            match flag.split_once('=').unwrap_or((flag, "")) {
                ("-mtriple", value) => triple = Some(value),
                ("-march", value) => architecture = Some(value),
                ("-mcpu", value) => chip = Some(value),
                ("-mattr", value) => {
                    for feature in value.split(',').filter(|feature| !feature.is_empty()) {
                        match feature.trim_start_matches('+').strip_prefix("ptx").and_then(|own| own.parse().ok()) {
                            Some(number) => asked.version = Some(PtxVersion(number)),
                            None => flags.push(format!("-mattr={feature}")),
                        }
                    }
                }
                ("-nvptx-short-ptr", value) => asked.short_pointers = !["0", "false"].contains(&value),
                ("-target-abi", "shortptr") => asked.short_pointers = true,
                (name, _) if only_prints.is_match(name) => {}
                _ => flags.push(flag.clone()),
            }
        }
        // `-march` replaces the first part of the triple that would count otherwise.
        let rest = triple.or(self.own_triple).and_then(|own| Some(&own[own.find('-')?..])).unwrap_or_default();
        if let Some(triple) = architecture.map(|own| format!("{own}{rest}")).or(triple.map(String::from)) {
            asked.options.triple = Some(triple.parse().map_err(Remark::note)?);
        }
        asked.target = chip.map(str::parse).transpose().map_err(Remark::gap)?.or(asked.target);
        let mut flags = flags.iter().map(|flag| flag.parse()).collect::<Result<Vec<Flag>, _>>().map_err(Remark::gap)?;
        if command.tool == "llc" {
            asked.options.llc = flags;
        } else {
            // With no pipeline `opt` runs no pass. `-O2` is what an optimised case gets unasked.
            asked.optimise = flags.iter().any(Flag::is_pipeline);
            flags.retain(|flag| asked.optimise && !["-O2", "-passes=default<O2>"].contains(&flag.to_string().as_str()));
            asked.options.opt = flags;
        }
        Ok(())
    }
}
