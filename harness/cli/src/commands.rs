//! Each command, from its arguments to its exit status.

use crate::{
    CANNOT_JUDGE,
    arguments::{Cli, Command, GpuUse, Options, ToolchainCommand},
    explain,
    summary::{self, say},
    toolchains,
};
use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use nvconform_campaign::{
    CaseFile, Corpus, Diff, Known, UserFile,
    hardware::{Bundle, ExecuteOptions},
    merge,
    results::Results,
};
use nvconform_device::Cuda;
use std::path::PathBuf;

pub fn run(Cli { command, options }: Cli) -> Result<u8> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(options.jobs.map_or(0, usize::from))
        .stack_size(16 << 20)
        .build_global()?;
    let sharded = matches!(
        command,
        Command::Run { .. } | Command::Sweep { .. } | Command::Bundle { .. } | Command::Execute { .. }
    );
    ensure!(sharded || options.shard.is_none(), "--shard applies to run, sweep, bundle and execute");
    let on_gpu = matches!(command, Command::Run { .. } | Command::Execute { .. });
    ensure!(on_gpu || options.gpu != GpuUse::Require, "--gpu require applies to run and execute");
    match command {
        Command::Run { queries } => {
            let selection = options.selection(queries);
            selection.select()?;
            let (gpu, lab) = (options.gpu(options.gpu)?, options.lab()?);
            Ok(options.conclude("run", |campaign| campaign.run(&lab, &selection, gpu))?.exit_status())
        }
        Command::Sweep { queries, examples } => {
            let selection = options.selection(queries);
            selection.check_targets()?;
            let examples = examples.iter().map(|path| UserFile::read(path)).collect::<Result<Vec<_>>>()?;
            let lab = options.lab()?;
            Ok(options.conclude("sweep", |campaign| campaign.sweep(&lab, &selection, &examples))?.exit_status())
        }
        Command::Check { files } => {
            options.selection(Vec::new()).check_targets()?;
            let files = files.iter().map(|path| UserFile::read(path)).collect::<Result<Vec<_>>>()?;
            let lab = options.lab()?;
            let (results, checked) =
                options.campaign("check", |campaign| campaign.check(&lab, &files, &options.targets))?;
            summary::print_checked(&checked, &results, &options.out());
            Ok(results.exit_status())
        }
        Command::Replay { paths, bisect } => replay(&options, &paths, bisect),
        Command::Explain { case } => explain::explain(&options, &case),
        Command::Minimize { case } => {
            let (lab, CaseFile { case, .. }) = explain::open(&options, &case)?;
            let (results, ()) = options.campaign("minimize", |campaign| campaign.minimise_case(&lab, &case))?;
            summary::print_minimal(&results, &options.out());
            Ok(results.exit_status())
        }
        Command::Accept { id, reason, corpus } => {
            let results = Results::read(&options.out())?;
            let finding = Known::accept(&corpus, &results, &id, reason.as_deref())?;
            say!("{} is now known: {}", finding.id, finding.title);
            Ok(0)
        }
        Command::Bundle { queries, file } => {
            let (selection, file) =
                (options.selection(queries), file.unwrap_or_else(|| options.out().join("kernels.bundle")));
            selection.select()?;
            let chip = options.targets.first().map_or(90, |target| target.assembled_as().chip());
            ensure!(
                options.targets.iter().all(|target| target.runs_on(chip)),
                "a bundle is for one GPU; make one for each --target"
            );
            let bundle = Bundle::build(&options.lab()?, &selection, chip)?;
            say!(
                "{}: {} kernels for sm_{chip}, {:.1} MB",
                file.display(),
                bundle.kernels(),
                bundle.write(&file)? as f64 / 1e6
            );
            Ok(0)
        }
        Command::Execute { bundle, record, traps, data_sets } => {
            let bundle = Bundle::read(&bundle)?;
            let gpu = options
                .gpu(if options.gpu == GpuUse::Off { GpuUse::Off } else { GpuUse::Require })?
                .context("execute needs a GPU, and --gpu is off")?;
            let settings = ExecuteOptions { data_sets: data_sets.get(), traps, record, shard: options.shard };
            let (results, recording) =
                options.campaign("execute", |campaign| campaign.execute(&bundle, gpu, settings))?;
            summary::print(&results, &options.out());
            if let Some(recording) = recording {
                say!("Recorded {} cases in {}", recording.entries(), recording.write(&options.out())?.display());
            }
            Ok(results.exit_status())
        }
        Command::Report { results, history } => {
            let beside = if results.is_dir() { &results } else { results.parent().unwrap_or(&results) };
            // A year of nights must fit in memory, and most of each is counts that no trend shows.
            let history = read_all(&history, |old| Results { forms: Vec::new(), coverage: Vec::new(), ..old })?;
            let out = options.out.unwrap_or_else(|| beside.join("report"));
            nvconform_report::write(&Results::read(&results)?, &history, &out)?;
            say!("{}", out.join("index.html").display());
            Ok(0)
        }
        Command::Diff { old, new } => {
            let (old, new) = (Results::read(&old)?, Results::read(&new)?);
            let diff = Diff::between(&old, &new);
            summary::print_diff(&diff);
            Ok((!diff.new.is_empty()).into())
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
            clap_complete::generate(shell, &mut Cli::command(), "nvconform", &mut script);
            say!("{}", String::from_utf8(script)?);
            Ok(0)
        }
        Command::Worker => nvconform_device::serve(Cuda::open()).map(|()| 0),
    }
}

fn read_all(paths: &[PathBuf], keep: fn(Results) -> Results) -> Result<Vec<Results>> {
    use rayon::prelude::*;
    paths.par_iter().map(|path| Results::read(path).map(keep)).collect()
}

fn replay(options: &Options, paths: &[PathBuf], bisect: bool) -> Result<u8> {
    let corpus = Corpus::read(paths)?;
    // Recordings need no compiler.
    let lab = (!corpus.cases.is_empty()).then(|| options.lab()).transpose()?;
    let results = options.conclude("replay", |campaign| {
        corpus.recordings.iter().for_each(|recording| campaign.replay_recording(recording));
        lab.iter().try_for_each(|lab| campaign.replay_cases(lab, &corpus.cases))
    })?;
    let totals = results.totals;
    Ok(match bisect {
        false => results.exit_status(),
        true if !results.findings.is_empty() => 1,
        true if corpus.needs_gpu()
            || results.judged() == 0
            || totals.unsupported + totals.inconclusive + totals.not_run > 0 =>
        {
            CANNOT_JUDGE
        }
        true => 0,
    })
}
