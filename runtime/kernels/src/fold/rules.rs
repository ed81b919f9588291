//! The ways in which elements combine.

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::number::{Number, Real};

/// A way to combine elements, in any order.
pub trait Fold: 'static {
    /// The type of the elements.
    type Input: Pod + Sync;
    /// The type of the result.
    type Total: Pod + Send + Sync;
    /// The result for no elements.
    const IDENTITY: Self::Total;
    /// [`IDENTITY`](Self::IDENTITY), with the last finite value in place of an infinity.
    const FINITE_IDENTITY: Self::Total = Self::IDENTITY;
    /// Whether it is common enough to deserve code for each instruction set.
    const IS_TUNED: bool = false;

    /// The result for one element.
    fn lift(value: Self::Input) -> Self::Total;

    /// The result for the elements behind two results.
    fn merge(total: Self::Total, other: Self::Total) -> Self::Total;
}

/// Whether `T` is `f32`.
const fn is_single<T: Number>() -> bool {
    !T::IS_INTEGER && size_of::<T>() == 4
}

/// Whether `T` is `f32`, or an 8-bit integer.
const fn is_common<T: Number>() -> bool {
    matches!((T::IS_INTEGER, size_of::<T>()), (false, 4) | (true, 1))
}

/// The sum of elements of type `I`, in type `T`.
pub struct Sum<I, T = I>(PhantomData<(I, T)>);

impl<I: Number, T: Number> Fold for Sum<I, T> {
    type Input = I;
    type Total = T;
    const IDENTITY: T = T::ZERO;
    const IS_TUNED: bool = match T::IS_INTEGER {
        true => size_of::<I>() < size_of::<T>() && size_of::<T>() <= 4,
        false => is_common::<I>() && size_of::<T>() == 4,
    };

    #[inline(always)]
    fn lift(value: I) -> T {
        value.convert()
    }

    #[inline(always)]
    fn merge(total: T, other: T) -> T {
        total.plus(other)
    }
}

macro_rules! folds {
    ($(
        #[$doc:meta] $name:ident<$bound:ident> { $($constants:item)* }
        |$value:ident| $lift:expr, |$total:ident, $other:ident| $merge:expr;
    )*) => {$(
        #[$doc]
        pub struct $name<T>(PhantomData<T>);

        impl<T: $bound> Fold for $name<T> {
            type Input = T;
            type Total = T;
            $($constants)*

            #[inline(always)]
            fn lift($value: T) -> T {
                $lift
            }

            #[inline(always)]
            fn merge($total: T, $other: T) -> T {
                $merge
            }
        }
    )*};
}

folds! {
    /// The sum of squares.
    SumOfSquares<Number> { const IDENTITY: T = T::ZERO; const IS_TUNED: bool = is_single::<T>(); }
    |value| value.times(value), |total, other| total.plus(other);

    /// The product.
    Product<Number> { const IDENTITY: T = T::ONE; const IS_TUNED: bool = is_single::<T>(); }
    |value| value, |total, other| total.times(other);

    /// The largest element that is not NaN.
    Max<Real> {
        const IDENTITY: T = T::LEAST;
        const FINITE_IDENTITY: T = T::LEAST_FINITE;
        const IS_TUNED: bool = is_common::<T>();
    }
    |value| value, |total, other| if other > total { other } else { total };

    /// The smallest element that is not NaN.
    Min<Real> {
        const IDENTITY: T = T::GREATEST;
        const FINITE_IDENTITY: T = T::GREATEST_FINITE;
        const IS_TUNED: bool = is_single::<T>();
    }
    |value| value, |total, other| if other < total { other } else { total };

    /// The largest element, or NaN if any is.
    MaxOrNan<Real> {
        const IDENTITY: T = T::LEAST;
        const FINITE_IDENTITY: T = T::LEAST_FINITE;
        const IS_TUNED: bool = is_common::<T>();
    }
    |value| value, |total, other| if (other > total) | is_nan(other) { other } else { total };

    /// The smallest element, or NaN if any is.
    MinOrNan<Real> {
        const IDENTITY: T = T::GREATEST;
        const FINITE_IDENTITY: T = T::GREATEST_FINITE;
        const IS_TUNED: bool = is_single::<T>();
    }
    |value| value, |total, other| if (other < total) | is_nan(other) { other } else { total };

    /// 1 if any element is not zero.
    Any<Number> { const IDENTITY: T = T::ZERO; }
    |value| if value == T::ZERO { T::ZERO } else { T::ONE },
    |total, other| if other == T::ZERO { total } else { T::ONE };

    /// 1 if no element is zero.
    All<Number> { const IDENTITY: T = T::ONE; }
    |value| if value == T::ZERO { T::ZERO } else { T::ONE },
    |total, other| if other == T::ZERO { T::ZERO } else { total };
}

#[inline(always)]
fn is_nan<T: Real>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}
