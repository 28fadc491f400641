//! Tests the tester: faults planted in the real tools' input or output must each be caught, with the right kind and
//! stage, and harmless rewrites must raise nothing.

mod common;

use common::*;
use nvconform_campaign::Kind::{self, *};
use nvconform_isa::Stage::{self, *};
use rayon::prelude::*;
use std::time::Instant;

/// Where a `sed` script goes, or what else happens.
#[derive(Clone, Copy, Debug)]
enum Plant {
    /// In the PTX of LLVM 21's llc.
    Emitted(&'static str),
    /// In the PTX of LLVM 24, for the ops that only it has.
    Wheel(&'static str),
    Optimised(&'static str),
    Lowered(&'static str),
    /// In the MLIR that the translator reads, and in the IR that it writes.
    Read(&'static str),
    Translated(&'static str),
    /// A whole script in place of this tool.
    Script(&'static str, &'static str),
}
use Plant::*;

const STORE: &str = "tma.store:mode=tile,rank=2,hint=yes,predicate=none,route=intrinsic,opt=O0";
const STORE_O2: &str = "tma.store:mode=tile,rank=2,hint=yes,predicate=none,route=intrinsic,opt=O2";
const STORE_IF: &str = "tma.store:mode=tile,rank=2,hint=no,predicate=loaded,route=inline,opt=O0";
const IM2COL: &str = "tma.store:mode=im2col,rank=3,hint=no,predicate=none,route=intrinsic,opt=O0";
const REDUCE: &str = "tma.reduce:op=min,mode=tile,rank=2,hint=yes,route=mlir,opt=O0";
const OVERRIDE: &str = "tma.store-override:override=sizes,mode=tile,rank=3,hint=no,route=mlir,opt=O0";
const REDUCE_OVERRIDE: &str = "tma.reduce-override:op=inc,override=address,mode=tile,rank=1,hint=no,route=mlir,opt=O0";
const LOAD: &str = "tma.load:mode=im2col,rank=4,hint=yes,to=cluster,multicast=yes,group=none,override=none,predicate=none,route=intrinsic,opt=O0";
const PAIR: &str = "tma.load:mode=tile,rank=1,hint=no,to=cluster,multicast=no,group=2,override=none,predicate=none,route=intrinsic,opt=O0";
const PREFETCH: &str = "tma.prefetch:what=tensor,mode=tile,rank=2,hint=yes,override=none,route=mlir,opt=O0";
const PREFETCH_BYTES: &str = "tma.prefetch:what=bytes,hint=no,route=mlir,opt=O0";
const BULK: &str = "tma.bulk:way=to-global,op=none,hint=no,mask=yes,route=mlir,opt=O0";
const BULK_IN: &str = "tma.bulk:way=to-cluster,op=none,hint=yes,mask=no,route=mlir,opt=O0";
const EDIT: &str = "tma.tensormap:field=global_dim,ordinal=1,space=global,route=mlir,opt=O0";
const EDIT_SHARED: &str = "tma.tensormap:field=fill_mode,value=1,space=shared,route=mlir,opt=O0";
const PIPELINE: &str = "tma.pipeline:edit=no,load=yes,compute=yes,output=add,buffers=2,rank=2,route=intrinsic,opt=O0";
const TMEM_LOAD: &str = "tcgen05.ld:shape=16x32bx2,x=2,pack=yes,split=gap,route=mlir,opt=O0";
const TMEM_STORE: &str = "tcgen05.st:shape=16x64b,x=2,pack=no,route=mlir,opt=O0";
const TMEM_REDUCE: &str = "tcgen05.ld-red:shape=32x32b,x=4,op=max,type=f32,abs=yes,nan=yes,route=mlir,opt=O0";
const ALLOC: &str = "tcgen05.alloc:op=alloc,group=2,exclusive=no,space=shared,route=mlir,opt=O0";
const FLAWED: &str = "tma.reduce:op=add,mode=im2col,rank=3,hint=no,route=mlir,opt=O0,flaw=coordinate-less,around=bare";
const BAD_IMMEDIATE: &str = "tma.load:mode=tile,rank=1,hint=no,to=cluster,multicast=no,group=none,predicate=none,route=intrinsic,opt=O0,flaw=group-3,around=bare";
const OLD_CHIP: &str = "tma.bulk:way=to-global,op=none,hint=no,mask=no,route=intrinsic,opt=O0,around=bare,target=sm_80";

const SWAP: &str = r"/bulk.*tensor/s/\{(%\w+), (%\w+)/{\2, \1/";
const NO_HINT: &str = r"/cache_hint/{s/\.L2::cache_hint//; s/, %\w+;/;/}";

#[rustfmt::skip]
const FAULTS: &[(&str, Plant, Kind, Stage)] = &[
    (STORE, Emitted(SWAP), WrongCode, Llc),
    (STORE, Emitted(NO_HINT), WrongCode, Llc),
    (STORE, Emitted("/fence.proxy.async/d"), WrongCode, Llc),
    (STORE, Emitted("s/fence.proxy.async;/fence.proxy.async.global;/"), WrongCode, Llc),
    (STORE, Emitted("/wait_group/d"), WrongCode, Llc),
    (STORE, Emitted("s/wait_group/wait_group.read/"), WrongCode, Llc),
    (STORE, Emitted(r"s/(wait_group\s+)0/\11/"), WrongCode, Llc),
    (STORE, Emitted("/commit_group/d"), WrongCode, Llc),
    (STORE, Emitted("/tensormap::generic.acquire/d"), WrongCode, Llc),
    (STORE, Emitted("s/acquire.sys/acquire.cta/"), WrongCode, Llc),
    (STORE, Emitted("/bar.sync/d"), WrongCode, Llc),
    (STORE, Emitted("/cp.async.bulk.tensor/p"), WrongCode, Llc),
    (STORE, Emitted("/cp.async.bulk.tensor/d"), WrongCode, Llc),
    (STORE, Emitted(r"/bulk.tensor/s/^(.*), (%rd\w+);/and.b64 \2, \2, 4294967295; \1, \2;/"), WrongCode, Llc),
    (STORE, Emitted(r"/bulk.tensor/s/\[(%\w+)\], %/[\1+128], %/"), WrongCode, Llc),
    (STORE, Emitted(r"/st.shared.v4/s/\{(%\w+), (%\w+)/{\2, \1/"), WrongCode, Llc),
    (STORE, Emitted("/st.shared.v4/d"), WrongCode, Llc),
    (STORE, Emitted("s/bulk_group.L2/bulk_groups.L2/"), InvalidPtx, Llc),
    (STORE, Emitted("s/tensor.2d/tensor.3d/"), InvalidPtx, Llc),
    (IM2COL, Emitted("s/im2col_no_offs/tile/"), WrongCode, Llc),
    (REDUCE, Emitted(r"s/\.min\./.max./"), WrongCode, Llc),
    (REDUCE, Emitted(r"s/cp.reduce(.*)\.min/cp\1/"), WrongCode, Llc),
    (REDUCE, Emitted("/cp.reduce/p"), WrongCode, Llc),
    (OVERRIDE, Wheel(r"/override/s/\{(%rs\w+), (%rs\w+)/{\2, \1/"), WrongCode, Llc),
    (OVERRIDE, Wheel(r"/override/s/^(.*\}, )(%rs\w+)(, \{)/mov.b16 \2, 0; \1\2\3/"), WrongCode, Llc),
    (OVERRIDE, Wheel(r"/override/s/\{(%r[0-9]+), (%r[0-9]+)\}/{\2, \1}/"), WrongCode, Llc),
    (REDUCE_OVERRIDE, Wheel(r"/override/{s/.override::global_address//; s/(\[%rd\w+), %rd\w+,/\1,/}"), WrongCode, Llc),
    (REDUCE_OVERRIDE, Wheel(r"s/\.inc\./.dec./"), WrongCode, Llc),
    (REDUCE_OVERRIDE, Script("iree-opt", "real \"$@\" || exit\n[ ! -f module_e_v.linked.ll ] || sed -i s/red_op=inc/red_op=dec/ module_e_v.linked.ll"), WrongCode, LlvmVerify),
    (LOAD, Emitted(SWAP), WrongCode, Llc),
    (LOAD, Emitted(r"/bulk.tensor/s/\{(%rs\w+), (%rs\w+)\}/{\2, \1}/"), WrongCode, Llc),
    (LOAD, Emitted(r"/multicast/{s/.multicast::cluster//; s/\}, %rs\w+,/},/}"), WrongCode, Llc),
    (LOAD, Emitted(NO_HINT), WrongCode, Llc),
    (LOAD, Emitted("/mbarrier.try_wait/d"), WrongCode, Llc),
    (LOAD, Emitted("s/@done bra end/bra end/"), WrongCode, Llc),
    (LOAD, Emitted(r"/expect_tx/s/, %r\w+;/, 16;/"), WrongCode, Llc),
    (LOAD, Emitted("/barrier.cluster/d"), WrongCode, Llc),
    (PAIR, Emitted("s/cta_group::2/cta_group::1/"), WrongCode, Llc),
    (PREFETCH, Emitted("/prefetch.tensor/d"), WrongCode, Llc),
    (PREFETCH, Emitted(SWAP), WrongCode, Llc),
    (PREFETCH_BYTES, Emitted(r"/bulk.prefetch/s/, %r\w+;/, 16;/"), WrongCode, Llc),
    (BULK, Emitted(r"/cp_mask/{s/.cp_mask//; s/, %rs\w+;/;/}"), WrongCode, Llc),
    (BULK, Emitted(r"/cp_mask/s/^(.*), (%rs\w+);/and.b16 \2, \2, 255; \1, \2;/"), WrongCode, Llc),
    (BULK_IN, Emitted(NO_HINT), WrongCode, Llc),
    (EDIT, Wheel("s/global_dim/box_dim/"), WrongCode, Llc),
    (EDIT, Wheel(r"/tensormap.replace/s/\], 1,/], 2,/"), WrongCode, Llc),
    (EDIT, Wheel("/tensormap::generic.release/d"), WrongCode, Llc),
    (EDIT_SHARED, Wheel(r"/fill_mode/s/, 1;/, 0;/"), WrongCode, Llc),
    (PIPELINE, Emitted("/wait_group.read/d"), WrongCode, Llc),
    (PIPELINE, Emitted(r"s/(wait_group.read\s+)1/\12/"), WrongCode, Llc),
    (TMEM_LOAD, Emitted("s/.pack::16b//"), WrongCode, Llc),
    (TMEM_LOAD, Emitted(r"/16x32bx2/s/\], [0-9]+;/], 4;/"), WrongCode, Llc),
    (TMEM_LOAD, Emitted("/wait::ld/d"), WrongCode, Llc),
    (TMEM_STORE, Emitted(r"/16x64b/s/\{(%\w+), (%\w+)/{\2, \1/"), WrongCode, Llc),
    (TMEM_STORE, Emitted("s/16x64b.x2/16x128b.x1/"), WrongCode, Llc),
    (TMEM_STORE, Emitted("/wait::st/d"), WrongCode, Llc),
    (TMEM_STORE, Emitted(r"/16x64b/s/^/{ .reg .pred odd; .reg .b32 t; mov.u32 t, %tid.x; setp.lt.u32 odd, t, 5; @odd/; /16x64b/s/$/ }/"), WrongCode, Llc),
    (TMEM_REDUCE, Wheel("s/.abs//"), WrongCode, Llc),
    (TMEM_REDUCE, Wheel("s/.NaN//"), WrongCode, Llc),
    (ALLOC, Emitted("s/cta_group::2/cta_group::1/"), WrongCode, Llc),
    (ALLOC, Emitted("/tcgen05.dealloc/d"), WrongCode, Llc),
    (STORE_O2, Optimised("/call.*bulk.tensor.s2g/s/i1 true/i1 false/"), WrongCode, Opt),
    (STORE_O2, Optimised("/call.*wait.group/d"), WrongCode, Opt),
    (STORE_O2, Optimised("/call.*bulk.tensor.s2g/p"), WrongCode, Opt),
    (STORE_IF, Lowered(r#"/bulk.tensor/s/"@[$%][0-9]+ /"/"#), WrongCode, Lower),
    (STORE_IF, Lowered(r#"/bulk.tensor/s/"@/"@!/"#), WrongCode, Lower),
    (STORE_IF, Lowered("s/bulk_group/bulk_groups/"), InvalidPtx, Lower),
    (REDUCE, Read("s/redux_kind<min>/redux_kind<max>/"), WrongCode, Translate),
    (REDUCE, Translated(r"s/reduce\.min/reduce.xor/"), WrongCode, Translate),
    (REDUCE, Translated("/call.*tensor.reduce/s/i1 true/i1 false/"), WrongCode, Translate),
    (TMEM_LOAD, Read("s/, pack}/}/"), WrongCode, Translate),
    (REDUCE, Script("mlir-translate", "! grep -q tensor.reduce input.mlir || kill -SEGV $$\nreal \"$@\""), Crash, Translate),
    (STORE_O2, Script("opt", "case \"$*\" in *-O2*) ! grep -q s2g input.ll || kill -ABRT $$;; esac\nreal \"$@\""), Crash, Opt),
    (STORE, Script("llc", "! grep -q s2g input.ll || kill -SEGV $$\nreal \"$@\""), Crash, Llc),
    (STORE, Script("llc", "! grep -q s2g input.ll || { echo 'LLVM ERROR: Cannot select: it' >&2; exit 1; }\nreal \"$@\""), OverStrict, Llc),
    (STORE, Script("llc", "real \"$@\" || exit\n! grep -q s2g input.ll || echo 'error: it exits with 0' >&2"), OverStrict, Llc),
    (OLD_CHIP, Script("llc", "real \"$@\" 2> said && exit\nreal -mtriple=nvptx64 -mcpu=sm_90 -mattr=+ptx80 input.ll -o - | sed s/sm_90/sm_80/"), InvalidPtx, Llc),
    (STORE, Script("ptxas", "! grep -qs bulk.tensor input.ptx || kill -SEGV $$\nreal \"$@\""), Crash, Ptxas),
    (FLAWED, Script("mlir-opt", "case \"$*\" in *unsafe*) real \"$@\";; *) real \"$@\" --mlir-very-unsafe-disable-verifier-on-parsing;; esac"), VerifierHole, MlirVerify),
    (REDUCE, Script("mlir-opt", "case \"$*\" in *unsafe*|*convert*) ;; *) sed -i 's/llvm.return/llvm.return %v0 : !llvm.ptr<1>/' input.mlir;; esac\nreal \"$@\""), OverStrict, MlirVerify),
    (REDUCE, Script("mlir-opt", "real \"$@\" > printed || { cat printed; exit 1; }\ncase \"$*\" in *generic*) cat printed;; *) sed 's/redux_kind<min>/redux_kind<add>/' printed;; esac"), WrongCode, MlirVerify),
    (BAD_IMMEDIATE, Script("llc", "sed -i '/call.*g2s/s/i32 3)/i32 0)/' input.ll\nreal \"$@\""), VerifierHole, LlvmVerify),
];

const MAP_PREFETCH: &str =
    "tma.prefetch:what=map,mode=tile,rank=1,hint=no,override=none,predicate=none,route=mlir,opt=O0";
const STORE_ON_100: &str = "tma.store:mode=tile,rank=2,hint=yes,predicate=none,route=intrinsic,opt=O0,target=sm_100";

/// Faults that show at one value of a dimension, and not without it.
#[rustfmt::skip]
const FAULTS_AT_ONE_VALUE: &[(&str, &str, Plant, Kind, Stage)] = &[
    (STORE, "map=param", Emitted("s/cvta.param.u64/mov.b64/"), WrongCode, Llc),
    (STORE, "map=param", Script("llc", "sed -i 's/!\"grid_constant\"/!\"other\"/' input.ll\nreal \"$@\""), WrongCode, Llc),
    (REDUCE, "map=param", Read("s/, nvvm.grid_constant//"), WrongCode, Translate),
    (PIPELINE, "map=param", Emitted("/mov/s/_param_2/_param_1/"), WrongCode, Llc),
    (STORE, "map=constant", Emitted("s/cvta.const/cvta.global/"), WrongCode, Llc),
    (MAP_PREFETCH, "map=constant-space", Wheel(r"s/prefetch.const.tensormap\s+\[(\w+)\];/{ .reg .b64 c; mov.u64 c, \1; prefetch.tensormap [c]; }/"), WrongCode, Llc),
    (MAP_PREFETCH, "map=param-space", Wheel("/prefetch.param/d"), WrongCode, Llc),
    (STORE, "function=device", Emitted("/ld.param.b32/s/_op0_param_2/_op0_param_1/"), WrongCode, Llc),
    (STORE_O2, "function=device", Optimised("/call void @kernel[0-9]*_op/d"), WrongCode, Opt),
    (OVERRIDE, "function=device", Wheel(r"/st.param.*\[param2\]/s/%r[0-9]+/1/"), WrongCode, Llc),
    (STORE_ON_100, "ptx=default", Script("llc", "case \"$*\" in *+ptx*) real \"$@\";; *) real \"$@\" | sed 's/^.version.*/.version 8.0/';; esac"), InvalidPtx, Llc),
];

#[rustfmt::skip]
const HARMLESS: &[(&str, Plant)] = &[
    (STORE, Emitted("s/%rd/%wide/g; s/%r([0-9<])/%narrow\\1/g")),
    (STORE, Emitted("s/.tile.bulk_group/.bulk_group.tile/")),
    (STORE, Emitted("s/.tile.bulk_group/.bulk_group/")),
    (REDUCE, Emitted(r"s/\.min\.tile/.tile.min/")),
    (STORE, Emitted(r"s/\$L__BB/label_/g")),
    (STORE, Emitted("s/bar.sync/barrier.sync.aligned/")),
    (STORE, Emitted("s/st.shared/st.shared::cta/")),
    (STORE, Emitted("s/ld.global.b32/ld.volatile.global.u32/")),
    (STORE, Emitted("s/bra.uni/bra/; s/\\bret;/exit;/")),
    (STORE, Emitted("s/add.s(32|64)/add.u\\1/")),
    (STORE, Emitted(r"s/, 128;/, 0x80;/; s|;$|; // a comment|")),
    (STORE, Emitted(r"/ld.global.b32/p")),
    (STORE, Emitted(r"/bulk.tensor/s/^(.*\{)(%\w+)(.*)/{ .reg .b32 c; xor.b32 c, \2, 5; xor.b32 c, c, 5; \1c\3 }/")),
    (PAIR, Emitted("s/complete_tx::bytes.cta_group::2/cta_group::2.complete_tx::bytes/; s/mbarrier::cta_group::2./cta_group::2.mbarrier::/")),
    (LOAD, Emitted("s/mbarrier.arrive.expect_tx/mbarrier.arrive.expect_tx.release.cta/")),
    (TMEM_REDUCE, Wheel(r"s/\.max\.abs\.NaN\.f32/.f32.max.abs.NaN/")),
    (EDIT, Wheel("/tensormap.replace/p")),
    (STORE_O2, Optimised("s/tail call/call/")),
    (REDUCE, Translated("s/, align 16/, align 4/")),
];

impl Plant {
    /// The arguments that put it into a run.
    fn install(self, desk: &Desk) -> &'static str {
        let only =
            |flag: &str, sed| format!("case \"$*\" in *{flag}*) ;; *) real \"$@\"; exit;; esac\n{}", on_output(sed));
        let (tool, body) = match self {
            Emitted(sed) => ("llc", on_output(sed)),
            Wheel(sed) => (
                "iree-opt",
                format!("real \"$@\" || exit\n[ ! -f module_e_v.ptx ] || sed -i -E '{sed}' module_e_v.ptx"),
            ),
            Optimised(sed) => ("opt", only("-O2", sed)),
            Lowered(sed) => ("mlir-opt", only("convert", sed)),
            Read(sed) => ("mlir-translate", format!("sed -i -E '{sed}' input.mlir\nreal \"$@\"")),
            Translated(sed) => ("mlir-translate", on_output(sed)),
            Script("ptxas", body) => {
                desk.script("ptxas", &tools("ptxas").join("ptxas"), body);
                return "--toolchain llvm-21 --ptxas ./ptxas";
            }
            Script(tool, body) => (tool, body.into()),
        };
        desk.wrap("tools", tool, &body);
        "--toolchain tools"
    }
}

/// A query's own values come before the plain ones.
fn run(desk: &Desk, query: &str, arguments: &str) -> Ran {
    let plain = PLAIN.split(',').filter(|term| !query.contains(&format!(",{}", &term[..=term.find('=').unwrap()])));
    desk.run(&format!("run {query},{} {arguments} --no-known --out out", plain.collect::<Vec<_>>().join(",")))
}

#[test]
fn every_planted_fault_is_caught() {
    let attempt = |&(query, plant, kind, stage): &(&str, Plant, Kind, Stage)| {
        let (desk, start) = (Desk::new(), Instant::now());
        let ran = run(&desk, query, plant.install(&desk));
        let found = |desk: &Desk| {
            desk.results("out")
                .findings
                .iter()
                .map(|finding| (finding.signature.kind, finding.signature.stage))
                .collect::<Vec<_>>()
        };
        let caught = ran.status == 1 && found(&desk) == [(kind, stage)];
        (
            start.elapsed(),
            (!caught).then(|| format!("{plant:?} is no {kind} at {stage}:\n{}{}", ran.stdout, ran.stderr)),
        )
    };
    let (mut times, missed): (Vec<_>, Vec<_>) = FAULTS.par_iter().map(attempt).unzip();
    let missed: Vec<_> = missed.into_iter().flatten().collect();
    times.sort_unstable();
    println!("{} of {} planted faults caught with the right kind and stage", FAULTS.len() - missed.len(), FAULTS.len());
    println!(
        "time to the minimised finding: median {:.1?}, longest {:.1?}",
        times[times.len() / 2],
        times[times.len() - 1]
    );
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn a_fault_at_one_value_is_caught_there_alone_and_named_after_it() {
    FAULTS_AT_ONE_VALUE.par_iter().for_each(|&(query, value, plant, kind, stage)| {
        let desk = Desk::new();
        let arguments = plant.install(&desk);
        let ran = run(&desk, query, arguments);
        assert_eq!(ran.status, 0, "{plant:?} shows without {value}:\n{}{}", ran.stdout, ran.stderr);

        let ran = run(&desk, &format!("{query},{value}"), arguments);
        let findings = desk.results("out").findings;
        let found: Vec<_> = findings.iter().map(|finding| &finding.signature).collect();
        let caught =
            matches!(found[..], [own] if (own.kind, own.stage) == (kind, stage) && own.dimensions.contains(value));
        assert!(ran.status == 1 && caught, "{plant:?} is no {kind} at {stage}:\n{}{}", ran.stdout, ran.stderr);
    });
    println!("{} faults at one value caught there alone", FAULTS_AT_ONE_VALUE.len());
}

#[test]
fn values_that_are_not_the_cause_shrink_away() {
    let desk = Desk::new();
    let arguments = Emitted(NO_HINT).install(&desk);
    let ids = ["", ",map=param,function=device,target=sm_90a,ptx=default", ",map=constant"].map(|values| {
        run(&desk, &format!("{STORE}{values}"), arguments).exits(1);
        desk.results("out").findings.into_iter().map(|finding| finding.id).collect::<Vec<_>>()
    });
    assert!(ids.iter().all(|own| own.len() == 1 && *own == ids[0]), "{ids:?}");
}

#[test]
fn harmless_rewrites_raise_nothing() {
    HARMLESS.par_iter().for_each(|&(query, plant)| {
        let desk = Desk::new();
        let ran = run(&desk, query, plant.install(&desk));
        assert_eq!(ran.status, 0, "{plant:?}\n{}{}", ran.stdout, ran.stderr);
        assert!(desk.results("out").totals.executions > 0, "{plant:?} ran nothing");

        // A rewrite that matches nothing would pass too.
        let explain = |toolchain: &str| {
            desk.run(&format!("explain {query} --toolchain {toolchain}")).stdout.replace(toolchain, "")
        };
        let real = if matches!(plant, Wheel(_)) { "llvm-24" } else { "llvm-21" };
        assert!(matches!(plant, Optimised(_)) || explain("tools") != explain(real), "{plant:?} changes nothing");
    });
    println!("{} harmless rewrites raise nothing", HARMLESS.len());
}
