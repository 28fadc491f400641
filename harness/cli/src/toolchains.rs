//! `toolchain list` and `toolchain install`.

use crate::{
    arguments::Options,
    summary::{say, table},
};
use anyhow::Result;
use nvconform_isa::{Layer, PtxVersion, Target};
use nvconform_ops::{Class, Kernel, Query, Route};
use nvconform_toolchain::{Home, LLVM_AS, Missing, Package, Toolchain};
use std::{collections::BTreeMap, sync::Arc};

pub fn install(names: &[String]) -> Result<u8> {
    let home = Home::from_environment()?;
    // Whoever installs ahead of time may have no network later, so the wheel's helper comes with it.
    let helper = names.iter().any(|name| name == "llvm-24") && names.iter().all(|name| name != LLVM_AS);
    for name in names.iter().map(String::as_str).chain(helper.then_some(LLVM_AS)) {
        say!("{name} is in {}", home.install(name)?.display());
    }
    Ok(0)
}

pub fn list(options: &Options, names_only: bool) -> Result<u8> {
    let home = Home::from_environment()?;
    let names = if options.toolchains.is_empty() { home.installed() } else { options.toolchains.clone() };
    if names_only {
        names.iter().for_each(|name| say!("{name}"));
        return Ok(0);
    }
    let (runner, mut status) = (Arc::new(options.runner(&home)), 0);
    for name in &names {
        if let Err(error) = Toolchain::open(name, &home, runner.clone()).and_then(|toolchain| describe(&toolchain)) {
            say!("{name}: {error:#}\n");
            status = crate::BAD_INPUT;
        }
    }
    for package in Package::pinned().iter().filter(|package| !names.contains(&package.name)) {
        match home.tools(&package.name) {
            Some(_) if package.is_toolchain() => {}
            Some(tools) => say!("{} is {}, in {}", package.name, package.origin(), tools.display()),
            None => say!("{} is not installed: {}, {}", package.name, package.origin(), package.size),
        }
    }
    Ok(status)
}

fn describe(toolchain: &Toolchain) -> Result<()> {
    say!("{}: LLVM {}, in {}", toolchain.name, toolchain.version, toolchain.folder.display());
    for (what, layer, optimise, short) in [
        ("MLIR", Layer::Mlir, false, false),
        ("LLVM IR", Layer::Llvm, false, false),
        ("opt -O2", Layer::Llvm, true, false),
        ("short pointers", Layer::Llvm, false, true),
    ] {
        match toolchain.lacks(layer, optimise, short) {
            Some(Missing::NotInstalled(reason)) if !optimise => say!("  {what}: no; {reason}"),
            Some(Missing::Unsupported(_)) => say!("  {what}: no"),
            _ => say!("  {what}: yes"),
        }
    }
    let targets: Vec<_> = Target::all().map(|target| (target, target.first_version())).collect();
    let versions: Vec<_> =
        PtxVersion::all().filter(|version| version.0 >= 80).map(|version| (Target::plain(80), version)).collect();
    toolchain.learn_targets([&targets[..], &versions].concat())?;
    let has = |&&(target, version): &&(Target, PtxVersion)| toolchain.has_target(target, version);
    say!(
        "  targets: {}",
        targets.iter().filter(has).map(|(target, _)| target.to_string()).collect::<Vec<_>>().join(" ")
    );
    versions.iter().rfind(has).iter().for_each(|(_, version)| say!("  newest PTX: {version}"));

    let routes = [Route::Mlir, Route::Intrinsic, Route::Legacy];
    let mut rows =
        vec![["  forms that it spells, of", "all", "MLIR", "intrinsic", "legacy"].map(String::from).to_vec()];
    for query in Query::everything() {
        let valid = query.plan(0).into_iter().filter(|kernel| kernel.class() == Class::Valid);
        let forms: BTreeMap<_, Kernel> =
            valid.rev().filter_map(|kernel| Some((kernel.form_id(), kernel.with("around", "bare")?))).collect();
        let programs: Vec<_> = forms.values().map(Kernel::program).collect();
        let mut row = vec![format!("  {}", query.family().name()), forms.len().to_string()];
        for route in routes {
            let usable = || programs.iter().filter(|_| toolchain.lacks(route.layer(), false, false).is_none());
            let mut probes = Vec::new();
            usable().for_each(|program| program.probes(route, |probe| probes.push(probe)));
            toolchain.learn(probes)?;
            row.push(
                usable()
                    .filter(|program| program.print(route, |probe| toolchain.support(&probe)).is_ok())
                    .count()
                    .to_string(),
            );
        }
        rows.push(row);
    }
    table(&rows);
    say!("");
    Ok(())
}
