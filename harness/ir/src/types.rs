//! Types, and how NVPTX lays them out in memory.

use nvconform_machine::memory::Space;
use nvconform_numerics::float::Format;
use std::{fmt, sync::Arc};

/// A named struct is replaced by its fields when it is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int(u32),
    Float(Format),
    /// With its address space.
    Pointer(u32),
    Vector(u32, Arc<Type>),
    Array(u64, Arc<Type>),
    Struct {
        fields: Arc<[Type]>,
        is_packed: bool,
    },
    /// One that can be printed and not run, such as `fp128` or `metadata`.
    Other(Arc<str>),
}

pub const FLOAT_NAMES: [(&str, Format); 4] =
    [("half", Format::F16), ("bfloat", Format::Bf16), ("float", Format::F32), ("double", Format::F64)];

/// NVPTX's address spaces.
pub const GENERIC: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const SHARED: u32 = 3;
pub const CONSTANT: u32 = 4;
pub const LOCAL: u32 = 5;
pub const TENSOR: u32 = 6;
pub const CLUSTER: u32 = 7;
pub const PARAMETER: u32 = 101;

/// The state space of an address space that loads and stores can reach.
pub fn state_space(address_space: u32) -> Option<Space> {
    Some(match address_space {
        GENERIC => Space::Generic,
        GLOBAL => Space::Global,
        SHARED => Space::Shared,
        CONSTANT => Space::Constant,
        LOCAL => Space::Local,
        CLUSTER => Space::Cluster,
        PARAMETER => Space::Parameter,
        _ => return None,
    })
}

impl Type {
    pub const BOOL: Type = Type::Int(1);

    pub fn structure(fields: impl Into<Arc<[Type]>>) -> Type {
        Type::Struct { fields: fields.into(), is_packed: false }
    }

    /// A vector's element, or else the type itself.
    pub fn element(&self) -> &Type {
        if let Type::Vector(_, element) = self { element } else { self }
    }

    /// The type of the same shape with another element.
    pub fn with_element(&self, element: Type) -> Type {
        if let Type::Vector(count, _) = self { Type::Vector(*count, element.into()) } else { element }
    }

    pub fn format(&self) -> Option<Format> {
        if let Type::Float(format) = self.element() { Some(*format) } else { None }
    }

    pub fn address_space(&self) -> Option<u32> {
        if let Type::Pointer(space) = self.element() { Some(*space) } else { None }
    }

    /// The type of a member of a vector or an aggregate.
    pub fn member(&self, index: u64) -> Option<&Type> {
        match self {
            Type::Vector(_, element) | Type::Array(_, element) => Some(element),
            Type::Struct { fields, .. } => fields.get(index as usize),
            _ => None,
        }
    }

    pub fn members(&self) -> Option<u64> {
        match self {
            Type::Vector(count, _) => Some((*count).into()),
            Type::Array(count, _) => Some(*count),
            Type::Struct { fields, .. } => Some(fields.len() as u64),
            _ => None,
        }
    }

    /// The integers, floats and pointers that a value consists of.
    pub fn leaf_count(&self) -> u64 {
        self.leaves_before(self.members().unwrap_or(u64::from(*self != Type::Void)))
    }

    /// Those in the members before this one.
    pub fn leaves_before(&self, index: u64) -> u64 {
        match self {
            Type::Vector(_, element) | Type::Array(_, element) => index.saturating_mul(element.leaf_count()),
            Type::Struct { fields, .. } => {
                fields.iter().take(index as usize).map(Type::leaf_count).fold(0, u64::saturating_add)
            }
            _ => index,
        }
    }

    /// Whether any of those satisfies a test.
    pub fn has_leaf(&self, test: &impl Fn(&Type) -> bool) -> bool {
        match self {
            Type::Vector(_, element) | Type::Array(_, element) => element.has_leaf(test),
            Type::Struct { fields, .. } => fields.iter().any(|field| field.has_leaf(test)),
            leaf => test(leaf),
        }
    }

    /// Whether the core has values of it.
    pub fn is_runnable(&self) -> bool {
        !self.has_leaf(&|leaf| matches!(leaf, Type::Other(_) | Type::Int(129..)))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Void => write!(f, "void"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Float(format) => {
                write!(f, "{}", FLOAT_NAMES.iter().find(|(_, own)| own == format).map_or("?", |(name, _)| name))
            }
            Type::Pointer(GENERIC) => write!(f, "ptr"),
            Type::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Type::Vector(count, element) => write!(f, "<{count} x {element}>"),
            Type::Array(count, element) => write!(f, "[{count} x {element}]"),
            Type::Struct { fields, is_packed } => {
                let fields = fields.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
                if *is_packed { write!(f, "<{{ {fields} }}>") } else { write!(f, "{{ {fields} }}") }
            }
            Type::Other(name) => write!(f, "{name}"),
        }
    }
}

/// The data layout of nvptx64. The back end imposes it on every module, so only its one option is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Whether pointers other than generic and global ones have 32 bits.
    pub short_pointers: bool,
}

/// One integer, float or pointer of a value in memory.
#[derive(Clone, Copy, Debug)]
pub struct Leaf<'a> {
    pub ty: &'a Type,
    pub bit_offset: u64,
    pub bits: u32,
}

impl Layout {
    /// The bits of a scalar, or of a vector's element.
    pub fn bits(self, ty: &Type) -> u32 {
        match *ty.element() {
            Type::Int(bits) => bits,
            Type::Float(format) => format.bits(),
            Type::Pointer(TENSOR) => 32,
            Type::Pointer(SHARED | CONSTANT | LOCAL | CLUSTER | PARAMETER) if self.short_pointers => 32,
            Type::Pointer(_) => 64,
            Type::Other(_) => 128,
            _ => 0,
        }
    }

    /// The bytes that a load or a store touches.
    pub fn store_size(self, ty: &Type) -> u64 {
        match ty {
            Type::Array(count, element) => count.saturating_mul(self.size(element)),
            Type::Struct { fields, .. } => {
                self.offset(ty, fields.len() as u64).checked_next_multiple_of(self.alignment(ty)).unwrap_or(u64::MAX)
            }
            _ => (ty.leaf_count() * u64::from(self.bits(ty))).div_ceil(8),
        }
    }

    /// The distance between two values in an array.
    pub fn size(self, ty: &Type) -> u64 {
        self.store_size(ty).checked_next_multiple_of(self.alignment(ty)).unwrap_or(u64::MAX)
    }

    pub fn alignment(self, ty: &Type) -> u64 {
        match ty {
            Type::Array(_, element) => self.alignment(element),
            Type::Struct { is_packed: true, .. } => 1,
            Type::Struct { fields, .. } => fields.iter().map(|field| self.alignment(field)).max().unwrap_or(1),
            Type::Vector(..) => self.store_size(ty).next_power_of_two(),
            _ => self.store_size(ty).next_power_of_two().min(32),
        }
    }

    /// Where a member of an aggregate starts. Past a struct's last field, that is the field's end.
    pub fn offset(self, ty: &Type, index: u64) -> u64 {
        let Type::Struct { fields, is_packed } = ty else {
            return ty.member(0).map_or(0, |element| index.saturating_mul(self.size(element)));
        };
        let start = |end: u64, field: &Type| {
            end.checked_next_multiple_of(if *is_packed { 1 } else { self.alignment(field) }).unwrap_or(u64::MAX)
        };
        let end =
            fields.iter().take(index as usize).fold(0, |end, field| start(end, field).saturating_add(self.size(field)));
        fields.get(index as usize).map_or(end, |field| start(end, field))
    }

    pub fn leaves(self, ty: &Type) -> Vec<Leaf<'_>> {
        let mut leaves = Vec::new();
        self.collect_leaves(ty, 0, &mut leaves);
        leaves
    }

    fn collect_leaves<'a>(self, ty: &'a Type, start: u64, leaves: &mut Vec<Leaf<'a>>) {
        if let Type::Array(..) | Type::Struct { .. } = ty {
            let members = (0..ty.members().filter(|_| ty.leaf_count() > 0).unwrap_or(0))
                .filter_map(|index| Some((index, ty.member(index)?)));
            return members
                .for_each(|(index, member)| self.collect_leaves(member, start + 8 * self.offset(ty, index), leaves));
        }
        // The elements of a vector are packed bit by bit.
        let bits = self.bits(ty);
        leaves.extend((0..ty.leaf_count()).map(|index| Leaf {
            ty: ty.element(),
            bit_offset: start + index * u64::from(bits),
            bits,
        }));
    }
}

#[test]
fn vectors_are_padded_to_their_alignment_and_their_bits_are_packed() {
    let (layout, triple) = (Layout::default(), Type::Vector(3, Type::Int(32).into()));
    let fields = Type::structure([triple.clone(), Type::Int(32), Type::Vector(12, Type::BOOL.into()), Type::Int(24)]);
    assert_eq!((layout.store_size(&triple), layout.size(&triple)), (12, 16));
    assert_eq!([0, 1, 2, 3].map(|index| layout.offset(&fields, index)), [0, 16, 20, 24]);
    assert_eq!((layout.size(&fields), layout.leaves(&fields)[5].bit_offset), (32, 161));
}
