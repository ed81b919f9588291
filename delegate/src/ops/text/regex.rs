//! Ops that match regular expressions as RE2 does. Lazy automata find a match in linear time, and
//! a slower engine reads it again only where a rewrite needs its groups.

use alloc::{sync::Arc, vec, vec::Vec};

use flexlite_device::{KernelNode, KernelRow};
use flexlite_runtime::{Bool, Budget, DynamicCall, Error, Invocation, Lease, Result, invalid};
use regex_automata::hybrid::{self, dfa::DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures, pikevm};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::hir::{Hir, Look};

use super::{STRING, re2};
use crate::ops::irregular::{self, Column, Pace, append_strings, excerpt, scalar_string};

/// The rows of this family.
#[rustfmt::skip]
pub const ROWS: &[KernelRow] = &[
    KernelRow::new("RegexFullMatch", STRING, full_match),
    KernelRow::new("RegexReplace", STRING, replace),
    KernelRow::new("StaticRegexFullMatch", STRING, |node| with_inputs(node, &["pattern"]).and_then(full_match)),
    KernelRow::new("StaticRegexReplace", STRING, |node| with_inputs(node, &["pattern", "rewrite"]).and_then(replace)),
];

const MOST_COMPILED_BYTES: usize = 4 << 20;
/// A rewrite names a group by one digit.
const GROUPS: usize = 10;

fn with_inputs<'a, 'n>(
    node: &'a mut KernelNode<'n>,
    attributes: &[&str],
) -> Result<&'a mut KernelNode<'n>> {
    let op = node.op;
    attributes.iter().try_for_each(|name| append_strings(node, &[], &[op.get(name)?]))?;
    Ok(node)
}

struct Pattern {
    source: Vec<u8>,
    finder: hybrid::regex::Regex,
    groups: pikevm::PikeVM,
    /// A few bytes of a pattern can stand for megabytes of automata.
    _lease: Lease,
}

impl Pattern {
    fn new(source: &[u8], is_whole: bool, budget: &Budget) -> Result<Arc<Self>> {
        let compiled = re2::parse(source).and_then(|hir| match is_whole {
            true => Self::compile(source, &Hir::concat(vec![hir, Hir::look(Look::End)]), budget),
            false => Self::compile(source, &hir, budget),
        });
        let place = |error: Error| error.within(format_args!("pattern \"{}\"", excerpt(source)));
        compiled.map(Arc::new).map_err(place)
    }

    fn compile(source: &[u8], hir: &Hir, budget: &Budget) -> Result<Self> {
        let nfa = |is_reverse: bool| {
            let config = thompson::Config::new()
                .utf8(false)
                .reverse(is_reverse)
                .which_captures(if is_reverse { WhichCaptures::None } else { WhichCaptures::All })
                .nfa_size_limit(Some(MOST_COMPILED_BYTES));
            thompson::Compiler::new().configure(config).build_from_hir(hir).map_err(refusal)
        };
        let dfa = |nfa, kind| {
            let config = DFA::config().match_kind(kind).skip_cache_capacity_check(true);
            DFA::builder().configure(config).build_from_nfa(nfa).map_err(refusal)
        };
        let forward = nfa(false)?;
        // The slower engine keeps every group's place for every state.
        if forward.states().len().saturating_mul(forward.group_info().slot_len()) > 1 << 21 {
            return Err(invalid!("it has too many groups for its size"));
        }
        let (reverse, mut lease) = (nfa(true)?, Lease::new(budget));
        lease.resize((source.len() + forward.memory_usage() + reverse.memory_usage()) as u64)?;
        let finder = hybrid::regex::Builder::new().build_from_dfas(
            dfa(forward.clone(), MatchKind::LeftmostFirst)?,
            dfa(reverse, MatchKind::All)?,
        );
        let groups = pikevm::PikeVM::new_from_nfa(forward).map_err(refusal)?;
        Ok(Self { source: source.into(), finder, groups, _lease: lease })
    }
}

fn refusal(error: impl core::fmt::Display) -> Error {
    invalid!("{error}")
}

/// A pattern, and what one interpreter has built of its automata.
struct Matcher {
    pattern: Arc<Pattern>,
    finder: hybrid::regex::Cache,
    groups: Option<pikevm::Cache>,
    lease: Lease,
}

/// Lowers an op whose input 1 is a pattern. That is compiled at load if it is a constant, and else
/// whenever it changes.
fn lower(
    node: &mut KernelNode,
    is_whole: bool,
    run: impl Fn(&mut DynamicCall, &mut Matcher, &mut Column) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    let constant = node.input_info(1)?.constant.as_ref();
    let constant = constant
        .map(|source| Pattern::new(scalar_string(source)?, is_whole, node.budget))
        .transpose()?;
    irregular::lower_map(node, move |call, scratch| {
        call.with_state(Option::<Matcher>::default, |call, kept| {
            let source = call.input(1)?;
            let source = scalar_string(&source)?;
            let matcher = match kept {
                Some(matcher) if matcher.pattern.source == source => matcher,
                _ => {
                    let compile = || Pattern::new(source, is_whole, call.budget());
                    let pattern = constant.clone().map_or_else(compile, Ok)?;
                    let (finder, lease) =
                        (pattern.finder.create_cache(), Lease::new(call.budget()));
                    kept.insert(Matcher { pattern, finder, groups: None, lease })
                }
            };
            let result = run(call, matcher, &mut scratch.column);
            result.and_then(|()| matcher.count_caches()).inspect_err(|_| *kept = None)
        })
    })
}

fn full_match(node: &mut KernelNode) -> Result<()> {
    lower(node, true, |call, Matcher { pattern, finder, .. }, _| {
        let (input, automaton) = (call.input(0)?, pattern.finder.forward());
        let mut pace = Pace::of(call);
        let matches = call.output::<Bool>(0, input.shape())?;
        for (slot, string) in matches.iter_mut().zip(input.strings()?.iter()) {
            pace.spend(string.len())?;
            let whole = Input::new(string).anchored(Anchored::Yes);
            let found = automaton.try_search_fwd(finder.forward_mut(), &whole);
            *slot = found.map_err(refusal)?.is_some().into();
        }
        Ok(())
    })
}

fn replace(node: &mut KernelNode) -> Result<()> {
    let is_global: bool = node.op.get("replace_global")?;
    lower(node, false, move |call, matcher, column| {
        let (input, rewrite) = (call.input(0)?, call.input(2)?);
        let rewrite = Rewrite::new(scalar_string(&rewrite)?);
        let groups = matcher.pattern.groups.get_nfa().group_info().all_group_len();
        if rewrite.last_group >= groups || (rewrite.is_cut_short && !is_global) {
            return call.set_output(0, input);
        }
        for string in input.strings()?.iter() {
            matcher.replace(string, &rewrite, is_global, column, call.invocation)?;
            column.end()?;
        }
        column.finish(call, 0, input.shape())
    })
}

impl Matcher {
    /// They grow as strings are read, up to limits of their own.
    fn count_caches(&mut self) -> Result<()> {
        let groups = self.groups.as_ref().map_or(0, pikevm::Cache::memory_usage);
        self.lease.resize((self.finder.memory_usage() + groups) as u64)
    }

    fn replace(
        &mut self,
        string: &[u8],
        rewrite: &Rewrite,
        is_global: bool,
        column: &mut Column,
        invocation: &Invocation,
    ) -> Result<()> {
        let Self { pattern, finder, groups, .. } = self;
        let (mut copied, mut from, mut last_end) = (0, 0, None);
        while from <= string.len() {
            invocation.check_cancelled()?;
            let rest = Input::new(string).range(from..);
            let Some(found) = pattern.finder.try_search(finder, &rest).map_err(refusal)? else {
                break;
            };
            // An empty match may not touch the match before it.
            if last_end == Some(found.end()) {
                from += character_len(&string[from..]);
                continue;
            }
            let mut slots = [None; 2 * GROUPS];
            (slots[0], slots[1]) = (NonMaxUsize::new(found.start()), NonMaxUsize::new(found.end()));
            if rewrite.last_group > 0 {
                let cache = groups.get_or_insert_with(|| pattern.groups.create_cache());
                let part = rest.range(found.range()).anchored(Anchored::Yes);
                pattern.groups.search_slots(cache, &part, &mut slots[..2 * rewrite.last_group + 2]);
            }
            column.write(&string[copied..found.start()])?;
            rewrite.write(column, |group| match slots[2 * group..] {
                [Some(start), Some(end), ..] => &string[start.get()..end.get()],
                _ => &[],
            })?;
            (copied, from, last_end) = (found.end(), found.end(), Some(found.end()));
            if !is_global {
                break;
            }
        }
        column.write(&string[copied..])
    }
}

/// The bytes of the first character, or 1 if there is none.
fn character_len(string: &[u8]) -> usize {
    if let [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] = string {
        return 3;
    }
    let first = string[..string.len().min(4)].utf8_chunks().next();
    first.and_then(|chunk| chunk.valid().chars().next()).map_or(1, char::len_utf8)
}

/// What replaces a match. In it `\0` to `\9` stand for groups, and `\\` for a backslash.
struct Rewrite<'a> {
    /// Up to the first escape that means nothing.
    text: &'a [u8],
    is_cut_short: bool,
    last_group: usize,
}

impl<'a> Rewrite<'a> {
    fn new(whole: &'a [u8]) -> Self {
        let (mut bytes, mut end, mut last_group) = (whole.iter().enumerate(), whole.len(), 0);
        while let Some((at, _)) = bytes.find(|&(_, &byte)| byte == b'\\') {
            match bytes.next() {
                Some((_, digit @ b'0'..=b'9')) => last_group = last_group.max(digit - b'0'),
                Some((_, b'\\')) => {}
                _ => end = end.min(at),
            }
        }
        Self { text: &whole[..end], is_cut_short: end < whole.len(), last_group: last_group.into() }
    }

    fn write<'s>(&self, column: &mut Column, group: impl Fn(usize) -> &'s [u8]) -> Result<()> {
        let mut rest = self.text;
        while let Some(at) = rest.iter().position(|&byte| byte == b'\\') {
            column.write(&rest[..at])?;
            column.write(match rest[at + 1] {
                b'\\' => b"\\",
                digit => group(usize::from(digit - b'0')),
            })?;
            rest = &rest[at + 2..];
        }
        column.write(rest)
    }
}
