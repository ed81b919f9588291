//! Element types, and the Rust types that hold them.

use core::fmt;

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

macro_rules! element_types {
    ($($variant:ident = $code:literal, $name:literal, $bits:literal;)*) => {
        /// The type of a tensor's elements. The discriminants are TFLite's codes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum ElementType {
            $(#[doc = $name] $variant = $code,)*
        }

        impl ElementType {
            /// Every type, in the order that documents list them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that numpy and TensorFlow use.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The width of one element; 0 for strings and variants, which have none.
            pub const fn bits(self) -> usize {
                match self { $(Self::$variant => $bits,)* }
            }
        }
    };
}

element_types! {
    F16 = 1, "float16", 16;
    Bf16 = 18, "bfloat16", 16;
    F32 = 0, "float32", 32;
    F64 = 10, "float64", 64;
    F8E4M3 = 21, "float8_e4m3fn", 8;
    F8E5M2 = 22, "float8_e5m2", 8;
    I2 = 19, "int2", 2;
    I4 = 17, "int4", 4;
    I8 = 9, "int8", 8;
    I16 = 7, "int16", 16;
    I32 = 2, "int32", 32;
    I64 = 4, "int64", 64;
    U4 = 20, "uint4", 4;
    U8 = 3, "uint8", 8;
    U16 = 16, "uint16", 16;
    U32 = 15, "uint32", 32;
    U64 = 12, "uint64", 64;
    Bool = 6, "bool", 8;
    Complex64 = 8, "complex64", 64;
    Complex128 = 11, "complex128", 128;
    String = 5, "string", 0;
    Resource = 13, "resource", 32;
    Variant = 14, "variant", 0;
}

impl ElementType {
    /// The type with this TFLite code.
    pub fn from_code(code: i32) -> Option<Self> {
        Self::ALL.iter().copied().find(|&element| element as i32 == code)
    }

    /// The bytes of one element; 0 where an element is not a whole number of bytes.
    pub const fn size(self) -> usize {
        self.bits() / 8
    }

    /// Whether its elements are integers.
    pub const fn is_integer(self) -> bool {
        use ElementType::*;
        matches!(self, I2 | I4 | I8 | I16 | I32 | I64 | U4 | U8 | U16 | U32 | U64)
    }

    /// The signed type for an unsigned one of whole bytes. Any other type is kept.
    pub const fn signed(self) -> Self {
        match self {
            Self::U8 => Self::I8,
            Self::U16 => Self::I16,
            Self::U32 => Self::I32,
            Self::U64 => Self::I64,
            other => other,
        }
    }

    /// The bytes of `count` elements, with the narrow integers packed.
    pub const fn bytes_for(self, count: usize) -> u64 {
        (count as u64 * self.bits() as u64).div_ceil(8)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u32);

impl Types {
    /// Every type whose elements are whole bytes of plain data.
    pub const PLAIN: Self = {
        use ElementType::*;
        Self::of(&[F16, Bf16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64])
            .and(&[Bool, Complex64, Complex128])
    };
    /// Every type there is.
    pub const ANY: Self = Self::of(ElementType::ALL);

    /// The set of these types.
    pub const fn of(types: &[ElementType]) -> Self {
        Self(0).and(types)
    }

    /// This set with more types.
    pub const fn and(mut self, mut types: &[ElementType]) -> Self {
        while let [first, rest @ ..] = types {
            self.0 |= 1 << *first as u32;
            types = rest;
        }
        self
    }

    /// Whether the set has this type.
    pub const fn contains(self, element: ElementType) -> bool {
        self.0 >> element as u32 & 1 == 1
    }

    /// The types in the set.
    pub fn iter(self) -> impl Iterator<Item = ElementType> {
        ElementType::ALL.iter().copied().filter(move |&element| self.contains(element))
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if *self == Self::ANY {
            return f.write_str("any");
        }
        self.iter().enumerate().try_for_each(|(position, element)| {
            write!(f, "{}{element}", if position == 0 { "" } else { ", " })
        })
    }
}

/// A boolean element. A file can hold any byte, so all but 0 count as true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(pub u8);

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> Self {
        value.0 != 0
    }
}

/// A Rust type that holds one element of a tensor.
pub trait Element: Pod + Send + Sync {
    /// The element type that it holds.
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($rust:ty => $variant:ident),*) => {
        $(impl Element for $rust { const TYPE: ElementType = ElementType::$variant; })*
    };
}

elements!(f16 => F16, bf16 => Bf16, f32 => F32, f64 => F64, Bool => Bool);
elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64);
elements!(Complex32 => Complex64, Complex64 => Complex128);

/// Evaluates `$body` with `$name` as whichever of the listed Rust types holds `$element`, giving
/// `Ok` of it, or an "unsupported type" error.
///
/// ```
/// # use flexlite_runtime::{ElementType, with_element};
/// let size = with_element!(ElementType::I16, [f32, i16], |T| size_of::<T>());
/// assert_eq!(size.unwrap(), 2);
/// ```
#[cfg(feature = "alloc")]
#[macro_export]
macro_rules! with_element {
    ($element:expr, [$($rust:ty),+ $(,)?], |$name:ident| $body:expr) => {{
        let element: $crate::ElementType = $element;
        $(if element == <$rust as $crate::Element>::TYPE {
            type $name = $rust;
            Ok($body)
        } else)+ {
            Err($crate::Error::unsupported_type(element))
        }
    }};
}
