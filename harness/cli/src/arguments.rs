//! What can be typed.

use clap::{Args, Parser, Subcommand, ValueEnum};
use nvconform_campaign::Shard;
use nvconform_isa::Target;
use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

const EXAMPLES: &str = "\
Examples:
  nvconform run                                   every family on llvm-24
  nvconform run tma.reduce:op=min,rank=2          one slice of one family
  nvconform run --toolchain ~/llvm/build --time 10m
  nvconform sweep nvvm.convert                    ops by the start of their names
  nvconform check kernel.mlir --target sm_90a
  nvconform emulate kernel.ptx --launch launch.toml --out buffers
  nvconform explain tma.store:predicate=false     each stage's text for one case
  nvconform report nvconform-out
  git bisect run sh -c 'ninja -C build || exit 125; nvconform replay --bisect --toolchain build case.toml'

Exit status:
  0  no new finding
  1  a new finding, or for diff a regression
  2  wrong usage, bad input or a broken tool
  3  no new finding, but something that was asked for was not judged";

const EMULATE_STATUS: &str = "\
Exit status:
  0  the kernel ends cleanly
  1  a fault, a race or undefined behaviour
  2  wrong usage or bad input
  3  the emulator cannot tell";

fn positive_duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    Some(duration).filter(|own| !own.is_zero() && *own <= YEAR).ok_or("it must be above zero and at most a year".into())
}

/// A differential fuzzer and conformance harness for MLIR's NVVM dialect, LLVM's NVPTX back end and ptxas.
#[derive(Parser)]
#[command(name = "nvconform", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
pub enum Command {
    /// Test the op families: enumerate their forms, then sample for as long as --time allows
    Run {
        /// A family or a dotted prefix, with any dimensions: tma.reduce:op=min,rank=2
        #[arg(value_name = "QUERY")]
        queries: Vec<String>,
    },
    /// Test every NVVM op and intrinsic, from the toolchain's own definitions
    Sweep {
        /// The start of an op's or an intrinsic's name
        #[arg(value_name = "QUERY")]
        queries: Vec<String>,
        /// MLIR files whose ops show the search valid forms
        #[arg(long = "examples", value_name = "FILE", num_args = 1..)]
        examples: Vec<PathBuf>,
    },
    /// Take your own code through every stage, and judge whether each keeps it legal and keeps its meaning
    Check {
        /// A .mlir, .ll, .llir, .bc or .ptx file, a folder of them, or - for standard input
        #[arg(value_name = "PATH", required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        launch: Launch,
    },
    /// Run one kernel of a PTX file in the emulator, and write each buffer's final bytes to NAME.bin under --out
    #[command(after_help = EMULATE_STATUS)]
    Emulate {
        #[arg(value_name = "FILE.ptx")]
        file: PathBuf,
        /// The grid, the arguments and the buffers; see docs/emulator.md
        #[arg(long, value_name = "FILE.toml")]
        launch: PathBuf,
        /// The most warp instructions
        #[arg(long, value_name = "N", default_value_t = nvconform_campaign::DEFAULT_STEPS)]
        steps: u64,
    },
    /// Run stored cases and GPU recordings again
    Replay {
        /// A case, a recording, a folder of them, or a results.json for the cases of its findings
        #[arg(value_name = "PATH", default_value = "corpus")]
        paths: Vec<PathBuf>,
        /// For `git bisect run`: exit 1 on any finding, known or not, and 125 if nothing can be judged
        #[arg(long)]
        bisect: bool,
    },
    /// Show one case: each stage's text, and the first difference
    Explain {
        /// A case file, a source file as for `check`, a kernel's id, a finding's id, or a libFuzzer artifact
        case: String,
        #[command(flatten)]
        launch: Launch,
    },
    /// Shrink a failing case, and write the result under --out
    Minimize {
        /// A case file, a source file as for `check`, a kernel's id, a finding's id, or a libFuzzer artifact
        case: String,
        #[command(flatten)]
        launch: Launch,
    },
    /// Enter a finding of any results in --out in the list of known findings, and store its case
    Accept {
        /// The finding's id
        id: String,
        /// Why it is accepted
        #[arg(long)]
        reason: Option<String>,
        /// The folder with known.toml and regressions/
        #[arg(long, value_name = "DIR", default_value = "corpus")]
        corpus: PathBuf,
    },
    /// Compile kernels into one file for a GPU host; --target names its GPU, Hopper by default
    Bundle {
        /// As for run, or `instructions` with the start of a form: instructions.cvt.rn
        #[arg(value_name = "QUERY")]
        queries: Vec<String>,
        /// The file to write [default: kernels.bundle under --out]
        #[arg(short = 'o', long, value_name = "FILE")]
        file: Option<PathBuf>,
    },
    /// Run a bundle on this machine's GPU; it needs only the driver
    Execute {
        bundle: PathBuf,
        /// Keep a spread of the GPU's answers, under --out, for corpus/hardware/
        #[arg(long)]
        record: bool,
        /// Also run two dozen cases that are expected to trap
        #[arg(long)]
        traps: bool,
        /// Data sets for each kernel
        #[arg(long, value_name = "N", default_value = "512")]
        data_sets: NonZeroUsize,
    },
    /// Turn results into a static site, JUnit, Markdown and reproducers
    Report {
        #[arg(value_name = "DIR")]
        results: PathBuf,
        /// Earlier results, for what is new and fixed and for the trend
        #[arg(long, value_name = "DIR", num_args = 1..)]
        history: Vec<PathBuf>,
    },
    /// List new, fixed and unchanged findings; exit 1 on a new one, or on a case that passed and is now refused
    Diff { old: PathBuf, new: PathBuf },
    /// Add shards, or the results of several commands, into one set of results
    Merge {
        #[arg(value_name = "DIR", required = true)]
        parts: Vec<PathBuf>,
        /// Accept a missing or unfinished shard, and mixed seeds
        #[arg(long)]
        partial: bool,
    },
    /// List or install toolchains
    #[command(subcommand)]
    Toolchain(ToolchainCommand),
    /// List the families with their dimensions
    Families,
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
    /// Drives the GPU for another nvconform process
    #[command(hide = true)]
    Worker,
}

#[derive(Args)]
pub struct Launch {
    /// Execute one kernel of a source file on these inputs, and not each function on drawn ones; see docs/emulator.md
    #[arg(long = "launch", value_name = "FILE.toml")]
    pub launch_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum ToolchainCommand {
    /// Show the toolchains that were found, and what each can do
    List {
        /// Print only the names of the installed ones
        #[arg(long)]
        names: bool,
    },
    /// Install llvm-24, llvm-21, llvm-20, llvm-as, ptxas, ptxas-VERSION or cuda-headers into the cache folder
    Install {
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum GpuUse {
    /// Use a GPU if there is one
    Auto,
    Off,
    /// Fail without a GPU
    Require,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Options {
    /// A toolchain's name, or a folder with mlir-opt, mlir-translate, opt and llc; repeatable [default: llvm-24]
    #[arg(long = "toolchain", value_name = "NAME|DIR", global = true, env = "NVCONFORM_TOOLCHAIN")]
    pub toolchains: Vec<String>,
    /// The assembler, or a release such as 13.0.88, which is installed on first use [default: the pinned one]
    #[arg(long, value_name = "PATH|VERSION", global = true, env = "NVCONFORM_PTXAS")]
    pub ptxas: Option<PathBuf>,
    /// Only this target, such as sm_90; repeatable
    #[arg(long = "target", value_name = "TARGET", global = true)]
    pub targets: Vec<Target>,
    /// Chooses the plan's free dimensions and the data; for emulate, the order in which warps run
    #[arg(long, value_name = "N", global = true, default_value_t = 0)]
    pub seed: u64,
    /// How long to go on, such as 30s or 10m
    #[arg(long, value_name = "TIME", global = true, value_parser = positive_duration)]
    pub time: Option<Duration>,
    /// Tools to run at once [default: all cores]
    #[arg(long, value_name = "N", global = true)]
    pub jobs: Option<NonZeroUsize>,
    /// Whether to run on a GPU too
    #[arg(long, global = true, value_enum, default_value_t = GpuUse::Auto)]
    pub gpu: GpuUse,
    /// Do only part I of N, counted from 1
    #[arg(long, value_name = "I/N", global = true)]
    pub shard: Option<Shard>,
    /// Neither read nor write cached tool results
    #[arg(long, global = true)]
    pub no_cache: bool,
    /// The folder of results, which keeps earlier ones under runs/ [default: nvconform-out; for report, DIR/report]
    #[arg(long, value_name = "DIR", global = true)]
    pub out: Option<PathBuf>,
    /// A further list of known findings; repeatable. corpus/known.toml is read too, if it is there
    #[arg(long, value_name = "FILE", global = true, env = "NVCONFORM_KNOWN")]
    pub known: Vec<PathBuf>,
    /// Leave out the project's list and corpus/known.toml, so that every finding is new
    #[arg(long, global = true)]
    pub no_known: bool,
    /// The time limit of a tool on one kernel; a batch gets more, and a GPU six times as much
    #[arg(long, value_name = "TIME", global = true, default_value = "10s", value_parser = positive_duration)]
    pub timeout: Duration,
    /// The address space of a tool in MiB; 0 for no limit, as sanitizer builds need
    #[arg(long, value_name = "MIB", global = true, default_value_t = 8192)]
    pub memory_limit: u32,
}
