//! Writes bundles so that a crash at any point leaves a whole one, the old or the new.
//!
//! Only the index can be replaced in one step, and it names its data files by how many it claims
//! there are. So where the new data files need the names of the old, they first appear under a
//! count that is one higher, with an index that claims so. That frees the usual names.

use alloc::{collections::BTreeMap, vec::Vec};

use flexlite_runtime::{Budget, ErrorKind, Result, ensure};

use super::bundle::{Bundle, Encoded, Entries, Prefix};
use super::proto::{self, BundleEntry};
use super::{Item, group, insert_once, within_tensor};
use crate::files::{Permit, Staged};

/// Files that are whole on the disk, and what to do with them.
pub(super) struct Publication {
    /// To be given their names in this order.
    pub steps: Vec<Staged>,
    /// To be removed afterwards, unless they are among those `kept`.
    spent: Vec<Permit>,
    kept: Vec<Permit>,
}

impl Publication {
    fn new(prefix: Prefix, entries: &Entries, data: Vec<Staged>, budget: &Budget) -> Result<Self> {
        let shards = data.len() as i32;
        let old = match prefix.index()?.exists().then(|| Bundle::open(prefix, budget)) {
            Some(Err(error)) if error.kind() == ErrorKind::Invalid => None,
            old => old.transpose()?,
        };
        let (mut steps, mut spent) =
            (Vec::new(), Vec::from_iter(old.iter().flat_map(Bundle::data_files)));
        if old.is_some_and(|old| old.shards == shards) {
            for (shard, file) in (0..).zip(&data) {
                let interim = prefix.data(shard, shards + 1)?;
                steps.push(interim.stage_from(&file.source())?);
                spent.push(interim);
            }
            steps.push(prefix.stage_index(entries, shards + 1)?);
        }
        steps.extend(data);
        steps.push(prefix.stage_index(entries, shards)?);
        let kept = (0..shards).map(|shard| prefix.data(shard, shards)).chain([prefix.index()]);
        Ok(Self { steps, spent, kept: kept.collect::<Result<_>>()? })
    }

    pub fn of_items(prefix: Prefix, items: &[Item], budget: &Budget) -> Result<Self> {
        let (mut entries, mut contents, mut offset) = (Entries::new(), Vec::new(), 0);
        for (name, (listing, values)) in group(items)? {
            let (sizes, dtype) = (listing.sizes(), listing.dtype);
            let mut add = || {
                ensure!(!name.is_empty(), "it needs a name");
                let mut slices = Vec::new();
                for (slice, value) in listing.slices.iter().zip(&values) {
                    let own: Vec<_> = value.shape().iter().map(|&size| size as i64).collect();
                    let key = if own == sizes { name.into() } else { slice.key(name) };
                    slices.extend((own != sizes).then(|| slice.clone()));
                    let encoded = Encoded::new(value, budget)?;
                    let entry = BundleEntry {
                        dtype,
                        shape: proto::shape(&own),
                        offset,
                        size: (encoded.lengths.len() + encoded.data.len()) as u64,
                        checksum: encoded.checksum,
                        ..Default::default()
                    };
                    offset += entry.size;
                    contents.push(encoded);
                    insert_once(&mut entries, key, entry)?;
                }
                if slices.is_empty() {
                    return Ok(());
                }
                let shape = listing.shape.clone();
                insert_once(
                    &mut entries,
                    name.into(),
                    BundleEntry { dtype, shape, slices, ..Default::default() },
                )
            };
            add().map_err(|error| within_tensor(error, name))?;
        }
        let data = prefix.data(0, 1)?.stage(|file| {
            let mut parts =
                contents.iter().flat_map(|encoded| [&encoded.lengths[..], encoded.data]);
            parts.try_for_each(|part| file.write_all(part))
        })?;
        Self::new(prefix, &entries, [data].into(), budget)
    }

    pub fn of_bundles(prefix: Prefix, bundles: &[Bundle], budget: &Budget) -> Result<Self> {
        let (mut entries, mut sources) = (Entries::new(), Vec::new());
        for bundle in bundles {
            let mut renumbered = BTreeMap::new();
            for shard in bundle.shards_in_use() {
                renumbered.insert(shard, sources.len() as i32);
                sources.push(bundle.prefix.data(shard, bundle.shards)?);
            }
            for (key, entry) in &bundle.entries {
                let is_sliced = |entry: &BundleEntry| !entry.slices.is_empty();
                let added = match entries.get_mut(key) {
                    Some(known) if is_sliced(known) && is_sliced(entry) => {
                        let mut listing = known.listing();
                        listing.absorb(entry.listing()).map(|()| known.slices = listing.slices)
                    }
                    _ => {
                        let shard = renumbered.get(&entry.shard).copied().unwrap_or(0);
                        insert_once(
                            &mut entries,
                            key.clone(),
                            BundleEntry { shard, ..entry.clone() },
                        )
                    }
                };
                added.map_err(|error| within_tensor(error, key))?;
            }
        }
        let stage = |(shard, source)| prefix.data(shard, sources.len() as i32)?.stage_from(source);
        let data = (0..).zip(&sources).map(stage).collect::<Result<_>>()?;
        let mut publication = Self::new(prefix, &entries, data, budget)?;
        for bundle in bundles {
            publication
                .spent
                .extend([bundle.prefix.index()?].into_iter().chain(bundle.data_files()));
        }
        Ok(publication)
    }

    pub fn carry_out(self) -> Result<()> {
        self.steps.into_iter().try_for_each(Staged::commit)?;
        let is_kept = |file: &Permit| self.kept.iter().any(|kept| kept.is_same(file));
        self.spent.iter().filter(|file| !is_kept(file)).for_each(Permit::discard);
        Ok(())
    }
}

/// Replaces the bundle at `prefix` by one of these tensors.
pub fn save_bundle(prefix: Prefix, items: &[Item], budget: &Budget) -> Result<()> {
    Publication::of_items(prefix, items, budget)?.carry_out()
}

/// Replaces the bundle at `prefix` by all of these, which then are gone.
pub fn merge(prefix: Prefix, bundles: &[Bundle], budget: &Budget) -> Result<()> {
    Publication::of_bundles(prefix, bundles, budget)?.carry_out()
}
