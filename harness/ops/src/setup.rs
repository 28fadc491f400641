//! From choices to a launch.

use crate::{
    Data, DataError, Entropy, Knob,
    dimension::Predicate,
    draw::{Draw, Name, Span},
    family::Form,
};
use nvconform_isa::{
    Element, Fill, Launch, Named, Pattern, Target, TensorMap,
    launch::{Buffer, GUARD, MapSpace, Role, SLOTS, Shape, Slot, map_offset},
};
use serde::{Deserialize, Serialize};

/// What a compiled kernel expects of its record. A bundle stores it with the cubin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interface {
    pub threads: u32,
    pub(crate) blocks: u32,
    /// Each slot's name, and what the kernel adds to it.
    pub(crate) slots: Vec<(Name, i64)>,
    /// The operands that are constants in the code.
    pub(crate) pins: Vec<(Name, i64)>,
    /// How often the op under test runs.
    pub(crate) repeats: u32,
}

impl Interface {
    /// Whether every operand comes from the record.
    pub fn pins_nothing(&self) -> bool {
        self.pins.is_empty()
    }

    /// Whether one that was read from a file can describe a kernel.
    pub fn is_plausible(&self) -> bool {
        matches!((self.threads, self.blocks, self.repeats), (32 | 64 | 128, 1..=2, 1..=2)) && self.slots.len() <= SLOTS
    }

    /// A cache policy that `createpolicy` did not make has no documented effect, so no GPU gets one.
    pub fn is_safe_on_gpu(&self) -> bool {
        self.pins.iter().all(|(name, value)| name.stem != "hint" || CACHE_POLICIES.contains(value))
    }
}

/// Makes launches for one kernel.
pub struct Generator {
    form: Box<dyn Form>,
    interface: Interface,
    maps: MapSpace,
    target: Target,
    traps: bool,
}

/// A launch with the choices behind it.
pub struct Made {
    pub launch: Launch,
    pub knobs: Vec<Knob>,
    /// The first stored setting that was not taken as it stood.
    pub error: Option<DataError>,
}

impl Made {
    pub fn data(&self) -> Data {
        self.knobs.iter().map(|knob| (knob.name.clone(), knob.setting.clone())).collect()
    }
}

impl Generator {
    /// Enough for every choice of any family.
    pub const ENTROPY_BYTES: usize = 160;

    pub(crate) fn new(form: Box<dyn Form>, interface: Interface, maps: MapSpace, target: Target) -> Generator {
        Generator { form, interface, maps, target, traps: false }
    }

    /// Makes data that breaks one run-time rule, where the family has any.
    pub fn trapping(self) -> Generator {
        Generator { traps: true, ..self }
    }

    /// For a kernel that was compiled earlier, and stored with this interface.
    pub fn with_interface(self, interface: Interface) -> Generator {
        Generator { interface, ..self }
    }

    /// Keeps to the data that a GPU for this target has.
    pub fn limited_to(self, target: Target) -> Generator {
        Generator { target, ..self }
    }

    pub fn launch(&self, entropy: Entropy) -> Launch {
        self.run(entropy, false).launch
    }

    pub fn record(&self, entropy: Entropy) -> Made {
        let mut made = self.run(entropy, true);
        if let Entropy::Stored(data) = entropy
            && let Some(name) = data.keys().find(|name| made.knobs.iter().all(|knob| knob.name != **name))
        {
            let names: Vec<_> = made.knobs.iter().map(|knob| knob.name.as_str()).collect();
            let problem = format!("is no setting of this kernel, which has {}", names.join(", "));
            made.error.get_or_insert(DataError { name: name.clone(), problem });
        }
        made
    }

    fn run(&self, entropy: Entropy, record: bool) -> Made {
        let Interface { threads, blocks, .. } = self.interface;
        let mut setup = Setup {
            draw: Draw::new(entropy, &self.interface.pins, record),
            target: self.target,
            traps: self.traps || matches!(entropy, Entropy::Stored(data) if data.contains_key("trap")),
            interface: &self.interface,
            launch: Launch {
                shape: Shape { threads, blocks, shared_bytes: 0 },
                slots: vec![Slot::Value(0); self.interface.slots.len()],
                maps: Vec::new(),
                buffers: Vec::with_capacity(4),
            },
        };
        self.form.data(&mut setup);
        setup.surroundings();
        setup.launch.slots.extend((self.maps != MapSpace::Global).then_some(Slot::MapsIn(self.maps)));
        Made { launch: setup.launch, knobs: setup.draw.knobs.unwrap_or_default(), error: setup.draw.error }
    }
}

/// What a family fills in for one data set.
pub struct Setup<'a> {
    pub draw: Draw<'a>,
    pub target: Target,
    /// Whether to break a run-time rule.
    pub traps: bool,
    interface: &'a Interface,
    launch: Launch,
}

/// The cache policies that `createpolicy` gives for evict-normal, evict-first and evict-last.
pub const CACHE_POLICIES: [i64; 3] = [0x1000 << 48, 0x12F0 << 48, 0x14F0 << 48];

/// Shared bytes after the staged ones, for barriers and the like.
const SPARE_SHARED: u32 = 256;

impl Setup<'_> {
    /// Fills the slot of that name, if the kernel loads it.
    pub fn point(&mut self, name: impl Into<Name>, slot: Slot) {
        let name = name.into();
        if let Some(index) = self.interface.slots.iter().position(|(own, _)| *own == name) {
            self.launch.slots[index] = slot.offset_by(self.interface.slots[index].1.wrapping_neg());
        }
    }

    pub fn set(&mut self, name: impl Into<Name>, value: impl Into<i64>) {
        self.point(name, Slot::Value(value.into() as u64));
    }

    /// Draws an operand and passes it.
    pub fn operand(&mut self, name: impl Into<Name>, span: impl Into<Span>) -> i64 {
        let name = name.into();
        let value = self.draw.number(name.clone(), span);
        self.set(name, value);
        value
    }

    pub fn repeats(&self) -> u32 {
        self.interface.repeats
    }

    pub fn hint(&mut self, present: bool) {
        if present && self.draw.pinned("hint").is_none() {
            let policy = self.draw.number("policy", 0..=2);
            self.set("hint", CACHE_POLICIES[policy as usize]);
        }
    }

    /// Whether the op runs.
    pub fn predicate(&mut self, predicate: Predicate) -> bool {
        let runs = if predicate == Predicate::Loaded {
            !self.draw.chance("skipped", 4)
        } else {
            predicate != Predicate::False
        };
        self.set("predicate", runs);
        runs
    }

    /// Contents for `element`s. [`Fill::seed`] is for the caller to vary between buffers.
    pub fn fill(&mut self, element: Element) -> Fill {
        let pattern = self.draw.pick("contents", 1, Pattern::ALL, |_| true);
        Fill { pattern, element, seed: self.draw.number("seed", 0..=0xFFFF) as u32 }
    }

    /// Returns a pointer to the buffer's contents. Each buffer gets its own seed.
    pub fn buffer(&mut self, mut buffer: Buffer) -> Slot {
        let index = self.launch.buffers.len();
        buffer.fill.seed += (index as u32) << 24;
        self.launch.buffers.push(buffer);
        Slot::Buffer { index, offset: GUARD as i64 }
    }

    /// Adds the next tensor map.
    pub fn map(&mut self, map: TensorMap, address: Slot) {
        let index = self.launch.maps.len();
        self.launch.maps.push((map, address));
        self.point(("map", index), Slot::Record { offset: map_offset(index) as i64 });
    }

    /// The data for [`Builder::stage`](crate::builder::Builder::stage): every shared byte that the case can touch,
    /// and a guard, starts with known contents. Returns how many that is.
    pub fn stage(&mut self, bytes: u32, fill: Fill) -> u32 {
        let bytes = (bytes + GUARD as u32).next_multiple_of(128);
        let staging = self.buffer(Buffer::dense(Role::Staging, (bytes * self.interface.blocks).into(), fill));
        self.point("staging", staging);
        self.set("staged", bytes);
        self.set("chunk", 16 * self.interface.threads);
        self.reserve(bytes);
        bytes
    }

    /// Gives the block shared memory: `bytes`, and the spare ones after them.
    pub fn reserve(&mut self, bytes: u32) {
        self.set("spare", bytes);
        self.launch.shape.shared_bytes = bytes + SPARE_SHARED;
    }

    /// A buffer for what each block copies out. `unspecified` counts from the start of each block's part.
    pub fn output(&mut self, bytes: u32, unspecified: &[std::ops::Range<u32>]) {
        let fill = Fill { pattern: Pattern::Random, element: Element::U32, seed: 0 };
        let mut buffer = Buffer::dense(Role::Output, (bytes * self.interface.blocks).into(), fill);
        for start in (0..self.interface.blocks).map(|block| GUARD + u64::from(block * bytes)) {
            buffer
                .unspecified
                .extend(unspecified.iter().map(|range| start + u64::from(range.start)..start + u64::from(range.end)));
        }
        let output = self.buffer(buffer);
        self.point("output", output);
    }

    /// The data of the code that [`Around`](crate::Around) adds.
    fn surroundings(&mut self) {
        self.set("trips", self.interface.repeats);
        self.set("cut", 5);
        if self.interface.slots.iter().any(|(name, _)| name.stem == "scratch") {
            let fill = Fill { pattern: Pattern::Random, element: Element::U32, seed: 0 };
            let scratch = self.buffer(Buffer::dense(
                Role::Scratch,
                (8 * self.interface.threads * self.interface.blocks).into(),
                fill,
            ));
            self.point("scratch", scratch);
        }
    }
}
