//! Enums whose cases have one spelling, used in ids, files and messages alike.

/// An enum declared with [`named!`](crate::named).
pub trait Named: Copy + PartialEq + 'static {
    const ALL: &'static [Self];

    fn name(self) -> &'static str;

    fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|case| case.name() == name)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("unknown value `{name}`; expected one of {}", expected.join(", "))]
pub struct UnknownName {
    pub name: String,
    pub expected: Vec<&'static str>,
}

/// Declares an enum that prints, parses and serialises by name, so that stored files do not depend on case order.
#[macro_export]
macro_rules! named {
    ($(#[$meta:meta])* $vis:vis enum $type:ident { $($(#[$doc:meta])* $case:ident = $name:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis enum $type { $($(#[$doc])* $case),+ }

        impl $crate::Named for $type {
            const ALL: &'static [Self] = &[$(Self::$case),+];

            fn name(self) -> &'static str {
                match self { $(Self::$case => $name),+ }
            }
        }

        impl ::std::fmt::Display for $type {
            fn fmt(&self, f: &mut ::std::fmt::Formatter) -> ::std::fmt::Result {
                f.pad($crate::Named::name(*self))
            }
        }

        impl ::std::str::FromStr for $type {
            type Err = $crate::UnknownName;

            fn from_str(name: &str) -> ::std::result::Result<Self, $crate::UnknownName> {
                $crate::Named::from_name(name)
                    .ok_or_else(|| $crate::UnknownName { name: name.into(), expected: vec![$($name),+] })
            }
        }

        $crate::serde_by_text!($type);
    };
}

/// Serialises a type through its `Display` and `FromStr`.
#[macro_export]
macro_rules! serde_by_text {
    ($type:ty) => {
        impl $crate::serde::Serialize for $type {
            fn serialize<S: $crate::serde::Serializer>(&self, out: S) -> ::std::result::Result<S::Ok, S::Error> {
                out.collect_str(self)
            }
        }

        impl<'de> $crate::serde::Deserialize<'de> for $type {
            fn deserialize<D: $crate::serde::Deserializer<'de>>(input: D) -> ::std::result::Result<Self, D::Error> {
                <String as $crate::serde::Deserialize>::deserialize(input)?
                    .parse()
                    .map_err($crate::serde::de::Error::custom)
            }
        }
    };
}
