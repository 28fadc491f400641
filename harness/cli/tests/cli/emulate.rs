//! `emulate`, and the launch file.

use crate::common::*;
use std::fs;

fn module(declarations: &str, parameters: &str, body: &str) -> String {
    format!(
        ".version 8.6\n.target sm_90a\n.address_size 64\n{declarations}\n.visible .entry k({parameters})\n\
         {{ .reg .b32 t, v; .reg .b64 a, b; .reg .pred q;\n{body}\n}}\n"
    )
}

/// Each thread adds `n` to its word of `x`.
fn add() -> String {
    let body = "ld.param.u64 a, [x]; ld.param.u32 v, [n]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 4, a;\n\
                ld.global.u32 t, [a];\nadd.u32 t, t, v;\nst.global.u32 [a], t;";
    module("", ".param .u64 x, .param .u32 n", body)
}

const ADD: &str =
    "format = 1\nblock = [3]\narguments = [{ buffer = \"x\" }, { u32 = 7 }]\n[buffers]\nx = { u32 = [1, 2, 3] }\n";

fn emulate(ptx: &str, launch: &str) -> (Desk, Ran) {
    let desk = Desk::new();
    desk.write("k.ptx", ptx);
    desk.write("l.toml", launch);
    let ran = desk.run("emulate k.ptx --launch l.toml --out out");
    (desk, ran)
}

fn words(desk: &Desk, name: &str) -> Vec<u32> {
    let bytes = fs::read(desk.path(&format!("out/{name}.bin"))).unwrap();
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

#[test]
fn a_clean_kernel_leaves_its_buffers_however_its_files_were_saved() {
    let windows = |text: &str| format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    for (desk, ran) in [emulate(&add(), ADD), emulate(&windows(&add()), &windows(ADD))] {
        ran.exits(0).says("ends cleanly");
        assert_eq!(words(&desk, "x"), [8, 9, 10]);
    }
}

#[test]
fn every_kind_of_value_has_its_bytes() {
    let desk = Desk::new();
    let header = format!("{:<117}\n", "{'descr': '<u2', 'fortran_order': False, 'shape': (2, 2), }");
    desk.write("data/a.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[1, 0, 2, 0, 3, 0, 4, 0]].concat());
    desk.write("data/raw", "    ");
    desk.write("k.ptx", module("", "", "ret;"));
    desk.write(
        "data/l.toml",
        "format = 1\n[buffers]\nnumpy = { file = \"a.npy\" }\nraw = { file = \"raw\" }\nhex = { hex = \"0100 0aFF\" }\n\
         floats = { struct = [{ f32 = 1 }, { f16 = -2.0 }, { bf16 = 1.5 }, { f64 = inf }] }\n\
         padded = { struct = [{ s8 = -1 }, { u64 = 0xFFFFFFFF00000002 }, { u16 = 5 }] }\n\
         zeros = { bytes = 8 }\none = { bytes = 64, fill = \"random\" }\nother = { bytes = 64, fill = \"random\" }\n",
    );
    desk.run("emulate k.ptx --launch data/l.toml --out out").exits(0);
    assert_eq!(words(&desk, "numpy"), [0x2_0001, 0x4_0003]);
    assert_eq!([words(&desk, "raw"), words(&desk, "hex")].concat(), [0x2020_2020, 0xFF0A_0001]);
    assert_eq!(words(&desk, "floats"), [0x3F80_0000, 0x3FC0_C000, 0, 0x7FF0_0000]);
    assert_eq!([words(&desk, "padded"), words(&desk, "zeros")].concat(), [0xFF, 0, 2, u32::MAX, 5, 0, 0, 0]);
    let random = words(&desk, "one");
    desk.run("emulate k.ptx --launch data/l.toml --out out --seed 5").exits(0);
    assert!(random == words(&desk, "one") && random != words(&desk, "other"));
}

#[test]
fn structs_carry_pointers_and_the_host_sets_variables() {
    let body = "ld.param.u64 a, [pair+8]; ld.param.u32 t, [pair]; ld.const.u32 v, [scale]; mul.lo.u32 t, t, v;\n\
                st.global.u32 [a], t; st.global.u32 [total], t;";
    let ptx = module(".const .u32 scale = 1; .global .u32 total;", ".param .align 8 .b8 pair[16]", body);
    let launch = "format = 1\narguments = [{ struct = [{ u32 = 6 }, { buffer = \"x\", offset = 4 }] }]\n\
                  [buffers]\nx = { bytes = 8 }\n[variables]\nscale = { u32 = 7 }\ntotal = { bytes = 4 }\n";
    let (desk, ran) = emulate(&ptx, launch);
    ran.exits(0);
    assert_eq!([words(&desk, "x"), words(&desk, "total")].concat(), [0, 42, 42]);
}

#[test]
fn a_variable_that_the_kernel_does_not_use_is_checked_and_written_out() {
    let ptx = module(".global .u32 spare[2] = {1, 2}; .shared .u32 tile;", "", "ret;");
    let set = |variable: &str| emulate(&ptx, &format!("format = 1\n[variables]\n{variable}"));
    let (desk, ran) = set("spare = { u32 = 7 }");
    ran.exits(0);
    assert_eq!(words(&desk, "spare"), [7, 2]);
    set("spare = { bytes = 9 }").1.exits(2).says("has 8 bytes, and is given 9");
    set("tile = { u32 = 7 }").1.exits(2).says("is in shared memory");
}

#[test]
fn undefined_bytes_in_a_buffer_get_a_note_and_stay_undefined() {
    let pad = "ld.param.u64 a, [x]; shl.b32 v, v, 8; or.b32 v, v, 5; st.global.u32 [a+4], v;";
    let run = |then: &str| {
        emulate(&module("", ".param .u64 x, .param .u32 n", &format!("{pad} {then}")), &ADD.replace("[3]", "[1]")).1
    };
    run("").exits(0).says("`x` ends with undefined values in 3 of its bytes: 5 to 7");
    run("st.global.u8 [a+6], 0;").exits(0).says("in 2 of its bytes: 5, 7");
    assert!(!run("st.global.u32 [a+4], 0;").exits(0).stdout.contains("undefined"));
    run("ld.global.u32 t, [a+4]; setp.eq.u32 q, t, 5; @q ret;").exits(1).says("stored in global memory decides");
}

#[test]
fn a_generic_address_in_a_state_space_is_called_that() {
    for (space, used_in) in [("local", "local"), ("shared", "shared"), ("const", "const"), ("shared", "global")] {
        let body = format!(".local .u32 in_local; cvta.{space}.u64 a, in_{space}; ld.{used_in}.u32 t, [a];");
        let ptx = module(".shared .u32 in_shared; .const .u32 in_const;", "", &body);
        emulate(&ptx, "format = 1").1.exits(1).says("which is a generic address");
    }
}

#[test]
fn a_tensor_map_passes_by_value() {
    let body = "st.shared.v4.u32 [tile], {1, 2, 3, 4}; fence.proxy.async; mov.u64 a, map; cvta.param.u64 a, a;\n\
                cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [a, {4, 1}], [tile];\n\
                cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    let ptx = module(".shared .align 128 .b8 tile[16];", ".param .align 64 .b8 map[128]", body);
    let launch = "format = 1\narguments = [{ map = { buffer = \"x\", element = \"u32\", dim = [8, 2], box = [4, 1] } }]\n\
                  [buffers]\nx = { bytes = 64 }\n";
    let (desk, ran) = emulate(&ptx, launch);
    ran.exits(0);
    assert_eq!(words(&desk, "x")[11..], [0, 1, 2, 3, 4]);
    emulate(&ptx, &launch.replace("[4, 1]", "[3, 1]")).1.exits(2).says("argument 1").says("the driver refuses the map");
    emulate(&ptx, &launch.replace("bytes = 64", "bytes = 48")).1.exits(1).says("outside every buffer");
}

#[test]
fn a_fault_names_the_line_the_thread_and_the_address() {
    let (_, ran) = emulate(&add(), &ADD.replace("[3]", "[5]"));
    let ran = ran.exits(1).says("k.ptx:8: ld.global.u32 t, [a];").says("thread (3, 0, 0) of block (0, 0, 0)");
    ran.says("global address 0x100000000000c, which is byte 12 of `x` (12 bytes)");
    let (_, ran) = emulate(&add(), &ADD.replace("block", "grid = [1, 2]\nblock"));
    ran.exits(1).says("a data race").says("of block (0, 1, 0)").says("The earlier write is\nk.ptx:10: st.global");
}

#[test]
fn what_the_emulator_cannot_tell_is_neither_a_pass_nor_a_fault() {
    let plain = |declarations: &str, body: &str| emulate(&module(declarations, "", body), "format = 1");
    plain("", "movmatrix.sync.aligned.m8n8.trans.b16 t, v;").1.exits(3).says("k.ptx:7: matrix instructions");
    plain(".extern .func elsewhere();", "call elsewhere;").1.exits(3).says("does not define");
    let (desk, ran) =
        plain("", "mov.u32 t, 0; again: add.u32 t, t, 1; setp.lt.u32 q, t, 9999; @q bra again; ex2.approx.f32 v, t;");
    ran.exits(0).says("ex2.approx.f32 (line 7) is approximate");
    desk.run("emulate k.ptx --launch l.toml --steps 5000").exits(3).says("raise --steps");
}

#[test]
fn a_bad_launch_is_refused_with_its_cause() {
    for (from, to, cause) in [
        ("format = 1", "format = 2", "upgrade nvconform"),
        ("block", "blocks", "unknown field `blocks`"),
        ("[3]", "[2000]", "more than 1024 threads"),
        ("[3]", "[0]", "is empty"),
        ("[3]", "[1, 1, 1, 1]", "only x, y and z"),
        ("block", "kernel = \"other\"\nblock", "there is no kernel `other`; there are k"),
        ("block", "shared = 300000\nblock", "pass the target's 232448"),
        ("block", "cluster = [2]\nblock", "no multiple of the cluster"),
        (", { u32 = 7 }", "", "has 2 parameters, of [8, 4] bytes, and there are 1 arguments"),
        ("u32 = 7", "u64 = 7", "argument 2 has 8 bytes, and its parameter `n` has 4"),
        ("u32 = 7", "u32 = -7", "outside the type's range"),
        ("u32 = 7", "u32 = 7.5", "no fraction"),
        ("u32 = 7", "f32 = 1e60", "too large for its type"),
        ("u32 = [1, 2, 3]", "f16 = [1, 70000]", "too large for its type"),
        ("{ u32 = 7 }", "7", "a table such as"),
        ("u32 = 7", "u32 = 7, f32 = 7", "exactly one"),
        ("\"x\"", "\"y\"", "[buffers] has no `y`"),
        ("u32 = [1, 2, 3]", "bytes = 99999999999", "limit of 1024 MiB"),
        ("u32 = [1, 2, 3]", "hex = \"123\"", "two digits"),
        ("u32 = [1, 2, 3]", "file = \"missing.bin\"", "cannot read missing.bin"),
        ("[buffers]", "[buffers]\n\"../x\" = { bytes = 1 }", "a name has"),
        ("[buffers]", "[variables]\nv = { u8 = 1 }\n[buffers]", "has no variable `v`"),
    ] {
        let (desk, ran) = emulate(&add(), &ADD.replacen(from, to, 1));
        ran.exits(2).says(cause);
        assert!(!desk.path("out").exists(), "{to}");
    }
    emulate(&add().replace(")\n{", ") .reqntid 4\n{"), ADD).1.exits(2).says("the kernel requires [4, 1, 1]");
    emulate(&add().replace("[n]", "[m]"), ADD).1.exits(2).says("k.ptx:7: `m` is not declared");
    emulate("define void @k() { ret void }", ADD).1.exits(2).says("no .version");
}

#[test]
fn no_file_of_the_user_is_lost() {
    let desk = Desk::new();
    desk.write("k.ptx", add());
    desk.write("x.bin", [1; 12]);
    desk.write("l.toml", ADD.replace("u32 = [1, 2, 3]", "file = \"x.bin\""));
    desk.run("emulate k.ptx --launch l.toml --out .").exits(2).says("is an input");
    desk.write("out/x.bin", "mine");
    desk.run("emulate k.ptx --launch l.toml --out out").exits(0).says("is kept as");
    assert_eq!((fs::read(desk.path("x.bin")).unwrap(), desk.read("out/kept/1/x.bin")), (vec![1; 12], "mine".into()));
}
