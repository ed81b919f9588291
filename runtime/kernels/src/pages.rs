//! Advice to the system about pages of memory. It does nothing except on Linux.

/// The size of a huge page on x86-64, and on Arm with pages of 4 KiB.
pub const HUGE_PAGE: usize = 2 << 20;

/// Whether the advice reaches the system.
pub const IS_HEARD: bool = cfg!(all(feature = "std", target_os = "linux"));

/// What to do with some pages.
#[derive(Clone, Copy)]
pub enum Advice {
    /// Map them as huge pages when they are first touched, which takes one fault in place of 512.
    Huge,
    /// Take them back. Their contents are lost.
    Unneeded,
}

/// Gives advice on the whole pages within `bytes`. The system may ignore it.
#[cfg_attr(not(all(feature = "std", target_os = "linux")), allow(unused))]
pub fn advise(bytes: &mut [u8], advice: Advice) {
    /// A multiple of the page size on every processor.
    const PAGE: usize = 64 << 10;
    let gap = bytes.as_ptr().addr().wrapping_neg() % PAGE;
    let pages = bytes.get_mut(gap..).unwrap_or_default().as_chunks_mut::<PAGE>().0;
    #[cfg(all(feature = "std", target_os = "linux"))]
    if !pages.is_empty() {
        let advice = match advice {
            Advice::Huge => libc::MADV_HUGEPAGE,
            Advice::Unneeded => libc::MADV_DONTNEED,
        };
        // SAFETY: we borrow these pages mutably, and at most their contents change, to other bytes.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), advice) };
    }
}
