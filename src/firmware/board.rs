//! The boards that have a package in `boards/`.

use crate::{Error, ErrorKind, InstructionSet, Result};

/// What compiling for a board needs to know of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Board {
    /// The name that users type, and that of its package's folder.
    pub name: &'static str,
    /// Its Rust target.
    pub triple: &'static str,
    /// The kernels for its processor.
    pub kernels: InstructionSet,
    /// Its bytes of RAM, as in its `memory.x`.
    pub ram: usize,
    /// Its bytes of flash, as in its `memory.x`.
    pub flash: usize,
}

impl Board {
    /// Every board.
    #[rustfmt::skip]
    pub const ALL: &[Self] = {
        use InstructionSet::{Dsp, Helium};
        const V7EM: &str = "thumbv7em-none-eabihf";
        const V8M: &str = "thumbv8m.main-none-eabihf";
        &[
            Self { name: "mps2-an386", triple: V7EM, kernels: Dsp, ram: 4 << 20, flash: 4 << 20 },
            Self { name: "mps2-an521", triple: V8M, kernels: Dsp, ram: 4 << 20, flash: 4 << 20 },
            Self { name: "mps3-an547", triple: V8M, kernels: Helium, ram: 4 << 20, flash: 8 << 20 },
            Self { name: "nrf52840-dk", triple: V7EM, kernels: Dsp, ram: 256 << 10, flash: 1 << 20 },
            Self { name: "pico2", triple: V8M, kernels: Dsp, ram: 512 << 10, flash: 4 << 20 },
        ]
    };

    /// The board with this name.
    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|board| board.name == name).ok_or_else(|| {
            let names = Vec::from_iter(Self::ALL.iter().map(|board| board.name)).join(", ");
            Error::new(ErrorKind::Usage, format_args!("there is no board {name:?}, only {names}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_board_agrees_with_its_package() {
        for board in Board::ALL {
            let read = |file| {
                let path = format!("{}/boards/{}/{file}", env!("CARGO_MANIFEST_DIR"), board.name);
                std::fs::read_to_string(&path).expect(&path)
            };
            let memory = read("memory.x");
            for (region, size) in [("FLASH", board.flash), ("RAM", board.ram)] {
                let line = memory.lines().find(|line| line.trim().starts_with(region)).unwrap();
                assert!(line.ends_with(&format!("= {}K", size >> 10)), "{}: {line}", board.name);
            }
            assert!(read(".cargo/config.toml").contains(&format!("target = {:?}", board.triple)));
            assert!(read("Cargo.toml").contains(&format!("{:?}", board.kernels.name())));
        }
    }
}
