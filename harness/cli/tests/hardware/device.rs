//! The device behind the stand-in for `libcuda`: the emulator, with the quirks that `STAND_IN_QUIRKS` lists.
//!
//! | Quirk | What it does |
//! |---|---|
//! | `idle` | Reports success, and runs nothing |
//! | `flaky` | Changes a byte in the first launch of the first context |
//! | `rival:NAME` | Follows the rival reading of that assumption |
//! | `refuse:TEXT` | Refuses a tensor map whose JSON has the text |
//! | `status-N:TEXT` | Ends a grid with that status, if its PTX or the JSON of one of its maps has the text |
//! | `racy:TEXT` | Traps on every other such grid, so that no fault repeats |
//! | `hang:TEXT` | Never ends such a grid |
//!
//! It notes each context and each hang in the file `STAND_IN_LOG`.

use anyhow::{Context, Result};
use nvconform_isa::{
    Fault, TensorMap, Trap,
    launch::{MapSpace, Shape},
};
use nvconform_machine::Stop;
use nvconform_ptx::{Emulator, Module, Program};
use std::{
    fs,
    io::{self, BufRead, Read, Write},
    os::fd::AsFd,
};

const INVALID_VALUE: i32 = 1;

struct Device {
    quirks: Vec<(String, String)>,
    /// The maps that were encoded since the last launch.
    maps: String,
    has_flaked: bool,
}

fn log(line: &str) -> Result<()> {
    let mut file = fs::File::options().create(true).append(true).open(std::env::var("STAND_IN_LOG")?)?;
    Ok(file.write_all(format!("{line}\n").as_bytes())?)
}

impl Device {
    fn has(&self, wanted: &str, subject: &str) -> bool {
        self.quirks.iter().any(|(name, text)| name == wanted && subject.contains(text))
    }

    fn encode(&mut self, json: &str) -> Result<Vec<u8>, i32> {
        let map = serde_json::from_str::<TensorMap>(json).ok();
        let map = map.filter(|map| map.validate().is_ok() && !self.has("refuse", json)).ok_or(INVALID_VALUE)?;
        self.maps += json;
        Ok(map.to_bytes().into())
    }

    fn launch(&mut self, request: &str, input: &mut impl Read) -> Result<Result<Vec<u8>, i32>> {
        let (function, numbers) = request.split_once(' ').context("a launch names its function")?;
        let numbers = numbers.split(' ').map(str::parse).collect::<Result<Vec<u32>, _>>()?;
        let [threads, blocks, shared_bytes, clusters, ref lengths @ ..] = numbers[..] else {
            anyhow::bail!("a launch has a shape")
        };
        let mut parts = <[u32; 4]>::try_from(lengths)?.map(|length| vec![0; length as usize]);
        parts.iter_mut().try_for_each(|part| input.read_exact(part))?;
        let [ptx, mut arena, by_value, constant] = parts;
        let maps =
            if by_value.is_empty() { (MapSpace::Constant, &constant[..]) } else { (MapSpace::Param, &by_value[..]) };
        let module = Module::parse(str::from_utf8(&ptx)?);
        let body = module.kernels().find(|kernel| kernel.name() == function).context("no such function")?.text;
        let (subject, mut emulator) = (std::mem::take(&mut self.maps) + body, Emulator::default());
        for (name, text) in &self.quirks {
            match name.as_str() {
                "idle" => return Ok(Ok(arena)),
                "rival" => emulator.follow_rival(Some(text.parse()?)),
                "racy" if subject.contains(text) => {
                    log("race")?;
                    if fs::read_to_string(std::env::var("STAND_IN_LOG")?)?.matches("race").count() % 2 == 1 {
                        return Ok(Err(719));
                    }
                }
                "hang" if subject.contains(text) => {
                    log(&format!("hang {}", std::os::unix::process::parent_id()))?;
                    // No request follows, so this returns only when the worker is gone.
                    input.read_exact(&mut [0])?;
                }
                _ if let Some(status) = name.strip_prefix("status-").filter(|_| subject.contains(text)) => {
                    return Ok(Err(status.parse()?));
                }
                _ => {}
            }
        }
        let (program, shape) = (Program::link(module.text, Some(function))?, Shape { threads, blocks, shared_bytes });
        let ending = emulator.run_grid(&program, shape, clusters, maps, &mut arena);
        if self.has("flaky", "") && !std::mem::replace(&mut self.has_flaked, true) {
            arena[clusters as usize * nvconform_isa::launch::RECORD_BYTES] ^= 1;
        }
        Ok(ending.map(|()| arena).map_err(|ending| match ending.stop {
            Stop::Fault(Fault::Trap(Trap::IllegalAddress, _)) => 700,
            Stop::Fault(Fault::Trap(Trap::IllegalInstruction, _)) => 715,
            Stop::Fault(Fault::Trap(Trap::MisalignedAddress, _)) => 716,
            _ => 719,
        }))
    }
}

pub fn serve() -> Result<()> {
    let quirk = |word: &str| word.split_once(':').map_or((word.into(), String::new()), |(a, b)| (a.into(), b.into()));
    let quirks = std::env::var("STAND_IN_QUIRKS")?.split_whitespace().map(quirk).collect();
    let mut device = Device { quirks, maps: String::new(), has_flaked: false };
    let (mut input, mut output) = (io::stdin().lock(), fs::File::from(io::stdout().as_fd().try_clone_to_owned()?));
    log("context")?;
    loop {
        let mut line = String::new();
        input.read_line(&mut line)?;
        let answer = match line.trim_end().split_once(' ').context("the worker is gone")? {
            ("encode", json) => device.encode(json),
            (_, request) => device.launch(request, &mut input)?,
        };
        let (status, bytes) = answer.map_or_else(|status| (status, Vec::new()), |bytes| (0, bytes));
        output.write_all(&[&status.to_ne_bytes()[..], &bytes].concat())?;
    }
}
