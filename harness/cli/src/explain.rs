//! One case in full.

use crate::{
    arguments::{Launch, Options},
    checked::{print_function, print_remarks},
    summary::say,
};
use anyhow::{Context, Result, bail, ensure};
use nvconform_campaign::{Case, CaseFile, Lab, Standing, UserFile, Verdict, files, fuzz, is_as_stored, ledger::Fate};
use std::path::Path;

/// Reads what the user named, and opens the tools only once that has worked.
pub fn open(options: &Options, name: &str, launch: &Launch) -> Result<(Lab, CaseFile)> {
    let given = [
        ("target", !options.targets.is_empty()),
        ("launch", launch.launch_file.is_some()),
        ("seed", options.seed != 0),
    ];
    for (option, is_given) in given {
        ensure!(!is_given, "--{option} applies only to a source file; a case has its own");
    }
    let path = Path::new(name);
    if !path.exists() {
        let case = by_name(options, name)?;
        return Ok((options.lab()?, case));
    }
    // libFuzzer gives its files no extension.
    let is_case = |bytes: &[u8]| {
        str::from_utf8(bytes)
            .is_ok_and(|text| text.lines().any(|line| line.trim_start_matches('\u{FEFF}').starts_with("format")))
    };
    let bytes = if path.extension().is_none() {
        Some(files::read(path, 1 << 20)?).filter(|bytes| !is_case(bytes))
    } else {
        None
    };
    let Some(bytes) = bytes else {
        let case = CaseFile::read(path)?;
        return Ok((options.lab()?, case));
    };
    // An artifact does not say which target it is from, so it is the one on which it fails.
    let lab = options.lab()?;
    let as_case = |trial: nvconform_campaign::Trial| Case::Generated { kernel: trial.kernel, data: trial.data };
    let mut cases: Vec<_> =
        fuzz::compile_case(&bytes).into_iter().chain([fuzz::execute_case(&bytes)]).map(as_case).collect();
    let bench = lab.benches().next().context("there is no toolchain")?;
    let verdicts = cases.iter().map(|case| bench.explain(case)).collect::<Result<Vec<_>>>()?;
    let case = cases.swap_remove(verdicts.iter().position(|(verdict, _)| verdict.failure().is_some()).unwrap_or(0));
    Ok((lab, CaseFile::new(case, None)))
}

fn by_name(options: &Options, name: &str) -> Result<CaseFile> {
    let of_kernel = |kernel| CaseFile::new(Case::Generated { kernel, data: None }, None);
    if name.len() != 10 || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return name.parse().map(of_kernel).with_context(|| format!("`{name}` is neither a file nor a kernel's id"));
    }
    let results = options.results_with(name).unwrap_or_default();
    let found = results.with_id(name).next();
    let (stored, out) = (Path::new("corpus/regressions").join(name).with_extension("toml"), options.out());
    match (found, options.known()?.get(name)) {
        (Some(finding), _) => CaseFile::parse(&finding.stored),
        _ if stored.exists() => CaseFile::read(&stored),
        (_, Some(entry)) => entry
            .kernel
            .map(|kernel| CaseFile::new(Case::Generated { kernel, data: entry.data.clone() }, None))
            .with_context(|| {
                format!(
                    "finding {name} is known, but its case is neither in {} nor at {}",
                    out.display(),
                    stored.display()
                )
            }),
        _ => bail!("there is no finding {name} in {} or among the known ones", out.display()),
    }
}

fn section(title: &str, text: Option<&String>) {
    if let Some(text) = text {
        say!("== {title}");
        text.lines().zip(1..).for_each(|(line, number)| say!("{number:>4}  {line}"));
        say!("");
    }
}

pub fn explain(options: &Options, name: &str, launch: &Launch) -> Result<u8> {
    let (lab, CaseFile { case, finding }) = open(options, name, launch)?;
    let (known, mut standings) = (options.known()?, Vec::new());
    for bench in lab.benches() {
        let (verdict, evidence) = bench.explain(&case)?;
        let source = evidence.recipe.as_ref().map(|recipe| &recipe.source);
        section(evidence.language(), source);
        section("LLVM IR, as LLVM printed it", evidence.ir.as_ref());
        section("PTX", evidence.ptx.as_ref());
        section("Reference PTX", evidence.reference.as_ref());
        say!("== Verdict on {}", bench.toolchain.name);
        let mut likely =
            finding.clone().filter(|stored| is_as_stored(&verdict, stored) && known.get(&stored.id()).is_some());
        if let Case::Generated { kernel, data } = &case {
            say!("{kernel}");
            let data = verdict.failure().and_then(|fail| fail.data.as_ref()).or(data.as_ref());
            data.iter().for_each(|data| {
                say!(
                    "data: {}",
                    data.iter().map(|(name, setting)| format!("{name}={setting}")).collect::<Vec<_>>().join(" ")
                )
            });
            likely = verdict.failure().and_then(|fail| known.likely(kernel, fail));
        }
        if let Some(signature) = &likely {
            say!("It looks like the known finding {}: {}", signature.id(), signature.title());
        }
        match &verdict {
            Verdict::Refused(stage, message) => say!("refused by {stage}\n{message}"),
            Verdict::Fail(fail) => say!("{verdict}\n{}", fail.message),
            _ => say!("{verdict}"),
        }
        evidence
            .assumptions
            .iter()
            .for_each(|assumption| say!("It rests on the assumption {assumption}: {}", assumption.statement()));
        standings.push(if likely.is_some() { Standing::Pass } else { verdict.standing() });
    }
    Ok(exit_status(&standings))
}

pub fn explain_file(options: &Options, path: &Path, launch: &Launch) -> Result<u8> {
    let launch = launch.read()?;
    options.selection(Vec::new()).check_targets()?;
    let (file, known, mut standings) = (UserFile::read(path)?, options.known()?, Vec::new());
    for bench in options.lab()?.benches() {
        let (groups, remarks) = bench.explain_file(&file, &options.targets, options.inputs(launch.as_ref()), &known)?;
        for group in groups {
            group.stages.texts.iter().for_each(|own| section(own.heading, Some(&own.text)));
            say!("== Verdict on {}", bench.toolchain.name);
            group.functions.iter().for_each(|function| print_function(function, usize::MAX));
            if let Verdict::Refused(_, message) = &group.functions[0].verdict {
                message.lines().skip(1).for_each(|line| say!("      {line}"));
            }
            if let Some(finding) = &group.finding {
                let is_known = known.get(&finding.id).is_some();
                say!("It is the {} finding {}: {}", if is_known { "known" } else { "new" }, finding.id, finding.title);
                standings.extend((!is_known).then_some(Standing::Finding));
            }
            let is_open = group.functions.iter().any(|own| matches!(own.fate, Some(Fate::Rejected | Fate::Unjudged)));
            standings.extend(is_open.then_some(Standing::NotRun));
            say!("");
        }
        print_remarks(&remarks);
        standings.extend(remarks.iter().any(|remark| remark.is_gap).then_some(Standing::NotRun));
    }
    Ok(exit_status(&standings))
}

fn exit_status(standings: &[Standing]) -> u8 {
    match () {
        _ if standings.contains(&Standing::Finding) => 1,
        _ if !standings.iter().all(|standing| standing.is_judged()) => 3,
        _ => 0,
    }
}
