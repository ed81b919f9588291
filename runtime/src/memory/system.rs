//! Keeps all budgets together within the memory that the system can give.
//!
//! Linux grants any request, and kills a process once its pages are touched. So whenever the total
//! has grown by a step, the machine and the process's control groups are asked what is left.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, path::Path};

const STEP: usize = 8 << 20;

/// The bytes in use in all budgets.
static TOTAL: AtomicUsize = AtomicUsize::new(0);
/// How far the total may grow before the system is asked again.
static GRANTED: AtomicUsize = AtomicUsize::new(STEP);

pub fn add(bytes: usize) {
    TOTAL.fetch_add(bytes, Relaxed);
}

pub fn remove(bytes: usize) {
    let total = TOTAL.fetch_sub(bytes, Relaxed) - bytes;
    // Others may take what is freed.
    if GRANTED.load(Relaxed) > total.saturating_add(4 * STEP) {
        GRANTED.store(total + STEP, Relaxed);
    }
}

/// Whether there is room for this many more bytes.
pub fn has_room(bytes: usize) -> bool {
    let total = TOTAL.load(Relaxed);
    let wanted = total.saturating_add(bytes);
    if bytes == 0 || wanted <= GRANTED.load(Relaxed) {
        return true;
    }
    // The margin is for what no budget counts.
    let needed = (bytes as u64).saturating_add((2 * STEP + wanted / 32) as u64);
    let has_room = room(Path::new("/"), total as u64).is_none_or(|room| needed <= room);
    if has_room {
        GRANTED.store(wanted.saturating_add(STEP), Relaxed);
    }
    has_room
}

/// The bytes that are free once those `in_use` have all been touched, if the system tells.
#[cold]
fn room(root: &Path, in_use: u64) -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(path).ok();
    let machine = read(&root.join("proc/meminfo"))?;
    let mut free = (field(&machine, "MemAvailable:")? + field(&machine, "SwapFree:")?) << 10;
    for group in read(&root.join("proc/self/cgroup")).unwrap_or_default().lines() {
        let (controllers, path) = group.split_once(':')?.1.split_once(":/")?;
        let (mount, limit, held) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max", "anon "),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss "),
            _ => continue,
        };
        let left = |group: &Path| {
            let folder = root.join(mount).join(group);
            let limit = field(&read(&folder.join(limit))?, "")?;
            Some(limit.saturating_sub(field(&read(&folder.join("memory.stat"))?, held)?))
        };
        free = Path::new(path).ancestors().filter_map(left).fold(free, u64::min);
    }
    let process = read(&root.join("proc/self/status"))?;
    let touched = ["RssAnon:", "VmSwap:"].iter().filter_map(|name| field(&process, name));
    Some(free.saturating_sub(in_use.saturating_sub(touched.sum::<u64>() << 10)))
}

/// The number on the line that starts with `name`.
fn field(text: &str, name: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    value.trim_ascii().trim_end_matches(" kB").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_of_the_machine_and_the_groups_decides() {
        let root = tempfile::tempdir().unwrap();
        let room_with = |files: &[(&str, &str)], in_use| {
            for (path, text) in files {
                let path = root.path().join(path);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, text).unwrap();
            }
            room(root.path(), in_use)
        };
        assert_eq!(room_with(&[], 0), None);
        let machine = [
            ("proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   30 kB\nSwapFree: 2 kB\n"),
            ("proc/self/status", "RssAnon:\t 4 kB\nVmSwap:\t 1 kB\n"),
        ];
        assert_eq!(room_with(&machine, 5 << 10), Some(32 << 10));
        assert_eq!(room_with(&[], 7 << 10), Some(30 << 10));
        let unified = [
            ("proc/self/cgroup", "0::/outer/inner\n"),
            ("sys/fs/cgroup/outer/inner/memory.max", "max\n"),
            ("sys/fs/cgroup/outer/memory.max", "9000\n"),
            ("sys/fs/cgroup/outer/memory.stat", "anon_thp 1\nanon 2000\nfile 6000\n"),
        ];
        assert_eq!(room_with(&unified, 0), Some(7000));
        // A container sees its own group at the top, whatever the host calls it.
        let separate = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/box\n4:memory:/box\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"),
            ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 500\n"),
        ];
        assert_eq!(room_with(&separate, 0), Some(4500));
    }
}
