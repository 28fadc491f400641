//! What a kernel needs around it, in whatever language it came: parameters, variables and a launch of the right shape.

use crate::{
    Machine,
    memory::{CONSTANT_BASE, SHARED_BASE, Space},
};
use nvconform_isa::{GlobalMemory, Target};

/// Each global variable is an allocation of its own, so that an overrun faults.
const VARIABLE_ADDRESSES: u64 = 0x2000 << 48;
const VARIABLE_SPACING: u64 = 1 << 32;

const MAX_GLOBAL_VARIABLE_BYTES: u64 = 1 << 30;
const MAX_CONSTANT_BYTES: u64 = 64 << 10;

/// More than any GPU has. A launch is also held to the limit of its target.
pub const MAX_SHARED_BYTES: u32 = 1 << 20;

/// The bytes of a kernel's parameters, from PTX 8.1 on.
const MAX_PARAMETER_BYTES: u64 = 32764;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linkage {
    /// The kernel's name.
    pub name: String,
    pub target: Option<Target>,
    pub parameters: Vec<Parameter>,
    pub bounds: Bounds,
    /// The shared memory before the dynamic part.
    pub static_shared_bytes: u32,
    pub variables: Vec<Variable>,
    /// The spare bytes after each variable, into which a compiler may widen a load.
    pub padding: u64,
    /// The variables of another form of the kernel, whose addresses those of the same names take.
    earlier: Vec<Variable>,
    /// Whether a variable has no such namesake, so that its address may differ between the two forms.
    pub has_new_variable: bool,
    places: u64,
    global_bytes: u64,
    constant_bytes: u64,
}

/// What a kernel's directives demand of its launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    /// `.maxntid`, of which only the product counts.
    pub most_threads: Option<[u32; 3]>,
    /// `.reqntid`
    pub block: Option<[u32; 3]>,
    /// `.reqnctapercluster`
    pub cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`
    pub most_cluster_blocks: Option<u32>,
    /// `.explicitcluster`
    pub needs_cluster: bool,
    /// `.blocksareclusters`: the grid of a launch counts clusters.
    pub counts_clusters: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// Its bytes among all the kernel's parameters.
    pub bytes: std::ops::Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    pub address: u64,
    pub size: usize,
    /// What its own module says. That is less than `size` where an earlier form of the kernel had more.
    pub declared: usize,
    /// The first bytes. The rest are zeros.
    pub initial: Vec<u8>,
}

/// The end of something that starts there, if that is within the limit.
fn end_within(start: u64, size: u64, limit: u64, what: &str) -> Result<u64, String> {
    Some(start.saturating_add(size)).filter(|&end| end <= limit).ok_or_else(|| format!("{what} pass {limit} bytes"))
}

impl Linkage {
    /// An empty linkage for a later stage's form of this kernel, in which each variable will lie where it does here.
    pub fn successor(&self) -> Linkage {
        let Linkage { static_shared_bytes, padding, places, global_bytes, constant_bytes, .. } = *self;
        let earlier = self.variables.iter().map(|own| Variable { initial: Vec::new(), ..own.clone() }).collect();
        Linkage { static_shared_bytes, padding, earlier, places, global_bytes, constant_bytes, ..Linkage::default() }
    }

    /// The variable of the earlier form that has this name. A back end replaces the signs that its language lacks.
    pub fn namesake(&self, name: &str) -> Option<&Variable> {
        let letters = |name: &str| name.chars().filter(char::is_ascii_alphanumeric).collect::<String>();
        let alike = || {
            self.earlier.iter().find(|own| letters(&own.name) == letters(name) && self.variable(&own.name).is_none())
        };
        self.earlier.iter().find(|own| own.name == name).or_else(alike)
    }

    /// Gives the next parameter its place, and returns its offset among the parameters.
    pub fn add_parameter(&mut self, name: &str, size: u64, alignment: u32) -> Result<usize, String> {
        let start = self.parameters.last().map_or(0, |last| last.bytes.end).next_multiple_of(alignment as usize);
        let end = end_within(start as u64, size, MAX_PARAMETER_BYTES, "the kernel's parameters")?;
        self.parameters.push(Parameter { name: name.into(), bytes: start..end as usize });
        Ok(start)
    }

    /// Gives a variable in global, constant or shared memory its place, and returns its address in that space.
    pub fn add_variable(&mut self, name: &str, space: Space, size: u64, alignment: u32) -> Result<u64, String> {
        let after =
            |base: u32, used: u64| (u64::from(base) + used).next_multiple_of(alignment.into()) - u64::from(base);
        let fits = |own: &&Variable| {
            own.space == space && size <= own.size as u64 + self.padding && own.address.is_multiple_of(alignment.into())
        };
        if let Some(earlier) = self.namesake(name).filter(fits).cloned() {
            let address = earlier.address;
            self.variables.push(Variable { size: earlier.size.max(size as usize), declared: size as usize, ..earlier });
            return Ok(address);
        }
        self.has_new_variable = true;
        let (own_size, size) = (size as usize, size.saturating_add(self.padding));
        let address = match space {
            Space::Shared => {
                let start = after(SHARED_BASE, self.static_shared_bytes.into());
                self.static_shared_bytes = end_within(start, size, MAX_SHARED_BYTES.into(), "shared variables")? as u32;
                u64::from(SHARED_BASE) + start
            }
            Space::Constant => {
                let start = after(CONSTANT_BASE, self.constant_bytes);
                self.constant_bytes = end_within(start, size, MAX_CONSTANT_BYTES, "constant variables")?;
                u64::from(CONSTANT_BASE) + start
            }
            _ => {
                self.places += 1;
                self.global_bytes = end_within(self.global_bytes, size, MAX_GLOBAL_VARIABLE_BYTES, "global variables")?;
                VARIABLE_ADDRESSES + VARIABLE_SPACING * (self.places - 1)
            }
        };
        self.variables.push(Variable {
            name: name.into(),
            space,
            address,
            size: own_size,
            declared: own_size,
            initial: Vec::new(),
        });
        Ok(address)
    }

    /// Ends the static part of shared memory, and returns the address of the dynamic part.
    pub fn place_dynamic_shared(&mut self, alignment: u32) -> Result<u32, String> {
        let start = u64::from(SHARED_BASE + self.static_shared_bytes).next_multiple_of(alignment.into());
        self.static_shared_bytes =
            end_within(start - u64::from(SHARED_BASE), 0, MAX_SHARED_BYTES.into(), "shared variables")? as u32;
        Ok(start as u32)
    }

    /// A variable that the host can reach.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name && variable.space != Space::Shared)
    }
}

impl Machine {
    /// Adds a kernel's variables to memory, with their initial values.
    pub fn load_variables(&mut self, linkage: &Linkage) {
        self.constants.clear();
        self.constants.resize(linkage.constant_bytes as usize, 0);
        for variable in linkage.variables.iter().filter(|own| own.space != Space::Shared) {
            if variable.space == Space::Global {
                self.global.allocate(variable.address, variable.size + linkage.padding as usize);
            }
            self.bytes_of(variable)[..variable.initial.len()].copy_from_slice(&variable.initial);
        }
    }

    /// The memory of a variable that has been loaded.
    pub fn bytes_of(&mut self, variable: &Variable) -> &mut [u8] {
        match variable.space {
            _ if variable.size == 0 => &mut [],
            Space::Global => self.global.bytes(variable.address, variable.size).expect("the variable is loaded"),
            _ => &mut self.constants[(variable.address - u64::from(CONSTANT_BASE)) as usize..][..variable.size],
        }
    }
}
