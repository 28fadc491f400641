//! A stand-alone program, on the CUDA driver API, for a case on which a GPU and the emulator differ.

use nvconform_campaign::results::HardwareEvidence;
use nvconform_isa::{
    Element, Geometry, Outcome,
    launch::{CONSTANT_MAPS, MapSpace, RECORD_BYTES, Slot, map_offset},
};
use std::fmt::{Display, Write};

fn list<T: Display>(values: impl IntoIterator<Item = T>) -> String {
    format!("{{{}}}", values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(","))
}

fn bytes(bytes: &[u8]) -> String {
    format!(
        "{{\n{}}}",
        bytes.chunks(32).map(|line| format!("  {},\n", list(line).trim_matches(['{', '}']))).collect::<String>()
    )
}

fn address(slot: Slot) -> String {
    match slot {
        Slot::Value(value) => format!("{value:#x}ull"),
        Slot::Buffer { index, offset } => format!("buffer[{index}] + ({offset})"),
        Slot::Record { offset } => format!("record + ({offset})"),
        Slot::MapsIn(_) => "0".into(),
    }
}

pub fn program(HardwareEvidence { launch, expected, .. }: &HardwareEvidence, ptx: &str) -> String {
    let word = |after: &str| {
        ptx.split_once(after)
            .and_then(|(_, rest)| rest.split_whitespace().next())
            .unwrap_or_default()
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "")
    };
    let (mut initial, shape) = (Vec::new(), launch.shape);
    launch.write_initial(&mut initial);
    let (last, ending) = match expected {
        Outcome::Finished(memory) => (memory, "finish".to_string()),
        Outcome::Trapped(trap) => (&initial, format!("trap with {trap}")),
    };
    let mut text = format!(
        "// The kernel is expected to {ending}. Exits 1 if it does not, or leaves other bytes.\n\
         //   ptxas -arch={} kernel.ptx -o kernel.cubin    (and again with -O0)\n\
         //   nvcc repro.cpp -lcuda -o repro && ./repro\n\
         #include <cuda.h>\n#include <cstdio>\n#include <cstdlib>\n#include <vector>\n\n\
         #define CHECK(call) do {{ if (CUresult e = (call)) {{ std::printf(\"%s: error %d\\n\", #call, e); std::exit(2); }} }} while (0)\n\n\
         static const std::vector<unsigned char> initial = {};\nstatic const std::vector<unsigned char> expected = {};\n\n\
         int main() {{\n  CUdevice device; CUcontext context; CUmodule module; CUfunction kernel;\n  CHECK(cuInit(0));\n  CHECK(cuDeviceGet(&device, 0));\n  \
         CHECK(cuDevicePrimaryCtxRetain(&context, device));\n  CHECK(cuCtxSetCurrent(context));\n  CHECK(cuModuleLoad(&module, \"kernel.cubin\"));\n  \
         CHECK(cuModuleGetFunction(&kernel, module, \"kernel\"));\n\n  CUdeviceptr record, buffer[{}];\n  CHECK(cuMemAlloc(&record, {RECORD_BYTES}));\n",
        word(".target"),
        bytes(&initial),
        bytes(last),
        launch.buffers.len().max(1),
    );
    for (i, buffer) in launch.buffers.iter().enumerate() {
        _ = writeln!(text, "  CHECK(cuMemAlloc(&buffer[{i}], {}ull + (128 << 10)));  // {}", buffer.size, buffer.role);
    }
    for island in launch.islands() {
        _ = writeln!(
            text,
            "  CHECK(cuMemcpyHtoD(buffer[{}] + {}ull, &initial[{}], {}));",
            island.buffer,
            island.offset,
            island.image.start,
            island.image.len()
        );
    }
    _ = writeln!(
        text,
        "  std::vector<unsigned long long> slots = {};",
        list(launch.slots.iter().map(|&slot| address(slot)))
    );
    text += "  CHECK(cuMemcpyHtoD(record, slots.data(), 8 * slots.size()));\n";
    _ = writeln!(text, "  CUtensorMap map[{}];", launch.maps.len().max(1));
    for (i, &(map, base)) in launch.maps.iter().enumerate() {
        let (encoder, arrays, geometry, mode) = match map.geometry {
            Geometry::Tiled { box_dim } => {
                ("Tiled", format!("cuuint32_t box[] = {};", list(box_dim)), "box".into(), String::new())
            }
            Geometry::Im2col { lower, upper, channels, pixels } => (
                "Im2col",
                format!("int lower[] = {}, upper[] = {};", list(lower), list(upper)),
                format!("lower, upper, {channels}, {pixels}"),
                String::new(),
            ),
            Geometry::Wide { lower, upper, channels, pixels, w128 } => (
                "Im2colWide",
                String::new(),
                format!("{lower}, {upper}, {channels}, {pixels}"),
                format!("CUtensorMapIm2ColWideMode({}), ", u8::from(w128)),
            ),
        };
        // The driver numbers three types otherwise than PTX does.
        let ty = match map.element {
            Element::F64 | Element::Bf16 => map.element as u32 - 1,
            Element::F32Ftz => 10,
            element => element as u32,
        };
        _ = writeln!(
            text,
            "  {{\n    cuuint64_t dim[] = {}, stride[] = {}; cuuint32_t step[] = {}; {arrays}\n    \
             CHECK(cuTensorMapEncode{encoder}(&map[{i}], CUtensorMapDataType({ty}), {}, (void *)({}), dim, stride, {geometry}, step,\n      \
             CUtensorMapInterleave({}), {mode}CUtensorMapSwizzle({}), CU_TENSOR_MAP_L2_PROMOTION_NONE, CUtensorMapFloatOOBfill({})));\n    \
             CHECK(cuMemcpyHtoD(record + {}, &map[{i}], sizeof map[{i}]));\n  }}",
            list(map.dim),
            list(map.stride),
            list(map.element_stride),
            map.rank,
            address(base),
            map.interleave as u32,
            map.swizzle as u32,
            u8::from(map.nan_fill),
            map_offset(i),
        );
    }
    let mut parameters = vec!["&record".to_string()];
    match launch.map_space() {
        MapSpace::Global => {}
        MapSpace::Param => parameters.extend((0..launch.maps.len()).map(|i| format!("&map[{i}]"))),
        MapSpace::Constant => {
            _ = writeln!(
                text,
                "  CUdeviceptr constant;\n  \
                 if (!cuModuleGetGlobal(&constant, nullptr, module, \"{CONSTANT_MAPS}\")) CHECK(cuMemcpyHtoD(constant, map, sizeof map));"
            );
        }
    }
    _ = writeln!(
        text,
        "\n  CHECK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, {0}));\n  CUlaunchAttribute cluster = {{}};\n  \
         cluster.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;\n  cluster.value.clusterDim = {{{1}, 1, 1}};\n  \
         CUlaunchConfig grid = {{{1}, 1, 1, {2}, 1, 1, {0}, nullptr, &cluster, {3}}};\n  void *parameters[] = {4};\n  \
         CHECK(cuLaunchKernelEx(&grid, kernel, parameters, nullptr));\n  CUresult ending = cuCtxSynchronize();\n  \
         std::printf(\"the kernel ends with status %d\\n\", ending);",
        shape.shared_bytes,
        shape.blocks,
        shape.threads,
        u8::from(shape.blocks > 1),
        list(parameters),
    );
    if matches!(expected, Outcome::Trapped(_)) {
        return text + "  return ending == CUDA_SUCCESS;\n}\n";
    }
    text += "  if (ending) return 1;\n\n  std::vector<unsigned char> actual(initial.size());\n";
    for island in launch.islands() {
        _ = writeln!(
            text,
            "  CHECK(cuMemcpyDtoH(&actual[{}], buffer[{}] + {}ull, {}));",
            island.image.start,
            island.buffer,
            island.offset,
            island.image.len()
        );
        for range in &launch.buffers[island.buffer].unspecified {
            let at = |offset: u64| {
                offset.saturating_sub(island.offset).min(island.image.len() as u64) as usize + island.image.start
            };
            _ = writeln!(
                text,
                "  for (int i = {}; i < {}; i++) actual[i] = expected[i];  // unspecified",
                at(range.start),
                at(range.end)
            );
        }
    }
    text + "  for (size_t i = 0; i < actual.size(); i++)\n    if (actual[i] != expected[i]) std::printf(\"byte %zu is %#x and should be %#x\\n\", i, actual[i], expected[i]);\n  return actual != expected;\n}\n"
}
