//! Each command, from its arguments to its exit status.

use crate::{
    CANNOT_JUDGE,
    arguments::{Cli, Command, GpuUse, Launch, Options, ToolchainCommand},
    checked, explain,
    summary::{self, say},
    toolchains,
};
use anyhow::{Context, Result, ensure};
use nvconform_campaign::{
    Campaign, CheckedFile, Conclusion, Corpus, Diff, Emulation, Known, Stages, UserFile,
    hardware::{Bundle, ExecuteOptions},
    merge,
    results::Results,
};
use std::path::PathBuf;

pub fn run(Cli { command, options }: Cli) -> Result<u8> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(options.jobs.map_or(0, usize::from))
        .stack_size(16 << 20)
        .build_global()?;
    match command {
        Command::Run { queries } => {
            let selection = options.selection(queries);
            selection.select()?;
            let work = |campaign: &Campaign| {
                let gpu = options.gpu(options.gpu)?;
                campaign.run(&options.lab()?, &selection, gpu)
            };
            Ok(options.conclude("run", work)?.exit_status())
        }
        Command::Sweep { queries, examples } => {
            let selection = options.selection(queries);
            selection.check_targets()?;
            let examples = examples.iter().map(|path| UserFile::read(path)).collect::<Result<Vec<_>>>()?;
            Ok(options
                .conclude("sweep", |campaign| campaign.sweep(&options.lab()?, &selection, &examples))?
                .exit_status())
        }
        Command::Check { files, launch } => {
            let (results, checked) = check(&options, "check", &files, &launch)?;
            // The verdicts are worth showing even if their texts cannot be kept.
            let kept = Stages::keep(&checked, &options.out());
            checked::print(&checked, &results, &options.out());
            kept.context("the stages' texts are not kept").map(|()| results.exit_status())
        }
        Command::Emulate { file, launch, steps } => {
            let emulation = Emulation::run(&file, &launch, &options.out(), (options.seed, steps))?;
            emulation.account.iter().for_each(|line| say!("{line}"));
            Ok(match emulation.conclusion {
                Conclusion::Clean => 0,
                Conclusion::Fault => 1,
                Conclusion::CannotTell => 3,
            })
        }
        Command::Replay { paths, bisect } => replay(&options, &paths, bisect),
        Command::Explain { case, launch } if UserFile::is_source(case.as_ref()) => {
            explain::explain_file(&options, case.as_ref(), &launch)
        }
        Command::Explain { case, launch } => explain::explain(&options, &case, &launch),
        Command::Minimize { case, launch } if UserFile::is_source(case.as_ref()) => {
            let (results, checked) = check(&options, "minimize", &[case.into()], &launch)?;
            checked.iter().for_each(|file| checked::print_remarks(&file.remarks));
            summary::print_minimal(&results, &options.out());
            Ok(results.exit_status())
        }
        Command::Minimize { case, launch } => {
            let (results, ()) = options.campaign("minimize", |campaign| {
                let (lab, file) = explain::open(&options, &case, &launch)?;
                campaign.minimise_case(&lab, &case, &file.case)
            })?;
            summary::print_minimal(&results, &options.out());
            Ok(results.exit_status())
        }
        Command::Accept { id, reason, corpus } => {
            let results = options.results_with(&id)?;
            let finding = Known::accept(&corpus, &results, &id, reason.as_deref())?;
            say!("{} is now known: {}", finding.id, finding.title);
            Ok(0)
        }
        Command::Bundle { queries, file } => {
            ensure!(file.is_none() || options.out.is_none(), "-o names the file itself, so --out would be ignored");
            let (selection, file) =
                (options.selection(queries), file.unwrap_or_else(|| options.out().join("kernels.bundle")));
            Bundle::check_selection(&selection)?;
            let chip = options.targets.first().map_or(90, |target| target.assembled_as().chip());
            ensure!(
                options.targets.iter().all(|target| target.runs_on(chip)),
                "a bundle is for one GPU; make one for each --target"
            );
            Bundle::check_destination(&file)?;
            let (bundle, left_out) = Bundle::build(&options.lab()?, &selection, chip)?;
            say!(
                "{}: {} kernels for sm_{chip}, {:.1} MB",
                file.display(),
                bundle.kernels(),
                bundle.write(&file)? as f64 / 1e6
            );
            left_out.iter().for_each(|(reason, kernels)| say!("{kernels} kernels are left out: {reason}"));
            Ok(if left_out.is_empty() { 0 } else { 3 })
        }
        Command::Execute { bundle, record, traps, data_sets } => {
            let bundle = Bundle::read(&bundle)?;
            let settings =
                ExecuteOptions { data_sets: data_sets.get(), traps, record, shard: options.shard, time: options.time };
            let (results, recording) = options.campaign("execute", |campaign| {
                let gpu = options.gpu(GpuUse::Require)?.context("a GPU is required")?;
                campaign.execute(&bundle, gpu, settings).map(|()| campaign.recorded())
            })?;
            summary::print(&results, &options.out());
            recording.iter().for_each(|(file, cases)| say!("Recorded {cases} cases in {}", file.display()));
            Ok(results.exit_status())
        }
        Command::Report { results, history } => {
            let beside = if results.is_dir() { &results } else { results.parent().unwrap_or(&results) };
            // A year of nights must fit in memory, and most of each is counts that no trend shows.
            let history = read_all(&history, |old| Results {
                forms: Vec::new(),
                coverage: Vec::new(),
                instructions: Default::default(),
                ..old
            })?;
            let out = options.out.unwrap_or_else(|| beside.join("report"));
            nvconform_report::write(&Results::read(&results)?, &history, &out)?;
            say!("{}", out.join("index.html").display());
            Ok(0)
        }
        Command::Diff { old, new } => {
            let (old, new) = (Results::read(&old)?, Results::read(&new)?);
            let diff = Diff::between(&old, &new);
            summary::print_diff(&diff);
            Ok(diff.exit_status())
        }
        Command::Merge { parts, partial } => {
            let results = merge(read_all(&parts, |part| part)?, partial)?;
            results.write(&options.out())?;
            summary::print(&results, &options.out());
            Ok(results.exit_status())
        }
        Command::Toolchain(ToolchainCommand::List { names }) => toolchains::list(&options, names),
        Command::Toolchain(ToolchainCommand::Install { names }) => toolchains::install(&names),
        Command::Families => {
            summary::print_families();
            Ok(0)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut crate::usage::for_completions(), "nvconform", &mut script);
            say!("{}", String::from_utf8(script)?);
            Ok(0)
        }
        Command::Worker => nvconform_device::serve().map(|()| 0),
    }
}

fn check(options: &Options, command: &str, paths: &[PathBuf], launch: &Launch) -> Result<(Results, Vec<CheckedFile>)> {
    options.selection(Vec::new()).check_targets()?;
    let files = UserFile::read_all(paths)?;
    let launch = launch.read()?;
    let inputs = options.inputs(launch.as_ref());
    options.campaign(command, |campaign| campaign.check(&options.lab()?, &files, &options.targets, inputs))
}

fn read_all(paths: &[PathBuf], keep: fn(Results) -> Results) -> Result<Vec<Results>> {
    use rayon::prelude::*;
    paths.par_iter().map(|path| Results::read(path).map(keep)).collect()
}

fn replay(options: &Options, paths: &[PathBuf], bisect: bool) -> Result<u8> {
    let corpus = Corpus::read(paths)?;
    ensure!(!corpus.cases.is_empty() || !corpus.recordings.is_empty(), "those results have no finding to replay");
    let results = options.conclude("replay", |campaign| {
        // Recordings need no compiler.
        let lab = (!corpus.cases.is_empty()).then(|| options.lab()).transpose()?;
        corpus.recordings.iter().for_each(|recording| campaign.replay_recording(recording));
        lab.iter().try_for_each(|lab| campaign.replay_cases(lab, &corpus.cases))
    })?;
    Ok(match bisect {
        false => results.exit_status(),
        true if !results.findings.is_empty() => 1,
        true if corpus.needs_gpu() || !results.is_conclusive() || results.totals.unsupported > 0 => CANNOT_JUDGE,
        true => 0,
    })
}
