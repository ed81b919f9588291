//! The macro that declares element-wise functions.

/// Declares element-wise functions, each a unit struct with a formula for each set of types.
///
/// A set is a list in brackets, or one of `floats`, `signed`, `integers`, `wide_integers`,
/// `reals` and `complex`.
/// A formula knows its type as `T`, and gives that type unless `as` names another. A name after
/// `;` receives the [`Constants`](crate::steps::elementwise::Constants), and `where` names what
/// the function [`Refuses`](crate::steps::elementwise::Refuses). A type with no formula is worked
/// out in its [`wider`](crate::ops::elementwise::wider) one.
/// The struct must be public, since firmware names it by its path.
///
/// ```
/// use flexlite_runtime::{Bool, functions, ops::elementwise::Binary};
///
/// functions! {
///     /// Whether two numbers are near each other.
///     Near(a, b; constants) {
///         floats as Bool => ((a - b).abs() < constants.parameter as T).into(),
///     }
///     /// What is left of a division that rounds towards zero.
///     Remainder(a, b) where Zero { integers => a.checked_rem(b).unwrap_or(0), floats => a % b }
/// }
///
/// let form = Binary::new(&Near).with_parameter(1e-5);
/// assert!(form.is::<Near>() && !form.is::<Remainder>());
/// ```
#[macro_export]
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident $operands:tt $(where $refuses:ident)? {
        $($types:tt $(as $output:ty)? => $body:expr),+ $(,)?
    })*) => {$(
        $(#[$doc])*
        pub struct $name;

        $($crate::functions!(@types $types (formula $name $operands ($($output)?) $body));)+

        impl $crate::steps::elementwise::Function<{ $crate::functions!(@count $operands) }> for $name {
            fn kernel(
                &self,
                element: $crate::ElementType,
            ) -> Option<($crate::Kernel, $crate::ElementType)> {
                $($crate::functions!(@types $types (kernel element $operands));)+
                None
            }

            $(fn refuses(&self) -> $crate::steps::elementwise::Refuses {
                $crate::steps::elementwise::Refuses::$refuses
            })?
        }
    )*};

    (@count ($($operand:ident),+ $(; $constants:ident)?)) => { [$(stringify!($operand)),+].len() };

    (@types floats $job:tt) => { $crate::functions!(@types [f32, f64] $job); };
    (@types signed $job:tt) => { $crate::functions!(@types [i8, i16, i32, i64] $job); };
    (@types integers $job:tt) => {
        $crate::functions!(@types [i8, i16, i32, i64, u8, u16, u32, u64] $job);
    };
    (@types wide_integers $job:tt) => { $crate::functions!(@types [i32, i64, u64] $job); };
    (@types reals $job:tt) => {
        $crate::functions!(@types floats $job);
        $crate::functions!(@types integers $job);
    };
    (@types complex $job:tt) => {
        $crate::functions!(@types [$crate::Complex<f32>, $crate::Complex<f64>] $job);
    };
    (@types [$($rust:ty),+] $job:tt) => { $($crate::functions!(@type $rust, $job);)+ };

    (@type $rust:ty, (formula $name:ident $operands:tt () $body:expr)) => {
        $crate::functions!(@type $rust, (formula $name $operands ($rust) $body));
    };
    (@type $rust:ty, (formula $name:ident
        ($($operand:ident),+ $(; $constants:ident)?) ($output:ty) $body:expr
    )) => {
        const _: () = {
            use $crate::steps::elementwise::{Constants, Formula};
            type T = $rust;
            const N: usize = $crate::functions!(@count ($($operand),+));

            impl Formula<T, N> for $name {
                type Output = $output;

                #[inline(always)]
                #[allow(clippy::unnecessary_cast, reason = "one formula serves several types")]
                fn apply([$($operand),+]: [T; N], _constants: Constants) -> $output {
                    $(#[allow(unused_variables, reason = "one name serves several formulas")]
                    let $constants = _constants;)?
                    $body
                }
            }
        };
    };
    (@type $rust:ty, (kernel $element:ident $operands:tt)) => {
        if $element == <$rust as $crate::Element>::TYPE {
            use $crate::steps::elementwise::{Formula, apply};
            const N: usize = $crate::functions!(@count $operands);
            let output = <<Self as Formula<$rust, N>>::Output as $crate::Element>::TYPE;
            return Some(($crate::kernel!(apply::<Self, $rust, N>), output));
        }
    };
}
