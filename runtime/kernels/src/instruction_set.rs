//! The processors that kernels are written for, and which of them this host is.

/// The name of a target. It promises nothing about this host: weights can be packed for any target anywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InstructionSet {
    /// The plain kernels that specify every result.
    Reference,
    /// Microcontrollers with neither the DSP extension nor Helium, such as Cortex-M0 and RISC-V cores.
    Scalar,
    /// Tuned kernels in plain Rust, for any processor.
    Portable,
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// x86-64 with AVX2, FMA and AVX-VNNI.
    AvxVnni,
    /// x86-64 with AVX-512 F, BW, VL, DQ, VBMI and VNNI.
    Avx512Vnni,
    /// aarch64 with NEON.
    Neon,
    /// aarch64 with dot products, as from Cortex-A55 and A75 on.
    Dotprod,
    /// aarch64 with dot products and 8-bit matrix products, as from Cortex-A510 and A710 on.
    I8mm,
    /// Cortex-M with the DSP extension: M4, M7 and M33.
    Dsp,
    /// Cortex-M with the M-profile vector extension: M55 and M85.
    Helium,
}

/// Whether the host has all these x86 features: asked at run time with `std`, fixed at build time without.
macro_rules! has_x86 {
    ($($feature:tt),*) => {{
        #[cfg(all(target_arch = "x86_64", any(test, feature = "std")))]
        let found = $(std::is_x86_feature_detected!($feature))&&*;
        #[cfg(not(all(target_arch = "x86_64", any(test, feature = "std"))))]
        let found = cfg!(all(target_arch = "x86_64", $(target_feature = $feature),*));
        found
    }};
}

/// The same for aarch64 features, on targets whose code may use NEON.
macro_rules! has_arm {
    ($($feature:tt),*) => {{
        #[cfg(all(target_arch = "aarch64", any(test, feature = "std")))]
        let found = $(std::arch::is_aarch64_feature_detected!($feature))&&*;
        #[cfg(not(all(target_arch = "aarch64", any(test, feature = "std"))))]
        let found = cfg!(all(target_arch = "aarch64", $(target_feature = $feature),*));
        found && cfg!(target_feature = "neon")
    }};
}

impl InstructionSet {
    /// Every target, slowest first.
    pub const ALL: [Self; 11] = [
        Self::Reference,
        Self::Scalar,
        Self::Portable,
        Self::Avx2,
        Self::AvxVnni,
        Self::Avx512Vnni,
        Self::Neon,
        Self::Dotprod,
        Self::I8mm,
        Self::Dsp,
        Self::Helium,
    ];

    /// The name that users type.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Reference => "reference",
            Self::Scalar => "scalar",
            Self::Portable => "portable",
            Self::Avx2 => "avx2",
            Self::AvxVnni => "avxvnni",
            Self::Avx512Vnni => "avx512vnni",
            Self::Neon => "neon",
            Self::Dotprod => "dotprod",
            Self::I8mm => "i8mm",
            Self::Dsp => "dsp",
            Self::Helium => "helium",
        }
    }

    /// The target with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|set| set.name() == name)
    }

    /// Whether this host can run the target's kernels.
    #[inline]
    pub fn is_available(self) -> bool {
        match self {
            Self::Reference | Self::Portable => true,
            Self::Avx2 => has_x86!("avx2", "fma"),
            Self::AvxVnni => has_x86!("avx2", "fma", "avxvnni"),
            Self::Avx512Vnni => {
                has_x86!("avx512f", "avx512bw", "avx512vl", "avx512dq", "avx512vbmi", "avx512vnni")
            }
            Self::Neon => has_arm!("neon"),
            Self::Dotprod => has_arm!("dotprod"),
            Self::I8mm => has_arm!("dotprod", "i8mm"),
            Self::Scalar => cfg!(target_os = "none"),
            Self::Dsp => cfg!(all(target_arch = "arm", target_os = "none", feature = "dsp")),
            Self::Helium => cfg!(all(target_arch = "arm", target_os = "none", feature = "helium")),
        }
    }

    /// Whether this code is itself built for a microcontroller. A compiler that runs on one plans for
    /// no other processor, and tests this so that their kernels are not linked.
    pub const HERE_IS_MICRO: bool = cfg!(all(target_os = "none", target_pointer_width = "32"));

    /// Whether the target is a microcontroller, whose plans save RAM and flash before time.
    #[inline]
    pub const fn is_micro(self) -> bool {
        matches!(self, Self::Scalar | Self::Dsp | Self::Helium)
    }

    /// Whether the target's vectors are registers, and so beat a plain loop.
    #[inline]
    pub const fn has_vectors(self) -> bool {
        !Self::HERE_IS_MICRO
            && !matches!(self, Self::Reference | Self::Portable)
            && !self.is_micro()
    }

    /// What its vectors are like.
    pub const fn registers(self) -> Registers {
        let narrow = Registers {
            lanes: 8,
            count: 16,
            has_quads: false,
            has_signed_quads: false,
            has_octets: false,
            rescales_floats: false,
        };
        let signed = Registers { has_quads: true, has_signed_quads: true, ..narrow };
        match self {
            Self::Reference | Self::Scalar | Self::Portable | Self::Dsp | Self::Helium => {
                Registers { lanes: 4, ..narrow }
            }
            Self::Avx2 | Self::Neon => narrow,
            Self::Dotprod => signed,
            Self::I8mm => Registers { has_octets: true, ..signed },
            Self::AvxVnni => Registers { has_quads: true, ..narrow },
            Self::Avx512Vnni => {
                Registers { lanes: 16, count: 32, has_quads: true, rescales_floats: true, ..narrow }
            }
        }
    }

    /// The fastest target that this host can run.
    pub fn best() -> Self {
        let fits = |set: &Self| set.is_available() && set.is_micro() == cfg!(target_os = "none");
        Self::ALL.into_iter().rfind(fits).unwrap_or(Self::Portable)
    }
}

/// What must be known of an instruction set to pack weights for it on any host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Registers {
    /// The number of 32-bit lanes in a vector.
    pub lanes: usize,
    /// The number of vectors that fit in registers.
    pub count: usize,
    /// Whether one instruction adds four products of bytes to each lane.
    pub has_quads: bool,
    /// Whether that is [`Simd::dot_signed_quads`](crate::simd::Simd::dot_signed_quads), and not [`Simd::dot_quads`](crate::simd::Simd::dot_quads).
    pub has_signed_quads: bool,
    /// Whether [`Simd::dot_octets`](crate::simd::Simd::dot_octets) is quicker still.
    pub has_octets: bool,
    /// Whether [`Simd::rescale`](crate::simd::Simd::rescale) works in floats, which needs a choice of rounding for each instruction.
    pub rescales_floats: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lead_back_to_their_targets() {
        for set in InstructionSet::ALL {
            assert_eq!(InstructionSet::from_name(set.name()), Some(set));
        }
        assert_eq!(InstructionSet::from_name("mmx"), None);
    }
}
