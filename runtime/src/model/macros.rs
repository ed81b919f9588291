//! The notation that FlatBuffers schemas are written in.

/// A table: `slot name: Type = default` for each field, then the fields that hold unions.
macro_rules! table {
    ($name:ident { $($slot:literal $field:ident: $type:ty $(= $default:expr)?),* $(,)? }
     $(unions { $($union_slot:literal $union_field:ident: $union:ident),* })?) => {
        #[doc = concat!("The schema's `", stringify!($name), "` table. The default has no field set.")]
        #[derive(Clone, Copy, Default)]
        pub struct $name<'a>(
            #[allow(dead_code, reason = "some tables have no fields")]
            pub(in $crate::model) $crate::model::flatbuffer::Table<'a>,
        );

        impl<'a> $name<'a> {
            pub(in $crate::model) const LAYOUT: &'static $crate::model::flatbuffer::Layout =
                &$crate::model::flatbuffer::Layout {
                    name: stringify!($name),
                    fields: &[
                        $(($slot, <$type as $crate::model::Element<'a>>::KIND),)*
                        $($(($union_slot, $union::MEMBERS),)*)?
                    ],
                };
            $(
                #[doc = concat!("The field `", stringify!($field), "`, or its default.")]
                pub fn $field(&self) -> $type {
                    self.0.field($slot)$(.or(Some($default)))?.unwrap_or_default()
                }
            )*
            $($(
                #[doc = concat!("The field `", stringify!($union_field), "`, if it holds a `T`.")]
                pub fn $union_field<T: $crate::model::Member<'a, Union = $union>>(&self) -> Option<T> {
                    self.0.member($union_slot)
                }
            )*)?
        }

        impl<'a> $crate::model::Element<'a> for $name<'a> {
            const KIND: $crate::model::flatbuffer::Kind =
                $crate::model::flatbuffer::Kind::Table(Self::LAYOUT);
            fn read(bytes: &'a [u8], position: usize) -> Option<Self> {
                $crate::model::flatbuffer::Table::read(bytes, position).map(Self)
            }
        }

        impl core::fmt::Debug for $name<'_> {
            fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                formatter.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

/// A number with named values. It is open: a newer file may hold a value that has no name here.
macro_rules! open_number {
    ($name:ident: $type:ty { $($label:ident = $value:literal),* }) => {
        #[doc = concat!("The schema's `", stringify!($name), "`. A newer file may hold other values.")]
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $type);

        impl $name {
            /// The schema's name for this value.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($label)),)*
                    _ => None,
                }
            }
        }

        impl $crate::model::Element<'_> for $name {
            const KIND: $crate::model::flatbuffer::Kind = <$type as $crate::model::Element>::KIND;
            fn read(bytes: &[u8], position: usize) -> Option<Self> {
                $crate::model::Element::read(bytes, position).map(Self)
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                match self.name() {
                    Some(name) => formatter.pad(name),
                    None => write!(formatter, "{}({})", stringify!($name), self.0),
                }
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                core::fmt::Display::fmt(self, formatter)
            }
        }
    };
}

/// An enum, with a constant for each value.
macro_rules! enumeration {
    ($name:ident: $type:ty { $($constant:ident = $value:literal),* $(,)? }) => {
        $crate::model::macros::open_number! { $name: $type { $($constant = $value),* } }

        impl $name {
            $(
                #[doc = concat!("Stored as ", stringify!($value), ".")]
                pub const $constant: Self = Self($value);
            )*
        }
    };
}

/// A union's tag, and the table that each value stands for.
macro_rules! union {
    ($name:ident { $($member:ident = $tag:literal),* $(,)? }) => {
        $crate::model::macros::open_number! { $name: u8 { NONE = 0, $($member = $tag),* } }

        impl $name {
            /// The union is empty.
            pub const NONE: Self = Self(0);
            const MEMBERS: $crate::model::flatbuffer::Kind =
                $crate::model::flatbuffer::Kind::Union(&[$(($tag, $member::LAYOUT)),*]);
        }

        $(impl<'a> $crate::model::Member<'a> for $member<'a> {
            type Union = $name;
            const TAG: u8 = $tag;
        })*
    };
}

pub(super) use {enumeration, open_number, table, union};
