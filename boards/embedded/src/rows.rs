//! Which ops firmware can load. The rows are picked while it compiles, so it links no others.

use alloc::{boxed::Box, sync::Arc};

use flexlite_delegate::{FlexDelegate, PREFIX, eager::ContextOptions};
use flexlite_device::{CpuPlatform, Factory, FactoryRegistry, KernelRegistry, KernelRow};
use flexlite_runtime::{OpKey, OpRow, Result, builtins, delegate::Delegate, widen};

type MakeDelegate = fn(KernelRegistry) -> Result<Box<dyn Delegate>>;

/// The ops that an [`Interpreter`](crate::Interpreter) knows. [`ops!`](crate::ops!) makes a list.
#[derive(Clone, Copy)]
pub struct Ops {
    /// The runtime's own ops.
    pub builtins: &'static [&'static [OpRow]],
    /// The CPU's kernels for Flex ops.
    pub flex: KernelRegistry,
    /// Makes the Flex delegate from those. With none, neither it nor the eager context is linked.
    pub delegate: Option<MakeDelegate>,
}

impl Ops {
    /// Every op but those that need files, codecs or regular expressions.
    pub const ALL: Self = Self {
        builtins: builtins::ALL,
        flex: flexlite_delegate::ops::ALL,
        delegate: Some(Self::on_cpu),
    };

    /// A delegate whose only device is the CPU, with these kernels.
    pub fn on_cpu(kernels: KernelRegistry) -> Result<Box<dyn Delegate>> {
        let (mut factories, cpu) = (FactoryRegistry::default(), Arc::new(CpuPlatform(kernels)));
        factories.register(Factory { platform: widen!(cpu), priority: Factory::CPU_PRIORITY })?;
        Ok(Box::new(FlexDelegate::new(factories, ContextOptions::default())))
    }
}

/// The [`Ops`] with these names, such as `ops!["CONV_2D", "FlexErf"]`. `flexlite inspect` lists
/// those of a model. A name that boards do not have fails the build.
#[macro_export]
macro_rules! ops {
    ($($name:literal),* $(,)?) => {{
        use $crate::{device::{KernelRegistry, KernelRow}, rows, runtime::OpRow};
        const NAMES: &[&str] = &[$($name),*];
        const _: () = { $(::core::assert!(rows::has($name), "{}", ::core::concat!("boards have no op ", $name));)* };
        const FLEX: [KernelRow; rows::flex_count(NAMES)] = rows::flex_rows(NAMES);
        const BUILTINS: [OpRow; NAMES.len() - FLEX.len()] = rows::builtin_rows(NAMES);
        $crate::Ops {
            builtins: &[&BUILTINS],
            flex: KernelRegistry(&[&FLEX]),
            delegate: const { if FLEX.is_empty() { None } else { Some($crate::Ops::on_cpu as _) } },
        }
    }};
}

pub const fn has(name: &str) -> bool {
    builtin(name).is_some() || flex(name).is_some()
}

pub const fn flex_count(mut names: &[&str]) -> usize {
    let mut count = 0;
    while let [name, rest @ ..] = names {
        (count, names) = (count + flex(name).is_some() as usize, rest);
    }
    count
}

/// A `const fn` can take no closure, so these two macros stand in for generic ones.
macro_rules! rows_named {
    ($function:ident, $find:ident, $row:ty, $filler:expr) => {
        pub const fn $function<const N: usize>(mut names: &[&str]) -> [$row; N] {
            let (mut rows, mut count) = ([$filler; N], 0);
            while let [name, rest @ ..] = names {
                if let Some(row) = $find(name) {
                    rows[count] = *row;
                    count += 1;
                }
                names = rest;
            }
            rows
        }
    };
}

macro_rules! find {
    ($families:expr, |$row:ident| $is_it:expr) => {{
        let mut families = $families;
        while let &[mut rows, ref later @ ..] = families {
            while let [$row, rest @ ..] = rows {
                if $is_it {
                    return Some($row);
                }
                rows = rest;
            }
            families = later;
        }
        None
    }};
}

rows_named!(builtin_rows, builtin, OpRow, builtins::ALL[0][0]);
rows_named!(flex_rows, flex, KernelRow, flexlite_delegate::ops::ALL.0[0][0]);

const fn builtin(name: &str) -> Option<&'static OpRow> {
    find!(builtins::ALL, |row| match row.key {
        OpKey::Builtin(code) => matches!(code.name(), Some(own) if is_same(own, name)),
        OpKey::Custom(own) => is_same(own, name),
    })
}

const fn flex(name: &str) -> Option<&'static KernelRow> {
    match name.split_at_checked(PREFIX.len()) {
        Some((prefix, name)) if is_same(prefix, PREFIX) => {
            find!(flexlite_delegate::ops::ALL.0, |row| is_same(row.name, name))
        }
        _ => None,
    }
}

const fn is_same(a: &str, b: &str) -> bool {
    let (a, b, mut at) = (a.as_bytes(), b.as_bytes(), 0);
    while at < a.len() && at < b.len() && a[at] == b[at] {
        at += 1;
    }
    at == a.len() && at == b.len()
}
