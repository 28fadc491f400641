//! Minimising, grouping, the list of known findings, replay and diff.

use crate::common::*;
use nvconform_campaign::Known;

const REDUCE: &str =
    "tma.reduce:op=add,op=min,op=xor,mode=tile,flaw=none,short=no,target=auto,ptx=auto --toolchain tools";

fn signatures(desk: &Desk, out: &str) -> Vec<(String, String)> {
    let mut all: Vec<_> = desk
        .results(out)
        .findings
        .into_iter()
        .map(|finding| (finding.signature.rule, finding.signature.dimensions))
        .collect();
    all.sort();
    all
}

#[test]
fn one_cause_is_one_finding_and_two_stay_two() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", &on_output(&format!(r"{MIN_TO_MAX}; /tensor.[45]d/s/\.xor\./.or./")));
    desk.run(&format!("run {REDUCE} --out a")).exits(1);
    let rule = "cp.reduce.async.bulk.tensor has other qualifiers".to_string();
    assert_eq!(signatures(&desk, "a"), [(rule.clone(), "op=min".into()), (rule, "op=xor,rank=4".into())]);
    let results = desk.results("a");
    assert!(results.findings.iter().all(|finding| finding.count > 8));
    let wrong_min = results.findings.iter().find(|finding| finding.signature.dimensions == "op=min").unwrap();
    assert!(wrong_min.evidence.neighbour.as_ref().unwrap().starts_with("tma.reduce:op=add,mode=tile,rank=1,hint=no"));

    // Another seed, another start and another toolchain end at the same id.
    desk.wrap(
        "wheel",
        "iree-opt",
        &format!("real \"$@\" || exit\n[ ! -f module_e_v.ptx ] || sed -i -E '{MIN_TO_MAX}' module_e_v.ptx"),
    );
    desk.run("minimize tma.reduce:op=min,mode=im2col,rank=5,hint=yes,route=legacy,opt=O2,operands=computed,around=loop,target=sm_120a --toolchain wheel --out b").exits(1);
    assert_eq!(desk.results("b").findings[0].id, wrong_min.id);
}

#[test]
fn a_fault_in_scaffolding_is_one_finding_for_all_families() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", &on_output("/commit_group/d"));
    desk.run(&format!("run tma.store:rank=2,predicate=none,{PLAIN} tma.reduce:op=or,rank=3,{PLAIN} tma.pipeline:rank=1,output=add,{PLAIN} --toolchain tools --out out")).exits(1);
    let ops: Vec<_> = desk.results("out").findings.into_iter().map(|finding| finding.signature.op).collect();
    assert_eq!(ops, ["llvm.nvvm.cp.async.bulk.commit.group"]);
}

#[test]
fn a_pipeline_shrinks_to_the_step_at_fault_and_data_to_its_simplest() {
    let desk = Desk::new();
    desk.wrap("tools", "llc", &on_output(r"/cp.reduce/s/\{(%\w+), (%\w+)/{\2, \1/"));
    desk.run("minimize tma.pipeline:load=yes,compute=yes,output=max,buffers=2,rank=3,route=intrinsic --toolchain tools --out out").exits(1).says("The nearest case that passes");
    let finding = desk.results("out").findings.remove(0);
    assert!(finding.evidence.kernel.unwrap().starts_with("tma.reduce:op=add,mode=tile,rank=2,hint=no"));
    ["box1 = 1", "coordinate1 = 0", "swizzle = \"none\"", "seed = 0"]
        .iter()
        .for_each(|line| assert!(finding.stored.contains(line), "{}", finding.stored));
}

#[test]
fn a_finding_is_accepted_stays_apart_from_others_and_is_seen_fixed() {
    let desk = Desk::new();
    let run =
        |out: &str| desk.run(&format!("run tma.reduce:op=min,op=xor,rank=1,{PLAIN} --toolchain tools --out {out}"));
    desk.wrap("tools", "llc", &on_output(MIN_TO_MAX));
    run("first").exits(1);
    let id = desk.results("first").findings[0].id.clone();
    desk.run(&format!("accept {id} --out first")).exits(2).says("--reason");
    desk.write("corpus/known.toml", "# my list\nformat = 1\n");
    desk.run(&format!("accept {id} --out first --reason planted")).exits(0);
    desk.run(&format!("accept {id} --out first --reason reworded")).exits(0);
    assert!(
        desk.read("corpus/known.toml").starts_with("# my list")
            && desk.read("corpus/known.toml").matches("[[finding]]").count() == 1
    );
    run("known").exits(0).says("Known findings (1)");
    desk.run("replay --toolchain tools").exits(0).says("Known findings (1)");
    desk.run(&format!("explain {id} --toolchain tools")).exits(0).says("has other qualifiers").says("== Reference PTX");

    let bisect =
        |toolchain: &str| desk.run(&format!("replay --bisect corpus/regressions/{id}.toml --toolchain {toolchain}"));
    bisect("tools").exits(1);
    bisect("llvm-21").exits(0);
    bisect("nowhere").exits(125);
    desk.write("lacking.toml", "format = 1\nkernel = \"tcgen05.ld-red\"\n");
    desk.run("replay --bisect lacking.toml --toolchain llvm-21").exits(125);

    desk.wrap("tools", "llc", &on_output(&format!(r"{MIN_TO_MAX}; s/\.xor\./.or./")));
    run("second").exits(1).says("Known findings (1)").says("New findings (1)");
    desk.run("diff first second").exits(1).says("1 new, 0 fixed, 1 unchanged");
    desk.wrap("tools", "llc", "real \"$@\"");
    run("mended").exits(0).says(&format!("Fixed on tools: {id}"));
    desk.run("diff second mended").exits(0).says("0 new, 2 fixed");
    desk.run(&format!("run tma.reduce:op=add,rank=1,{PLAIN} --toolchain tools --out elsewhere")).exits(0);
    desk.run("diff second elsewhere").exits(0).says("0 fixed, 0 unchanged, 2 not looked for");
}

#[test]
fn the_corpus_replays_as_its_list_says() {
    let known = Known::built_in();
    for release in ["llvm-24", "llvm-21"] {
        let desk = Desk::new();
        desk.run(&format!("replay {} --toolchain {release} --out out", corpus().display())).exits(0);
        let results = desk.results("out");
        assert_eq!(results.fixed, []);
        for (id, entry) in known.entries() {
            if !corpus().join(format!("regressions/{id}.toml")).is_file() {
                let suspect = entry.kernel.is_none()
                    && matches!(
                        entry.signature().kind,
                        nvconform_campaign::Kind::WrongCode | nvconform_campaign::Kind::OverStrict
                    );
                assert!(suspect, "{id} has no case");
                continue;
            }
            let case =
                nvconform_campaign::CaseFile::read(&corpus().join(format!("regressions/{id}.toml"))).unwrap().case;
            assert!(entry.owns(&case), "the entry of {id} does not know its case");
            let listed = entry.toolchains.iter().any(|listed| listed == release);
            assert!(
                !listed || results.findings.iter().any(|finding| finding.id == *id),
                "{id} does not show on {release}"
            );
        }
        assert!(results.findings.len() > 15);
    }
}

#[test]
fn a_mistake_in_a_stored_file_gets_its_line_and_cause() {
    let desk = Desk::new();
    let case = "format = 1\nkernel = \"tma.store:rank=2\"\n\n[data]\nelement = \"u32\"\nbox0 = 8\n";
    let replay = |text: &str| {
        desk.write("case.toml", text);
        desk.run("replay case.toml")
    };
    replay(case).exits(0);
    replay(&format!("\u{FEFF}{}", case.replace('\n', "\r\n"))).exits(0);
    replay(&case.replace("= 8", "= 7")).exits(2).says("line 6: `box0` is 7").says("in steps of 4");
    replay(&case.replace("box0", "bxo0")).exits(2).says("line 6: `bxo0` is no setting");
    replay(&case.replace("u32", "u33")).exits(2).says("line 5").says("one of u8, u16");
    replay(&case.replace("rank=2", "rank=9")).exits(2).says("line 2").says("unknown rank `9`");
    replay(&case.replace("[data]", "[data")).exits(2).says("line 4");
    replay(&case.replace("format = 1", "format = 2")).exits(2).says("upgrade nvconform");
    replay("").exits(2).says("is empty");
    desk.run("replay absent").exits(2).says("cannot read absent");
    desk.write("list.toml", "format = 1\n[[finding]]\nid = \"0\"\n");
    desk.run("run --known list.toml").exits(2).says("line 2").says("missing field");
}

#[test]
fn bisecting_cannot_judge_what_only_a_gpu_shows() {
    let desk = Desk::new();
    let finding = "[finding]\nkind = 'hardware-mismatch'\nstage = 'ptxas'\nop = 'op'\nrule = 'rule'\ndimensions = ''";
    desk.write("case.toml", format!("format = 1\nkernel = 'tma.store:rank=1'\n{finding}\n"));
    desk.run("replay case.toml").exits(3).says("needs a GPU");
    desk.run("replay .").exits(0).says("not-run");
    desk.run("replay case.toml --bisect").exits(125);
}
